import numpy as np
import pytest
from sklearn import metrics

from crosshunt.metrics.classification import best_threshold, binary_scores, macro_f1, roc_curve


def tied_case(seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[0, 1, rng.random(60) < rng.random()].astype(int)
    return truth, (rng.normal(size=62) + truth).round(1), rng.integers(1, 5, 62)


@pytest.mark.parametrize("seed", range(8))
def test_binary_scores_match_scikit_learn(seed):
    truth, score, weight = tied_case(seed)
    predicted = score > 0.5
    given = {"sample_weight": weight}
    assert binary_scores(truth, predicted, score, weight) == pytest.approx(
        {
            "f1": metrics.f1_score(truth, predicted, **given),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro", **given),
            "precision": metrics.precision_score(truth, predicted, **given),
            "recall": metrics.recall_score(truth, predicted, **given),
            "accuracy": metrics.accuracy_score(truth, predicted, **given),
            "false_alarm_rate": 1 - metrics.recall_score(truth, predicted, pos_label=0, **given),
            "auc": metrics.roc_auc_score(truth, score, **given),
            "pr_auc": metrics.average_precision_score(truth, score, **given),
        }
    )
    assert np.trapezoid(*roc_curve(truth, score, 1000)[::-1]) == pytest.approx(
        metrics.roc_auc_score(truth, score)
    )


@pytest.mark.parametrize("seed", range(8))
def test_no_threshold_beats_the_best_one(seed):
    truth, score, _ = tied_case(seed)
    found = binary_scores(truth, score >= best_threshold(truth, score))["f1"]
    assert found == pytest.approx(max(binary_scores(truth, score >= level)["f1"] for level in score))


def test_macro_f1_takes_any_classes():
    truth, predicted = np.random.default_rng(0).choice(["a", "b", "c"], (2, 50))
    predicted[0] = "z"
    assert macro_f1(truth, predicted) == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))


def test_one_class_has_no_auc():
    assert "auc" not in binary_scores([0, 0], [0, 1], [0.1, 0.9])
