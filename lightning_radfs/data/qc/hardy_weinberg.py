"""Variants whose genotype counts point to a genotyping fault."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from lightning_radfs.io.cohort import Cohort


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


def adjusted_departure(cohort: Cohort, covariates: np.ndarray) -> np.ndarray:
    """Each variant's z for too few heterozygotes, given each person's own allele frequency.

    That frequency is fitted on the covariates, so a mixture of declared ancestries or centres,
    or a gradient along a principal component, is no departure.
    """
    design = np.column_stack([np.ones(len(covariates)), covariates - covariates.mean(axis=0)])
    design /= np.maximum(np.linalg.norm(design, axis=0), 1e-12)
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, sizes > 1e-8]
    # A fitted frequency follows the person's own genotype, and so predicts too few heterozygotes.
    correction = 1 - np.square(basis).sum(axis=1) / 2
    z = np.empty(len(cohort.codes))
    for rows in cohort.blocks():
        calls = np.rint(cohort.dosages(rows))
        called = ~np.isnan(calls)
        mean = np.nansum(calls, axis=1, keepdims=True) / called.sum(axis=1, keepdims=True)
        frequency = (np.where(called, calls, mean) @ basis @ basis.T / 2).clip(0, 1)
        expected = called * 2 * frequency * (1 - frequency) / correction
        lacking = expected.sum(axis=1) - (calls == 1).sum(axis=1)
        z[rows] = lacking / np.maximum(np.linalg.norm(expected, axis=1), 1e-9)
    return z


def failures(
    controls: np.ndarray,
    everyone: np.ndarray,
    min_p: float,
    adjusted: Callable[[np.ndarray], np.ndarray] | None = None,
) -> dict[int, float] | None:
    """The p-value in controls of each variant that fails, from counts `[variants, 3]`.

    A strong recessive variant also leaves controls out of equilibrium, but adding the cases
    undoes that, so it is kept. None means that equilibrium is not to be expected here, as in
    inbred lines or mixed populations: a quarter of the variants depart from it. `adjusted` gives
    the `adjusted_departure` of some of the variants, and a departure must remain in it.
    """
    departure, overall = _departure(controls), _departure(everyone)
    departing = np.flatnonzero(np.abs(departure) > 2.58)
    count = float(len(departing))
    if adjusted and count > len(controls) / 4:
        count *= (np.abs(adjusted(departing[:: len(departing) // 500 + 1])) > 2.58).mean()
    if count >= 5 and count > len(controls) / 4:
        return None
    # Chi-square at half its critical value screens for the exact test.
    screen = np.sqrt(-np.log(min_p))
    suspects = (np.abs(departure) > screen) & (overall * np.sign(departure) > screen)
    rows = np.flatnonzero(suspects)
    if adjusted and len(rows):
        rows = rows[2 * ndtr(-adjusted(rows) * np.sign(departure[rows])) < min_p]
    tested = {int(row): exact_p(*controls[row].tolist()) for row in rows}
    return {row: p for row, p in tested.items() if p < min_p}
