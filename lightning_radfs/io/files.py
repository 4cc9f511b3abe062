"""Opening users' files, and saying what went wrong with one."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from lightning_radfs.errors import InputError

# What programs and Excel write, the strictest first.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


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
def _opened(path: Path, mode: str, encoding: str | None = None) -> Iterator[Any]:
    opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    try:
        with opener(existing(path), mode, encoding=encoding) as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Is its ending that of its format?") from None
    except (EOFError, zlib.error):
        raise InputError(f"{path} is cut off or damaged.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def open_text(path: Path) -> AbstractContextManager[TextIO]:
    """Open UTF-8 text that a program wrote, through gzip if its name says so."""
    return _opened(path, "rt", "utf-8-sig")


def read_text(path: Path, limit: int, encoding: str | None, flag: str) -> tuple[str, str]:
    """A whole file that a person may have saved, and its encoding."""
    with _opened(path, "rb") as stream:
        data = stream.read(limit + 1) if path.stat().st_size <= limit else None
    if data is None or len(data) > limit:
        raise InputError(
            f"{path} is past the limit of {limit:,} characters for a table. Genotypes of this "
            "size belong in a PLINK, BGEN or VCF file."
        )
    allowed = [encoding] if encoding else ENCODINGS
    # A table is no prose, so only whether the bytes decode counts, not how the text reads.
    readings = from_bytes(data, 1, cp_isolation=allowed, threshold=99, preemptive_behaviour=False)
    order = {name: at for at, name in enumerate(ENCODINGS)}
    best = min(readings, key=lambda reading: order.get(reading.encoding, 0), default=None)
    if best is None or "\0" in str(best):
        raise InputError(
            f"{path} is not text in {' or '.join(allowed)}. Save it as 'CSV UTF-8', give it the "
            f"ending of its real format, or give {flag}encoding."
        )
    return str(best).removeprefix("\ufeff"), best.encoding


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
