"""The report of `select_features`."""

from typing import Any

import numpy as np
import pandas as pd

from crosshunt.evaluation.selection.folds import CURVE_FOLDS, Validation
from crosshunt.records.table import Table as Rows
from crosshunt.reports import charts
from crosshunt.reports.charts import Figure
from crosshunt.reports.frame import Block, Report, Section, Table
from crosshunt.reports.tables import columns_section, roc_figure
from crosshunt.selection.selector import Selector

SHOWN = 30  # features or classes in a figure


def selection_report(
    table: Rows, selector: Selector, validation: Validation, subsets: pd.DataFrame, drift: pd.DataFrame
) -> Report:
    scores, metrics = selector.scores_, validation.metrics
    chosen = scores.dropna(subset="rank").sort_values("rank").drop(columns="dropped")
    chosen["folds that chose it"] = [validation.chosen_in.get(name, 0) for name in chosen["feature"]]
    dropped = scores[scores["rank"].isna()].sort_values("mi", ascending=False)[
        ["feature", "mi", "su", "dropped"]
    ]
    first = ", ".join(selector.selected_[:5]) + f" and {len(chosen) - 5} more" * (len(chosen) > 5)
    headline = (
        f"Kept {len(chosen)} of {len(scores)} features: {first}. "
        f"Cross-validated macro F1 is {metrics['macro_f1']:.3f}, "
        f"against {metrics['macro_f1_all_features']:.3f} with all."
    )
    explanation = (
        "MI is the mutual information with the label, in bits. SU is the same, scaled from 0 to 1. "
        "mRMR is what the feature added at its turn, given those above it."
    )
    sections = [
        Section("Chosen features", [explanation, Table(chosen), *_score_figures(table, selector, chosen)]),
        Section("How well they classify", _validation_blocks(validation)),
        Section("Drift over time", _drift_blocks(table, drift)),
        Section("Features for each class", _subset_blocks(subsets)),
        Section(
            "Why the others were dropped", [Table(dropped.rename(columns={"dropped": "why"}), limit=1000)]
        ),
        Section("Thresholds tried", _trial_blocks(selector)),
        columns_section({"The table": table}),
    ]
    return Report("Feature selection", headline, sections, simulated=table.simulated)


def _score_figures(table: Rows, selector: Selector, chosen: pd.DataFrame) -> list[Figure]:
    scores = selector.scores_
    top, first = scores.nlargest(SHOWN, "mi"), chosen.head(SHOWN)
    distinct = table.features.head(100_000).nunique().clip(lower=1).to_numpy()
    groups = [
        {
            "mode": "markers",
            "name": name,
            "x": distinct[rows],
            "y": scores["mi"][rows],
            "text": scores["feature"][rows],
        }
        for name, rows in (("chosen", selector.support_), ("dropped", ~selector.support_))
    ]
    others = top.index.difference(first.index, sort=False)[: SHOWN // 2]
    columns = [*first.index, *others]
    return [
        charts.bars(
            top["feature"],
            {"MI": top["mi"], "SU": top["su"]},
            f"The {len(top)} most informative features",
            "MI in bits, and SU from 0 to 1",
        ),
        charts.bars(
            first["feature"],
            {"mRMR": first["mrmr"]},
            f"mRMR score of the first {len(first)}, when chosen",
            "bits",
        ),
        charts.figure(
            groups,
            "MI against cardinality",
            "distinct values (log scale)",
            "MI (bits)",
            xaxis=charts.log_axis(distinct.max()),
            wide=True,
        ),
        _mrmr_figure(selector, dict(zip(scores["feature"], distinct, strict=True))),
        charts.heat_map(
            selector.redundancy_[:SHOWN, columns],
            scores["feature"][columns],
            first["feature"],
            f"Redundancy (SU) of the first {len(first)} with each other, then with the best dropped ones",
            wide=True,
            height=260 + 20 * len(first),
        ),
    ]


def _mrmr_figure(selector: Selector, distinct: dict[str, int]) -> Figure:
    """The paper's Figure 6: the features that the two filters choose, and those that mRMR does."""
    before, after = selector.before_mrmr_, selector.selected_
    names = sorted(
        {*before, *after}, key=lambda name: (name not in before, name in after, -distinct[name], name)
    )
    kinds = {"MI and SU alone": (True, False), "both": (True, True), "after mRMR": (False, True)}
    series = {
        kind: [distinct[name] if (name in before, name in after) == where else None for name in names]
        for kind, where in kinds.items()
    }
    most = max(distinct[name] for name in names)
    return charts.bars(
        names,
        series,
        "Features chosen before and after mRMR",
        "distinct values (log scale)",
        xaxis=charts.log_axis(most) | {"range": [-0.1, np.log10(most) + 0.1]},
        barmode="overlay",
        showlegend=True,
        wide=True,
    )


def _validation_blocks(validation: Validation) -> list[Block]:
    curve = validation.curve
    trace = {"mode": "lines+markers", "x": curve["features"], "y": curve["macro_f1"]}
    return [
        f"{validation.folds}-fold cross-validation, with selection inside each fold. Each classifier "
        f"learnt from {validation.training_rows:,} rows of its fold; raise training_rows for more. "
        "compare=true runs every method with all seven classifiers.",
        Table(validation.results),
        charts.figure([trace], f"F1 by the number of features ({CURVE_FOLDS} folds)", "features", "macro F1"),
        roc_figure(validation.rocs),
        *(
            _confusion_figure(name, counts, validation.classes)
            for name, counts in validation.confusions.items()
        ),
    ]


def _confusion_figure(name: str, counts: np.ndarray, classes: tuple[str, ...]) -> Figure:
    """Coloured by each row's share, so that a rare class shows as well as a common one."""
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:SHOWN])
    names, counts = [classes[i] for i in shown], counts[np.ix_(shown, shown)]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    large: dict[str, Any] = {"wide": True, "height": 260 + 20 * len(names)} if len(names) > 8 else {}
    title = f"Confusion: {name}" + f" (the {SHOWN} largest of {len(classes)} classes)" * (
        len(classes) > SHOWN
    )
    figure = charts.heat_map(shares, names, names, title, "predicted (a row for each true class)", **large)
    figure["data"][0] |= {
        "text": np.where(counts, counts.astype(str), "").tolist(),
        "texttemplate": "%{text}",
        "colorbar": {"title": {"text": "share of the row", "side": "right"}},
    }
    return figure


