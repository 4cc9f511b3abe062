"""What a cell says: a number, a word, or that its value is unknown."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

DASHES = {"-", "–", "—", "--"}
# "None" is not here: in a toxicity sheet it means no toxicity.
UNKNOWN = re.compile(
    r"|\.|\?+|n[./]?a\.?|n[./][dek]\.?|nan|nat|<na>|null|unk(nown)?|missing|pending|no data|"
    r"#(n/a|null!|div/0!|value!|ref!|name\?|num!)|lost to follow.?up|(do not|don.t) know|"
    r"prefer not to (say|answer)|(un|in|non.?)(evaluable|available)|"
    r"\[?not.(done|known|given|stated|(evalu|assess|avail|applic|record|report|measur|test)\w+)\]?"
)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*(?:(?!\1)([.,])\d+)?")


def is_missing(cell: object) -> bool:
    """Whether a cell is empty or says that its value is unknown."""
    word = "" if pd.isna(cell) else str(cell).strip().casefold()
    return word in DASHES or bool(UNKNOWN.fullmatch(word))


def as_word(cell: object) -> str:
    """A cell without the differences of case, spacing and Unicode form that typing brings."""
    return " ".join(normalize("NFKC", str(cell)).casefold().split()).removesuffix(".")


def as_number(cell: object, decimal: str = "") -> float:
    """The number in a cell, or NaN. `decimal` is the file's decimal mark, if it is known.

    >>> [as_number(cell) for cell in ("1.5", " 0,25", "−2", "1,234.5", "1,234", "x")]
    [1.5, 0.25, -2.0, 1234.5, nan, nan]
    """
    word = normalize("NFKC", str(cell)).strip().replace("−", "-")
    if grouped := GROUPED.fullmatch(word):
        mark = grouped[1]
        if grouped[2] or grouped[3] or mark not in ".," or decimal not in ("", mark):
            word = word.replace(mark, "")
        elif mark == "," and not decimal:
            return np.nan  # 1,234 could be a thousand or one.
    return float(word.replace(",", ".")) if NUMBER.fullmatch(word) else np.nan


def shape(cell: str) -> str:
    """A name with each run of digits as 0, so that P1 is like P204."""
    return re.sub(r"\d+", "0", cell.strip().casefold())


def are_numeric(table: pd.DataFrame) -> np.ndarray:
    """Which columns pandas holds as numbers."""
    return np.array([dtype.kind in "biuf" for dtype in table.dtypes.tolist()], dtype=bool)
