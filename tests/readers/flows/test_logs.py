import csv
import gzip
import json
import re
from datetime import UTC, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from crosshunt.errors import UserError
from crosshunt.readers.flows import reader
from crosshunt.readers.flows.allow_list import read_allow_list
from crosshunt.readers.flows.logs import read_flows
from crosshunt.records.flows import ARP, State

HEADER = "time,src_ip,dst_ip,src_port,dst_port,protocol,duration,packets_out,packets_in,bytes_out,bytes_in"
ROWS = [
    "2024-04-19 13:00:01,10.0.0.1,198.18.0.1,40000,443,tcp,1.5,10,12,1200,34000",
    "2024-04-19 13:00:02,10.0.0.2,198.18.0.2,40001,53,udp,0.25,1,0,70,0",
    "2024-04-19 13:00:00,2001:db8::1,2001:db8::2,40002,22,tcp,0,1,1,60,40",
]
CLEAN = "\n".join([HEADER, *ROWS, ""])


def write(folder, text, name="flows.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def frame(path, **options):
    return read_flows(path, **options)[0].to_frame()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 200)


def test_a_plain_file(tmp_path):
    flows = frame(write(tmp_path, CLEAN))
    time = datetime(2024, 4, 19, 13, 0, 1, tzinfo=UTC)
    assert flows.row(0)[:13] == (
        "flows.csv",
        0,
        time,
        "10.0.0.1",
        "198.18.0.1",
        40000,
        443,
        6,
        1.5,
        10,
        12,
        1200,
        34000,
    )
    assert flows["state"].to_list() == [State.ANSWERED, State.SILENT, State.REFUSED]


