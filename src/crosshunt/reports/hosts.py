"""The sections and figures of a host ranking's report, other than the triage list."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from crosshunt.detectors.evidence import PARTS
from crosshunt.detectors.ranker import TransferRanker
from crosshunt.evaluation.hosts import Alignment, RankingQuality
from crosshunt.evaluation.projection import project
from crosshunt.records.behaviours import Behaviours
from crosshunt.reports import charts
from crosshunt.reports.charts import Figure
from crosshunt.reports.frame import Bars, Block, Section, Table

if TYPE_CHECKING:
    from crosshunt.selection.attributes import AttributeSelection

TOP_SHOWN = 20
LONGEST_LABEL = 200
MOSTLY_TRUSTED = 0.9


def headline(target: Behaviours, quality: RankingQuality) -> str:
    """What was ranked, and how well if that is known."""
    processes, rows = len(target.processes), len(target)
    text = f"Ranked {processes:,} process{'es' * (processes != 1)} in {rows:,} behaviour{'s' * (rows != 1)}."
    if metrics := quality.metrics:
        text += (
            f" nDCG {metrics['ndcg']:.3f} over the {metrics['attacks_ranked']} attacks among them"
            f" ({metrics['ndcg_all_attacks']:.3f} over all {metrics['attacks_listed']} listed),"
            f" AUC {metrics['auc']:.3f}."
        )
    return f"{text} The data is simulated." if target.simulated else text


def evidence_section(target: Behaviours, evidence: pl.DataFrame) -> Section:
    """The parts of the highest scores."""
    rows = np.argsort(-evidence["score"].to_numpy(), kind="stable")[:TOP_SHOWN]
    top = evidence[rows]
    parts = [name for name in PARTS if (top[name] != 0).any()] or ["rarity"]
    labels = [f"{place}. {_title(target, row)}" for place, row in enumerate(rows, 1)]
    series = {name: top[name].to_list() for name in parts}
    bars = Bars("What the highest scores are made of", labels, series, wide=True)
    meanings = pl.DataFrame({"part": parts, "a high value means that": [PARTS[name] for name in parts]})
    return Section("Evidence", [bars, Table(meanings)])


def _title(target: Behaviours, row: int) -> str:
    """The program with its arguments, or else the behaviour's rarest attribute."""
    names = target.describe(row)
    program = min(names.get("exec", [""]), key=len)
    folder = program[: max(program.rfind("\\"), program.rfind("/")) + 1]
    rarest = names.get("exec") or names.get("act") or names.get("netflow") or next(iter(names.values()), [""])
    return charts.shorten(max(rarest, key=len).removeprefix(folder), LONGEST_LABEL)


def attacks_section(target: Behaviours, evidence: pl.DataFrame, quality: RankingQuality) -> Section:
    """Where the ground truth's attacks were ranked."""
    scores, places = evidence["score"].to_numpy(), quality.places
    ranks = target.ranks(scores)
    order = np.argsort(ranks)
    shown = order[np.unique(np.geomspace(1, len(order), 400).round().astype(int) - 1)]
    traces = [
        {"mode": "lines", "name": "all behaviours", "x": ranks[shown], "y": scores[shown]},
        {
            "mode": "markers",
            "name": "attacks",
            "x": places["rank"],
            "y": np.interp(places["rank"], ranks[order], scores[order]),
            "marker": {"size": 11, "symbol": "x"},
        },
    ]
    figure = charts.figure(
        traces, "Score by rank", "rank (log scale)", "score", xaxis={"type": "log", "dtick": 1}, wide=True
    )
    note = "The ground truth played no part in the ranking. Equal behaviours tie, and share a rank."
    return Section("The attacks' places", [note, figure, Table(places)])


def scores_figure(selection: AttributeSelection) -> Figure:
    """Radial bars of the best attributes' scores, coloured by their SHAP term."""
    top = selection.scores.head(TOP_SHOWN)
    angles = np.linspace(0, 360, len(top), endpoint=False)
    marker = {
        "color": top["shap"],
        "colorscale": "Viridis",
        "colorbar": {"title": {"text": "SHAP"}, "x": 1.3, "thickness": 12},
    }
    trace = {
        "type": "barpolar",
        "r": top["score"],
        "theta": angles,
        "marker": marker,
        "hovertext": _labels(top),
    }
    ticks = {
        "tickvals": angles,
        "ticktext": [charts.shorten(label, 22) for label in _labels(top)],
        "tickfont": {"size": 10},
    }
    polar = {"angularaxis": {**ticks, "direction": "clockwise"}, "radialaxis": {"angle": 90, "nticks": 4}}
    margin = {"l": 130, "r": 170, "t": 70, "b": 50}
    return charts.figure([trace], "Attribute scores", polar=polar, height=500, margin=margin)


