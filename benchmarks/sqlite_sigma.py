"""The reference for Sigma's matches, and the peer for their speed: pySigma's SQLite back end.

It works as Zircolite does: events are flattened in Python into one table in memory, whose columns ignore
case and whose event ids have an index, and each rule is one query.
"""

import csv
import json
import re
import sqlite3
from functools import cache
from itertools import groupby
from pathlib import Path

import orjson


def queries(rules):
    """By rule id, for the Windows rules among these files' contents that the back end can convert."""
    from sigma.backends.sqlite import sqliteBackend
    from sigma.collection import SigmaCollection
    from sigma.exceptions import SigmaError
    from sigma.pipelines.sysmon import sysmon_pipeline
    from sigma.pipelines.windows import windows_logsource_pipeline

    backend, found = sqliteBackend(sysmon_pipeline() + windows_logsource_pipeline()), {}
    for content in rules:
        collection = SigmaCollection.from_yaml(content.decode())
        if collection.rules[0].logsource.product == "windows":
            try:
                found[str(collection.rules[0].id)] = backend.convert(collection)[0]
            except SigmaError:
                continue
    return found


def events(path):
    """Each record of an `.evtx`, of JSON lines, or of a hunt's CSV as Sysmon would name its fields."""
    if path.suffix == ".evtx":
        from evtx import PyEvtxParser

        for record in PyEvtxParser(str(path)).records_json():
            yield _flat(orjson.loads(record["data"])["Event"])
    elif path.suffix == ".csv":
        names = {"program": "Image", "command_line": "CommandLine", "user": "User"}
        names |= {"parent_program": "ParentImage", "parent_command_line": "ParentCommandLine"}
        start = {"Channel": "Microsoft-Windows-Sysmon/Operational", "EventID": 1}
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                yield start | {field: row[column] for column, field in names.items() if row[column]}
    else:
        with path.open("rb") as lines:
            for event in map(orjson.loads, filter(bytes.strip, lines)):
                yield _renamed(event)


def matches(records, by_rule):
    """Pairs of a rule's id and a place in `records`."""
    database, columns = sqlite3.connect(":memory:"), {"eventid", "channel"}
    database.create_function("regexp", 2, _regexp, deterministic=True)
    database.execute("CREATE TABLE logs (_record, EventID INTEGER, Channel TEXT COLLATE NOCASE)")

    def add(names):
        for name in names:
            if name.lower() not in columns:
                columns.add(name.lower())
                database.execute(f'ALTER TABLE logs ADD "{name}" TEXT COLLATE NOCASE')

    for names, alike in groupby(enumerate(records), key=lambda found: tuple(found[1])):
        add(names)
        listed = "".join(f', "{name}"' for name in names)
        database.executemany(
            f"INSERT INTO logs (_record{listed}) VALUES (?{', ?' * len(names)})",
            ((record, *map(_cell, event.values())) for record, event in alike),
        )
    database.execute("CREATE INDEX by_id ON logs (EventID)")
    found = set()
    for rule, query in by_rule.items():
        while True:
            try:
                rows = database.execute(query.replace("SELECT *", "SELECT _record", 1)).fetchall()
            except sqlite3.OperationalError as error:
                if missing := re.fullmatch(r"no such column: (\w+)", str(error)):
                    add([missing[1]])
                    continue
                raise
            found.update((rule, *row) for row in rows)
            break
    return found


def run(path, converted):
    """The whole of the peer's work, with rules that were `converted` beforehand, as Zircolite ships them."""
    return f"{len(matches(events(Path(path)), json.loads(Path(converted).read_text()))):,} matches"


def _renamed(event):
    """A record of NXLog's or of Winlogbeat 6's, under the names that the rules use."""
    if "log_name" in event:
        system = {
            "EventID": "event_id",
            "Channel": "log_name",
            "SourceName": "source_name",
            "Message": "message",
        }
        event = {name: event.get(own) for name, own in system.items()} | event.get("event_data", {})
    # An event with no named fields keeps its data in its message.
    data = {} if "sysmon" in event["Channel"].lower() else {"Data": event.get("Message")}
    return {"Provider_Name": event.get("SourceName")} | data | event


def _flat(event):
    system = event["System"]
    flat = {name: _text(system.get(name)) for name in ("EventID", "Channel", "Computer", "Level", "Keywords")}
    flat["Provider_Name"] = system["Provider"]["#attributes"].get("Name")
    for data in (event.get("EventData"), *(event.get("UserData") or {}).values()):
        for name, value in (data or {}).items():
            if name not in ("#attributes", "Channel"):
                flat[name.replace(" ", "")] = _text(value)
    return flat


def _text(value):
    value = value.get("#text") if isinstance(value, dict) else value
    return "\n".join(map(str, value)) if isinstance(value, list) else value


def _cell(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


_compiled = cache(re.compile)


def _regexp(pattern, value):
    return value is not None and _compiled(pattern).search(str(value)) is not None
