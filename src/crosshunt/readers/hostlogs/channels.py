"""What the events of Windows' other channels mean, as `channels.toml` describes them."""

import html
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from crosshunt.readers.hostlogs.events import each_distinct, integer
from crosshunt.records.host_events import NATIVE

PARTS_HELD = 2000  # of scripts that are not yet whole. Each has up to 32 kB.
_PART_FIELDS = ["ScriptBlockId", "MessageNumber", "MessageTotal", "ScriptBlockText"]
_SCRIPT, _NUMBER, _TOTAL, _TEXT = (NATIVE + name for name in _PART_FIELDS)
_FIELD = re.compile(r"\{([^{}]+)\}")
_TEXTS = ("object", "detail", "user", "pid", "program", "subject")


@cache
def _known() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("channels.toml").read_text(encoding="utf-8"))


def native_fields() -> set[str]:
    """The records' own fields that reading them takes."""
    entries = [_known()["defaults"], *_known()["actors"], *_known()["events"]]
    texts = " ".join(text for entry in entries for column in _TEXTS for text in entry.get(column, []))
    named = {name for names in _FIELD.findall(texts) for name in names.split("|")}
    tested = {name for entry in entries for test in ("when", "unless") for name in entry.get(test, {})}
    return (named | tested | set(_PART_FIELDS)) - {"EventID"}


def with_true_channels(events: pl.DataFrame) -> pl.DataFrame:
    """Where an export names the provider, its channel."""
    return events.with_columns(pl.col("channel").replace(_known()["providers"]))


def interpret(records: pl.DataFrame) -> pl.DataFrame:
    """Records of no process's own events, with what is known of them. `event` stays null for most."""
    kinds = set(records.select("channel", "event_id").unique().rows())
    text = partial(_text, records.columns)
    defaults = _known()["defaults"]
    records = records.with_columns(
        user=pl.coalesce("user", text(defaults["user"])), subject=text(defaults["subject"])
    )
    for entry in (*_known()["actors"], *_known()["events"]):
        ids = entry.get("ids")
        if not any(channel in entry["channels"] and (not ids or number in ids) for channel, number in kinds):
            continue
        applies = pl.all_horizontal(
            pl.col("channel").is_in(entry["channels"]),
            pl.col("event_id").is_in(ids) if ids else True,
            *_tests(records.columns, entry.get("when", {})),
            ~pl.all_horizontal(_tests(records.columns, entry["unless"])) if "unless" in entry else True,
        )
        at = records.select(applies).to_series().arg_true()
        said = {column: text(entry[column]) for column in _TEXTS if column in entry}
        if "event" in entry:
            said["event"] = pl.lit(entry["event"])
        if "pid" in entry:
            said["pid"] = integer(said["pid"]).replace(0, None)
        own = records[at].with_columns(**said)
        if "pick" in entry:
            own = own.with_columns(each_distinct(own["detail"], partial(_picked, entry["pick"])))
        records = records.with_columns(records[column].scatter(at, own[column]) for column in said)
    return records


def _field(columns: Sequence[str], name: str) -> pl.Expr:
    if name == "EventID":
        return pl.col("event_id").cast(pl.String)
    if NATIVE + name not in columns:
        return pl.lit(None, pl.String)
    return pl.when(~pl.col(NATIVE + name).is_in(["", "-"])).then(NATIVE + name)


def _tests(columns: Sequence[str], patterns: Mapping[str, str]) -> Iterator[pl.Expr]:
    return (
        _field(columns, name).str.contains(f"(?i){pattern}").fill_null(False)
        for name, pattern in patterns.items()
    )


def _text(columns: Sequence[str], templates: Sequence[str]) -> pl.Expr:
    def worded(name: str) -> pl.Expr:
        words = _known()["words"].get(name)
        return _field(columns, name).replace(words) if words else _field(columns, name)

    def filled(template: str) -> pl.Expr:
        parts = enumerate(_FIELD.split(template))
        return pl.concat_str(
            pl.coalesce(map(worded, part.split("|"))) if at % 2 else pl.lit(part)
            for at, part in parts
            if part
        )

    return pl.coalesce(map(filled, templates))


def _picked(pattern: str, text: str) -> str | None:
    found = pl.Series([text]).str.extract_all(f"(?s){pattern}").explode().str.extract(f"(?s){pattern}")
    return html.unescape(" ".join(found.drop_nulls())) or None


class Scripts:
    """PowerShell logs a long script in parts. They are held until it is whole, and then gain a row for it.

    The parts and that row share a `script`, and that row `is_joined`.
    """

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []

    def joined(self, records: pl.DataFrame) -> pl.DataFrame:
        """The records, less parts that must wait, and with the scripts that are now whole."""
        if not {_SCRIPT, _NUMBER, _TOTAL, _TEXT} <= set(records.columns):
            return records
        is_part = pl.all_horizontal(
            integer(pl.col(_TOTAL)) > 1, pl.col(_SCRIPT, _TEXT).is_not_null()
        ).fill_null(False)
        if (parts := records.filter(is_part)).is_empty():
            return records
        parts = parts.with_columns(script=pl.struct("host", _SCRIPT).hash())
        parts = pl.concat([*self._held, parts], how="diagonal")
        whole = (pl.col(_NUMBER).n_unique() >= integer(pl.col(_TOTAL)).max()).over("script")
        stale = (~whole).cum_sum(reverse=True).max().over("script") > PARTS_HELD
        done = parts.select(whole | stale).to_series()
        self._held = [parts.filter(~done).with_columns(pl.col(pl.String) + "")]
        return pl.concat([records.filter(~is_part), _with_whole(parts.filter(done))], how="diagonal")

    def rest(self) -> Iterator[pl.DataFrame]:
        """The scripts of which parts never came."""
        return (_with_whole(parts) for parts in self._held if len(parts))


def _with_whole(parts: pl.DataFrame) -> pl.DataFrame:
    ordered = parts.unique(["script", _NUMBER], keep="first").sort(integer(pl.col(_NUMBER)))
    whole = ordered.group_by("script").agg(pl.exclude(_TEXT).first(), pl.col(_TEXT).str.join(""))
    return pl.concat([parts, whole.with_columns(is_joined=True)], how="diagonal")
