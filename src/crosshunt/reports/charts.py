"""Figures as plain Plotly specifications. Building them needs no import of Plotly, which is slow."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from html import escape
from typing import Any

import numpy as np

Figure = dict[str, Any]
Values = Any  # a list, an array or a series

COLOURS = [
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#6b6b6b",
    "#7b3294",
    "#8c510a",
    "#111",
]
LABEL_LENGTH = 44
_UNSEEN = re.compile("[\u200b\u202a-\u202e\u2066-\u2069]")  # marks that hide or reverse text


def figure(
    traces: Sequence[Mapping[str, Any]], title: str, x: str = "", y: str = "", **layout: Any
) -> Figure:
    """Any Plotly traces, in the house style. All text is escaped, since Plotly would obey tags in it.

    `layout` is Plotly's; `xaxis` and `yaxis` add to the axes titled `x` and `y`. `wide=True` fills a row.
    """
    axes = {
        axis: {"title": {"text": text}, "automargin": True, "zeroline": False, **layout.pop(axis, {})}
        for axis, text in (("xaxis", x), ("yaxis", y))
    }
    style = {
        "title": {"text": title, "font": {"size": 14}, "x": 0.02},
        "colorway": COLOURS,
        "height": 380,
        "margin": {"l": 55, "r": 20, "t": 45, "b": 50},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "meta": {"wide": layout.pop("wide", False)},
    }
    return _plain({"data": list(traces), "layout": {**style, **axes, **layout}})


def lines(series: Mapping[str, tuple[Values, Values]], title: str, x: str, y: str, **layout: Any) -> Figure:
    """A line for each named pair of x and y values."""
    traces = [{"mode": "lines", "name": name, "x": xs, "y": ys} for name, (xs, ys) in series.items()]
    return figure(traces, title, x, y, **layout)


def points(groups: Mapping[str, np.ndarray], title: str, x: str = "", y: str = "", **layout: Any) -> Figure:
    """A scatter plot of named groups, each of shape (points, 2)."""
    marker = {"size": 6, "opacity": 0.65}
    traces = [
        {"mode": "markers", "name": name, "x": xy[:, 0], "y": xy[:, 1], "marker": marker}
        for name, xy in groups.items()
    ]
    return figure(traces, title, x, y, **layout)


def bars(labels: Values, series: Mapping[str, Values], title: str, x: str = "", **layout: Any) -> Figure:
    """Horizontal bars, the first label on top. Pass `barmode="stack"` to add the series up."""
    labels = [str(label) for label in labels]
    places = list(range(len(labels)))
    traces = [
        {"type": "bar", "orientation": "h", "name": name, "x": values, "y": places, "hovertext": labels}
        for name, values in series.items()
    ]
    axis = {"tickvals": places, "ticktext": [shorten(label) for label in labels], "autorange": "reversed"}
    return figure(traces, title, x, **{"yaxis": axis, "height": max(380, 110 + 18 * len(labels)), **layout})


def heat_map(
    values: Values, columns: Values, rows: Values, title: str, x: str = "", y: str = "", **layout: Any
) -> Figure:
    """A matrix of shape (rows, columns). A small one shows its values."""
    values = np.asarray(values)
    trace = {
        "type": "heatmap",
        "z": values,
        "x": columns,
        "y": rows,
        "colorscale": "Blues",
        "reversescale": True,
    }
    if values.size <= 150:
        trace["texttemplate"] = "%{z:d}" if values.dtype.kind in "iu" else "%{z:.2f}"
    axes = {"xaxis": {"type": "category"}, "yaxis": {"type": "category", "autorange": "reversed"}}
    return figure([trace], title, x, y, **{**axes, "height": 460, **layout})


def log_axis(largest: float) -> dict[str, Any]:
    """A logarithmic axis for counts, whose every tick is written out. Say "log scale" in its title."""
    powers = range(int(np.log10(max(largest, 1))) + 2)
    ticks = [step * 10**power for power in powers for step in ((1, 2, 5) if largest < 100 else (1,))]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:,}" for tick in ticks]}


def shorten(label: str, length: int = LABEL_LENGTH) -> str:
    """Cut the middle out of a long label."""
    return label if len(label) <= length else f"{label[: length // 3]}…{label[length // 3 + 1 - length :]}"


def _plain(value: Any) -> Any:
    """The same tree in JSON's types, with text escaped and floats rounded."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "to_list"):
        value = value.to_list()
    if isinstance(value, str):
        return escape(_UNSEEN.sub(lambda mark: f"<U+{ord(mark[0]):X}>", value), quote=False)
    if isinstance(value, float):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value
