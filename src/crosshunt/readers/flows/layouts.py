"""What each tool calls the fields of a flow. A new tool is one entry of `LAYOUTS`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crosshunt.errors import UserError, suggest

REQUIRED = ("time", "src_ip", "dst_ip")
FIELDS = (
    *REQUIRED,
    *("src_port", "dst_port", "protocol", "duration", "duration_ms", "end", "state", "tcp_flags"),
    *("packets_out", "packets_in", "bytes_out", "bytes_in", "packets", "bytes"),
    *("src_ip6", "dst_ip6", "icmp_type", "src_local", "dst_local", "event", "label", "threat"),
)
# IoT-23's Zeek logs set the last three columns apart with spaces, so to a tab they are one.
FUSED_LABELS = "tunnel_parents   label   detailed-label"
_LABELS = {"label": "label", "threat": "threat detailed-label detailedlabel detailed_label"}


class NotFlows(UserError):
    """The file is something else than a flow log. In a folder it is listed and skipped."""


@dataclass(frozen=True)
class Layout:
    """One tool's names for each field, the preferred one first."""

    name: str
    columns: Mapping[str, str]
    telling: tuple[str, ...] = ()
    """Fields of which a flow log has at least one, and the tool's other logs none."""
    flow_event: str = ""
    """What the field `event` holds in a flow's record."""

    def match(self, header: Sequence[str]) -> dict[str, str]:
        """The header's column for each field that it has."""
        known = {plain(name): name for name in reversed(header)}
        found = {
            field: next((known[name] for name in map(plain, names.split()) if name in known), None)
            for field, names in {**_LABELS, **self.columns}.items()
        }
        found["label"] = known.get(plain(FUSED_LABELS), found["label"])
        return {field: name for field, name in found.items() if name is not None}


def plain(name: str) -> str:
    """A column's name without its letter case, spaces and marks, which exports change."""
    return re.sub(r"[\W_]", "", name.lower())


ZEEK = Layout(
    "Zeek",
    {
        "time": "ts",
        "src_ip": "id.orig_h src_ip_zeek",
        "dst_ip": "id.resp_h dest_ip_zeek",
        "src_port": "id.orig_p src_port_zeek",
        "dst_port": "id.resp_p dest_port_zeek",
        "protocol": "proto",
        "duration": "duration",
        "state": "conn_state",
        "packets_out": "orig_pkts",
        "packets_in": "resp_pkts",
        "bytes_out": "orig_ip_bytes orig_bytes",
        "bytes_in": "resp_ip_bytes resp_bytes",
        "src_local": "local_orig",
        "dst_local": "local_resp",
        "event": "_path",
        "label": "label label_tactic",
    },
    telling=("state", "packets_out", "bytes_out"),
    flow_event="conn",
)
ARGUS = Layout(
    "Argus",
    {
        "time": "starttime",
        "src_ip": "srcaddr",
        "dst_ip": "dstaddr",
        "src_port": "sport",
        "dst_port": "dport",
        "protocol": "proto",
        "duration": "dur",
        "end": "lasttime",
        "state": "state",
        "packets": "totpkts",
        "packets_out": "srcpkts",
        "packets_in": "dstpkts",
        "bytes": "totbytes",
        "bytes_out": "srcbytes",
        "bytes_in": "dstbytes",
    },
)
NFDUMP = Layout(
    "nfdump",
    {
        "time": "ts firstseen",
        "src_ip": "sa srcaddr",
        "dst_ip": "da dstaddr",
        "src_port": "sp srcport",
        "dst_port": "dp dstport",
        "protocol": "pr proto",
        "duration": "td duration",
        "tcp_flags": "flg flags",
        "packets_out": "ipkt inpackets packets",
        "packets_in": "opkt outpackets",
        "bytes_out": "ibyt inbytes bytes",
        "bytes_in": "obyt outbytes",
    },
)
SURICATA = Layout(
    "Suricata EVE",
    {
        "time": "flow.start",
        "icmp_type": "icmp_type",
        "end": "flow.end",
        "src_ip": "src_ip",
        "dst_ip": "dest_ip",
        "src_port": "src_port",
        "dst_port": "dest_port",
        "protocol": "proto",
        "tcp_flags": "tcp.tcp_flags",
        "packets_out": "flow.pkts_toserver",
        "packets_in": "flow.pkts_toclient",
        "bytes_out": "flow.bytes_toserver",
        "bytes_in": "flow.bytes_toclient",
        "event": "event_type",
    },
    flow_event="flow",
)
NPROBE = Layout(
    "nProbe",
    {
        "time": "flow_start_milliseconds first_switched",
        "end": "flow_end_milliseconds last_switched",
        "src_ip": "ipv4_src_addr ipv6_src_addr",
        "dst_ip": "ipv4_dst_addr ipv6_dst_addr",
        "src_ip6": "ipv6_src_addr",
        "dst_ip6": "ipv6_dst_addr",
        "src_port": "l4_src_port",
        "dst_port": "l4_dst_port",
        "protocol": "protocol protocol_map",
        "duration_ms": "flow_duration_milliseconds",
        "tcp_flags": "tcp_flags",
        "label": "label alert",
        "packets_out": "in_pkts",
        "packets_in": "out_pkts",
        "bytes_out": "in_bytes",
        "bytes_in": "out_bytes",
        "threat": "attack",
    },
)
PLAIN = Layout("named columns", {field: field for field in FIELDS if field != "event"})
LAYOUTS = (ZEEK, ARGUS, NFDUMP, SURICATA, NPROBE, PLAIN)
_REQUIRED_NAMES = {
    plain(name) for layout in LAYOUTS for field in REQUIRED for name in layout.columns[field].split()
}


