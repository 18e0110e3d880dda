"""As much of a scored log as a page, or a hunt's incidents, can hold in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from crosshunt.bundle import Storable
from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.detectors.flows.excerpts import join_contacts, take_contacts
from crosshunt.explain.flows import NO_RULE
from crosshunt.kernels.keys import hash_rows
from crosshunt.readers.flows.spilt import SpiltFlows
from crosshunt.records.flows import Flows

ALERT_CONTACTS, SERIES_CONTACTS = 100, 20
PAIR_FLOWS = 100
SAMPLED_FLOWS = 50_000
FEW_CALLERS, RARE_SHARE = 3, 0.2  # a peer with more callers than both allow is the network's


@dataclass
class Excerpt(Storable):
    """Some of a partition's contacts, with their `scores` and the table of some of their `flows`."""

    flows: pa.Table
    contacts: Contacts
    scores: pl.DataFrame
    """Also says which contacts are `spare`: kept only as one of an alert's many."""

    @classmethod
    def of(
        cls,
        spilt: SpiltFlows,
        partition: range,
        contacts: Contacts,
        rows: pl.Series,
        scores: pl.DataFrame,
        peers: Sequence[str] = (),
    ) -> Excerpt:
        """The alerts' worst contacts, those with `peers` that few hosts call, and a sample of the others.

        `rows` are the places of the contacts' flows among all. The sample comes without its flows.
        """
        table, known = contacts.table, contacts.addresses
        listed = scores.select("alert_id", "detected").with_row_index().drop_nulls("alert_id")
        listed = listed.sort("detected", descending=True, maintain_order=True).with_columns(
            turn=_turn("alert_id")
        )
        rare = col("peer_hosts") <= pl.max_horizontal(FEW_CALLERS, RARE_SHARE * col("own_hosts"))
        sought = known["address"].is_in(pl.Series(peers, dtype=pl.String).implode()).gather(table["peer"])
        near = table.select("series", "peer_hosts", "own_hosts").with_row_index().filter(sought).filter(rare)
        needed, wanted = np.zeros((2, len(table)), bool)
        needed[listed.filter(turn=0)["index"].to_numpy()] = True
        needed[near.filter(_turn("series") < SERIES_CONTACTS)["index"].to_numpy()] = True
        wanted[listed.filter(col("turn") < ALERT_CONTACTS)["index"].to_numpy()] = True

        theirs = pl.DataFrame({"index": np.flatnonzero((needed | wanted)[contacts.of_flow])})
        theirs = theirs.with_columns(table["pair"].gather(contacts.of_flow[theirs["index"].to_numpy()]))
        flows = theirs.filter(_turn("pair") < PAIR_FLOWS)["index"].to_numpy()
        ends = (known["key"].gather(table[end]) for end in ("host", "peer"))
        needed |= sampled([*ends, table["window"]], SAMPLED_FLOWS / len(spilt))
        # So that the page can tell which rules of the allow-list matched nothing.
        ruled = scores.select("rule").with_row_index().filter(col("rule") != NO_RULE)
        needed[ruled.unique("rule", keep="first")["index"].to_numpy()] = True
        kept = np.flatnonzero(needed | wanted)
        return cls(
            spilt.rows(partition, rows.gather(flows).to_numpy()),
            take_contacts(contacts, kept, flows),
            scores[kept].with_columns(spare=~needed[kept]),
        )

    def detailing(self, alert_ids: pl.Series) -> Excerpt:
        """Without the spare contacts of any other alert."""
        kept = (~self.scores["spare"] | self.scores["alert_id"].is_in(alert_ids.implode())).to_numpy()
        flows = np.flatnonzero(kept[self.contacts.of_flow])
        contacts = take_contacts(self.contacts, np.flatnonzero(kept), flows)
        return Excerpt(self.flows.take(flows), contacts, self.scores.filter(kept).drop("spare"))


def join_excerpts(spilt: SpiltFlows, parts: Iterable[Excerpt]) -> tuple[Flows, Contacts, pl.DataFrame]:
    """The flows, in the logs' order, and the contacts and scores of every partition's excerpt."""
    tables, contacts, scores = zip(*((one.flows, one.contacts, one.scores) for one in parts), strict=True)
    joined, table = join_contacts(contacts), pa.concat_tables(tables)
    order = np.argsort(table["row"].to_numpy())
    table, joined.of_flow = table.take(order), joined.of_flow[order]
    ends = np.cumsum([0, *(file.flows for file in spilt.files)])
    held = np.diff(np.searchsorted(table["row"].to_numpy(), ends)).tolist()
    flows = Flows(table, spilt.files, spilt.skipped, spilt.simulated, held=held, name_logs=spilt.name_logs)
    return flows, joined, pl.concat(scores)


def sampled(keys: Sequence[pl.Series], share: float) -> np.ndarray:
    """About this share of the distinct keys, whichever partition they are in."""
    words = np.column_stack([key.to_numpy().astype(np.uint64) for key in keys])
    return hash_rows(words) >> np.uint64(11) < share * 2**53


def _turn(group: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(group)
