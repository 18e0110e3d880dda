"""Finding, reading and handing over behaviours, in Chromium."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from crosshunt.detectors.evidence import PARTS
from crosshunt.explain.findings import explain
from crosshunt.records.behaviours import MATCHES, Behaviours
from crosshunt.triage import hosts
from crosshunt.triage.hosts import HostListing
from crosshunt.triage.review import Review


def programs(hunter):
    return [title.split()[0].lower() for title in hunter.listed]


def test_text_from_logs_and_from_a_model_stays_text(hunter, publish, host_review, office):
    hunter.open(publish(host_review()))
    assert "Written by a language model (small)" in hunter.text("detail .model")
    assert office.markup in hunter.text("detail .model")
    assert hunter.ask(search="onerror").text("detail pre") == f"a {office.markup} <U+202E>txt.exe"
    assert hunter.page.locator("img").count() == 0
    assert hunter.page.evaluate("window.ran") is None


def test_search_finds_any_process_by_its_command_pid_or_time(hunter, publish, host_review, office):
    hunter.open(publish(host_review()))
    assert programs(hunter.ask(search="DownloadString")) == ["powershell.exe"]  # only in the encoded argument
    assert programs(hunter.ask(search="-nop hidden !winword !nltest !comsvcs")) == ["whoami.exe"]
    assert programs(hunter.ask(search="", technique="T1482")) == ["nltest.exe"]

    explained = [item.row for item in office.findings.items]
    process = (
        office.target.processes.filter(~pl.col("behaviour").is_in(explained))
        .drop_nulls("command_line")
        .row(-1, named=True)
    )
    own_id = office.target.behaviour_ids[process["behaviour"]]
    for words in (process["command_line"], str(process["pid"]), f"{process['first_seen']:%Y-%m-%d %H:%M:%S}"):
        assert own_id in hunter.ask(technique="", search=words).ids
    assert process["process_id"] in hunter.click(f"li[data-id={own_id}]").text("detail")
    minutes = process["first_seen"].strftime("%M:%S")
    assert own_id not in hunter.ask(search=f"{process['process_id']} {minutes}").ids
    assert f"among all {len(office.target.processes)} processes" in hunter.ask(search="no-such-word").text(
        "detail"
    )


def test_a_host_and_an_hour_give_that_hosts_processes_in_that_hour(hunter, publish, host_review, office):
    processes = office.target.processes
    host = processes["host"].value_counts(sort=True)["host"][0]
    start = processes.filter(host=host)["first_seen"].dt.truncate("1h").mode().min()
    wanted = processes.filter(pl.col("first_seen").dt.truncate("1h") == start, host=host)
    hunter.open(publish(host_review()))
    assert len(hunter.texts("#triage-host option")) == processes["host"].n_unique() + 1 > 51

    hunter.ask(host=host, since=f"{start:%Y-%m-%d %H:%M}", until=f"{start.hour + 1}:00")
    assert set(hunter.ids) == set(office.target.behaviour_ids.gather(wanted["behaviour"]))
    widespread = wanted.sort(pl.Series(office.target.counts).gather(wanted["behaviour"]))["behaviour"][-1]
    shown = hunter.click(f"li[data-id={office.target.behaviour_ids[widespread]}]").table()
    assert {row["Process"] for row in shown} == set(wanted.filter(behaviour=widespread)["process_id"])
    assert len(shown) < office.target.counts[widespread]
    assert len(hunter.click("li.everything").table()) == len(wanted)
    assert "Write a time as" in hunter.ask(since="3 March").text("lack")


def test_times_stand_in_the_list_the_heading_and_the_tree(hunter, publish, host_review, office):
    hunter.open(publish(host_review())).press("j")
    start = office.target.processes.filter(process_id=office.attackers[1])["first_seen"][0]
    for place in ("list [aria-current=true]", "detail .facts"):
        assert f"{start:%Y-%m-%d %H:%M:%S}" in hunter.text(place)
    assert f"{start:%H:%M:%S}" in hunter.text("detail .tree .self")
    members = [text.split()[0].lower().removesuffix(".exe") for text in hunter.texts(".tree code")]
    assert members == ["explorer", "winword", "powershell", "whoami", "nltest", "rundll32"]

    assert hunter.click(".tree button:has-text('nltest')").text("detail .sentence").startswith("nltest.exe")
    hunter.page.go_back()
    hunter.page.wait_for_selector("#triage-detail .sentence:text-matches('^powershell')")
    near = {row["Command"].split(".")[0] for row in hunter.click("#triage-detail .period").table()}
    assert {"powershell", "whoami"} <= near
    assert hunter.page.input_value("#triage-since") == f"{start - timedelta(minutes=5):%Y-%m-%d %H:%M:%S}"
    hunter.click("#triage-clear").page.click("#triage-timeline", position={"x": 2, "y": 50})
    assert programs(hunter.settle()) == ["a"]
    assert hunter.page.input_value("#triage-since") == "2025-03-03 07:00:00"


def test_one_finding_goes_to_a_colleague_as_a_link_or_as_text(hunters, publish, host_review):
    hunter, colleague = hunters
    hunter.open(publish(host_review())).ask(search="nltest")
    text = hunter.press("c").clipboard()
    assert all(
        part in text for part in (hunter.ids[0], "/domain_trusts", "T1482", "2025-03-03", "sysmon.json")
    )
    assert "onerror" not in text
    link = hunter.ask(search="whoami /all -nop").click("text=Copy link").clipboard()
    assert "token" not in link
    assert colleague.open(link).text("detail .sentence").startswith("whoami.exe")


def test_words_acts_and_rules_are_shown(hunter, write_report, office):
    process = office.target.processes["process_id"].index_of(office.attackers[0])
    rule = {"title": "Odd Macro", "level": "high", "author": "A. Author", "false_positives": "Templates"}
    match = rule | {"process": process, "fields": "Image: winword", "builtin": False, "techniques": []}
    others = [match | {"title": f"Other {n}", "level": "low", "rule_id": str(n)} for n in range(8)]
    target = replace(office.target, matches=pl.DataFrame([match | {"rule_id": "a"}, *others], MATCHES))
    findings = explain(target, office.evidence, PARTS, top=3)
    first = findings.items[0]
    first.words, first.acts = ["invoice"], ["read the memory of lsass.exe"]
    hunter.open(write_report(Review([HostListing(target, office.evidence, findings)])))
    assert hunter.texts("#triage-detail mark") == ["invoice"]
    assert all(text in hunter.text("detail") for text in (*rule.values(), "Image: winword", *first.acts))
    assert "4 more rules" in hunter.text("detail")
    assert "Other 7 by A. Author\nImage: winword" in hunter.press("c").clipboard()
    assert hunter.ask(search="odd macro").ids == [first.behaviour_id]


def test_every_row_can_be_reached_and_is_printed(hunter, write_report, office):
    findings = explain(office.target, office.evidence, PARTS, top=130)
    ids = [item.behaviour_id for item in findings.items]
    assert len(ids) == 130
    hunter.open(write_report(Review([HostListing(office.target, office.evidence, findings)])))
    hunter.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert hunter.ids == ids
    hunter.page.evaluate("dispatchEvent(new Event('afterprint'))")
    hunter.page.locator("#triage-list").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    hunter.page.wait_for_selector(f"li[data-id={ids[-1]}]")
    assert hunter.ids == ids


def test_a_file_too_small_for_the_logs_says_so_and_keeps_each_host_and_hour(
    hunter, write_report, monkeypatch
):
    monkeypatch.setattr(hosts, "HELD", 3000)
    kinds, number = 300, pl.int_range(100_000)
    pairs = pl.DataFrame(
        {"process": range(kinds), "view": "exec", "name": [f"/bin/p{n}" for n in range(kinds)]}
    )
    target = Behaviours.from_pairs(pl.DataFrame({"process_id": range(kinds)}), pairs)
    target.processes = pl.select(
        process_id=number.cast(pl.String),
        behaviour=(number % kinds).cast(pl.UInt32),
        parent_id=(number // 1000).cast(pl.String),  # the first is its own parent
        host=(number % 7).cast(pl.String),
        first_seen=datetime(2025, 3, 3, tzinfo=UTC) + pl.duration(milliseconds=200 * number),
    )
    score = -np.arange(kinds, dtype=float)
    evidence = pl.DataFrame({"score": score, "rarity": score})
    listing = HostListing(target, evidence, explain(target, evidence, {"rarity": "it is rare"}, top=30))
    path = write_report(Review([listing]))
    assert path.stat().st_size < 300_000
    assert "30 of 300 behaviours" in hunter.open(path).text("status")
    assert "holds only 3,000 of the 100,000 processes" in hunter.ask(search="99999").text("lack")
    assert hunter.ask(search="", host="6", since="04:00", until="05:00").ids[:30] == list(
        target.behaviour_ids[:30]
    )