def _drift_blocks(table: Rows, drift: pd.DataFrame) -> list[Block]:
    if drift.empty and table.time_column is None:
        return ["The table has no column of times. If it does, name it with time_column."]
    if drift.empty:
        return [
            f"No window of '{table.time_column}' has enough labelled rows of two classes, or its times could "
            "not be read. Set drift_window (such as 6h) or date_order."
        ]
    windows = drift.drop_duplicates("start")
    overlap = {"mode": "lines+markers", "x": list(windows["start"]), "y": windows["overlap"]}
    return [
        f"Selection was repeated in {len(windows)} sliding windows of '{table.time_column}'.",
        _rank_map(
            drift.assign(start=drift["start"].astype(str)), "start", "Rank in each window, by its start"
        ),
        charts.figure(
            [overlap],
            "Overlap with the window before",
            "window start",
            "Jaccard index",
            yaxis={"range": [0, 1.05]},
            wide=True,
        ),
    ]


def _subset_blocks(subsets: pd.DataFrame) -> list[Block]:
    if subsets.empty:
        return ["With two classes, the features chosen above are already those of the one attack class."]
    listed = (
        subsets.groupby(["class", "records"], sort=False)["feature"]
        .agg(", ".join)
        .reset_index(name="features")
    )
    return [
        Table(listed, "What tells each class from the benign rows, or else from all others"),
        _rank_map(subsets, "class", "Rank for each class"),
    ]


def _rank_map(ranks: pd.DataFrame, by: str, title: str) -> Figure:
    """Every feature that was chosen anywhere, the most often chosen first."""
    order = (
        ranks.groupby("feature")["rank"]
        .agg(["size", "mean"])
        .sort_values(["size", "mean"], ascending=[False, True])
    )
    grid = ranks.pivot(index="feature", columns=by, values="rank").loc[order.index].astype(float)
    figure = charts.heat_map(grid, grid.columns, grid.index, title, wide=True, height=220 + 18 * len(grid))
    figure["data"][0] |= {"reversescale": False, "texttemplate": "%{z:d}", "showscale": False}
    figure["layout"]["yaxis"]["dtick"] = 1
    return figure


def _trial_blocks(selector: Selector) -> list[Block]:
    trials = selector.trials_.replace(-np.inf, np.nan)
    return [
        "Each threshold was moved in turn, and a move was kept if a decision tree's F1 and recall on "
        "held-out rows gained. mi_deviations sets the least MI, in deviations above the mean; empty is none.",
        Table(trials),
    ]
