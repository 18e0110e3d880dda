import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import isotonic_regression
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import f1_score
from torch.nn.functional import binary_cross_entropy_with_logits

from crosshunt.bundle import load_bundle
from crosshunt.detectors.label_next import rows_to_label
from crosshunt.detectors.table_transfer import TableTransfer
from crosshunt.detectors.table_transfer.mmd import PaperTransfer
from crosshunt.detectors.table_transfer.perceptrons import Perceptrons
from crosshunt.detectors.table_transfer.prevalence import calibrate
from crosshunt.detectors.table_transfer.shared_columns import as_target, shared_columns
from crosshunt.detectors.table_transfer.source_trees import SourceTrees, _rising
from crosshunt.detectors.table_transfer.tree_bag import TreeBag
from crosshunt.errors import UserError
from crosshunt.evaluation.mmd_study.tasks import TASKS, read_data_sets
from crosshunt.records.encoding import TableEncoder
from crosshunt.records.table import Labels, Table
from crosshunt.simulate.tables import simulate_table

SOURCE = simulate_table(1500)
TARGET, TRUTH = simulate_table(1500, sensor="target", attack_share=0.1)
BUNDLES = Path(__file__).parents[2] / "bundles"


def scores(verdicts, *source):
    return TableTransfer().fit(TARGET, verdicts, *source).predictions(TARGET.features)


def test_a_bag_is_as_good_as_scikit_learns_trees_and_refuses_damage():
    rows = np.random.default_rng(0).normal(size=(4000, 10)).astype(np.float32)
    attack, seen = rows[:, 0] + rows[:, 1] ** 2 > 1.5, np.arange(4000) < 400
    bag = TreeBag.grow([(rows[seen & attack], rows[seen & ~attack])] * 300, seed=1)
    theirs = ExtraTreesClassifier(300, max_features=0.3, random_state=0).fit(rows[seen], attack[seen])
    assert bag.votes(rows[seen]).tolist() == attack[seen].tolist()
    assert np.abs(bag.votes(rows) - theirs.predict_proba(rows)[:, 1]).mean() < 0.03
    with pytest.raises(UserError, match="damaged"):
        replace(bag, children=bag.children * 0).votes(rows)


def test_the_perceptrons_gradients_are_torchs():
    rng = np.random.default_rng(0)
    rows, attack, weights = rng.normal(size=(30, 4)), np.arange(30) % 2, rng.random((3, 30))
    network = Perceptrons().fit(rows.astype(np.float32), attack, weights, np.zeros((0, 4)), np.zeros(0), 0)
    into, bias, out_of, offset = own = [torch.tensor(w).double().requires_grad_() for w in network.weights_]
    logits = ((torch.tensor(rows) @ into + bias).relu().view(30, 3, -1) * out_of).sum(2).T + offset
    classes, shares = torch.tensor(attack * 1.0).expand(3, -1), torch.tensor(weights / weights.sum())
    binary_cross_entropy_with_logits(logits, classes, shares, reduction="sum").backward()
    assert network.chances(rows) == pytest.approx(logits.detach().sigmoid().numpy())
    for ours, theirs in zip(network.gradients(rows, attack, weights), own, strict=True):
        assert ours == pytest.approx(theirs.grad.numpy(), abs=1e-6)


def test_a_setting_of_the_papers_network_also_tries_mmd():
    uses = [TableTransfer(**own).fit(TARGET, TRUTH.draw(10, 0), *SOURCE) for own in ({}, {"alpha": 0.02})]
    assert ["mmd" in set(model.source_uses_["use"]) for model in uses] == [False, True]
    assert f1_score(TRUTH.attack, uses[1].predictions(TARGET.features)["predicted"]) > 0.7


