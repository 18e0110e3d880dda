"""How well the selected features classify, beside those of mrmr-selection."""

import warnings

import numpy as np
import pandas as pd
from mrmr import mrmr_classif
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import DATA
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
