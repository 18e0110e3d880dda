import gzip
import json

import polars as pl
import pytest

from crosshunt.readers.flows.names import read_names
from crosshunt.readers.text.files import open_files
from crosshunt.readers.text.times import Period
from crosshunt.records.names import NAME_SCHEMA

ZEEK = {
    "ts": 1_700_000_000.5,
    "id.orig_h": "10.0.0.5",
    "id.orig_p": 50000,
    "id.resp_h": "10.0.0.2",
    "id.resp_p": 53,
}
EVE = {"timestamp": "2023-11-14T23:13:20.500000+0100", "src_ip": "10.0.0.5", "src_port": 50000}
EVE |= {"dest_ip": "10.0.0.2", "dest_port": 53, "proto": "UDP"}
ANSWERED = ("dns", "www.example.com", "a", ["192.0.2.1", "192.0.2.2"], False, False)
ADDRESSES = ["192.0.2.1", "192.0.2.2"]
SEEN = ("kind", "name", "action", "answers", "failed", "proxied")
RECORDS = [
    (
        {"query": "WWW.example.com", "qtype_name": "A", "rcode_name": "NOERROR", "answers": ADDRESSES},
        ANSWERED,
    ),
    (
        {"query": "x.org", "qtype_name": "TXT", "rcode_name": "NXDOMAIN"},
        ("dns", "x.org", "txt", [], True, False),
    ),
    (
        {"cipher": "X", "server_name": "a.org", "subject": "CN=a", "issuer": "CN=a"},
        ("tls", "a.org", "", [], True, False),
    ),
    ({"cipher": "X", "ssl_history": "CsxknGIi"}, ("tls", None, "", [], False, False)),
    (
        {"trans_depth": 1, "method": "CONNECT", "host": "a.org:443"},
        ("http", "a.org", "connect", [], False, True),
    ),
    (
        {"trans_depth": 1, "method": "GET", "host": "a.org", "uri": "/?http://b"},
        ("http", "a.org", "get", [], False, False),
    ),
    ({"path": "c$", "share_type": "DISK"}, ("smb", "c$", "", [], False, False)),
    (
        {"endpoint": "svcctl", "operation": "CreateServiceW"},
        ("rpc", "svcctl", "createservicew", [], False, False),
    ),
]


def read(tmp_path, text, **options):
    (tmp_path / "some.log").write_text(text)
    return pl.concat([NAME_SCHEMA.to_frame(), *read_names(open_files(tmp_path), **options)[0]])


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(("record", "wanted"), RECORDS)
def test_zeeks_tabs_and_json_agree(tmp_path, record, wanted):
    record = ZEEK | record
    cells = [",".join(value) if isinstance(value, list) else str(value) for value in record.values()]
    tabs = "#separator \\x09\n#fields\t" + "\t".join(record) + "\n" + "\t".join(cells) + "\n#close\t2024\n"
    assert read(tmp_path, tabs).equals(read(tmp_path, lines([record])))
    assert read(tmp_path, tabs).select(SEEN).rows() == [wanted]


def test_one_stream_of_all_of_zeeks_logs(tmp_path):
    others = [
        {"conn_state": "SF"},
        {"cipher": "X", "ssl_history": "sxknti"},
        {"query": "wpad", "id.resp_p": 137},
    ]
    found = read(tmp_path, lines(ZEEK | record for record in [*others, *(record for record, _ in RECORDS)]))
    assert found.select(SEEN).rows() == [wanted for _, wanted in RECORDS]


@pytest.mark.parametrize("version", [2, 3])
def test_suricatas_answers(tmp_path, version):
    question = {"rrname": "www.example.com", "rrtype": "A"}
    dns = {"version": version, "rcode": "NOERROR", "grouped": {"A": ADDRESSES}}
    event = EVE | {"event_type": "dns", "dns": dns | (question if version == 2 else {"queries": [question]})}
    turned = {"src_ip": "10.0.0.2", "src_port": 53, "dest_ip": "10.0.0.5", "dest_port": 50000}
    found = read(tmp_path, lines([EVE | {"event_type": "flow"}, event, event | turned]))
    assert found.select(SEEN).rows() == [ANSWERED] * 2
    assert (
        found.select("src_ip", found["time"].dt.epoch("ms")).rows() == [("10.0.0.5", 1_700_000_000_500)] * 2
    )


def test_suricatas_other_events(tmp_path):
    events = {
        "tls": {"sni": "a.org", "subject": "CN=a", "issuerdn": "CN=b"},
        "quic": {"sni": "b.org"},
        "http": {"hostname": "c.org", "http_method": "GET", "url": "http://c.org/"},
        "smb": {"command": "SMB2_COMMAND_WRITE", "share": "ADMIN$", "filename": "a.exe"},
    }
    found = read(tmp_path, lines(EVE | {"event_type": kind, kind: event} for kind, event in events.items()))
    assert found.select("kind", "name", "proxied").rows() == [
        ("tls", "a.org", False),
        ("tls", "b.org", False),
        ("http", "c.org", True),
        ("smb", "admin$\\a.exe", False),
    ]


def test_bad_records_a_damaged_file_and_the_period(tmp_path, caplog):
    good = ZEEK | RECORDS[0][0]
    (tmp_path / "cut.log.gz").write_bytes(gzip.compress(lines([good] * 50).encode())[:-30])
    text = lines([good, good | {"id.orig_h": "=cmd"}, good | {"ts": "soon"}, good | {"ts": 1_600_000_000}])
    assert len(read(tmp_path, text, period=Period.parse("2023-01-01"))) == 1
    assert "left out 2 records" in caplog.text and "cut.log.gz" in caplog.text
