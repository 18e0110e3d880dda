import json

from crosshunt.readers.hostlogs import connections, read_host_logs


def test_a_process_keeps_its_first_connections_with_each_peer_in_any_order_of_records(tmp_path):
    def event(second, guid, initiated, source, destination):
        return {
            **{"Channel": "Microsoft-Windows-Sysmon/Operational", "EventID": 3, "Hostname": "a"},
            **{"UtcTime": f"2024-04-19 10:00:{second:02}.000", "ProcessGuid": guid, "Image": "C:\\a.exe"},
            **dict(zip(("SourceIp", "SourcePort"), source, strict=True)),
            **dict(zip(("DestinationIp", "DestinationPort"), destination, strict=True)),
            **{"Protocol": "tcp", "Initiated": initiated},
        }

    events = [event(at, "{1}", "true", ("10.0.0.5", 50000 + at), ("192.0.2.1", 443)) for at in range(50)]
    events.append(event(59, "{2}", "false", ("::ffff:10.0.0.6", 51000), ("10.0.0.5", 445)))
    (tmp_path / "log.json").write_text("\n".join(map(json.dumps, reversed(events))))
    target = read_host_logs(tmp_path)
    found = target.connections.with_columns(
        process=target.processes["process_id"].gather(target.connections["process"])
    )
    assert found.filter(process="{1}")["local_port"].to_list() == list(range(50000, 50000 + connections.KEPT))
    assert found.filter("inbound").drop("time").rows() == [
        ("{2}", True, "10.0.0.5", 445, "10.0.0.6", 51000, 445)
    ]
