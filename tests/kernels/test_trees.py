import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from crosshunt.kernels.trees import grow_tree, joined, mean_votes
from crosshunt.selection.forest import Forest


def made_up(rows, seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(256, size=(rows, 9), dtype=np.uint8)
    classes = (levels[:, 0] > 100) * 1 + (levels[:, 1] > levels[:, 2]) * (levels[:, 3] > 128) * 2
    return levels, np.where(rng.random(rows) < 0.05, rng.integers(4, size=rows), classes), rng


def grow(levels, classes, weights, leaf, at_random=False):
    columns = np.ascontiguousarray(levels.T, np.float32)
    return grow_tree(columns, classes, weights, 4, len(columns), leaf, at_random, 0)


@pytest.mark.parametrize("seed", range(3))
def test_best_cuts_give_scikit_learns_tree(seed):
    levels, classes, rng = made_up(1500, seed)
    weights, later = rng.random(1500) + 0.1, made_up(700, 9)[0].astype(np.float32)
    theirs = DecisionTreeClassifier(min_samples_leaf=25, random_state=0).fit(levels, classes, weights)
    votes = mean_votes(later, *joined([grow(levels, classes, weights, 25)]))
    assert votes == pytest.approx(theirs.predict_proba(later))


@pytest.mark.parametrize("at_random", [False, True])
def test_rows_without_weight_are_unseen_and_equal_rows_share_a_leaf(at_random):
    levels, classes = np.array([[0], [0], [0], [255], [255]]), np.array([0, 1, 1, 2, 3])
    tree = grow(levels, classes, np.array([2.0, 1, 1, 1, 0]), 1, at_random)
    assert mean_votes(np.float32([[0], [255]]), *joined([tree])).tolist() == [[0.5, 0.5, 0, 0], [0, 0, 1, 0]]


def test_the_forest_votes_as_scikit_learns_does():
    (levels, classes, _), later = made_up(600, 0), made_up(1000, 1)[0]
    theirs = RandomForestClassifier(150, random_state=0).fit(levels, classes).predict_proba(later)
    assert np.abs(Forest(150, 0).fit(levels, classes).predict_proba(later) - theirs).mean() < 0.025


def test_balanced_weights_give_a_rare_class_an_equal_say():
    levels, classes = np.zeros((100, 1), np.uint8), np.arange(100) < 10
    votes = [Forest(1, 0, balanced).fit(levels, classes).predict_proba(levels[:1]) for balanced in (0, 1)]
    np.testing.assert_allclose(np.vstack(votes), [[0.9, 0.1], [0.5, 0.5]])
