"""The names of chromosomes, and the parts of the genome that the sexes carry differently."""

from functools import cache

import numpy as np
import pandas as pd

PSEUDOAUTOSOMAL = ("XY", "PAR1", "PAR2")
# The stretch of X that is outside the pseudoautosomal regions in both GRCh37 and GRCh38.
X_ALONE = 2_781_480, 154_931_043


@cache
def spelling(name: str) -> str:
    """One spelling of a chromosome code. PLINK's codes for the pseudoautosomal regions stay."""
    name = name.upper().removeprefix("CHR").lstrip("0")
    return {"23": "X", "24": "Y", "25": "XY", "26": "MT", "M": "MT"}.get(name, name)


@cache
def chromosome(name: str) -> str:
    """The chromosome on which a position is counted.

    >>> [chromosome(name) for name in ("chr1", "01", "23", "PAR1", "chrM", "scaffold_7")]
    ['1', '1', 'X', 'X', 'MT', 'SCAFFOLD_7']
    """
    return "X" if spelling(name) in PSEUDOAUTOSOMAL else spelling(name)


def coded_as(variants: pd.DataFrame, *codes: str) -> np.ndarray:
    """Which variants have one of these chromosome codes, in any spelling."""
    names = [name for name in set(variants["chrom"].tolist()) if spelling(str(name)) in codes]
    return variants["chrom"].isin(names).to_numpy() if names else np.zeros(len(variants), bool)


def x_linked(variants: pd.DataFrame) -> np.ndarray:
    """Which variants a male has one copy of on X, whichever the genome build."""
    return coded_as(variants, "X") & variants["pos"].between(*X_ALONE).to_numpy()
