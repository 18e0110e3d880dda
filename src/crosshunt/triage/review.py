"""All that one run gives the hunter to review."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
import polars as pl

from crosshunt.records.labels import ATTACK, BENIGN
from crosshunt.triage.listing import Listing, Wanted


@dataclass
class Review:
    """The page's lists, in the order of its tabs."""

    listings: Sequence[Listing]
    incidents: Callable[[], list[dict[str, Any]]] | None = None
    """Groups the listings' findings, as they are ranked at the time."""
    notices: Sequence[str] = field(default_factory=list)

    def ranked_incidents(self) -> list[dict[str, Any]] | None:
        """The incidents that hold a confirmed attack come first, and those that are wholly cleared last."""
        if self.incidents is None:
            return None
        verdicts: dict[str, str] = {}
        for listing in self.listings:
            verdicts.update(listing.findings.drop_nulls("verdict").select("id", "verdict").iter_rows())

        def standing(incident: dict[str, Any]) -> tuple[bool, bool]:
            given = {verdicts.get(member) for member in incident["members"]}
            return ATTACK not in given, given == {BENIGN}

        ranked = sorted(self.incidents(), key=standing)
        return [incident | {"place": place} for place, incident in enumerate(ranked, 1)]


def wanted_by(incidents: list[dict[str, Any]] | None) -> Wanted:
    """The findings and the processes that these incidents lead to."""
    members = (member for incident in incidents or [] for member in incident["members"])
    processes = (step.get("process_id") for incident in incidents or [] for step in incident["story"])
    return Wanted(list(dict.fromkeys(members)), list(filter(None, processes)))


def to_json(value: Any) -> bytes:
    """JSON for the page: a frame is its columns, and a time is milliseconds since 1970."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_PASSTHROUGH_DATETIME)


def _plain(value: Any) -> Any:
    if not isinstance(value, pl.DataFrame):
        return int(value.timestamp() * 1000)
    columns = value.with_columns(pl.col(pl.Datetime).dt.epoch("ms")).select(pl.all().implode())
    return orjson.Fragment(columns.write_ndjson())
