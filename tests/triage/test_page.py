"""The triage page, in Chromium."""

import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crosshunt.explain.findings import ModelReading, explain
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.records.behaviours import Behaviours
from crosshunt.reports.frame import Report
from crosshunt.simulate.hostlogs import write_sysmon
from crosshunt.triage.page import triage_section

MARKUP = '</script><img src=x onerror="window.ran=1"><script>window.ran=1</script><!--'
FORMULA = "=1+1"


def write_page(path, target, score, reading=None):
    findings = explain(target, pl.DataFrame({"score": score, "rarity": score}), {"rarity": "it is rare"})
    findings.items[0].model_reading = reading
    path.write_text(Report("Hunt", "", [triage_section(findings, target)]).to_html(), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The five processes of the simulated attack come first, and then one whose every field is hostile."""
    folder = tmp_path_factory.mktemp("triage")
    attackers = write_sysmon(folder / "sysmon.json", 300, hosts=2, attack=True)
    fields = dict.fromkeys(["Hostname", "User", "ParentImage"], MARKUP) | {
        "ProcessGuid": FORMULA,
        "Image": "@a.exe",
    }
    odd = fields | {
        "EventID": 1,
        "UtcTime": "2025-03-03 07:00:00.000",
        "CommandLine": f"a {MARKUP} \u202etxt.exe",
    }
    (folder / "odd.json").write_text(json.dumps(odd))
    target = read_host_logs(folder)
    score = sum((9.0 - at) * target.count_among([one]) for at, one in enumerate([*attackers, FORMULA]))
    return write_page(folder / "report.html", target, score, ModelReading("small", MARKUP, [])), attackers


@pytest.fixture
def page(browser):
    """A page that must raise no error, and ask for nothing but its own file."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def listed(page):
    return page.locator("#triage-list li > code").all_inner_texts()


def exported(page, path):
    with page.expect_download() as download:
        page.click("#triage-export")
    assert download.value.suggested_filename == "verdicts.csv"
    download.value.save_as(path)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_text_from_logs_and_from_a_model_stays_text(page, report):
    page.goto(report[0].as_uri())
    assert "Written by a language model (small)" in page.inner_text("#triage-detail .model")
    assert MARKUP in page.inner_text("#triage-detail .model")
    page.fill("#triage-search", "onerror")
    assert page.inner_text("#triage-detail pre") == f"a {MARKUP} <U+202E>txt.exe"
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None


def test_keys_and_buttons_give_verdicts_that_outlast_a_reload(page, report, tmp_path):
    page.goto(report[0].as_uri())
    for key in "aabkujj":
        page.keyboard.press(key)
    page.click("#triage-detail button.attack")
    page.click("#triage-detail button.benign")
    page.locator("#triage-search").press_sequentially("ab")  # typing is not judging
    page.reload()
    rows = exported(page, tmp_path / "verdicts.csv")
    first, second, _, _, fifth = report[1]
    expected = [
        (first, "attack"),
        (second, "attack"),
        (fifth, "attack"),
        (f"'{FORMULA}", "benign"),
    ]
    assert [(row["process_id"], row["verdict"]) for row in rows] == expected
    assert rows[-1]["description"].startswith("'@a.exe was started by")


def test_search_filters_and_timeline_narrow_the_list(page, report):
    page.goto(report[0].as_uri())
    page.fill("#triage-search", "DownloadString")  # only in the encoded argument
    assert [title.split()[0] for title in listed(page)] == ["powershell.exe"]
    page.fill("#triage-search", "-nop hidden !winword !nltest !comsvcs")
    assert listed(page) == ["whoami.exe /all"]
    page.fill("#triage-search", "")
    page.select_option("#triage-technique", "T1482")
    assert listed(page) == ["nltest.exe /domain_trusts"]
    page.select_option("#triage-technique", "")
    page.select_option("#triage-host", index=1)
    assert len(listed(page)) == 1
    page.select_option("#triage-host", "")
    page.click("#triage-timeline", position={"x": 2, "y": 55})
    assert [title.split()[0] for title in listed(page)] == ["@a.exe"]
    page.click("#triage-period")
    page.select_option("#triage-verdict", "open")
    page.keyboard.press("k")
    before = listed(page)
    page.keyboard.press("b")
    assert listed(page)[:99] == before[:4] + before[5:]


def test_the_tree_leads_to_a_processs_relatives(page, report):
    page.goto(report[0].as_uri())
    page.keyboard.press("j")
    members = [text.split()[0].lower() for text in page.locator(".tree code").all_inner_texts()]
    assert members == [
        "explorer.exe",
        "winword.exe",
        "powershell.exe",
        "whoami.exe",
        "nltest.exe",
        "rundll32.exe",
    ]
    page.click(".tree button:has-text('nltest')")
    assert page.inner_text("#triage-detail .sentence").startswith("nltest.exe, started by powershell.exe")


def test_a_million_processes_make_a_small_page(page, tmp_path):
    kinds = 3000
    pairs = pl.DataFrame(
        {"process": range(kinds), "view": "exec", "name": [f"/bin/p{n}" for n in range(kinds)]}
    )
    few = Behaviours.from_pairs(pl.DataFrame({"process_id": range(kinds)}), pairs)
    number = pl.int_range(1_000_000)
    few.processes = pl.select(
        process_id=number.cast(pl.String),
        behaviour=(number % kinds).cast(pl.UInt32),
        parent_id=(number // 1000).cast(pl.String),  # the first is its own parent
        host=(number % 7).cast(pl.String),
        first_seen=(number * 10**5).cast(pl.Datetime("us", "UTC")),
    )
    path = write_page(tmp_path / "report.html", few, -np.arange(kinds, dtype=float))
    assert path.stat().st_size < 6e6
    page.goto(path.as_uri())
    assert "the top 1,000 of 3,000 behaviours of 1,000,000 processes" in page.inner_text("#triage-status")
    assert len(listed(page)) == 100
    assert "334 PROCESSES (8 SHOWN" in page.inner_text("#triage-detail")


def test_what_is_cleared_on_the_page_stays_cleared_in_tomorrows_logs(page, run_job, tmp_path):
    for day in (0, 1):
        write_sysmon(tmp_path / f"day{day}.json", 200, hosts=2, day=day, attack=True)
    today = run_job("transfer_p3", target=tmp_path / "day0.json")
    page.goto(today.path("report.html").as_uri())
    page.fill("#triage-search", "whoami /all -nop")
    page.click("#triage-detail button.benign")
    (cleared,) = exported(page, tmp_path / "verdicts.csv")

    tomorrow = run_job(
        "score_hosts",
        target=tmp_path / "day1.json",
        verdicts=tmp_path / "verdicts.csv",
        data_dir=today.data_dir,
    )
    last = pd.read_csv(tomorrow.path("ranking.csv")).iloc[-1]
    assert last["behaviour_id"] == cleared["behaviour_id"]
    assert last["process_id"] != cleared["process_id"]
    assert cleared["behaviour_id"] not in tomorrow.path("ecs.jsonl").read_text(encoding="utf-8")
    assert json.loads(tomorrow.path("navigator.json").read_text(encoding="utf-8"))["techniques"]
    page.goto(tomorrow.path("report.html").as_uri())
    page.select_option("#triage-verdict", "benign")
    assert listed(page) == ["whoami.exe /all"]