def check_column_map(column_map: Mapping[str, str]) -> None:
    """Refuse a field that flows do not have."""
    for field in column_map:
        if field not in PLAIN.columns:
            raise UserError(f"column_map.{field}: flows have no such field. {suggest(field, PLAIN.columns)}")


def could_be_header(cells: Sequence[str], column_map: Mapping[str, str]) -> bool:
    """Whether a row names at least two of the required fields."""
    mapped = set(map(plain, column_map.values()))
    return len(set(map(plain, cells)) & (_REQUIRED_NAMES | mapped)) >= 2


def recognise(header: Sequence[str], column_map: Mapping[str, str]) -> tuple[Layout, dict[str, str]]:
    """The layout that explains a header, and its column for each field. `column_map` has the last word."""
    layout, fields = _best(header, column_map)
    missing = [field for field in REQUIRED if field not in fields]
    # One map serves source and target, of which only one may have labels, or be in a layout of its own.
    absent = [
        field for field, name in column_map.items() if fields.get(field, "").lower() != name.strip().lower()
    ]
    if absent and not missing and column_map.keys() & REQUIRED <= set(absent) and set(absent) & set(REQUIRED):
        return recognise(header, {})
    for field in (field for field in absent if field not in _LABELS):
        name, kind = column_map[field], NotFlows if missing else UserError
        raise kind(f"no column is called '{name}' (column_map.{field}). {suggest(name, header[:40])}")
    if missing:
        raise NotFlows(
            f"no column is known to hold {' or '.join(missing)}. "
            f"If these are flows, name the columns, as in column_map.{missing[0]}=NAME."
        )
    if (
        layout.telling
        and not column_map.keys() & REQUIRED
        and not any(field in fields for field in layout.telling)
    ):
        raise NotFlows(f"a {layout.name} log, but not its log of connections.")
    return layout, fields


def _best(header: Sequence[str], column_map: Mapping[str, str]) -> tuple[Layout, dict[str, str]]:
    known = {name.lower(): name for name in reversed(header)}
    wanted = {field: name.strip().lower() for field, name in column_map.items()}
    mapped = {field: known[name] for field, name in wanted.items() if name in known}
    readings = []
    for layout in reversed(LAYOUTS):  # so that plain names win a tie
        fields = dict(mapped)
        for names in (layout, PLAIN) if column_map else (layout,):
            taken = set(fields.values())
            fields = {
                field: name for field, name in names.match(header).items() if name not in taken
            } | fields
        readings.append((layout, fields))
    return max(readings, key=lambda pair: (sum(field in pair[1] for field in REQUIRED), len(pair[1])))
