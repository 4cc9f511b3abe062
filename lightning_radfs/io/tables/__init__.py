"""The one reader of users' tables: text, workbooks, and SPSS, Stata and SAS files."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import existing, kind, read_text
from lightning_radfs.io.tables.cells import (
    DASHES,
    GROUPED,
    NUMBER,
    are_numeric,
    as_number,
    is_missing,
)
from lightning_radfs.io.tables.excel import sheet_lines
from lightning_radfs.io.tables.labelled import READERS, labelled_lines
from lightning_radfs.io.tables.layout import Layout, find_layout, split
from lightning_radfs.io.tables.options import SEPARATORS, Source

MAX_CHARACTERS = 1_000_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DECIMALS = {"point": ".", "comma": ","}
FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]


def read_table(path: str | Path, source: Source | None = None) -> pd.DataFrame:
    """Read a table, whatever its separator, decimal mark, title and empty rows.

    The first column, and any with digits that a number would lose, stay text. Any other is
    numeric if all its cells are, with NaN where missing. Repeated column names are kept.
    """
    path, source = existing(path), source or Source()
    lines, options = read_lines(path, source), source.options
    is_text = kind(path) not in (*WORKBOOKS, *READERS)
    separator = SEPARATORS.get(options.separator or "", options.separator) if is_text else "\t"
    decimal = DECIMALS.get(options.decimal or "", options.decimal)
    try:
        if len(separator or " ") > 1 or decimal not in (None, ".", ","):
            raise InputError(f"the separator is one of {[*SEPARATORS]}, decimal of {[*DECIMALS]}")
        layout = find_layout(lines, separator, options.header, source)
        del lines
        decimal = decimal or _decimal_mark(layout)
        table = _parse(layout, layout.names or _plink_names(layout, kind(path)), decimal)
    except (InputError, csv.Error, pd.errors.ParserError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: {reason}{'' if reason.endswith('?') else '.'}") from None
    if is_text:
        named = {mark: name for name, mark in SEPARATORS.items()}
        source.conclude(separator=named.get(layout.separator, layout.separator))
    source.conclude(decimal={".": "point", ",": "comma"}.get(decimal), header=layout.header)
    return table


def read_lines(path: Path, source: Source | None = None) -> list[str]:
    """The lines of a text file, or the rows of any other table with tabs between their cells."""
    source = source or Source()
    if kind(path) in WORKBOOKS:
        return sheet_lines(path, source)
    if kind(path) in READERS:
        return labelled_lines(path)
    text, encoding = read_text(path, MAX_CHARACTERS, source.options.encoding, source.flag)
    source.conclude(encoding=encoding)
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def _plink_names(layout: Layout, suffix: str) -> list[str]:
    """Names for a table without a header: FID and IID or only IID, and then numbered columns."""
    first, *others = zip(*(split(row, layout.separator) for row in layout.rows), strict=False)
    ids = ["IID"]
    if suffix in (".fam", ".psam"):
        ids = FAM_COLUMNS
    elif len(others) > 1 and not any(as_number(cell) % 1 > 0 for cell in others[0]):
        ids = ["FID", "IID"] if len(set(first)) < len(first) or _distinct(others[0]) else ids
    stem, start = {".eigenvec": ("PC", 1), ".fam": ("PHENOTYPE", 2)}.get(suffix, ("PHENO", 1))
    return [*ids, *(f"{stem}{start + at}" for at in range(len(others)))][: len(others) + 1]


def _distinct(cells: tuple[str, ...]) -> bool:
    return len(set(cells)) == len(cells)


def _parse(layout: Layout, names: list[str], decimal: str) -> pd.DataFrame:
    rows, separator = layout.rows, layout.separator
    if names[0].upper() in ("ID_1", "ID") and re.fullmatch(r"0(\s+0)*(\s+[DCBP0])+\s*", rows[0]):
        # The second header row of an Oxford .sample file. A person's row has no type letters.
        rows = rows[1:] if names[0].upper() == "ID_1" or re.search("[DCBP]", rows[0]) else rows
    some = (*rows[:3], *rows[:: len(rows) // 10 + 1])[: 4 if len(names) > 1000 else None]
    sample = [split(row, separator) for row in some]
    verbatim = {at for at, name in enumerate(names) if name in ("FID", "IID", "ID_1", "ID_2")}
    for row in sample:
        ends = {*range(min(len(row), 30)), len(row) - 1}
        verbatim |= {at for at in ends if re.fullmatch(r"\s*(0\d+|\d{16,})\s*", row[at])}
    if not any("," in row[0] for row in sample):
        verbatim.add(0)
    table = pd.read_csv(
        io.BytesIO("\n".join(rows).encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(len(names)),
        index_col=False,
        converters=dict.fromkeys(verbatim, str.strip),
        decimal=decimal or ".",
        na_values=["", "NA", "NaN", "nan", "."],
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(worded := table.columns[~are_numeric(table)].difference(sorted(verbatim))):
        tidy = _tidy(table[worded], decimal)
        table = pd.concat([table.drop(columns=worded), tidy], axis=1).sort_index(axis=1)
    unused = [at for at, name in enumerate(names) if not name and table[at].map(is_missing).all()]
    table = table.drop(columns=unused) if unused else table
    table.columns = pd.Index([names[at] for at in table.columns], dtype=object)
    return table


def _decimal_mark(layout: Layout) -> str:
    """The mark that most numbers prove, or "" if none does."""
    rows = (split(row[:400], layout.separator) for row in layout.rows[:100])
    sample = "\n".join("\n".join(row) for row in rows)
    cells = re.findall(r"^ *(-?\d+[.,]\d+) *$", sample, re.MULTILINE)
    marks = ["," if "," in cell else "." for cell in cells if not GROUPED.fullmatch(cell)]
    if not marks:
        return "," if layout.separator == ";" and "," in "".join(cells) else ""
    return max(".,", key=marks.count)


def _tidy(table: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Columns that the parser left as text: trimmed, and numeric if only their spelling differs."""
    codes, cells = pd.factorize(table.to_numpy(object).ravel(), use_na_sentinel=False)
    codes = codes.reshape(table.shape)
    words = ["" if pd.isna(cell) else str(cell).strip() for cell in cells]
    numbers = np.array([as_number(word, decimal) for word in words])[codes]
    # The file's other mark groups thousands, unless its column shows otherwise.
    other = "." if decimal == "," else ","
    marked = np.array([other in word and bool(NUMBER.fullmatch(word)) for word in words])[codes]
    grouped = np.array([bool(GROUPED.fullmatch(word)) for word in words])[codes]
    pasted = marked & (marked & ~grouped).any(axis=0)
    numbers[pasted] = [as_number(words[code], other) for code in codes[pasted]]
    # A dash stays, because among grades it may mean 0.
    blank = np.array([is_missing(word) and word not in DASHES for word in words])[codes]
    numeric = (blank | ~np.isnan(numbers)).all(axis=0)
    text = np.where(grouped & ~np.isnan(numbers), numbers, np.array(words, object)[codes])
    text[blank] = np.nan
    parts = [(numbers, numeric, float), (text, ~numeric, object)]
    frames = [pd.DataFrame(of[:, at], None, table.columns[at], kind) for of, at, kind in parts]
    return pd.concat(frames, axis=1)
