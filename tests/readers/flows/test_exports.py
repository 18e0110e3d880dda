"""The made-up exports. Each tells of one scan of 15 ports, of five harmless connections, or of both."""

from datetime import UTC, datetime

import polars as pl
import pytest

from crosshunt.detectors.flows.contacts import find_contacts
from crosshunt.detectors.flows.detector import FlowDetector
from crosshunt.explain.flows import find_incidents
from crosshunt.readers.flows.logs import read_flows
from crosshunt.records.flows import UNLABELLED, State

SUMS = ("packets_out", "packets_in", "bytes_out", "bytes_in", "duration")
BOTH_WAYS, ONE_WAY = (65, 60, 6900, 27000, 10), (125, 0, 33900, 0, 20)
NO_PROBES_COUNTED = (50, 60, 6000, 27000, 10)
SCANS = {  # the layout, the counts of flows and of other records, and the sums
    "zeek_ecs_filebeat.json": ("Zeek through Elastic", 20, 5, BOTH_WAYS),
    "corelight_conn_red.json": ("Zeek", 20, 0, BOTH_WAYS),
    **dict.fromkeys(
        ("zeek_utf16.log", "zeek.zip", "zeek.log.zst", "zeek.log.xz"), ("Zeek", 20, 0, BOTH_WAYS)
    ),
    "nfdump_time_zero.csv": ("nfdump", 25, 0, (125, 0, 33900, 54000, 0)),
    "cicflowmeter_no_label.csv": ("CICFlowMeter", 20, 0, (65, 60, 3400, 23880, 10)),
    "cicflowmeter_python.csv": ("cicflowmeter for Python", 20, 0, BOTH_WAYS),
    "paloalto_export.csv": ("Palo Alto traffic log", 20, 0, BOTH_WAYS),
    "paloalto_syslog.log": ("Palo Alto traffic log, syslog", 20, 0, BOTH_WAYS),
    "fortigate.log": ("FortiGate traffic log", 20, 0, NO_PROBES_COUNTED),
    "pfsense_filter.log": ("pfSense filter log", 20, 0, (15, 0, 900, 0, 0)),
    "goflow2.json": ("goflow2", 25, 0, ONE_WAY),
    "aws_vpc_athena.csv": ("AWS VPC flow log", 25, 1, ONE_WAY),
    "aws_vpc_s3.log": ("AWS VPC flow log", 25, 1, ONE_WAY),
    "aws_network_firewall.json": ("Suricata netflow", 25, 0, ONE_WAY),
    "azure_nsg_PT1H.json": ("Azure NSG flow log", 20, 5, NO_PROBES_COUNTED),
    "azure_vnet_PT1H.json": ("Azure virtual network flow log", 20, 5, NO_PROBES_COUNTED),
    "gcp_vpc.json": ("Google Cloud VPC flow log", 25, 0, (125, 0, 33000, 0, 20)),
}


def alerts_of(flows):
    contacts = find_contacts(flows)
    return find_incidents(contacts, FlowDetector().fit().score(contacts)).alerts


@pytest.mark.parametrize("name", SCANS)
def test_each_vendors_log_of_a_scan_gives_its_flows_and_one_alert(shared, name):
    layout, count, others, sums = SCANS[name]
    flows, labels = read_flows(shared / "exports" / name)
    (account,), frame = flows.files, flows.to_frame()
    assert (account.layout, account.flows, account.not_flows, account.malformed) == (layout, count, others, 0)
    assert (account.notices, set(labels["label"])) == ([], {UNLABELLED})
    assert frame["time"].min() == datetime(2024, 4, 19, 9, tzinfo=UTC)
    assert frame.filter(src_port=51000)["time"].to_list() == [
        datetime(2024, 4, 19, 9, 0, 22 if name == "nfdump_time_zero.csv" else 20, tzinfo=UTC)  # of receipt
    ]
    assert frame.select(pl.col(*SUMS).sum()).row(0) == pytest.approx(sums)
    assert alerts_of(flows)["host", "peer", "ports"].rows() == [("10.0.0.5", "10.0.0.9", 15)]


@pytest.mark.parametrize(
    ("name", "count", "others"), [("zeek_ecs_harmless_http.json", 6, 24), ("nfdump_asa_harmless.csv", 10, 20)]
)
def test_other_records_of_a_harmless_connection_are_not_failures(shared, name, count, others):
    flows, _ = read_flows(shared / "exports" / name)
    assert flows.to_frame()["bytes_out", "bytes_in", "state"].rows() == [(1200, 5400, State.ANSWERED)] * count
    assert (flows.files[0].not_flows, len(alerts_of(flows))) == (others, 0)
