"""Tables as tab-separated files that a spreadsheet opens safely."""

import re
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a TSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            column = table.iloc[:, position].astype(object)
            if risky := {cell: f"'{cell}" for cell in column.unique() if _is_formula(cell)}:
                safe.isetitem(position, column.map(risky).combine_first(column))
    header = [f"'{name}" if _is_formula(name) else str(name) for name in table.columns]
    safe.to_csv(path, sep="\t", index=False, header=header, lineterminator="\n")


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))
