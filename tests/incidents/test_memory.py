import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from crosshunt.bundle import save_bundle
from crosshunt.errors import UserError
from crosshunt.incidents.joining import join_findings
from crosshunt.incidents.memory import FORMAT, MARKS, NEW_LIFT, USUAL_DISCOUNT, Memory, MemoryFile
from tests.incidents.conftest import ADDRESSES, EXPLORER, SUSPECT, programs

C2 = "203.0.113.9"


def infected(scene, peer=C2, score=SUSPECT):
    scene.traffic.beacon(ADDRESSES["a"], peer, 4444)
    implant = scene.start("a", "C:\\implant.exe", EXPLORER, 10, score)
    scene.connect(implant, peer, 4444, 100)
    return implant


def marked(*marks):
    return Memory(marks=pl.DataFrame([(mark, "i", None, None, None) for mark in marks], MARKS, orient="row"))


def test_the_same_logs_twice_count_once(scene):
    infected(scene)
    memory = Memory()
    (first,), once = scene.hunt(memory), dict(vars(memory))
    (second,) = scene.hunt(memory)
    assert (first.status, second.status) == ("new", "known")
    assert vars(second) == vars(first) | {"status": "known"}
    for name in ("sightings", "marks", "channels"):
        assert getattr(memory, name).drop("noted").equals(once[name].drop("noted"))


def test_an_incident_keeps_its_id_and_changes_only_with_news(day):
    memory, found = Memory(), []
    for number, peer in enumerate([C2, C2, "203.0.113.10", "203.0.113.10", C2]):
        implant = infected(scene := day(number), peer)
        if number == 4:
            scene.event(implant, 10, 50, TargetImage="C:\\Windows\\lsass.exe", GrantedAccess="0x1010")
        found += scene.hunt(memory)
    assert [incident.status for incident in found] == ["new", "known", "changed", "known", "changed"]
    assert len({incident.id for incident in found}) == 1


@pytest.mark.parametrize(("later", "status"), [(3, "changed"), (20, "new")])
def test_a_hosts_next_alert_is_another_incident_after_a_long_silence(day, later, status):
    memory = Memory()
    for number, peer in ((0, C2), (later, "203.0.113.10")):
        (scene := day(number)).traffic.beacon(ADDRESSES["b"], peer, 4444)
        (incident,) = scene.hunt(memory)
    assert incident.status == status


def test_what_a_remembered_process_starts_later_belongs_to_its_incident(day):
    memory, scene = Memory(), day(0)
    implant = scene.start("a", "C:\\implant.exe", EXPLORER, 10, SUSPECT)
    (first,) = scene.hunt(memory)
    (scene := day(1)).start("a", "C:\\dump.exe", implant, 10, SUSPECT)
    assert [(one.id, one.status) for one in scene.hunt(memory)] == [(first.id, "changed")]


def test_a_day_is_judged_against_the_days_before_and_an_attack_does_not_become_usual(day):
    memory = Memory()
    for number in range(12):
        scene = day(number)
        scene.start("a", "C:\\implant.exe", EXPLORER, 10, SUSPECT if number == 0 else 2.9)
        scene.start("a", "C:\\backup.exe", EXPLORER, 20, 2.9 if number < 11 else 3.5)
        if number == 11:
            scene.start("a", "C:\\stranger.exe", EXPLORER, 30, 2.9)
            target, evidence = scene.hosts(memory)
        found = {(*programs(one), one.status) for one in scene.hunt(memory)}
    assert found == {("implant.exe", "known"), ("stranger.exe", "new")}
    parts = dict(zip(target.processes["program"], evidence["memory"].gather(target.row_of), strict=True))
    names = ("implant", "backup", "stranger")
    assert [parts[f"C:\\{name}.exe"] for name in names] == [0, -USUAL_DISCOUNT, NEW_LIFT]


def test_a_beacon_too_slow_for_one_day_is_followed_across_runs(day):
    memory, found = Memory(), []
    for number in range(6):
        (scene := day(number)).traffic.add(np.arange(3) * 8 * 3600.0, ADDRESSES["b"], C2, 4444)
        found.append(len(scene.hunt(memory)))
    assert (found[0], found[-1], len(scene.hunt())) == (0, 1, 0)


def test_an_alert_that_weakens_to_a_lead_stays_an_incident(day):
    memory = Memory()
    (scene := day(0)).traffic.beacon(ADDRESSES["b"], C2, 4444)
    (first,) = scene.hunt(memory)
    flows, contacts, findings = scene.flows()
    weaker = flows, contacts, replace(findings, alerts=findings.alerts.clear(), leads=findings.alerts)
    assert join_findings(flows=weaker).items == []
    assert [one.id for one in join_findings(flows=weaker, memory=memory).items] == [first.id]


def test_what_no_run_has_met_within_the_retention_is_forgotten():
    start = datetime(2024, 1, 1, tzinfo=UTC)
    memory = (
        Memory().joined(marked("once", "again"), start).joined(marked("again"), start + timedelta(days=60))
    )
    assert memory.joined(Memory(), start + timedelta(days=89)).marks["mark"].to_list() == ["again", "once"]
    assert memory.joined(Memory(), start + timedelta(days=91)).marks["mark"].to_list() == ["again"]


def test_runs_at_once_lose_nothing_of_each_other(tmp_path):
    marks = [f"mark {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as runs:
        list(runs.map(lambda mark: MemoryFile(tmp_path / "memory.zip").add(marked(mark)), marks))
    assert MemoryFile(tmp_path / "memory.zip").read().marks["mark"].to_list() == marks


def test_a_run_that_dies_while_it_writes_leaves_the_earlier_memory(tmp_path, monkeypatch):
    def die(file):
        file.truncate(10)
        raise KeyboardInterrupt

    file = MemoryFile(tmp_path / "memory.zip")
    file.add(marked("earlier"))
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(os, "fsync", die)
        file.add(marked("lost"))
    file.add(marked("later"))
    assert file.read().marks["mark"].to_list() == ["earlier", "later"]


def test_a_damaged_memory_and_one_of_a_later_format_are_refused_and_left_as_they_are(tmp_path):
    save_bundle({"memory_format": FORMAT + 1}, later := tmp_path / "later.zip")
    (damaged := tmp_path / "damaged.zip").write_bytes(later.read_bytes()[:100])
    for path, words in ((later, "a later crosshunt"), (damaged, "Move it away")):
        before = path.read_bytes()
        with pytest.raises(UserError, match=words):
            MemoryFile(path).add(marked("new"))
        assert path.read_bytes() == before
