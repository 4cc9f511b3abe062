"""The default search for a risk score's itemsets."""

from dataclasses import dataclass
from math import comb, log

import numpy as np
from scipy.special import expit

from lightning_radfs.risk.regression import LARGE_SD, RULE_SD, Regression
from lightning_radfs.stats.itemsets import (
    Itemset,
    Miner,
    carriage,
    information,
)
from lightning_radfs.stats.ridge_logistic import Posterior


def stepwise(
    base: Regression, miner: Miner, shares: np.ndarray, alleles: np.ndarray, max_terms: int
) -> tuple[list[Itemset], np.ndarray]:
    """Allele weights, plus the itemsets whose evidence pays for the search that found them."""
    additive = base.fit_with_alleles(alleles, optional=False)
    burden = alleles @ additive.weights[len(base.fixed_sd) :]
    search = _Search(miner, shares, max_terms)
    candidates: list[tuple[float, list[Itemset], np.ndarray]] = []
    candidates.append((additive.evidence, [], additive.weights))
    # Alleles can hide an itemset and itemsets can mimic alleles, so search with and without them.
    starts = base, base.including(burden[:, None], LARGE_SD)
    for itemsets in map(list, dict.fromkeys(tuple(search.run(start)) for start in starts)):
        if itemsets:
            regression = base.including(carriage(shares, itemsets), RULE_SD)
            fit = regression.fit_with_alleles(alleles, optional=True)
            candidates.append(
                (fit.evidence - sum(map(search.price, itemsets)), itemsets, fit.weights)
            )
            candidates.append(_few_large_effects(base, alleles, itemsets))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _few_large_effects(
    base: Regression, alleles: np.ndarray, itemsets: list[Itemset]
) -> tuple[float, list[Itemset], np.ndarray]:
    """The additive rival of some itemsets, in which their variants escape the shrinkage."""
    large = sorted({variant for itemset in itemsets for variant, _ in itemset})
    fit = base.including(alleles[:, large], LARGE_SD).fit_with_alleles(alleles, optional=False)
    fixed, extra, shrunken = np.split(fit.weights, np.cumsum([len(base.fixed_sd), len(large)]))
    shrunken[large] += extra
    return fit.evidence - log(comb(alleles.shape[1], len(large))), [], np.append(fixed, shrunken)


@dataclass(frozen=True)
class _Search:
    """Forward selection with backward pruning, on evidence less the price of each itemset."""

    miner: Miner
    shares: np.ndarray
    max_terms: int

    def price(self, itemset: Itemset) -> float:
        """The log of the number of itemsets of this length."""
        variants = self.shares.shape[1]
        choices = max(len(self.miner.items) / variants, 2)
        return log(comb(variants, len(itemset))) + len(itemset) * log(choices)

    def run(self, base: Regression) -> list[Itemset]:
        chosen: list[Itemset] = []
        fit = base.fit()
        for _ in range(4):
            before = chosen
            pool = [itemset for itemset, _ in self.miner.mine(expit(fit.log_odds), keep=100)]
            carried = carriage(self.shares, pool)
            while pool and len(chosen) < self.max_terms:
                step = self._add(base, chosen, fit, pool, carried)
                if step is None:
                    break
                chosen, fit = self._prune(base, *step)
            if chosen == before:
                break
        return chosen

    def _fit(self, base: Regression, itemsets: list[Itemset], start: np.ndarray) -> Posterior:
        return base.including(carriage(self.shares, itemsets), RULE_SD).fit(start)

    def _add(
        self,
        base: Regression,
        chosen: list[Itemset],
        fit: Posterior,
        pool: list[Itemset],
        carried: np.ndarray,
    ) -> tuple[list[Itemset], Posterior] | None:
        """Refit with each of the few most promising itemsets, and keep the best if it pays."""
        columns = np.stack([np.ones_like(base.case), base.case, expit(fit.log_odds)])
        size, cases, expected = columns @ carried
        prices = np.array([self.price(itemset) for itemset in pool])
        promise = base.worth * information(size, cases, expected, columns.sum(axis=1)) - prices
        promise[[itemset in chosen for itemset in pool]] = -np.inf
        step, best = None, fit.evidence
        for index in np.argsort(-promise)[:4]:
            if pool[index] in chosen:
                break
            itemsets = [*chosen, pool[index]]
            trial = self._fit(base, itemsets, fit.weights)
            if trial.evidence - prices[index] > best:
                step, best = (itemsets, trial), trial.evidence - prices[index]
        return step

    def _prune(
        self, base: Regression, chosen: list[Itemset], fit: Posterior
    ) -> tuple[list[Itemset], Posterior]:
        """Drop the earlier itemsets that the newest has made redundant."""
        for itemset in chosen[:-1]:
            rest = [other for other in chosen if other != itemset]
            start = np.delete(fit.weights, len(base.fixed_sd) + chosen.index(itemset))
            trial = self._fit(base, rest, start)
            if trial.evidence > fit.evidence - self.price(itemset):
                chosen, fit = rest, trial
        return chosen, fit
