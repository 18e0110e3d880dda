from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from crosshunt.errors import UserError
from crosshunt.records.table import Labels
from crosshunt.selection.adaptive import select_by_class, select_by_window
from crosshunt.selection.hybrid import HybridSelector
from crosshunt.selection.information import Information, bin_columns, capped_sample
from crosshunt.selection.mrmr import PASSED, Thresholds, ranked
from crosshunt.selection.selector import Selector


def binned(column, bins):
    return bin_columns(column.to_frame(), bins)[0]


def bits(a, b):
    return mutual_info_score(a, b) / np.log(2)


def related_levels(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(0, 3, 400)
    levels = [classes]
    for _ in range(12):
        parent = levels[rng.integers(len(levels))]
        levels.append(np.where(rng.random(400) < 0.05 + rng.random() ** 2, rng.integers(0, 5, 400), parent))
    return np.array(levels[1:], dtype=np.uint8), classes


@pytest.fixture(scope="module")
def planted():
    """Three features decide the class; the rest are a copy, noise and oddities."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 6)), columns=["size", "gap", "n1", "n2", "n3", "n4"])
    frame["service"] = rng.choice(["web", "ssh", None], 2000)
    frame.loc[rng.random(2000) < 0.3, "gap"] = np.nan
    classes = (frame["size"] > 0) + 2 * frame["gap"].isna() + 4 * (frame["service"] == "ssh")
    frame = frame.assign(copy=frame["size"] * 8, flat=1.0, empty=np.nan, name=[f"r{i}" for i in range(2000)])
    frame.loc[:5, "n1"] = [np.inf, -np.inf] * 3
    classes[0] = 99
    return frame, classes


@pytest.mark.parametrize("seed", range(4))
def test_measures_match_scikit_learn(seed):
    levels, classes = related_levels(seed)
    information = Information(levels, classes, np.ones(3), debias=False)
    shared, given = information.shared_with(2), levels[2]
    assert information.entropy == pytest.approx([entropy(np.bincount(x), base=2) for x in levels])
    assert information.relevance == pytest.approx([bits(x, classes) for x in levels])
    assert shared.uncertainty == pytest.approx([normalized_mutual_info_score(x, given) for x in levels])
    left = [bits(x * 5 + given, classes) - bits(given, classes) for x in levels]
    assert shared.conditional == pytest.approx(left, abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_ranking_is_the_papers_steps_one_after_another(seed):
    levels, classes = related_levels(seed)
    mi = np.array([bits(x, classes) for x in levels])
    left = set(np.flatnonzero(mi >= mi.mean() - mi.std()))
    for a, b in combinations(range(len(levels)), 2):
        if normalized_mutual_info_score(levels[a], levels[b]) > 0.7:
            left.discard(a if mi[a] < mi[b] - 1e-9 else b)
    expected = []
    while left:
        redundancy = {
            i: sum(bits(levels[i], levels[j]) for j in expected) / max(len(expected), 1) for i in left
        }
        expected.append(max(left, key=lambda i: mi[i] - redundancy[i]))
        left.remove(expected[-1])
    picks = list(ranked(Information(levels, classes, np.ones(3), False), Thresholds("difference", 0.7, -1.0)))
    assert [pick.column for pick in picks if pick.standing == PASSED] == expected
    assert sorted(pick.column for pick in picks) == list(range(len(levels)))


def test_a_column_of_mostly_zeros_keeps_its_detail():
    levels = binned(pd.Series(np.r_[np.zeros(9900), np.arange(1, 101), np.nan]), 10)
    assert len(set(levels[:9900])) == 1
    assert len(set(levels[9900:-1])) >= 8
    assert levels[-1] > levels[:-1].max()


def test_sampling_keeps_rare_classes_whole():
    classes = np.repeat([0, 1, 2], [50_000, 3, 9000])
    assert np.bincount(classes[capped_sample(classes, 1003, np.random.default_rng(0))]).tolist() == [
        500,
        3,
        500,
    ]


def test_it_finds_what_was_planted_and_says_why_the_rest_went(planted):
    selector = HybridSelector().fit(*planted)
    assert set(selector.selected_) == {"size", "gap", "service"}
    why = selector.scores_.set_index("feature")["dropped"]
    assert why["copy"] == "redundant with size (SU 1.00)"
    assert why["flat"] == why["empty"] == "constant in the rows examined"


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("k", [1, 5, 11])
def test_k_gives_exactly_that_many(planted, preset, k):
    selector = HybridSelector(k, preset=preset).fit(*planted)
    assert selector.transform(planted[0]).shape[1] == len(set(selector.selected_)) == k


def test_a_feature_that_matters_only_with_another_is_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((3000, 20)) < [0.5, 0.2, *[0.5] * 18]).add_prefix("f")
    assert HybridSelector(2).fit(frame, frame["f0"] ^ frame["f1"]).selected_ == ["f0", "f1"]


def test_it_works_in_a_pipeline_and_after_saving(planted, tmp_path):
    frame, classes = (part[1:] for part in planted)
    text = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    assert (
        cross_val_score(
            make_pipeline(HybridSelector(3), encode, DecisionTreeClassifier()), frame, classes, cv=2
        ).min()
        > 0.98
    )
    HybridSelector(3).fit(frame, classes).save(tmp_path / "selector.zip")
    assert list(HybridSelector.load(tmp_path / "selector.zip").transform(frame)) == ["size", "gap", "service"]


def test_one_class_and_too_large_a_k_are_refused(planted):
    with pytest.raises(UserError, match="one class only, 'ok'"):
        HybridSelector().fit(planted[0], ["ok"] * 2000)
    with pytest.raises(UserError, match="k=12, but the table has 11"):
        HybridSelector(12).fit(*planted)


def test_each_window_and_each_class_gets_its_own_feature():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 3)), columns=["early", "late", "noise"])
    late = np.arange(1200) >= 600
    codes = np.where(late, 2 * (frame["late"] > 1), frame["early"] > 1)
    labels = Labels(codes, ("benign", "scan", "flood"), ("benign",))
    times = np.datetime64("2024-01-01") + np.arange(1200).astype("m8[m]")
    drift = select_by_window(HybridSelector(1), frame, labels, times, pd.Timedelta("200min"))
    assert drift["feature"].tolist()[:5] == ["early"] * 5
    assert drift["feature"].tolist()[6:] == ["late"] * 5
    assert (drift["records"] == 200).all()
    assert drift["overlap"].sum() == 9
    subsets = select_by_class(HybridSelector(1), frame, labels)
    assert subsets[["class", "feature"]].to_numpy().tolist() == [["scan", "early"], ["flood", "late"]]


def test_a_stored_selector_selects_as_it_did():
    bundles = Path(__file__).parents[1] / "bundles"
    rows = pd.read_csv(bundles / "table_scores.csv").iloc[:, :-2]
    assert list(HybridSelector.load(bundles / "selector.zip").transform(rows)) == [
        "service",
        "peer_rate",
        "resets",
    ]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_without_k_no_feature_of_pure_noise_is_kept(preset):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((1500, 12))).add_prefix("x")
    label = (frame.iloc[:, :5].sum(axis=1) + rng.normal(0, 0.3, 1500) > 2.5).to_numpy()
    assert set(HybridSelector(preset=preset).fit(frame, label).selected_) <= set(frame.columns[:5])
    nothing = HybridSelector(preset=preset).fit(frame, rng.permutation(label))
    assert nothing.selected_ == []
    assert nothing.scores_["dropped"].str.contains("chance").all()


@pytest.mark.parametrize("k", [None, 3])
def test_the_quick_ranking_is_that_of_fit_and_can_go_on(planted, k):
    frame, labels = planted
    chosen, longer = HybridSelector(k).fit(*planted).selected_, Selector(k).rank(frame, labels, least=9)
    assert Selector(k).rank(frame, labels) == chosen == longer[: len(chosen)]
    assert len(set(longer)) == 9
