"""Findings for other tools: Elastic Common Schema documents, and an ATT&CK Navigator layer."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson
import polars as pl

from crosshunt import __version__
from crosshunt.explain.findings import Finding, Findings
from crosshunt.explain.techniques import NOTICE, known_techniques
from crosshunt.records.behaviours import Behaviours

PROCESSES_EXPORTED = 1000  # of each behaviour


def json_lines(documents: Iterable[dict[str, Any]]) -> str:
    """A line for each document, without the fields that are not known."""
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
    return b"".join(orjson.dumps(_pruned(document), option=options) for document in documents).decode()


def ecs_lines(findings: Findings, target: Behaviours, top: int) -> str:
    """A JSON line for each process of the `top` behaviours that are not cleared."""
    return json_lines(process_documents(_suspect(findings, top), target))


def process_documents(items: Sequence[Finding], target: Behaviours) -> Iterable[dict[str, Any]]:
    """An ECS document for each process of these behaviours."""
    processes = target.processes.filter(pl.col("behaviour").is_in([item.row for item in items]))
    groups = processes.partition_by("behaviour", as_dict=True)
    now = datetime.now(UTC)
    return (
        _document(item, process, now)
        for item in items
        for process in groups[item.row,].head(PROCESSES_EXPORTED).iter_rows(named=True)
    )


def alert_documents(alerts: pl.DataFrame) -> Iterable[dict[str, Any]]:
    """An ECS document for each flow alert."""
    now = datetime.now(UTC)
    for alert in alerts.iter_rows(named=True):
        ids = (alert["techniques"] or "").split()
        techniques = [(one, *known_techniques().get(one, ("", ""))) for one in ids]
        one_host, one_peer, one_port = (alert[ends] == 1 for ends in ("hosts", "peers", "ports"))
        span = alert["first_seen"], alert["last_seen"]
        yield _alert(alert["reason"], "flows", span, alert["score"], techniques, now) | {
            "source": {"ip": alert["host"] if one_host else None, "bytes": alert["bytes_out"]},
            "destination": {
                "ip": alert["peer"] if one_peer else None,
                "port": alert["port"] if one_port and alert["port"] else None,
                "domain": alert["name"],
                "bytes": alert["bytes_in"],
            },
            "network": {"transport": alert["protocol"]},
            "crosshunt": {
                name: alert[name] for name in ("alert_id", "behaviour", "flows", "peers", "verdict")
            },
        }


def navigator_layer(findings: Findings, top: int) -> dict[str, Any]:
    """The candidate techniques of those behaviours, in layer format 4.5. A score counts behaviours."""
    items = _suspect(findings, top)
    notes: dict[str, list[str]] = {}
    for item in items:
        for technique in item.techniques:
            notes.setdefault(technique.id, []).append(
                f"Rank {item.rank} ({item.behaviour_id}) {technique.reason}."
            )
    about = f"Candidate techniques of the {len(items)} most suspect behaviours."
    return layer(notes, about, mobile=findings.system == "android")


def layer(notes: Mapping[str, Sequence[str]], about: str, *, mobile: bool = False) -> dict[str, Any]:
    """A Navigator layer in which a technique's score is the number of its `notes`."""
    parents = {technique.partition(".")[0] for technique in notes if "." in technique}
    return {
        "name": "crosshunt",
        "description": f"{about} {NOTICE}",
        "versions": {"attack": "17" if mobile else "18", "navigator": "5.1.0", "layer": "4.5"},
        "domain": "mobile-attack" if mobile else "enterprise-attack",
        "sorting": 3,
        "layout": {"layout": "side", "showID": True, "showName": True, "expandedSubtechniques": "annotated"},
        "gradient": {
            "colors": ["#ffe8cc", "#c2410c"],
            "minValue": 0,
            "maxValue": max(map(len, notes.values()), default=1),
        },
        "techniques": [
            {"techniqueID": technique, "score": len(lines), "comment": "\n".join(lines)}
            | ({"showSubtechniques": True} if technique in parents else {})
            for technique, lines in sorted(notes.items())
        ],
    }


def _suspect(findings: Findings, top: int) -> list[Finding]:
    return [item for item in findings.items if item.verdict != "benign"][:top]


def _alert(
    message: str,
    family: str,
    span: tuple[datetime | None, datetime | None],
    score: float,
    techniques: Sequence[tuple[str, ...]],
    now: datetime,
) -> dict[str, Any]:
    """What every document has. A technique is its id, name and tactic."""
    subtechniques = [technique for technique in techniques if "." in technique[0]]
    tactics = dict.fromkeys(tactic for _, _, tactic in techniques if tactic)
    return {
        "@timestamp": span[0] or now,
        "ecs": {"version": "8.11.0"},
        "message": message,
        "event": {
            "kind": "alert",
            "category": ["process" if family == "hosts" else "network"],
            "type": ["info"],
            "module": "crosshunt",
            "dataset": f"crosshunt.{family}",
            "created": now,
            "start": span[0],
            "end": span[1],
            "risk_score": score,
        },
        "observer": {"product": "crosshunt", "version": __version__},
        "threat": {
            "framework": techniques and "MITRE ATT&CK",
            "tactic": {
                "name": [tactic.replace("-", " ").title().replace(" And ", " and ") for tactic in tactics]
            },
            "technique": {
                "id": list(dict.fromkeys(one.partition(".")[0] for one, _, _ in techniques)),
                "subtechnique": {
                    "id": [one for one, _, _ in subtechniques],
                    "name": [name for _, name, _ in subtechniques],
                },
            },
        },
    }


def _document(item: Finding, process: dict[str, Any], now: datetime) -> dict[str, Any]:
    field = process.get
    domain, _, user = (field("user") or "").rpartition("\\")
    techniques = [(technique.id, technique.name, technique.tactic) for technique in item.techniques]
    span = field("first_seen"), field("last_seen")
    document = _alert(item.sentence, "hosts", span, item.score, techniques, now)
    document["event"]["reason"] = " ".join(item.rare)
    return document | {
        "host": {"name": field("host")},
        "user": {"id" if user.isdecimal() else "name": user, "domain": domain},
        "process": _process(process, "process_id", "")
        | {"pid": field("pid"), "parent": _process(process, "parent_id", "parent_")},
        "log": {"file": {"path": field("file")}},
        "crosshunt": {
            "behaviour_id": item.behaviour_id,
            "rank": item.rank,
            "processes": item.processes,
            "verdict": item.verdict,
            "evidence": item.parts,
            "nearest_attack": item.nearest_attack,
            "first_record": field("first_record"),
            "last_record": field("last_record"),
            "language_model": item.model_reading and vars(item.model_reading),
        },
    }


def _process(process: dict[str, Any], own_id: str, prefix: str) -> dict[str, Any]:
    program = process.get(f"{prefix}program")
    return {
        "entity_id": process.get(own_id),
        "name": program and program.replace("\\", "/").rpartition("/")[2],
        "executable": program,
        "command_line": process.get(f"{prefix}command_line"),
    }


def _pruned(document: dict[str, Any]) -> dict[str, Any]:
    """ECS leaves out what is not known."""
    pairs = ((key, _pruned(value) if isinstance(value, dict) else value) for key, value in document.items())
    return {key: value for key, value in pairs if value not in (None, "", [], {})}
