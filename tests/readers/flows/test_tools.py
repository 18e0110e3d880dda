"""Each tool's own output. Argus 3.0.8 and nfdump 1.7.1 wrote these values for a capture of known content."""

import gzip
import json

import polars as pl
import pytest

from crosshunt.detectors.flows.contacts import find_contacts
from crosshunt.detectors.flows.detector import FlowDetector
from crosshunt.errors import UserError
from crosshunt.explain.flows import find_incidents
from crosshunt.readers.flows import reader
from crosshunt.readers.flows.allow_list import read_allow_list
from crosshunt.readers.flows.logs import read_flows
from crosshunt.records.flows import ARP, ICMP, ICMP6, UNLABELLED, State

ANSWERED, SILENT, REFUSED, MIDSTREAM = State.ANSWERED, State.SILENT, State.REFUSED, State.MIDSTREAM
FOUR, SIX = ("10.0.0.1", "198.51.100.1"), ("2001:db8::1", "2001:db8::2")


@pytest.fixture
def read(tmp_path):
    def read(*lines, name="flows.log"):
        text = "\n".join(json.dumps(line) if isinstance(line, dict) else line for line in lines)
        (tmp_path / name).write_text(text)
        return read_flows(tmp_path / name)[0]

    return read


def argus(protocol, ends, arrow, packets, size, state):
    return (
        "StartTime,Flgs,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,TotPkts,TotBytes,State\n"
        f"1713531601.000000, e ,{protocol},{ends[0]},40001,  {arrow},{ends[1]},23,{packets},{size},{state}"
    )


@pytest.mark.parametrize(
    ("ends", "arrow", "packets", "size", "spellings", "truth"),
    [  # the state as ra writes it by default, with -z, and with -Z b
        (FOUR, "->", 8, 1596, "FIN sSEfF FSPA_FSPA", ANSWERED),
        (FOUR, "->", 2, 134, "RST sR S_RA", REFUSED),
        (SIX, "->", 2, 168, "RST sR S_RA", REFUSED),
        (FOUR, "->", 4, 268, "RST sR S_RA", REFUSED),
        (FOUR, "->", 3, 222, "REQ s S_", SILENT),
        (SIX, "->", 1, 94, "REQ s S_", SILENT),
        (FOUR, "->", 6, 1476, "RST sSER SRPA_SPA", ANSWERED),
        (FOUR, "->", 3, 208, "RST sSR SR_SA", ANSWERED),
        (FOUR, "<?>", 3, 368, "CON E PA_PA", MIDSTREAM),
        (FOUR, "<?>", 2, 120, "RST ER A_R", MIDSTREAM),
        (FOUR, "?>", 1, 60, "FIN f F_", SILENT),
    ],
)
def test_argus_tcp_states_agree_in_every_spelling(read, ends, arrow, packets, size, spellings, truth):
    for state in spellings.split():
        assert read(argus("tcp", ends, arrow, packets, size, state)).table["state"].to_pylist() == [truth]


@pytest.mark.parametrize(
    ("record", "truth"),
    [
        (("icmp", FOUR, "<->", 2, 196, "ECO"), (ICMP, 98, 98, ANSWERED)),
        (("icmp", FOUR, "->", 1, 98, "ECO"), (ICMP, 98, 0, SILENT)),
        (("1", FOUR, "->", 2, 196, "ECO"), (ICMP, 196, 0, SILENT)),
        (("icmp", FOUR, "<-", 1, 98, "ECR"), (ICMP, 0, 98, ANSWERED)),
        (("ipv6-icmp", SIX, "->", 1, 118, "ECO"), (ICMP6, 118, 0, SILENT)),
        (("2054", FOUR, "who", 2, 120, "CON"), (ARP, 60, 60, ANSWERED)),
        (("arp", FOUR, "who", 1, 60, "INT"), (ARP, 60, 0, SILENT)),
        (("tcp", FOUR, "?>", 1, 60, "FIN"), (6, 60, 0, SILENT)),
    ],
)
def test_argus_totals_go_to_the_ends_that_sent(read, record, truth):
    assert read(argus(*record)).to_frame()["protocol", "bytes_out", "bytes_in", "state"].rows() == [truth]


