from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars import col
from scipy.stats import ks_2samp
from sklearn.preprocessing import StandardScaler

from crosshunt.detectors.flows.adaptation import Profile
from crosshunt.detectors.flows.cascade import RANDOM_FOREST, Cascade
from crosshunt.detectors.flows.contacts import find_contacts
from crosshunt.detectors.flows.detector import FlowDetector
from crosshunt.errors import UserError
from crosshunt.evaluation.flows import draw_shots, measure, only, units_of
from crosshunt.explain.flows import find_incidents
from crosshunt.readers.flows.logs import read_flows
from crosshunt.simulate.flows import Traffic, simulate_network

BUNDLES = Path(__file__).parents[2] / "bundles"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(log, **options):
        path = tmp_path_factory.mktemp("flows") / "conn.csv"
        log.write_csv(path)
        flows, labels = read_flows(path)
        return flows, find_contacts(flows, **options), labels

    return read


@pytest.fixture(scope="module")
def source(read):
    return read(simulate_network(0, desktops=8, hours=3))


@pytest.fixture(scope="module")
def target(read):
    return read(simulate_network(1, "192.168.7", desktops=8, hours=3))


def alerts_of(contacts, detector=None):
    return find_incidents(contacts, (detector or FlowDetector().fit()).score(contacts)).alerts


def test_evidence_alone_finds_each_behaviour_once_and_puts_home_first(target):
    alerts = alerts_of(target[1])
    expected = {"beaconing", "retries", "port scan", "sweep", "flood", "unusual volume"}
    assert set(alerts["behaviour"][:6]) == expected
    assert set(alerts["origin"][6:]) == {"outside"} and alerts["score"].is_sorted(descending=True)
    assert alerts["reason"].null_count() == 0


@pytest.mark.parametrize(("period", "jitter"), [(10, 0), (60, 0.2), (300, 0.5), (900, 0.3)])
def test_beacons_are_found_among_browsing_to_the_same_port(read, period, jitter):
    traffic = Traffic(3, hours=8)
    traffic.desktop("10.0.0.5", "10.0.0.2")
    traffic.beacon("10.0.0.5", "203.0.113.9", period=period, jitter=jitter)
    assert alerts_of(read(traffic.log())[1])["peer", "behaviour"].rows() == [("203.0.113.9", "beaconing")]


def test_a_quiet_office_raises_nothing(read):
    traffic = Traffic(4, hours=8)
    for number in range(15):
        traffic.desktop(f"10.0.0.{10 + number}", "10.0.0.2")
    assert alerts_of(read(traffic.log())[1]).is_empty()


def test_in_a_one_way_log_answers_are_not_scans(read):
    traffic = Traffic(5)
    traffic.desktop("10.0.0.5", "10.0.0.2")
    traffic.port_scan("10.0.0.6", "10.0.0.7")
    log = traffic.log()

    def way(rows, sender, receiver):
        ends = {"src_ip": f"id.{sender}_h", "dst_ip": f"id.{receiver}_h"}
        ports = {"src_port": f"id.{sender}_p", "dst_port": f"id.{receiver}_p"}
        counts = {"packets_out": f"{sender}_pkts", "bytes_out": f"{sender}_ip_bytes"}
        return rows.select(
            time=col("ts") + 0.01 * (sender == "resp"), protocol="proto", **ends, **ports, **counts
        )

    both = pl.concat([way(log, "orig", "resp"), way(log.filter(col("resp_pkts") > 0), "resp", "orig")])
    assert alerts_of(read(both)[1])["host", "behaviour"].rows() == [("10.0.0.6", "port scan")]


def test_home_networks_decides_whose_scan_matters(read):
    traffic = Traffic(6)
    traffic.port_scan("198.51.100.1", "203.0.113.1", ports=50)
    traffic.port_scan("203.0.113.2", "198.51.100.1", ports=900)
    for home, first in (("198.51.100.0/24", "198.51.100.1"), ("203.0.113.0/24", "203.0.113.2")):
        alerts = alerts_of(read(traffic.log(), home_networks=[home])[1])
        assert (alerts["host"][0], alerts["origin"].to_list()) == (first, ["home", "outside"])


def test_a_source_that_never_saw_a_scan_does_not_hide_one(source, target):
    _, contacts, labels = source
    detector = FlowDetector().fit(
        contacts, only(labels, ~labels["threat"].is_in(["PortScan", "DDoS"]).to_numpy())
    )
    assert {"port scan", "sweep", "flood"} <= set(alerts_of(target[1], detector)["behaviour"])


