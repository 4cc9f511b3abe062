"""Who carries one known haplotype, from unphased calls.

Many people have a haplotype that is too rare to be listed. If they had to be two listed ones, a
rare haplotype would gain every recombinant that resembles it. So each chromosome is either the
haplotype sought, or a mosaic of the others.

References:
    Li and Stephens (2003), Genetics 165:2213.
"""

import numpy as np
from scipy.special import softmax

MISMATCH = 4.0  # the log odds against a call that is one allele away from a pair's sum
COMMONEST, NEAREST = 24, 6  # of the other haplotypes, those that mosaics are made of
LEAST_SWITCH = 1e-3

Source = tuple[np.ndarray, np.ndarray]  # `[haplotypes, variants]`, and shares that add up to 1


def expected_copies(dosages: np.ndarray, units: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Of the first of the `[haplotypes, variants]`, from `[people, variants]` with NaN."""
    units, own = units.astype(np.float32), min(frequencies[0], 1 - 1e-6)
    commonest = np.argsort(-frequencies[1:], kind="stable")[:COMMONEST]
    nearest = np.argsort((units[1:] != units[0]).sum(1), kind="stable")[:NEAREST]
    kept = 1 + np.union1d(commonest, nearest)
    sought = units[:1], np.ones(1)
    others = units[kept], frequencies[kept] / frequencies[kept].sum()
    if not len(kept):
        others = np.stack([units[0], 1 - units[0]]), np.full(2, 0.5)
    # The rate of switches at which mosaics make up the share of haplotypes that is not listed.
    switch = max(1 - (own + frequencies[kept].sum()) ** (1 / units.shape[1]), LEAST_SWITCH)
    pairs = (others, others), (sought, others), (sought, sought)
    prior = np.log([(1 - own) ** 2, 2 * own * (1 - own), own**2])
    parts = np.array_split(dosages.astype(np.float32), len(dosages) // 128 + 1)
    fits = [np.stack([_log_likelihood(part, a, b, switch) for a, b in pairs], 1) for part in parts]
    return softmax(np.concatenate(fits) + prior, axis=1) @ np.arange(3.0)


def _log_likelihood(dosages: np.ndarray, one: Source, other: Source, switch: float) -> np.ndarray:
    """Of each person's calls, if each chromosome is a mosaic of its source."""
    first, second = one[1].astype(np.float32)[:, None], other[1].astype(np.float32)
    chances = np.tile(first * second, (len(dosages), 1, 1))
    total, switch = np.zeros(len(dosages)), float(switch)
    for calls, a, b in zip(dosages.T, one[0].T, other[0].T, strict=True):
        errors = np.nan_to_num(calls[:, None] - np.arange(3, dtype=np.float32))
        chances *= np.exp(-MISMATCH * errors**2)[:, (a[:, None] + b).astype(int)]
        scale = chances.sum((1, 2), keepdims=True)
        total += np.log(scale[:, 0, 0])
        chances /= scale
        chances += switch * (first * chances.sum(1, keepdims=True) - chances)
        chances += switch * (second * chances.sum(2, keepdims=True) - chances)
    return total
