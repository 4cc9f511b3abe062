"""Telling labels from variants and genes. A label that passed for one would be a discovery."""

import re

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
VARIANT = re.compile(r"rs\d|^(?i:snp|var)|^(chr)?\w{1,2}[:_]\d|\d{5}|[ACGT]>[ACGT]|_[ACGT]+$")
# An everyday word, such as grade2 or Total_reads, which gene symbols and probe names are not.
WORD = re.compile(r"(?!hsa|mmu|mir|let-)(?!.*[A-Z]{2})[A-Za-z][a-z]{2}")
FEW = 20


def find_labels(names: pd.Index, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The columns that the user named as labels, and the others that are unlike the features."""
    named = names.isin(columns_of(source.columns, names))
    odd = np.array([bool(LABEL.fullmatch(name)) for name in names], dtype=bool)
    words = np.array([bool(WORD.match(name)) for name in names], dtype=bool) & ~odd & ~named
    shared = names.isin(source.expected()[1]) & ~named  # These are columns of the phenotypes too.
    for some in (words, shared):
        at = [at for at in np.flatnonzero(some)[: 10 * FEW] if not VARIANT.search(names[at])]
        if some.sum() <= min(FEW if some is words else 50, len(names) / 4):
            odd[at] = True
    return named, odd & ~named & ~names.isin(source.features)
