"""Speed of the host jobs on ADAPT's matrices, beside pandas and PyOD."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from benchmarks.harness import DATA, Comparison, call, job, script
from benchmarks.host_quality import quality  # noqa: F401
from crosshunt.detectors.ranker import TransferRanker
from crosshunt.detectors.recipes import QUICK
from crosshunt.detectors.transfer import SiameseTransfer
from crosshunt.readers.hosts import read_hosts
from crosshunt.readers.labels import find_labels
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import as_attacks, count_attacks
from crosshunt.simulate.hosts import write_adapt

READ_WITH_PANDAS = """
import glob, pandas as pd
views = [pd.read_csv(name, index_col=0) for name in glob.glob({folder!r} + "/Process*")]
table = pd.concat(views, axis=1).fillna(0)
"""
RANK_WITH_PYOD = """
from pyod.models.{module} import {name}
scores = pd.Series({name}({settings}).fit(table.to_numpy(float)).decision_scores_, table.index)
scores.sort_values(ascending=False).to_csv({folder!r} + ".csv")
"""


def made_up(processes, width, distinct, seed):
    """Rows with a dozen or so attributes, both as skewed as real ones. Hosts of any seed share most rows."""
    shared, own = np.random.default_rng(0), np.random.default_rng(seed)
    sizes = [min(30, width // 3), (width - min(30, width // 3)) // 3, width // 10]
    sizes.append(width - sum(sizes))
    views = np.repeat(["event", "exec", "parent", "netflow"], sizes)
    names = [
        f"program{at}" if view in ("exec", "parent") else f"{view}{at}"
        for view, size in zip(views[np.cumsum(sizes) - 1], sizes, strict=True)
        for at in range(size)
    ]
    starts = np.cumsum(sizes) - sizes

    def rows(generator, count):
        draws = [
            start + (generator.random((count, each)) ** 2 * size).astype(int)
            for start, size, each in zip(starts, sizes, (12, 1, 1, 3), strict=True)
        ]
        return np.hstack(draws)

    columns = np.vstack([rows(shared, distinct - distinct // 5), rows(own, distinct // 5)])
    matrix = csr_array(
        (np.ones(columns.size, bool), (np.arange(distinct).repeat(columns.shape[1]), columns.ravel())),
        (distinct, width),
    )
    chances = 1 / np.arange(1, distinct + 1)
    which = np.concatenate(
        [np.arange(distinct), own.choice(distinct, processes - distinct, p=chances / chances.sum())]
    )
    ids = [own.bytes(16).hex() for _ in range(processes)]
    frame = pl.DataFrame({"process_id": ids, "behaviour": own.permutation(which)})
    behaviours = Behaviours.from_matrix(frame, matrix, pl.DataFrame({"view": views, "name": names}))
    rare = np.flatnonzero(behaviours.counts[behaviours.row_of] == behaviours.counts.min())[:12]
    return behaviours, as_attacks(behaviours.processes["process_id"][rare])


def written(folder, *settings):
    return write_adapt(*made_up(*settings), folder / "-".join(map(str, settings)))


def pair(folder, *size):
    return written(folder, *size, 1), written(folder, *size, 2)


def peer(folder, detector):
    module, settings = {"AutoEncoder": ("auto_encoder", "verbose=0"), "ECOD": ("ecod", "")}[detector]
    code = READ_WITH_PANDAS + RANK_WITH_PYOD
    return script(code.format(folder=str(folder), module=module, name=detector, settings=settings))


def training(name, behaviours):
    """PyOD trains with its defaults, but on unscaled cells, so that the two errors are of one kind."""
    import torch
    from pyod.models.auto_encoder import AutoEncoder

    full = behaviours.matrix[behaviours.row_of].toarray()
    theirs, ours = AutoEncoder(preprocessing=False, verbose=0), SiameseTransfer("p0", QUICK, device="cpu")
    our_cost = call(lambda: ours.fit(behaviours, None, behaviours), repeats=3)
    their_cost = call(lambda: theirs.fit(full))
    with torch.no_grad():
        their_error = np.square(theirs.model.eval()(torch.from_numpy(full)).numpy() - full).mean()
    our_error = behaviours.counts @ ours.score(behaviours) ** 2 / full.size
    errors = f"squared error {our_error:.1e} against {their_error:.1e}"
    what = f"Autoencoder training, {name}, {len(full):,} x {full.shape[1]:,} ({errors})"
    return Comparison(what, our_cost, "PyOD AutoEncoder", their_cost)


def speed(folder, large):
    processes, width, distinct = (280_000, 300, 3000) if large else (28_000, 100, 500)
    source, target = pair(folder, processes, width, distinct)
    size = f"{processes:,} x {width}"
    pandas = call(lambda: exec(READ_WITH_PANDAS.format(folder=str(target)), {}), repeats=2)
    yield Comparison(
        f"Read ADAPT matrices, {size}, library", call(lambda: read_hosts(target), repeats=2), "pandas", pandas
    )
    theirs = peer(target, "AutoEncoder")
    yield Comparison(
        f"`transfer_p3`, {size} a side, job",
        job("transfer_p3", source=source, target=target),
        "pandas + PyOD AutoEncoder",
        theirs,
    )
    old, new = read_hosts(source), read_hosts(target)
    labels = count_attacks(old, find_labels(source))
    yield Comparison(
        f"Fit and score, {size} a side, library",
        call(lambda: TransferRanker().fit(old, labels, new).score(new)),
    )

    processes = 1_000_000 if large else 100_000
    for distinct in (3000, processes):
        source = written(folder, processes // 10, 100, min(distinct, processes // 10), 1)
        target = written(folder, processes, 100, distinct, 2)
        data_dir = folder / "data"
        job("transfer_p3", source=source, target=source, data_dir=data_dir)
        what = f"`score_hosts`, {processes:,} x 100, {distinct:,} distinct rows, job"
        yield Comparison(
            what,
            job("score_hosts", target=target, data_dir=data_dir),
            "pandas + PyOD ECOD",
            peer(target, "ECOD"),
        )

    if large:
        for distinct in (3000, 100_000):
            source, target = pair(folder, 100_000, 5000, distinct)
            yield Comparison(
                f"`transfer_p3`, 100,000 x 5,000 a side, {distinct:,} distinct rows, job",
                job("transfer_p3", source=source, target=target),
            )
    else:
        yield training("Windows events", read_hosts(DATA / "adapt/pandex/5dir", ["event"]))
        yield training("BSD, all views", read_hosts(DATA / "adapt/bovia/cadets"))
        yield training("every row distinct", made_up(10_000, 100, 10_000, 1)[0])
