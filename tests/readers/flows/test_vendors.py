"""One connection, as each vendor's other versions and export routes write it."""

import csv
import io
import json
import os
from datetime import UTC, datetime

import polars as pl
import pytest

from crosshunt.errors import UserError
from crosshunt.readers.flows import reader
from crosshunt.readers.flows.logs import read_flows
from crosshunt.records.flows import State
from tests.readers.nesting import nested

HOST, PEER, START, EPOCH = "10.0.0.6", "203.0.113.10", "2024-04-19T09:00:20Z", 1713517220
TALK = (datetime(2024, 4, 19, 9, 0, 20, tzinfo=UTC), HOST, PEER, 51000, 443, 6)
BOTH_WAYS, ONE_WAY = (*TALK, 2, 10, 12, 1200, 5400, State.ANSWERED), (*TALK, 2, 10, 0, 1200, 0, State.UNKNOWN)


def lines(*records):
    return "".join((json.dumps(one) if isinstance(one, dict) else one) + "\n" for one in records)


def table(*records):
    text = io.StringIO()
    writer = csv.DictWriter(text, {name: None for record in records for name in record}, restval="-")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def fields(names, *values):
    return dict(zip(names.split(), values, strict=True))


ENDS, COUNTS = (HOST, PEER, 51000, 443), (10, 12, 1200, 5400)
ZEEK = fields(
    "ts id.orig_h id.resp_h id.orig_p id.resp_p proto duration conn_state", EPOCH, *ENDS, "tcp", 2, "SF"
)
ZEEK |= fields("orig_pkts resp_pkts orig_ip_bytes resp_ip_bytes", *COUNTS)
ZEEK_ROW = f"{EPOCH}.0 CAcJw21BbVedgFnYH3 {HOST} 51000 {PEER} 443 tcp ssl 2.0 680 4776 SF T F 0 "
ZEEK_ROW += "ShADadFf 10 1200 12 5400 -"
ECS_ENDS = fields(
    "@timestamp source.ip destination.ip source.port destination.port network.transport", START, *ENDS, "tcp"
)
ECS = ECS_ENDS | {
    "event.dataset": "zeek.connection",
    "event.duration": 2 * 10**9,
    "zeek.connection.state": "SF",
}
ECS |= fields("source.packets destination.packets source.bytes destination.bytes", *COUNTS)
ECS_DNS = ECS_ENDS | {"event.dataset": "zeek.dns", "zeek.session_id": "C1", "event.duration": 5}
KIBANA = {
    "@timestamp": "Apr 19, 2024 @ 09:00:20.000",
    "source.port": "51,000",
    "source.bytes": "1,200",
    "event.duration": "2,000,000,000",
}
ONION = ECS_ENDS | {
    "event.dataset": "zeek.conn",
    "event.duration": 2.0,
    "connection.state": "SF",
    "client.bytes": 680,
}
ONION |= fields("client.packets server.packets client.ip_bytes server.ip_bytes", *COUNTS)
CIC = fields(
    "Timestamp,Source_IP,Destination_IP,Source_Port,Destination_Port,Protocol".replace(",", " "),
    "19/4/2024 9:00:20",
    *ENDS,
    6,
)
SHORT_CIC = fields("timestamp src_ip dst_ip src_port dst_port protocol", START, *ENDS, 6)
SHORT_CIC |= fields("flow_duration tot_fwd_pkts tot_bwd_pkts totlen_fwd_pkts totlen_bwd_pkts", 2e6, *COUNTS)
ASA = fields(
    "first last src4_addr dst4_addr src_port dst_port proto", START, "2024-04-19T09:00:22Z", *ENDS, 6
)
AWS = f"2 111122223333 eni-0a0a {HOST} {PEER} 51000 443 6 10 1200 {EPOCH} {EPOCH + 2} ACCEPT OK"
NODATA = f"2 111122223333 eni-0a0a - - - - - - - {EPOCH} {EPOCH + 2} - NODATA"
GOOGLE = {
    f"jsonPayload.{name}": value
    for name, value in fields(
        "connection.src_ip connection.dest_ip connection.src_port connection.dest_port connection.protocol "
        "start_time end_time packets_sent bytes_sent",
        *ENDS,
        6,
        START,
        "2024-04-19T09:00:22Z",
        "10",
        "1200",
    ).items()
} | {"timestamp": "2024-04-19T09:05:00Z"}


