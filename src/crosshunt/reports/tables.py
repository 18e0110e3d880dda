"""Sections that the reports of the table jobs share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crosshunt.records.table import Table as Rows
from crosshunt.reports import charts
from crosshunt.reports.charts import Figure
from crosshunt.reports.frame import Block, Report, Section, Table

SHOWN_COLUMNS = 8


def columns_section(tables: Mapping[str, Rows]) -> Section:
    """What was read from each table, and the columns that were left out."""
    blocks: list[Block] = []
    for name, table in tables.items():
        layout = f", in the layout of {table.layout}" if table.layout else ""
        blocks.append(
            f"{name}: {table.origin}{layout}. {len(table):,} rows and {table.features.shape[1]} features."
        )
        if table.left_out:
            left_out = pd.DataFrame(table.left_out.items(), columns=["column", "why"])
            blocks.append(Table(left_out, "Left out. Name a column in keep_columns to use it."))
    return Section("What was read", blocks)


def roc_figure(curves: Mapping[str, Any]) -> Figure:
    return charts.lines(
        curves, "ROC", "false-alarm rate", "recall", legend={"x": 1, "y": 0, "xanchor": "right"}
    )


def with_cells(rows: pd.DataFrame, table: Rows) -> pd.DataFrame:
    """`rows`, which has a column `record`, beside the first cells of those records, identifiers first."""
    cells = table.take(rows["record"].to_numpy())
    both = pd.concat([cells.aside, cells.features], axis=1)
    both = both[[name for name in both if name not in rows][:SHOWN_COLUMNS]]
    return pd.concat([rows.reset_index(drop=True), both.map(_as_written)], axis=1)


def predictions_section(predictions: pd.DataFrame, table: Rows) -> Section:
    """The most suspect rows whose labels were not trained on, and how the scores are spread."""
    news = (
        predictions[~predictions["trained_on"]].drop(columns="trained_on")
        if "trained_on" in predictions
        else predictions
    )
    counts, edges = np.histogram(predictions["score"], bins=40, range=(0, 1))
    spread = {"type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "y": counts}
    return Section(
        "Most suspect rows",
        [
            Table(with_cells(news.nlargest(25, "score"), table), "predictions.csv has every row"),
            charts.figure([spread], "Scores", "score", "rows", yaxis={"type": "log"}, bargap=0.05),
        ],
    )


def accuracy_sections(evaluation: Mapping[str, Any]) -> list[Section]:
    """What `evaluation.tables.measure` found; nothing if there was no truth."""
    if not evaluation:
        return []
    names = ["benign", "attack"]
    blocks: list[Block] = [
        Table(
            pd.DataFrame([evaluation["metrics"]]), "On the labelled rows, less any that this run trained on"
        ),
        charts.heat_map(evaluation["confusion"], names, names, "Confusion", "predicted", "true", height=380),
    ]
    if "roc" in evaluation:
        blocks.append(roc_figure({"model": evaluation["roc"]}))
    return [Section("Against the truth", blocks)]


def flagged(predictions: pd.DataFrame, evaluation: Mapping[str, Any]) -> str:
    """A headline: how many rows are called attacks, and how well if that is known."""
    count, metrics = int(predictions["predicted"].sum()), evaluation.get("metrics")
    measured = (
        f" Attack F1 is {metrics['f1']:.3f} on {metrics['records']:,} labelled rows." if metrics else ""
    )
    rows = len(predictions)
    return f"{count:,} of {rows:,} rows ({count / rows:.1%}) are predicted attacks.{measured}"


def scoring_report(
    table: Rows, predictions: pd.DataFrame, evaluation: Mapping[str, Any], simulated_model: bool
) -> Report:
    sections = [
        predictions_section(predictions, table),
        *accuracy_sections(evaluation),
        columns_section({"Target": table}),
    ]
    notices = ["The model was trained on simulated data."] * (simulated_model and not table.simulated)
    return Report("Scored table", flagged(predictions, evaluation), sections, notices, table.simulated)


def _as_written(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
