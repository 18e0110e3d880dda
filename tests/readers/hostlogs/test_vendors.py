"""Each vendor's other export routes, all of one story: cmd.exe starts powershell.exe, which connects out."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest

from crosshunt.readers.hosts import read_hosts
from tests.readers.nesting import nested

CMD, SHELL = r"C:\Windows\System32\cmd.exe", r"C:\Windows\System32\powershell.exe"
BATCH, SCRIPT = "cmd.exe /c a.bat && exit", r'powershell.exe -nop -File "C:\Users\ann\my sync.ps1"'
PEER, ISO, EPOCH = "203.0.113.7", "2024-04-19T09:00:21.000Z", 1713517221
STARTS = [  # id, pid, program, command, and the same of the parent
    ("9001", 5200, CMD, BATCH, "9000", 4000, r"C:\Windows\explorer.exe", "explorer.exe"),
    ("9002", 5312, SHELL, SCRIPT, "9001", 5200, CMD, BATCH),
]


def starts(names, **constants):
    """`names` are those of a row of `STARTS`, apart by spaces. One called _ is left out."""
    rows = (dict(zip(names.split(), row, strict=False)) for row in STARTS)
    return [constants | {name.replace("~", " "): row[name] for name in row if name != "_"} for row in rows]


def guid(number):
    return f"{{5770385f-0000-0000-0000-00000000{number}}}"


SYSMON = [
    (1, {"UtcTime": "2024-04-19 09:00:21.000"} | row | {k: guid(row[k]) for k in row if k.endswith("Guid")})
    for row in starts(
        "ProcessGuid ProcessId Image CommandLine ParentProcessGuid ParentProcessId "
        "ParentImage ParentCommandLine"
    )
]
CONNECTION = {
    "UtcTime": "2024-04-19 09:00:22.000",
    "ProcessGuid": guid(9002),
    "ProcessId": 5312,
    "Image": SHELL,
}
SYSMON.append((3, CONNECTION | {"Initiated": "true", "DestinationIp": PEER, "DestinationPort": 8443}))
CHANNEL, PROVIDER = "Microsoft-Windows-Sysmon/Operational", "Microsoft-Windows-Sysmon"
FLAT = [{"EventID": number, "Channel": CHANNEL, "Computer": "ws-01"} | data for number, data in SYSMON]


def table(records, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for one in records for name in one), delimiter=separator)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def under(prefix, record):
    return {prefix + name: value for name, value in record.items()}


def event_data(data):
    return "".join(f"<Data Name='{name}'>{escape(str(value))}</Data>" for name, value in data.items())


def xml(number, data, provider=PROVIDER, channel=CHANNEL, more=""):
    return (
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"
        f"<Provider Name='{provider}'/><EventID>{number}</EventID><TimeCreated SystemTime='{ISO}'/>"
        f"<Execution ProcessID='2044'/><Channel>{channel}</Channel><Computer>ws-01</Computer></System>"
        f"<EventData>{event_data(data)}</EventData>{more}</Event>"
    )


def message(data):
    return "Ereignis:\r\nRuleName: -\r\n" + "\r\n".join(f"{name}: {value}" for name, value in data.items())


def german_4688(row):
    _, pid, program, command, _, parent_pid, parent, _ = row
    account = (
        "\tSicherheits-ID:\t\t{}\r\n\tKontoname:\t\t{}\r\n\tKontodomäne:\t\t{}\r\n\tAnmelde-ID:\t\t0x0\r\n"
    )
    return (
        f"Ein neuer Prozess wurde erstellt.\r\n\r\n"
        f"Antragsteller:\r\n{account.format('S-1-5-21', 'ann', 'EX')}"
        f"\r\nZielantragsteller:\r\n{account.format('NULL SID', '-', '-')}\r\nProzessinformationen:\r\n"
        f"\tNeue Prozess-ID:\t\t{pid:#x}\r\n\tNeuer Prozessname:\t{program}\r\n"
        "\tTokenerhöhungstyp:\t%%1938\r\n"
        f"\tVerbindliche Bezeichnung:\t\tS-1-16-8192\r\n\tErstellerprozess-ID:\t{parent_pid:#x}\r\n"
        f"\tName des Erstellerprozesses:\t{parent}\r\n\tProzessbefehlszeile:\t{command}\r\n\r\n"
        "Der Tokenerhöhungstyp gibt den Typ des Tokens an.\r\n\r\nTyp 1 ist ein vollständiges Token."
    )


def classic(number, log, text):
    head = f"04/19/2024 09:00:21 AM\nLogName={log}\nEventCode={number}\nEventType=4\nComputerName=ws-01\n"
    return f"{head}TaskCategory=Process Creation\nMessage={text}"


def viewer(events, separator=","):
    head = separator.join(["Ebene", "Datum und Uhrzeit", "Quelle", "Ereignis-ID", "Aufgabenkategorie"])
    rows = (
        separator.join(["Informationen", "19.04.2024 09:00:21", source, str(number), "Keine", ""])
        + '"{}"'.format(text.replace('"', '""'))
        for source, number, text in events
    )
    return "\ufeff" + "\r\n".join([head, *rows, ""])


def packed(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


AUDITING = "Microsoft-Windows-Security-Auditing"
DEFENDER = starts(
    "_ ProcessId FolderPath ProcessCommandLine _ InitiatingProcessId InitiatingProcessFolderPath",
    DeviceName="ws-01",
    ActionType="ProcessCreated",
)
DEFENDER.append(
    {"DeviceName": "ws-01", "ActionType": "ConnectionSuccess", "RemoteIP": PEER, "RemotePort": 8443}
    | {"InitiatingProcessId": 5312, "InitiatingProcessFolderPath": SHELL}
)
FALCON = starts(
    "TargetProcessId RawProcessId ImageFileName CommandLine ParentProcessId",
    event_simpleName="ProcessRollup2",
)
FALCON.append(
    {"event_simpleName": "NetworkConnectIP4", "ContextProcessId": "9002"}
    | {"RemoteAddressIP4": PEER, "RemotePort": "8443"}
)
FALCON = [{"aid": "ab12", "ComputerName": "ws-01"} | one for one in FALCON]
ECS = starts(
    "process.entity_id process.pid process.executable process.command_line process.parent.entity_id "
    "process.parent.pid process.parent.executable",
    **{"event.category": "process", "event.action": "start"},
)
ECS.append(
    {"event.category": "network", "event.action": "connection_attempted", "process.entity_id": "9002"}
    | {"destination.ip": PEER, "destination.port": 8443}
)
ECS = [{"@timestamp": ISO, "host.name": "ws-01"} | one for one in ECS]
SENTINELONE = starts(
    "tgt.process.uid tgt.process.pid tgt.process.image.path tgt.process.cmdline src.process.uid "
    "src.process.pid src.process.image.path",
    **{"event.type": "Process Creation"},
)
SENTINELONE.append(
    {"event.type": "IP Connect", "src.process.uid": "9002", "dst.ip.address": PEER, "dst.port.number": 8443}
)
SENTINELONE = [{"event.time": EPOCH * 1000, "endpoint.name": "ws-01"} | one for one in SENTINELONE]
OSQUERY = starts("_ pid path cmdline _ parent", time=EPOCH)
WAZUH = [
    {"timestamp": ISO, "agent.name": "ws-01", "data.win.system.eventID": str(number)}
    | {"data.win.system.channel": CHANNEL}
    | {
        f"data.win.eventdata.{name[0].lower()}{name[1:]}": escape(str(value).replace("\\", "\\\\"))
        for name, value in data.items()
    }
    for number, data in SYSMON
]
VELOCIRAPTOR = [
    {
        "System": {"EventID": {"Value": number}, "TimeCreated": {"SystemTime": EPOCH}}
        | {"Channel": CHANNEL, "Computer": "ws-01"},
        "EventData": data,
    }
    for number, data in SYSMON
]


def splunk_xml(records):
    results = (
        "<result offset='0'>\n"
        + "".join(
            f"\t<field k='{name}'>\n\t\t<value><text>{escape(str(value))}</text></value>\n\t</field>\n"
            for name, value in record.items()
        )
        + "</result>\n"
        for record in records
    )
    head = "<?xml version='1.0' encoding='UTF-8'?>\n<results preview='0'>\n<meta></meta>"
    return f"{head}\n{''.join(results)}</results>\n"


WITH_CONNECTION = {
    "Splunk's JSON of _raw": lines(
        {"preview": False, "result": {"_raw": xml(*one), "_time": ISO, "host": "ws-01"}} for one in SYSMON
    ),
    "Splunk's REST answer": json.dumps({"preview": False, "fields": [{"name": "Image"}], "results": FLAT}),
    "Splunk's XML": splunk_xml(FLAT),
    "Splunk's raw events, XML": "\n".join(xml(*one) for one in SYSMON),
    "Splunk's raw events, classic": "\n".join(classic(n, CHANNEL, message(data)) for n, data in SYSMON),
    "Splunk's _raw of Falcon": table(
        [{"_time": ISO, "host": "forwarder", "_raw": json.dumps(one | {"timestamp": ISO})} for one in FALCON]
    ),
    "Splunk's fields of Defender's stream": table(
        [
            {"_time": ISO} | under("properties.", one | {"DeviceId": "ab", "Timestamp": ISO})
            for one in DEFENDER
        ]
    ),
    "Kibana's CSV as it is displayed": table(
        [
            dict.fromkeys(ECS[0] | ECS[2], "-")
            | {name: f"{value:,}" if isinstance(value, int) else value for name, value in one.items()}
            | {"@timestamp": "Apr 19, 2024 @ 09:00:21.000"}
            for one in ECS
        ]
    ),
    "Kibana's CSV of keywords": table(
        [{name + ".keyword" * (name != "@timestamp"): value for name, value in one.items()} for one in ECS]
    ),
    "Elasticsearch's answer": json.dumps(
        {"took": 1, "hits": {"hits": [{"_source": nested(r)} for r in ECS]}}
    ),
    "Elasticsearch's fields": lines(
        {"_index": "logs", "_id": "a", "fields": {name: [value] for name, value in one.items()}}
        for one in ECS
    ),
    "ES|QL's answer": json.dumps(
        {
            "columns": [{"name": name, "type": "keyword"} for name in ECS[0] | ECS[2]],
            "values": [[one.get(name) for name in ECS[0] | ECS[2]] for one in ECS],
        }
    ),
    "Defender's API": json.dumps({"Schema": [], "Results": [{"Timestamp": ISO} | one for one in DEFENDER]}),
    "Defender's portal": "\ufeff" + table([{"Timestamp": "Apr 19, 2024 9:00:21 AM"} | r for r in DEFENDER]),
    "Defender's timeline": table(
        [
            {"Event Time": ISO[:-1], "Machine Id": "ab", "Computer Name": "ws-01"}
            | {"".join(" " * c.isupper() + c for c in name).strip(): one[name] for name in one}
            for one in DEFENDER
        ]
    ),
    "Defender in Sentinel": table(
        [{"TimeGenerated [UTC]": "4/19/2024, 9:00:21.000 AM"} | r for r in DEFENDER]
    ),
    "Sentinel's Event table": table(
        [
            {"TimeGenerated [UTC]": ISO, "Source": PROVIDER, "EventLog": CHANNEL, "Computer": "ws-01"}
            | {"EventData": f"<DataItem><EventData>{event_data(data)}</EventData></DataItem>"}
            | {"EventID": number, "RenderedDescription": "Process Create"}
            for number, data in SYSMON
        ]
    ),
    "Sentinel's WindowsEvent table": table(
        [
            {"TimeGenerated": ISO, "Provider": PROVIDER, "Channel": CHANNEL, "Computer": "ws-01"}
            | {"EventID": number, "EventData": json.dumps(data)}
            for number, data in SYSMON
        ]
    ),
    "Falcon in LogScale": table(
        [
            {"@timestamp": EPOCH * 1000} | {"#" * (k == "event_simpleName") + k: v for k, v in one.items()}
            for one in FALCON
        ]
    ),
    "Falcon's hash column first": table(
        [
            {"#event_simpleName": one["event_simpleName"], "#repo": "base", "timestamp": ISO} | one
            for one in FALCON
        ]
    ),
    "Falcon's replicator, packed": gzip.compress(
        lines(one | {"timestamp": str(EPOCH * 1000)} for one in FALCON).encode()
    ),
    "SentinelOne, nested": lines(map(nested, SENTINELONE)),
    "SentinelOne's query answer": json.dumps(
        {"status": "success", "matches": [{"timestamp": "1", "attributes": one} for one in SENTINELONE]}
    ),
    "Carbon Black's forwarder": lines(
        one | {"device_name": "EX\\ws-01", "device_timestamp": "2024-04-19 09:00:21.0000000 +0000 UTC"}
        for one in [
            *starts(
                "childproc_guid childproc_pid childproc_name target_cmdline "
                "process_guid process_pid process_path",
                type="endpoint.event.procstart",
            ),
            {"type": "endpoint.event.netconn", "process_guid": "9002", "process_path": SHELL}
            | {"remote_ip": PEER, "remote_port": 8443, "netconn_inbound": False},
        ]
    ),
    "Wazuh's indexer": json.dumps({"hits": {"hits": [{"_source": nested(one)} for one in WAZUH]}}, indent=2),
    "Wazuh's dashboard": table([{"_index": "wazuh"} | under("_source.", one) for one in WAZUH]),
    "Velociraptor's CSV": table([{k: json.dumps(v) for k, v in one.items()} for one in VELOCIRAPTOR]),
    "Velociraptor's collection": packed(
        {
            "results/Evtx.json": lines(VELOCIRAPTOR),
            "results/Evtx.json.index": bytes(24),
            "log.json": '{"a":1}',
        }
    ),
    "Event Viewer's German CSV": viewer((PROVIDER, number, message(data)) for number, data in SYSMON),
    "Event Viewer's text": viewer(((PROVIDER, number, message(data)) for number, data in SYSMON), "\t"),
    "Event Viewer's XML, with display text": '<?xml version="1.0"?>\r\n<Events>{}</Events>'.format(
        "".join(
            xml(
                number,
                data,
                more=f"<RenderingInfo><Message>{escape(message(data))}</Message></RenderingInfo>",
            )
            for number, data in SYSMON
        )
    ),
    "wevtutil's text": "".join(
        f"Event[{at}]:\r\n  Log Name: {CHANNEL}\r\n  Source: {PROVIDER}\r\n  Date: {ISO}\r\n"
        f"  Event ID: {number}\r\n  Computer: ws-01\r\n  Description: \r\n{message(data)}\r\n\r\n"
        for at, (number, data) in enumerate(SYSMON)
    ),
    "Get-WinEvent's JSON": json.dumps(
        [
            {"Id": number, "ProviderName": PROVIDER, "LogName": CHANNEL, "ProcessId": 2044}
            | {"MachineName": "ws-01", "TimeCreated": f"/Date({EPOCH}000)/", "Message": message(data)}
            for number, data in SYSMON
        ],
        indent=4,
    ).encode("utf-16"),
    "NXLog's JSON through syslog": "".join(
        f"<14>Apr 19 09:00:21 ws-01 Sysmon[2044]: {lines([r])}" for r in FLAT
    ),
    "key=value": "".join(
        " ".join(f"{name}={json.dumps(value)}" for name, value in one.items()) + "\n" for one in FLAT
    ),
    "Sysmon for Linux in the journal": lines(
        {"__REALTIME_TIMESTAMP": f"{EPOCH}000000", "_HOSTNAME": "ws-01", "_PID": "7", "_EXE": "/opt/sysmon"}
        | {"_CMDLINE": "/opt/sysmon -i", "MESSAGE": xml(*one, "Linux-Sysmon", "Linux-Sysmon/Operational")}
        for one in SYSMON
    ),
}
STARTS_ALONE = {
    "Event Viewer's German 4688": viewer((AUDITING, 4688, german_4688(row)) for row in STARTS),
    "Splunk's German 4688": table(
        [{"_time": ISO, "_raw": classic(4688, "Security", german_4688(row))} for row in STARTS]
    ),
    "Splunk's data model": table(
        starts(
            "Processes.process_guid Processes.process_id Processes.process_path Processes.process "
            "Processes.parent_process_guid Processes.parent_process_id Processes.parent_process_path",
            **{"_time": ISO, "Processes.dest": "ws-01"},
        )
    ),
    "Carbon Black's search API": json.dumps(
        {
            "results": [
                one | {name: [one[name]] for name in ("process_pid", "process_cmdline")}
                for one in starts(
                    "process_guid process_pid process_name process_cmdline "
                    "parent_guid parent_pid parent_name",
                    device_name="ws-01",
                    process_start_time=ISO,
                )
            ]
        }
    ),
    "Carbon Black EDR's process search": table(
        starts("unique_id process_pid path cmdline parent_unique_id parent_pid", start=ISO, hostname="ws-01")
    ),
    "osqueryi's JSON": json.dumps(OSQUERY, indent=2),
    "osqueryi's CSV": table(OSQUERY, "|"),
    "osquery's snapshot": lines([{"snapshot": OSQUERY, "action": "snapshot", "hostIdentifier": "ws-01"}]),
    "osquery's batch": lines([{"diffResults": {"added": OSQUERY, "removed": []}, "hostIdentifier": "ws-01"}]),
    "osquery through Wazuh": lines(
        {"timestamp": ISO, "agent": {"name": "ws-01"}, "location": "osquery"}
        | {"data": {"osquery": {"hostIdentifier": "ws-01", "action": "added", "columns": one}}}
        for one in OSQUERY
    ),
    "osquery through Filebeat": lines(
        {
            "@timestamp": ISO,
            "host": {"name": "ws-01"},
            "osquery": {"result": {"action": "added", "columns": r}},
        }
        for r in OSQUERY
    ),
    "Osquery Manager": table(
        [{"@timestamp": ISO, "host.name": "ws-01"} | under("osquery.", r) for r in OSQUERY]
    ),
}
EXPORTS = WITH_CONNECTION | STARTS_ALONE


@pytest.mark.parametrize("route", EXPORTS)
def test_each_route_gives_the_story(tmp_path, route):
    content = EXPORTS[route]
    (tmp_path / "ws-01").write_bytes(content if isinstance(content, bytes) else content.encode())
    behaviours = read_hosts(tmp_path / "ws-01")
    batch, shell = behaviours.processes.sort("pid").iter_rows(named=True)
    assert [(one["host"], one["pid"], one["program"], one["command_line"]) for one in (batch, shell)] == [
        ("ws-01", *row[1:4]) for row in STARTS
    ]
    assert (shell["parent_id"], shell["parent_program"]) == (batch["process_id"], CMD)
    assert shell["first_seen"] == datetime.fromtimestamp(EPOCH, UTC)
    ends = behaviours.describe(shell["behaviour"]).get("netflow", [])
    assert sorted(ends) == [PEER, "8443"] * (route in WITH_CONNECTION)
    assert not [notice for notice in behaviours.notices if not notice.startswith("Skipped ws-01/")]
