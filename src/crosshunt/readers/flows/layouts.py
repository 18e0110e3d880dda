"""What each tool calls the fields of a flow. A new tool is one entry of `LAYOUTS`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crosshunt.errors import UserError, suggest
from crosshunt.readers.text.columns import by_field, plain

REQUIRED = ("time", "src_ip", "dst_ip")
# The fields of `column_map`, and the other names that each goes by.
FIELDS = {
    "time": "timestamp ts start start_time first_seen",
    "src_ip": "src source source_ip src_addr source_address",
    "dst_ip": "dst dest destination dest_ip destination_ip dst_addr destination_address",
    "src_port": "sport source_port",
    "dst_port": "dport dest_port destination_port",
    "protocol": "proto network.transport",
    "duration": "dur",
    "duration_ms": "",
    "end": "end_time last_seen",
    "state": "conn_state",
    "tcp_flags": "",
    "packets_out": "packets_sent src_packets source_packets src_pkts spkts orig_pkts",
    "packets_in": "packets_received dst_packets destination_packets dst_pkts dpkts resp_pkts",
    "bytes_out": "bytes_sent src_bytes source_bytes sbytes orig_bytes",
    "bytes_in": "bytes_received dst_bytes destination_bytes dbytes resp_bytes",
    "packets": "pkts total_packets",
    "bytes": "total_bytes",
    **dict.fromkeys(("src_ip6", "dst_ip6", "icmp_type", "src_local", "dst_local", "label", "threat"), ""),
}
# IoT-23's Zeek logs set the last three columns apart with spaces, so to a tab they are one.
FUSED_LABELS = "tunnel_parents   label   detailed-label"
_LENGTHS = {"duration", "duration_ms", "end"}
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
    advice: str = ""
    """How to make the tool write a log that can be read."""

    def match(self, header: Sequence[str]) -> dict[str, str]:
        """The header's column for each field that it has."""
        known = {plain(name): name for name in reversed(header)}
        found = {
            field: next((known[name] for name in map(plain, names.split()) if name in known), None)
            for field, names in {**_LABELS, **self.columns}.items()
        }
        found["label"] = known.get(plain(FUSED_LABELS), found["label"])
        return {field: name for field, name in found.items() if name is not None}


ZEEK = Layout(
    "Zeek",
    {
        "time": "ts",
        "src_ip": "id.orig_h src_ip_zeek",
        "dst_ip": "id.resp_h dest_ip_zeek",
        "src_port": "id.orig_p src_port_zeek",
        "dst_port": "id.resp_p dest_port_zeek",
        "protocol": "proto",
        "ip_protocol": "ip_proto",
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
        "direction": "dir",
        "packets": "totpkts",
        "packets_out": "srcpkts",
        "packets_in": "dstpkts",
        "bytes": "totbytes",
        "bytes_out": "srcbytes",
        "bytes_in": "dstbytes",
    },
    advice="Export Argus's records with: ra -r FILE -c , -u -n -Z b -s +dur +spkts +sbytes",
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
        "end": "te lastseen",
        "tcp_flags": "flg flags",
        "packets_out": "ipkt inpackets packets",
        "packets_in": "opkt outpackets",
        "bytes_out": "ibyt inbytes bytes",
        "bytes_in": "obyt outbytes",
    },
    advice="Export nfdump's records with: nfdump -r FILE -o csv",
)
NFDUMP_JSON = Layout(
    "nfdump JSON",
    {
        "time": "first t_first",
        "end": "last t_last",
        "src_ip": "src4_addr",
        "dst_ip": "dst4_addr",
        "src_ip6": "src6_addr",
        "dst_ip6": "dst6_addr",
        "src_port": "src_port",
        "dst_port": "dst_port",
        "icmp_type": "icmp_type",
        "protocol": "proto",
        "tcp_flags": "tcp_flags",
        "packets_out": "in_packets",
        "packets_in": "out_packets",
        "bytes_out": "in_bytes",
        "bytes_in": "out_bytes",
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
        "tcp_flags_in": "tcp.tcp_flags_tc",
        "packets_out": "flow.pkts_toserver",
        "packets_in": "flow.pkts_toclient",
        "bytes_out": "flow.bytes_toserver",
        "bytes_in": "flow.bytes_toclient",
        "event": "event_type",
    },
    flow_event="flow",
    advice="Only flow events are read, so list flow among the types of eve-log in suricata.yaml.",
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
# Logs of look-ups or alerts have a time and two addresses too, so those count only under their own names.
PLAIN = Layout(
    "named columns",
    {field: field if field in REQUIRED else f"{field} {names}" for field, names in FIELDS.items()},
)
LAYOUTS = (ZEEK, ARGUS, NFDUMP, NFDUMP_JSON, SURICATA, NPROBE, PLAIN)
_REQUIRED_NAMES = {
    plain(name) for layout in LAYOUTS for field in REQUIRED for name in layout.columns[field].split()
}


def mapped_fields(column_map: Mapping[str, str]) -> dict[str, str]:
    """`column_map` under the fields' own names. A field that flows do not have is refused."""
    return by_field(column_map, {field: names.split() for field, names in FIELDS.items()}, "flows")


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
        guesses = Layout("", FIELDS).match(header)
        example = ",".join(f"column_map.{field}={guesses.get(field, 'NAME')}" for field in missing)
        raise NotFlows(
            f"no column is known to hold {' or '.join(missing)}. "
            f"If these are flows, name the columns, as in {example}."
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
        if mapped.keys() & _LENGTHS:  # only one of them is read, so it must be the user's
            fields = {
                field: name for field, name in fields.items() if field in mapped or field not in _LENGTHS
            }
        readings.append((layout, fields))
    return max(readings, key=lambda pair: (sum(field in pair[1] for field in REQUIRED), len(pair[1])))
