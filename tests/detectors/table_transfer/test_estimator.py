from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.tree import ExtraTreeClassifier

from crosshunt.bundle import load_bundle
from crosshunt.detectors.label_next import rows_to_label
from crosshunt.detectors.table_transfer import TableTransfer
from crosshunt.detectors.table_transfer.prevalence import calibrate
from crosshunt.detectors.table_transfer.shared_columns import as_target, shared_columns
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


def test_stored_trees_vote_as_scikit_learns_do():
    rows = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
    bag = TreeBag.grow([(rows[:40], rows[40:100])] * 3, seed=1)
    state = np.random.RandomState(1)
    trees = [
        ExtraTreeClassifier(max_features=0.3, random_state=state).fit(rows[:100], np.arange(100) < 40)
        for _ in range(3)
    ]
    assert bag.votes(rows) == pytest.approx(
        np.mean([tree.predict_proba(rows)[:, 1] for tree in trees], axis=0)
    )
    with pytest.raises(UserError, match="damaged"):
        replace(bag, children=bag.children * 0).votes(rows)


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


def test_a_related_source_helps_when_labels_are_few():
    draws = [TRUTH.draw(5, seed) for seed in range(3)]
    helped, alone = (
        np.mean([f1_score(TRUTH.attack, scores(verdicts, *source)["predicted"]) for verdicts in draws])
        for source in (SOURCE, ())
    )
    assert helped > alone + 0.01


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
