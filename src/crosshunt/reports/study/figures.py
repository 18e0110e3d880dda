"""The study's figures."""

from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import norm

from crosshunt.evaluation.protocols.cells import WHOLE
from crosshunt.evaluation.protocols.significance import by_protocol, critical_difference, real
from crosshunt.reports import charts
from crosshunt.reports.charts import COLOURS, Figure
from crosshunt.reports.study.tables import NAMES, PROTOCOLS, SCENARIOS, changes, system_name

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star")
METHODS = {"tsne": "t-SNE", "umap": "UMAP"}
SPACES = {"latent": "latent vectors", "siamese": "Siamese outputs"}
BANDWIDTH = 0.06  # of attribute scores, which lie between 0 and 1.5


def protocol_means(results: pl.DataFrame, metric: str) -> Figure:
    """Each detector's mean under each protocol."""
    table = by_protocol(real(results), ["detector"], metric)
    names = [charts.shorten(name, 24) for name in table["detector"]]
    run = [each for each in PROTOCOLS if table[each].count()]
    traces = [{"type": "bar", "name": each, "x": names, "y": table[each]} for each in run]
    title = f"Mean {NAMES[metric]} by protocol"
    return charts.figure(traces, title, y=NAMES[metric], xaxis={"type": "category"}, yaxis={"range": [0, 1]})


def protocol_scatter(results: pl.DataFrame, metric: str, against: str) -> list[Figure]:
    """P3 against another protocol, a point for each detector, system and view, if there is any."""
    table = by_protocol(real(results), ["detector", "system", "view"], metric).drop_nulls([against, "P3"])
    traces = [_line([0, 1], [0, 1], color="#999", dash="dot", width=1)]
    for ((name,), own), symbol in zip(table.partition_by("detector", as_dict=True).items(), cycle(SYMBOLS)):
        traces.append(
            {
                "mode": "markers",
                "name": charts.shorten(str(name), 24),
                "x": own[against],
                "y": own["P3"],
                "text": own["system"] + " " + own["view"],
                "marker": {
                    "symbol": symbol,
                    "size": 8,
                    "opacity": 0.8,
                    "color": COLOURS[len(traces) % len(COLOURS)],
                },
            }
        )
    title, axis = f"{NAMES[metric]}: P3 against {against}", {"range": [-0.04, 1.04]}
    return [charts.figure(traces, title, against, "P3", xaxis=axis, yaxis=axis, height=440)] * bool(
        len(table)
    )


def critical_difference_diagram(blocks: pl.DataFrame, title: str) -> Figure:
    """Demšar's diagram: mean ranks, with bars across the groups that Nemenyi's test cannot tell apart."""
    mean_ranks, gap = critical_difference(blocks)
    ranks, count = np.array(list(mean_ranks.values())), len(mean_ranks)
    ends = np.searchsorted(ranks, ranks + gap) - 1
    groups = [(first, last) for first, last in enumerate(ends) if last > max([first, *ends[:first]])]
    traces = [
        _line(ranks[[first, last]], [-0.5 * (level + 1)] * 2, color="#111", width=5)
        for level, (first, last) in enumerate(groups)
    ]
    labels: list[dict[str, Any]] = []
    for place, (name, rank) in enumerate(mean_ranks.items()):
        left = place < count / 2
        edge, depth = 0.8 if left else count + 0.2, -0.5 * len(groups) - 1 - min(place, count - 1 - place)
        traces.append(_line([rank, rank, edge], [0, depth, depth], color=COLOURS[0], width=1.5))
        text = f"{charts.shorten(name, 24)} ({rank:.1f})"
        labels.append(
            {"x": edge, "y": depth, "text": text, "xanchor": "right" if left else "left", "showarrow": False}
        )
    pad = count * max(0.25, 0.02 * max(len(label["text"]) for label in labels))
    axis = {
        "side": "top",
        "range": [1 - pad, count + pad],
        "tickvals": list(range(1, count + 1)),
        "showline": True,
    }
    return charts.figure(
        traces,
        f"{title}: mean rank over {len(blocks)} systems, critical difference {gap:.1f}",
        xaxis=axis | {"showgrid": False, "ticks": "outside"},
        yaxis={"visible": False, "range": [-0.5 * len(groups) - count / 2 - 1, 0]},
        annotations=labels,
        margin={"l": 10, "r": 10, "t": 75, "b": 10},
        height=320,
    )


def ablation_bars(ablation: pl.DataFrame) -> list[Figure]:
    """For each detector, what each change does to its nDCG on each system."""
    figures = []
    for (name,), own in (
        changes(ablation).filter(pl.col("variant") != WHOLE).partition_by("detector", as_dict=True).items()
    ):
        table = own.pivot("system", index="variant", values="change", aggregate_function="mean")
        series = {system: table[system] for system in table.columns[1:]}
        figures.append(
            charts.bars(table["variant"], series, f"{name}: change in nDCG", "variant less whole method")
        )
    return figures


def learning_curves(system: str, losses: pl.DataFrame) -> Figure:
    """The paper's Figure 7."""
    series = {own.name: (range(1, len(own) + 1), own) for own in losses}
    title = f"{system_name(system)}: pretraining"
    return charts.lines(series, title, "epoch", "squared error of a process", showlegend=True)


def density(system: str, scores: pl.DataFrame) -> Figure:
    """The paper's Figure 5: the density of attribute scores in each scenario, and the source's cut."""
    grid = np.linspace(0, 1.5, 76)
    series = {
        SCENARIOS[own["scenario"][0]]: (
            grid,
            norm.pdf(grid[:, None], own["score"].to_numpy(), BANDWIDTH).mean(axis=1),
        )
        for own in scores.partition_by("scenario")
    }
    cut = scores.filter("kept", scenario=1)["score"].min()
    line = {
        "type": "line",
        "x0": cut,
        "x1": cut,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "line": {"dash": "dash", "width": 1},
    }
    title = f"{system_name(system)}: density of attribute scores"
    return charts.lines(series, title, "score (Equation 1)", "density", shapes=[line] * (cut is not None))


def embeddings(system: str, method: str, points: pl.DataFrame) -> list[Figure]:
    """The paper's Figure 8, for each space."""
    figures = []
    for space, name in SPACES.items():
        traces = [
            {
                "mode": "markers",
                "name": SCENARIOS[own["scenario"][0]],
                "x": own["x"],
                "y": own["y"],
                "marker": {
                    "symbol": np.where(own["attack"], "x", "circle"),
                    "size": np.where(own["attack"], 10, 6),
                    "opacity": 0.7,
                    "color": COLOURS[own["scenario"][0] - 1],
                },
            }
            for own in points.filter(space=space).sort("scenario", "attack").partition_by("scenario")
        ]
        title, hidden = f"{system_name(system)}: {METHODS[method]} of the {name}", {"showticklabels": False}
        figures.append(charts.figure(traces, title, xaxis=hidden, yaxis=hidden))
    return figures


def _line(x: Any, y: Any, **style: Any) -> dict[str, Any]:
    return {"mode": "lines", "x": x, "y": y, "line": style, "showlegend": False, "hoverinfo": "skip"}
