"""Hand-written parts of the table and network code, beside the library that could replace each.

`python -m benchmarks.own_code` prints CPU seconds, the best of three runs or a first use, on UNSW-NB15.
"""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import torch
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.tree import ExtraTreeClassifier

from benchmarks.harness import DATA
from crosshunt import read_table
from crosshunt.detectors.table_transfer.tree_bag import TreeBag
from crosshunt.evaluation.selection.rivals import make_classifier
from crosshunt.metrics.classification import binary_scores
from crosshunt.networks.adam import Adam
from crosshunt.networks.autoencoder import Autoencoder
from crosshunt.records.encoding import TableEncoder


def seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def first_use(prepared, work):
    """In a new process, which has already run `prepared`."""
    code = f"import time; {prepared}; start = time.process_time(); {work}; print(time.process_time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def trees(features, attack):
    rows, rng = TableEncoder("quantile", 24).fit(features).one_hot(features), np.random.default_rng(0)
    attacks, benign = rows[attack == 1], rows[attack == 0]
    bags = [(rng.choice(attacks, 100), rng.choice(benign, 500)) for _ in range(200)]

    def grow():
        learner, classes = ExtraTreeClassifier(max_features=0.3), np.arange(600) < 100
        return [learner.fit(np.vstack(bag), classes, check_input=False).tree_ for bag in bags]

    def walk():  # the trees' compiled core, without the checks of predict_proba
        return sum(tree.value[:, 0, 1][tree.apply(rows)] for tree in theirs) / len(theirs)

    ours, theirs = TreeBag.grow(bags, seed=0), grow()
    yield "Grow 200 extra trees", seconds(lambda: TreeBag.grow(bags, 0)), "scikit-learn", seconds(grow)
    yield "They vote on 82,332 rows", seconds(lambda: ours.votes(rows)), "scikit-learn", seconds(walk)

    drawn = rng.choice(len(rows), 4000)
    ranks = TableEncoder().fit(features).ordinal(features.iloc[drawn])
    forests = make_classifier("forest", 0, 20), RandomForestClassifier(20, class_weight="balanced")
    own, other = (seconds(partial(forest.fit, ranks, attack[drawn])) for forest in forests)
    yield "Grow a forest of 20 on 4,000 rows", own, "scikit-learn", other


def first_fits(features, attack):
    """What the default of `mmd_transfer` would pay for each library, with its import."""
    prepared = (
        "import numpy as np, crosshunt.detectors.table_transfer.estimator as own;"
        "from crosshunt.detectors.label_next import _k_means;"
        "rng = np.random.default_rng(0); rows = rng.random((2000, 100), 'f4');"
        "labels = own._Rows(rows[:20], np.arange(20) < 10, rows)"
    )
    fit = "own.TableTransfer({})._fit_network(labels, np.ones(2000))"
    times = (first_use(prepared, fit.format(settings)) for settings in ("", "'small', device='cpu'"))
    yield "Import and train five small networks", next(times), "torch", next(times)
    yield (
        "Import and find 20 groups by k-means",
        first_use(prepared, "_k_means(rows, np.ones(2000), 20, rng)"),
        "scikit-learn",
        first_use(prepared, "from sklearn.cluster import KMeans; KMeans(20, n_init=1).fit(rows)"),
    )


def measures(features, attack):
    score = np.random.default_rng(0).random(len(attack)) + attack / 2

    def theirs(truth, called, score):
        metrics.precision_recall_fscore_support(truth, called)
        metrics.confusion_matrix(truth, called)
        metrics.roc_auc_score(truth, score)
        metrics.average_precision_score(truth, score)

    given = attack, score > 0.75, score
    yield (
        "Measures",
        seconds(partial(binary_scores, *given)),
        "scikit-learn",
        seconds(partial(theirs, *given)),
    )


def encoder(features, attack):
    ours = TableEncoder("quantile", 24).fit(features)
    theirs = make_column_transformer(
        (make_pipeline(SimpleImputer(), QuantileTransformer(n_quantiles=257, subsample=None)), ours.numeric_),
        (OneHotEncoder(max_categories=25, handle_unknown="ignore", sparse_output=False), ours.categorical_),
    )
    yield (
        "Fit the encoder and encode",
        seconds(lambda: ours.fit(features).one_hot(features)),
        "scikit-learn",
        seconds(lambda: theirs.fit_transform(features)),
    )


def adam(features, attack):
    network, rows = Autoencoder(128, 32), (torch.rand(128, 128) < 0.1).float()
    ours = Adam(network, 1e-3, {}, betas=(0.9, 0.999), weight_decay=0, decoupled=False)
    theirs = torch.optim.Adam(network.parameters(), fused=True)

    def steps(*calls):
        for _ in range(500):
            network.loss(rows).mean().backward()
            for call in calls:
                call()

    peer = "torch.optim, fused"
    times = seconds(lambda: steps(ours.step)), seconds(lambda: steps(theirs.step, theirs.zero_grad))
    yield "500 steps of the host autoencoder", times[0], peer, times[1]
    prepared = "import torch, crosshunt.networks.adam as own; net = torch.nn.Linear(2, 2)"
    yield (
        "Adam's first step in a process",
        first_use(
            prepared, "own.Adam(net, 1.0, {}, betas=(0.9, 0.9), weight_decay=0, decoupled=False).step()"
        ),
        peer,
        first_use(prepared, "torch.optim.Adam(net.parameters(), fused=True).step()"),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    table, labels = read_table(DATA / "tables" / "unsw-nb15")
    print("| Work | crosshunt | Library | Its time |\n|---|---|---|---|")
    for part in (trees, first_fits, measures, encoder, adam):
        for work, own, library, other in part(table.features, labels.attack):
            print(f"| {work} | {own:.3f} s | {library} | {other:.3f} s |", flush=True)
