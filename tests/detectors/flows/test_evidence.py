from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from crosshunt import FlowDetector, find_contacts, find_incidents, read_flows

HOST, OTHER, EVIL, PROXY = "10.0.0.5", "10.0.0.6", "203.0.113.9", "10.0.0.8"


def words(sensor, count, letters):
    return ["".join(sensor.random.choice(list("bcdfghjklmnpqrstvwxz"), letters)) for _ in range(count)]


def test_a_beacon_is_followed_by_name_across_addresses(sensor):
    sensor.browse()
    seconds = sensor.every(120)
    sensor.visit(seconds, "cdn.evil.co.uk", [f"198.19.0.{n % 90 + 1}" for n in range(len(seconds))])
    found = sensor.alerts("name", "behaviour", "peers", "flows", "alert_id")
    assert found == [("cdn.evil.co.uk", "beaconing", 90, len(seconds), f"flow:{HOST}>cdn.evil.co.uk:443/tcp")]
    assert [(log.file, log.rows) for log in sensor.flows.name_logs] == [("dns.log", len(sensor.logs["dns"]))]
    del sensor.logs["dns"]
    (sensor.folder / "dns.log").unlink()
    assert sensor.alerts("peer") == []


@pytest.mark.parametrize("log", ["http", "ssl"])
def test_a_beacon_stands_apart_from_browsing_through_the_same_proxy(sensor, log):
    def request(name):
        http = {"trans_depth": 1, "method": "CONNECT", "host": f"{name}:443"}
        return http if log == "http" else {"server_name": name}

    browsing = np.sort(sensor.random.uniform(0, sensor.seconds, 900))
    sensor.call(browsing, PROXY, 3128, log=log, fields=lambda n: request(f"www.site{n % 200}.com"))
    seconds = sensor.every(240)
    sensor.call(seconds, PROXY, 3128, log=log, fields=request("evil.com"))
    sensor.visit(seconds + 0.2, "evil.com", EVIL, host=PROXY)
    assert sensor.alerts("host", "peer", "name") == [(HOST, PROXY, "evil.com")]


def test_a_peer_that_most_hosts_poll_is_no_alert_and_a_bare_address_outranks_a_name(sensor):
    for number in range(8):
        sensor.visit(sensor.every(300, 0), "check.vendor.com", "198.19.1.1", 80, host=f"10.0.0.{5 + number}")
    sensor.browse()
    sensor.visit(sensor.every(60, 0), "poll.small.com", "198.19.2.2")
    sensor.call(sensor.every(60, 0), EVIL)
    assert sensor.alerts("peer", "peer_hosts") == [(EVIL, 1), ("198.19.2.2", 1)]


def test_a_borrowed_name_does_not_make_a_peer_common(sensor):
    for number in range(8):
        sensor.visit(
            sensor.random.uniform(1, 9000, 4), "www.big.com", "198.19.1.1", host=f"10.0.0.{5 + number}"
        )
    sensor.browse()
    sensor.call(2000 + sensor.every(200, count=90), EVIL, log="ssl", fields={"server_name": "www.big.com"})
    assert sensor.alerts("peer", "name", "peer_hosts") == [(EVIL, "www.big.com", 1)]


def test_requests_inside_one_connection_are_calls_even_before_it_is_logged(sensor):
    requests = [
        {"ts": 1_704_096_100 + 5 * n, "trans_depth": n, "method": "GET", "host": EVIL} for n in range(40)
    ]
    sensor.browse()
    sensor.call([100], EVIL, 80, duration=200, log="http", fields=requests)
    assert "40 times, about every 5 s, inside open" in sensor.alerts("reason")[0][0]
    sensor.traffic.parts.pop()
    assert sensor.alerts("peer", "behaviour", "flows") == [(EVIL, "beaconing", 0)]


def test_calls_faster_than_a_burst_are_a_beacon(sensor):
    sensor.call(sensor.every(0.5, count=2000), EVIL)
    assert sensor.alerts("peer", "behaviour") == [(EVIL, "beaconing")]


def test_a_long_session_alerts_on_an_odd_port_and_is_last_seen_when_it_ends(sensor):
    sensor.call([10], EVIL, 4444, duration=12 * 3600)
    sensor.call([10], "198.19.1.1", 5228, duration=3 * 3600)
    ((peer, kind, first, last),) = sensor.alerts("peer", "behaviour", "first_seen", "last_seen")
    assert (peer, kind, last - first) == (EVIL, "long session", timedelta(hours=12))


