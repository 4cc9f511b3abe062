"""Telling labels from variants and genes. A label that passed for one would be a discovery."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from lightning_radfs.io.tables.columns import columns_of
from lightning_radfs.io.tables.options import Source

LABEL = re.compile(
    r"|[fi]?id|eid|id_[12]|unnamed: 0|barcode|.*[ ._-]id|pat|mat|sex|gender|age|class|label|status|"
    r"case|outcome|target|group|pheno(type)?\d*|totals?|sum|mean|average|"
    r"(sample|subject|patient|person|participant|individual|isolate)s?[ ._-]?(id|name|no\.?)?|"
    r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)",  # What HTSeq and STAR put under genes.
    re.IGNORECASE,
)
VARIANT = re.compile(
    r"rs\d|^(?i:snp|var)|^(chr)?\w{1,2}[:_]\d|\d{5}|[ACGT]>[ACGT]|_[ACGT]+$|"
    r"^(kgp|exm|HLA).*\d|\*\d|(\b|_)[A-Z]\d\d+[A-Z]$|\d(del|ins|dup)(?![a-z])"
)
# An everyday word, such as grade2 or Total_reads, which gene symbols and probe names are not.
# Sep-02 is what a spreadsheet makes of the gene SEPT2.
WORD = re.compile(r"(?!hsa|mmu|mir|let-|(Mar|Sep|Oct|Dec)-\d)(?!.*[A-Z]{2})[A-Za-z][a-z]{2}")
CLINICAL = re.compile(
    r"(?i)grade|tox|stage|score|response|smok|sever|surviv|dose|bmi|weight|total|reads|purity|"
    r"batch|month|year|days|\d[mywd]$"
)
FEW = 20


def find_labels(names: pd.Index, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The columns that the user named as labels, and the others that plainly are."""
    named = names.isin(columns_of(source.columns, names))
    odd = np.array([bool(LABEL.fullmatch(name)) for name in names], dtype=bool)
    shared = names.isin(source.expected()[1]) & ~named  # These are columns of the phenotypes too.
    if shared.sum() <= min(50, len(names) / 4):
        odd[shared] |= np.array([not VARIANT.search(name) for name in names[shared]], dtype=bool)
    return named, odd & ~named & ~names.isin(source.features)


def stray_words(names: Iterable[str]) -> np.ndarray:
    """The everyday words among names, if they are few."""
    words = np.array([bool(WORD.match(n)) and not VARIANT.search(n) for n in names], dtype=bool)
    return words & (words.sum() <= min(FEW, len(words) / 4))