@pytest.mark.parametrize("share", [0.02, 0.2, 0.7])
def test_balanced_labels_give_the_true_share_and_honest_chances(share):
    rng = np.random.default_rng(0)
    attack, labelled = rng.random(20_000) < share, np.arange(400) < 200
    population, held_out = (rng.normal(0.3 + 0.35 * side, 0.1).clip(0, 1) ** 2 for side in (attack, labelled))
    fit = calibrate(population, held_out, labelled)
    assert fit.share == pytest.approx(share, rel=0.2)
    assert np.mean((fit(population) - attack) ** 2) < 0.035
    best = max(f1_score(attack, population > level) for level in np.linspace(0.1, 0.6, 20))
    assert f1_score(attack, fit(population) >= fit.threshold) > best - 0.03


def test_a_source_of_noise_changes_nothing():
    verdicts = TRUTH.draw(10, 0)
    shuffled = SOURCE[1].take(np.random.default_rng(0).permutation(1500))
    pd.testing.assert_frame_equal(scores(verdicts, SOURCE[0], shuffled), scores(verdicts))


def test_a_source_with_the_same_columns_helps_against_an_attack_that_it_never_had(shared):
    task = TASKS["cic-new-dos"]
    source, (table, truth) = task.cut(read_data_sets(shared / "tables", {"task": task}))
    assert not source[1].series.str.startswith("DoS").any()
    helped, alone = (TableTransfer().fit(table, truth.draw(5, 0), *given) for given in (source, ()))
    assert helped.calibration_.share == pytest.approx(truth.attack.mean(), abs=0.02)
    f1 = [f1_score(truth.attack, model.predictions(table.features)["predicted"]) for model in (helped, alone)]
    assert f1[0] > max(0.9, f1[1] + 0.05)


def test_the_rising_fit_is_scipys():
    values, weights = np.random.default_rng(0).random((2, 500)) + np.linspace(0, 1, 500)
    assert _rising(values, weights) == pytest.approx(isotonic_regression(values, weights=weights).x)


def test_no_surplus_is_sought_where_the_tables_have_no_benign_rows_in_common():
    source, labels = SOURCE
    frame = source.features[["duration", "src_bytes"]]
    kinds = [
        len(SourceTrees().fit(frame, labels.attack, target, seed=0).trees_)
        for target in (frame[::2], -1 - frame)
    ]
    assert kinds == [2, 1]


@pytest.mark.parametrize("kind", [TableTransfer, PaperTransfer])
def test_a_saved_model_holds_no_cells_text_and_knows_its_rows(kind, tmp_path):
    def private(table):
        return replace(
            table, features=table.features.assign(user=np.resize(["alice.k", "bob.k"], len(table)))
        )

    source, (target, truth) = private(SOURCE[0]), simulate_table(600, 5)
    target, verdicts = private(target), truth.draw(10, 0)
    kind().fit(target, verdicts, source, SOURCE[1]).save(tmp_path / "model.zip")
    assert not re.search(rb"alice\.k|bob\.k|office|guest", (tmp_path / "model.zip").read_bytes())
    text = target.features.iloc[::-1, ::-1].to_csv(index=False)
    saved = kind.load(tmp_path / "model.zip")
    assert saved.trained_on(pd.read_csv(io.StringIO(text))).tolist() == verdicts.known[::-1].tolist()


def test_of_equal_rows_only_as_many_count_as_trained_on_as_were():
    attack = np.arange(60) % 2
    table = Table(pd.DataFrame({"x": attack * 1.0}))
    verdicts = Labels.from_attack(attack).only(np.arange(50, 56))
    model = TableTransfer().fit(table, verdicts)
    assert np.flatnonzero(model.trained_on(table.features)).tolist() == list(range(6))
    assert model.trained_on(table.features, verdicts.known).tolist() == verdicts.known.tolist()


def test_very_rare_attacks_are_told_from_the_benign_rows_most_like_them(shared):
    task = TASKS["cic-brute-force"]
    _, (table, truth) = task.cut(read_data_sets(shared / "tables", {"task": task}))
    verdicts = truth.draw(50, 0)
    predicted = TableTransfer().fit(table, verdicts).predictions(table.features)["predicted"]
    assert f1_score(truth.attack[~verdicts.known], predicted[~verdicts.known]) > 0.8


