import csv
from datetime import UTC, datetime

import pandas as pd
import polars as pl

from crosshunt.records.spreadsheet import write_csv
from crosshunt.reports import charts
from crosshunt.reports.frame import Bars, Report, Section, Table

HOSTILE = '</script><img src=x onerror="document.title=1"><a href="https://example.com">link</a>'


def test_text_stays_text_in_a_page(browser, tmp_path):
    blocks = [
        HOSTILE,
        Table(pl.DataFrame({HOSTILE: [HOSTILE]})),
        charts.bars(["a"], {"b": [1]}, HOSTILE, wide=True),
        Bars(HOSTILE, [HOSTILE], {HOSTILE: [1], "b": [2]}),
    ]
    (tmp_path / "report.html").write_text(
        Report("Title", HOSTILE, [Section(HOSTILE, blocks)], [HOSTILE]).to_html()
    )
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("img, .figure text a").count() == 0
    assert page.locator("td").text_content() == page.locator(".gtitle").text_content() == HOSTILE


def test_bars_share_one_zero_and_need_no_script():
    bars = Bars("Scores", ["a", "b"], {"up": [3, 1], "down": [0, -1]})
    assert bars.rows == [
        ("a", 3, [("up", 3, 0.25, 0.75)]),
        ("b", 0, [("down", -1, 0, 0.25), ("up", 1, 0.25, 0.25)]),
    ]
    assert "<script" not in Report("Title", "", [Section("Scores", [bars])]).to_html()


def test_no_cell_runs_as_a_formula(tmp_path):
    cells = ["=1+1", " +cmd", "-2+3", "@SUM(A1)", "\tx", "-1", "a=b", None]
    write_csv(pl.DataFrame({"=name": cells, "number": -1.5}), tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        text, numbers = zip(*csv.reader(file), strict=True)
    assert text == ("'=name", "'=1+1", "' +cmd", "'-2+3", "'@SUM(A1)", "'\tx", "-1", "a=b", "")
    assert set(numbers[1:]) == {"-1.5"}


def test_times_in_a_csv_have_one_spelling(tmp_path):
    times = [datetime(2024, 1, 2, 3, 4, 5, fraction, UTC) for fraction in (0, 117582)]
    write_csv(pl.DataFrame({"time": times}), tmp_path / "table.csv")
    assert pd.to_datetime(pd.read_csv(tmp_path / "table.csv")["time"]).tolist() == times