def test_a_state_that_tells_nothing_is_not_taken_for_silence(read):
    flows = read("time,src_ip,dst_ip,protocol,bytes,state", "5,10.0.0.1,10.0.0.2,tcp,9000,allowed")
    assert flows.table["state"].to_pylist() == [State.UNKNOWN]


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        (argus("tcp", FOUR, "->", 2, 134, "RST").replace("1713531601", "13:00:01"), "no date.* -u "),
        (argus("tcp", ("a.example", "b.example"), "->", 2, 134, "RST"), "not an IP address.* -n "),
        ("  StartTime      Flgs  Proto     SrcAddr  Sport   Dir     DstAddr  Dport\n", "fixed width.* -c ,"),
        ("Date first seen   Duration Proto      Src IP Addr:Port     Dst IP Addr:Port\n", "-o csv"),
        ('{"event_type":"dns","flow_id":7,"src_ip":"10.0.0.1"}', "suricata.yaml"),
    ],
)
def test_a_tools_unusable_output_names_the_command_that_serves(read, text, way_out):
    with pytest.raises(UserError, match=way_out):
        read(text)


@pytest.mark.parametrize(
    ("flags_and_counts", "truth"),
    [("......S.,1,60,1,40", REFUSED), (".....RS.,2,100,1,60", ANSWERED), ("...AP.S.,3,240,2,100", ANSWERED)],
)
def test_nfdumps_joined_records_have_the_flags_of_one_end(read, flags_and_counts, truth):
    flows = read("ts,sa,da,pr,flg,ipkt,ibyt,opkt,obyt", f"5,10.0.0.1,10.0.0.2,TCP,{flags_and_counts}")
    assert flows.table["state"].to_pylist() == [truth]


# An answered ping in each family, one that is not, and a port that is unreachable.
PINGS = [
    (*FOUR, 1, 8, 0),
    (*FOUR[::-1], 1, 0, 0),
    (*SIX, 58, 128, 0),
    (*SIX[::-1], 58, 129, 0),
    ("10.0.0.1", "198.51.100.2", 1, 8, 0),
    ("198.51.100.3", "10.0.0.1", 1, 3, 3),
]


def nfdump_records():
    for source, destination, protocol, kind, code in PINGS:
        family = 6 if ":" in source else 4
        yield {
            **{"first": "2024-04-19T13:00:13.000", "last": "2024-04-19T13:00:13.250", "in_packets": 1},
            **{"in_bytes": 84, "proto": protocol, "icmp_type": kind, "icmp_code": code, "label": "<none>"},
            **{f"src{family}_addr": source, f"dst{family}_addr": destination},
        }


NFDUMP_FORMS = {
    "long": ["ts,td,sa,da,sp,dp,pr,ipkt,ibyt,opkt,obyt"]
    + [f"2024-04-19 13:00:13,0.25,{a},{b},0,{256 * t + c},{p},1,84,0,0" for a, b, p, t, c in PINGS],
    "short": ["firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows"]
    + [f"2024-04-19 13:00:13.000,0.250,{p},{a},0,{b},{t}.{c},1,84,1" for a, b, p, t, c in PINGS],
    "fast": ["cnt,af,firstSeen,lastSeen,proto,srcAddr,srcPort,dstAddr,dstPort,flags,packets,bytes"]
    + [
        f"1,2,1713531613000,1713531613250,{p},{a},0,{b},{256 * t + c},........,1,84"
        for a, b, p, t, c in PINGS
    ],
    "json": [json.dumps(list(nfdump_records()), indent="\t")],
    "ndjson": list(nfdump_records()),
}


@pytest.mark.parametrize("form", NFDUMP_FORMS)
def test_in_each_of_nfdumps_forms_a_ping_meets_its_reply(read, form):
    flows = read(*NFDUMP_FORMS[form])
    assert flows.to_frame()["src_ip", "dst_ip", "protocol"].rows() == [ping[:3] for ping in PINGS]
    times = flows.to_frame().select(pl.col("time").dt.epoch("s"), "duration", "bytes_out")
    assert set(times.rows()) == {(1713531613, 0.25, 84)}
    contacts = find_contacts(flows)
    assert contacts.named(contacts.table)["host", "packets_in", "failed"].rows() == [
        ("10.0.0.1", 1, 0),
        ("2001:db8::1", 1, 0),
        ("10.0.0.1", 0, 1),
        ("198.51.100.3", 0, 0),
    ]