@pytest.mark.parametrize("labelled", [[0, 1, 38, 39], list(range(40))])
def test_a_tiny_table_works_with_the_fewest_labels_or_all(labelled):
    attack = np.arange(40) % 2
    table = Table(pd.DataFrame({"x": attack * 10 + np.linspace(0, 1, 40), "flat": 1.0}))
    model = TableTransfer().fit(table, Labels.from_attack(attack).only(np.array(labelled)))
    assert f1_score(attack, model.predictions(table.features)["predicted"]) > 0.9


def test_shared_columns_take_the_targets_names_units_and_spellings():
    source = Table(
        pd.DataFrame({"dur": [2.0], "Proto": ["tcp"], "n": [3.0], "kind": [1.0]}),
        meanings={"duration": ("dur", 1)},
    )
    target = Table(
        pd.DataFrame({"ms": [1.0], "proto": ["6"], "count": [1.0], "kind": ["a"]}),
        meanings={"duration": ("ms", 1e-3)},
    )
    pairs = shared_columns(source, target, {"n": "count"})
    assert as_target(source.features, target.features, pairs).iloc[0].to_dict() == {
        "ms": 2000,
        "proto": "6",
        "count": 3,
    }
    with pytest.raises(UserError, match=r"no feature 'cuont'.*'count'"):
        shared_columns(source, target, {"n": "cuont"})


def test_synonyms_that_both_tables_have_stay_apart():
    frame = pd.DataFrame({"service": ["domain", "domain_u"]})
    assert as_target(frame, frame, {"service": ("service", 1)}).equals(frame)


def test_many_nearly_sure_rows_are_not_asked_for_before_the_unsure():
    score = np.where(np.arange(5000) < 30, 0.5, 0.99)
    chosen = rows_to_label(pd.DataFrame({"x": np.arange(5000.0)}), score, np.ones(5000, bool), 5)
    assert chosen["score"].tolist() == [0.5] * 5


def test_the_rows_to_label_are_unlabelled_doubtful_and_unlike():
    group = np.arange(400) % 4
    features = pd.DataFrame({"kind": pd.Categorical(group), "noise": np.linspace(0, 1, 400)})
    chosen = rows_to_label(features, np.array([0.5, 0.4, 0.0, 1.0])[group], np.arange(400) >= 100, 2)
    assert sorted(group[chosen["record"]]) == [0, 1]
    assert chosen["record"].min() >= 100


@pytest.mark.parametrize("name", ["table_transfer", "paper_transfer"])
def test_a_stored_model_scores_as_it_did(name):
    rows = pd.read_csv(BUNDLES / "table_scores.csv")
    assert load_bundle(BUNDLES / f"{name}.zip").score_rows(rows) == pytest.approx(rows[name], abs=1e-4)


def test_ten_labels_beat_a_forest_on_real_traffic(shared):
    task = TASKS["probe-reconnaissance"]
    source, (table, truth) = task.cut(read_data_sets(shared / "tables", {"task": task}))
    verdicts, rows = truth.draw(10, 0), TableEncoder().fit(table.features).one_hot(table.features)
    forest = RandomForestClassifier(random_state=0).fit(rows[verdicts.known], truth.attack[verdicts.known])
    predicted = TableTransfer().fit(table, verdicts, *source).predictions(table.features)["predicted"]
    assert f1_score(truth.attack, predicted) > f1_score(truth.attack, forest.predict(rows)) + 0.15


@pytest.mark.parametrize("sure_side", [True, False])
def test_a_small_gap_between_held_out_and_unlabelled_scores_does_not_decide_the_share(sure_side):
    rng = np.random.default_rng(0)
    attack, labelled = rng.random(20_000) < 0.05, np.arange(1000) < 500

    def scores(sides, gap):
        sure = np.where(
            sides, 1 - gap * rng.uniform(0.05, 0.15, len(sides)), gap * rng.uniform(0.03, 0.04, len(sides))
        )
        return np.where(sides == sure_side, sure, rng.normal(0.25 + 0.5 * sides, 0.1).clip(0, 1) ** 2)

    assert calibrate(scores(attack, 1), scores(labelled, 0), labelled).share == pytest.approx(0.05, rel=0.3)
