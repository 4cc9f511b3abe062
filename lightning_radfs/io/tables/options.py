"""How one table is read: what the user said, and what the data then proved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How a table is laid out. Whatever is left out is concluded from the file.

    Args:
        sheet: The name or number of a workbook's sheet.
        encoding: The encoding of a text file, such as cp1251.
        separator: tab, semicolon, comma, bar, space or any one character.
        decimal: The decimal mark, point or comma.
        header: The line that holds the column names, or 0 if there is none.
        id_column: The column that holds the IDs.
    """

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    id_column: str | None = None


def _nothing() -> tuple[pd.Index, list[str]]:
    return pd.Index([], object), []


@dataclass
class Source:
    """One table of a study on its way in.

    Attributes:
        options: What the user said about it.
        flag: How its options begin on the command line.
        columns: The endpoints, covariates and other labels that the user named.
        features: Columns that are variants, genes or samples whatever their names.
        visit: The column that tells a person's rows apart, if there is a row for each visit.
        expected: Gives the IDs and the column names of the study's other tables.
        any_sheet: Take the largest sheet where several would do, as a preview may.
        is_table: Whether it turned out to be a table or a DataFrame.
        found: The options that reading concluded; None where two files differ.
        notes: Whatever else it concluded, in sentences that hold no ID.
    """

    options: TableOptions = TableOptions()
    flag: str = "--data.reading."
    columns: Sequence[str] = ()
    features: Sequence[str] = ()
    visit: str | None = None
    expected: Callable[[], tuple[pd.Index, list[str]]] = _nothing
    any_sheet: bool = False
    is_table: bool = False
    found: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def conclude(self, **found: Any) -> None:
        """Record options, so that they are printed and saved."""
        for name, value in found.items():
            self.found[name] = value if self.found.get(name, value) == value else None

    def describe(self, what: str) -> list[str]:
        """The conclusions as sentences."""
        parts = [f"{name} {value!r}" for name, value in self.found.items() if value is not None]
        return [f"{what}: {', '.join(parts)}."] * bool(parts) + list(dict.fromkeys(self.notes))
