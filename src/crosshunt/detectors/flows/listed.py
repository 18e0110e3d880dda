"""Contacts with a peer or a name that the user's intel lists."""

import numpy as np
import polars as pl
from polars import col

from crosshunt.detectors.flows.contacts import Contacts
from crosshunt.readers.intel import Intel

# The chance that a listed contact is hostile. Listed scanners try every public address, so an attempt from
# outside counts only if it was answered.
REACHED, TRIED = 0.95, 0.8


def listed(contacts: Contacts, intel: Intel | None) -> tuple[pl.Series, np.ndarray]:
    """Each contact's indicator or null, and the chance that the indicator gives it."""
    table = contacts.table
    if intel is None:
        return pl.repeat(None, len(table), dtype=pl.String, eager=True), np.zeros(len(table), np.float32)
    by_address = intel.find_addresses(contacts.addresses["address"])
    asked = contacts.queries.with_columns(intel.find_names(contacts.queries["query"])).drop_nulls()
    by_name = intel.find_names(contacts.names["name"]).gather(table["name"])
    answered = col("failed") < col("openings")
    found = table.select(
        indicator=pl.coalesce(
            by_name.scatter(asked["contact"], asked["indicator"]),
            by_address.gather(table["peer"]),
            pl.when(~col("own") & answered).then(by_address.gather(table["host"])),
        ),
        chance=pl.when(answered & ~col("lookup")).then(REACHED).otherwise(TRIED) * ~col("relayed"),
    )
    return found["indicator"], (found["chance"] * found["indicator"].is_not_null()).to_numpy()
