"""Incidents for other tools: a Timesketch timeline, Elastic Common Schema documents and a Navigator layer."""

from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from crosshunt.detectors.evidence import PARTS
from crosshunt.explain.exports import alert_documents, json_lines, layer, process_documents
from crosshunt.explain.findings import Explainer
from crosshunt.incidents.incident import Incidents
from crosshunt.records.behaviours import Behaviours

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The leading columns of the other jobs' tables, for a hunt that has no logs of their family.
RANKING = ["process_id", "behaviour_id", "score", "rank"]
ALERTS = ["host", "peer", "port", "first_seen", "last_seen", "flows", "score", "threat", "reason"]
RULES = ["rule_id", "title", "level"]
_MEANINGS = {"process": "Process First Seen", "connection": "First Connection"}


def timeline_lines(incidents: Incidents) -> str:
    """A JSON line for each step that has a time, in time order."""
    events: list[dict[str, Any]] = [
        {
            "message": step.text,
            "datetime": step.time.isoformat(timespec="microseconds"),
            "timestamp": (step.time - _EPOCH) // timedelta(microseconds=1),
            "timestamp_desc": _MEANINGS.get(step.kind, "First Flow"),
            "data_type": "crosshunt:step",
            "incident_id": item.id,
            "incident_rank": rank,
            "incident_status": item.status,
            "finding_id": step.finding,
            "hostname": step.host,
            "username": step.user,
            "process_id": step.process_id,
            "command_line": step.command,
            "peer": step.peer,
            "last_seen": step.until and step.until.isoformat(timespec="microseconds"),
            "techniques": " ".join(step.techniques),
        }
        for rank, item in enumerate(incidents.items, 1)
        for step in item.story
        if step.time
    ]
    return json_lines(sorted(events, key=lambda event: event["datetime"]))


def incident_documents(
    incidents: Incidents, hosts: tuple[Behaviours, pl.DataFrame] | None, alerts: pl.DataFrame | None
) -> str:
    """An ECS line for each process and each flow alert of the incidents' findings."""
    owners = {member: item for item in incidents.items for member in item.members}
    documents: list[dict[str, Any]] = []
    if hosts and len(rows := hosts[0].behaviour_ids.is_in(list(owners)).arg_true().to_numpy()):
        documents += process_documents(Explainer(hosts[0], PARTS).findings(hosts[1], rows).items, hosts[0])
    if alerts is not None:
        documents += alert_documents(alerts.filter(pl.col("alert_id").is_in(list(owners))))
    for own in (document["crosshunt"] for document in documents):
        item = owners[own.get("behaviour_id") or own["alert_id"]]
        own["incident"] = {"id": item.id, "status": item.status, "score": item.score}
    return json_lines(sorted(documents, key=lambda document: document["@timestamp"]))


def incident_layer(incidents: Incidents, *, mobile: bool = False) -> dict[str, Any]:
    """A technique's score counts the incidents that show it."""
    notes: dict[str, dict[str, str]] = {}
    for rank, item in enumerate(incidents.items, 1):
        for step in sorted(item.story, key=lambda step: -step.weight):
            for technique in step.techniques:
                notes.setdefault(technique, {}).setdefault(
                    item.id, f"Incident {rank} ({item.id}): {step.text}"
                )
    lines = {technique: list(each.values()) for technique, each in notes.items()}
    return layer(lines, f"Candidate techniques of {len(incidents.items)} incidents.", mobile=mobile)
