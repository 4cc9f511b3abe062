"""Finding the table in a text file: its separator, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from lightning_radfs.errors import InputError
from lightning_radfs.io.tables.cells import NUMBER, is_missing, shape
from lightning_radfs.io.tables.options import SEPARATORS, Source

SAMPLE_LINES = 40
BLANK = re.compile(r'(?:[\s,;|]|"")*|```\w*')


@dataclass(frozen=True)
class Layout:
    """A table's column names, and its rows as lines that have no more cells than those.

    `header` is the line that holds the names. Where it is 0 there are none.
    """

    separator: str
    names: list[str]
    rows: list[str]
    header: int


def split(line: str, separator: str) -> list[str]:
    """The cells of a line."""
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    line = line.strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def find_layout(
    lines: list[str], separator: str | None, header: int | None, source: Source
) -> Layout:
    """Skip titles, empty rows and repeated headers; refuse a row of the wrong length."""
    numbered = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if not BLANK.fullmatch(line) and not line.startswith("##") and number >= (header or 0)
    ]
    if len(numbered) < 2:
        raise InputError("there is no table with a header and at least one row")
    # A wide table shows its shape in fewer lines.
    sample = numbered[: SAMPLE_LINES if len(numbered[-1][1]) < 5000 else SAMPLE_LINES // 3]
    top = [line for _, line in sample]
    marks = [separator] if separator else _separators(top)
    readings = ((*found, mark) for mark in marks if (found := _header(top, mark, bool(header))))
    start, names, mark = next(readings, (0, [top[0].strip(' "')], separator or "\t"))
    if (
        start
        and mark == ";"
        and NUMBER.search(names[0])
        and top[0].count(",") == top[1].count(",") > 0
    ):
        start, names, mark = next(readings, (start, names, mark))  # The semicolons are in notes.
    below = [split(line, mark) for line in top[start + 1 :] if line != top[start]]
    if header == 0 or (header is None and _is_data(names, below, source)):
        start = next((at for at, x in enumerate(top) if len(split(x, mark)) == len(names)), start)
        rows = list(_rows(numbered[start:], "", ["unnamed"] * len(names), mark))
        return Layout(mark, [], rows, 0)
    skipped = 1 + bool(names[0] and _has_units(below))
    rows = list(_rows(numbered[start + skipped :], numbered[start][1], names, mark))
    if not rows:
        raise InputError("there are no rows under the header")
    return Layout(mark, names, rows, numbered[start][0])


def _separators(lines: list[str]) -> list[str]:
    """In order of trust: semicolons may part decimal commas, and any cell may hold spaces."""
    # PLINK splits on any white space, so its files mix tabs and spaces.
    words, cells = ({len(line.split(mark)) for line in lines} for mark in (None, "\t"))
    plink = re.match(r"#?(FID|IID|ID_1)\s|[^\t]*\d", lines[0]) or len(cells) > 1
    mixed = len(words) == 1 and min(words) > min(cells) and max(cells) > 1 and plink
    return [" "] if mixed and not re.search("[,;|]", lines[0]) else list(SEPARATORS.values())


def _has_units(rows: list[list[str]]) -> bool:
    """Whether the first row gives units: it has no ID, no number and no word of another row."""
    if len(rows) < 2 or rows[0][0].strip() or not rows[1][0].strip():
        return False
    words = {cell for cell in rows[0] if not is_missing(cell)}
    return not any(map(NUMBER.fullmatch, words)) and all(map(words.isdisjoint, rows[1:]))


def _is_data(names: list[str], below: list[list[str]], source: Source) -> bool:
    """Whether the supposed header is a person: each of its cells is like those under it."""

    def like(at: int, cell: str) -> bool:
        column = [row[at] for row in below if at < len(row)]
        if at and (is_missing(cell) or NUMBER.fullmatch(cell)):
            return True
        return shape(cell) in map(shape, column)

    if not names[0] or is_missing(names[0]):
        return False
    if all(like(at, cell) for at, cell in enumerate(names[:50])):
        return len(names) > 1 and bool(below)
    if not below or NUMBER.fullmatch(names[0]) or names[0].lower() == "id":
        return False
    return all(name in source.expected()[0] for name in (names[0], below[0][0].strip()))


def _header(lines: list[str], separator: str, first: bool) -> tuple[int, list[str]] | None:
    """The header's place and names, if this separator makes a table of these lines.

    With `first`, the header is known to be the first line.
    """
    if separator != " " and sum(separator in line for line in lines) < 2:
        return None
    rows = [split(line, separator) for line in lines]
    width = Counter(map(len, reversed(rows[len(rows) // 2 :]))).most_common(1)[0][0]
    if width < 2:
        return None
    filled = [len(row) - row.count("") for row in rows]
    for at, row in enumerate(rows[:-1]):
        unnamed_ids = not row[0] and filled[at] == width - 1
        if len(row) < width - 1 or not (
            first or unnamed_ids or filled[at] > max(1, max(filled) / 2)
        ):
            continue
        doubtful = filled[at] < filled[at + 1] or lines[at].startswith("#") or separator == " "
        if doubtful and not first and _names_columns(rows[at + 1], rows[at + 2 :]):
            continue
        names = [cell.strip() for cell in row]
        if len(names) < width and any(len(r) == width and r[-1].strip() for r in rows[at + 1 :]):
            # R writes no name above its row names. Those are unique, and a title is no header.
            if len({r[0] for r in rows[at + 1 :]}) < len(rows) - at - 1:
                continue
            names.insert(0, "")
        # A line of data is no header: the separator belongs to the cells, as in "1,5".
        if at and not any(re.search(r"[^\W\d]", name) for name in names):
            return None
        return at, [names[0].lstrip("# "), *names[1:]]
    return None


def _names_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row holds words that are unlike the cells under them."""
    words = [cell.strip().casefold() for cell in row[:50]]
    if words[0].lstrip("#") in ("id", "fid", "iid", "sample"):
        return True
    if not words[0] or any(NUMBER.fullmatch(word) or word in ("na", "nan") for word in words):
        return False
    if len(set(words)) < len(words) / 2 and words.count("") <= 1:  # The samples' labels.
        return False
    columns = [{r[at].strip().casefold() for r in below if at < len(r)} for at in range(len(words))]
    if any(word in column for word, column in zip(words, columns, strict=True) if word):
        return False
    # IDs such as "P1" over "P2" are data.
    return bool(below) and shape(words[0]) not in map(shape, columns[0])


