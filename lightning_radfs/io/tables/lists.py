"""Lists of people to keep or remove."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, existing
from lightning_radfs.io.tables import read_lines
from lightning_radfs.io.tables.ids import as_ids, respelled


def listed(given: str | Path | Sequence[str], samples: pd.Index) -> np.ndarray:
    """Which samples a list names. A file has an ID, or PLINK's FID and IID, on each line."""
    where, forms = "the list of people", [given]
    if isinstance(given, str | Path):
        where = str(given)
        lines = [line.strip().replace('"', "") for line in read_lines(existing(given))]
        rows = [[*re.split(r"\s*[\s,;]\s*", line), ""] for line in lines if line]
        pairs = [f"{row[0]}_{row[1]}" for row in rows]
        # The second column goes first, because a family's number may be somebody's ID.
        seconds = [row[1] or row[0] for row in rows]
        named = rows and rows[0][0].upper() in ("IID", "#IID", "ID")
        forms = [lines, *([] if named else [pairs, seconds]), [row[0] for row in rows]]
    found = [samples.isin(respelled(as_ids(form).unique(), samples, where)) for form in forms]
    if not any(mask.any() for mask in found):
        raise InputError(f"No ID in {where} is among those of the samples ({examples(samples)}).")
    if len(found) == 4 and found[2].any():
        found.pop()
    return max(found, key=np.sum)
