"""One contract for every detector of the study, and the fast paths against scikit-learn on full matrices."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.cluster import DBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM

from crosshunt.detectors.ranker.recipes import QUICK
from crosshunt.detectors.ranker.transfer import SiameseTransfer
from crosshunt.detectors.study import deep
from crosshunt.detectors.study.contract import Rows, checked_scores, trait
from crosshunt.detectors.study.registry import BUILT_IN, build_detector, find_detector
from crosshunt.errors import UserError
from crosshunt.metrics.ranking import auc
from crosshunt.records.behaviours import pooled_attributes
from crosshunt.records.labels import count_attacks
from crosshunt.simulate.hosts import simulate_host

SHORT = replace(QUICK, epochs=8, pair_epochs=2, selection=False)


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(deep, "QUICK", SHORT)


@pytest.fixture(scope="module")
def sides():
    """The source's rows and labels, and the target's."""
    (old, labels), (new, truth) = simulate_host(1, 600), simulate_host(2, 600)
    columns = pooled_attributes(old, new)
    return Rows.of(old, columns), count_attacks(old, labels), Rows.of(new, columns), count_attacks(new, truth)


@pytest.fixture(scope="module")
def embedded(sides):
    old, new = sides[0].behaviours, sides[2].behaviours
    networks = SiameseTransfer("p3", SHORT, device="cpu").fit(old, None, new)
    return Rows.embedded(old, networks), Rows.embedded(new, networks)


@pytest.mark.parametrize("protocol", ["P1", "P2", "P3"])
@pytest.mark.parametrize("name", [*BUILT_IN, "pyod.models.hbos:HBOS"])
def test_contract(name, protocol, sides, embedded):
    if name not in BUILT_IN:
        pytest.importorskip("pyod")
    source, labels, target, truth = sides
    kind = find_detector(name)
    if protocol == "P3" and trait(kind, "embedded"):
        source, target = embedded
    before = np.asarray(source), np.asarray(target)

    def scores():
        detector = build_detector(name, {"seed": 3, "preset": "default", "device": "cpu"})
        shown = labels if trait(kind, "uses_source_labels") else None
        detector.fit(source, shown, source if protocol == "P1" else target)
        return checked_scores(detector, target)

    first = scores()
    np.testing.assert_array_equal(first, scores())
    for rows, matrix in zip((source, target), before, strict=True):
        np.testing.assert_array_equal(np.asarray(rows), matrix)
    if protocol != "P3":  # where a barely trained embedding has lost the simulated intrusion
        assert auc(first, truth, target.counts) > 0.6, "higher must mean more suspect"


def fast(name, fitted, scored, **settings):
    return build_detector(name, {"seed": 0}, **settings).fit(fitted, None, fitted).score(scored)


def full(rows):
    return np.repeat(np.asarray(rows, float), rows.counts, axis=0)


@pytest.fixture(params=["Boolean", "vectors"])
def pair(request, sides):
    if request.param == "Boolean":
        return sides[0], sides[2]
    random = np.random.default_rng(0)
    return [
        Rows(csr_array(random.random((len(rows), 16), np.float32) * 0.6), rows.behaviours)
        for rows in sides[::2]
    ]


def test_isolation_forest_equals_the_full_matrix(pair):
    source, target = pair
    expected = -IsolationForest(random_state=0).fit(full(source)).score_samples(np.asarray(target))
    np.testing.assert_allclose(fast("iforest", source, target), expected)


def test_one_class_svm_equals_the_full_matrix_to_the_solvers_tolerance(pair):
    source, target = pair
    matrix = full(source)
    used = matrix[:, matrix.any(axis=0)]
    machine = OneClassSVM(gamma=1 / (used.shape[1] * used.var())).fit(matrix)
    np.testing.assert_allclose(
        fast("ocsvm", source, target), -machine.decision_function(np.asarray(target)), atol=0.01
    )


def test_knn_equals_the_full_matrix(pair):
    source, target = pair
    index = NearestNeighbors(n_neighbors=5, algorithm="ball_tree").fit(full(source))
    np.testing.assert_allclose(fast("knn", source, target), index.kneighbors(np.asarray(target))[0][:, -1])
    np.testing.assert_allclose(
        np.repeat(fast("knn", source, source), source.counts), index.kneighbors()[0][:, -1]
    )


@pytest.mark.filterwarnings("ignore:Duplicate values")
@pytest.mark.parametrize(
    "pair", ["vectors"], indirect=True
)  # among Boolean rows, equally near neighbours abound
def test_lof_equals_the_full_matrix_where_no_two_neighbours_are_equally_near(pair):
    source, target = pair
    assert source.counts.max() > 6
    factor = LocalOutlierFactor(5, algorithm="ball_tree", novelty=True).fit(full(source))
    np.testing.assert_allclose(
        fast("lof", source, target, neighbours=5), -factor.score_samples(np.asarray(target, float))
    )
    own = np.repeat(fast("lof", source, source, neighbours=5), source.counts)
    np.testing.assert_allclose(own, -factor.negative_outlier_factor_)


def test_dbscan_calls_noise_what_the_full_matrix_does(pair):
    source = pair[0]
    eps = 1.0 if source.matrix.shape[1] > 16 else 0.6
    noise = DBSCAN(eps).fit(full(source)).labels_ == -1
    assert 0 < noise.mean() < 1
    np.testing.assert_array_equal(
        np.repeat(fast("dbscan", source, source, eps=eps) > 0, source.counts), noise
    )


def test_avf_is_the_mean_frequency_of_a_rows_values(sides):
    target = sides[2]
    cells = target.behaviours.matrix.toarray()
    frequency = np.repeat(cells, target.counts, axis=0).mean(axis=0, dtype=float)
    np.testing.assert_allclose(
        fast("avf", target, target), -np.where(cells, frequency, 1 - frequency).mean(axis=1)
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("iforrest", "Did you mean 'iforest'"),
        ("no_such_module:Class", "cannot load no_such_module:Class"),
        ("json:Missing", "cannot load json:Missing"),
        ("json:JSONDecoder", "must be a class with the methods"),
    ],
)
def test_a_wrong_name_says_why(name, message):
    with pytest.raises(UserError, match=message):
        find_detector(name)
