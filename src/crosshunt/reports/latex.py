"""Tables as LaTeX."""

from collections.abc import Iterable
from typing import Any

from crosshunt.reports.frame import Table, format_cell

_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "\n": " ", "\r": " "}
    | {
        "[": "{[}",
        "*": "{*}",
    }  # at the start of a row, they would be read as options of the line break before it
)


def to_latex(tables: Iterable[Table]) -> str:
    """Every row of tables of Polars frames, for `\\input`. All text is escaped."""
    return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *map(_longtable, tables)])


def _longtable(table: Table) -> str:
    columns = "".join("r" if kind.is_numeric() else "l" for kind in table.frame.dtypes)
    head = rf"\toprule {_row(table.frame.columns)} \midrule"
    lines = [
        r"{\tiny\setlength{\tabcolsep}{2pt}" if len(columns) > 10 else r"{\footnotesize",
        rf"\begin{{longtable}}{{{columns}}}",
        rf"\caption{{{table.caption.translate(_ESCAPES)}}} \\",
        rf"{head} \endfirsthead",
        rf"{head} \endhead",
        *map(_row, table.frame.rows()),
        r"\bottomrule",
        r"\end{longtable}}",
    ]
    return "\n" + "\n".join(lines) + "\n"


def _row(cells: Iterable[Any]) -> str:
    return " & ".join(format_cell(cell).translate(_ESCAPES) for cell in cells) + r" \\"
