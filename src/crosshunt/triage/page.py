"""The triage section of a report. However long the logs are, its size has a limit."""

import gzip
from base64 import b64encode
from uuid import uuid4

import orjson
import polars as pl
from markupsafe import Markup

from crosshunt.explain.techniques import NOTICE
from crosshunt.records.spreadsheet import FORMULA_START
from crosshunt.reports.frame import Section, render
from crosshunt.triage.review import Review, to_json, wanted_by

PACKED_FROM = 300_000  # bytes


def triage_section(review: Review) -> Section:
    """The lists to review."""
    incidents = review.ranked_incidents()
    lists = [listing.whole(wanted_by(incidents)) for listing in review.listings]
    data = {
        "lists": [one | {name: _packed(one[name]) for name in ("entries", "records")} for one in lists],
        "incidents": incidents,
        "formula": FORMULA_START,
        "key": uuid4().hex,  # verdicts that wait in the browser belong to this page alone
    }
    script = Markup(to_json(data).decode().replace("<", r"\u003c"))
    values = {"data": script, "notices": review.notices, "attack_notice": NOTICE}
    return Section("Triage", [render("triage.html", "crosshunt.triage", **values)])


def _packed(frame: pl.DataFrame) -> orjson.Fragment | str:
    columns = to_json(frame)
    if len(columns) < PACKED_FROM:
        return orjson.Fragment(columns)
    return b64encode(gzip.compress(columns, compresslevel=3)).decode()
