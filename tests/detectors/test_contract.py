"""One contract for every estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import crosshunt
from crosshunt import (
    FlowDetector,
    HybridSelector,
    TableTransfer,
    TransferRanker,
    TransVAEClassifier,
    UserError,
)
from crosshunt.detectors.contract import Estimator
from crosshunt.detectors.ranker.recipes import QUICK
from crosshunt.detectors.ranker.transfer import SiameseTransfer
from crosshunt.detectors.table_transfer.mmd import PaperTransfer
from crosshunt.simulate.flows import simulate_network
from crosshunt.simulate.hosts import simulate_host
from crosshunt.simulate.tables import simulate_table

TINY = {"epochs": 2, "d_model": 8, "latent_dim": 4, "batch_size": 64, "device": "cpu"}


@cache
def hosts():
    source, target = (simulate_host(seed, 150)[0] for seed in (1, 2))
    return (source, None, target), target


@cache
def flows():
    with TemporaryDirectory() as folder:
        simulate_network(0, desktops=2, hours=1).write_csv(Path(folder, "conn.csv"))
        found, labels = crosshunt.read_flows(Path(folder, "conn.csv"))
        contacts = crosshunt.find_contacts(found)
    return (contacts, labels), contacts


@cache
def tables():
    target, truth = simulate_table(300, sensor="target")
    return (target, truth.draw(10, 0), *simulate_table(300)), target.features


@cache
def rows():
    table, labels = simulate_table(300)
    return (table.features, labels.attack), table.features


@dataclass
class Case:
    estimator: object
    data: Callable
    """Gives the arguments of `fit`, and what to use the fitted estimator on."""
    method: str
    wrong: dict


CASES = {
    type(case.estimator).__name__: case
    for case in [
        Case(TransferRanker(seed=1), hosts, "score", {"preset": "papr"}),
        Case(SiameseTransfer("p2", replace(QUICK, epochs=2)), hosts, "score", {"protocol": "p4"}),
        Case(FlowDetector(seed=1), flows, "score", {"adaptation": "moment"}),
        Case(TableTransfer(seed=1), tables, "score_rows", {"activation": "rleu"}),
        Case(PaperTransfer("small", seed=1), tables, "score_rows", {"alpha": -1}),
        Case(TransVAEClassifier(**TINY), rows, "predict_proba", {"preset": "papr"}),
        Case(HybridSelector(3), rows, "transform", {"preset": "papr"}),
    ]
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def test_every_estimator_has_a_case():
    def last(kind):
        return [leaf for child in kind.__subclasses__() for leaf in last(child)] or [kind]

    public = [getattr(crosshunt, name) for name in crosshunt.__all__]
    kinds = [*last(Estimator), *(kind for kind in public if hasattr(kind, "fit"))]
    assert {kind.__name__ for kind in kinds if kind.__module__.startswith("crosshunt.")} == set(CASES)


def test_a_clone_has_the_same_settings_and_they_can_be_changed(case):
    copy = clone(case.estimator)
    assert copy is not case.estimator
    assert copy.get_params() == case.estimator.get_params()
    assert copy.set_params(**case.wrong).get_params() == case.estimator.get_params() | case.wrong


def test_a_wrong_setting_is_named_by_fit(case):
    with pytest.raises(UserError, match=f"{next(iter(case.wrong))}="):
        clone(case.estimator).set_params(**case.wrong).fit(*case.data()[0])


def test_use_before_fit_is_refused(case):
    with pytest.raises(NotFittedError):
        check_is_fitted(case.estimator)
    with pytest.raises(NotFittedError):
        getattr(case.estimator, case.method)(case.data()[1])


def test_fit_keeps_the_settings_and_a_clone_and_a_saved_copy_agree_with_it(case, tmp_path):
    (training, later), model = case.data(), clone(case.estimator)
    assert model.fit(*training) is model
    assert model.get_params() == case.estimator.get_params()
    model.save(tmp_path / "model.zip")
    for other in (type(model).load(tmp_path / "model.zip"), clone(model).fit(*training)):
        check_is_fitted(other)
        np.testing.assert_equal(
            *(np.asarray(getattr(each, case.method)(later)).tolist() for each in (other, model))
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        HybridSelector(2),
        # scikit-learn expects a threshold of one half, which is the one without calibration.
        TransVAEClassifier(**TINY | {"epochs": 4, "learning_rate": 0.02, "calibrate": False}),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_own_checks_pass(estimator):
    rounding = {"check_methods_subset_invariance": "asks for 1e-7, which is beyond a network in float32"}
    excused = rounding if isinstance(estimator, TransVAEClassifier) else None
    checks = check_estimator(estimator, expected_failed_checks=excused, on_skip=None, on_fail=None)
    assert len(checks) > 40
    assert {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"} == {}


def test_scikit_learn_can_cross_validate_and_search_them():
    (features, attack), _ = rows()
    steps = make_pipeline(
        HybridSelector(4), TransVAEClassifier(**TINY | {"epochs": 8, "learning_rate": 0.01})
    )
    assert cross_val_score(steps, features, attack, cv=2, scoring="roc_auc").min() > 0.85
    search = GridSearchCV(steps[-1], {"learning_rate": [1e-8, 0.01]}, cv=2, scoring="roc_auc", refit=False)
    assert search.fit(features, attack).best_params_ == {"learning_rate": 0.01}
