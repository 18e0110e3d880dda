import json
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from crosshunt.incidents.verdict_file import VerdictFile
from crosshunt.incidents.verdicts import on_alerts, on_behaviours, take_in
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.records.behaviours import Behaviours
from crosshunt.records.labels import VERDICTS

GUID = "{dc603ac1-7848-b0b0-656b-fed8d3f72ecc}"


def at(hour):
    return datetime(2025, 3, 3, hour, tzinfo=UTC)


def rows(*verdicts):
    names = ("process_id", "verdict", "behaviour_id", "judged_at")
    return pl.DataFrame([dict(zip(names, row, strict=False)) for row in verdicts], VERDICTS)


def host(**acts):
    """Processes of one program, each with this notable act or none."""
    pairs = [(row, "exec", "rundll32") for row in range(len(acts))]
    pairs += [(row, "act", act) for row, act in enumerate(acts.values()) if act]
    return Behaviours.from_pairs(
        pl.DataFrame({"process_id": list(acts)}),
        pl.DataFrame(pairs, ["process", "view", "name"], orient="row"),
    )


PLAIN = host(p=None).behaviour_ids[0]


def standing(stored, target):
    """Of each process, in order: its verdict, or the earlier one in brackets."""
    found = {row["behaviour_id"]: row for row in on_behaviours(stored, target).to_dicts()}
    own = (found.get(name, {}) for name in target.behaviour_ids.gather(target.row_of))
    return [row.get("verdict") or (row.get("earlier") and f"({row['earlier']})") for row in own]


def after(stored, target, given=(), found=()):
    return stored.vstack(take_in(stored, rows(*given), rows(*found), target))


@pytest.mark.parametrize("process_id", [GUID, "ws1:4008:20250303T100000.000"])
def test_an_attack_follows_its_process_unless_the_new_behaviour_was_judged(process_id):
    target, earlier = host(**{process_id: None}), (process_id, "attack", "b0")
    assert standing(rows(earlier), target) == ["attack"]
    assert standing(rows((process_id, "benign", PLAIN), earlier), target) == ["benign"]


@pytest.mark.parametrize("process_id", ["4008", "workstation-01:4008", "a-long-file-name.csv#0"])
def test_an_attack_does_not_follow_an_id_that_is_reused(process_id):
    assert standing(rows((process_id, "attack", "b0")), host(**{process_id: None})) == [None]


@pytest.mark.parametrize("how", ["stored", "given", "found"])
def test_what_0_2_0_cleared_stays_cleared_but_for_acts_that_it_could_not_see(how):
    today = host(named="loads a.dll", twin="loads a.dll", plain=None, other="reads lsass")
    old = {how: [("named", "benign", PLAIN)]}
    stored = after(rows(*old.pop("stored", [])), today, **old)
    assert standing(stored, today) == ["benign", "benign", "benign", "(benign)"]
    assert after(stored, today).equals(stored)
    assert standing(stored, host(next="loads a.dll", new="loads b.dll")) == ["benign", "(benign)"]
    grown = host(named="reads lsass")
    assert standing(after(stored, grown), grown) == ["(benign)"]


def test_a_process_cleared_since_comes_back_with_a_new_act():
    target = host(named="reads lsass")
    assert standing(after(rows(("named", "benign", PLAIN, at(1))), target), target) == ["(benign)"]


def test_an_attack_covers_every_refinement_that_has_no_verdict_of_its_own():
    target = host(one="loads a.dll", two="reads lsass", three="loads b.dll")
    stored = after(rows(("gone", "attack", PLAIN)), target, [("two", "benign"), ("three", "withdrawn")])
    assert standing(stored, target) == ["attack", "benign", None]


