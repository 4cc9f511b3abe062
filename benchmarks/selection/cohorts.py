"""Simulated cohorts on real LD: the scenarios of the scoreboard."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

WIDTH = 10


@dataclass(frozen=True)
class Cohort:
    """Minor-allele dosages `[people, variants]`, and the truth. A hit outside `causal` is false.

    Attributes:
        block: Each variant's locus.
        endpoint: The one that is judged.
        specs: The endpoints as a user writes them; by default the columns that are not covariates.
        names: The variants', such as "X:3000000".
        data: Further options of `load_study`.
        run: Further options of `radfs.select`, for a condition that needs a whole run.
        relabel: Draws new phenotypes for the same genotypes, where the condition allows that.
    """

    dosages: np.ndarray
    phenotypes: pd.DataFrame
    block: np.ndarray
    causal: frozenset[int] = frozenset()
    endpoint: str = "y"
    covariates: list[str] = field(default_factory=list)
    specs: list[str] | None = None
    names: list[str] | None = None
    data: dict = field(default_factory=dict)
    run: dict = field(default_factory=dict)
    relabel: Callable[[], pd.DataFrame] | None = None

    @property
    def endpoints(self) -> list[str]:
        return self.specs or [name for name in self.phenotypes if name not in self.covariates]

    @property
    def genotypes(self) -> pd.DataFrame:
        names = self.names or [f"v{j}" for j in range(len(self.block))]
        return pd.DataFrame(self.dosages, columns=names)

    def labelled(self, draw: Callable[[], dict], **options) -> "Cohort":
        """With the columns of `draw()` as its phenotypes, which may be drawn again."""

        def relabel() -> pd.DataFrame:
            return pd.DataFrame(draw()) * 1

        return replace(self, phenotypes=relabel(), relabel=relabel, **options)

    def judge(self, selected: np.ndarray) -> tuple[float, bool]:
        """The share of causal loci with a hit, and whether any hit is false."""
        found = set(self.block[selected].tolist())
        share = len(found & self.causal) / len(self.causal) if self.causal else np.nan
        return share, bool(found - self.causal)


@cache
def reference(data: Path) -> np.ndarray:
    """1000 Genomes European haplotypes `[variants, haplotypes]`; 1 is the minor allele."""
    from cyvcf2 import VCF

    records = VCF(str(data / "1kg_eur_chr20" / "chr20_maf05.vcf.gz"))
    alleles = np.array([record.genotype.array()[:, :2].ravel() for record in records], np.int8)
    return np.where(alleles.mean(1, keepdims=True) > 0.5, 1 - alleles, alleles).astype(np.int8)


@cache
def mice(data: Path) -> np.ndarray:
    return pd.read_csv(data / "mice" / "genotypes.csv.gz", index_col=0).to_numpy(np.float32)


class Draw:
    """People made of independent blocks, each of two real haplotypes of 10 consecutive SNPs.

    Block k of the first `causal` holds a variant, `variants[k]`, with a frequency in `maf`.
    """

    def __init__(self, data, rng, people=1000, blocks=20, causal=0, maf=(0.2, 0.4)):
        self.rng, panel = rng, reference(data)
        frequency = panel.mean(1)[WIDTH:-WIDTH]
        fitting = WIDTH + np.flatnonzero((frequency >= maf[0]) & (frequency <= maf[1]))
        starts = rng.integers(len(panel) - WIDTH, size=blocks)
        self.loci, offsets = rng.permutation(blocks)[:causal], rng.integers(WIDTH, size=causal)
        starts[self.loci] = rng.choice(fitting, causal) - offsets
        self.variants = self.loci * WIDTH + offsets
        self.pools = [panel[start : start + WIDTH].T for start in starts]
        self.drawn = rng.integers(panel.shape[1], size=(blocks, 2, people))

    @property
    def calls(self) -> np.ndarray:
        parts = [pool[drawn].sum(0) for pool, drawn in zip(self.pools, self.drawn, strict=True)]
        return np.hstack(parts).astype(np.float32)

    def give(self, people: np.ndarray) -> None:
        """Make people carry every causal variant, on real haplotypes."""
        for locus, variant in zip(self.loci, self.variants, strict=True):
            carrying = np.flatnonzero(self.pools[locus][:, variant % WIDTH])
            self.drawn[locus, 0, people] = self.rng.choice(carrying, len(people))

    def cohort(self, **phenotypes) -> Cohort:
        block = np.arange(len(self.pools) * WIDTH) // WIDTH
        table = pd.DataFrame(phenotypes) * 1
        return Cohort(self.calls, table, block, frozenset(self.loci.tolist()))


def labels(rng, people: int, cases: int) -> np.ndarray:
    return rng.permutation(people) < cases


def logistic(rng, effect: np.ndarray, prevalence: float) -> np.ndarray:
    base = brentq(lambda a: expit(a + effect).mean() - prevalence, -40, 40)
    return rng.random(len(effect)) < expit(base + effect)


def pattern(data, rng, share, people=1000, blocks=20, length=10):
    draw = Draw(data, rng, people, blocks, length, (0.05, 0.15))
    y = labels(rng, people, people // 10)
    draw.give(np.flatnonzero(y)[: round(share * y.sum())])
    return draw.cohort(y=y)


def additive(data, rng, odds, people=1000, blocks=20, prevalence=0.1):
    draw = Draw(data, rng, people, blocks, 4)
    effect = np.log(odds) * draw.calls[:, draw.variants].sum(1)
    return draw.cohort(y=logistic(rng, effect, prevalence))


def carriers(data, rng):
    draw = Draw(data, rng, causal=3, maf=(0.18, 0.24))
    return draw.cohort(
        y=rng.random(1000) < np.where(draw.calls[:, draw.variants].all(1), 0.5, 0.07)
    )


def parity(data, rng, order, high, low, blocks=20):
    draw = Draw(data, rng, blocks=blocks, causal=order, maf=(0.45, 0.5))
    odd = draw.calls[:, draw.variants].sum(1) % 2 == 1
    return draw.cohort(y=rng.random(1000) < np.where(odd, high, low))


def shared(data, rng):
    draw = Draw(data, rng, causal=4)
    effect = np.log(1.75) * draw.calls[:, draw.variants].sum(1) + 0.7 * rng.standard_normal(1000)
    cohort = draw.cohort(**{f"y{k}": logistic(rng, effect, 0.06) for k in range(5)})
    return replace(cohort, endpoint="any")


def rare_haplotypes(data, rng, odds=6):
    """Two loci where the rarest haplotypes, 3% of all, raise the risk; no one SNP marks them."""
    draw = Draw(data, rng, causal=2)
    copies = np.zeros(1000)
    for locus in draw.loci:
        _, kind, count = np.unique(
            draw.pools[locus], axis=0, return_inverse=True, return_counts=True
        )
        rarest = np.argsort(count + rng.random(len(count)))
        risky = rarest[np.cumsum(count[rarest]) <= 0.03 * count.sum()]
        copies += np.isin(kind.ravel(), risky)[draw.drawn[locus]].sum(0)
    return draw.cohort(y=logistic(rng, np.log(odds) * copies, 0.1))


def degraded(data, rng, make, noise=0.0, missing=0.0):
    cohort = make(data, rng)
    dosages = (cohort.dosages + rng.normal(0, noise, cohort.dosages.shape)).clip(0, 2).round(2)
    dosages[rng.random(dosages.shape) < missing] = np.nan
    return replace(cohort, dosages=dosages.astype(np.float32))


Scenario = Callable[[Path, np.random.Generator], Cohort]

NINE: dict[str, Scenario] = {
    "pattern in 70% of cases": partial(pattern, share=0.7),
    "pattern in 20%": partial(pattern, share=0.2),
    "pattern in 10%": partial(pattern, share=0.1),
    "4 risk variants": partial(additive, odds=2),
    "4 protective variants": partial(additive, odds=1 / 2.3),
    "carriers of all of 3": carriers,
    "two-way parity": partial(parity, order=2, high=0.17, low=0.03),
    "three-way parity": partial(parity, order=3, high=0.19, low=0.01),
    "shared by five endpoints": shared,
}

MORE: dict[str, Scenario] = {
    "rare haplotypes": rare_haplotypes,
    "risk, 400 people, 30% cases": partial(additive, odds=2, people=400, prevalence=0.3),
    "risk, 2,000 variants": partial(additive, odds=2.3, blocks=200),
    "5-variant pattern, 500 people": partial(pattern, share=0.3, people=500, length=5),
    "pattern in 15%, 1,000 variants": partial(pattern, share=0.15, blocks=100),
    "two-way parity, 1,000 variants": partial(parity, order=2, high=0.17, low=0.03, blocks=100),
    "risk, dosage noise 0.35": partial(degraded, make=NINE["4 risk variants"], noise=0.35),
    "pattern in 20%, noise 0.35": partial(degraded, make=NINE["pattern in 20%"], noise=0.35),
    "carriers of 3, 5% missing": partial(degraded, make=carriers, missing=0.05),
}
