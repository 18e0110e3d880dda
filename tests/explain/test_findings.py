import json

import polars as pl
import pytest

from crosshunt.explain.exports import ecs_lines, navigator_layer
from crosshunt.explain.findings import Findings, explain
from crosshunt.explain.sentences import EVENT_WORDS, sentence
from crosshunt.readers.hostlogs import auditd, edr, sysmon, views
from crosshunt.records.behaviours import Behaviours


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            {"event": ["EVENT_RENAME", "EVENT_OPEN", "EVENT_EXIT"]},
            "A process renamed a file and opened a file.",
        ),
        (
            {"exec": ["/bin/id -u"], "parent": ["/bin/sh"], "event": ["EVENT_EXECUTE"]},
            "id was started by sh.",
        ),
        (
            {
                "exec": [r"\program files\a b\c d.exe /x y.exe"],
                "event": ["EVENT_ODD_ONE"],
                "netflow": ["10.0.0.1", "80"],
            },
            "c d.exe had the event 'odd one'. It talked with 10.0.0.1 and port 80.",
        ),
        (
            {"netflow": list(map(str, range(1, 2001)))},
            "A process ran. It talked with port 1, port 2, port 3, port 4 and 1,996 others.",
        ),
        ({}, "A process ran."),
    ],
)
def test_sentences(names, expected):
    assert sentence(names) == expected


def test_every_event_that_a_reader_gives_has_words():
    tables = (sysmon.EVENTS, auditd.MESSAGES, edr.EVENT_WORDS)
    events = {
        *(event for table in tables for event in table.values()),
        *auditd.syscalls()["event"],
        *views.OBJECT_EVENTS,
    }
    assert {event.removeprefix("EVENT_") for event in events} <= set(EVENT_WORDS)


def test_a_finding_says_what_why_and_which_techniques(hunt):
    target, findings, attackers = hunt
    assert [item.process_id for item in findings.items[:5]] == attackers
    assert [item.rank for item in findings.items[:7]] == [1, 2, 3, 4, 5, 6, 6]
    shell = findings.items[1]
    assert shell.sentence.startswith("powershell.exe, started by winword.exe, ")
    assert f"Only 1 of {len(target.processes)} processes talked with 203.0.113.66." in shell.rare
    assert findings.raised_by(shell) == ["It is rare (rarity +4.00)."]
    assert sum(shell.parts.values()) == shell.score
    assert "DownloadString('http://203.0.113.66:8080/a')" in shell.decoded
    assert {"T1059.001", "T1027.010", "T1105", "T1204.002"} <= {
        technique.id for technique in shell.techniques
    }
    assert findings.items[4].techniques[0].id == "T1003.001"


def test_findings_survive_storage(hunt, tmp_path):
    hunt[1].save(tmp_path / "findings.zip")
    assert Findings.load(tmp_path / "findings.zip") == hunt[1]


def test_ecs_documents_describe_each_process(hunt):
    target, findings, attackers = hunt
    documents = [json.loads(line) for line in ecs_lines(findings, target, 8).splitlines()]
    assert len(documents) == sum(item.processes for item in findings.items[:8])
    shell = documents[1]
    assert (shell["process"]["entity_id"], shell["process"]["parent"]["entity_id"]) == (
        attackers[1],
        attackers[0],
    )
    assert shell["process"]["name"] == "powershell.exe"
    assert shell["user"]["domain"] == "CORP"
    assert shell["@timestamp"].startswith("2025-03-03T") and shell["@timestamp"].endswith("Z")
    assert "T1059" in shell["threat"]["technique"]["id"]
    assert "T1059.001" in shell["threat"]["technique"]["subtechnique"]["id"]


def test_the_layer_counts_behaviours(hunt):
    layer = navigator_layer(hunt[1], 5)
    scores = {technique["techniqueID"]: technique["score"] for technique in layer["techniques"]}
    assert (scores["T1003.001"], scores["T1482"], scores["T1059.001"]) == (1, 1, 1)
    assert (layer["domain"], layer["versions"]["layer"]) == ("enterprise-attack", "4.5")
    assert "The MITRE Corporation" in layer["description"]


def test_matrices_are_explained_and_cleared_behaviours_are_not_exported():
    pairs = pl.DataFrame({"process": [0, 1, 2], "view": "exec", "name": ["com.android.mms", "sh", "su"]})
    target = Behaviours.from_pairs(pl.DataFrame({"process_id": ["a", "b", "c"]}), pairs)
    known = {
        "score": [2.0, 3.0, 1.0],
        "verdict": [None, None, "benign"],
        "nearest_attack": [None, "exec: sh", None],
    }
    evidence = pl.DataFrame(known | {"nearest_attack_similarity": [0.1, 0.9, 0.1]})[target.row_of.argsort()]
    findings = explain(target, evidence, {}, top=1)
    assert findings.to_frame().select("process_id", "nearest_attack").rows() == [
        ("b", "exec: sh"),
        ("c", None),
    ]
    assert [json.loads(line)["process"] for line in ecs_lines(findings, target, 9).splitlines()] == [
        {"entity_id": "b"}
    ]
    layer = navigator_layer(findings, 9)
    assert (layer["domain"], layer["techniques"][0]["techniqueID"]) == ("mobile-attack", "T1623.001")


def test_ecs_tells_a_users_number_from_a_name():
    pairs = pl.DataFrame({"process": [0, 1], "view": "exec", "name": ["a", "b"]})
    target = Behaviours.from_pairs(pl.DataFrame({"process_id": ["a", "b"], "user": ["0", "root"]}), pairs)
    known = {"score": [2.0, 1.0], "verdict": None, "nearest_attack": None, "nearest_attack_similarity": None}
    findings = explain(target, pl.DataFrame(known)[target.row_of.argsort()], {}, top=2)
    users = [json.loads(line)["user"] for line in ecs_lines(findings, target, 2).splitlines()]
    assert users == [{"id": "0"}, {"name": "root"}]
