"""Tests and summaries of a study's results.

A block is a system: the views of one system, its seeds and its synthetic copies all come from one capture, so
they are averaged or left out. The tests use the real scenarios alone.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

ALPHA = 0.05
METRICS = ("ndcg", "auc")
TRANSFERS = ("P1", "P2", "P3")
PAIRS = (("P1", "P2"), ("P2", "P3"), ("P1", "P3"), ("P0", "P3"))
CHI_SQUARE_BLOCKS = 10  # SciPy's Friedman p is an approximation, which it calls reliable above this many
SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("test", "detector", "metric", "compared"), pl.String),
    "blocks": pl.Int64,
    **dict.fromkeys(("statistic", "p", "p_holm"), pl.Float64),
    **dict.fromkeys(("block_names", "note"), pl.String),
}


def real(results: pl.DataFrame) -> pl.DataFrame:
    """The measured cells of scenarios 1 and 2."""
    return results.filter(pl.col("scenario") <= 2, pl.col("skipped_reason").is_null())


def blocks(cells: pl.DataFrame, by: str, treatments: Sequence[str], metric: str) -> pl.DataFrame:
    """`system` and a column a treatment: the mean over the views and seeds in which all treatments ran."""
    cells = cells.filter(pl.col(by).is_in(treatments))
    cells = cells.filter(pl.len().over("system", "view", "seed") == len(treatments))
    means = [pl.col(metric).filter(pl.col(by) == each).mean().round(12).alias(each) for each in treatments]
    return cells.group_by("system").agg(means).sort("system")


def significance(results: pl.DataFrame) -> pl.DataFrame:
    """Protocols compared within each detector, and detectors under P3. `_families` gives Holm's families."""
    rows = []
    for metric in METRICS:
        for family in _families(real(results), metric):
            tested = [row for row in family if row["p"] is not None]
            for row, adjusted in zip(tested, holm([row["p"] for row in tested]), strict=True):
                row["p_holm"] = adjusted
            rows += [
                row | {"metric": metric, "note": row["note"] or _power(row, len(tested))} for row in family
            ]
    return pl.DataFrame(rows, SCHEMA)


def holm(p: Sequence[float]) -> np.ndarray:
    """Holm's step-down adjustment, in the order given."""
    order = np.argsort(p)
    return np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)]


def ranked_detectors(results: pl.DataFrame, metric: str) -> pl.DataFrame:
    """The blocks under P3, of the detectors that ran on every system."""
    cells = real(results).filter(pl.col("protocol") == "P3")
    cells = cells.filter(pl.col("system").n_unique().over("detector") == pl.col("system").n_unique())
    return blocks(cells, "detector", cells["detector"].unique(maintain_order=True).to_list(), metric)


def critical_difference(table: pl.DataFrame) -> tuple[dict[str, float], float]:
    """Each treatment's mean rank, 1 being best, and the gap that Nemenyi's test needs at `ALPHA`."""
    values = table.drop("system")
    ranks = stats.rankdata(-values.to_numpy(), axis=1).mean(axis=0)
    size, width = values.shape
    gap = stats.studentized_range.ppf(1 - ALPHA, width, np.inf) * math.sqrt(width * (width + 1) / (12 * size))
    return dict(sorted(zip(values.columns, ranks.tolist(), strict=True), key=lambda pair: pair[1])), float(
        gap
    )


def by_protocol(cells: pl.DataFrame, keys: Sequence[str], metric: str) -> pl.DataFrame:
    """`keys`, the mean under `P0` to `P3`, and the paper's average incremental `improvement` in percent."""
    means = [
        pl.col(metric).filter(pl.col("protocol") == each).mean().alias(each) for each in ("P0", *TRANSFERS)
    ]
    p1, p2, p3 = map(pl.col, TRANSFERS)
    improvement = 50 * ((p2 - p1) / p1 + (p3 - p2) / p2)
    table = cells.group_by(keys, maintain_order=True).agg(means)
    return table.with_columns(improvement=pl.when(improvement.is_finite()).then(improvement))


