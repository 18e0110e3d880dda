"""Give a column of cells its type: numbers, however a spreadsheet spelt them, or categories."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.errors import UserError
from crosshunt.readers.tables.roles import is_duration
from crosshunt.readers.text.words import Mark, read_numbers
from crosshunt.records.table import Kind, value_key

MANY = 5000  # distinct texts, past which a column is no list of categories
AMOUNTS = 64  # distinct numbers, past which a model would lose most of them as categories
GLANCE = 100  # values that show whether a column is worth reading as numbers
_LIKE_A_NUMBER = re.compile(r"(?i)\W*(\d|inf|true|false)")


def typed_column(
    cells: pa.ChunkedArray, name: str, origin: str, mark: Mark = "point", kind: Kind | None = None
) -> np.ndarray | pd.Categorical:
    """float64 numbers, or else categories. Without `kind`, the cells tell which."""
    if pa.types.is_duration(cells.type):
        return cells.to_pandas().dt.total_seconds().to_numpy()
    if pa.types.is_temporal(cells.type):
        kind = "category"
    if kind != "category" and mark == "point":
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pc.cast(cells[:GLANCE], pa.float64(), safe=False)  # Arrow is slow to fail on a whole column
            return pc.cast(cells, pa.float64(), safe=False).to_numpy()
    positions, texts = distinct(cells)
    if kind == "number" or (not kind and _may_be_numbers(texts, mark)):
        numbers = _numbers(pl.Series(texts), positions, name, f"{origin}, column '{name}'", mark, kind)
        if numbers is not None:
            return np.append(numbers, np.nan)[positions]
    if len(texts) > MANY:
        codes, names = pd.factorize(texts.to_pandas().replace("", None))
    else:
        codes, names = merge_spellings(texts.to_pylist())
    return pd.Categorical.from_codes(np.append(codes, -1)[positions], names)


def distinct(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each cell's position among the distinct texts, or -1 if it is null, and those texts, stripped."""
    encoded = pc.cast(cells, pa.large_string()).combine_chunks().dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), pc.utf8_trim_whitespace(encoded.dictionary)


def merge_spellings(texts: list[str]) -> tuple[np.ndarray, list[str]]:
    """Codes that are equal for `TCP` and `tcp`, and -1 for an empty text, with each one's first spelling."""
    keys = {text: value_key(text) for text in texts if text}
    firsts = dict(sorted({key: text for text, key in reversed(keys.items())}.items()))
    codes = {key: code for code, key in enumerate(firsts)}
    return np.array([codes[keys[text]] if text else -1 for text in texts], np.int32), list(firsts.values())


def decimal_mark_of(table: pa.Table, separator: str) -> Mark:
    """By numbers like `0,5` in the first rows. Without semicolons, one like `0.5` outweighs them all."""
    sample = pa.chunked_array(
        [chunk for column in table.slice(0, 500).columns for chunk in column.chunks], pa.string()
    )
    if separator != ";" and not pc.any(pc.match_substring(sample, ",")).as_py():
        return "point"
    telling = r"^ *-?((0|\d{4,})M\d+|\d+M(\d\d?|\d{4,})|\d+M\d+[eE][-+]?\d+) *$"
    commas, points = (
        pc.sum(pc.match_substring_regex(sample, telling.replace("M", mark)), min_count=0).as_py()
        for mark in (",", r"\.")
    )
    if separator != ";":
        return "comma" if commas and not points else "point"
    return None if commas == points else "comma" if commas > points else "point"


def _may_be_numbers(texts: pa.Array, mark: Mark) -> bool:
    """Identifiers and times have a text for each row, and a look at the first few saves reading them all."""
    if len(texts) > MANY:
        return not np.isnan(read_numbers(pl.Series(texts[:GLANCE]), mark).values).all()
    return not len(texts) or any(map(_LIKE_A_NUMBER.match, texts.to_pylist()))


def _numbers(
    texts: pl.Series, positions: np.ndarray, name: str, place: str, mark: Mark, kind: Kind | None
) -> np.ndarray | None:
    """The number that each text spells, or None for a column of words or of times of day."""

    def first(which: np.ndarray) -> str:
        row = np.append(which, False)[positions].argmax()
        return f"{place}, record {row}: '{texts[int(positions[row])][:40]}'"

    values, unread, unclear, clocks = read_numbers(texts, mark)
    if clocks.any() and not kind and not is_duration(name, values[clocks]):
        return None
    if unread.any():
        good, share = np.count_nonzero(~np.isnan(values)), np.append(unread, False)[positions].mean()
        if kind or (good > 10 and share <= 0.05) or (good > AMOUNTS and share < 0.5):
            cause = "the model takes a number there" if kind else "most of the column is"
            way_out = "" if kind else ", or name the column in category_columns or drop_columns"
            raise UserError(
                f"{first(unread)} is not a number, though {cause}. Mend or empty the cell{way_out}."
            )
        return None
    if unclear.any():
        raise UserError(
            f"{first(unclear)} may have decimals or thousands. Set decimal_mark=point or decimal_mark=comma."
        )
    return values