SAVED = {
    "semicolons and decimal commas": re.sub(r";(\d)\.(\d+);", r";\1,\2;", CLEAN.replace(",", ";")),
    "thousands": CLEAN.replace("34000", '"34,000"'),
    "thousands with dots": CLEAN.replace(",", ";").replace("34000", "34.000").replace("1200", "1.200"),
    "no-break spaces": CLEAN.replace("34000", "34\u00a0000")
    .replace("2024-04-19 13:00:01", "1\u00a0713\u00a0531\u00a0601")
    .replace("13:00:02", "1:00:02\u202fPM"),
    "header in words": CLEAN.replace("src_ip", "Src IP").replace("dst_", "Dst "),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "title and empty rows": "Export of Friday\n\n" + CLEAN.replace("\n", "\n\n,,,,,,,,,,\n"),
    "padded": CLEAN.replace("\n", ",,\n"),
    "no last newline": CLEAN.rstrip(),
    "day first": CLEAN.replace("2024-04-19", "19/04/2024"),
    "joined files": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "float ports": CLEAN.replace(",443,", ",443.0,"),
    "UTF-16": CLEAN.encode("utf-16"),
    "a spreadsheet's days": re.sub(
        r"2024-04-19 13:00:0(.)", lambda at: str(45401 + (46800 + int(at[1])) / 86400), CLEAN
    ),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("block_bytes", [70, 1 << 20])
def test_files_as_people_save_them(tmp_path, monkeypatch, saved, block_bytes):
    monkeypatch.setattr(reader, "BLOCK_BYTES", block_bytes)
    flows, _ = read_flows(write(tmp_path / "mes données", SAVED[saved]))
    assert_frame_equal(flows.to_frame(), frame(write(tmp_path, CLEAN)))
    assert flows.files[0].rows == 3


def test_a_duration_may_have_its_thousands_set_apart(tmp_path):
    text = "time;src_ip;dst_ip;duration\n5;10.0.0.1;10.0.0.2;1\u00a0234,25\n6;10.0.0.1;10.0.0.2;1'234.25"
    assert frame(write(tmp_path, text))["duration"].to_list() == [1234.25, 1234.25]


def test_parquet_and_json_give_the_same_flows(tmp_path):
    table = pl.read_csv(write(tmp_path, CLEAN), try_parse_dates=True)
    table.write_parquet(tmp_path / "a.parquet")
    table.write_ndjson(tmp_path / "a.log")
    for name in ("a.parquet", "a.log"):
        assert_frame_equal(frame(tmp_path / name).drop("file"), frame(tmp_path / "flows.csv").drop("file"))


def test_malformed_rows_are_named_and_the_counts_add_up(tmp_path, small_blocks):
    faults = [
        ("10.0.0.1", "10.0.0.256"),
        (",443", ",70000"),
        (",1200", ",-5"),
        (",tcp", ""),
        ("2024", "#N/A"),
    ]
    lines = ["A title", HEADER]
    for good, bad in faults:
        lines += [*ROWS, "", ROWS[0].replace(good, bad)]
    flows, _ = read_flows(write(tmp_path, "\n".join(lines)), until="2024-04-19 13:00:02")
    account = flows.files[0]
    assert (account.rows, account.flows, account.outside_period, account.malformed) == (20, 10, 5, 5)
    assert [line for line, _ in account.problems] == [7, 12, 17, 22, 27]
    assert "'10.0.0.256' is not an IP address" in account.problems[0][1]
    assert flows.table["record"].to_pylist() == [0, 2, 3, 5, 6, 8, 9, 11, 12, 14]


@pytest.mark.parametrize("bad", ['{"time": 1, "src_ip', "null", "[1]", "[" * 100_000, '{"a":' * 50_000, "7"])
def test_a_bad_json_line_is_named(tmp_path, bad):
    good = json.dumps({"time": 5, "src_ip": "10.0.0.1", "dst_ip": "10.0.0.2"})
    for lines, line in (([good, "", bad, good], 3), ([bad, good, good], 1)):
        account = read_flows(write(tmp_path, "\n".join(lines)))[0].files[0]
        assert (account.flows, [number for number, _ in account.problems]) == (2, [line])


def test_a_late_date_settles_the_order_of_day_and_month(tmp_path, small_blocks):
    rows = [ROWS[0].replace("2024-04-19", day) for day in ["01/02/2024"] * 20 + ["13/02/2024"]]
    assert set(frame(write(tmp_path, "\n".join([HEADER, *rows])))["time"].dt.month()) == {2}
    unclear = write(tmp_path, "\n".join([HEADER, *rows[:-1]]))
    with pytest.raises(UserError, match="date_order"):
        frame(unclear)
    assert (
        frame(unclear, date_order="mdy", timezone="Europe/Prague")["time"][0].isoformat()[:13]
        == "2024-01-02T12"
    )


def test_column_map_reads_any_csv_and_leaves_known_layouts_alone(tmp_path):
    odd = write(
        tmp_path, CLEAN.replace("time,src_ip,dst_ip", "Start,From,To").replace("protocol", "proto"), "odd.csv"
    )
    names = {"time": "start", "src_ip": "From", "dst_ip": "To"}
    clean = frame(write(tmp_path, CLEAN), column_map=names)
    assert_frame_equal(frame(odd, column_map=names).drop("file"), clean.drop("file"))
    for wrong, cause in (({}, "column_map.time"), ({"tme": "x"}, "'time'"), (names | {"state": "S"}, "'S'")):
        with pytest.raises(UserError, match=cause):
            frame(odd, column_map=wrong)


def test_fields_and_columns_go_by_the_names_that_users_guess(tmp_path):
    header = (
        "Start,Source,Destination,sport,Destination Port,P,dur,src_pkts,dst_pkts,Bytes Sent,Bytes Received"
    )
    path = write(tmp_path, CLEAN.replace(HEADER, header), "odd.csv")
    with pytest.raises(UserError, match=r"column_map\.time=Start,column_map\.src_ip=Source,"):
        frame(path)
    found = frame(
        path, column_map={"timestamp": "Start", "src": "Source", "dest_ip": "Destination", "proto": "P"}
    )
    assert_frame_equal(found.drop("file"), frame(write(tmp_path, CLEAN)).drop("file"))


def test_a_named_duration_goes_before_one_that_was_found(tmp_path):
    path = write(tmp_path, "time,src_ip,dst_ip,Seconds,duration_ms\n5,10.0.0.1,10.0.0.2,7,1\n")
    assert frame(path, column_map={"duration": "Seconds"})["duration"].to_list() == [7]


def test_columns_that_were_not_found_are_told(tmp_path, caplog):
    frame(write(tmp_path, CLEAN))
    assert "no column" not in caplog.text
    frame(write(tmp_path, CLEAN.replace("dst_port", "to")), column_map={"label": "class"})
    assert "column_map.dst_port=NAME" in caplog.text and "'class' (column_map.label)" in caplog.text


def test_a_protocol_without_ports_may_have_anything_there(tmp_path):
    rows = [f"5,{protocol},10.0.0.1,10.0.0.2,0xc1a2b3d4" for protocol in ("esp", "tcp")]
    flows, _ = read_flows(write(tmp_path, "\n".join(["StartTime,Proto,SrcAddr,DstAddr,Dport", *rows])))
    assert (flows.to_frame()["protocol", "dst_port"].rows(), flows.files[0].malformed) == ([(50, 0)], 1)


def test_a_label_that_starts_with_normal_is_benign(tmp_path):
    rows = [
        f"5,10.0.0.1,10.0.0.2,{label}" for label in ("Normal Traffic", "normal.", "Abnormal", "BENIGN_web")
    ]
    _, labels = read_flows(write(tmp_path, "\n".join(["time,src_ip,dst_ip,label", *rows])))
    assert labels["label"].to_list() == [0, 0, 1, 0]


def test_other_files_in_a_folder_are_listed_and_skipped(tmp_path):
    ends = {"ts": 1.5, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2"}
    write(tmp_path, json.dumps(ends | {"conn_state": "S0"}), "conn.log")
    others = {
        "dns.log": json.dumps(ends | {"query": "a.example"}),
        "http.log": "#path\thttp\n#fields\tts\tid.orig_h\tid.resp_h\n1\t10.0.0.1\t10.0.0.2\n",
        "open_conn.log": json.dumps(ends | {"conn_state": "S1"}),
        **{"notes.txt": "Taken on Friday", "empty.log": "", "trace.pcap": b"\xd4\xc3\xb2\xa1\0\0"},
    }
    for name, content in others.items():
        write(tmp_path, content, name)
    flows, _ = read_flows(tmp_path)
    assert (len(flows), flows.skipped.keys()) == (1, others.keys())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER, "no flows"),
        (CLEAN.replace("2024-04-19 13", "2024-04-19 \u4e0b\u5348 1"), "not a time"),
        ('{"ts": 1,\n"proto": 6}', "one whole object a line"),
        (gzip.compress(CLEAN.encode())[:-20], "gzip"),
        (b"PAR1 and no more", "Parquet"),
        (CLEAN.encode("utf-16-le"), "encoding=utf-16-le"),
        (CLEAN + "1,host-a,host-b,1,1,tcp,1,1,1,1,1\n" * 30, r"line 5: .*30 of the file's 33 rows"),
        ("#fields\tts\tid.orig_h\tid.resp_h\tconn_state\n#fields\tts\tid.resp_h\n", "different #fields"),
    ],
)
def test_unusable_files_are_refused_by_name(tmp_path, content, cause):
    with pytest.raises(UserError, match=rf"flows\.csv.*{cause}"):
        frame(write(tmp_path, content))


