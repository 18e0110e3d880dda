"""A table's label column: which rows have a label, and which of its values mean no attack."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from crosshunt.errors import UserError, suggest
from crosshunt.readers.tables.cells import distinct, merge_spellings
from crosshunt.readers.tables.known import Layout
from crosshunt.readers.text.columns import first_few
from crosshunt.records.table import UNLABELLED, Labels, find_column, value_key

BENIGN = ("0", "benign", "normal", "false", "no")
NO_LABEL = ("nan", "null", "na", "n/a", "#n/a", "?", "unlabelled", "unlabeled", "unknown")
# These can also name the benign class, as in a column of kinds of attack. Beside another name they do not.
NO_LABEL_BESIDE_BENIGN = ("-", "--", "none")


def read_label_column(
    cells: pa.Table, column: str, origin: str, wanted: Sequence[str], layout: Layout, *, may_lack: bool
) -> Labels:
    """`wanted` are the benign values that the user named. With `may_lack`, they may be another table's."""
    positions, values = distinct(cells[column])
    keys, wanted = values.map(value_key), [value_key(value) for value in wanted]
    present = set(keys) - {"", *NO_LABEL} | set(keys) & set(wanted)
    if not may_lack:
        _check_spelling(wanted, present, f"{origin}: no row of '{column}' has the value")
    usual = {value_key(value) for value in layout.benign or BENIGN} - ({"0"} if "1" in wanted else set())
    harmless = present & set(wanted) or present & usual
    if harmless:
        present -= {*NO_LABEL_BESIDE_BENIGN, *["-1"] * ({"0", "1"} <= present)} - harmless
    tidy = values.str.replace("[\ufffd\u2013\x96]", "-", regex=True).str.replace(
        r"^(-?\d+)[.,]0*$", r"\1", regex=True
    )
    codes, names = merge_spellings(tidy.where(keys.isin(present), ""))
    benign = tuple(name for name in names if value_key(name) in harmless)
    # With one class there is nothing to ask: the job says that it needs two.
    settled = bool(benign) or len(names) < 2 or bool(layout.name and find_column(column, layout.labels))
    rows = np.append(codes, UNLABELLED)[positions].astype(np.int32)
    return Labels(rows, tuple(names), benign if settled else None, column, origin)


def in_words(labels: Labels) -> str:
    """How many rows have a label, and what was made of its values."""
    count = f"{len(labels.positions)} labelled"
    if labels.benign is None:
        return count + " (no value is known to be benign: name it with benign=VALUE)" * bool(labels.names)
    sides = {"benign": labels.benign, "attack": [name for name in labels.names if name not in labels.benign]}
    said = "; ".join(f"{side}: {first_few(list(names))}" for side, names in sides.items() if names)
    return f"{count} ({said})" if said else count


def _check_spelling(wanted: Sequence[str], present: set[str], start: str) -> None:
    """One day's file may lack one of several benign values, but not have a near miss of it."""
    others = sorted(present - set(wanted))
    for value in wanted if present else ():
        if value not in present and (
            others == sorted(present) or get_close_matches(value, others, cutoff=0.85)
        ):
            raise UserError(f"{start} '{value}'. {suggest(value, others)}")