def test_an_upload_is_large_for_its_host(sensor):
    for host, usual in ((HOST, 2_000), (OTHER, 20_000_000)):
        sensor.call(np.arange(20) * 500, sensor.traffic.outside(20), host=host, sent=usual, received=usual)
        sensor.call([50], f"203.0.113.{host[-1]}", host=host, sent=200_000_000)
    assert sensor.alerts("host", "behaviour") == [(HOST, "unusual volume")]


@pytest.mark.parametrize(("kind", "letters"), [("TXT", 12), ("A", 60)])
def test_a_tunnel_is_laid_to_the_client_and_not_to_its_resolver(sensor, kind, letters):
    names, seconds = [f"{word}.t.evil.com" for word in words(sensor, 300, letters)], np.arange(300) * 3.0
    sensor.ask(seconds, names, kind=kind)
    sensor.ask(seconds + 0.1, names, kind=kind, host="10.0.0.2", resolver="198.19.9.9")
    assert sensor.alerts("host", "name", "behaviour", "techniques") == [
        (HOST, "evil.com", "dns tunnel", "T1071.004")
    ]


def test_many_names_of_a_content_network_are_no_tunnel(sensor):
    for number, word in enumerate(words(sensor, 200, 40)):
        sensor.visit([sensor.random.uniform(1, 9000)], f"{word}.cdn.com", f"198.19.0.{number + 1}")
    assert sensor.alerts("name") == []


def test_with_no_dns_log_long_queries_show_a_tunnel(sensor):
    for host, sent in ((HOST, 220), (OTHER, 70)):
        seconds = sensor.random.uniform(0, 900, 900)
        sensor.call(seconds, "10.0.0.2", 53, host=host, protocol="udp", sent=sent, received=300)
    assert sensor.alerts("host", "behaviour") == [(HOST, "dns tunnel")]


def test_generated_domains_are_one_alert_that_names_the_live_one(sensor):
    sensor.browse()
    sensor.ask(np.arange(80) + 100, [f"{word}.net" for word in words(sensor, 80, 11)], code="NXDOMAIN")
    sensor.visit([190, 400], "qwrtzpsdfgh.net", EVIL)
    for ending in ("", ".corp.example.com", ".lan"):  # a browser's probes, and search domains
        sensor.ask(
            np.arange(80), [word + ending for word in words(sensor, 80, 9)], host=OTHER, code="NXDOMAIN"
        )
    assert sensor.alerts("host", "peer", "name", "behaviour") == [
        (HOST, EVIL, "qwrtzpsdfgh.net", "generated domains")
    ]


def test_domains_that_share_an_address_are_sunk_only_if_one_host_asks_for_many(sensor):
    names = [f"{word}.com" for word in words(sensor, 90, 8)]
    for host, asked in ((HOST, names[:15]), (OTHER, names[15:30]), ("10.0.0.7", names[30:])):
        sensor.ask(np.arange(len(asked)), asked, [EVIL] * len(asked), host=host)
    assert sensor.alerts("host", "behaviour") == [("10.0.0.7", "generated domains")]


def test_a_flow_to_a_resolver_does_not_take_the_name_of_another_lookup(sensor):
    sensor.ask([5], ["example.com"], resolver="198.19.9.9")
    sensor.call([900], "198.19.9.9", 53, protocol="udp")
    contacts = sensor.contacts()
    assert contacts.named(contacts.table)["name"].to_list() == ["example.com", None]


def test_a_storm_of_lookups_with_no_log_of_names_is_a_lead(sensor):
    for host, peers in ((HOST, 3), (OTHER, 200)):
        sensor.call(sensor.random.uniform(0, 170, 800), "10.0.0.2", 53, host=host, protocol="udp", sent=70)
        sensor.call(sensor.random.uniform(0, 170, peers), sensor.traffic.outside(peers), host=host)
    ((host, reason),) = sensor.hunt().leads["host", "reason"].rows()
    assert host == HOST and reason.startswith("Perhaps generated domains: made 800 lookups")


def test_a_move_to_a_workstation_alerts_but_the_use_of_a_server_does_not(sensor):
    for host in (HOST, OTHER, "10.0.0.7"):
        sensor.call([5], "198.19.1.1", host=host)
        sensor.call([9], "10.0.0.3", 445, host=host)
    sensor.call(sensor.every(600), "10.0.0.7", 445)  # a share in steady use
    for port in (445, 5985):
        sensor.call([900], OTHER, port)
    found = sensor.alerts("peer", "techniques", "alert_id")
    assert found == [(OTHER, "T1021.002 T1021.006", f"flow:{HOST}>{OTHER}:*")]


