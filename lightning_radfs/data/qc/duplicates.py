"""Finding people who were genotyped twice, without mistaking chance matches for them."""

from collections.abc import Iterator

import numpy as np

MAX_VARIANTS = 600
# Discordance is about 1 for strangers, 0.5 for siblings and 0 for copies.
MAX_DISCORDANCE = 0.3
CHANCE = 2e-4
REFERENCE_PAIRS = 50
MAX_COPIES = 10
BUCKET = 2048
TREES = 8
MAX_R2, ERROR_RATES, ODDS = 0.2, (0.002, 0.02, 0.06), 100


def informative(frequencies: np.ndarray) -> np.ndarray:
    """The variants to compare people on: common ones if there are enough, evenly spread."""
    minor = np.minimum(frequencies, 1 - frequencies)
    floor = min(0.1, np.sort(minor)[-min(MAX_VARIANTS, len(minor))])
    rows = np.flatnonzero(minor >= floor)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_VARIANTS)).astype(int)]


def find_duplicates(dosages: np.ndarray) -> dict[int, int]:
    """For each person to drop from `[variants, people]`, the copy that is kept.

    Each person is paired with their nearest neighbour. A pair is one person if it is far closer
    than the run of the other pairs can explain. Those pairs carry the panel's LD, allele
    frequencies and clonality, so where people match by chance nobody stands out. It must also
    agree on more independent variants than any two strangers of the study would.
    """
    called = ~np.isnan(dosages.T)
    values = np.where(called, dosages.T, np.float32(0))
    values -= values.sum(axis=0) / np.maximum(called.sum(axis=0), 1).astype(np.float32)
    values *= called
    calls, keeper = called.sum(axis=1), np.arange(len(values))
    # One round joins each person to one other, so a third copy may need another.
    while True:
        left = np.flatnonzero(keeper == np.arange(len(keeper)))
        pairs = left[_matches(values[left], called[left])]
        pairs = pairs[_proven(dosages, pairs)] if len(pairs) else pairs
        if not len(pairs):
            break
        for pair in pairs:
            kept, dropped = sorted(keeper[pair], key=lambda person: (-calls[person], person))
            keeper[keeper == dropped] = kept
    # A large group of identical people is a clone, not a slip in the laboratory.
    copies = np.bincount(keeper)[keeper]
    dropped = np.flatnonzero((keeper != np.arange(len(keeper))) & (copies <= MAX_COPIES))
    return {int(person): int(keeper[person]) for person in dropped}


def _matches(values: np.ndarray, called: np.ndarray) -> np.ndarray:
    """`[pairs, 2]` of people who are too alike for chance."""
    pairs = np.column_stack([np.arange(len(values)), _nearest(values)])
    pairs = np.column_stack(np.divmod(np.unique(np.sort(pairs) @ [len(values), 1]), len(values)))
    both = called[pairs[:, 0]] & called[pairs[:, 1]]
    first, second = values[pairs[:, 0]] * both, values[pairs[:, 1]] * both
    # A difference under a third of an allele is noise. One mismatch is added, so that agreeing
    # on few alleles counts for little.
    mismatches = np.square((1.5 * np.abs(first - second) - 0.5).clip(0, 2)).sum(axis=1) + 1
    own = np.square(first).sum(axis=1) + np.square(second).sum(axis=1)
    # Carriers of one rare haplotype or pattern share much, but differ as usual elsewhere.
    usual = 2 * (both @ np.square(values).mean(axis=0))
    discordance = mismatches / (np.minimum(own, usual + 0.1 * own) + 1)
    if np.median(mismatches) < 3:  # The panel hardly tells anybody apart.
        return pairs[:0]
    return pairs[discordance <= _threshold(np.unique(discordance))]


def _proven(dosages: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Whether each pair's likelihood ratio, one person against two, outweighs the number of pairs.

    It is taken over variants pruned of LD: two people who share their haplotypes in one region
    agree at all its variants, which is no more evidence than agreeing at a few.
    """
    import allel  # It takes a second to load, and most studies have no pair to judge.

    calls = np.nan_to_num(np.rint(dosages[:, :: dosages.shape[1] // 500 + 1]), nan=-1)
    unlinked = allel.locate_unlinked(calls.astype(np.int8), len(calls), len(calls), MAX_R2)
    calls = calls[unlinked]
    counts = np.array([(calls == level).sum(axis=1) for level in range(int(calls.max()) + 1)])
    chance = np.square(counts / np.maximum(counts.sum(axis=0), 1)).sum(axis=0).clip(0.01, 0.998)
    gaps = np.abs(dosages[unlinked][:, pairs[:, 0]] - dosages[unlinked][:, pairs[:, 1]]).T
    log_ratios = [
        (gaps <= 0.7) @ np.log((1 - error) / chance) + (gaps > 0.7) @ np.log(error / (1 - chance))
        for error in ERROR_RATES
    ]
    return np.max(log_ratios, axis=0) > np.log(ODDS * dosages.shape[1] ** 2 / 2)


def _threshold(discordance: np.ndarray) -> float:
    """The largest of these sorted values that lies clear below the tail of the rest, or 0.

    Near zero, the number of chance pairs within a distance grows as a power of it. Hill's
    estimator gives that power from the pairs next in line.
    """
    logs = np.log(discordance.astype(float))
    for at in reversed(range(np.searchsorted(discordance, MAX_DISCORDANCE))):
        reference = logs[at + 1 : at + 1 + REFERENCE_PAIRS]
        if (count := len(reference)) < 8:
            continue
        # The tail of a ratio of gamma variables, which allows for the error of the estimate.
        reach = (reference[-1] - logs[at]) / (reference[-1] - reference).sum()
        if count * (1 + reach) ** (1 - count) < CHANCE:
            return float(discordance[at])
    return 0.0


def _nearest(values: np.ndarray) -> np.ndarray:
    """Each person's most correlated other; among many people, within random buckets."""
    unit = values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-6)
    best, nearest = np.full(len(unit), -np.inf), np.zeros(len(unit), dtype=int)
    random = np.random.default_rng(0)
    for _ in range(1 if len(unit) <= 4 * BUCKET else TREES):
        for people in _buckets(unit, np.arange(len(unit)), random):
            others = unit[people]
            for start in range(0, len(people), 256):
                rows = people[start : start + 256]
                similarity = unit[rows] @ others.T
                np.fill_diagonal(similarity[:, start:], -np.inf)
                choice = similarity.argmax(axis=1)
                score = similarity[np.arange(len(rows)), choice]
                better = score > best[rows]
                best[rows[better]], nearest[rows[better]] = score[better], people[choice[better]]
    return nearest


def _buckets(
    unit: np.ndarray, people: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halve people along random directions, which seldom part two copies."""
    if len(people) <= BUCKET or len(unit) <= 4 * BUCKET:
        yield people
        return
    order = np.argsort(unit[people] @ random.standard_normal(unit.shape[1], np.float32))
    for half in np.array_split(people[order], 2):
        yield from _buckets(unit, half, random)
