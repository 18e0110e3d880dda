from datetime import UTC, datetime

import polars as pl
import pytest

from crosshunt.incidents.joining import join_findings
from crosshunt.records.behaviours import MATCHES
from crosshunt.simulate.flows import START
from tests.incidents.conftest import ADDRESSES, EXPLORER, MIDDLING, SERVICES, SUSPECT, programs

C2 = "203.0.113.9"


def test_a_tree_is_one_incident_told_in_time_order_without_its_harmless_relatives(scene):
    shell = scene.start("a", "C:\\shell.exe", EXPLORER, 10)
    implant = scene.start("a", "C:\\implant.exe", shell, 20, SUSPECT)
    scene.start("a", "C:\\dump.exe", shell, 40, SUSPECT)
    scene.start("a", "C:\\look.exe", implant, 30, MIDDLING)
    scene.start("a", "C:\\console.exe", implant, 21)
    (incident,) = scene.hunt()
    assert (programs(incident), incident.processes) == (["implant.exe", "look.exe", "dump.exe"], 3)


@pytest.mark.parametrize(("parent", "incidents"), [(EXPLORER, 2), ("C:\\Temp\\explorer.exe", 1)])
def test_a_launcher_joins_nothing_but_its_copy_in_another_folder_does(scene, parent, incidents):
    launcher = scene.start("a", parent, "C:\\x.exe", score=MIDDLING)
    for name in ("one", "two"):
        scene.start("a", f"C:\\{name}.exe", launcher, 10, SUSPECT)
    assert len(scene.hunt()) == incidents


def test_a_program_that_starts_others_all_day_joins_nothing(scene):
    browser = scene.start("a", "C:\\browser.exe", EXPLORER)
    for hour in range(6):
        scene.start("a", "C:\\tab.exe", browser, 3600 * hour)
    for name in ("one", "two"):
        scene.start("a", f"C:\\{name}.exe", browser, 10, SUSPECT)
    assert len(scene.hunt()) == 2


@pytest.mark.parametrize(("port", "others", "incidents"), [(443, 0, 1), (53, 0, 2), (443, 4, 2)])
def test_a_rare_peer_joins_hosts_and_a_resolver_or_a_popular_site_does_not(scene, port, others, incidents):
    for host in "ab":
        scene.connect(scene.start(host, f"C:\\{host}.exe", EXPLORER, score=SUSPECT), C2, port)
    for number in range(others):
        scene.connect(scene.start("c", f"C:\\{'o' * number}ther.exe", EXPLORER), C2, port)
    assert len(scene.hunt()) == incidents


@pytest.mark.parametrize(("pause", "incidents"), [(30, 1), (3600, 3)])
def test_events_of_no_process_are_one_incident_if_they_come_in_a_burst(scene, pause, incidents):
    for number, name in enumerate(["one", "two", "three"]):
        scene.event({"Hostname": "a"}, 7045, number * pause, ServiceName=name, ImagePath=f"{name}.exe")
        scene.events[-1]["Channel"] = "System"
    target, evidence = scene.hosts()
    evidence = evidence.with_columns(score=SUSPECT * (target.patterns("exec") == 0))
    assert len(join_findings((target, evidence)).items) == incidents


def test_a_program_goes_with_the_process_that_wrote_it(scene):
    dropper = scene.start("a", "C:\\dropper.exe", EXPLORER, 10, SUSPECT)
    scene.event(dropper, 11, 11, TargetFilename="C:\\Temp\\svc.exe")
    scene.start("a", "C:\\Temp\\svc.exe", SERVICES, 9000, MIDDLING)
    assert list(map(programs, scene.hunt())) == [["dropper.exe", "svc.exe"]]


@pytest.mark.parametrize("by_itself", [True, False])
@pytest.mark.parametrize(("delay", "hosts"), [(3, ["a", "b"]), (600, ["b"])])
def test_a_caller_goes_with_what_began_on_the_host_that_it_called(scene, by_itself, delay, hosts):
    caller = scene.start("a", "C:\\mover.exe", EXPLORER, 90, MIDDLING)
    scene.connect(caller if by_itself else scene.start("a", "System", "-"), "b", 445, 100)
    scene.connect(scene.start("b", "C:\\b.exe", EXPLORER), "198.51.100.1", 443)
    scene.start("b", "C:\\service.exe", SERVICES, 100 + delay, SUSPECT)
    (incident,) = scene.hunt()
    assert (list(incident.hosts), "mover.exe" in programs(incident)) == (hosts, len(hosts) == 2)


def test_a_server_that_all_hosts_call_does_not_draw_in_its_clients(scene):
    for host in "acd":
        scene.start(host, f"C:\\{host}.exe", EXPLORER, 90, MIDDLING)
        scene.connect(scene.start(host, "System", "-"), "b", 445, 100)
    scene.connect(scene.start("b", "C:\\service.exe", SERVICES, 101, SUSPECT), "198.51.100.1", 443)
    assert [list(incident.hosts) for incident in scene.hunt()] == [["b"]]


