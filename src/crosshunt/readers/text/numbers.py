"""Whole numbers, as logs and spreadsheets spell them."""

import polars as pl

ROUNDED = r"^\d([.,]\d+)?[eE]\+(09|[1-9]\d)$"
"""A long number as a spreadsheet saves it, with its last digits lost."""
_LIKE_A_NUMBER = r"^\s*(0x\w+|[-+]?[\d,.'\s]+([eE][-+]?\d+)?)\s*$"


def integer(text: pl.Expr) -> pl.Expr:
    """A whole number written in decimal, or in hexadecimal after `0x`. Null for anything else."""
    hexadecimal = pl.when(text.str.starts_with("0x")).then(text.str.slice(2))
    return text.cast(pl.Int64, strict=False).fill_null(hexadecimal.str.to_integer(base=16, strict=False))


def whole(texts: pl.Series) -> pl.Series:
    """The same, and also as a spreadsheet writes it: 11,200 or 11200.0 or 1.12E+04."""
    numbers = texts.cast(pl.Int64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers
    if not (may_be := texts.str.contains(_LIKE_A_NUMBER) & numbers.is_null()).any():
        return numbers
    texts = texts.set(~may_be.fill_null(False), None)
    text = pl.first().str.strip_chars()
    grouped = text.str.contains(r"^\d{1,3}([,.'\s]\d{3})+$")
    digits = pl.when(grouped).then(text.str.replace_all(r"\D", "")).otherwise(text)
    decimal = (
        pl.when(text.str.contains("[.,]")).then(text.str.replace(",", ".")).cast(pl.Float64, strict=False)
    )
    spelt = integer(digits).fill_null(decimal.cast(pl.Int64, strict=False))
    return numbers.fill_null(texts.to_frame().select(spelt).to_series())
