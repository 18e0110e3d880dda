"""Times as logs and spreadsheets spell them, turned into UTC."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import available_timezones

import numpy as np
import polars as pl
import pyarrow as pa

from crosshunt.errors import UserError

UTC_TIME = pl.Datetime("us", "UTC")

# Every spelling is cut into these parts by one of the date patterns followed by the clock pattern.
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_CLOCK = (
    r"(?:(?:t|[\s,_:@-]+)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?:\s*utc)?"
)
_EITHER_ORDER = r"(?P<first>\d{1,2})(?P<mark>[/.-])(?P<then>\d{1,2})[/.-](?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    rf"^{_WEEKDAY}{pattern}$"
    for pattern in (
        r"(?P<year>\d{4})[/.-](?P<month>\d{1,2})[/.-](?P<day>\d{1,2})" + _CLOCK,
        _EITHER_ORDER + _CLOCK,
        r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?[\s/-]+(?P<name>[a-z]{3})[a-z.]*[\s,/-]+(?P<year>\d{4}|\d\d)"
        + _CLOCK,
        r"(?P<name>[a-z]{3})[a-z.]*[\s-]+(?P<day>\d{1,2})(?:st|nd|rd|th)?[\s,-]+(?P<year>\d{4})" + _CLOCK,
        r"(?P<name>[a-z]{3})\s+(?P<day>\d{1,2})" + _CLOCK + r"\s+(?P<year>\d{4})",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)[t\s](?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?P<utc>z)?",
    )
]
_ROUNDED = r"^\d([.,]\d{1,7})?e\+(0?9|12|15|18)$"
_THOUSANDS = r"^(?P<whole>\d(?:(?:,\d{3}){3,}|(?:\.\d{3}){3,}|(?:['\s]+\d{3}){3,}))(?P<fraction>[.,]\d+)?$"
_MONTHS = {name: n for n, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
# What tools write, which Arrow parses many times faster than the patterns above.
_ISO = re.compile(r"\d{4}(?P<mark>[/-])\d\d[/-]\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(?P<zone>Z|[+-]\d\d:?\d\d)?")
_SHORTEST_ISO = 19
SPREADSHEET_DAYS, UNIX_EPOCH_DAY = (36526, 73051), 25569  # the years 2000 to 2099, as a spreadsheet counts


class AmbiguousDates(UserError):
    """Every date reads both day first and month first."""


def parse_times(
    column: pl.Series,
    timezone: str = "UTC",
    *,
    date_order: str | None = None,
    place: str = "The time column",
    spreadsheet: bool = False,
) -> pl.Series:
    """UTC times in microseconds, with null where a value is empty or is no time.

    Numbers count from the Unix epoch, in the unit that their size implies. `timezone` applies to times
    that name none. Dates such as 01/02/2024 follow `date_order` (`dmy`, `mdy`), or else the column's
    other dates; if nothing settles them, `AmbiguousDates` is raised, starting with `place`. With
    `spreadsheet`, a column of numbers that all lie in `SPREADSHEET_DAYS` counts days, not seconds.
    """
    check_timezone(timezone)
    if spreadsheet and are_spreadsheet_days(column.drop_nulls().head(1)) and are_spreadsheet_days(column):
        column = (
            ((_days(column) - UNIX_EPOCH_DAY) * 86_400_000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        )
    if column.dtype.is_numeric():
        return _from_epoch(column)
    if column.dtype.is_temporal():
        if getattr(column.dtype, "time_zone", None):
            return column.dt.convert_time_zone("UTC").cast(UTC_TIME)
        return _localised(column.cast(pl.Datetime("us")), timezone)
    text = column.cast(pl.String)
    times = _quickly(text, timezone)
    if times.null_count() and len(left := (times.is_null() & ~text.is_in(["", "-"])).arg_true()):
        times = times.scatter(left, _any_spelling(_tidy(text.gather(left)), timezone, date_order, place))
    return times.alias(column.name)


def with_year(column: pl.Series, written: float) -> pl.Series:
    """Give syslog's `Apr 19 09:03:00` the last year in which that month began before it was `written`."""
    last = datetime.fromtimestamp(written, UTC) + timedelta(days=1)  # its zone may be ahead
    years = {name: str(last.year - (month > last.month)) for name, month in _MONTHS.items()}
    month = column.str.extract(r"^([A-Za-z]{3}) +\d\d? \d\d:\d\d:[\d.]+$").str.to_lowercase()
    return (column + " " + month.replace_strict(years, default=None, return_dtype=pl.String)).fill_null(
        column
    )


def are_spreadsheet_days(column: pl.Series) -> bool:
    """Whether these times could all be a spreadsheet's count of days."""
    days = _days(column)
    return bool(days.count()) and days.is_between(*SPREADSHEET_DAYS).all()


