"""Choose the terms of a risk score and weigh them."""

import numpy as np

from lightning_radfs.results.risk_model import RiskModel, fill_missing
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.risk.regression import COVARIATE_SD, INTERCEPT_SD, PUBLISHED_SD, Regression
from lightning_radfs.risk.stepwise import stepwise
from lightning_radfs.stats.itemsets import (
    Itemset,
    Miner,
    carriage,
    genotype_shares,
    list_items,
    relevant_and_diverse,
)

MAX_VARIANTS = 500


def fit_risk(
    dosages: np.ndarray, covariates: np.ndarray, case: np.ndarray, categories: int, recipe: Recipe
) -> RiskModel:
    """Fit a score to `[people, variants]` dosages, complete covariates and outcomes of 0-1."""
    case = case.astype(float)
    shares = genotype_shares(dosages.astype(float), categories)
    counts = np.nansum(shares, axis=0) + 1e-9
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    shares = np.asfortranarray(fill_missing(shares, frequencies))
    mean_dosage = frequencies @ np.arange(categories)
    alleles = shares @ np.arange(categories) - mean_dosage

    centre, spread = covariates.mean(axis=0), covariates.std(axis=0)
    spread[np.ptp(covariates, axis=0) == 0] = np.inf
    base = Regression(case, np.ones((len(case), 1)), np.array([INTERCEPT_SD]))
    base = base.including((covariates - centre) / spread, COVARIATE_SD)

    if recipe.method == "additive" or not dosages.size:
        itemsets: list[Itemset] = []
        weights = base.fit_with_alleles(alleles, optional=False).weights
    elif recipe.method == "stepwise":
        miner = _miner(shares, case, recipe)
        itemsets, weights = stepwise(base, miner, shares, alleles, recipe.max_terms)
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
    published = recipe.method != "stepwise"
    items = list_items(shares, grouped=not published)
    carried = carriage(shares, [(item,) for item in items]).T.astype(np.float32)
    min_cases = recipe.min_support * case.sum() if published else 0
    return Miner(items, carried, case, recipe.max_length, min_cases)


def _published(
    base: Regression, shares: np.ndarray, recipe: Recipe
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
    weights = base.including(carried @ groups, PUBLISHED_SD).fit().weights
    fixed, grouped = np.split(weights, [len(base.fixed_sd)])
    return itemsets, np.append(fixed, groups @ grouped)
