import numpy as np
import pandas as pd
import pytest

from crosshunt.evaluation.mmd_study.linear_transfer import linear_transfer
from crosshunt.evaluation.mmd_study.tasks import PAPER_TASKS, Task, read_data_sets
from crosshunt.evaluation.selection.folds import cross_validate
from crosshunt.evaluation.selection.rivals import correlation_filter
from crosshunt.records.table import Labels
from crosshunt.selection.hybrid import HybridSelector
from crosshunt.simulate.tables import simulate_table


def test_selection_inside_the_folds_finds_nothing_in_noise():
    """Selecting from 1,500 columns before splitting 120 rows would score far above chance."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.integers(0, 2, (120, 1500)).astype(float)).add_prefix("f")
    found = cross_validate(HybridSelector(10), features, Labels.from_attack(np.arange(120) % 2), folds=4)
    assert found.metrics["macro_f1"] < 0.6
    assert found.confusions["MI-SU-mRMR, forest"].sum() == 120


def test_a_class_of_one_row_does_not_stop_cross_validation():
    features = pd.DataFrame({"x": np.arange(30.0), "z": 1.0})
    found = cross_validate(HybridSelector(1), features, Labels.from_attack(np.arange(30) == 29), folds=3)
    assert found.confusions["MI-SU-mRMR, forest"][1].tolist() == [1, 0]


def test_the_correlation_filter_puts_a_copy_last():
    classes, noise = np.arange(200) % 2, np.random.default_rng(0).normal(size=(3, 200))
    frame = pd.DataFrame({"weak": classes + noise[0], "strong": classes + noise[1] / 5})
    assert correlation_filter(frame.assign(copy=frame["strong"] + noise[2] / 8), classes) == [
        "strong",
        "weak",
        "copy",
    ]


@pytest.mark.parametrize("method", ["hemap", "hetl", "hemmd"])
def test_linear_baselines_align_a_mirrored_domain_that_pca_gets_backwards(method):
    rng, attack = np.random.default_rng(0), np.arange(600) % 2
    source, target = (rng.normal(0, 0.1, (600, width)) for width in (14, 12))
    source[:, 0] += attack
    target[:, 0] += attack
    verdicts = np.where(np.arange(600) < 20, attack, -1)
    for sign in (1, -1):
        assert (
            (linear_transfer(method, source, attack, sign * target, verdicts, 0) > 0.5) == attack
        ).mean() > 0.95
    base = [
        ((linear_transfer("base", source, attack, sign * target, verdicts, 0) > 0.5) == attack).mean()
        for sign in (1, -1)
    ]
    assert min(base) < 0.05 < 0.95 < max(base)


def test_each_task_has_the_attacks_that_the_paper_names(shared):
    data_sets = read_data_sets(shared / "tables", PAPER_TASKS)
    attacks = {
        name: [int(labels.attack.sum()) for _, labels in task.cut(data_sets)]
        for name, task in PAPER_TASKS.items()
    }
    assert len(attacks) == 11
    assert attacks["dos-generic"] == [53_385, 18_871]
    assert attacks["probe-analysis"] == [14_077, 677]
    assert [attacks[f"cic-{name}"][1] for name in ("brute-force", "dos", "portscan", "other")] == [
        70,
        1083,
        688,
        12,
    ]


@pytest.mark.parametrize("kind", ["later", "new"])
def test_one_data_set_gives_two_domains_that_share_no_row(kind):
    table, labels = simulate_table(400)
    table.features["row"] = range(400)
    task = Task("own", "one", ("",), "one", ("scan",), split=kind)
    (source, source_labels), (target, truth) = task.cut({"one": (table, labels)})
    assert sorted([*source.features["row"], *target.features["row"]]) == list(range(400))
    assert set(truth.series) == {"benign", "scan"}
    assert ("scan" in set(source_labels.series)) == (kind == "later")
