"""Genotypes held compactly and read by blocks of variants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from lightning_radfs.io.codes import block_rows, encode, stack

Rows = slice | np.ndarray

VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "r2"]


def variant_table(variants: pd.DataFrame | Sequence[str]) -> pd.DataFrame:
    """Names, or a table with some of `VARIANT_COLUMNS`, as a table with all of them."""
    if not isinstance(variants, pd.DataFrame):
        variants = pd.DataFrame({"variant": [str(name) for name in variants]}, dtype=object)
    unknown = {"chrom": "", "pos": 0, "effect_allele": "", "other_allele": "", "r2": np.nan}
    columns = {name: variants.get(name, unknown.get(name)) for name in VARIANT_COLUMNS}
    table = pd.DataFrame(columns, copy=False)
    table.index = pd.RangeIndex(len(table))
    for name in ("variant", "chrom", "effect_allele", "other_allele"):
        if table[name].dtype != object:  # pandas 3 infers a type of its own for text.
            table[name] = table[name].astype(object)
    return table


@dataclass(frozen=True)
class Cohort:
    """People by variants, stored variant by variant.

    Attributes:
        samples: Unique IDs, as text.
        variants: A row for each variant, with `VARIANT_COLUMNS`. `variant` is unique and dosages
            count `effect_allele`. Unknown text is "", an unknown `pos` 0 and an unknown `r2` NaN.
        codes: `[variants, people]`. Whole calls are uint8; dosages are uint16 fixed point. The
            type's largest value marks a missing call.
        scale: The code of a dosage of 1.
        categories: The number of genotype classes: dosages run from 0 to `categories - 1`.
        haploid: The variants with haploid calls, which are stored as homozygous.
        hemizygous: The people with haploid calls on chrX.
        failed: The FILTER of each variant that failed one. Quality control and `align` drop these.
        labels: Other columns that came with the genotypes, indexed by ID.
        notes: How the genotypes were read, in sentences.
    """

    samples: pd.Index
    variants: pd.DataFrame
    codes: np.ndarray
    scale: int = 1
    categories: int = 3
    haploid: frozenset[str] = frozenset()
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    hemizygous: frozenset[str] = frozenset()
    failed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_dosages(
        cls,
        dosages: np.ndarray,
        samples: Sequence[str] | pd.Index,
        variants: pd.DataFrame | Sequence[str],
        categories: int | None = None,
    ) -> Self:
        """Pack `[variants, people]`, NaN where missing. Values within 0-1 make two categories."""
        table, people = variant_table(variants), pd.Index(samples).astype(str)
        categories = categories or (3 if (dosages > 1).any() else 2)
        names, step = table["variant"].to_numpy(), block_rows(len(people))
        blocks = (
            encode(dosages[at : at + step], categories, names[at : at + step], people)
            for at in range(0, len(table), step)
        )
        return cls(people, table, *stack(blocks, (len(table), len(people)), categories), categories)

    @property
    def missing(self) -> int:
        """The code of a missing call."""
        return int(np.iinfo(self.codes.dtype).max)

    def blocks(self) -> Iterator[slice]:
        """Runs of variants that cover the cohort, each small enough for the processor's cache."""
        step = block_rows(len(self.samples))
        return (slice(at, at + step) for at in range(0, len(self.codes), step))

    def frequencies(self) -> np.ndarray:
        """The frequency of each effect allele, NaN for a variant with no calls."""
        means = [pd.DataFrame(self.dosages(rows).T).mean() for rows in self.blocks()]
        return np.concatenate(means) / (self.categories - 1)

    def dosages(self, variants: Rows = slice(None)) -> np.ndarray:
        """A float32 block `[variants, people]`, with NaN for missing calls."""
        codes = self.codes[variants]
        block = codes.astype(np.float32)
        if self.scale != 1:
            block /= self.scale
        block[codes == self.missing] = np.nan
        return block

    def take(self, variants: Rows = slice(None), people: Rows = slice(None)) -> Self:
        """The cohort of some variants and people, given by position."""
        rows, columns = np.arange(len(self.codes))[variants], np.arange(len(self.samples))[people]
        if not np.array_equal(columns, np.arange(len(self.samples))):
            codes = np.empty((len(rows), len(columns)), self.codes.dtype)
            step = block_rows(len(self.samples))
            for at in range(0, len(rows), step):
                block = self.codes[rows[at : at + step]]
                np.take(block, columns, axis=1, out=codes[at : at + step], mode="clip")
        elif np.array_equal(rows, np.arange(len(self.codes))):
            codes = self.codes
        else:
            codes = np.ascontiguousarray(self.codes[variants])
        return replace(
            self,
            samples=self.samples[columns],
            variants=self.variants.iloc[rows].reset_index(drop=True),
            codes=codes,
        )