@pytest.mark.parametrize(
    ("process_clock", "network_clock", "note"),
    [
        (0, 0, None),
        (-50400, -50400, "its events 14 h earlier"),
        (0, 5400, "not its processes, 1 h 30 min later"),
    ],
)
def test_a_process_goes_with_its_flows_on_their_clock(scene, process_clock, network_clock, note):
    scene.traffic.beacon(ADDRESSES["a"], C2, 4444)
    calls = scene.traffic.log().head(3)
    scene.clock = process_clock
    implant = scene.start("a", "C:\\implant.exe", EXPLORER, -1)
    scene.clock = network_clock
    for time, port in calls.select("ts", "id.orig_p").rows():
        scene.connect(implant, C2, 4444, time - START, port)
    scene.scores[implant["ProcessGuid"]] = MIDDLING
    (incident,) = scene.hunt()
    assert [step.kind for step in incident.story] == ["process", "beaconing"]
    assert incident.story[1].text.startswith("Beaconing by implant.exe: called")
    assert abs(incident.first_seen - datetime.fromtimestamp(START - 1, UTC)).total_seconds() < 0.01
    assert (incident.hosts, incident.flows) == ({"a": ADDRESSES["a"]}, len(scene.traffic.log()))
    assert [note in one for one in incident.notes if "clock" in one] == [True] * bool(note)


def test_the_process_behind_an_alert_is_named_however_low_it_scores(scene):
    scene.traffic.beacon(ADDRESSES["a"], C2, 4444)
    scene.connect(scene.start("a", "C:\\quiet.exe", EXPLORER), C2, 4444, 100, source_port=None)
    assert list(map(programs, scene.hunt())) == [["quiet.exe"]]


def test_alerts_join_by_host_and_by_peer_and_a_quiet_caller_is_named(scene):
    for host, peer in (("a", C2), ("a", "203.0.113.10"), ("b", C2), ("c", "203.0.113.11")):
        scene.traffic.beacon(ADDRESSES[host], peer, 4444 + (host == "c"))
    scene.traffic.add([5.0], ADDRESSES["d"], C2, 4444)
    assert {tuple(sorted(incident.hosts)) for incident in scene.hunt()} == {
        (ADDRESSES["a"], ADDRESSES["b"], ADDRESSES["d"]),
        (ADDRESSES["c"],),
    }


def test_strangers_who_scan_are_one_incident_on_the_host_that_they_scanned(scene):
    for stranger in ("203.0.113.1", "203.0.113.2"):
        scene.traffic.port_scan(stranger, ADDRESSES["b"])
    (incident,) = scene.hunt()
    assert list(incident.hosts) == [ADDRESSES["b"]]
    assert {step.peer for step in incident.story} == {"203.0.113.1", "203.0.113.2"}


def test_the_score_grows_with_another_kind_of_evidence_and_hardly_with_repeats(scene):
    implant = scene.start("a", "C:\\implant.exe", EXPLORER, 10, SUSPECT)
    alone = scene.hunt()[0].score
    for at in range(20):
        scene.start("a", "C:\\implant.exe", EXPLORER, 4000 + at, SUSPECT)
    assert [(incident.score, incident.processes) for incident in scene.hunt()] == [(alone, 21)]
    scene.traffic.beacon(ADDRESSES["a"], C2, 4444)
    scene.connect(implant, C2, 4444, 100)
    assert scene.hunt()[0].score > alone + 1


def test_verdicts_clear_an_incident_and_put_a_confirmed_one_first(scene):
    for name, score, verdict in (("low", 0, "attack"), ("high", 9, None), ("cleared", 9, "benign")):
        process = scene.start("a", f"C:\\{name}.exe", EXPLORER, score=score)
        scene.verdicts[process["ProcessGuid"]] = verdict
    assert list(map(programs, scene.hunt())) == [["low.exe"], ["high.exe"]]


@pytest.mark.parametrize(
    ("level", "hours", "found"), [("high", 2, 1), ("high", 20, 0), ("critical", 20, 1), ("medium", 1, 0)]
)
def test_a_grave_rule_of_the_users_starts_an_incident_unless_it_is_routine(scene, level, hours, found):
    for hour in range(hours):
        scene.start("a", "C:\\plain.exe", EXPLORER, 3600 * hour)
    target, evidence = scene.hosts()
    rule = {
        "rule_id": "1",
        "title": "Plain",
        "level": level,
        "author": "Us",
        "builtin": False,
        "techniques": [],
    }
    rows = (target.processes["program"] == "C:\\plain.exe").arg_true()
    target.matches = pl.DataFrame([rule | {"process": row, "count": 1} for row in rows], MATCHES)
    summaries = [incident.summary for incident in join_findings((target, evidence)).items]
    assert [f'It matches "Plain" ({level}, by Us).' in summary for summary in summaries] == [True] * found


def test_a_summary_holds_no_password(scene):
    scene.start("a", "C:\\tool.exe /u eve --password Hunter2!x", EXPLORER, score=SUSPECT)
    (incident,) = scene.hunt()
    assert "/u eve" in incident.summary
    assert "Hunter2" not in incident.summary
