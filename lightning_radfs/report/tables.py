"""Tables as tab-separated files that a spreadsheet opens safely."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

ROWS, PIECES = 10_000, 16
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_table(
    table: pd.DataFrame, path: Path, spread: Callable[..., Iterable[bytes]] = map
) -> None:
    """Write a TSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Printing millions of numbers is slow, so `spread` may share the rows among processes.
    """

    def piece(start: int) -> bytes:
        return _text(table.iloc[start : start + ROWS], with_header=start == 0).encode()

    starts = range(0, max(len(table), 1), ROWS)
    with path.open("wb") as file:
        for first in range(0, len(starts), PIECES):
            file.writelines(spread(piece, starts[first : first + PIECES]))


def _text(table: pd.DataFrame, with_header: bool) -> str:
    safe = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            column = table.iloc[:, position].astype(object)
            if risky := {cell: f"'{cell}" for cell in column.unique() if _is_formula(cell)}:
                safe.isetitem(position, column.map(risky).combine_first(column))
    header = [f"'{name}" if _is_formula(name) else str(name) for name in table.columns]
    return safe.to_csv(sep="\t", index=False, header=with_header and header, lineterminator="\n")


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))
