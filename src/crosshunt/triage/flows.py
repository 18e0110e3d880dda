"""The list of flow alerts and leads, and all the traffic around them."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from polars import col

from crosshunt.detectors.flows.cascade import UNKNOWN
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.partitioned import PartitionedContacts
from crosshunt.explain.flow_partitions import PartitionedScores
from crosshunt.explain.flow_verdicts import protocol_name
from crosshunt.explain.flows import FlowFindings
from crosshunt.explain.techniques import known_techniques
from crosshunt.incidents.verdicts import on_alerts
from crosshunt.records.flows import Flows
from crosshunt.triage.activity import activity
from crosshunt.triage.listing import SHOWN, Listing, Wanted

HELD = 100_000  # records in a file
SERVED = 4_000_000  # records in the server's memory
SLOT_MILLISECONDS = 10_000  # of `FlowFindings.overview`
SERVICES_SHOWN = 20_000  # in one answer of the server
EXPLAINED = 5000  # findings in a file
OFFERED = 5000  # hosts in the menu; any other is a click or a search away
_SERVICE = ("finding", "host", "peer", "name", "port", "protocol")
_STANDING = {
    "lead": "A lead, not an alert: the evidence is weak, or such traffic was labelled benign.",
    "outside": "From outside, at half its score: any public address is scanned all day.",
}


class FlowListing(Listing):
    """A record is a contact: a host's flows to one peer and port within one window."""

    name = "flows"
    searched = ("host", "peer", "name", "port", "protocol")
    hosts = ("host", "peer")
    ends = "last_seen"

    def __init__(
        self,
        flows: Flows,
        contacts: Contacts,
        findings: FlowFindings,
        verdicts: pl.DataFrame | None = None,
        partitions: PartitionedContacts | None = None,
        scores: PartitionedScores | None = None,
    ) -> None:
        """Of a large log, the first three are an excerpt. `partitions` make the records whole."""
        self.flows, self.contacts, self._first_findings = flows, contacts, findings
        self._first_ids = None
        if partitions and scores and not partitions.is_whole:
            records = pl.concat(
                _of_partition(partitions, scores, number) for number in range(len(partitions))
            )
            self.records, self._first_ids = records.drop("finding"), records["finding"].cast(pl.Categorical)
        else:
            self.records = _records(contacts)
        self._rank(findings, verdicts)

    def judge(self, stored: pl.DataFrame) -> None:
        verdicts = on_alerts(stored)
        self._rank(self._first_findings.judged(self.contacts, verdicts), verdicts)
        vars(self).pop("_finding_texts", None)  # verdicts can make alerts, so the rows are new

    def details(self, wanted: Sequence[str]) -> dict[str, dict[str, Any]]:
        explained = (col("place") <= EXPLAINED) | col("verdict").is_not_null() | col("alert_id").is_in(wanted)
        return {alert["alert_id"]: _plain(alert) for alert in self._alerts.filter(explained).to_dicts()}

    def detail(self, row: int) -> dict[str, Any]:
        return _plain(self._alerts.row(row, named=True))

    def about(self) -> dict[str, Any]:
        own = self.contacts.table["own"]
        named = self.contacts.named(
            self.contacts.table.select("host").filter(own).unique(maintain_order=True)
        )
        hosts = pl.concat([self._alerts["host"], named["host"]]).unique(maintain_order=True)
        if overview := self.found.overview:
            bars = activity(overview["activity"], SLOT_MILLISECONDS)
        else:
            suspect = (self.found.contacts["alert"] & own).gather(self.contacts.of_flow)
            bars = activity(pl.select(time=pl.Series(self.flows.table["time"]), count=1, suspect=suspect))
        return {"hosts": hosts.head(OFFERED).to_list(), "activity": bars}

    def total(self) -> int:
        return self.flows.total if self.found.overview else super().total()

    def texts(self, rows: pl.Series) -> pl.Series:
        words = pl.concat_str(
            "reason", "behaviour", "techniques", "capture", separator="\n", ignore_nulls=True
        )
        return self._alerts[rows].select(words.str.to_lowercase()).to_series()

    def held(self, explained: pl.Series, wanted: Wanted) -> pl.DataFrame:
        """Every contact if they fit, else each hour's sum. Hosts and alerts then take turns to be held."""
        if len(self.records) <= HELD:
            return self.records
        hours = _summed(self.records.with_columns(self.contacts.table["own"]), "1h")
        services = hours.group_by(_SERVICE).agg(col("count").sum(), col("own").max(), rows=pl.len())
        turn = pl.int_range(pl.len()).over("finding", pl.when(col("finding").is_null()).then("host"))
        by_priority = services.sort("count", *_SERVICE, descending=True).sort(
            col("finding").is_null() & ~col("own"), turn, "finding", nulls_last=True, maintain_order=True
        )
        kept = by_priority.filter(col("rows").cum_sum() <= HELD)
        return hours.join(kept, on=_SERVICE, how="semi", nulls_equal=True).select(self.records.columns)

    def shown(self, records: pl.DataFrame) -> pl.DataFrame:
        """A host's every peer matters more than its every minute."""
        for period in ("1h", None) if len(records) < HELD else (None,):
            if len(records) > SHOWN:
                records = _summed(records, period)
        return records.sort("finding", "count", descending=[False, True], nulls_last=True).head(
            SERVICES_SHOWN
        )

    def _rank(self, findings: FlowFindings, verdicts: pl.DataFrame | None) -> None:
        """Two sensors that saw one thing give one finding."""
        self.found = findings
        own, outside = (findings.alerts.filter(origin=origin) for origin in ("home", "outside"))
        groups = [(own, None), (findings.leads, "lead"), (outside, "outside"), (findings.cleared, None)]
        alerts = pl.concat(
            [rows.with_columns(tag=pl.lit(tag, pl.String)) for rows, tag in groups], how="vertical_relaxed"
        )
        self._spans = alerts.group_by(id="alert_id").agg(
            col("first_seen").min(), col("last_seen").max(), count=col("flows").cast(pl.Int64).sum()
        )
        alerts = alerts.unique("alert_id", keep="first", maintain_order=True).with_row_index("place", 1)
        self._alerts = alerts
        self.records = self.records.with_columns(finding=self._findings_of_records())
        self.findings = alerts.select(
            *("place", "score", "verdict", "tag", "reason"), id="alert_id", title=_title()
        ).join(self._spans.select("id", total="count"), on="id", how="left", maintain_order="left")
        if verdicts is not None:
            times = verdicts.select("judged_at", id="alert_id")
            self.findings = self.findings.join(times, on="id", how="left", maintain_order="left")

    def _findings_of_records(self) -> pl.Series:
        def rows_of(ids: pl.Series) -> pl.Series:
            known = self._alerts["alert_id"].cast(ids.dtype)
            return ids.replace_strict(known, self._alerts["place"] - 1, default=None, return_dtype=pl.UInt32)

        ids = self.found.contacts["alert_id"]
        if self._first_ids is None:
            return rows_of(ids)
        # Only the excerpt is ranked again. An alert that a verdict has made is found by its ends.
        made = ids.is_not_null() & self._first_findings.contacts["alert_id"].is_null()
        ends = ["host", "peer", "port", "protocol"]
        new = _records(self.contacts).with_columns(finding=rows_of(ids)).filter(made).unique(ends)
        rows = rows_of(self._first_ids)
        if len(new):
            near = (
                self.records.select(ends)
                .with_row_index()
                .filter(rows.is_null(), col("peer").is_in(new["peer"].implode()))
            )
            rows = rows.scatter(*near.join(new, on=ends).select("index", "finding").sort("index"))
        return rows

    def _entries(self, findings: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
        """The records may be an excerpt, so with no filter the counts and times are the alerts' own."""
        entries = super()._entries(findings, records)
        return entries.update(self._spans, on="id") if records is self.records else entries


def _records(contacts: Contacts) -> pl.DataFrame:
    kept = ("host", "peer", "name", "port", "bytes_out", "bytes_in", "first_seen", "last_seen")
    return contacts.named(
        contacts.table.select(*kept, protocol=protocol_name(), count=col("flows").cast(pl.Int64))
    )


def _of_partition(partitions: PartitionedContacts, scores: PartitionedScores, number: int) -> pl.DataFrame:
    """Its records, with an alert's id as `finding`. They are summed over longer periods until they fit."""
    ids = scores.frame(scores.parts[number])["alert_id"]
    records = _records(partitions.part(number)[0]).with_columns(finding=ids)
    for period in ("1h", "1d", None):
        if len(records) > SERVED // len(partitions):
            records = _summed(records, period)
    return records


def _summed(records: pl.DataFrame, period: str | None) -> pl.DataFrame:
    """A record for each service in each such period, or in all."""
    periods = [col("first_seen").dt.truncate(period).alias("period")] if period else []
    sums = (
        col("count", "bytes_out", "bytes_in").sum(),
        col("first_seen").min(),
        col("^(last_seen|own)$").max(),
    )
    return records.group_by(*_SERVICE, *periods, maintain_order=True).agg(sums).select(records.columns)


def _title() -> pl.Expr:
    def one_or_count(one: pl.Expr, plural: str) -> pl.Expr:
        return pl.when(col(plural) > 1).then(pl.format(f"{{}} {plural}", plural)).otherwise(one)

    service = pl.when(col("port") > 0).then(pl.format("{}/{}", "port", "protocol")).otherwise("protocol")
    return pl.format(
        "{} → {} {}",
        one_or_count(col("host"), "hosts"),
        pl.coalesce("name", one_or_count(col("peer"), "peers")),
        one_or_count(service, "ports"),
    )


def _plain(alert: dict[str, Any]) -> dict[str, Any]:
    names = {one: name for one, (name, _) in known_techniques().items()}
    shown = ("host", "peer", "peers", "name", "peer_hosts", "behaviour", "bytes_out", "bytes_in", "capture")
    return {name: alert[name] for name in shown} | {
        "sentence": alert["reason"],
        "threat": None if alert["threat"] == UNKNOWN else alert["threat"],
        "standing": _STANDING.get(alert["tag"]),
        "techniques": [{"id": one, "name": names.get(one)} for one in (alert["techniques"] or "").split()],
    }
