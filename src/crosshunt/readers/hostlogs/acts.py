"""The notable acts among a batch of events, as `acts.toml` describes them."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

from crosshunt.readers.hostlogs.names import object_name, text_name

LONGEST_DETAIL = 4000
_PLACE = re.compile(
    r"te?mp|appdata|downloads|desktop|public|programdata|program files|system32|windows|users|home"
)


@dataclass(frozen=True)
class Act:
    """One table of `acts.toml`, which explains the fields."""

    kind: str
    events: Sequence[str]
    says: str
    object: str = ""
    detail: str = ""
    unless: str = ""
    unless_detail: str = ""
    unless_program: str = ""
    signed: bool | None = None
    own: bool | None = None
    named: str = "path"
    with_detail: bool = False

    def among(self, events: pl.DataFrame) -> pl.DataFrame:
        """The events that are this act. Each filter sees only what the one before it left."""
        events = events.filter(pl.col("event").is_in(self.events))
        if self.signed is not None:
            events = events.filter(signed=self.signed)
        for column, pattern, wanted in (
            ("object", self.object, True),
            ("detail", self.detail, True),
            ("object", self.unless, False),
            ("detail", self.unless_detail, False),
            ("program", self.unless_program, False),
        ):
            if pattern and len(events):
                events = events.filter(
                    events[column].str.contains(f"(?i){pattern}").fill_null(False) == wanted
                )
        if self.own is not None:
            same = pl.col("object").str.to_lowercase().eq_missing(pl.col("program").str.to_lowercase())
            events = events.filter(same == self.own)
        return events

    def name(self, acted_on: str | None, detail: str | None) -> str:
        """The attribute, which leaves out what changes from run to run."""
        path = object_name(acted_on or "")
        file = re.split(r"[\\/]", path)[-1]
        places = _PLACE.findall(path.removesuffix(file)) or ["elsewhere"]
        parts = {
            "path": path,
            "file": file,
            "place": f"{places[-1]} .{file.rpartition('.')[2]}",
            "stem": re.split(r"[^a-z]|[0-9a-f]{6}", path.lstrip("\\"))[0],
            "nothing": "",
        }
        rest = text_name(detail) if self.with_detail and detail else ""
        return " ".join(filter(None, [self.kind, parts[self.named], rest]))


@cache
def known_acts() -> dict[str, Act]:
    """By kind, most telling first."""
    tables = tomllib.loads(Path(__file__).with_name("acts.toml").read_text(encoding="utf-8"))
    return {kind: Act(kind, **fields) for kind, fields in tables.items()}


def notable_acts(events: pl.DataFrame) -> pl.DataFrame:
    """`key`, `name`, and the `object` and `detail` of one event, for each notable act of each process."""
    columns = ["key", "event", "program", "object", "detail", "signed"]
    events = pl.concat([events.select(columns), _renamed(events).select(columns)])
    present = set(events["event"].unique())
    found = [events.select("key", "object", "detail", name=pl.lit("")).clear()]
    for act in known_acts().values():
        if not present.isdisjoint(act.events) and len(own := act.among(events)):
            own = own.select("key", "object", "detail").unique(maintain_order=True)
            named = own.with_columns(name=pl.Series([act.name(*row[1:]) for row in own.iter_rows()]))
            found.append(named.unique(["key", "name"], keep="first"))
    # Appending nothing copies the text out of the buffer of its whole batch.
    return pl.concat(found).with_columns(
        pl.col("object") + "", pl.col("detail").str.head(LONGEST_DETAIL) + ""
    )


def _renamed(events: pl.DataFrame) -> pl.DataFrame:
    """The starts of programs whose file's name and original name do not start alike."""
    file, original = (
        pl.col(column).str.to_lowercase().str.extract(r"([^\\/]*)$").str.extract(r"^([^.]*?)\d*(\.|$)")
        for column in ("program", "original_name")
    )
    starts = events.filter("starts", pl.col("original_name").str.contains(r"\w"))
    return starts.filter(
        ~file.str.starts_with(original), (file == "") | ~original.str.starts_with(file)
    ).with_columns(event=pl.lit("RENAMED"), object="original_name")
