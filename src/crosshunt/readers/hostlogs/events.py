"""What the readers of host logs share: the user's settings, and an account of what was left out."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from crosshunt.readers.layouts import Match
from crosshunt.readers.text.columns import first_few
from crosshunt.readers.text.numbers import integer as integer
from crosshunt.readers.text.records import each_distinct as each_distinct
from crosshunt.readers.text.times import AmbiguousDates, date_order_of, parse_times, zone_of
from crosshunt.records.host_events import RECORD_BITS

CUT_SHORT = "cut short at the end of a log that may still be written"
FILE = pl.col("place") // (1 << RECORD_BITS)
"""The number of a record's file."""
_ROTATION = re.compile(r"(\.(log|jsonl?|ndjson|csv|xml)([.-][\d-]+)?)?(\.(gz|zst|bz2|xz))?$", re.IGNORECASE)


@dataclass
class Reading:
    """One pass over a path's logs."""

    timezone: str = "UTC"
    date_order: str | None = None
    native: Collection[str] = ()
    """The records' own fields that are wanted as `native.FIELD` columns."""
    names: dict[int, str] = field(default_factory=dict)
    """Each file's name, by its number in `place`."""
    matches: dict[int, list[Match]] = field(default_factory=dict)
    counts: dict[str, Counter[int]] = field(default_factory=dict)
    """For a sentence with a place for a count, how many records of each file it holds for."""
    _orders: dict[str, str | None] = field(default_factory=dict)

    def skip(self, reason: str, records: pl.DataFrame) -> None:
        """Count records that are left out. `reason` completes "Skipped records ..."."""
        self.count("Skipped {count} {records} " + reason, records)

    def count(self, sentence: str, records: pl.DataFrame) -> None:
        """Count records for a notice."""
        if len(records):
            found = records.select(FILE).to_series().value_counts().iter_rows()
            self.counts.setdefault(sentence, Counter()).update(dict(found))

    def notices(self) -> Iterator[str]:
        """What was counted, in sentences."""
        for sentence, counts in self.counts.items():
            files = first_few(
                [self.names[number] for number in sorted(counts, key=lambda at: (-counts[at], at))]
            )
            noun = "record" if counts.total() == 1 else "records"
            yield f"{sentence.format(count=f'{counts.total():,}', records=noun)} ({files})."

    def hosts(self, records: pl.DataFrame, named: pl.Series) -> pl.Series:
        """The hosts that records name, or else their file's name, less any mark of rotation."""
        if not named.has_nulls():
            return named
        return named.fill_null(each_distinct(records.select(FILE).to_series(), self.file_host))

    def file_host(self, number: int) -> str:
        """What stands for the host where a file's records name none."""
        return _ROTATION.sub("", self.names[number])

    def times(self, texts: pl.Series, match: Match, name: str = "time") -> pl.Series:
        """A field's times. Where these do not tell day from month, the layout's other records may."""
        zone, layout = zone_of(match.columns.get(name, ""), self.timezone), match.layout.name
        order, place = self.date_order or self._orders.get(layout), str(match.records.file)
        try:
            return parse_times(texts, zone, date_order=order, place=place, spreadsheet=True)
        except AmbiguousDates:
            if layout in self._orders:
                raise
        kin = (one for found in self.matches.values() for one in found if one.layout is match.layout)
        frames = (one.read(chunk, [name]).frame for one in kin for chunk in one.chunks())
        self._orders[layout] = date_order_of(frame[name] for frame in frames if name in frame)
        return self.times(texts, match, name)


class Reader:
    """Turns one kind of records into host events. `read` gets them in order, each with its `place`."""

    joins_files = True
    """Whether small files may come together in one frame, and so out of order."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def asks(self, match: Match) -> tuple[Collection[str] | None, Collection[str]]:
        """The layout's fields to parse (None for all), and the records' own."""
        return None, ()

    def read(self, records: pl.DataFrame, match: Match) -> Iterator[pl.DataFrame]:
        """Frames with the columns of `SCHEMA` that it knows."""
        raise NotImplementedError

    def without_cut(self, records: pl.DataFrame) -> pl.DataFrame:
        """Lines whose last has no line ending, without that one if it seems cut short."""
        return records

    def finish(self) -> Iterator[pl.DataFrame]:
        """What it held back."""
        return iter(())


def with_texts(records: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """The records with each of these columns as text, where an empty one or a dash is null."""
    columns, absent = {}, pl.repeat(None, len(records), dtype=pl.String, eager=True)
    for name in names:
        column = records.get_column(name, default=None)
        if column is None or column.null_count() == len(column):
            columns[name] = absent
        else:
            text = column.cast(pl.String)
            may_be_blank = text.str.len_bytes().min() in (0, 1)
            columns[name] = text.set(text.is_in(["", "-"]).fill_null(False), None) if may_be_blank else text
    return records.drop(columns, strict=False).hstack([one.alias(name) for name, one in columns.items()])