def spread(cells: pl.DataFrame, keys: Sequence[str], metric: str) -> pl.DataFrame:
    """`keys` and `spread`: a cell's standard deviation over seeds, averaged over the cells."""
    cell = dict.fromkeys(["system", "view", "scenario", "protocol", *keys])
    each = cells.group_by(list(cell), maintain_order=True).agg(spread=pl.col(metric).std())
    return each.group_by(keys, maintain_order=True).agg(pl.col("spread").mean())


def summary(results: pl.DataFrame) -> pl.DataFrame:
    """`by_protocol` and `spread` for each real system, view, detector and metric."""
    cells, keys = real(results), ["system", "view", "detector"]
    tables = [
        by_protocol(cells, keys, metric)
        .join(spread(cells, keys, metric), on=keys, maintain_order="left")
        .insert_column(3, pl.lit(metric).alias("metric"))
        for metric in METRICS
    ]
    return pl.concat(tables)


def best_detector(results: pl.DataFrame) -> dict[str, Any]:
    """The `detector` with the best mean nDCG under P3 on real data, and its means. Empty if none ran.

    One that failed somewhere does not compete with those that ran everywhere.
    """
    cells = real(results).filter(protocol="P3")
    cells = cells.filter(pl.len().over("detector") == pl.len().over("detector").max())
    means = cells.group_by("detector", maintain_order=True).agg(
        pl.col("ndcg", "ndcg_all_attacks", "auc").mean()
    )
    return max(means.to_dicts(), key=lambda row: row["ndcg"], default={})


def _families(cells: pl.DataFrame, metric: str) -> Iterator[list[dict[str, Any]]]:
    own = {name: rows for (name,), rows in cells.partition_by("detector", as_dict=True).items()}
    ran = {name: set(rows["protocol"]) for name, rows in own.items()}
    yield [
        _test(name, blocks(own[name], "protocol", TRANSFERS, metric))
        for name in own
        if ran[name] >= {*TRANSFERS}
    ]
    for name, rows in own.items():
        yield [_test(name, blocks(rows, "protocol", pair, metric)) for pair in PAIRS if ran[name] >= {*pair}]
    if (table := ranked_detectors(cells, metric)).width > 3:
        yield [_test("all", table) | {"compared": "detectors under P3"}]
    final = cells.filter(pl.col("protocol") == "P3")
    for name in ("aae", "default"):
        rivals = [other for other in own if other != name and "P3" in ran[other] & ran.get(name, set())]
        yield [
            _test(name, blocks(final, "detector", (name, other), metric))
            | {"compared": f"{name} vs {other} under P3"}
            for other in rivals
        ]


def _test(detector: str, table: pl.DataFrame) -> dict[str, Any]:
    """Wilcoxon's two-sided signed-rank test of two treatments, or Friedman's of more."""
    values = table.drop("system")
    row = {
        "test": "wilcoxon" if values.width == 2 else "friedman",
        "detector": detector,
        "compared": " vs ".join(values.columns),
        "treatments": values.width,
        "blocks": len(table),
        "block_names": "+".join(table["system"]),
        "p": None,
        "note": None,
    }
    if len(table) < 2:
        return row | {"note": "too few blocks: a test needs at least two systems"}
    if not np.ptp(values.to_numpy(), axis=1).any():
        return row | {"note": "equal in every block"}
    result = (stats.wilcoxon if values.width == 2 else stats.friedmanchisquare)(*values.to_numpy().T)
    return row | {"statistic": float(result.statistic), "p": float(result.pvalue)}


def _power(row: dict[str, Any], family: int) -> str | None:
    """A warning if even blocks that all agree could not pass the test, whose exact p is then k!^(1-n)."""
    orders = math.factorial(row["treatments"])
    needed = next(size for size in count(2) if family / orders ** (size - 1) < ALPHA)
    if (least := 1 / orders ** (row["blocks"] - 1)) >= ALPHA:
        return f"too few blocks to reach p < .05: the least exact p is {least:.3g}"
    if row["blocks"] < needed:
        return f"too few blocks to reach p < .05 after Holm's correction, which takes {needed}"
    if row["test"] == "friedman" and row["blocks"] <= CHI_SQUARE_BLOCKS:
        return "p is a chi-square approximation, which is rough with so few blocks"
    return None