@pytest.mark.parametrize("how", ["given", "found"])
def test_an_older_export_does_not_revert_a_later_verdict(how):
    target = host(p=None)
    for later, expected in (("attack", "attack"), ("withdrawn", None)):
        stored = rows(("p", later, PLAIN, at(2)))
        assert standing(after(stored, target, **{how: [("p", "benign", PLAIN, at(1))]}), target) == [expected]
        assert standing(after(stored, target, **{how: [("p", "benign", PLAIN, at(3))]}), target) == ["benign"]


def test_a_verdict_without_a_time_overrules_only_if_the_user_named_its_file():
    target, stored, typed = host(p=None), rows(("p", "attack", PLAIN, at(2))), [("p", "benign", PLAIN)]
    assert standing(after(stored, target, given=typed), target) == ["benign"]
    assert standing(after(stored, target, found=typed), target) == ["attack"]


def test_where_the_processes_of_a_behaviour_differ_attack_wins():
    target = host(p=None, q=None)
    assert standing(after(rows(), target, [("p", "attack"), ("q", "benign")]), target) == ["attack"] * 2
    assert standing(after(rows(), target, [("p", "attack"), ("p", "benign")]), target) == ["benign"] * 2


def test_alerts_share_the_store():
    one, two = "flow:10.0.0.5>example.org:443/tcp", "flow:10.0.0.5>*"
    stored = rows(("p", "attack", PLAIN), (None, "benign", one), (None, "attack", two))
    stored = after(stored, None, [(None, "withdrawn", two, at(1))])
    assert on_alerts(stored).select("alert_id", "verdict").rows() == [(one, "benign")]


def write_log(path, day):
    """Three runs of one command that each load a library, and two of another that each open a process."""
    system = "C:\\Windows\\System32\\"
    acts = [
        ("rundll32.exe", {"EventID": 7, "ImageLoaded": "C:\\Windows\\Temp\\own.dll", "Signed": "false"}),
        ("rundll32.exe", {"EventID": 7, "ImageLoaded": system + "shell32.dll", "Signed": "true"}),
        ("rundll32.exe", {"EventID": 7, "ImageLoaded": "C:\\Users\\Public\\b.dll", "Signed": "false"}),
        ("tool.exe", {"EventID": 8, "TargetImage": system + "notepad.exe"}),
        ("tool.exe", {"EventID": 8, "TargetImage": system + "winlogon.exe"}),
    ]
    with path.open("w") as file:
        for number, (program, act) in enumerate(acts):
            own = {
                "ProcessGuid": f"{{0000000{day}-0000-0000-0000-00000000000{number}}}",
                "Image": system + program,
            }
            common = {"Hostname": "ws1", "UtcTime": f"2025-03-0{day} 10:00:0{number}.000"}
            actor = {f"Source{name}": value for name, value in own.items()} if act["EventID"] == 8 else own
            for event in (own | {"EventID": 1, "CommandLine": program}, actor | act):
                print(json.dumps(common | event), file=file)
    return path


def test_a_file_that_0_2_0_wrote(tmp_path):
    """It cleared the first process of `write_log` and confirmed the fourth. Never write it again."""
    written = Path(__file__).with_name("verdicts-0.2.0.csv").read_text()
    (path := tmp_path / "verdicts.csv").write_text(written)
    store = VerdictFile(path)
    for day in (1, 2):
        target = read_host_logs(write_log(tmp_path / "sysmon.json", day))
        store.add(take_in(store.read(), rows(), rows(), target))
        assert standing(store.read(), target) == ["benign", "benign", "(benign)", "attack", "attack"]
    assert all(line in path.read_text() for line in written.splitlines())


def test_every_behaviour_that_0_2_0_saw_in_real_logs_can_still_be_judged_by_its_id(shared):
    """The file has the ids that 0.2.0 gave. Never write it again."""
    for name, ids in json.loads(Path(__file__).with_name("behaviours-0.2.0.json").read_text()).items():
        target = read_host_logs(shared / "hostlogs" / name)
        assert set(ids.split()) <= set(target.plain_ids), name
