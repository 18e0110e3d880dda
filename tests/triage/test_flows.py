"""Flow alerts and the traffic around them, in Chromium."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from crosshunt.explain import flow_excerpts
from crosshunt.pipeline_registry import JOBS
from crosshunt.pipelines.results import newest_review
from crosshunt.triage import flows

START = datetime(2025, 3, 3, 10, tzinfo=UTC)
BEACONS, BROWSED, FLOOD = 60, 45, 5000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each of many hosts has a beacon of its own. The first also browses, and floods for one minute."""
    rows = [
        (START + timedelta(seconds=120 * call + host), f"10.0.0.{host}", f"45.9.{host}.7", 4444, 1024 + call)
        for host in range(1, BEACONS + 1)
        for call in range(60)
    ]
    rows += [(START + timedelta(hours=3), "10.0.0.1", f"23.1.1.{n}", 443, 5000 + n) for n in range(BROWSED)]
    rows += [
        (START + timedelta(hours=1, milliseconds=n), "10.0.0.1", "23.9.9.9", 80, 9000 + n)
        for n in range(FLOOD)
    ]
    rows += [(START + timedelta(hours=4), "10.0.0.2", "23.1.1.1", 443, 5000)]
    folder = tmp_path_factory.mktemp("flows")
    table = pl.DataFrame(rows, ["time", "src_ip", "dst_ip", "dst_port", "src_port"], orient="row")
    sizes = {"bytes_out": 300, "bytes_in": 200, "packets_out": 5, "packets_in": 4}
    table.with_columns(protocol=pl.lit("tcp"), **sizes).write_csv(folder / "flows.csv")
    (folder / "known.csv").write_text("host,note\n10.9.9.9,mistyped\n")
    return folder


@pytest.fixture(scope="module")
def run(run_job, folder):
    return run_job("flow_transfer", target=folder / "flows.csv", allow_list=folder / "known.csv")


def reopened(run):
    from kedro.io import DataCatalog

    from crosshunt.settings import configuration

    catalog = DataCatalog.from_config(configuration(run.data_dir)["catalog"])
    return newest_review([JOBS[run.job]], catalog, run.data_dir)[1]


@pytest.fixture
def review(run):
    return reopened(run)


def test_a_click_on_a_host_shows_all_its_peers(hunter, publish, review, monkeypatch):
    monkeypatch.setattr(flows, "HELD", 400)
    hunter.open(publish(review)).ask(search="45.9.1.7").click("#triage-detail .facts button:not(.period)")
    rows = {row["Peer"]: row for row in hunter.table()}
    assert len(rows) == BROWSED + 2
    beacon = rows["45.9.1.7"]
    assert [beacon[name] for name in ("Port", "Flows", "Out", "First", "Last")] == [
        *("4444/tcp", "60", "18 kB", "2025-03-03 10:00:01", "11:58:01")
    ]
    assert hunter.click("th >> text=Flows").table()[0]["Peer"] == "23.9.9.9"
    assert len(hunter.ask(since="13:00").table()) == BROWSED


def test_of_a_partitioned_log_a_file_says_what_it_lacks_and_the_server_has_all(
    hunter, serve, run_job, folder, monkeypatch
):
    monkeypatch.setattr(flow_excerpts, "SAMPLED_FLOWS", 0)
    monkeypatch.setattr(flow_excerpts, "ALERT_CONTACTS", 2)
    run = run_job("flow_transfer", target=folder / "flows.csv", partition_rows=2000)
    hunter.open(run.path("report.html"))
    assert "60 flows" in hunter.text("list li[data-id*='45.9.2.7']")
    assert f"of the {BEACONS * 60 + BROWSED + FLOOD + 1:,} flows" in hunter.ask(search="23.1.1.7").text(
        "lack"
    )
    assert "Nothing matches" in hunter.text("detail")

    hunter.open(serve(reopened(run))).press("a").ask(host="10.0.0.1").click("li.everything")
    assert (
        hunter.text("detail .sentence")
        == f"10.0.0.1: {60 + BROWSED + FLOOD:,} flows with {BROWSED + 2} peers."
    )
    assert {row["Peer"]: row["Rank"] for row in hunter.table()}["45.9.1.7"]


def test_every_alert_is_listed_and_printed(hunter, run):
    ids = pl.read_csv(run.path("alerts.csv"))["alert_id"].to_list()
    assert len(ids) >= BEACONS
    assert hunter.open(run.path("report.html")).ids[: len(ids)] == ids
    hunter.page.emulate_media(media="print")
    cut = "boxes => boxes.filter(box => box.scrollHeight > box.clientHeight + 1).length"
    try:
        assert hunter.page.locator("#triage-list, #triage-list .said, .table").evaluate_all(cut) == 0
    finally:
        hunter.page.emulate_media(media="screen")

    hunter.click(".table a:text-is('10.0.0.2')")
    assert hunter.text("detail .sentence") == "10.0.0.2: 61 flows with 2 peers."


def test_bars_stand_over_their_own_time_and_a_flood_hides_none(hunter, write_report, review):
    hunter.open(write_report(review))
    bars = hunter.page.locator("#triage-timeline rect.count").evaluate_all(
        "bars => bars.map(bar => [bar.textContent, bar.x.baseVal.value, bar.height.baseVal.value])"
    )
    label = hunter.page.locator("#triage-timeline line:has(+ text)").evaluate_all(
        "lines => lines.map(line => [line.nextSibling.textContent, line.x1.baseVal.value])"
    )
    (flood,) = (bar for bar in bars if bar[0].startswith("2025-03-03 11:00:00"))
    assert flood[1] == dict(label)["2025-03-03 11:00"]
    assert flood[2] == max(height for *_, height in bars)
    assert bars[-1][0].endswith(": 1 flow")
    assert bars[-1][2] >= 4


def test_an_allow_list_row_that_matches_nothing_gets_a_notice(hunter, run):
    notice = hunter.open(run.path("report.html")).texts("header .notice")[0]
    assert "10.9.9.9" in notice
    assert "matches no flow" in notice
    assert notice in run.stdout


def test_a_served_verdict_on_an_alert_is_stored_and_moves_it(hunter, serve, review, store):
    before = hunter.open(serve(review)).ids
    assert hunter.press("b").ids == [*before[1:], before[0]]
    assert store.read().select("behaviour_id", "verdict").rows() == [(before[0], "benign")]
    assert hunter.press("u").ids == before
