"""The nine scenarios: 2,000 people and 20 regions, of which four hold a cause."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.clinic.regions import GENE, HAPLOTYPES, POOL, RARE, region
from lightning_radfs.io.cohort import Cohort

REGIONS, CAUSES, TYPED, SEQUENCED = 20, 4, 60, 20
PEOPLE = HAPLOTYPES // 2
IDS = pd.Index([f"P{i}" for i in range(PEOPLE)], name="IID")


@dataclass(frozen=True)
class Clinic:
    """A study, and the truth about it. Each region is a chromosome of its own, named from "1".

    Attributes:
        variants: The genotyped variants in order: `variant`, `chrom`, `pos`, both alleles, `maf`.
        phase: Their true minor alleles, `[variants, people, 2]`.
        hidden: The causal variants that were not genotyped, like `variants`.
        hidden_phase: Their alleles.
        causal: The chromosomes that hold a cause. A hit on any other is false.
        phenotypes: Indexed by ID. The column `case` is what a yes/no analysis would use.
        endpoints: As a user would name them.
        scored: The endpoint whose hits count.
    """

    variants: pd.DataFrame
    phase: np.ndarray
    hidden: pd.DataFrame
    hidden_phase: np.ndarray
    causal: frozenset[str]
    phenotypes: pd.DataFrame
    endpoints: tuple[str, ...] = ("case",)
    scored: str = "case"

    @property
    def dosages(self) -> np.ndarray:
        """`[variants, people]`."""
        return self.phase.sum(2, dtype=np.float32)

    @property
    def genotypes(self) -> Cohort:
        return Cohort.from_dosages(self.dosages, IDS, self.variants)

    @property
    def genes(self) -> pd.DataFrame:
        chrom = self.variants["chrom"].unique()
        names = [f"GENE{name}" for name in chrom]
        return pd.DataFrame({"chrom": chrom, "start": GENE[0], "end": GENE[1], "gene": names})

    def write_genes(self, folder: Path) -> Path:
        """The genes as a BED file."""
        table = self.genes.assign(start=GENE[0] - 1)
        table.to_csv(folder / "genes.bed", sep="\t", header=False, index=False)
        return folder / "genes.bed"

    def judge(self, chromosomes) -> tuple[float, bool]:
        """The share of causal regions among those with a hit, and whether any hit is false."""
        found = {str(name) for name in chromosomes}
        return len(found & self.causal) / len(self.causal), bool(found - self.causal)


def draw(rng, maf=(0.1, 0.5), count=1, typed=True, sequenced=False, recessive=False):
    """A study without phenotypes, and the sum of its causes, each with variance 1.

    A cause is `count` variants of one region with a frequency in `maf`.
    """
    causal = rng.permutation(REGIONS)[:CAUSES] + 1
    pool = (region(int(number)) for number in rng.permutation(POOL))
    seen, unseen, effect = [], [], np.zeros(PEOPLE)
    while (chrom := len(seen) + 1) <= REGIONS:
        source, order = next(pool), rng.permutation(HAPLOTYPES)
        common, rare = (rng.permutation(source.between(*r)) for r in ((0.05, 1), RARE))
        panel = np.r_[common[:TYPED], rare[: SEQUENCED * sequenced]]
        fitting = source.between(*maf)
        fitting = fitting[np.isin(fitting, panel) == typed]
        if len(panel) < TYPED + SEQUENCED * sequenced or len(fitting) < count:
            continue
        seen.append(_variants(source, np.sort(panel), order, chrom))
        causes = np.sort(rng.choice(fitting, count * (chrom in causal), replace=False))
        unseen.append(_variants(source, causes[: 0 if typed else count], order, chrom))
        if len(causes):
            copies = _variants(source, causes, order, chrom)[1].sum((0, 2))
            value = (copies == 2) * 1.0 if recessive else copies
            effect += (value - value.mean()) / value.std()
    truth = frozenset(str(chrom) for chrom in causal)
    return Clinic(*_stack(seen), *_stack(unseen), truth, pd.DataFrame(index=IDS)), effect


def _variants(source, rows, order, chrom) -> tuple[pd.DataFrame, np.ndarray]:
    positions = source.positions[rows]
    table = pd.DataFrame({"variant": [f"snp{chrom}_{at}" for at in positions]}, dtype=object)
    table = table.assign(chrom=str(chrom), pos=positions, effect_allele="G", other_allele="A")
    phase = source.alleles(rows)[:, order].reshape(len(rows), PEOPLE, 2)
    return table.assign(maf=source.frequency[rows]), phase


def _stack(parts) -> tuple[pd.DataFrame, np.ndarray]:
    tables, phases = zip(*parts, strict=True)
    return pd.concat(tables, ignore_index=True), np.concatenate(phases)


def _liability(rng, effect: np.ndarray, share: float) -> np.ndarray:
    return share**0.5 * effect + (1 - CAUSES * share) ** 0.5 * rng.standard_normal(PEOPLE)


def _grade(liability: np.ndarray, below: tuple[float, ...]) -> np.ndarray:
    return np.digitize(liability, np.quantile(liability, below)).astype(float)


def _with(study: Clinic, endpoints: list[str], scored: str, **columns) -> Clinic:
    table = pd.DataFrame(columns, index=IDS).astype(float)
    return replace(study, phenotypes=table, endpoints=tuple(endpoints), scored=scored)


def yes_no(rng, share: float, **cause) -> Clinic:
    study, effect = draw(rng, **cause)
    return _with(study, ["case"], "case", case=_grade(_liability(rng, effect, share), (0.9,)))


def grades(rng) -> Clinic:
    study, effect = draw(rng)
    grade = _grade(_liability(rng, effect, 0.016), (0.5, 0.9, 0.98))
    return _with(study, ["graded(grade)"], "grade", grade=grade, case=grade >= 2)


def items(rng) -> Clinic:
    study, effect = draw(rng)
    shared = 0.6 * _liability(rng, effect, 0.02)
    table = pd.DataFrame(
        {
            f"item{k}": _grade(shared + 0.8 * rng.standard_normal(PEOPLE), (0.7, 0.96, 0.99))
            for k in range(1, 7)
        },
        index=IDS,
    ).mask(rng.random((PEOPLE, 6)) < 0.15)
    names = [f"graded({name})" for name in table]
    return _with(study, names, "any", **table, case=table.max(axis=1) >= 2)


def time_to_event(rng) -> Clinic:
    study, effect = draw(rng)
    onset = 24 * rng.exponential(np.exp(-0.13 * effect))
    follow_up = rng.lognormal(np.log(16), 1.2, PEOPLE)
    months, event = np.minimum(onset, follow_up).round(1), onset <= follow_up
    return _with(study, ["time(months,event)"], "event", months=months, event=event, case=event)


SCENARIOS: dict[str, Callable[[np.random.Generator], Clinic]] = {
    "additive": partial(yes_no, share=0.03),
    "recessive": partial(yes_no, share=0.022, maf=(0.15, 0.3), recessive=True),
    "untyped, common": partial(yes_no, share=0.036, maf=(0.05, 0.3), typed=False),
    "untyped, low frequency": partial(yes_no, share=0.045, maf=(0.01, 0.05), typed=False),
    "two such in a region": partial(yes_no, share=0.065, maf=(0.01, 0.05), typed=False, count=2),
    "rare variants": partial(yes_no, share=0.018, maf=RARE, count=12, sequenced=True),
    "grades": grades,
    "six graded items": items,
    "time to event": time_to_event,
}


def clinic(scenario: str, seed: int) -> Clinic:
    return SCENARIOS[scenario](np.random.default_rng([seed, zlib.crc32(scenario.encode())]))