def test_argus_ports_link_layer_records_and_labels(tmp_path):
    lines = [
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,Label",
        "2020/01/01 00:00:00.5,0,man,0,0,,0,0,STA,0,0,0,",
        "2020/01/01 00:00:01.5,0,llc,02:00:00:00:00:01,0,   ->,02:00:00:00:00:02,0,INT,1,60,60,",
        "2020/01/01 00:00:02.5,0,arp,10.0.0.1,,  who,10.0.0.2,,INT,1,42,42,flow=Background-ARP",
        "2020/01/01 00:00:03.5,0,icmp,10.0.0.1,0x0303,   ->,10.0.0.2,0x3500,URP,1,70,70,flow=From-Normal-V1",
        "2020/01/01 00:00:04.5,0,tcp,10.0.0.1,1025,   ->,10.0.0.2,25,S_RA,2,122,62,flow=From-Botnet-V1-SPAM",
    ]
    flows, labels = read_flows(write(tmp_path, "\n".join(lines)))
    assert (flows.files[0].not_flows, labels["label"].to_list()) == (2, [-1, 0, 1])
    assert flows.to_frame().select("protocol", "src_port", "packets_in", "bytes_in", "state").rows() == [
        (ARP, 0, 0, 0, State.SILENT),
        (1, 771, 0, 0, State.SILENT),
        (6, 1025, 1, 60, State.REFUSED),
    ]


