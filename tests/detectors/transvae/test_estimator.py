"""The DF-TransVAE estimator, and the splits, edges and calibration that it rests on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

from crosshunt.detectors.transvae import TransVAEClassifier
from crosshunt.detectors.transvae.calibration import Calibration
from crosshunt.detectors.transvae.edges import number_edges, tree_thresholds
from crosshunt.detectors.transvae.settings import settings
from crosshunt.detectors.transvae.splits import folds, repeat_groups, split
from crosshunt.errors import UserError
from crosshunt.networks import checkpoints, training

BUNDLES = Path(__file__).parents[2] / "bundles"


def logins(rows, seed=0):
    """An attack has a bad reputation or an unknown browser. The other two columns are noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "reputation": random.random(rows),
            "browser": pd.Categorical(random.choice(["a", "b", "unknown"], rows, p=[0.45, 0.45, 0.1])),
            "bytes": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(8, 2, rows)),
            "version": 4.0,
        }
    )
    return frame, ((frame["reputation"] > 0.83) | (frame["browser"] == "unknown")).to_numpy(int)


def quick(**changes):
    return TransVAEClassifier(**{"epochs": 6, "batch_size": 64, "d_model": 16, "device": "cpu"} | changes)


@pytest.fixture(scope="module")
def model():
    return quick(members=2, explain=None).fit(*logins(1200))


def test_it_learns_rules_on_numbers_and_categories(model):
    frame, attack = logins(1000, seed=1)
    assert f1_score(attack, model.predict(frame)) > 0.98


def test_the_defaults_train_long_enough_on_a_small_table():
    frame, attack = logins(1000, seed=1)
    assert f1_score(attack, TransVAEClassifier().fit(*logins(150)).predict(frame)) > 0.9


def test_a_rows_score_depends_on_nothing_but_its_own_cells(model):
    frame, _ = logins(1500, seed=1)
    scores = model.decision_function(frame)
    assert np.array_equal(scores, model.decision_function(frame))
    shuffled = frame.iloc[::-7, ::-1].rename(columns=str.upper).assign(extra=1)
    assert model.decision_function(shuffled) == pytest.approx(scores[::-7], abs=1e-4)


def test_unseen_and_missing_values_and_no_rows_can_be_scored(model):
    frame = pd.DataFrame(
        {"reputation": [np.inf, np.nan], "browser": ["new", None], "bytes": [-1e300, 0], "version": [9, None]}
    )
    assert model.predictions(frame)["predicted"].tolist()[0] == 1
    assert np.isfinite(model.decision_function(frame)).all()
    assert list(model.predictions(frame[:0])) == ["record", "score", "predicted", "drivers"]


def test_the_first_driver_is_the_cause(model):
    frame, _ = logins(300, seed=1)
    first = model.predictions(frame)["drivers"].str.split("=").str[0]
    unknown = frame["browser"] == "unknown"
    assert set(first[unknown & (frame["reputation"] < 0.8)]) == {"browser"}
    assert set(first[~unknown & (frame["reputation"] > 0.86)]) == {"reputation"}


def test_contributions_match_a_fine_integral_and_add_up_to_the_log_odds(model):
    frame, _ = logins(20, seed=1)
    found, inner = model.contributions(frame), model._model
    gap = inner.members[0].basis(inner.inputs(frame)) - model.baseline_
    path = (model.baseline_ + gap * torch.linspace(0, 1, 200)[:, None, None, None]).requires_grad_()
    sum(member.logits(path.flatten(0, 1)).sum() for member in inner.members).backward()
    fine = (path.grad.mean(0) * gap).sum(2).numpy() * inner.calibration.slope / 2
    assert np.abs(found.to_numpy() - fine).max() < 0.05 * np.abs(fine).max()
    assert np.ptp(model.decision_function(frame) - found.sum(axis=1)) < 1e-3
    assert found["version"].abs().max() < 1e-4


def test_only_the_most_suspect_rows_are_explained():
    predictions = quick(explain=5).fit(*logins(400)).predictions(logins(100, seed=1)[0])
    assert set(predictions.index[predictions["drivers"] != ""]) == set(predictions.nlargest(5, "score").index)


