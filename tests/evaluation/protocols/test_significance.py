"""The study's statistics against SciPy, hand computations and published tables."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

from crosshunt.evaluation.protocols.significance import critical_difference, holm, significance, summary


def results(systems):
    """Values by system, view, seed, detector and protocol, and the same as a table with a synthetic decoy."""
    values = np.random.default_rng(0).uniform(0.3, 0.5, (systems, 2, 2, 3, 4)) + np.arange(4) / 10
    rows = [
        {
            "system": f"s{system}",
            "view": f"v{view}",
            "scenario": 2 if protocol else 1,
            "seed": seed,
            "detector": ("aae", "knn", "lof")[detector],
            "protocol": f"P{protocol}",
            **dict.fromkeys(("ndcg", "auc"), values[system, view, seed, detector, protocol]),
            "skipped_reason": None,
        }
        for system, view, seed, detector, protocol in product(*map(range, values.shape))
    ]
    table = pl.DataFrame(rows)
    return values, pl.concat([table, table.with_columns(scenario=pl.lit(3, pl.Int64), ndcg=0.0)])


def test_tests_are_scipys_on_one_block_a_system():
    values, table = results(12)
    blocks, found = values.mean(axis=(1, 2)), significance(table).filter(metric="ndcg")
    friedman = found.filter(test="friedman", detector="knn").row(named=True)
    assert (friedman["statistic"], friedman["p"]) == pytest.approx(
        tuple(stats.friedmanchisquare(*blocks[:, 1, 1:].T))
    )
    assert (friedman["blocks"], friedman["note"]) == (12, None)
    pairs = found.filter(test="wilcoxon", detector="knn")
    expected = [
        stats.wilcoxon(blocks[:, 1, a], blocks[:, 1, b]).pvalue for a, b in ((1, 2), (2, 3), (1, 3), (0, 3))
    ]
    assert pairs["p"].to_list() == pytest.approx(expected)
    assert pairs["p_holm"].to_list() == pytest.approx(holm(expected))
    rivals = found.filter(compared="aae vs lof under P3")["p"].item()
    assert rivals == pytest.approx(stats.wilcoxon(blocks[:, 0, 3], blocks[:, 2, 3]).pvalue)


def test_too_few_blocks_are_said_to_be():
    three = significance(results(3)[1]).filter(test="wilcoxon")
    assert three["p"].min() == 0.25
    assert three["note"].str.contains("too few blocks to reach p < .05: the least exact p is 0.25").all()
    one = significance(results(1)[1])
    assert one["p"].is_null().all()
    assert one["note"].str.contains("too few blocks").all()


def test_a_view_that_one_protocol_lacks_is_left_out_of_all():
    values, table = results(7)
    table = table.remove(view="v1", protocol="P3")
    found = significance(table).filter(metric="ndcg", detector="aae", compared="P2 vs P3")["statistic"].item()
    blocks = values[:, 0].mean(axis=1)
    assert found == stats.wilcoxon(blocks[:, 0, 2], blocks[:, 0, 3]).statistic


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_critical_difference_is_demsars():
    """His example of 4 classifiers on 14 data sets has a critical difference of 1.25."""
    table = pl.DataFrame({"system": range(14), "a": 0.1, "b": 0.9, "c": 0.5, "d": 0.5})
    ranks, gap = critical_difference(table)
    assert ranks == {"b": 1, "c": 2.5, "d": 2.5, "a": 4}
    assert gap == pytest.approx(1.25, abs=0.005)


def test_improvement_and_spread():
    values, table = results(1)
    row = summary(table).filter(view="v1", detector="lof", metric="ndcg").row(named=True)
    own = values[0, 1, :, 2]
    _, p1, p2, p3 = own.mean(axis=0)
    assert row["improvement"] == pytest.approx(((p2 - p1) / p1 + (p3 - p2) / p2) / 2 * 100)
    assert row["spread"] == pytest.approx(own.std(axis=0, ddof=1).mean())