def selection_section(selection: AttributeSelection, scores: Figure) -> Section:
    """The attribute scores and the SHAP summary."""
    top = selection.scores.head(TOP_SHOWN)
    values, present = selection.shap_values[:, : len(top)], selection.present[:, : len(top)] > 0
    heights = np.arange(len(top)) + np.random.default_rng(0).uniform(-0.3, 0.3, values.shape)
    groups = {
        name: np.column_stack([values[rows], heights[rows]])
        for name, rows in {"absent": ~present, "present": present}.items()
    }
    axis = {
        "tickvals": np.arange(len(top)),
        "ticktext": [charts.shorten(label, 30) for label in _labels(top)],
        "autorange": "reversed",
    }
    summary = charts.points(
        groups, "SHAP summary", "effect on a row's reconstruction error", yaxis=axis, height=500
    )
    kept, total = selection.scores["kept"].sum(), len(selection.scores)
    note = (
        "A source attribute's score adds its reconstruction error under a surrogate autoencoder, "
        f"its entropy and its mean SHAP value. Selection kept {kept:,} of {total:,}, "
        "and every attribute that only the target has."
    )
    return Section("Feature scores", [note, scores, summary])


def curves_figure(curves: dict[str, list[float]]) -> Figure:
    """The loss of each training step."""
    series = {name: (range(1, len(losses) + 1), losses) for name, losses in curves.items()}
    return charts.lines(
        series,
        "Learning curves",
        "epoch",
        "loss (log scale)",
        yaxis={"type": "log", "dtick": 1},
        showlegend=True,
    )


def embeddings_figure(embedded: pl.DataFrame, column: str, title: str) -> Figure:
    """One kind of vector of both sides, on its first two principal components."""
    places, sides = project(embedded[column].to_numpy(), "pca"), embedded["side"].to_numpy()
    return charts.points(
        {side: places[sides == side][:1000] for side in ("source", "target")}, title, "PC 1", "PC 2"
    )


def alignment_blocks(alignment: Alignment, before: Figure, after: Figure) -> list[Block]:
    """How far the networks brought source and target together."""
    edges = np.linspace(0, 1, 21)
    traces = [
        {
            "mode": "lines",
            "name": kind,
            "x": edges[:-1] + 0.025,
            "y": np.histogram(cosines.clip(0, 1), edges)[0] / max(len(cosines), 1),
            "line": {"color": charts.COLOURS[at // 2], "dash": "dot" if at % 2 else "solid"},
        }
        for at, (kind, cosines) in enumerate(alignment.similarities.items())
    ]
    pairs = charts.figure(traces, "Pair similarities", "cosine of the Siamese outputs", "share of pairs")
    note = (
        f"The Siamese distance is {alignment.distance:.3f}: the mean distance from a target behaviour "
        "to the nearest of the source, where dissimilar pairs are trained to be 1 apart. "
        "The lower it is, the more can be carried over."
    )
    return [pairs, before, after, note]


def _labels(attributes: pl.DataFrame) -> list[str]:
    return [
        name.removeprefix("EVENT_") if view == "event" else f"{view}: {name}"
        for view, name in attributes.select("view", "name").iter_rows()
    ]


def method_notices(ranker: TransferRanker, target: Behaviours, evidence: pl.DataFrame) -> list[str]:
    """What the ranking rests on, where that is less or other than a labelled source."""
    trust, notices = evidence["source_trust"][0], []
    has_prior = (evidence["prior"] != 0).any()
    if not ranker.fuses:
        notices.append("The score is the autoencoder's reconstruction error alone, as in the paper.")
    elif ranker.source_ is None and not has_prior:
        notices.append("There is no source, so the ranking rests on evidence that needs no labels.")
    elif ranker.source_ is not None and not ranker.source_.attacks.any():
        notices.append(
            "No process of the source is labelled an attack, so the source shows only what is normal."
        )
    if trust is not None and trust < MOSTLY_TRUSTED and not has_prior:
        notices.append(f"The source is unlike the target, so it counts for {trust:.0%} of its usual weight.")
    if has_prior and getattr(ranker.prior_, "simulated", False) and not target.simulated:
        notices.append("The prior was trained on simulated data.")
    if ranker.simulated and not target.simulated:
        notices.append("The model was trained on simulated data.")
    if judged := evidence["verdict"].count():
        notices.append(
            f"Your verdicts on {judged} behaviours were applied, and those are left out of any metric. "
            "They are kept in verdicts.csv in the data folder, which you may edit."
        )
    return notices