def test_a_json_array_is_read_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 700)
    late = {"first": 5, "src4_addr": "10.0.0.1", "dst4_addr": "10.0.0.2", "dst_port": 22, "proto": 6}
    content = json.dumps([*[next(nfdump_records())] * 60, 7, late]).encode()
    path = tmp_path / "flows.json.gz"
    path.write_bytes(gzip.compress(b"\xef\xbb\xbf" + content))
    flows, labels = read_flows(path)
    assert (len(flows), flows.table["dst_port"][-1].as_py()) == (61, 22)
    assert [record for record, _ in flows.files[0].problems] == [61]
    assert set(labels["label"]) == {UNLABELLED}
    path.write_bytes(content[:-9])
    with pytest.raises(UserError, match=r"flows\.json\.gz: .*cut short"):
        read_flows(path)
    path.write_text("\n".join(json.dumps(record, indent=2) for record in [next(nfdump_records()), late]))
    assert read_flows(path)[0].table["dst_port"][-1].as_py() == 22


def zeek(ends=FOUR, **fields):
    return {"ts": 5.5, "id.orig_h": ends[0], "id.resp_h": ends[1], "id.resp_p": 53, "proto": "udp", **fields}


def test_zeeks_protocols_are_those_of_other_tools(read):
    flows = read(
        zeek(proto="icmp", conn_state="OTH"),
        zeek(SIX, proto="icmp", conn_state="OTH"),
        zeek(proto="unknown_transport", ip_proto=50, conn_state="OTH"),
    )
    assert flows.table["protocol"].to_pylist() == [ICMP, ICMP6, 50]


CONN = zeek(conn_state="SF", orig_pkts=1, resp_pkts=1, orig_ip_bytes=58, resp_ip_bytes=118, duration=1e-5)


@pytest.mark.parametrize(
    "stream",
    [
        [{"_path": "loaded_scripts", "name": "a"}] * 60 + [CONN | {"_path": "conn"}],
        [zeek(_path="dns")] * 60 + [CONN | {"_path": "conn"}],
        [CONN] + [zeek(query="a.example")] * 60,
    ],
)
def test_a_stream_of_all_zeeks_logs_gives_its_connections(read, stream):
    flows = read(*stream)
    assert flows.table.equals(read(CONN).table)
    assert (flows.files[0].not_flows, flows.files[0].malformed) == (60, 0)


def test_a_file_named_for_another_of_zeeks_logs_is_not_read_through(read, tmp_path):
    read(CONN, name="conn.log")
    (tmp_path / "dns.log").write_text(json.dumps(zeek(_path="dns")))
    assert list(read_flows(tmp_path)[0].skipped) == ["dns.log"]


@pytest.mark.parametrize(
    ("flags", "flags_in", "counts", "truth"),
    [
        ("16", "14", (1, 1, 74, 60), REFUSED),
        ("16", "12", (2, 1, 134, 74), ANSWERED),
        ("02", "00", (3, 0, 222, 0), SILENT),
    ],
)
def test_suricata_tells_a_refusal_from_a_reset(read, flags, flags_in, counts, truth):
    names = ("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient")
    event = {"event_type": "flow", "src_ip": FOUR[0], "dest_ip": FOUR[1], "proto": "TCP"}
    event["flow"] = {"start": "2024-04-19T15:00:01.000000+0200", **dict(zip(names, counts, strict=True))}
    event["tcp"] = {"tcp_flags": flags, "tcp_flags_tc": flags_in}
    assert read(event).table["state"].to_pylist() == [truth]


@pytest.mark.parametrize(("duration", "calls"), [(4.9, 1), (0.01, 60)])
def test_the_status_records_of_one_long_flow_are_not_calls(read, duration, calls):
    rows = [
        f"{1_700_000_000 + 5 * n},{duration},udp,{FOUR[0]},4500,<->,{FOUR[1]},4500,CON,9" for n in range(60)
    ]
    flows = read("StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts", *rows)
    assert set(find_contacts(flows).channels["calls"]) == {calls}


def test_allowing_icmp_covers_both_families(read, tmp_path):
    pings = [zeek(ends, proto="icmp", conn_state="OTH") for ends in (FOUR, SIX)]
    contacts = find_contacts(read(*pings, zeek(conn_state="S0")))
    (tmp_path / "known.csv").write_text("host,protocol\n,icmp\n")
    scores = FlowDetector().fit().score(contacts).with_columns(score=1.0, threat=pl.lit("unknown"))
    findings = find_incidents(contacts, scores, read_allow_list(tmp_path / "known.csv"))
    assert findings.contacts["silenced"].to_list() == [True, True, False]