def palo_alto(subtype="end", counts=COUNTS, seconds=2, kind="TRAFFIC"):
    cells = dict.fromkeys(range(1, 76), "0") | {4: kind, 5: subtype, 12: '"web, mail"', 13: "", 30: "tcp"}
    cells |= dict(zip((8, 9, 25, 26, 45, 46, 33, 34), (*ENDS, *counts), strict=True))
    cells |= {2: "2024/04/19 09:00:30", 31: "allow", 36: "2024/04/19 09:00:20", 37: seconds}
    return ",".join(map(str, cells.values()))


def fortigate(logid=13, action="close", seconds=2, counts=COUNTS, clock=None, kind="traffic"):
    clock = clock or f'date=2024-04-19 time=11:00:22 eventtime={(EPOCH + seconds) * 10**9} tz="+0200"'
    sizes = "sentpkt={} rcvdpkt={} sentbyte={} rcvdbyte={}".format(*counts)
    return (
        f'{clock} logid="{logid:010}" type="{kind}" rule="out srcip=1.1.1.1" srcip={HOST} srcport=51000 '
        f'dstip={PEER} dstport=443 proto=6 action="{action}" duration={seconds} {sizes}'
    )


def azure(*tuples):
    return {
        "records": [{"time": START, "properties": {"flows": [{"flows": [{"flowTuples": list(tuples)}]}]}}]
    }


def nsg(seconds, rest):
    return f"{EPOCH + seconds},{HOST},{PEER},51000,443,T,O,{rest}"


