"""Sections that the reports of the table jobs share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosshunt.evaluation.tables import Evaluation
from crosshunt.records.table import Table as Rows
from crosshunt.reports import charts
from crosshunt.reports.charts import Figure
from crosshunt.reports.frame import Block, Report, Section, Table

if TYPE_CHECKING:
    from crosshunt.detectors.table_transfer.model import TableModel
    from crosshunt.detectors.transvae import TransVAEClassifier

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
    return pd.concat([rows.reset_index(drop=True), both.astype(object).map(_as_written)], axis=1)


def predictions_section(predictions: pd.DataFrame, table: Rows, threshold: float) -> Section:
    """The most suspect rows whose labels were not trained on, and how the scores are spread."""
    news = predictions[~predictions["trained_on"]].drop(columns="trained_on")
    counts, edges = np.histogram(predictions["score"], bins=40, range=(0, 1))
    spread = {"type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "y": counts}
    at = {"y0": 0, "y1": 1, "yref": "paper", "x0": threshold, "x1": threshold}
    label = {"x": threshold, "y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    figure = charts.figure(
        [spread],
        "Scores",
        "score",
        "rows (log scale)",
        xaxis={"range": [0, 1]},
        yaxis=charts.log_axis(counts.max()) | {"range": [-0.3, np.log10(counts.max() + 1) + 0.1]},
        bargap=0.05,
        shapes=[at | {"type": "line", "line": {"dash": "dash", "color": charts.COLOURS[1]}}],
        annotations=[label | {"text": f"threshold {threshold:.2f}"}],
    )
    listed = [Table(with_cells(news.nlargest(25, "score"), table), "predictions.csv has every row")]
    return Section("Most suspect rows", [*(listed if len(news) else []), figure])


def accuracy_sections(evaluation: Evaluation) -> list[Section]:
    """What `evaluation.tables.measure` found; nothing if there was no truth."""
    if "metrics" not in evaluation:
        return []
    names = ["benign", "attack"]
    blocks: list[Block] = [
        Table(
            pd.DataFrame([evaluation["metrics"]]),
            "On the labelled rows, less any that the model was trained on",
        ),
        charts.heat_map(evaluation["confusion"], names, names, "Confusion", "predicted", "true", height=380),
    ]
    if "roc" in evaluation:
        blocks.append(roc_figure({"model": evaluation["roc"]}))
    return [Section("Against the truth", blocks)]


def flagged(predictions: pd.DataFrame, evaluation: Evaluation) -> str:
    """A headline: how many rows are called attacks, and how well if that is known."""
    count, metrics = int(predictions["predicted"].sum()), evaluation.get("metrics")
    measured = (
        f" Attack F1 is {metrics['f1']:.3f} on {metrics['records']:,} labelled rows." if metrics else ""
    )
    if left_out := evaluation.get("left_out"):
        measured += f" The {left_out:,} rows that the model was trained on are not measured."
    rows = len(predictions)
    return f"{count:,} of {rows:,} rows ({count / rows:.1%}) are predicted attacks.{measured}"


def scoring_report(
    table: Rows, predictions: pd.DataFrame, evaluation: Evaluation, model: "TableModel | TransVAEClassifier"
) -> Report:
    sections = [
        predictions_section(predictions, table, model.threshold_),
        *accuracy_sections(evaluation),
        columns_section({"Target": table}),
    ]
    notices = ["The model was trained on simulated data."] * (model.simulated and not table.simulated)
    headline = flagged(predictions, evaluation)
    if "metrics" in evaluation and model.trained_rows_ is None:
        headline += " That may include rows that it was trained on, which a model from 0.2.0 cannot tell."
    return Report("Scored table", headline, sections, notices, table.simulated)


def _as_written(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
