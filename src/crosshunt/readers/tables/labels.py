"""A table's label column: which rows have a label, and which of its values mean no attack."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from crosshunt.errors import UserError, suggest
from crosshunt.readers.tables.cells import distinct, merge_spellings
from crosshunt.readers.tables.known import Layout
from crosshunt.readers.text.columns import first_few
from crosshunt.readers.text.words import is_attack
from crosshunt.records.table import UNLABELLED, Labels, find_column, value_key

# A table shows its whole column. Where that has no other benign value, these name a class.
_CLASSES_ALONE = {"-", "--", "none", "-1"}


def read_label_column(
    cells: pa.Table, column: str, origin: str, wanted: Sequence[str], layout: Layout, *, may_lack: bool
) -> Labels:
    """`wanted` are the benign values that the user named. With `may_lack`, they may be another table's."""
    positions, texts = distinct(cells[column])
    values, wanted = texts.to_pylist(), [value_key(value) for value in wanted]
    keys, own = [value_key(value) for value in values], [*wanted, *map(value_key, layout.benign)]
    said = {key: is_attack(key, own) for key in keys}
    present = {key for key in keys if said[key] is not None or key in _CLASSES_ALONE}
    if not may_lack:
        _check_spelling(wanted, present, f"{origin}: no row of '{column}' has the value")
    usual = {key for key in present if said[key] is False}
    harmless = present & set(wanted) or usual - _CLASSES_ALONE or usual
    if harmless:
        is_class = {"-1"} if present - harmless == {"-1"} else set()
        present -= _CLASSES_ALONE - harmless - is_class
    tidy = (re.sub(r"^(-?\d+)[.,]0*$", r"\1", re.sub("[\ufffd\u2013\x96]", "-", value)) for value in values)
    codes, names = merge_spellings([name * (key in present) for name, key in zip(tidy, keys, strict=True)])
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
