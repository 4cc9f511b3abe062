"""An Excel sheet as lines of tab-separated text."""

import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from lightning_radfs.errors import InputError

MAX_UNPACKED_BYTES = 500_000_000


def sheet_lines(path: Path) -> list[str]:
    """The visible sheet with the most filled cells; others tend to be notes and code books."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES:,} "
                "for a workbook. Save the sheet as CSV."
            )
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = [_cells(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except (zipfile.BadZipFile, KeyError, OSError, ParseError):
        raise InputError(f"{path} is not an Excel workbook, or is cut off.") from None
    rows = max(sheets, key=lambda rows: sum(len(row) - row.count("") for row in rows), default=[])
    width = max(map(len, rows), default=0)
    return ["\t".join(row + [""] * (width - len(row))) for row in rows]


def _cells(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Programs other than Excel often store a wrong size.
    return [[_text(cell) for cell in row] for row in sheet.iter_rows()]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        value = " ".join(value.split())
        return '"' + value.replace('"', '""') + '"' if '"' in value else value
    if type(value) in (int, float) and value == int(value):
        # An ID shown as 00123 is stored as 123, with the format "00000".
        shown = cell.number_format
        return str(int(value)).zfill(0 if shown.strip("0") else len(shown))
    return str(value)
