"""A small cohort on a genotyping array, with a cause that the array lacks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

REGIONS, SNPS, SPACING, FOUNDERS = 6, 48, 4_000, 16
SWITCH = 0.015  # the chance, at each SNP, that a haplotype passes to another founder's
UNTYPED, TYPED, MISCALLED = 1, 3, 4  # the regions of the two causes, and of the artefact


@dataclass(frozen=True)
class ArrayCohort:
    """A simulated cohort, with people as the index, and the truth behind it.

    Attributes:
        genotypes: Copies of the allele G. A column's name is `chromosome:position`.
        phenotypes: The 0/1 column `toxicity`.
        truth: The `chrom`, `pos` and `role` of the two causes and of the miscalled SNP.
        untyped: Each person's copies of the cause that the array lacks.
    """

    genotypes: pd.DataFrame
    phenotypes: pd.DataFrame
    truth: pd.DataFrame
    untyped: np.ndarray

    def vcf(self) -> str:
        """The genotypes as the text of a VCF."""
        calls = np.array(["0/0", "0/1", "1/1"])[self.genotypes.to_numpy().T]
        fixed = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"
        rows = [[*fixed.split(), *self.genotypes.index]]
        for number, (name, row) in enumerate(zip(self.genotypes, calls, strict=True), 1):
            rows.append([*name.split(":"), f"snp{number}", "A", "G", ".", ".", ".", "GT", *row])
        header = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">\n'
        return header + "".join("\t".join(row) + "\n" for row in rows)


def simulate_array(people: int = 1500, seed: int = 0) -> ArrayCohort:
    """Six regions of common SNPs, each on a chromosome of its own.

    An untyped cause of 3% frequency has an odds ratio of 5, and a typed one of 1.8. A third SNP has
    no effect, but gains an allele in a quarter of the cases.
    """
    rng, middle = np.random.default_rng(seed), SNPS // 2
    untyped = rng.random((people, 2)) < 0.03
    regions = [_region(rng, untyped & (region == UNTYPED)) for region in range(REGIONS)]
    typed, miscalled = (np.abs(regions[at].mean(0) - 0.6).argmin() for at in (TYPED, MISCALLED))
    effect = np.log(5) * untyped.sum(1) + np.log(1.8) * regions[TYPED][:, typed]
    case = rng.random(people) < expit(effect - effect.mean() - 1.7)
    wrong = case & (rng.random(people) < 0.25) & (regions[MISCALLED][:, miscalled] < 2)
    regions[MISCALLED][wrong, miscalled] += 1

    ids = pd.Index([f"P{i + 1:04}" for i in range(people)], name="id")
    places = 1_000_000 + SPACING * np.arange(SNPS)
    names = [f"{region + 1}:{place}" for region in range(REGIONS) for place in places]
    truth = {
        "chrom": [UNTYPED + 1, TYPED + 1, MISCALLED + 1],
        "pos": [places[middle] - SPACING // 2, places[typed], places[miscalled]],
        "role": ["untyped cause", "typed cause", "miscalled in the cases"],
    }
    return ArrayCohort(
        pd.DataFrame(np.hstack(regions), ids, names),
        pd.DataFrame({"toxicity": case * 1}, ids),
        pd.DataFrame(truth),
        untyped.sum(1),
    )


def _region(rng: np.random.Generator, young: np.ndarray) -> np.ndarray:
    """`[people, SNPS]` from mosaics of founders. The `young` haplotypes share a recombinant."""
    # Each SNP marks a run of related founders.
    first, size = rng.integers(FOUNDERS // 2, size=SNPS) * 2, rng.choice([4, 6, 8], SNPS)
    founders = (np.arange(FOUNDERS)[:, None] - first) % FOUNDERS < size
    switches = (rng.random((*young.shape, SNPS)) < SWITCH).cumsum(2)
    source = np.take_along_axis(rng.integers(FOUNDERS, size=switches.shape), switches, 2)
    shared = young[:, :, None] & (switches == switches[:, :, SNPS // 2, None])
    source = np.where(shared, np.where(np.arange(SNPS) < SNPS // 2, 0, FOUNDERS // 2), source)
    return founders[source, np.arange(SNPS)].sum(1)
