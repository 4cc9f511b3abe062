"""People's IDs, and the ways in which programs respell them."""

import re
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples


def as_ids(values: Any) -> pd.Index:
    """IDs as text. A whole number that pandas holds as a float loses its ".0"."""
    if isinstance(values, pd.RangeIndex):
        return pd.Index(list(map(str, values)), object)
    cells = pd.Index(values, dtype=object).tolist()
    ids = [cell.strip() if type(cell) is str else _as_id(cell) for cell in cells]
    # macOS and Windows store an accent in different ways.
    return pd.Index(ids if "".join(ids).isascii() else [normalize("NFC", i) for i in ids], object)


def _as_id(cell: Any) -> str:
    if type(cell) is int or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell).strip()


def unique_ids(values: Any, where: str) -> pd.Index:
    """IDs as text, none of them empty or repeated."""
    ids = as_ids(values)
    if "" in ids:
        raise InputError(f"Person {list(ids).index('') + 1} in {where} has no ID.")
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        rounded = any(re.fullmatch(r"[\d.,]+E\+\d+", name) for name in repeated)
        hint = " A spreadsheet has rounded them; export the column as text." * rounded
        raise InputError(
            f"IDs are repeated in {where}: {examples(repeated)} ({len(repeated)} IDs).{hint}"
        )
    return ids


def id_keys(ids: Any) -> pd.Index:
    """IDs without what Excel, R and PLINK do to them.

    >>> list(id_keys(["P007", "p7_p7", "0_P7", "1e+05", "100000.0"]))
    ['p7', 'p7', 'p7', '100000', '100000']
    """
    return pd.Index([_key(name) for name in ids], object)


def _key(name: str) -> str:
    word = name.casefold().strip(
        "\u200b\ufeff'=\""
    )  # What pasting leaves, or keeps zeros in Excel.
    if "_" in word:
        word = re.sub(r"^(.+)_\1$|^0_(.+)$", r"\1\2", word)
    if _FLOAT.fullmatch(word) and (number := Decimal(word.replace(",", "."))) == int(number):
        return str(int(number))
    return _ZEROS.sub("", word)


_FLOAT = re.compile(r"\d+([.,]\d+)?e\+?\d\d?|\d+[.,]0+", re.ASCII)
_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")


def count_known(ids: pd.Index, known: pd.Index) -> int:
    """How many of the known IDs are among these, in any spelling."""
    if known.empty:
        return 0
    ids = ids.unique()
    found, strangers = known.isin(ids), ids[~ids.isin(known)]
    if found.all() or strangers.empty:
        return int(found.sum())
    return int(found.sum() + id_keys(known[~found]).isin(id_keys(strangers)).sum())


def respelled(ids: pd.Index, known: pd.Index, where: str) -> pd.Index:
    """IDs as `known` spells them. Only a match that is one to one is taken."""
    strangers, free = ~ids.isin(known), ~known.isin(ids)
    if not (strangers.any() and free.any()):
        return ids
    mine, theirs = id_keys(ids), id_keys(known)
    near = strangers & mine.isin(theirs[free])
    if (shared := near & mine.isin([*mine[mine.duplicated()], *theirs[theirs.duplicated()]])).any():
        key = mine[shared][0]
        raise InputError(
            f"{examples(ids[mine == key])} in {where} could be {examples(known[theirs == key])} "
            "among the samples. Spell these IDs alike in both."
        )
    spelled = dict(zip(theirs, known, strict=True))
    return pd.Index(np.where(near, [spelled.get(key, "") for key in mine], ids), object)
