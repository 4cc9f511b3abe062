"""Columns of genotypes written as text: AG, A/G, 0/1."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples
from lightning_radfs.io.tables import as_number, is_missing

NO_CALL = re.compile(r"[-.0N?]{2}|[-.N?][/|: ][-.N?]|0 0|NC|NO ?CALL|UNDETERMINED|-9|N")
ALLELE = r"([ACGT]+|[BDI]|DEL|INS|\d|[-.N?])"
PAIR = re.compile(rf"{ALLELE}[/|: ]{ALLELE}|([ACGTBDI])([-0NACGTBDI])|([-0N])([ACGT])|([ACGT])")


@lru_cache(maxsize=4096)
def _alleles(cell: str) -> tuple[str, ...] | None:
    """A call's two alleles, () if it is missing, or None if it is no call."""
    word = cell.strip().upper()
    if is_missing(word) or NO_CALL.fullmatch(word):
        return ()
    if not (found := PAIR.fullmatch(word)):
        return None
    alleles = [allele for allele in found.groups() if allele]
    unknown = {".", "N", "?"} | ({"-", "0"} if len(word) == 2 else set())
    return () if unknown & set(alleles) else (alleles[0], alleles[-1])


def read_column(name: str, column: pd.Series) -> list[tuple[str, str, np.ndarray]]:
    """The effect allele, the other allele and the dosages of each variant in a text column.

    Letters count each allele but the commonest. A column with no genotypes gives nothing.
    """
    codes, cells = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    counts = np.bincount(codes)
    calls = [() if pd.isna(cell) else _alleles(str(cell)) for cell in cells]
    if any(call and "-" in call for call in calls):
        # Beside -/A, the call -/- is two deletions. Beside two other alleles, a dash is a no-call.
        if len({allele for call in calls if call for allele in call}) <= 2:
            both = [bool(re.fullmatch(r"\s*-[/|: ]-\s*", str(cell))) for cell in cells]
            calls = [("-", "-") if two else call for two, call in zip(both, calls, strict=True)]
        else:
            calls = [() if call and "-" in call else call for call in calls]
    if not any(calls):
        numbers = np.array([as_number(cell) for cell in cells])
        bad = np.isnan(numbers) & np.array([call is None for call in calls])
        if not bad.any():
            return [("", "", numbers[codes])]
        good = ~np.isnan(numbers)
    else:
        bad, good = np.array([call is None for call in calls]), np.array(list(map(bool, calls)))
    if bad.any():
        # Single letters beside other words are levels, such as centres A, B and C.
        levels = any(calls) and all(len(str(cell)) == 1 for cell in cells[good])
        if levels or counts[bad].sum() > counts[good].sum():
            return []
        person = column.index[np.flatnonzero(bad[codes])[0]]
        raise InputError(
            f"Column {name!r} holds {examples(cells[bad])} (first for {person}), which is not a "
            "genotype like the rest."
        )
    if any(call and not call[0].isdigit() for call in calls):
        calls = [() if call and "0" in call else call for call in calls]  # PLINK's missing allele.
    letters = sorted({allele for call in calls if call for allele in call})
    copies = np.array([[call.count(a) if call else np.nan for call in calls] for a in letters])
    totals = np.nansum(copies * counts, axis=1)
    if letters[0].isdigit():
        counted = [at for at, letter in enumerate(letters) if letter != "0"]
        return [("", "", copies[at][codes]) for at in counted] or [("", "", 0 * copies[0][codes])]
    major = int(totals.argmax())
    counted = [at for at in range(len(letters)) if at != major]
    if not counted:
        return [("", letters[0], 0 * copies[0][codes])]
    return [(letters[at], letters[major], copies[at][codes]) for at in counted]
