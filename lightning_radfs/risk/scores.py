"""From a study and its selected variants to a score for each endpoint."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lightning_radfs.data.endpoints import Ranked, with_pool
from lightning_radfs.data.study import Study
from lightning_radfs.results.risk import VARIANT_FIELDS, Score
from lightning_radfs.risk.fitting import MAX_VARIANTS, fit_risk
from lightning_radfs.risk.haplotypes import as_variants, dosages_of
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.risk.scales import fit_scale
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.haplotypes.haplotype import Haplotype

SMALLEST_LEVEL = 10


def portable_covariates(study: Study) -> tuple[list[str], dict[str, list[str]]]:
    """The covariate columns that a score may carry, and the levels among them.

    Matched sets and other small strata mean nothing in another cohort, and their names, like any
    level that is someone's ID, would identify people.
    """
    people = study.exclusions["id"][study.exclusions["kind"] == "person"]
    # Centres 1, 2 and 3 are not the people who have those numbers.
    ids = {name.casefold() for name in (*study.cohort.samples, *people) if len(name) > 2}
    levels = {}
    for name, words in study.levels.items():
        sizes = study.factors[name].value_counts()
        small = len(words) > 5 and sizes.median() < SMALLEST_LEVEL
        if not small and ids.isdisjoint(word.casefold() for word in words):
            levels[name] = words
    hidden = {f"{n}={word}" for n in study.levels.keys() - levels for word in study.levels[n]}
    return [name for name in study.covariates if name not in hidden], levels


def selected_variants(table: pd.DataFrame, endpoint: str) -> list[str]:
    """An endpoint's hits; for `any`, every endpoint's. Past the limit, lead variants go first."""
    hits = table[table.selected]
    if endpoint != ANY:
        hits = hits[hits.endpoint == endpoint]
    hits = hits.assign(follower=hits.lead != hits.variant).sort_values(["follower", "p_adjusted"])
    return list(hits.variant.unique()[:MAX_VARIANTS])


def fit_score(
    study: Study,
    endpoint: str,
    variants: list[str],
    recipe: Recipe,
    haplotypes: Sequence[Haplotype] = (),
) -> Score:
    """Fit on the people whose outcome is known. With no variants, the covariates stand alone."""
    tested = with_pool(study.phenotypes)[endpoint]
    outcome, known = tested.status, ~np.isnan(tested.status)
    cohort = study.cohort
    table = cohort.variants[cohort.variants.variant.isin(variants)][VARIANT_FIELDS]
    table = pd.concat([table, *as_variants(haplotypes)])
    names, levels = portable_covariates(study)
    names += [name for name in _covariates(study, endpoint) if name not in study.covariates]
    covariates = _covariates(study, endpoint)[names].to_numpy(float)[known]
    inputs, meaning = (dosages_of(cohort, table.variant, haplotypes)[known], covariates), ""
    if isinstance(tested, Ranked):
        model = fit_scale(*inputs, tested.take(known), cohort.categories, recipe)
        meaning = tested.meaning
    else:
        model = fit_risk(*inputs, outcome[known], cohort.categories, recipe)

    # A new cohort should need only the variants that the score uses.
    in_itemsets = [variant for itemset in model.itemsets for variant, _ in itemset]
    used = np.union1d(np.flatnonzero(model.allele_weights), in_itemsets).astype(int)
    model = replace(
        model,
        frequencies=model.frequencies[used],
        allele_weights=model.allele_weights[used],
        itemsets=[
            tuple((int(used.searchsorted(variant)), group) for variant, group in itemset)
            for itemset in model.itemsets
        ],
    )
    table = table.iloc[used].reset_index(drop=True)
    kept = [each for each in haplotypes if each.name in set(table.variant)]
    counts = int((outcome == 1).sum()), int((outcome == 0).sum())
    terms = {f"{name}={word}" for name, words in levels.items() for word in words}
    scales = {
        name: [float(column.mean()), float(column.std())]
        for name, column in zip(names, covariates.T, strict=True)
        if name not in terms
    }
    score = Score(endpoint, recipe.method, *counts, table, names, levels, model, scales)
    return replace(score, kind=tested.kind, meaning=meaning, haplotypes=kept)


def _covariates(study: Study, endpoint: str) -> pd.DataFrame:
    """The study's, and the endpoint's own."""
    own = with_pool(study.phenotypes)[endpoint].own
    return study.covariates if own is None else study.covariates.assign(**own)


def predict(score: Score, study: Study) -> np.ndarray:
    """Log odds for people of the score's own study, whose alleles need no matching."""
    dosages = dosages_of(study.cohort, score.variants.variant, score.haplotypes)
    covariates = _covariates(study, score.endpoint)[score.covariates].to_numpy(float)
    return score.model.log_odds(dosages, covariates)
