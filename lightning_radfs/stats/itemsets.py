"""Bounded mining of genotype itemsets.

An *item* says that one variant has one of some genotypes. An *itemset* holds items of different
variants, and a person carries it to the degree that all of them hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

Item = tuple[int, tuple[int, ...]]
Itemset = tuple[Item, ...]

# Each length extends only its best itemsets: as many as this many multiplications pay for.
_WORK, _NARROWEST, _WIDEST = 400_000_000, 30, 1000


def genotype_shares(dosages: np.ndarray, categories: int) -> np.ndarray:
    """Split `[people, variants]` dosages between their two nearest genotypes; NaN stays NaN.

    >>> genotype_shares(np.array([[1.25]]), 3)
    array([[[0.  , 0.75, 0.25]]])
    """
    return np.maximum(1 - np.abs(dosages[..., None] - np.arange(categories)), 0)


def carriage(shares: np.ndarray, itemsets: Sequence[Itemset]) -> np.ndarray:
    """How far each person carries each itemset, `[people, itemsets]`."""
    carried, columns = np.ones((len(itemsets), len(shares))), shares.transpose(1, 2, 0)
    for row, itemset in zip(carried, itemsets, strict=True):
        for variant, genotypes in itemset:
            row *= reduce(np.add, (columns[variant, genotype] for genotype in genotypes))
    return carried.T


def list_items(shares: np.ndarray, grouped: bool) -> list[Item]:
    """Each genotype that occurs; if `grouped`, also "at most", "at least" and "other than"."""
    items: list[Item] = []
    for variant, totals in enumerate(shares.sum(axis=0)):
        seen = np.flatnonzero(totals >= 1)
        every = range(len(totals))
        groups: list[tuple[int, ...]] = [(int(g),) for g in seen]
        if grouped and len(seen) > 1:
            # Ranges go first, so that a genotype unseen in training joins its neighbour.
            ranges = [tuple(part) for g in seen[1:] for part in (every[:g], every[g:])]
            groups = ranges + groups + [tuple(h for h in every if h != g) for g in seen]
        distinct: dict[tuple[int, ...], tuple[int, ...]] = {}
        for group in groups:
            distinct.setdefault(tuple(g for g in group if totals[g] >= 1), group)
        items += [(variant, group) for key, group in distinct.items() if len(key) < len(seen)]
    return items


def information(
    size: np.ndarray, cases: np.ndarray, expected: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """The log-likelihood gained by letting carriers and non-carriers each have their own risk.

    The arguments are sums over carriers of 1, the outcome and the present model's risk; `totals`
    holds the same three over everyone. When the model gives everyone the same risk, this is the
    mutual information with the outcome, times the number of people. Empty cells add nothing.
    """
    gain = np.zeros_like(size)
    others = totals[0] - size, totals[1] - cases, totals[2] - expected
    for people, seen, due in (size, cases, expected), others:
        for count, mean in (seen, due), (people - seen, people - due):
            gain += count * np.log(np.maximum(count, 1e-6) / np.maximum(mean, 1e-3))
    return gain


@dataclass(frozen=True)
class Miner:
    """A beam search over the itemsets of `items`, whose `[items, people]` carriage is `carried`."""

    items: list[Item]
    carried: np.ndarray
    case: np.ndarray
    max_length: int
    min_cases: float = 0
    min_people: float = 3

    def mine(self, risk: np.ndarray, keep: int) -> list[tuple[Itemset, float]]:
        """The `keep` itemsets of each length with most information beyond `risk`, and that gain.

        Work is bounded whatever the number of frequent itemsets. The search is exhaustive while a
        length has fewer of them than the beam is wide.
        """
        if not self.items:
            return []
        width = int(np.clip(_WORK // self.carried.size, _NARROWEST, _WIDEST))
        variant = np.array([item[0] for item in self.items])
        weights = np.stack([np.ones_like(risk), self.case, risk]).astype(np.float32)
        weighted = (weights[:, None] * self.carried).reshape(-1, len(risk))
        members = np.zeros((1, 0), dtype=int)
        parents = np.ones((1, len(risk)), dtype=np.float32)
        found: list[tuple[Itemset, float]] = []
        for length in range(1, self.max_length + 1):
            size, cases, expected = np.split(parents @ weighted.T, 3, axis=1)
            allowed = (size >= self.min_people) & (cases >= self.min_cases - 1e-3)
            allowed &= (variant[members][:, :, None] != variant).all(axis=1)
            # An item that removes nobody only renames its parent.
            allowed &= size < parents.sum(axis=1, keepdims=True) - 0.5
            parent, item = np.nonzero(allowed)
            gain = information(size[allowed], cases[allowed], expected[allowed], weights.sum(1))
            # An itemset is reached from at most `length` parents.
            wanted = width if length < self.max_length else keep
            best = _largest(gain, wanted * length)
            grown = np.sort(np.column_stack([members[parent[best]], item[best]]), axis=1)
            first = np.sort(np.unique(grown, axis=0, return_index=True)[1])[:wanted]
            best, members = best[first], grown[first]
            parents = parents[parent[best]]
            for row, added in zip(parents, item[best], strict=True):
                row *= self.carried[added]
            for row, value in zip(members[:keep], gain[best], strict=False):
                found.append((tuple(self.items[i] for i in row), float(value)))
        return found


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    floor = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    above = np.flatnonzero(values >= floor)
    return above[np.argsort(-values[above], kind="stable")][:count]


def relevant_and_diverse(found: Sequence[tuple[Itemset, float]], count: int) -> list[Itemset]:
    """Pick greedily by relevance over redundancy: one plus the items shared with earlier picks.

    >>> a, b, c = (0, (1,)), (1, (1,)), (2, (0,))
    >>> relevant_and_diverse([((a, b), 9.0), ((a,), 8.0), ((c,), 5.0)], 2) == [(a, b), (c,)]
    True
    """
    relevance = np.array([gain for _, gain in found])
    redundancy = np.ones(len(found))
    sets = [frozenset(itemset) for itemset, _ in found]
    picks = []
    for _ in range(min(count, len(found))):
        best = int(np.argmax(relevance / redundancy))
        picks.append(found[best][0])
        relevance[best] = -np.inf
        redundancy += [len(sets[best] & other) for other in sets]
    return picks
