"""True hits among many weak causes, and miscalled loci, beside PLINK 2's Firth regression."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.selection import peers
from benchmarks.selection.cohorts import Cohort, Draw, logistic
from benchmarks.selection.nulls import independent
from benchmarks.selection.running import cohorts, hits, options, print_row


def polygenic(data, rng, variants) -> Cohort:
    """Ten causes of odds ratio 1.4 or more, among variants that all have a little effect."""
    calls = rng.binomial(2, rng.uniform(0.1, 0.5, variants), (2000, variants))
    effects = rng.normal(0, 0.9 / variants**0.5, variants)
    effects[:10] = np.log(1.4) * (1 + 0.1 * np.log(variants / 200))
    cohort = independent(calls, y=logistic(rng, calls @ effects, 0.4))
    return replace(cohort, causal=frozenset(range(10)))


def miscalled(data, rng, share) -> Cohort:
    """Four causes in real LD. Blocks without one have a variant that a share of the cases gain."""
    draw = Draw(data, rng, 2000, 12, 4)
    cohort = draw.cohort(y=logistic(rng, np.log(1.65) * draw.calls[:, draw.variants].sum(1), 0.1))
    for block in sorted(set(range(12)) - cohort.causal):
        wrong = (cohort.phenotypes["y"] == 1).to_numpy() & (rng.random(2000) < share)
        variant = 10 * block + rng.integers(10)
        cohort.dosages[wrong, variant] = np.minimum(cohort.dosages[wrong, variant] + 1, 2)
    return cohort


def main() -> None:
    args = options(__doc__, cohorts=20)
    rows = {f"polygenic, {n:,} variants": partial(polygenic, variants=n) for n in (200, 1000, 5000)}
    rows |= {f"{share:.0%} miscalled": partial(miscalled, share=share) for share in (0, 0.25)}
    print_row("scenario", "causes found", "by PLINK", "other loci selected", "by PLINK")
    for name, make in rows.items():
        judged = []
        for _, cohort in cohorts(name.split("%")[-1], make, args, args.cohorts):
            with TemporaryDirectory() as scratch:
                both = hits(cohort), peers.firth(cohort, Path(scratch))
            others = set(cohort.block.tolist()) - cohort.causal
            false = [len(others.intersection(cohort.block[found])) / len(others) for found in both]
            judged.append([*(cohort.judge(found)[0] for found in both), *false])
        print_row(name, *np.mean(judged, 0))


if __name__ == "__main__":
    main()
