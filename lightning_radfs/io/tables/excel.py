"""The sheet of a workbook that holds the data, as lines of tab-separated text."""

import re
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples
from lightning_radfs.io.tables.cells import GROUPED
from lightning_radfs.io.tables.columns import columns_of
from lightning_radfs.io.tables.ids import as_ids, count_known
from lightning_radfs.io.tables.options import Source

MAX_UNPACKED_BYTES, MAX_CELLS = 500_000_000, 30_000_000
FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*><(?!/)')
# A formula whose result is empty text has the type "str".
UNSAVED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def sheet_lines(path: Path, source: Source) -> list[str]:
    """The sheet that was asked for, or else the only visible one with the study's data."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        unsaved = _inspect(path) if zipfile.is_zipfile(path) else {}
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
        if source.options.sheet is not None:
            names = [_named(str(source.options.sheet), [sheet.name for sheet in listed], path)]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in names}
    except (CalamineError, zipfile.BadZipFile, KeyError, ElementTree.ParseError):
        raise InputError(f"{path} is not an Excel workbook, or is cut off or locked.") from None
    names = _with_data(sheets, source) if len(names) > 1 else names
    if len(names) != 1 and not (names and source.any_sheet):
        raise InputError(
            f"{path} has data on the sheets {examples(names, 8)}. Choose with {source.flag}sheet."
        )
    if cells := unsaved.get(names[0]):
        raise InputError(
            f"{path}: {len(cells)} formula cells hold no saved value ({examples(cells)}). Open the "
            "workbook in Excel or LibreOffice, and save it."
        )
    source.conclude(sheet=names[0])
    return as_lines(sheets[names[0]])


def as_lines(rows: Iterable[Iterable[Any]]) -> list[str]:
    """Rows of typed cells as tab-separated text."""
    return ["\t".join(map(_text, row)) for row in rows]


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = str(int(value) if value.is_integer() else value)
        return text + "0" if GROUPED.fullmatch(text) else text  # 2.125 must not pass for 2,125.
    text = " ".join(str(value).split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _named(wanted: str, names: list[str], path: Path) -> str:
    choices = {str(at): name for at, name in enumerate(names, 1)}
    choices |= {name.casefold(): name for name in names}
    if wanted.casefold() not in choices:
        raise InputError(f"{path} has no sheet {wanted!r}, only {examples(names, 12)}.")
    return choices[wanted.casefold()]


def _with_data(sheets: dict[str, list[list[Any]]], source: Source) -> list[str]:
    """The sheets with the named columns and the expected IDs, and so not notes or code books."""
    cells = {name: [c for row in rows for c in row if c != ""] for name, rows in sheets.items()}
    names = sorted(sheets, key=lambda name: -len(cells[name]))
    known = source.expected()[0]
    size = {name: count_known(as_ids(list(set(cells[name]))), known) for name in names}
    if max(size.values()) <= 5:
        size = {name: len(cells[name]) for name in names}
    names = [name for name in names if size[name] > max(size.values()) / 8]
    tops = {name: [str(c).strip() for row in sheets[name][:20] for c in row] for name in names}
    named = {n: len(columns_of(source.columns, dict.fromkeys(top))) for n, top in tops.items()}
    return [name for name in names if named[name] == max(named.values())]


def _inspect(path: Path) -> dict[str, list[str]]:
    """Refuse a workbook that would not fit in memory; give each sheet's formulas without values."""
    unsaved = {}
    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES:,} "
                "for a workbook. Save the sheet as CSV."
            )
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): link.attrib["Target"].removeprefix("/xl/") for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            xml, name = archive.read(f"xl/{parts[link]}"), sheet.attrib["name"]
            filled = FILLED.findall(xml) or [(b"A", b"1")]
            last = max({letters for letters, _ in filled}, key=lambda c: (len(c), c))
            width = sum((letter - 64) * 26**at for at, letter in enumerate(last[::-1]))
            if width * int(filled[-1][1]) > MAX_CELLS:
                raise InputError(
                    f"Sheet {name!r} of {path} reaches column {last.decode()} and row "
                    f"{int(filled[-1][1]):,}, past the limit of {MAX_CELLS:,} cells. Clear the "
                    "cells outside its table."
                )
            unsaved[name] = [cell.decode() for cell in UNSAVED.findall(xml)] if b"<f" in xml else []
    return unsaved
