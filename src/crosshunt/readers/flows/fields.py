"""What a layout of flows may say, beside what every layout may. `docs/flow-formats.md` explains each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache

from crosshunt.errors import UserError, suggest
from crosshunt.readers.layouts import Layouts
from crosshunt.readers.layouts.schema import Layout
from crosshunt.readers.text.columns import by_field

REQUIRED = ("time", "src_ip", "dst_ip")
LABELS = ("label", "threat")
LENGTHS = ("duration", "duration_ms", "end", "packet_rate")
COUNTS = tuple(f"{kind}{way}" for kind in ("packets", "bytes", "payload") for way in ("_out", "_in", ""))[:-1]
FIELDS = (
    *(*REQUIRED, *LENGTHS, *COUNTS, *LABELS, "received", "src_ip6", "dst_ip6", "src_port", "dst_port"),
    *("protocol", "ip_protocol", "icmp_type", "state", "action", "stage", "direction", "tcp_flags"),
    *("tcp_flags_in", "src_local", "dst_local"),
)


@dataclass(frozen=True)
class Options:
    """A layout's `options`."""

    telling: Sequence[str] = ()
    """Fields of which a flow has at least one, and the tool's other records none."""
    stream: Sequence[str] = ()
    """Names that mark a JSON stream of many kinds of record, whose first flow may come late."""
    time_is_end: bool = False
    epoch_times: bool = False
    """Whether a small number is a time in 1970, and never a spreadsheet's count of days."""
    date_order: str | None = None
    """For dates that nothing else settles."""
    counts_add_up: bool = False
    """Whether each `stage` counts from the one before, and not from the connection's start."""
    empty_events: bool = False
    """Whether a record that counts nothing marks a connection's opening or closing."""
    icmp_in_ports: bool = False
    """Whether the source port already tells ICMP's type."""
    hex_flags: bool = False
    bookkeeping: bool = False
    """Whether a record with neither an address nor a known protocol is the tool's own."""
    summary: str | None = None
    """A pattern for lines that are no rows."""
    fixed_width: str | None = None
    """A pattern for the heading that the tool prints for a terminal, where it cuts values short."""
    aliases: Mapping[str, Sequence[str]] | None = None
    """More names for fields, as the keys of `column_map`."""


@cache
def options_of(layout: Layout) -> Options:
    """The options of a layout, which may be a user's own and is checked here."""
    layout.check_fields(FIELDS)
    known = [one.name for one in fields(Options)]
    for name in layout.options.keys() - set(known):
        raise UserError(f"layouts: '{layout.name}' sets {name}, which flows lack. {suggest(name, known)}")
    return Options(**layout.options)


@cache
def usual_names() -> dict[str, list[str]]:
    """Each field, and the other names that it goes by."""
    (layout,) = (one for one in Layouts.load().layouts if one.family == "flows" and options_of(one).aliases)
    names = {field: layout.fields[field].names if field in layout.fields else [] for field in FIELDS}
    return names | {field: [field, *more] for field, more in layout.options["aliases"].items()}


def mapped_fields(column_map: Mapping[str, str]) -> dict[str, str]:
    """`column_map` under the fields' own names. A field that flows do not have is refused."""
    return by_field(column_map, usual_names(), "flows")