def _days(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def date_order_of(columns: Iterable[pl.Series]) -> str | None:
    """The order that the first telling date implies. A streaming reader can pass all its batches."""
    for column in columns:
        parts = _tidy(column.cast(pl.String)).str.extract_groups(f"^{_WEEKDAY}{_EITHER_ORDER}(?:\\D|$)")
        first, then = (parts.struct[name].cast(pl.Int32) for name in ("first", "then"))
        day_first, month_first = (first > 12).any(), (then > 12).any()
        if day_first or month_first:
            return "dmy" if (first > 12).sum() >= (then > 12).sum() else "mdy"
        if (parts.struct["mark"] == ".").any():  # No locale writes the month first with dots.
            return "dmy"
    return None


def zone_of(column: str, timezone: str) -> str:
    """The zone of a column's times that name none: UTC if its name says so, as `UtcTime` does."""
    return "UTC" if re.search(r"(?<![a-zA-Z])utc|Utc|UTC", column) else timezone


def check_timezone(timezone: str) -> None:
    """Refuse a name that is not in the IANA database."""
    if timezone == "UTC":
        return
    try:
        pl.Series([0], dtype=UTC_TIME).dt.convert_time_zone(timezone)
    except pl.exceptions.PolarsError:
        near = sorted(zone for zone in available_timezones() if timezone.lower() in zone.lower())
        example = near[0] if near else "Europe/Prague"
        raise UserError(f"timezone: '{timezone}' is unknown. Give a name such as {example}.") from None


@dataclass(frozen=True)
class Period:
    """From `since`, included, to `until`, excluded. Either end may be open."""

    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def parse(
        cls, since: object = None, until: object = None, timezone: str = "UTC", date_order: str | None = None
    ) -> Period:
        """Read the parameters `since` and `until`, in any spelling that `parse_times` knows."""
        start, end = (_moment(*given, timezone, date_order) for given in (("since", since), ("until", until)))
        if start and end and start >= end:
            raise UserError(f"since ({since}) is not before until ({until}), so nothing would be read.")
        return cls(start, end)

    def __bool__(self) -> bool:
        return self.since is not None or self.until is not None

    def holds(self, times: pl.Series) -> pl.Series:
        """Which of these UTC times lie in the period. A missing time lies only in the open period."""
        inside = pl.repeat(True, len(times), eager=True)
        if self.since is not None:
            inside &= times >= self.since
        if self.until is not None:
            inside &= times < self.until
        return inside.fill_null(False)


def _moment(name: str, value: object, timezone: str, date_order: str | None) -> datetime | None:
    if value is None or value == "":
        return None
    text = value.isoformat() if isinstance(value, date) else str(value)
    if re.fullmatch(r"(19|20)\d\d([01]\d[0-3]\d)?", text):
        raise UserError(f"{name}: '{text}' could be a date or epoch seconds. Write it as 2024-04-19.")
    try:
        moment = parse_times(pl.Series([text]), timezone, date_order=date_order)[0]
    except AmbiguousDates:
        moment = None
    if moment is None:
        raise UserError(f"{name}: '{text}' is not one clear time. Write it as 2024-04-19T13:00:00.")
    return moment.astimezone(UTC)


def _tidy(text: pl.Series) -> pl.Series:
    """Windows PowerShell writes milliseconds as /Date(1713517200250)/."""
    return text.str.strip_chars().str.to_lowercase().str.strip_prefix("/date(").str.strip_suffix(")/")


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds up to the year 5138, and beyond that milliseconds, microseconds or nanoseconds."""
    seconds = numbers.cast(pl.Float64).to_numpy()
    if seconds.min(initial=0) >= 0 and seconds.max(initial=0) < 1e11:  # the usual case, ten times as quick
        return pl.Series(numbers.name, np.rint(seconds * 1e6).astype(np.int64)).cast(UTC_TIME)
    whole_numbers = numbers.dtype.is_integer()
    value = pl.first().cast(pl.Int64 if whole_numbers else pl.Float64, strict=False)
    micros = (
        pl.when(value < 0)
        .then(None)
        .when(value < 1e11)
        .then(value * 1_000_000)
        .when(value < 1e14)
        .then(value * 1000)
        .when(value < 1e17)
        .then(value)
        .when(value < 1e19)
        .then(value // 1000 if whole_numbers else value / 1000)
    )
    whole = micros.round().cast(pl.Int64, strict=False)
    return numbers.to_frame().select(whole.cast(UTC_TIME).alias(numbers.name)).to_series()


def _localised(times: pl.Series, timezone: str) -> pl.Series:
    """A repeated hour is read as its first pass, and a skipped one as if the clocks had not moved."""

    def in_zone(naive: pl.Series) -> pl.Series:
        zoned = naive.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC")

    if timezone == "UTC":
        return times.cast(UTC_TIME)
    result = in_zone(times)
    if result.null_count() > times.null_count():
        result = result.fill_null(in_zone(times.dt.offset_by("-1h")).dt.offset_by("1h"))
    return result


def _quickly(text: pl.Series, timezone: str) -> pl.Series:
    """The whole column in the spelling of its first value, if that is one that tools write."""
    sizes = text.str.len_bytes()
    first = text[(sizes > 1).arg_max() or 0] or "" if len(text) else ""
    if re.fullmatch(r"\d{1,13}(\.\d*)?", first):
        return _from_epoch(text.cast(pl.Float64, strict=False))
    if found := _ISO.fullmatch(first):
        whole = text.set(short, None) if (short := sizes < _SHORTEST_ISO).any() else text
        whole = whole.str.replace_all("/", "-", literal=True) if found["mark"] == "/" else whole
        with suppress(pa.ArrowInvalid):  # some value is spelt otherwise
            times = pl.Series(whole.to_arrow().cast(pa.timestamp("ns", found["zone"] and "UTC")))
            return (
                times.cast(UTC_TIME) if found["zone"] else _localised(times.cast(pl.Datetime("us")), timezone)
            )
    return pl.repeat(None, len(text), dtype=UTC_TIME, eager=True)


def _any_spelling(text: pl.Series, timezone: str, date_order: str | None, place: str) -> pl.Series:
    if len(text) > 1 and text.str.contains(_ROUNDED).all():
        raise UserError(
            f"{place}: a spreadsheet rounded the times to numbers like {text[0].upper()}, which lose the "
            "seconds. Use the original file."
        )
    # Fourteen digits from 19 or 20 on are a date and a clock: as milliseconds they lie after the year 2570.
    text = text.str.replace(r"^((?:19|20)\d{6})(\d{6})$", "${1}t${2}")
    if text.str.contains(_THOUSANDS).any():
        parts = text.str.extract_groups(_THOUSANDS).struct.unnest()
        text = (parts["whole"].str.replace_all(r"\D", "") + parts["fraction"].fill_null("")).fill_null(text)
    times = _from_epoch(text.cast(pl.Int64, strict=False))
    times = times.fill_null(_from_epoch(text.str.replace(",", ".").cast(pl.Float64, strict=False)))
    for spelling in _SPELLINGS:
        left = (times.is_null() & text.str.contains(spelling)).arg_true()
        if not len(left):
            continue
        found = text.gather(left)
        parts = found.str.extract_groups(spelling).struct.unnest()
        if "first" in parts.columns:
            order = date_order or date_order_of([found])
            unclear = found.filter(parts["first"].cast(pl.Int32) != parts["then"].cast(pl.Int32))
            if order is None and len(unclear):
                raise AmbiguousDates(
                    f"{place}: '{unclear[0]}' could be day first or month first, and no other date tells. "
                    "Set date_order=dmy or date_order=mdy."
                )
            names = ("month", "day") if order == "mdy" else ("day", "month")
            parts = parts.rename(dict(zip(("first", "then"), names, strict=True)))
        times = times.scatter(left, _assemble(parts, timezone))
    return times


def _assemble(parts: pl.DataFrame, timezone: str) -> pl.Series:
    def text(name: str) -> pl.Expr:
        return pl.col(name) if name in parts.columns else pl.lit(None, pl.String)

    def number(name: str) -> pl.Expr:
        return text(name).cast(pl.Int64).fill_null(0)

    year, hour = number("year"), number("hour")
    year = pl.when(year >= 100).then(year).when(year >= 69).then(year + 1900).otherwise(year + 2000)
    month = text("name").replace_strict(_MONTHS, default=0) if "name" in parts.columns else number("month")
    hour = pl.when(text("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (text("half") == "p"))
    fraction = text("fraction").str.slice(1, 6).str.pad_end(6, "0").fill_null("0")
    stamp = pl.format("{}-{}-{} {}:{}:{}.{}", year, month, number("day"), hour, number("minute"),
                      number("second"), fraction)  # fmt: skip
    ahead = (number("hours") * 60 + number("minutes")) * pl.when(text("sign") == "-").then(-1).otherwise(1)
    naive, offset, zoned = parts.with_columns(
        naive=stamp.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False),
        offset=pl.duration(minutes=ahead),
        zoned=text("sign").is_not_null() | text("utc").is_not_null(),
    )["naive", "offset", "zoned"]
    return _localised(naive - offset, "UTC").zip_with(zoned, _localised(naive, timezone))
