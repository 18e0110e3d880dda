"""All that one run gives the hunter to review."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
import polars as pl

from crosshunt.triage.listing import Listing


@dataclass
class Review:
    """The page's lists, in the order of its tabs."""

    listings: Sequence[Listing]
    incidents: Callable[[], list[dict[str, Any]]] | None = None
    """Groups the listings' findings, as they are ranked at the time."""
    notices: Sequence[str] = field(default_factory=list)


def to_json(value: Any) -> bytes:
    """JSON for the page: a frame is its columns, and a time is milliseconds since 1970."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_PASSTHROUGH_DATETIME)


def _plain(value: Any) -> Any:
    if not isinstance(value, pl.DataFrame):
        return int(value.timestamp() * 1000)
    columns = value.with_columns(pl.col(pl.Datetime).dt.epoch("ms")).select(pl.all().implode())
    return orjson.Fragment(columns.write_ndjson())
