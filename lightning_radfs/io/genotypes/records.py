"""What the readers of variant-by-variant files share."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.io.chromosomes import spelling
from lightning_radfs.io.codes import block_rows, check_size, drained, encode, stack
from lightning_radfs.io.cohort import VARIANT_COLUMNS, Cohort

# A row of VARIANT_COLUMNS.
Site = tuple[str, str, int, str, str, float]
NO_ALLELE = -2  # cyvcf2 pads a call of lower ploidy with this, and gives "." as -1.
R2_KEYS = ("R2", "DR2", "INFO", "AR2")
# Imputation programs mark a variant's origin in FILTER.
PASSING = {"", ".", "PASS", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "TYPED_ONLY", "IMPUTED"}


class Collector:
    """Takes one variant at a time and packs them by blocks, so that few are ever held as floats."""

    def __init__(self, samples: pd.Index, categories: int) -> None:
        self.samples, self.categories = samples, categories
        self.sites: list[Site] = []
        self.haploid: list[bool] = []
        self.failed: list[str] = []
        self.hemizygous = np.zeros(len(samples), bool)
        self.blocks: list[np.ndarray] = []
        self.pending = np.empty((block_rows(len(samples)), len(samples)), np.float32)
        self.count = 0

    def add(
        self, site: Site, dosages: np.ndarray, haploid: np.ndarray | None = None, failed: str = ""
    ) -> None:
        """Add a variant's dosages (NaN where missing), who is haploid, and its failed filters."""
        self.sites.append(site)
        self.haploid.append(haploid is not None)
        self.failed.append(failed)
        if haploid is not None and spelling(site[1]) == "X":
            self.hemizygous |= haploid
        self.pending[self.count] = dosages
        self.count += 1
        if self.count == len(self.pending):
            self._pack()

    def cohort(self) -> Cohort:
        """Everything added. `read_genotypes` names the variants and takes the extra columns."""
        self._pack()
        variants = pd.DataFrame(self.sites, columns=VARIANT_COLUMNS).assign(haploid=self.haploid)
        if any(self.failed):
            variants["failed"] = self.failed
        shape = len(self.sites), len(self.samples)
        codes, scale = stack(drained(self.blocks), shape, self.categories)
        males = frozenset(self.samples[self.hemizygous])
        return Cohort(self.samples, variants, codes, scale, self.categories, hemizygous=males)

    def _pack(self) -> None:
        check_size(len(self.sites), len(self.samples))
        names = [f"{s[0]} ({s[1]}:{s[2]})" for s in self.sites[len(self.sites) - self.count :]]
        self.blocks.append(encode(self.pending[: self.count], self.categories, names, self.samples))
        self.count = 0


@cache
def failed_filters(field: str) -> str:
    """The failures in a FILTER field.

    >>> [failed_filters(field) for field in ("PASS", "PASS;GENOTYPED", "GENOTYPED;LowQual")]
    ['', '', 'LowQual']
    """
    return ";".join(word for word in field.split(";") if word.upper() not in PASSING)


def quality(value: Any, allele: int) -> float:
    """One alternate allele's R² from an INFO value, which may be text or list every allele's."""
    if isinstance(value, str):
        value = tuple(value.split(","))
    if isinstance(value, tuple):
        value = value[min(allele, len(value) - 1)]
    try:
        return np.nan if value is None or isinstance(value, bool) else float(value)
    except ValueError:
        return np.nan


@cache
def _copies(alleles: int) -> np.ndarray:
    """`[genotypes, alleles]`: the copies in each diploid genotype, in the order of VCF and BGEN."""
    one = np.eye(alleles, dtype=np.float32)
    return np.array([one[low] + one[high] for high in range(alleles) for low in range(high + 1)])


def expected_dosages(probabilities: np.ndarray, alleles: int) -> np.ndarray:
    """`[alternate alleles, people]` from `[people, genotypes]` padded with NaN.

    A haploid call has one probability for each allele, and counts as homozygous. A call is
    missing if its probabilities are all zero, or are of another ploidy.
    """
    copies = _copies(alleles)
    if probabilities.shape[1] == len(copies) and not np.isnan(probabilities).any():
        totals = probabilities @ copies
    else:
        given = (~np.isnan(probabilities)).sum(axis=1)
        totals = np.zeros((len(probabilities), alleles), np.float32)
        for weights in (2 * np.eye(alleles, dtype=np.float32), copies):
            if (rows := given == len(weights)).any():
                totals[rows] = probabilities[rows, : len(weights)] @ weights
    with np.errstate(invalid="ignore"):
        return 2 * totals.T[1:] / (totals @ np.ones(alleles, np.float32))


def count_alleles(calls: np.ndarray, alternates: int, top: int) -> np.ndarray:
    """`[alternates, people]` from `[ploidy, people]`. A haploid call counts `top` times.

    A partly missing call is missing, as is one whose ploidy is neither 1 nor `top`.
    """
    ploidy = (calls != NO_ALLELE).sum(axis=0, dtype=np.uint8)
    weights = np.full(len(calls) + top + 1, np.nan, np.float32)
    weights[top], weights[1] = 1, top
    weight = weights.take(ploidy * (calls != -1).all(axis=0))
    alleles = range(1, alternates + 1)
    return np.array([(calls == allele).sum(axis=0, dtype=np.uint8) * weight for allele in alleles])