def _rows(
    numbered: list[tuple[int, str]], header: str, names: list[str], separator: str
) -> Iterator[str]:
    named = max(at for at, name in enumerate(names, 1) if name or at == 1)
    remaining, previous = iter(numbered), 0
    for number, line in remaining:
        after_gap, previous = 0 < previous < number - 1, number
        if line == header:
            continue
        if '"' in line and line.count('"') % 2:
            line = _close_quotes(line, remaining, separator, number)
        if separator != " " and '"' not in line and line.count(separator) + 1 == len(names):
            yield line
            continue
        cells = split(line, separator)
        if separator == "\t" and names[0] == "FID" and len(line.split()) == len(names):
            yield "\t".join(line.split())
        elif len(cells) >= named and not "".join(cells[len(names) :]).strip():
            yield line if len(cells) <= len(names) else _join(cells[: len(names)], separator)
        elif line.startswith("#"):
            continue
        elif after_gap and number >= numbered[-1][0] - 5 and len(cells) <= max(1, named // 2):
            return  # A note under the table.
        else:
            raise InputError(
                f"line {number} has {len(cells)} cells where the header has {named}. "
                "Is the file cut off, or a separator lost or extra?"
            )


def _close_quotes(line: str, rest: Iterator[tuple[int, str]], separator: str, number: int) -> str:
    """A row whose quoted cell runs over several lines, as one line."""
    lines = chain([line], (" " + more for _, more in rest))
    try:
        return _join(next(csv.reader(lines, delimiter=separator, strict=True)), separator)
    except csv.Error:
        raise InputError(f"the quotation mark on line {number} is never closed") from None


def _join(cells: list[str], separator: str) -> str:
    return separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
