"""One haplotype, as a result holds it and as another cohort is searched for it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lightning_radfs.stats.haplotypes.carriers import expected_copies

FIELDS = ["variant", "chrom", "pos", "effect_allele", "other_allele"]
MIN_CALLED = 0.5


@dataclass(frozen=True, eq=False)
class Haplotype:
    """A haplotype, among the others that are common in its window. It describes no one person.

    Attributes:
        variants: A row for each variant of the window, with `FIELDS`.
        units: `[haplotypes, variants]`, 1 for the effect allele. The first is this haplotype.
        frequencies: Of each of them.
    """

    name: str
    variants: pd.DataFrame
    units: np.ndarray
    frequencies: np.ndarray

    @property
    def alleles(self) -> str:
        """A few of its alleles, which none of the others has together: `rs1=A;rs2=G`."""
        differs, chosen = self.units[1:] != self.units[0], []
        while len(differs):
            chosen.append(int(differs.sum(0).argmax()))
            differs = differs[~differs[:, chosen[-1]]]
        rows = self.variants.assign(has=self.units[0]).iloc[sorted(chosen or [0])]
        letters = rows["effect_allele"].where(rows["has"] == 1, rows["other_allele"])
        return ";".join(
            rows["variant"] + "=" + letters.where(letters != "", rows["has"].astype(str))
        )

    @property
    def wanted(self) -> pd.DataFrame:
        """Its variants with each effect allele's `frequency`, to align another cohort to."""
        frequency = np.average(self.units, axis=0, weights=self.frequencies)
        return self.variants[FIELDS].assign(frequency=frequency)

    def copies(self, dosages: np.ndarray) -> np.ndarray:
        """Each person's expected copies, from `[people, variants]`; NaN with under half called."""
        # Rounded, so that people who plainly lack it tie in a score.
        copies = expected_copies(dosages, self.units, self.frequencies).round(2)
        return np.where(np.isnan(dosages).mean(1) <= 1 - MIN_CALLED, copies, np.nan)

    def to_plain(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "name": self.name,
            "variants": self.variants[FIELDS].to_dict("records"),
            "haplotypes": ["".join(map(str, unit)) for unit in self.units.tolist()],
            "frequencies": self.frequencies.tolist(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """The reverse of `to_plain`. Damage raises a ValueError, LookupError or TypeError."""
        variants = pd.DataFrame(plain["variants"])[FIELDS]
        units = np.array(
            [["01".index(bit) for bit in unit] for unit in plain["haplotypes"]], np.uint8
        )
        frequencies = np.array(plain["frequencies"], float)
        if units.shape != (len(frequencies), len(variants)) or not (frequencies > 0).all():
            raise ValueError("The haplotypes do not match their variants and frequencies.")
        return cls(str(plain["name"]), variants, units, frequencies)
