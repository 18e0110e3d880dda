"""What the user knows: the allow-list, intel, verdicts and history."""

import io
import zipfile

import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from crosshunt import FlowDetector, UserError
from crosshunt.detectors.flows.history import remember
from crosshunt.readers.flows.allow_list import read_allow_list
from crosshunt.readers.intel import Intel
from crosshunt.simulate.flows import START

HOST, OTHER, EVIL = "10.0.0.5", "10.0.0.6", "203.0.113.9"
DAY = 86400


def allowing(tmp_path, text):
    (tmp_path / "known.csv").write_text(text)
    return read_allow_list(tmp_path / "known.csv")


def judging(**verdicts):
    return pl.DataFrame({"alert_id": verdicts.values(), "verdict": verdicts.keys()})


def test_a_row_copied_from_a_scans_alert_silences_flows(sensor, tmp_path):
    sensor.traffic.port_scan(HOST, OTHER, ports=100)
    sensor.traffic.sweep(HOST, 10_023, peers=90)
    row = sensor.hunt().alerts.select("host", "peer", "port", "protocol").write_csv()
    assert sensor.hunt(rules=allowing(tmp_path, row)).silenced["flows"].item() > 0


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("name\nVendor.com", ["notvendor.com", "tunnel.com"]),
        ("peer\n*.vendor.com 198.19.0.2", ["tunnel.com"]),
        ("domain,port\nav.tunnel.com,53", ["a.vendor.com", "notvendor.com"]),
        ("name\nother.tunnel.com", ["a.vendor.com", "notvendor.com", "tunnel.com"]),
    ],
)
def test_the_allow_list_takes_domains(sensor, tmp_path, text, left):
    sensor.visit(sensor.every(100), "a.vendor.com", "198.19.0.1")
    sensor.visit(sensor.every(100), "notvendor.com", "198.19.0.2")
    sensor.ask(range(200), [f"{n:030}.av.tunnel.com" for n in range(200)], kind="TXT")
    assert sorted(sensor.hunt(rules=allowing(tmp_path, text)).alerts["name"]) == left


def test_intel_finds_peers_names_and_lookups_but_not_a_listed_scanner(sensor):
    sensor.browse()
    sensor.call([5], "198.19.3.3")
    sensor.ask([9], ["x.dead.example.org"], code="NXDOMAIN")
    sensor.call([7], HOST, 22, host="198.19.3.4", state="S0")
    alerts = sensor.hunt(intel=Intel.of(["198.19.3.0/24", "site3.com", "dead.example.org"])).alerts
    listed = alerts.filter(behaviour="intel")
    assert set(listed["peer", "name"].rows()) == {
        ("198.19.3.3", None),
        ("198.18.0.4", "www.site3.com"),
        ("10.0.0.2", "site3.com"),
        ("10.0.0.2", "example.org"),
    }
    assert listed["reason"].str.contains("Your intel lists").all()
    assert "intel" not in alerts.filter(origin="outside")["reason"].item()


def test_a_benign_verdict_retires_the_service_for_every_host_and_can_be_withdrawn(sensor):
    for host in (HOST, OTHER):
        sensor.call(sensor.every(60), EVIL, 8443, host=host)
    sensor.call([5], EVIL, 4444, duration=9000)
    before = sensor.hunt()
    after = before.judged(sensor.last, judging(benign=f"flow:{HOST}>{EVIL}:8443/tcp"))
    assert after.alerts["port"].to_list() == [4444] and after.leads.is_empty()
    assert set(after.cleared["host", "verdict"].rows()) == {(HOST, "benign"), (OTHER, "benign")}
    assert after.judged(sensor.last, judging().cast(pl.String)).alerts.equals(before.alerts)


def test_an_attack_verdict_lifts_the_peers_other_callers_but_not_a_resolvers(sensor):
    sensor.browse(OTHER)
    sensor.visit([50], "evil.com", EVIL, 80, host=OTHER)
    assert sensor.alerts("host", verdicts=judging(attack=f"flow:{HOST}>10.0.0.2:53/udp")) == []
    for destination in (EVIL, "evil.com"):
        alerts = sensor.hunt(verdicts=judging(attack=f"flow:{HOST}>{destination}:443/tcp")).alerts
        assert alerts.filter(port=80)["host", "name", "behaviour"].rows() == [
            (OTHER, "evil.com", "confirmed peer")
        ]


def test_verdicts_on_a_scan_and_a_confirmed_lead_keep_to_their_alert(sensor):
    for host in (HOST, OTHER):
        sensor.traffic.port_scan(host, "10.0.0.9")
    sensor.call([5], EVIL, duration=4000)
    lead = sensor.hunt().leads["alert_id"].item()
    found = sensor.alerts("alert_id", "verdict", verdicts=judging(benign=f"flow:{HOST}>*", attack=lead))
    assert found == [(lead, "attack"), (f"flow:{OTHER}>*", None)]


def test_a_slow_beacon_is_followed_across_days_and_lasting_does_not_excuse_it(new_sensor):
    history, scores = None, []
    for day in range(14):
        sensor = new_sensor(start=START + day * DAY, hours=24)
        sensor.call([3600, 32_400, 61_200], EVIL)
        scores.append(sensor.hunt(history=history).contacts["score"].max())
        history = remember(sensor.last, history)
    assert scores[0] < 0.1 and scores[-1] > 0.5 and scores == sorted(scores)
    assert remember(sensor.last, history).equals(history)
    assert sensor.hunt(history=history).contacts["score"].max() == scores[-1]


def test_history_says_which_peers_are_new_and_which_are_shared(new_sensor):
    past, today = new_sensor(), new_sensor(start=START + 20 * DAY)
    for number in range(10):
        past.call([5], "198.19.0.1", host=f"10.0.0.{5 + number}")
    past.call([5], "198.19.0.2")
    for peer in ("198.19.0.1", "198.19.0.2", EVIL):
        today.call(today.every(100, 0), peer)
    alerts = today.hunt(history=remember(past.contacts())).alerts
    assert alerts["peer"].to_list() == [EVIL, "198.19.0.2"]
    assert alerts["reason"].str.contains("first seen").to_list() == [True, False]


def test_a_bundle_holds_no_address_or_name_and_its_shots_still_speak(sensor, tmp_path):
    sensor.visit(sensor.every(60), "secret.example.com", EVIL)
    sensor.traffic.port_scan(HOST, OTHER)
    contacts = sensor.contacts()
    labels = pl.DataFrame({"label": sensor.traffic.log()["label"] == "Malicious", "threat": ""}).cast(
        {"label": pl.Int8}
    )
    FlowDetector().fit(target=contacts, verdicts=labels).save(tmp_path / "model.zip")
    with zipfile.ZipFile(tmp_path / "model.zip") as bundle:
        text = str(
            [
                pl.read_parquet(io.BytesIO(bundle.read(name))).rows()
                if "parquet" in name
                else bundle.read(name)
                for name in bundle.namelist()
            ]
        )
    assert not any(word in text for word in (HOST, OTHER, EVIL, "secret", "conn"))
    assert EVIL in sensor.hunt().alerts["peer"]
    assert sensor.alerts("peer", detector=FlowDetector.load(tmp_path / "model.zip")) == [(OTHER,)]


def test_the_detector_keeps_the_contract(sensor):
    sensor.call([1], EVIL)
    assert clone(FlowDetector("paper", seed=3)).get_params()["seed"] == 3
    with pytest.raises(NotFittedError):
        FlowDetector().score(sensor.contacts())
    with pytest.raises(UserError, match="papr"):
        FlowDetector("papr").fit()
