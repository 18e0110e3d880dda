"""A small hunt in host logs and in flows, as a file and from a server, and a hunter at a browser."""

import csv
import json
from contextlib import ExitStack, contextmanager
from threading import Thread
from types import SimpleNamespace

import polars as pl
import pytest

from crosshunt.detectors.evidence import PARTS
from crosshunt.explain.findings import ModelReading, explain
from crosshunt.incidents.verdict_file import VerdictFile
from crosshunt.incidents.verdicts import on_behaviours, take_in
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.readers.labels import read_verdicts
from crosshunt.records.labels import VERDICTS
from crosshunt.reports.frame import Report
from crosshunt.simulate.hostlogs import write_sysmon
from crosshunt.triage.hosts import HostListing
from crosshunt.triage.local import local_server
from crosshunt.triage.page import triage_section
from crosshunt.triage.review import Review
from crosshunt.triage.server import triage_app

MARKUP = '</script><img src=x onerror="window.ran=1"><script>window.ran=1</script><!--'
FORMULA = "=1+1"


@pytest.fixture(scope="package")
def office(tmp_path_factory):
    """The five processes of the simulated attack come first, and then one whose every field is hostile."""
    folder = tmp_path_factory.mktemp("triage")
    attackers = write_sysmon(folder / "sysmon.json", 400, hosts=60, attack=True)
    odd = dict.fromkeys(["Hostname", "User", "ParentImage"], MARKUP) | {
        "ProcessGuid": FORMULA,
        "Image": "@a.exe",
        "EventID": 1,
        "UtcTime": "2025-03-03 07:00:00.000",
        "CommandLine": f"a {MARKUP} \u202etxt.exe",
    }
    (folder / "odd.json").write_text(json.dumps(odd))
    target = read_host_logs(folder)
    score = sum((9.0 - at) * target.count_among([one]) for at, one in enumerate([*attackers, FORMULA]))
    evidence = pl.DataFrame(dict.fromkeys(PARTS, 0 * score) | {"score": score, "rarity": score})
    findings = explain(target, evidence, PARTS, top=20)
    findings.items[0].model_reading = ModelReading("small", MARKUP, [])
    return SimpleNamespace(
        target=target,
        evidence=evidence,
        findings=findings,
        attackers=attackers,
        markup=MARKUP,
        formula=FORMULA,
    )


@pytest.fixture
def store(tmp_path):
    return VerdictFile(tmp_path / "verdicts.csv")


@pytest.fixture
def host_review(office, store):
    """What a run would give to review, once it has taken in an export."""

    def run(export=None):
        nothing = pl.DataFrame(schema=VERDICTS)
        store.add(take_in(store.read(), read_verdicts(export) if export else nothing, nothing, office.target))
        standing = on_behaviours(store.read(), office.target)
        return Review([HostListing(office.target, office.evidence, office.findings, standing)])

    return run


@pytest.fixture
def write_report(tmp_path):
    def write(review):
        path = tmp_path / f"report-{len(list(tmp_path.glob('report-*')))}.html"
        path.write_text(Report("Hunt", "", [triage_section(review)]).to_html(), encoding="utf-8")
        return path

    return write


@contextmanager
def _serving(app):
    server, listener = local_server(app, 0)
    thread = Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/token/"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve(write_report, store):
    with ExitStack() as servers:
        yield lambda review: servers.enter_context(
            _serving(triage_app(write_report(review), review, store, "token"))
        )


@pytest.fixture(params=["file", "server"])
def publish(request, write_report, serve):
    """The address of a review's page. What a test asks of it must hold with and without a server."""
    return serve if request.param == "server" else lambda review: write_report(review).as_uri()


class Hunter:
    """One tab."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def settle(self):
        self.page.bring_to_front()  # a tab behind another draws one frame a second
        self.page.wait_for_function(
            "() => document.querySelector('#triage:has(article > div):not(:has([aria-busy=true]))')"
        )
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self

    def open(self, address):
        self.page.goto(address if isinstance(address, str) else address.as_uri())
        return self.settle()

    def press(self, keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.settle()

    def click(self, selector):
        self.page.click(selector)
        return self.settle()

    def ask(self, **filters):
        for name, value in filters.items():
            if name in ("search", "since", "until"):
                self.page.fill(f"#triage-{name}", value)
                self.page.keyboard.press("Enter")
            else:
                self.page.select_option(f"#triage-{name}", value)
        return self.settle()

    def show_all(self):
        # In one step, since the list also grows by itself when its end comes into view.
        click = "buttons => buttons.map(button => button.click()).length"
        while self.settle().page.locator("#triage-list .more").evaluate_all(click):
            pass
        return self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def text(self, name):
        return self.page.inner_text(f"#triage-{name}")

    @property
    def listed(self):
        return self.texts("#triage-list .title")

    @property
    def ids(self):
        return self.page.locator("#triage-list li:has(.title)").evaluate_all(
            "rows => rows.map(row => row.dataset.id)"
        )

    @property
    def judged(self):
        rows = self.page.locator("#triage-list li:is(.attack, .benign)")
        return dict(rows.evaluate_all("rows => rows.map(row => [row.dataset.id, row.className])"))

    def table(self):
        header, *rows = (row.split("\t") for row in self.texts("#triage-detail tr"))
        return [dict(zip(header, row, strict=True)) for row in rows]

    def export(self):
        with self.page.expect_download() as download:
            self.page.click("#triage-export")
        assert download.value.suggested_filename == "verdicts.csv"
        path = self.folder / f"export-{len(list(self.folder.glob('export-*')))}.csv"
        download.value.save_as(path)
        return path

    def exported(self):
        with self.export().open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def clipboard(self):
        self.page.wait_for_selector("#triage-said:has-text('Copied')")
        return self.page.evaluate("navigator.clipboard.readText()")


@pytest.fixture(scope="package")
def _tabs(browser):
    """Starting a tab costs more than most tests, so they share two."""
    context = browser.new_context(
        viewport={"width": 1300, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(20_000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on(
        "request",
        lambda asked: asked.url.startswith(("file:", "http://127.0.0.1:")) or faults.append(asked.url),
    )
    yield [context.new_page(), context.new_page()], faults
    context.close()


@pytest.fixture
def hunters(_tabs, tmp_path, serve):
    """Two tabs, which must raise no error and ask no other machine for anything."""
    pages, faults = _tabs
    faults.clear()
    yield [Hunter(page, tmp_path) for page in pages]
    for page in pages:
        page.goto("about:blank")
    assert faults == []


@pytest.fixture
def hunter(hunters):
    return hunters[0]
