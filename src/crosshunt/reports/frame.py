"""The frame of every `report.html`: one file that works offline and can send nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib.metadata import distribution
from itertools import cycle
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crosshunt import __version__
from crosshunt.reports.charts import COLOURS, Figure

SIMULATED = "This run used simulated data. Give your own files with source= or target=."


@dataclass
class Table:
    """The first `limit` rows of a Polars or pandas frame."""

    frame: Any
    caption: str = ""
    limit: int = 200

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        head = self.frame.head(self.limit)
        return head.rows() if hasattr(head, "rows") else list(head.itertuples(index=False))


@dataclass
class Bars:
    """A bar for each label, made of each series' value. It needs no script, where a figure needs 5 MB."""

    title: str
    labels: Sequence[Any]
    series: Mapping[str, Sequence[float]]
    wide: bool = False

    @property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.series, cycle(COLOURS), strict=False))

    @property
    def rows(self) -> list[tuple[Any, float, list[tuple[str, float, float, float]]]]:
        """The label, the sum, and each piece's name, value, start and width, in shares of the full width."""
        rows = list(zip(*self.series.values(), strict=True))
        lows = [sum(min(value, 0) for value in values) for values in rows]
        lowest = min(lows, default=0)
        width = max((sum(max(value, 0) for value in values) for values in rows), default=0) - lowest
        drawn = []
        for label, values, start in zip(self.labels, rows, lows, strict=True):
            pieces = []
            for name, value in sorted(zip(self.series, values, strict=True), key=lambda piece: piece[1] > 0):
                if value:
                    pieces.append((name, value, (start - lowest) / width, abs(value) / width))
                    start += abs(value)
            drawn.append((label, sum(values), pieces))
        return drawn


Block = str | Markup | Table | Bars | Figure
"""A paragraph, HTML from `render`, a table, bars or a figure."""


@dataclass
class Section:
    """A heading and what stands below it. Neighbouring figures share a row."""

    title: str
    blocks: Sequence[Block]


@dataclass
class Report:
    """A page. `headline` is also what the run prints at its end."""

    title: str
    headline: str
    sections: Sequence[Section]
    notices: Sequence[str] = field(default_factory=list)
    simulated: bool = False

    def to_html(self) -> str:
        """The whole page. Plotly is included only if there is a figure."""
        drawn = any(isinstance(block, dict) for section in self.sections for block in section.blocks)
        script = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
        return render(
            "report.html",
            report=self,
            notices=[SIMULATED] * self.simulated + list(self.notices),
            plotly=Markup(script.read_text(encoding="utf-8") if drawn else ""),
            version=__version__,
        )


def render(template: str, package: str = "crosshunt.reports", **values: Any) -> Markup:
    """Fill a template of a package. Values are escaped; pass data to scripts through `tojson`."""
    return Markup(_environment(package).get_template(template).render(**values))


def format_cell(value: Any) -> str:
    """A table cell as people read it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if abs(value) >= 1000:
            return f"{value:,.0f}"
        return f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.1e}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return str(value)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined)
    environment.filters["cell"] = format_cell
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
