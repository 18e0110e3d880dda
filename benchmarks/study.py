"""The protocol study: the whole job, and a sample of its cells beside a plain loop of PyOD detectors."""

import contextlib
import io
import warnings
from functools import partial

import numpy as np

from benchmarks.harness import DATA, Comparison, Cost, call, job
from crosshunt.evaluation.protocols.scenarios import Scenario
from crosshunt.evaluation.protocols.trials import Setup, Trial
from crosshunt.readers.hosts import read_hosts
from crosshunt.readers.labels import find_labels
from crosshunt.records.behaviours import pooled_attributes

SIDES = {"source": DATA / "adapt/pandex", "target": DATA / "adapt/bovia"}


def pyod_models(width):
    """PyOD's defaults, but for Deep SVDD's 100 epochs, which would take minutes."""
    from pyod.models import auto_encoder, deep_svdd, iforest, knn, lof, ocsvm

    return {
        "iforest": iforest.IForest,
        "ocsvm": ocsvm.OCSVM,
        "lof": lof.LOF,
        "knn": knn.KNN,
        "deep_svdd": partial(deep_svdd.DeepSVDD, width, epochs=10),
        "ae": partial(auto_encoder.AutoEncoder, verbose=0),
    }


def cells(system, view):
    """P1 of each detector that PyOD also has. Reading and imports are left out on both sides."""
    folders = [side / system for side in SIDES.values()]
    source, target = (
        Scenario.real(read_hosts(path), find_labels(path)).through(view).data for path in folders
    )
    columns = pooled_attributes(source.behaviours, target.behaviours)
    old, new = (
        side.behaviours.aligned(columns).toarray()[side.behaviours.row_of] for side in (source, target)
    )

    def ours(name):
        Trial(name, source, columns, Setup()).p1(target.behaviours)

    def theirs(model, rows):
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            model().fit(old[rows]).decision_function(new[rows])

    costs = []
    for name, model in pyod_models(len(columns)).items():
        ours(name), theirs(model, slice(64))
        costs.append((call(partial(ours, name)), call(partial(theirs, model, slice(None)))))
        yield Comparison(f"P1 cell, {name}, {system} {view}, library", costs[-1][0], "PyOD", costs[-1][1])
    totals = np.sum([[cost.seconds for cost in pair] for pair in costs], axis=0)
    yield Comparison(
        f"Those six cells, {len(old):,} and {len(new):,} processes", Cost(totals[0]), "PyOD", Cost(totals[1])
    )


def speed(folder, large):
    if large:
        yield from cells("5dir", "event")
        yield Comparison("protocol_study, all systems, one seed, Kedro", job("protocol_study", **SIDES))
    else:
        yield from cells("clearscope", "all")
        yield Comparison(
            "protocol_study, Android, one seed, Kedro", job("protocol_study", **SIDES, systems="clearscope")
        )
