"""An incident: findings that belong together, told in time order."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import polars as pl

from crosshunt.bundle import Storable

Status = Literal["new", "changed", "known"]
TIME: Any = pl.Datetime("us", "UTC")


@dataclass
class Step:
    """One behaviour on one host, one flow alert, or a connection that ties them together."""

    time: datetime | None
    host: str | None
    text: str
    weight: float = 0.0
    """How much it adds to the case. One that just earns an incident by itself has 1."""
    kind: str = "connection"
    """That, `process`, or an alert's behaviour."""
    finding: str | None = None
    """A `behaviour_id` or an `alert_id`."""
    techniques: list[str] = field(default_factory=list)
    until: datetime | None = None
    process_id: str | None = None
    command: str | None = None
    user: str | None = None
    peer: str | None = None
    interest: float = 1.0
    """`weight`, without what a process owes to its relatives. It picks the steps of a short story."""


@dataclass
class Incident:
    """What a hunter reads as one case."""

    id: str
    score: float
    status: Status
    summary: str
    hosts: dict[str, str | None]
    """Each host's name, or its address, and the address under which a named one appears in the flows."""
    processes: int
    flows: int
    members: list[str]
    """The ids of its behaviours and alerts."""
    story: list[Step]
    notes: list[str]
    """Why its findings belong together."""
    first_seen: datetime | None
    last_seen: datetime | None

    @property
    def techniques(self) -> list[str]:
        """ATT&CK ids, those of the weightiest steps first."""
        steps = sorted(self.story, key=lambda step: -step.weight)
        return list(dict.fromkeys(technique for step in steps for technique in step.techniques))

    @property
    def host_names(self) -> list[str]:
        """Each host, with its address if the incident knows both."""
        return [f"{name} ({address})" if address else name for name, address in self.hosts.items()]


@dataclass
class Incidents(Storable):
    """All that one hunt found, highest score first, after any that a verdict has confirmed."""

    items: list[Incident]
    notices: list[str]
    marks: pl.DataFrame
    """What a later hunt knows each incident by, in the columns of `memory.MARKS`."""

    @property
    def news(self) -> list[Incident]:
        """Those that are new or have changed."""
        return [item for item in self.items if item.status != "known"]

    def to_frame(self) -> pl.DataFrame:
        """The rows of `incidents.csv`."""
        rows = [
            (
                *(item.id, rank, item.score, item.status, "; ".join(item.host_names)),
                *(item.first_seen, item.last_seen, item.processes, item.flows),
                *(" ".join(item.techniques), item.summary),
            )
            for rank, item in enumerate(self.items, 1)
        ]
        return pl.DataFrame(rows, _COLUMNS, orient="row")


_COLUMNS = pl.Schema(
    {"incident_id": pl.String, "rank": pl.Int64, "score": pl.Float64, "status": pl.String, "hosts": pl.String}
    | {"first_seen": TIME, "last_seen": TIME, "processes": pl.Int64, "flows": pl.Int64}
    | {"techniques": pl.String, "summary": pl.String}
)
