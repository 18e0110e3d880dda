"""Give a column of cells its type: numbers, however a spreadsheet spelt them, or categories."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crosshunt.errors import UserError
from crosshunt.records.table import value_key

# These stand for a missing value among numbers. Among words they are words: `None` can be a category.
NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "#div/0!", "#value!", "#ref!")
POINT = r"[-+]?(\d{1,3}(,\d{3})+(\.\d*)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)"
COMMA = r"[-+]?(\d{1,3}(\.\d{3})+(,\d*)?|(\d+,?\d*|,\d+)(e[-+]?\d+)?|inf|infinity)"
MANY = 5000  # distinct texts, past which a column is no list of categories
DECORATION = "[' \u00a0\u202f$€£%]"


def typed_column(
    cells: pa.ChunkedArray, place: str, *, decimal_comma: bool = False, category: bool = False
) -> np.ndarray | pd.Categorical:
    """float64 numbers, or else categories. `decimal_comma` says how the rest of the table writes numbers."""
    if pa.types.is_temporal(cells.type) and not pa.types.is_duration(cells.type):
        category = True
    elif pa.types.is_duration(cells.type):
        return cells.to_pandas().dt.total_seconds().to_numpy()
    if not category and not decimal_comma:
        try:
            return pc.cast(cells, pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    positions, values = distinct(cells)
    # Identifiers and times have a text for each row, and a look at the first few saves reading them all.
    if len(values) > MANY and not _spelt_numbers(values[:100], decimal_comma)[1].any():
        category = True
    if not category and (numbers := _numbers(values, positions, place, decimal_comma)) is not None:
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


def writes_decimal_commas(table: pa.Table, separator: str) -> bool:
    """Whether the first rows hold a number like `0,5`. In a file with semicolons, `1,234` counts too."""
    pattern = r"^ *-?\d+,\d+([eE][-+]?\d+)? *$" if separator == ";" else r"^ *-?(0,\d+|\d+,(\d\d?|\d{4,})) *$"
    sample = pa.chunked_array(
        [chunk for column in table.slice(0, 500).columns for chunk in column.chunks], pa.string()
    )
    if not pc.any(pc.match_substring(sample, ",")).as_py():
        return False
    commas, points = (
        pc.sum(pc.match_substring_regex(sample, wanted)).as_py()
        for wanted in (pattern, r"^ *-?(0\.\d+|\d+\.(\d\d?|\d{4,})) *$")
    )
    return commas > points


def _spelt_numbers(values: pd.Series, decimal_comma: bool) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """The texts as Python writes numbers, which of them are numbers, and which stand for none."""
    text = values.astype("string[pyarrow]").str.lower().str.replace(DECORATION, "", regex=True)
    text = text.str.replace("\u2212", "-").replace({"true": "1", "false": "0"})
    local = text.str.fullmatch(f"(?:{COMMA if decimal_comma else POINT})")
    plain = text.str.replace(".", "").str.replace(",", ".") if decimal_comma else text.str.replace(",", "")
    plain = plain.where(local, text)
    return plain, plain.str.fullmatch(f"(?:{POINT})").to_numpy(dtype=bool), text.isin(NO_NUMBER).to_numpy()


def _numbers(values: pd.Series, positions: np.ndarray, place: str, decimal_comma: bool) -> np.ndarray | None:
    """The number that each text spells, or None for a column of words."""
    plain, good, empty = _spelt_numbers(values, decimal_comma)
    bad = ~good & ~empty
    if not bad.any():
        return plain.where(good, "nan").to_numpy().astype(np.float64) if good.any() or values.empty else None
    rows = np.flatnonzero(np.append(bad, False)[positions])
    if good.sum() > 10 and len(rows) <= 0.05 * len(positions):
        raise UserError(
            f"{place}, record {rows[0]}: '{values[positions[rows[0]]][:40]}' is not a number, though most of "
            "the column is. Mend or empty the cell, or name the column in category_columns or drop_columns."
        )
    return None