def test_the_open_ports_that_a_scan_finds_are_part_of_its_incident(source, target):
    alerts = alerts_of(target[1], FlowDetector().fit(*source[1:])).filter(origin="home")
    assert len(alerts) == 6 and alerts.filter(behaviour="port scan")["ports"].item() == 400


def test_labels_teach_an_attack_that_the_evidence_misses(read):
    def network(seed):
        traffic = Traffic(seed)
        for number in range(5):
            traffic.desktop(f"10.0.0.{10 + number}", "10.0.0.2")
        times = traffic.random.uniform(0, 20_000, 300)
        traffic.add(times, "10.0.0.10", traffic.outside(300), 80, sent=90_000, received=300, threat="Spam")
        return read(traffic.log())

    (_, taught, labels), (flows, contacts, truth) = network(7), network(8)
    assert alerts_of(contacts).is_empty()
    findings = find_incidents(contacts, FlowDetector().fit(taught, labels).score(contacts))
    assert measure(flows, findings.flow_scores(flows, contacts), truth)["f1"] > 0.95
    assert findings.alerts["host", "threat"].rows() == [("10.0.0.10", "Spam")]


def test_a_benign_verdict_quiets_its_series_which_stays_a_lead(target):
    flows, contacts, labels = target
    peer = alerts_of(contacts).filter(behaviour="beaconing")["peer"].item()
    first = np.arange(len(flows)) == (flows.to_frame()["dst_ip"] == peer).arg_max()
    verdicts = only(labels.with_columns(label=pl.lit(0, pl.Int8)), first)
    findings = find_incidents(
        contacts, FlowDetector().fit(target=contacts, verdicts=verdicts).score(contacts)
    )
    assert peer not in findings.alerts["peer"] and peer in findings.leads["peer"]


def test_shots_are_whole_units_and_leave_the_truth(target):
    flows, _, labels = target
    verdicts, truth = draw_shots(flows, labels, 50, seed=3)
    drawn, units = (verdicts["label"] >= 0).to_numpy(), units_of(flows)
    assert len(set(units[drawn])) == 50 and not set(units[drawn]) & set(units[~drawn])
    assert np.array_equal(drawn, truth["label"] < 0)
    with pytest.raises(UserError, match="labelled units"):
        draw_shots(flows, labels, 10**6)


def test_equation_1_and_drift_agree_with_libraries():
    random = np.random.default_rng(0)
    a, b = random.lognormal(0, 1, (3000, 2)), random.normal(3, 2, (2000, 2))
    expected = StandardScaler().fit(a).inverse_transform(StandardScaler().fit_transform(b))
    np.testing.assert_allclose(Profile.of(b).carry(b, Profile.of(a)), expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(Profile.of(a).drift(Profile.of(b)), ks_2samp(a, b).statistic, atol=0.015)


def test_a_threat_is_added_without_retraining_and_is_unknown_until_then():
    kinds = np.repeat(np.arange(3), 100)
    x = np.eye(3)[kinds].repeat(2, axis=1) + np.random.default_rng(0).normal(0, 0.05, (300, 6))
    cascade = Cascade(RANDOM_FOREST).fit(x, kinds > 0, np.array(["", "scan", ""])[kinds])
    before = cascade.anomaly_.text, cascade.threats_["scan"].text
    assert cascade.identify(x[[150, 250]]).tolist() == ["scan", "unknown"]
    cascade.add_threat("flood", x, kinds == 2)
    assert cascade.identify(x[[150, 250]]).tolist() == ["scan", "flood"]
    assert (cascade.anomaly_.text, cascade.threats_["scan"].text) == before


def stored(read, preset):
    log = pl.read_parquet(BUNDLES / "flows.parquet")
    _, contacts, _ = read(log)
    scores = FlowDetector.load(BUNDLES / f"flows-{preset}.zip").score(contacts)[contacts.of_flow]
    return scores.with_columns(
        contacts.table["series_openings"][contacts.of_flow], before=log[f"score_{preset}"]
    )


def test_a_paper_bundle_of_format_1_scores_as_before(read):
    scores = stored(read, "paper")
    np.testing.assert_allclose(scores["score"], scores["before"], atol=1e-4)


def test_a_default_bundle_of_format_1_alerts_as_before_and_its_trees_still_speak(read):
    scores = stored(read, "default")
    assert (scores["score"] >= 0.5).equals(scores["before"] >= 0.5)
    trees_alone = scores.filter(evidence=0, series_openings=1)
    assert trees_alone["score"].n_unique() > 1
    np.testing.assert_allclose(trees_alone["score"], trees_alone["before"], atol=1e-4)