OPENED, RUNNING, ENDED = nsg(0, "A,B,,,,"), nsg(1, "A,C,9,1160,12,5400"), nsg(2, "A,E,1,40,0,0")
FIRST_PACKET = (1, 0, 60, 0)
ROUTES = {  # the text, and its count of other records
    "Splunk's JSON": (lines({"preview": False, "result": {name: str(one) for name, one in ZEEK.items()}}), 0),
    "Splunk's _raw": (table({"_time": START, "host": "sensor", "_raw": json.dumps(ZEEK)}), 0),
    "Splunk's _raw with tabs": (table({"_time": START, "_raw": ZEEK_ROW.replace(" ", "\t")}), 0),
    "Splunk's table": (table(ZEEK | {"sourcetype": "nsm"}), 0),
    "Zeek with underscores": (lines({name.replace(".", "_"): value for name, value in ZEEK.items()}), 0),
    "Corelight's stream": (lines(ZEEK | {"_path": "conn_long"}, ZEEK | {"_path": "conn"}), 1),
    "a stream that starts with no flow": (
        lines(*[{"_path": "loaded_scripts"}] * 300, ZEEK | {"_path": "conn"}),
        300,
    ),
    "Elastic, after many look-ups": (lines(*[nested(ECS_DNS)] * 300, nested(ECS)), 300),
    "Elastic's hits": (json.dumps({"hits": {"hits": [{"_source": nested(ECS)}]}}, indent=1), 0),
    "Elastic's fields": (lines({"_id": "a", "fields": {name: [value] for name, value in ECS.items()}}), 0),
    "Kibana's CSV": (table(ECS_DNS, ECS | KIBANA), 1),
    "Security Onion": (lines({"_source": nested(ONION)}, {"_source": nested(ECS_DNS)}), 1),
    "CIC-IDS2017": (
        table(
            CIC
            | {" Flow Duration": 2000000}
            | dict(
                zip(
                    [
                        "Total Fwd Packets",
                        "Total Backward Packets",
                        "Total Length of Fwd Packets",
                        "Total Length of Bwd Packets",
                    ],
                    COUNTS,
                    strict=True,
                )
            )
        ),
        0,
    ),
    "CSE-CIC-IDS2018": (
        table({"Flow ID": "a"} | {name.title().replace("_", " "): one for name, one in SHORT_CIC.items()}),
        0,
    ),
    "cicflowmeter in microseconds": (table(SHORT_CIC | {"flow_pkts_s": 11.0}), 0),
    "an ASA in nfdump's JSON": (
        lines(
            ASA | {"event": "CREATE", "in_packets": 0, "in_bytes": 0},
            ASA | {"event": "DELETE"} | fields("in_packets out_packets in_bytes out_bytes", *COUNTS),
        ),
        1,
    ),
    "Palo Alto's start and end": (
        lines(palo_alto("start", FIRST_PACKET, 0), palo_alto("url", kind="THREAT"), palo_alto()),
        2,
    ),
    "Palo Alto in RFC 5424": (lines(f"<14>1 {START} fw - - - - {palo_alto()}"), 0),
    "Palo Alto in Splunk": (lines({"result": {"_raw": f"Apr 19 09:00:30 fw {palo_alto()}"}}), 0),
    "FortiGate's running totals": (
        lines(
            fortigate(15, "start", 0, (0, 0, 0, 0)),
            fortigate(20, "accept", 1, (5, 5, 600, 900)),
            fortigate(316013056, "blocked", kind="utm"),
            fortigate(),
        ),
        3,
    ),
    "FortiGate's session that is still open": (
        lines(fortigate(20, "accept", 1, (5, 5, 600, 900)), fortigate(20, "accept")),
        1,
    ),
    "FortiGate through syslog": (lines(f"Apr 19 09:00:22 10.0.0.1 {fortigate()}"), 0),
    "FortiGate with a priority": (lines(f"<189>{fortigate()}"), 0),
    "FortiGate's terminal": (lines("1 logs found.", "1 logs returned.", "", f"1: {fortigate()}"), 2),
    "FortiOS 5": (lines(fortigate(clock="date=2024-04-19 time=09:00:22")), 0),
    "Azure's three stages": (json.dumps(azure(OPENED, RUNNING, ENDED), indent=2), 2),
    "Azure's stages on separate lines": (lines(azure(OPENED), azure(RUNNING), azure(ENDED)), 2),
    "Azure's records one a line": (lines(*azure(OPENED, RUNNING, ENDED)["records"]), 2),
}
ONE_WAY_ROUTES = {
    "AWS with no header": (lines(NODATA, AWS), 1),
    "CloudWatch's export": (lines(f"2024-04-19T09:01:00.000Z {AWS}"), 0),
    "CloudWatch's CSV": (table({"timestamp": EPOCH * 1000, "message": AWS}), 0),
    "CloudWatch's JSON": (json.dumps({"events": [{"timestamp": EPOCH * 1000, "message": AWS}]}, indent=1), 0),
    "Firehose": (lines({"message": AWS}), 0),
    "AWS in a custom order": (
        lines(
            "end dstport srcport start bytes packets protocol dstaddr srcaddr",
            f"{EPOCH + 2} 443 51000 {EPOCH} 1200 10 6 {PEER} {HOST}",
            f"{EPOCH} - - {EPOCH} - - - - -",
        ),
        1,
    ),
    "Google's sink": (lines(nested(GOOGLE)), 0),
    "Google's CSV": (table(GOOGLE), 0),
    "goflow 1": (
        lines(
            fields(
                "TimeReceived TimeFlowStart TimeFlowEnd SrcAddr DstAddr SrcPort DstPort Proto Packets Bytes",
                EPOCH + 9,
                EPOCH,
                EPOCH + 2,
                *ENDS,
                6,
                10,
                1200,
            )
        ),
        0,
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        for number, text in enumerate(texts):
            (tmp_path / f"flows.{number}.log").write_text(text)
        return read_flows(tmp_path, **options)[0]

    return read


def rows(flows):
    return flows.to_frame().drop("file", "record", "src_local", "dst_local").rows()


@pytest.mark.parametrize("route", ROUTES | ONE_WAY_ROUTES)
def test_each_route_gives_the_connection_once(read, route):
    text, others = (ROUTES | ONE_WAY_ROUTES)[route]
    flows = read(text)
    assert rows(flows) == [BOTH_WAYS if route in ROUTES else ONE_WAY]
    assert (flows.files[0].not_flows, flows.files[0].malformed, flows.files[0].notices) == (others, 0, [])


@pytest.mark.parametrize(
    "records",
    [
        [json.dumps(azure(one)) for one in (OPENED, RUNNING, ENDED)],
        [palo_alto("start", FIRST_PACKET, 0), palo_alto()],
        [fortigate(20, "accept", 1, (5, 5, 600, 900)), fortigate()],
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_connection_across_files_or_blocks_counts_once(read, tmp_path, monkeypatch, records, order):
    assert rows(flows := read(*map(lines, records[::order]))) == [BOTH_WAYS]
    assert sum(file.rows for file in flows.files) == len(records)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 100)
    (tmp_path / "whole.log").write_text(lines(*records))
    assert rows(read_flows(tmp_path / "whole.log")[0]) == [BOTH_WAYS]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        (lines(azure(nsg(0, "A"))), State.UNKNOWN),
        (lines(azure(nsg(0, "D"))), State.REFUSED),
        (lines(azure(OPENED)), State.UNKNOWN),
        (lines(palo_alto("start", FIRST_PACKET, 0)), State.UNKNOWN),
        (lines(ASA | {"event": "DENIED", "in_bytes": 0}), State.REFUSED),
        (
            table(
                fields(
                    "time src_ip dst_ip src_port dst_port protocol bytes_out bytes_in",
                    START,
                    *ENDS,
                    6,
                    "",
                    "",
                )
            ),
            State.UNKNOWN,
        ),
        (
            table(
                fields("ts id.orig_h id.resp_h id.orig_p id.resp_p proto conn_state", START, *ENDS, 6, "OTH")
            ),
            State.UNKNOWN,
        ),
        *(
            (
                lines(
                    "start srcaddr dstaddr srcport dstport protocol packets bytes tcp-flags",
                    f"{EPOCH} {HOST} {PEER} 51000 443 6 9 900 {flags}",
                ),
                state,
            )
            for flags, state in ((2, State.SILENT), (3, State.ANSWERED), (1, State.MIDSTREAM))
        ),
    ],
)
def test_only_what_the_log_shows_is_a_failure(read, text, state):
    assert [(*row[:6], row[-1]) for row in rows(read(text))] == [(*TALK, state)]


def test_pfsense_in_both_families_among_other_lines_with_no_year(tmp_path):
    start = "Apr 19 09:00:20 fw filterlog[41]: 4,,,1000000103,igb1,match"
    (path := tmp_path / "filter.log").write_text(
        lines(
            f"{start},pass,in,4,0x0,,64,1,0,DF,6,tcp,60,{HOST},{PEER},51000,443,0,S,5,,64240,,mss",
            "Apr 19 09:00:20 fw newsyslog[7]: logfile turned over",
            f"{start},block,in,4,0x0,,64,1,0,DF,6,tcp,52,{HOST},{PEER},51000,443,0,FA,5,6,64240,,nop",
            f"{start},block,in,6,0x00,0x00000,64,UDP,17,40,fd00::1,fd00::2,5000,53,40",
            f"{start},pass,out,4,0x0,,64,1,0,none,1,icmp,84,{HOST},{PEER},request,7,1",
        )
    )
    os.utime(path, (EPOCH + 300 * 86400,) * 2)
    frame = read_flows(path)[0].to_frame()
    assert set(frame["time"]) == {TALK[0]}
    assert frame["src_ip", "protocol", "src_port", "dst_port", "state"].rows() == [
        (HOST, 6, 51000, 443, State.UNKNOWN),
        (HOST, 6, 51000, 443, State.MIDSTREAM),
        ("fd00::1", 17, 5000, 53, State.REFUSED),
        (HOST, 1, 8, 0, State.UNKNOWN),
    ]


def test_aws_as_parquet(tmp_path):
    names = "srcaddr dstaddr srcport dstport protocol packets bytes start end log_status"
    records = [
        fields(names, *ENDS, 6, 10, 1200, EPOCH, EPOCH + 2, "OK"),
        {"start": EPOCH, "log_status": "NODATA"},
    ]
    pl.DataFrame(records).write_parquet(tmp_path / "a.parquet")
    assert rows(read_flows(tmp_path)[0]) == [ONE_WAY]


def test_a_users_layout_is_read_in_its_own_units(tmp_path):
    (tmp_path / "log.json").write_text(lines({"at": START, "a": {"ip": HOST}, "b": {"ip": PEER}, "ms": 2500}))
    layout = '[[layout]]\nname = "ours"\nfamily = "flows"\nhas = ["a.ip"]\n[layout.fields]\ntime = "at"\n'
    layout += 'src_ip = "a.ip"\ndst_ip = "b.ip"\nduration = { from = "ms", scale = 0.001 }\n'
    (own := tmp_path / "ours.toml").write_text(layout)
    flows, _ = read_flows(tmp_path / "log.json", layouts=own)
    assert (flows.files[0].layout, flows.table["duration"].to_pylist()) == ("ours", [2.5])
    mapped, _ = read_flows(
        tmp_path / "log.json", column_map=fields("time src_ip dst_ip duration_ms", "at", "a.ip", "b.ip", "ms")
    )
    assert mapped.table.equals(flows.table)
    own.write_text(layout.replace("duration", "duraton"))
    with pytest.raises(UserError, match="Did you mean 'duration'"):
        read_flows(tmp_path / "log.json", layouts=own)
    own.write_text(layout.replace('time = "at"\n', ""))
    with pytest.raises(UserError, match=r"ours.*time"):
        read_flows(tmp_path / "log.json", layouts=own)