def test_validation_labels_choose_the_threshold_and_never_train():
    (frame, attack), (held, truth) = logins(300), logins(100, seed=1)
    first, second = (quick(epochs=1).fit(frame, attack, (held, own)) for own in (truth, np.roll(truth, 1)))
    assert np.array_equal(first._model.logits(held), second._model.logits(held))
    assert first.threshold_ != second.threshold_


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_saved_model_scores_the_same_on_a_cpu(tmp_path, preset, device):
    frame, attack = logins(300)
    trained = quick(preset=preset, device=device, epochs=3, members=2, explain=10).fit(frame, attack)
    trained.save(tmp_path / "model.zip")
    opened = TransVAEClassifier.load(tmp_path / "model.zip")
    assert opened.device == "cpu"
    assert opened.threshold_ == trained.threshold_
    assert opened.predictions(frame)["score"].to_numpy() == pytest.approx(
        trained.predictions(frame)["score"], abs=1e-4
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_stored_bundle_scores_as_it_did(preset):
    rows = pd.read_parquet(BUNDLES / "transvae.parquet")
    predictions = TransVAEClassifier.load(BUNDLES / f"transvae-{preset}.zip").predictions(rows)
    assert predictions["score"].to_numpy() == pytest.approx(rows[f"{preset}_score"], abs=1e-4)
    assert predictions["predicted"].tolist() == rows[f"{preset}_predicted"].tolist()


@pytest.mark.parametrize(("same_labels", "epochs_left"), [(True, 2), (False, 6)])
def test_an_interrupted_fit_resumes_on_the_same_data_alone(tmp_path, monkeypatch, same_labels, epochs_left):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    (frame, attack), held, begun = logins(200), logins(50, seed=1), []
    begin_epoch = training._Run.begin_epoch

    def counted(run):
        begun.append(run)
        if len(begun) == 5:
            raise KeyboardInterrupt
        return begin_epoch(run)

    labels = attack if same_labels else np.r_[1 - attack[:1], attack[1:]]
    expected = quick(epochs=3, members=2).fit(frame, labels, held).decision_function(frame)
    monkeypatch.setattr(training._Run, "begin_epoch", counted)
    with pytest.raises(KeyboardInterrupt):
        quick(epochs=3, members=2).fit(frame, attack, held, tmp_path)
    resumed = quick(epochs=3, members=2).fit(frame, labels, held, tmp_path)
    assert len(begun) - 5 == epochs_left
    assert np.array_equal(resumed.decision_function(frame), expected)
    assert any(tmp_path.iterdir()) != same_labels


def test_the_paper_preset_is_table_2():
    design, recipe = settings("paper", {})
    assert (design.d_model, design.nhead, design.num_layers) == (256, 8, 4)
    assert (design.latent_dim, design.num_heads, design.beta, recipe.learning_rate) == (64, 4, 0.1, 1e-4)
    assert design.share_layers
    assert recipe.epochs_for(119_000, 13) == 100
    frame, attack = logins(200)
    fitted = quick(preset="paper", epochs=1).fit(frame, attack, (frame, attack))
    low, high = frame["reputation"].min(), frame["reputation"].max()
    scaled = fitted._model.inputs(frame)[:, 0].numpy()
    assert scaled == pytest.approx((frame["reputation"] - low) / (high - low), abs=1e-6)
    assert fitted.threshold_ == 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"d_modl": 8}, "Did you mean 'd_model'"),
        ({"epochs": 0}, "epochs=0 is too low"),
        ({"learning_rate": float("nan")}, "learning_rate=nan"),
        ({"epochs": "many"}, "epochs=many: it should be a valid integer"),
        ({"tokens": "all"}, "'feature' or 'row'"),
        ({"dropout": 1}, "less than 1"),
        ({"nhead": 5}, "does not divide"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(UserError, match=message):
        settings("default", changes)


def test_unusable_tables_are_refused():
    frame, attack = logins(100)
    for features, labels, message in [
        (frame, attack[:-1], "100 rows but 99 labels"),
        (frame, np.arange(100) % 3 - 1, "hold 3 classes"),
        (frame, attack * 0, "hold one class"),
        (pd.DataFrame(np.zeros((100, 513))), attack, "1 to 512 features"),
    ]:
        with pytest.raises(UserError, match=message):
            quick().fit(features, labels)


def test_splits_are_8_1_1_in_each_class_and_test_different_rows():
    attack = np.random.default_rng(0).permutation(np.repeat([1, 0, -1], [50, 950, 77]))
    splits = [split(folds(attack, seed=3), number) for number in range(5)]
    for parts in splits:
        assert [np.bincount(attack[rows]).tolist() for rows in parts] == [[760, 40], [95, 5], [95, 5]]
        assert len(set(np.concatenate(parts))) == 1000
    assert len(set(np.concatenate([test for _, _, test in splits]))) == 500


def test_rows_that_differ_only_in_a_counter_stay_in_one_fold():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.integers(20, size=5000), "b": random.choice([*"pqrstuv", None], 5000)})
    fold = folds((frame["a"] % 2).to_numpy(), 0, repeat_groups(frame.assign(counter=np.arange(5000))))
    assert frame.assign(fold=fold).groupby(["a", "b"], dropna=False)["fold"].nunique().max() == 1
    assert np.bincount(fold) == pytest.approx(500, rel=0.2)
    with pytest.raises(UserError, match="too few groups"):
        folds((frame["a"] % 2).to_numpy(), 0, frame["a"].to_numpy() % 6)


def test_a_step_lies_between_the_two_values_on_either_side_of_a_rule():
    inputs = np.random.default_rng(0).random((2000, 3), dtype=np.float32)
    thresholds = tree_thresholds(inputs, (inputs[:, 0] > 0.37) & (inputs[:, 1] > 0.5), most=4)
    assert [len(own) for own in thresholds] == [1, 1, 0]
    edges = number_edges(inputs[:, 0], 4, thresholds[0])
    above = edges.searchsorted(thresholds[0][0], side="right")
    assert edges[above - 1 : above + 1] == pytest.approx([0.37, 0.37], abs=0.005)
    assert not ((inputs[:, 0] > edges[above - 1]) & (inputs[:, 0] < edges[above])).any()


def test_calibration_recovers_the_true_odds_and_keeps_the_order():
    random = np.random.default_rng(0)
    logits = random.normal(0, 4, 20_000)
    attack = (random.random(20_000) < expit(0.5 * logits - 1)).astype(int)
    fitted = Calibration.fit(logits, attack)
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -1), abs=0.05)
    # With true probabilities, the best threshold is half the best F1.
    assert fitted.threshold == pytest.approx(
        f1_score(attack, fitted.probability(logits) >= fitted.threshold) / 2, abs=0.04
    )
    assert roc_auc_score(logits > 0, Calibration.fit(logits, 1 - attack).probability(logits)) == 1
