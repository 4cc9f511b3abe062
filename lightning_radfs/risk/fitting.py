"""Choose the terms of a risk score and weigh them."""

from dataclasses import dataclass
from math import comb, log
from typing import Literal, get_args

import numpy as np

from lightning_radfs.errors import InputError
from lightning_radfs.risk.model import RiskModel, fill_missing
from lightning_radfs.stats.itemsets import (
    Itemset,
    Miner,
    carriage,
    genotype_shares,
    information,
    list_items,
    relevant_and_diverse,
)
from lightning_radfs.stats.ridge_logistic import Posterior, ridge_logistic, sigmoid

Method = Literal["stepwise", "hiprs", "prsi", "additive"]

MAX_VARIANTS = 500

# Prior standard deviations of log odds ratios. That of alleles is chosen by the evidence.
_INTERCEPT_SD, _COVARIATE_SD, _RULE_SD, _PUBLISHED_SD, _LARGE_SD = 10.0, 2.5, 4.0, 2.5, 1.0
_ALLELE_SDS = (0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class Recipe:
    """How to build a score. `InteractionScore` describes the settings."""

    method: Method = "stepwise"
    max_terms: int = 20
    max_length: int = 4
    min_support: float = 0.1

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            choices = ", ".join(get_args(Method))
            raise InputError(f"The risk method must be one of {choices}, not {self.method!r}.")
        if not (1 <= self.max_terms <= 200 and 1 <= self.max_length <= 10):
            raise InputError("A risk score needs max_terms of 1-200 and max_length of 1-10.")
        if not 0 <= self.min_support <= 1:
            raise InputError(f"min_support is a share of the cases, not {self.min_support}.")

    def describe(self) -> str:
        """A sentence for a methods section."""
        itemsets = f"up to {self.max_terms} itemsets of at most {self.max_length} genotypes"
        mined = (
            f"{itemsets}, each carried by at least {self.min_support:.0%} of the cases and picked "
            "by relevance over redundancy"
        )
        terms = {
            "stepwise": f"ridge-penalised allele counts and {itemsets}, added stepwise while their "
            "marginal likelihood paid for the search",
            "hiprs": f"{mined} (hiPRS)",
            "prsi": f"the counts of risk and of protective itemsets (PRSi), among {mined}",
            "additive": "ridge-penalised allele counts",
        }
        return f"Each score is a logistic regression on any covariates and on {terms[self.method]}."


@dataclass(frozen=True)
class _Regression:
    """An outcome, and the columns that every candidate model keeps."""

    case: np.ndarray
    fixed: np.ndarray
    fixed_sd: np.ndarray

    def including(self, columns: np.ndarray, sd: float) -> "_Regression":
        sds = np.append(self.fixed_sd, np.full(columns.shape[1], sd))
        return _Regression(self.case, np.vstack([self.fixed.T, columns.T]).T, sds)

    def fit(self, start: np.ndarray | None = None) -> Posterior:
        if start is not None:
            start = np.append(start, np.zeros(len(self.fixed_sd) - len(start)))
        return ridge_logistic(self.fixed, self.case, self.fixed_sd, start)

    def fit_with_alleles(self, alleles: np.ndarray, optional: bool) -> Posterior:
        """Add allele weights, shrunk as the evidence prefers: to nothing, if `optional`."""
        without = self.fit()
        best = self.including(alleles, _ALLELE_SDS[0]).fit(without.weights)
        for sd in _ALLELE_SDS[1:]:
            fit = self.including(alleles, sd).fit(best.weights)
            if fit.evidence <= best.evidence:
                break
            best = fit
        return without if optional and without.evidence >= best.evidence else best


def fit_risk(
    dosages: np.ndarray, covariates: np.ndarray, case: np.ndarray, categories: int, recipe: Recipe
) -> RiskModel:
    """Fit a score to `[people, variants]` dosages, complete covariates and a 0/1 outcome."""
    case = case.astype(float)
    shares = genotype_shares(dosages.astype(float), categories)
    counts = np.nansum(shares, axis=0) + 1e-9
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    shares = np.asfortranarray(fill_missing(shares, frequencies))
    mean_dosage = frequencies @ np.arange(categories)
    alleles = shares @ np.arange(categories) - mean_dosage

    centre, spread = covariates.mean(axis=0), covariates.std(axis=0)
    spread[np.ptp(covariates, axis=0) == 0] = np.inf
    base = _Regression(case, np.ones((len(case), 1)), np.array([_INTERCEPT_SD]))
    base = base.including((covariates - centre) / spread, _COVARIATE_SD)

    if recipe.method == "additive" or not dosages.size:
        itemsets: list[Itemset] = []
        weights = base.fit_with_alleles(alleles, optional=False).weights
    elif recipe.method == "stepwise":
        itemsets, weights = _stepwise(base, shares, alleles, recipe)
    else:
        itemsets, weights = _published(base, shares, recipe)

    cuts = np.cumsum([1, len(centre), len(itemsets)])
    intercept, of_covariates, of_itemsets, of_alleles = np.split(weights, cuts)
    of_covariates = of_covariates / spread
    if not of_alleles.size:
        of_alleles = np.zeros(len(frequencies))
    offset = float(intercept[0] - centre @ of_covariates - mean_dosage @ of_alleles)
    return RiskModel(offset, of_covariates, frequencies, of_alleles, itemsets, of_itemsets)


def _miner(shares: np.ndarray, case: np.ndarray, recipe: Recipe) -> Miner:
    stepwise = recipe.method == "stepwise"
    items = list_items(shares, grouped=stepwise)
    carried = carriage(shares, [(item,) for item in items]).T.astype(np.float32)
    min_cases = 0 if stepwise else recipe.min_support * case.sum()
    return Miner(items, carried, case, recipe.max_length, min_cases)


def _published(
    base: _Regression, shares: np.ndarray, recipe: Recipe
) -> tuple[list[Itemset], np.ndarray]:
    """hiPRS weighs each itemset. PRSi weighs the counts of risk and of protective itemsets."""
    case = base.case
    found = _miner(shares, case, recipe).mine(np.full_like(case, case.mean()), keep=1000)
    itemsets = relevant_and_diverse(found, recipe.max_terms)
    carried = carriage(shares, itemsets)
    groups = np.eye(len(itemsets))
    if recipe.method == "prsi":
        # The covariance has the sign of the log odds ratio, and no cell can leave it undefined.
        harmful = (case - case.mean()) @ carried > 0
        groups = np.column_stack([harmful, ~harmful]).astype(float)
    weights = base.including(carried @ groups, _PUBLISHED_SD).fit().weights
    fixed, grouped = np.split(weights, [len(base.fixed_sd)])
    return itemsets, np.append(fixed, groups @ grouped)


def _stepwise(
    base: _Regression, shares: np.ndarray, alleles: np.ndarray, recipe: Recipe
) -> tuple[list[Itemset], np.ndarray]:
    """Allele weights, plus the itemsets whose evidence pays for the search that found them."""
    miner = _miner(shares, base.case, recipe)
    additive = base.fit_with_alleles(alleles, optional=False)
    burden = alleles @ additive.weights[len(base.fixed_sd) :]
    search = _Search(miner, shares, recipe.max_terms)
    candidates: list[tuple[float, list[Itemset], np.ndarray]] = []
    candidates.append((additive.evidence, [], additive.weights))
    # Alleles can hide an itemset and itemsets can mimic alleles, so search with and without them.
    starts = base, base.including(burden[:, None], _LARGE_SD)
    for itemsets in map(list, dict.fromkeys(tuple(search.run(start)) for start in starts)):
        if itemsets:
            regression = base.including(carriage(shares, itemsets), _RULE_SD)
            fit = regression.fit_with_alleles(alleles, optional=True)
            candidates.append(
                (fit.evidence - sum(map(search.price, itemsets)), itemsets, fit.weights)
            )
            candidates.append(_few_large_effects(base, alleles, itemsets))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _few_large_effects(
    base: _Regression, alleles: np.ndarray, itemsets: list[Itemset]
) -> tuple[float, list[Itemset], np.ndarray]:
    """The additive rival of some itemsets, in which their variants escape the shrinkage."""
    large = sorted({variant for itemset in itemsets for variant, _ in itemset})
    fit = base.including(alleles[:, large], _LARGE_SD).fit_with_alleles(alleles, optional=False)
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

    def run(self, base: _Regression) -> list[Itemset]:
        chosen: list[Itemset] = []
        fit = base.fit()
        for _ in range(4):
            before = chosen
            pool = [itemset for itemset, _ in self.miner.mine(sigmoid(fit.log_odds), keep=100)]
            carried = carriage(self.shares, pool)
            while pool and len(chosen) < self.max_terms:
                step = self._add(base, chosen, fit, pool, carried)
                if step is None:
                    break
                chosen, fit = self._prune(base, *step)
            if chosen == before:
                break
        return chosen

    def _fit(self, base: _Regression, itemsets: list[Itemset], start: np.ndarray) -> Posterior:
        return base.including(carriage(self.shares, itemsets), _RULE_SD).fit(start)

    def _add(
        self,
        base: _Regression,
        chosen: list[Itemset],
        fit: Posterior,
        pool: list[Itemset],
        carried: np.ndarray,
    ) -> tuple[list[Itemset], Posterior] | None:
        """Refit with each of the few most promising itemsets, and keep the best if it pays."""
        columns = np.stack([np.ones_like(base.case), base.case, sigmoid(fit.log_odds)])
        size, cases, expected = columns @ carried
        prices = np.array([self.price(itemset) for itemset in pool])
        promise = information(size, cases, expected, columns.sum(axis=1)) - prices
        step, best = None, fit.evidence
        for index in np.argsort(-promise)[:4]:
            itemsets = [*chosen, pool[index]]
            trial = self._fit(base, itemsets, fit.weights)
            if trial.evidence - prices[index] > best:
                step, best = (itemsets, trial), trial.evidence - prices[index]
        return step

    def _prune(
        self, base: _Regression, chosen: list[Itemset], fit: Posterior
    ) -> tuple[list[Itemset], Posterior]:
        """Drop the earlier itemsets that the newest has made redundant."""
        for itemset in chosen[:-1]:
            rest = [other for other in chosen if other != itemset]
            start = np.delete(fit.weights, len(base.fixed_sd) + chosen.index(itemset))
            trial = self._fit(base, rest, start)
            if trial.evidence > fit.evidence - self.price(itemset):
                chosen, fit = rest, trial
        return chosen, fit
