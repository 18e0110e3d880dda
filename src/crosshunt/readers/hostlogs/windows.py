"""Windows events of every channel, once their envelopes are off and their fields have Windows' own names."""

from collections.abc import Collection, Iterator

import polars as pl

from crosshunt.readers.hostlogs import security, sysmon
from crosshunt.readers.hostlogs.events import Reader, with_texts
from crosshunt.readers.layouts import Match
from crosshunt.readers.text.numbers import whole
from crosshunt.readers.text.times import parse_times
from crosshunt.records.host_events import NATIVE, SCHEMA, conform

SYSMON = "microsoft-windows-sysmon/operational"
_FIELDS = ("event", "channel", "input", "host", "time", "user_domain")
_DATA = {name: (name,) for name in (*sysmon.FIELDS, *security.FIELDS)} | sysmon.SYNONYMS
_OWN = sorted({name for names in _DATA.values() for name in names})
_NUMBERS = ("ProcessId", "ParentProcessId", "NewProcessId", "SourcePort", "DestinationPort")
# What flat exports call the fields of an event's System part.
_SYSTEM = {"Provider_Name": ("SourceName", "ProviderName"), "ExecutionProcessID": ("ProcessID",)}


class Windows(Reader):
    """A row for each record."""

    def asks(self, match: Match) -> tuple[Collection[str], Collection[str]]:
        native = [own for name in self.reading.native for own in (name, *_SYSTEM.get(name, ()))]
        return [*_FIELDS, *match.mapped], [*_OWN, *native]

    def read(self, records: pl.DataFrame, match: Match) -> Iterator[pl.DataFrame]:
        own = with_texts(records, [*_FIELDS, *(f":{name}" for name in _OWN)])
        own = own.with_columns(pl.coalesce(":SubjectDomainName", "user_domain")).select(
            "place",
            *(pl.coalesce(f":{name}" for name in names).alias(field) for field, names in _DATA.items()),
            id=whole(own["event"]),
            channel=pl.coalesce("channel", "input").str.to_lowercase(),
            host=self.reading.hosts(own, own["host"]),
            logged="time",
        )
        if not match.records.is_open_ended:  # a table, which may have been through a spreadsheet
            own = own.with_columns(
                *(whole(own[name]).cast(pl.String) for name in _NUMBERS),
                pl.col("SubjectUserName", "SubjectDomainName").str.extract(
                    r"^([^\r\n]*)"
                ),  # Splunk lists two
            )
        own = own.with_columns(time=self._times(own, match))

        channel, number = pl.col("channel"), pl.col("id")
        acts = pl.col("ProcessGuid").is_not_null() & ~number.is_in(list(security.EVENTS))
        is_sysmon = channel.str.contains("sysmon", literal=True).fill_null(acts)
        is_security = number.is_in(list(security.EVENTS)) & channel.str.contains("security").fill_null(True)
        events = conform(sysmon.to_events(own.filter(is_sysmon)))
        if len(others := own.filter(is_security & ~is_sysmon)):
            events = pl.concat([events, conform(security.to_events(others))])
        unnamed = pl.when(is_sysmon).then(pl.lit(SYSMON)).when(is_security).then(pl.lit("security"))
        rows = own.select(
            *("place", "time", "host"),
            channel=pl.coalesce(channel, unnamed, pl.lit("unknown")),
            event_id="id",
        )
        mapped = [name for name in match.mapped if name in SCHEMA and name not in _FIELDS]
        rows = rows.join(
            events.drop(*rows.columns[1:], *mapped), on="place", how="left", maintain_order="left"
        )
        given = with_texts(records, mapped)
        yield rows.with_columns(
            *(whole(given[name]) if SCHEMA[name] == pl.Int64 else given[name] for name in mapped),
            *self._native(records),
        )

    def _times(self, own: pl.DataFrame, match: Match) -> pl.Series:
        """Sysmon's own time, or else the log's."""
        utc = own["UtcTime"].clear(len(own)) if "time" in match.mapped else own["UtcTime"]
        place = str(match.records.file)
        times = parse_times(utc, date_order=self.reading.date_order, place=place, spreadsheet=True)
        if times.has_nulls():
            times = times.fill_null(self.reading.times(own["logged"].set(times.is_not_null(), None), match))
            unread = own.select("place").filter(times.is_null() & own["logged"].is_not_null())
            self.reading.count("Could not read {count} of the times", unread)
        return times

    def _native(self, records: pl.DataFrame) -> Iterator[pl.Series]:
        columns = set(records.columns)
        for name in self.reading.native:
            found = (records[f":{own}"] for own in (name, *_SYSTEM.get(name, ())) if f":{own}" in columns)
            for column in (column for column in found if column.null_count() < len(column)):
                yield column.cast(pl.String).alias(NATIVE + name)
                break
