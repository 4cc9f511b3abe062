"""Genotypes held compactly and read by blocks of variants."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

Rows = slice | np.ndarray

VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "r2"]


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
    """

    samples: pd.Index
    variants: pd.DataFrame
    codes: np.ndarray
    scale: int = 1
    categories: int = 3

    def dosages(self, variants: Rows = slice(None)) -> np.ndarray:
        """A float32 block `[variants, people]`, with NaN for missing calls."""
        codes = self.codes[variants]
        block = codes.astype(np.float32)
        if self.scale != 1:
            block /= self.scale
        block[codes == np.iinfo(codes.dtype).max] = np.nan
        return block

    def take(self, variants: Rows = slice(None), people: Rows = slice(None)) -> Self:
        """The cohort of some variants and people, given by position."""
        return replace(
            self,
            samples=self.samples[people],
            variants=self.variants.iloc[variants].reset_index(drop=True),
            codes=np.ascontiguousarray(self.codes[variants][:, people]),
        )
