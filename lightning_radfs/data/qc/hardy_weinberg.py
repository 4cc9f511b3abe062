"""Variants whose genotype counts point to a genotyping fault."""

import numpy as np


def exact_p(common: int, heterozygous: int, rare: int) -> float:
    """The exact test. Null: the alleles are paired at random among unrelated diploid people.

    >>> round(exact_p(83, 13, 4), 4)
    0.0103
    """
    people = common + heterozygous + rare
    minor = 2 * min(common, rare) + heterozygous
    # Each step turns one homozygote of each kind into two heterozygotes.
    n = np.arange(minor % 2, minor - 1, 2.0)
    ratios = (minor - n) * (2 * people - minor - n) / ((n + 1) * (n + 2))
    logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    weights = np.exp(logs - logs.max())
    return float(weights[logs <= logs[heterozygous // 2] + 1e-9].sum() / weights.sum())


def _departure(counts: np.ndarray) -> np.ndarray:
    """The signed root of chi-square for `[variants, 3]`, positive for too few heterozygotes."""
    zero, one, two = counts.T.astype(float)
    spread = np.maximum((2 * zero + one) * (2 * two + one), 1)
    return np.sqrt(zero + one + two) * (4 * zero * two - one**2) / spread


def failures(controls: np.ndarray, everyone: np.ndarray, min_p: float) -> dict[int, float] | None:
    """The p-value in controls of each variant that fails, from counts `[variants, 3]`.

    A strong recessive variant also leaves controls out of equilibrium, but adding the cases
    undoes that, so it is kept. None means that equilibrium is not to be expected here, as in
    inbred lines or mixed populations: a quarter of the variants depart from it.
    """
    departure, overall = _departure(controls), _departure(everyone)
    departing = (np.abs(departure) > 2.58).sum()
    if departing >= 5 and departing > len(controls) / 4:
        return None
    # Chi-square at half its critical value screens for the exact test.
    screen = np.sqrt(-np.log(min_p))
    suspects = (np.abs(departure) > screen) & (overall * np.sign(departure) > screen)
    tested = {int(row): exact_p(*controls[row].tolist()) for row in np.flatnonzero(suspects)}
    return {row: p for row, p in tested.items() if p < min_p}
