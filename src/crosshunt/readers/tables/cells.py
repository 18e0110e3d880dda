"""Give a column of cells its type: numbers, however a spreadsheet spelt them, or categories."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.errors import UserError
from crosshunt.records.table import Kind, value_key

# These stand for a missing value among numbers. Among words they are words: `None` can be a category.
NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "#div/0!", "#value!", "#ref!")
POINT = r"[-+]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)"
COMMA = r"[-+]?([1-9]\d{0,2}(\.\d{3})+(,\d*)?|(\d+,?\d*|,\d+)(e[-+]?\d+)?|inf|infinity)"
MANY = 5000  # distinct texts, past which a column is no list of categories
AMOUNTS = 64  # distinct numbers, past which a model would lose most of them as categories
DECORATION = "[' \u00a0\u202f$€£%]"

Mark = Literal["point", "comma"] | None
"""A file's decimal mark. None where it could be either."""


def typed_column(
    cells: pa.ChunkedArray, place: str, mark: Mark = "point", kind: Kind | None = None
) -> np.ndarray | pd.Categorical:
    """float64 numbers, or else categories. Without `kind`, the cells tell which."""
    if pa.types.is_duration(cells.type):
        return cells.to_pandas().dt.total_seconds().to_numpy()
    if pa.types.is_temporal(cells.type):
        kind = "category"
    if kind != "category" and mark == "point":
        try:
            return pc.cast(cells, pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    positions, values = distinct(cells)
    # Identifiers and times have a text for each row, and a look at the first few saves reading them all.
    if not kind and len(values) > MANY and not _tidied(values[:100]).str.fullmatch(f"{POINT}|{COMMA}").any():
        kind = "category"
    if kind != "category" and (numbers := _numbers(values, positions, place, mark, kind)) is not None:
        return np.append(numbers, np.nan)[positions]
    if len(values) > MANY:
        codes, names = pd.factorize(values.where(values != ""))
    else:
        codes, names = merge_spellings(values)
    return pd.Categorical.from_codes(np.append(codes, -1)[positions], names)


def distinct(cells: pa.ChunkedArray) -> tuple[np.ndarray, pd.Series]:
    """Each cell's position among the distinct texts, or -1 if it is null, and those texts, stripped."""
    encoded = pc.cast(cells, pa.large_string()).combine_chunks().dictionary_encode()
    values = pd.Series(pc.utf8_trim_whitespace(encoded.dictionary).to_pylist(), dtype=object)
    return encoded.indices.fill_null(-1).to_numpy(), values


def merge_spellings(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes that are equal for `TCP` and `tcp`, and -1 for an empty text, with each one's first spelling."""
    codes, _ = pd.factorize(values.map(value_key).where(values != ""), sort=True)
    return codes, values[codes >= 0].groupby(codes[codes >= 0]).first().tolist()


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


def _tidied(values: pd.Series) -> pd.Series:
    """Without what spreadsheets add. Accountants write -5 as `(5)` or `5-`."""
    text = values.astype("string[pyarrow]").str.lower().str.replace(DECORATION, "", regex=True)
    text = text.str.replace("\u2212", "-").replace({"true": "1", "false": "0"})
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)


def _numbers(
    values: pd.Series, positions: np.ndarray, place: str, mark: Mark, kind: Kind | None
) -> np.ndarray | None:
    """The number that each text spells, or None for a column of words."""

    def first(texts: np.ndarray) -> str:
        row = np.append(texts, False)[positions].argmax()
        return f"{place}, record {row}: '{values[positions[row]][:40]}'"

    text = _tidied(values)
    point, comma = (text.str.fullmatch(f"(?:{form})").to_numpy(dtype=bool) for form in (POINT, COMMA))
    comma = comma & (mark != "point")
    good = point | comma
    bad = ~good & ~text.isin(NO_NUMBER).to_numpy()
    if bad.any():
        share = np.append(bad, False)[positions].mean()
        if kind or (good.sum() > 10 and share <= 0.05) or (good.sum() > AMOUNTS and share < 0.5):
            cause = "the model takes a number there" if kind else "most of the column is"
            way_out = "" if kind else ", or name the column in category_columns or drop_columns"
            raise UserError(f"{first(bad)} is not a number, though {cause}. Mend or empty the cell{way_out}.")
        return None
    if not (good.any() or values.empty or kind):
        return None
    # 1.234 fits both spellings. The column's other numbers decide, and then the file's.
    lead = (comma & ~point).sum() - (point & ~comma).sum()
    if (
        mark is None
        and not lead
        and (either := point & comma & text.str.contains("[.,]").to_numpy(bool)).any()
    ):
        raise UserError(
            f"{first(either)} may have decimals or thousands. Set decimal_mark=point or decimal_mark=comma."
        )
    comma = comma & (~point | (lead > 0 if lead else mark == "comma"))
    plain = text.str.replace(",", "").where(~comma, text.str.replace(".", "").str.replace(",", "."))
    return plain.where(good, "nan").to_numpy().astype(np.float64)
