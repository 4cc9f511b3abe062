"""SPSS, Stata and SAS files, as lines of tab-separated text."""

import re
from pathlib import Path

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import kind
from lightning_radfs.io.tables.cells import is_missing
from lightning_radfs.io.tables.excel import as_lines

READERS = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
GENOTYPE = re.compile(r"[ACGTB][/| ]?[ACGTB]|(?i:het(erozyg\w+)?)")


def labelled_lines(path: Path) -> list[str]:
    """Declared missing values are empty, and a labelled code is written as `2 = Moderate`."""
    import pyreadstat

    try:
        table, about = getattr(pyreadstat, f"read_{READERS[kind(path)]}")(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path} is cut off, or not what its ending says: {error}.") from None
    table = table.astype(object).where(table.notna(), "")
    for name, labels in about.variable_value_labels.items():
        cells = {code: "" for code, label in labels.items() if is_missing(label)}
        whole = set(table[name]) <= {"", *labels}
        if whole and not any(GENOTYPE.fullmatch(label) for label in labels.values()):
            spelled = {c: f"{c:g} = {w}" for c, w in labels.items() if not isinstance(c, str)}
            cells = spelled | cells
        table[name] = [cells.get(cell, cell) for cell in table[name]]
    return as_lines([table.columns, *table.itertuples(index=False)])