def test_the_short_csv_of_newer_nfdump(tmp_path):
    header = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    row = "2024-04-19 13:00:01.250,00:01:04.5,6,10.0.0.1,51000,10.0.0.2,80,900,1.2 M,1\n"
    flows, _ = read_flows(write(tmp_path, header + row + '"Summary"\nSummary: total flows: 1\n'))
    assert (flows.files[0].layout, flows.files[0].rows) == ("nfdump", 1)
    assert flows.to_frame()["duration", "bytes_out", "state"].row(0) == (64.5, 1_200_000, State.UNKNOWN)


def test_nprobe_takes_the_address_family_in_use(tmp_path):
    header = "IPV4_SRC_ADDR|IPV4_DST_ADDR|IPV6_SRC_ADDR|IPV6_DST_ADDR|FIRST_SWITCHED|ALERT\n"
    rows = "0.0.0.0|0.0.0.0|fd00::1|fd00::2|5|None\n10.0.0.1|10.0.0.2|::|::|6|Slowloris\n"
    flows, labels = read_flows(write(tmp_path, header + rows))
    assert flows.to_frame()["src_ip"].to_list() == ["fd00::1", "10.0.0.1"]
    assert labels.rows() == [(0, ""), (1, "Slowloris")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("host,pear\n10.0.0.1,10.0.0.2", "'peer'"),
        ("host,note\n,all of it", "line 2"),
        ("peer\n10.0.0.300", "line 2"),
        ("port\n90-80", "not a port"),
        ("protocol\ntpc", "not a protocol"),
    ],
)
def test_an_allow_list_that_would_silence_the_wrong_traffic_is_refused(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read_allow_list(write(tmp_path, text))


def plain_rows(path):
    """A public sample's source, destination and bytes, by Python's own parsers."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        lines = [
            line.removeprefix("#fields\t") for line in file if line[0] != "#" or line.startswith("#fields")
        ]
    rows = (
        map(json.loads, lines)
        if lines[0][0] == "{"
        else csv.DictReader(lines, delimiter=max(",\t|", key=lines[0].count))
    )
    for row in rows:
        if "id.orig_h" in row:
            yield row["id.orig_h"], row["id.resp_h"], int(row["orig_ip_bytes"]) + int(row["resp_ip_bytes"])
        elif row.get("event_type") == "flow":
            sizes = row["flow"]["bytes_toserver"] + row["flow"]["bytes_toclient"]
            yield row["src_ip"], row["dest_ip"], sizes
        elif row.get("Proto", "man") not in ("man", "llc"):
            yield row["SrcAddr"], row["DstAddr"], int(row["TotBytes"])
        elif row.get("ra"):
            yield row["sa"], row["da"], int(row["ibyt"]) + int(row["obyt"])
        elif "IN_BYTES" in row:
            yield row["IPV4_SRC_ADDR"], row["IPV4_DST_ADDR"], int(row["IN_BYTES"]) + int(row["OUT_BYTES"])


def test_public_samples_agree_with_plain_parsers(shared):
    from ipaddress import ip_address

    paths = [path for path in sorted((shared / "flows").glob("*/**/*.*")) if "rita" not in str(path)]
    assert len(paths) > 25
    for path in (path for path in paths if path.suffix != ".parquet"):
        flows, _ = read_flows(path)
        found = flows.to_frame().select("src_ip", "dst_ip", pl.col("bytes_out") + pl.col("bytes_in")).rows()
        short = lambda name: str(ip_address(name)) if ":" in name else name  # noqa: E731
        assert found == [(short(host), short(peer), size) for host, peer, size in plain_rows(path)], path
        assert flows.files[0].malformed == 0


def test_iot23_reads_alike_in_zeeks_layout_and_kaggles(shared):
    zeek = read_flows(shared / "flows/iot23/CTU-IoT-Malware-Capture-42-1.conn.log.labeled.gz")
    pipes = read_flows(shared / "flows/formats/zeek/iot23-42-1-pipes.csv.gz")
    assert zeek[0].table.equals(pipes[0].table) and zeek[1].equals(pipes[1])
    assert zeek[1]["label"].sum() == 6
