"""The one reader of users' text and Excel tables."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import existing, kind, open_text
from lightning_radfs.io.tables.excel import sheet_lines
from lightning_radfs.io.tables.layout import NUMBER, Layout, find_layout

MAX_CHARACTERS = 1_000_000_000

# "None" is not here: in a toxicity sheet it means no toxicity.
MISSING = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "#n/a", ".", "-", "–", "—", "?"}
MISSING |= {"unknown", "missing"}

ID_NAME = re.compile(
    r"|[fi]?id|eid|id_[12]|unnamed: 0|barcode|.*[ ._-]id|"
    r"(sample|subject|patient|person|participant|individual|isolate)s?[ ._-]?(id|name|no\.?)?",
    re.IGNORECASE,
)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]


def read_table(path: str | Path, text: Iterable[str] = ()) -> pd.DataFrame:
    """Read a table, whatever its separator, decimal mark, title and empty rows.

    The first column, columns named like IDs and those in `text` stay text. Any other is numeric
    if all its cells are, with NaN where missing. Repeated column names are kept.
    """
    path = existing(path)
    lines = read_lines(path)
    first = next((line for line in lines if line and not line.startswith("##")), "#")
    if kind(path) in (".fam", ".psam") and not first.startswith("#"):
        separator = "\t" if "\t" in first else " "
        extra = [f"PHENOTYPE{n}" for n in range(2, len(first.split()) - 4)]
        lines.insert(0, separator.join([*FAM_COLUMNS, *extra][: len(first.split())]))
    try:
        layout = find_layout(lines)
        del lines
        return _parse(layout, {name.casefold() for name in text})
    except (InputError, csv.Error, pd.errors.ParserError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: {reason}{'' if reason.endswith('?') else '.'}") from None


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, or the rows of a workbook with tabs between their cells."""
    if kind(path) in (".xlsx", ".xlsm"):
        return sheet_lines(path)
    if kind(path) in (".xls", ".ods"):
        raise InputError(f"{path}: save this workbook as .xlsx or CSV.")
    with open_text(path) as stream:
        small = path.stat().st_size <= MAX_CHARACTERS
        content = stream.read(MAX_CHARACTERS + 1) if small else ""
    if not small or len(content) > MAX_CHARACTERS:
        raise InputError(
            f"{path} is past the limit of {MAX_CHARACTERS:,} characters for a table. Genotypes "
            "of this size belong in a PLINK, BGEN or VCF file."
        )
    if "\0" in content:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    return content.split("\n")


def as_number(cell: object, decimal: str = "") -> float:
    """The number in a cell, or NaN. `decimal` is the file's decimal mark, if it is known.

    >>> [as_number(cell) for cell in ("1.5", " 0,25", "−2", "1,234", "x")]
    [1.5, 0.25, -2.0, nan, nan]
    """
    word = str(cell).strip().replace("−", "-")
    grouped = GROUPED.fullmatch(word)
    if not NUMBER.fullmatch(word) or (grouped and grouped[1] != (decimal or ".")):
        return np.nan  # 1,234 could be a thousand or one.
    return float(word.replace(",", "."))


def is_missing(cell: object) -> bool:
    """Whether a cell is empty or says that its value is unknown."""
    return bool(pd.isna(cell)) or str(cell).strip().casefold() in MISSING


def _parse(layout: Layout, text: set[str]) -> pd.DataFrame:
    names, rows = layout.names, layout.rows
    if names[0].upper() in ("ID_1", "ID") and re.fullmatch(r"0(\s+0)*(\s+[DCBP0])+\s*", rows[0]):
        # The second header row of an Oxford .sample file. A person's row has no type letters.
        rows = rows[1:] if names[0].upper() == "ID_1" or re.search("[DCBP]", rows[0]) else rows
    first = next((at for at, name in enumerate(names) if name), 0)
    verbatim = [
        at
        for at, name in enumerate(names)
        if at <= first * (first > 1)
        or (name and ID_NAME.fullmatch(name))
        or name.casefold() in text
    ]
    decimal = _decimal_mark(layout)
    table = pd.read_csv(
        io.BytesIO("\n".join(rows).encode()),
        sep=r"\s+" if layout.separator == " " else layout.separator,
        header=None,
        names=range(len(names)),
        index_col=False,
        converters=dict.fromkeys(verbatim, str.strip),
        decimal=decimal,
        na_values=["", "NA", "NaN", "nan", "."],
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    worded = table.columns[table.dtypes.to_numpy() == "object"].difference(verbatim)
    if len(worded):
        tidy = _tidy(table[worded], decimal)
        table = pd.concat([table.drop(columns=worded), tidy], axis=1).sort_index(axis=1)
    unused = [at for at, name in enumerate(names) if not name and table[at].map(is_missing).all()]
    table = table.drop(columns=unused) if unused else table
    table.columns = pd.Index([names[at] for at in table.columns], dtype=object)
    return table


def _decimal_mark(layout: Layout) -> str:
    if layout.separator == ",":
        return "."
    sample = "\n".join(row[:2000] for row in layout.rows[:200])
    cells = re.findall(r"(?<![^\s;|\"])-?\d+[.,]\d+(?![^\s;|\"eE])", sample)
    marks = ["," if "," in cell else "." for cell in cells if not GROUPED.fullmatch(cell)]
    if not marks:
        return "," if layout.separator == ";" and "," in "".join(cells) else "."
    return max(".,", key=marks.count)


def _tidy(table: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Columns that the parser left as text: trimmed, and numeric if only their spelling differs."""
    codes, cells = pd.factorize(table.to_numpy().ravel(), use_na_sentinel=False)
    codes = codes.reshape(table.shape)
    words = np.array([np.nan if is_missing(c) else str(c).strip() for c in cells], dtype=object)
    numbers = np.array([as_number(w, "." if "." in str(w) else decimal) for w in words])[codes]
    if decimal == ",":
        # Beside decimal commas, points group thousands unless their column shows otherwise.
        dotted = np.array(["." in str(word) for word in words])[codes]
        grouped = np.array([bool(GROUPED.fullmatch(str(word))) for word in words])[codes]
        thousands = dotted & (grouped | ~dotted).all(axis=0)
        numbers[thousands] = np.rint(1000 * numbers[thousands])
    numeric = (pd.isna(words)[codes] | ~np.isnan(numbers)).all(axis=0)
    parts = [(numbers, numeric), (words[codes], ~numeric)]
    return pd.concat(
        [pd.DataFrame(of[:, at], columns=table.columns[at]) for of, at in parts], axis=1
    )
