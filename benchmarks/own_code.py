"""Hand-written parts of the table and network code, beside the library that could replace each.

`python -m benchmarks.own_code` prints CPU seconds, the best of three runs, on UNSW-NB15.
"""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import torch
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.tree import ExtraTreeClassifier

from benchmarks.harness import DATA
from crosshunt import read_table
from crosshunt.detectors.table_transfer.tree_bag import TreeBag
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
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(2))


def trees(features, attack):
    rows, rng = TableEncoder("quantile", 24).fit(features).one_hot(features), np.random.default_rng(0)
    bags = [(rng.choice(rows[attack == 1], 100), rng.choice(rows[attack == 0], 500)) for _ in range(200)]
    ours, state = TreeBag.grow(bags, seed=0), np.random.RandomState(0)
    theirs = [
        ExtraTreeClassifier(max_features=0.3, random_state=state)
        .fit(np.vstack(bag), np.arange(600) < 100)
        .tree_
        for bag in bags
    ]

    def walk():  # the trees' compiled core, without the checks of predict_proba
        return sum(tree.value[:, 0, 1][tree.apply(rows)] for tree in theirs) / len(theirs)

    np.testing.assert_allclose(ours.votes(rows), walk())
    yield "200 trees vote", seconds(lambda: ours.votes(rows)), "scikit-learn", seconds(walk)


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
    for part in (trees, measures, encoder, adam):
        for work, own, library, other in part(table.features, labels.attack):
            print(f"| {work} | {own:.3f} s | {library} | {other:.3f} s |", flush=True)
