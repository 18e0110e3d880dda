"""Incidents on the page, in Chromium."""

from dataclasses import replace

import polars as pl
import pytest

from crosshunt.triage.review import Review


@pytest.fixture
def review(office, host_review):
    """The simulated attack, and two processes of common behaviours that are not among the explained."""
    target, review = office.target, host_review()
    processes = target.processes.with_columns(finding=target.behaviour_ids.gather(target.row_of))
    attack = processes.filter(pl.col("process_id").is_in(office.attackers)).sort("first_seen")
    common = processes.filter(
        pl.col("host").n_unique().over("behaviour") > 1,
        pl.col("host") != attack["host"][0],
        ~pl.col("behaviour").is_in([item.row for item in office.findings.items]),
    )
    common = common.unique("behaviour", keep="last", maintain_order=True)

    is_weak = pl.col("process_id") == office.attackers[0]
    weight = pl.when(is_weak).then(0.2).otherwise(1.0)

    def incident(name, own):
        story = own.select("host", "finding", "process_id", time="first_seen", command="command_line")
        return {
            "id": name,
            "score": float(len(own)),
            "tag": "new",
            "title": name,
            "hosts": own["host"].unique().to_list(),
            "first_seen": own["first_seen"].min(),
            "last_seen": own["first_seen"].max(),
            "processes": len(own),
            "flows": 0,
            "members": own["finding"].to_list(),
            "techniques": [],
            "notes": [office.markup],
            "story": story.with_columns(text=pl.lit(office.markup), weight=weight, folded=is_weak).to_dicts(),
        }

    incidents = [incident("attack", attack), incident("second", common[0]), incident("third", common[1])]
    return replace(review, incidents=lambda: incidents)


def test_a_step_of_the_story_opens_its_own_process(hunter, publish, review):
    (step,) = review.incidents()[1]["story"]
    assert hunter.open(publish(review)).ids == ["attack", "second", "third"]
    assert len(hunter.texts("#triage-detail .story li")) == 4
    assert len(hunter.click("text=Show all 5 steps").texts("#triage-detail .story li")) == 5
    assert hunter.page.evaluate("window.ran") is None

    hunter.press("j").click("#triage-detail .story li")
    assert step["host"] in hunter.text("detail .facts")
    assert hunter.texts("#triage-detail dd")[0] == step["process_id"]
    assert ".exe" in hunter.text("detail .sentence")
    assert hunter.click("text=incident 2").text("detail .sentence") == "second"


def test_filters_go_by_the_incidents_own_hosts_and_times(hunter, publish, review, office):
    attack, second, _ = incidents = review.incidents()
    target = office.target
    hosts = target.processes.filter(behaviour=target.behaviour_ids.index_of(second["members"][0]))["host"]
    elsewhere = min(set(hosts) - {host for incident in incidents for host in incident["hosts"]})
    hunter.open(publish(review))
    assert hunter.ask(host=elsewhere).ids == []
    assert hunter.ask(host=attack["hosts"][0]).ids == ["attack"]
    assert hunter.ask(host="", search="DownloadString").ids == ["attack"]
    assert hunter.ask(search="!nltest").ids == ["second", "third"]
    last = max(incidents, key=lambda incident: incident["last_seen"])
    assert hunter.ask(search="", since=f"{last['last_seen']:%Y-%m-%d %H:%M:%S}").ids == [last["id"]]


def test_a_verdict_falls_on_every_finding_and_moves_the_incident(hunter, serve, review, store):
    assert hunter.open(serve(review)).press("b").ids == ["second", "third", "attack"]
    assert set(store.read().filter(verdict="benign")["behaviour_id"]) == set(review.incidents()[0]["members"])
    assert hunter.press("ja").ids == ["third", "second", "attack"]
    assert hunter.press("uu").ids == ["attack", "second", "third"]


def test_confirming_an_incident_spares_its_bystanders(hunter, write_report, review):
    bystander, *suspects = review.incidents()[0]["members"]
    rows = hunter.open(write_report(review)).press("a").exported()
    assert [row["behaviour_id"] for row in rows] == suspects
    assert hunter.judged == {"attack": "attack"}
    assert bystander in hunter.click("button:has-text('Hosts')").ask(verdict="open").ids


def test_a_period_without_logs_has_a_page(hunter, publish):
    assert hunter.open(publish(Review([], incidents=list))).text("detail") == "There are no incidents."
