"""Tables as tab-separated files that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

ROWS, PIECES = 25_000, 16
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
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    if with_header:
        writer.writerow(map(defused, table.columns))
    writer.writerows(zip(*(_cells(column) for _, column in table.items()), strict=True))
    return text.getvalue()


def _cells(column: pd.Series) -> list[str]:
    """Each distinct value is printed once: most columns of a large table have few."""
    codes, distinct = pd.factorize(column)
    if column.dtype == np.float32:
        texts = distinct.to_numpy().astype(str).tolist()
    else:
        texts = list(map(str if is_numeric_dtype(column) else defused, distinct.tolist()))
    return np.array([*texts, ""], dtype=object)[codes].tolist()


def defused(cell: object) -> str:
    """A cell's text, which no spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else str(cell)
