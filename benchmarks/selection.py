"""Feature selection and the table reader, beside mrmr-selection and pandas."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
from mrmr import mrmr_classif
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import DATA, Comparison, call, job
from crosshunt.readers.tables import read_table
from crosshunt.records.encoding import TableEncoder
from crosshunt.selection.hybrid import HybridSelector

NAMES = ("cic-ids2017-improved", "unsw-nb15")


def as_numbers(features):
    """What the peer and the forest can take: codes for categories, and no infinity."""
    return pd.DataFrame(TableEncoder("standard").fit(features).ordinal(features), columns=features.columns)


def peer(numbers, classes, **settings):
    with warnings.catch_warnings(action="ignore"):
        return mrmr_classif(numbers, pd.Series(classes), 15, show_progress=False, **settings)


def speed(folder, large):
    for name in NAMES:
        yield from _speed(name, folder / f"{name}.csv", 10 if large else 1)


def _speed(name, path, copies):
    table, labels = read_table(DATA / "tables" / name)
    rows = np.tile(np.arange(len(table)), copies)
    features, classes = table.take(rows).features, labels.codes[rows]
    size, numbers, repeats = f"{name}, {len(rows):,} rows", as_numbers(features), 3 if copies == 1 else 1
    ours = call(lambda: HybridSelector(15).fit(features, classes), 3)
    for settings in ({}, {"n_jobs": 1}):
        cost = call(lambda settings=settings: peer(numbers, classes, **settings), repeats)
        yield Comparison(
            f"Select 15 features, {size}, library", ours, f"mrmr-selection {settings or ''}", cost
        )

    pl.from_pandas(features.assign(label=classes)).write_csv(path)
    reading = (
        call(lambda: read_table(path), repeats),
        "pandas.read_csv",
        call(lambda: pd.read_csv(path), repeats),
    )
    yield Comparison(f"Read a table, {size}, library", *reading)
    yield Comparison(f"select_features, k=15, {size}, job", job("select_features", source=path, k=15))


def quality():
    """Macro F1 of a 30-tree forest on the pooled predictions of 5 folds, with selection inside each."""
    found = {}
    for name, binary in ((NAMES[0], False), (NAMES[1], False), (NAMES[1], True)):
        table, labels = read_table(DATA / "tables" / name)
        classes, numbers = labels.attack if binary else labels.codes, as_numbers(table.features)
        predicted = {}
        for training, held in StratifiedKFold(5, shuffle=True, random_state=1).split(numbers, classes):
            theirs = peer(numbers.iloc[training].reset_index(drop=True), classes[training], n_jobs=1)
            subsets = {"all features": list(numbers)}
            for k in (10, 15):
                subsets[f"mrmr-selection, {k}"] = theirs[:k]
                for preset in ("default", "paper"):
                    selector = HybridSelector(k, preset=preset).fit(
                        table.features.iloc[training], classes[training]
                    )
                    subsets[f"{preset}, {k}"] = selector.selected_
            for method, columns in subsets.items():
                rows = numbers[columns].to_numpy()
                forest = RandomForestClassifier(30, random_state=0, n_jobs=-1).fit(
                    rows[training], classes[training]
                )
                predicted.setdefault(method, np.zeros_like(classes))[held] = forest.predict(rows[held])
        title = f"{name}, {len(set(classes))} classes"
        found[title] = {
            method: f1_score(classes, guess, average="macro") for method, guess in predicted.items()
        }
    print(pd.DataFrame(found).round(3).to_string())
