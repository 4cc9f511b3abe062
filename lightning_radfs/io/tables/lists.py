"""Lists of people to keep or remove."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, existing
from lightning_radfs.io.tables import read_lines
from lightning_radfs.io.tables.ids import as_ids, respelled


def listed(given: str | Path | Sequence[str], samples: pd.Index) -> np.ndarray:
    """Which samples a list names. A file has an ID, or PLINK's FID and IID, on each line."""
    if not isinstance(given, str | Path) and not len(given):
        return np.zeros(len(samples), bool)
    where = str(given) if isinstance(given, str | Path) else "the list of people"

    def among(names: Sequence[str]) -> np.ndarray:
        return samples.isin(respelled(as_ids(names).unique(), samples, where))

    found = _in_file(existing(given), among) if isinstance(given, str | Path) else among(given)
    if not found.any():
        raise InputError(f"No ID in {where} is among those of the samples ({examples(samples)}).")
    return found


def _in_file(path: Path, among: Callable[[Sequence[str]], np.ndarray]) -> np.ndarray:
    lines = [re.sub(r'"|(^|\s)#\s.*', "", line).strip() for line in read_lines(path)]
    rows = [re.split(r"\s*[\s,;]\s*", line.rstrip(",;")) for line in lines if line]
    whole, first = among(lines), among([row[0] for row in rows])
    heading = rows[0][0].upper().lstrip("#") if rows else "ID"
    if heading in ("IID", "ID") or whole.sum() > first.sum():
        return max(whole, first, key=np.sum)
    later = among([cell for row in rows for cell in row[1:]])
    regular = len(set(map(len, rows))) == 1 and (len(rows) > 1 or later.sum() < 2)
    plink = heading == "FID" or (regular and not re.search("[,;]", lines[0]))
    if not plink and first.any() and (later & ~first).any():
        raise InputError(
            f"{path} names several people on one line. Put each on a line of their own, or head "
            "the first column ID."
        )
    # The first column comes last, because a family's number may be somebody's ID.
    pairs = [row[:2] for row in rows if row[1:]]
    found = max(among(list(map("_".join, pairs))), among([pair[1] for pair in pairs]), key=np.sum)
    return found if plink and found.any() else first | found