def test_ssh_to_a_workstation_is_a_lead_and_an_alert_from_a_suspect(sensor):
    sensor.call([5], "198.19.1.1", host=OTHER)
    sensor.call([900], OTHER, 22)
    assert sensor.hunt().leads["behaviour"].to_list() == ["lateral movement"]
    sensor.call(sensor.every(60), EVIL)
    assert set(sensor.alerts("peer")) == {(EVIL,), (OTHER,)}


def test_drawn_pauses_outrank_clockwork_and_a_second_victim_hides_neither(sensor):
    for host in (HOST, OTHER):
        sensor.call(sensor.every(300, 0.3), EVIL, host=host)
    sensor.call(sensor.every(300, 0), "198.19.1.1", host="10.0.0.7")
    sensor.traffic.parts = [part.with_columns(orig_ip_bytes=900) for part in sensor.traffic.parts]
    assert sensor.alerts("peer") == [(EVIL,), (EVIL,), ("198.19.1.1",)]


@pytest.mark.parametrize(("share", "alerts"), [("ADMIN$", 1), ("tools", 0)])
def test_a_program_on_an_administrative_share_alerts_even_on_a_server(sensor, share, alerts):
    sensor.call([5], "10.0.0.3", 88)
    opened = {"fuid": "F1", "action": "SMB::FILE_OPEN", "path": f"\\\\srv\\{share}", "name": "Run.EXE"}
    sensor.call([9], "10.0.0.3", 445, log="smb_files", fields=opened)
    assert ["put the program run.exe" in reason for (reason,) in sensor.alerts("reason")] == [True] * alerts


def test_a_source_retires_a_shared_peer_but_not_a_rare_one(new_sensor):
    source, target = new_sensor(), new_sensor()
    for number in range(10):
        source.call(source.every(60), f"198.19.0.{number + 1}", host=f"10.0.0.{20 + number}")
    source.traffic.port_scan(HOST, OTHER)
    labels = pl.DataFrame({"label": source.traffic.log()["label"] == "Malicious", "threat": ""}).cast(
        {"label": pl.Int8}
    )
    taught = FlowDetector().fit(source.contacts(), labels)
    target.call(target.every(60), EVIL)
    for number in range(3):
        target.call(target.every(20), "198.19.7.7", 9000, host=f"10.0.0.{10 + number}")
    alone = dict(target.alerts("peer", "score"))
    assert alone.keys() == {EVIL, "198.19.7.7"}
    assert target.alerts("peer", "score", detector=taught) == [(EVIL, alone[EVIL])]


def test_zeeks_own_marks_on_private_ranges_do_not_stop_the_guess_of_home(sensor):
    server = "64.225.56.1"
    sensor.traffic.server(server)
    sensor.traffic.port_scan("203.0.114.6", server)
    sensor.call([1], "10.1.1.1", host="10.1.1.2")
    local = {f"local_{end}": pl.col(f"id.{end}_h").str.starts_with("10.") for end in ("orig", "resp")}
    sensor.traffic.parts = [part.with_columns(**local) for part in sensor.traffic.parts]
    assert set(sensor.alerts("origin")) == {("outside",)}


def test_a_log_with_no_counts_has_no_failures(tmp_path):
    rows = [f"{1_700_000_000 + 7 * n},{HOST},198.19.0.{n + 1},443,tcp,OTH" for n in range(100)]
    (tmp_path / "a.csv").write_text("\n".join(["time,src_ip,dst_ip,dst_port,protocol,state", *rows]))
    assert find_contacts(read_flows(tmp_path)[0]).table["failed"].sum() == 0


def test_real_attacks_are_in_the_top_five_and_benign_captures_quiet(shared):
    for row in pl.read_csv(shared / "captures/truth.csv").fill_null("").iter_rows(named=True):
        flows = read_flows(shared / "captures" / row["capture"])[0]
        contacts = find_contacts(flows, home_networks=row["home_networks"].split())
        findings = find_incidents(contacts, FlowDetector().fit().score(contacts))
        if not row["attack"]:
            assert findings.alerts.is_empty(), row["capture"]
            continue
        top = findings.alert_flows(flows, contacts).join(findings.alerts.head(5), on="alert_id", how="semi")
        top = top.filter(pl.col("src_ip").is_in(row["host"].split("+")))
        assert {*top["dst_ip"], *top["name"]} & set(row["peer"].split("+")), row["capture"]
