"""Setting each host's clock by the flows, from the connections that both logged."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl
from polars import col

from crosshunt.incidents.suspects import Suspects

AGREEMENT = timedelta(minutes=1)  # within which two logs of one connection count as simultaneous
LARGEST_OFFSET = timedelta(hours=27)  # between any two time zones, in summer
WITNESSES = 2  # one connection may share its ports with a flow by chance


@dataclass
class Clocks:
    """Host logs on the clock of the flows."""

    suspects: Suspects
    matched: pl.DataFrame
    """The connections that are known to be a flow."""
    notes: dict[str, str]
    """For each machine whose clock was set, a sentence."""


def set_clocks(suspects: Suspects, candidates: pl.DataFrame) -> Clocks:
    """`candidates` are connections beside each flow that has the same addresses and ports."""
    gap = col("flow_time") - col("time")
    table, connections, notes = suspects.table, suspects.connections, {}
    starts = table.select(started=pl.when(col("parent_program").is_not_null()).then("first_seen"))
    candidates = candidates.hstack(starts[candidates["node"]]).with_columns(gap=gap)
    candidates = candidates.filter(gap.abs() <= LARGEST_OFFSET)
    matched, network, own = [candidates.clear()], dict[str, timedelta](), dict[str, timedelta]()
    for (machine,), rows in candidates.sort("machine", "gap").group_by("machine", maintain_order=True):
        agreeing = _largest_cluster(rows)
        offset = agreeing["gap"][len(agreeing) // 2]
        is_off = abs(offset) > AGREEMENT
        if is_off and len(agreeing) < min(WITNESSES, (connections["machine"] == machine).sum()):
            continue
        matched.append(agreeing)
        if is_off:
            network[machine] = offset
            whole = _dates_all_alike(agreeing)
            own |= {machine: offset} if whole else {}
            notes[machine] = _in_words(machine, offset, len(agreeing), whole)

    def shift(offsets: dict[str, timedelta]) -> pl.Expr:
        return col("machine").replace_strict(offsets, default=timedelta(0), return_dtype=pl.Duration("us"))

    if network:
        connections = connections.with_columns(col("time") + shift(network))
    if own:
        table = table.with_columns(col("first_seen", "last_seen") + shift(own))
    return Clocks(replace(suspects, table=table, connections=connections), pl.concat(matched), notes)


def _largest_cluster(rows: pl.DataFrame) -> pl.DataFrame:
    """Ports are used again, so the true offset is the `gap` on which most connections agree."""
    gaps = rows["gap"].to_numpy()
    ends = np.searchsorted(gaps, gaps + 2 * np.timedelta64(AGREEMENT), "right")
    sizes = ends - np.arange(len(gaps))
    first = int(np.lexsort((np.abs(gaps), -sizes))[0])
    return rows[first : ends[first]]


def _dates_all_alike(rows: pl.DataFrame) -> bool:
    """Sysmon dates connections by a clock of their own. Some come right after a start, on the true one."""
    by_host, by_flows = ((rows[time] - rows["started"]).abs().min() for time in ("time", "flow_time"))
    return by_host is None or bool(by_host <= by_flows)  # type: ignore[operator]


def _in_words(machine: str, offset: timedelta, count: int, whole: bool) -> str:
    hours, minutes = divmod(round(abs(offset).total_seconds() / 60), 60)
    span = " ".join(filter(None, [f"{hours} h" * bool(hours), f"{minutes} min" * bool(minutes)]))
    return (
        f"{machine} dates {'its events' if whole else 'its connections, but not its processes,'} {span} "
        f"{'earlier' if offset > timedelta(0) else 'later'} than the flows do, judging by {count:,} "
        f"connection{'s' * (count > 1)} in both. Incidents go by the clock of the flows."
    )
