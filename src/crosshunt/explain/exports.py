"""Findings for other tools: Elastic Common Schema documents, and an ATT&CK Navigator layer."""

from datetime import UTC, datetime
from typing import Any

import orjson
import polars as pl

from crosshunt import __version__
from crosshunt.explain.findings import Finding, Findings
from crosshunt.explain.techniques import NOTICE
from crosshunt.records.behaviours import Behaviours

PROCESSES_EXPORTED = 1000  # of each behaviour


def ecs_lines(findings: Findings, target: Behaviours, top: int) -> str:
    """A JSON line for each process of the `top` behaviours that are not cleared."""
    items = _suspect(findings, top)
    processes = target.processes.filter(pl.col("behaviour").is_in([item.row for item in items]))
    groups = processes.partition_by("behaviour", as_dict=True)
    now = datetime.now(UTC)
    documents = (
        _pruned(_document(item, process, now))
        for item in items
        for process in groups[item.row,].head(PROCESSES_EXPORTED).iter_rows(named=True)
    )
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
    return b"".join(orjson.dumps(document, option=options) for document in documents).decode()


def navigator_layer(findings: Findings, top: int) -> dict[str, Any]:
    """The candidate techniques of those behaviours, in layer format 4.5. A score counts behaviours."""
    items = _suspect(findings, top)
    notes: dict[str, list[str]] = {}
    for item in items:
        for technique in item.techniques:
            notes.setdefault(technique.id, []).append(
                f"Rank {item.rank} ({item.behaviour_id}) {technique.reason}."
            )
    parents = {technique.partition(".")[0] for technique in notes if "." in technique}
    mobile = findings.system == "android"
    return {
        "name": "crosshunt",
        "description": f"Candidate techniques of the {len(items)} most suspect behaviours. {NOTICE}",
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


def _document(item: Finding, process: dict[str, Any], now: datetime) -> dict[str, Any]:
    field = process.get
    domain, _, user = (field("user") or "").rpartition("\\")
    subtechniques = [technique for technique in item.techniques if "." in technique.id]
    tactics = dict.fromkeys(technique.tactic for technique in item.techniques)
    return {
        "@timestamp": field("first_seen") or now,
        "ecs": {"version": "8.11.0"},
        "message": item.sentence,
        "event": {
            "kind": "alert",
            "category": ["process"],
            "type": ["info"],
            "module": "crosshunt",
            "dataset": "crosshunt.hosts",
            "created": now,
            "start": field("first_seen"),
            "end": field("last_seen"),
            "risk_score": item.score,
            "reason": " ".join(item.rare),
        },
        "observer": {"product": "crosshunt", "version": __version__},
        "host": {"name": field("host")},
        "user": {"id" if user.isdecimal() else "name": user, "domain": domain},
        "process": _process(process, "process_id", "")
        | {"pid": field("pid"), "parent": _process(process, "parent_id", "parent_")},
        "log": {"file": {"path": field("file")}},
        "threat": {
            "framework": item.techniques and "MITRE ATT&CK",
            "tactic": {
                "name": [tactic.replace("-", " ").title().replace(" And ", " and ") for tactic in tactics]
            },
            "technique": {
                "id": list(dict.fromkeys(technique.id.partition(".")[0] for technique in item.techniques)),
                "subtechnique": {
                    "id": [t.id for t in subtechniques],
                    "name": [t.name for t in subtechniques],
                },
            },
        },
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
