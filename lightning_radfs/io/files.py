"""Opening users' files, and saying what went wrong with one."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import TextIO

from lightning_radfs.errors import InputError


def existing(path: str | Path) -> Path:
    """The path of a file that exists and holds something."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    return path


def kind(path: Path) -> str:
    """The suffix that names a file's format, whether or not the file is compressed."""
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open UTF-8 text, through gzip if its name says so."""
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(existing(path), "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or give it the ending of its "
            "real format."
        ) from None
    except (EOFError, zlib.error):
        raise InputError(f"{path} is cut off or damaged.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def examples(values: Iterable[object], count: int = 3) -> str:
    """A few values for a one-line message.

    >>> examples("abcd")
    "'a', 'b', 'c', ..."
    """
    values = list(values)
    shown = ", ".join(repr(str(value)[:40]) for value in values[:count])
    return shown + (", ..." if len(values) > count else "")


def find_column(name: str, columns: Iterable[str]) -> str:
    """The one column of this name, in this letter case if there is a choice."""
    columns = list(columns)
    found = [column for column in columns if column == name] or [
        column for column in columns if column.casefold() == name.strip().casefold()
    ]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {name!r}. Rename all but one.")
    if not found:
        near = get_close_matches(name, columns[:2000], 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"There are: {examples(columns, 12)}"
        raise InputError(f"There is no column {name!r}. {hint}")
    return found[0]
