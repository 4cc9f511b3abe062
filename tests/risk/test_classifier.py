import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.risk_cohorts import cohort
from lightning_radfs import InputError, InteractionScore

METHODS = ["stepwise", "hiprs", "prsi", "additive"]
# This check feeds negative values even to an estimator that declares that it takes none.
NEGATIVE = {"check_decision_proba_consistency": "dosages cannot be negative"}


@parametrize_with_checks([InteractionScore()], expected_failed_checks=lambda _: NEGATIVE)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def held_out_auc(model, scenario, seed):
    calls, case, _ = cohort(scenario, seed, 5000)
    model.fit(calls[:1000], case[:1000])
    return roc_auc_score(case[1000:], model.predict_proba(calls[1000:])[:, 1])


@pytest.mark.parametrize("scenario", ["genotype rules", "carrier rules"])
def test_rules_are_learned(scenario):
    assert np.mean([held_out_auc(InteractionScore(), scenario, seed) for seed in range(3)]) >= 0.95


@pytest.mark.parametrize("scenario", ["additive, 15 effects", "additive, weak, 7% cases"])
@pytest.mark.parametrize("seed", range(2))
def test_additive_outcomes_cost_nothing(scenario, seed):
    peer = held_out_auc(LogisticRegression(), scenario, seed)
    assert held_out_auc(InteractionScore(), scenario, seed) > peer - 0.02


@pytest.mark.parametrize("method", ["stepwise", "hiprs", "prsi"])
def test_an_itemset_seen_only_in_cases_raises_the_risk(method):
    calls = np.random.default_rng(0).integers(3, size=(600, 5))
    case = (calls[:, 1] == 2) & (calls[:, 4] == 0)
    terms = InteractionScore(method).fit(calls, case).terms_.set_index("term").weight
    assert 0 < terms["x1 = 2 and x4 = 0"] < 20


def test_prsi_has_one_weight_for_risk_and_one_for_protection():
    calls, case, _ = cohort("additive, 3 effects", 0, 1000)
    weights = InteractionScore("prsi").fit(calls, case).model_.itemset_weights
    assert len(weights) == 20
    protective, harmful = np.unique(weights)
    assert protective < 0 < harmful


@pytest.mark.parametrize("method", METHODS)
def test_the_counted_allele_does_not_matter(method):
    calls, case, _ = cohort("additive plus one rule", 1, 800)
    dosages = np.abs(calls - np.random.default_rng(0).uniform(0, 0.1, calls.shape))
    dosages[::17, ::3] = np.nan
    one, other = (
        InteractionScore(method).fit(x, case).predict_proba(x) for x in (dosages, 2 - dosages)
    )
    np.testing.assert_allclose(one, other, atol=1e-3)


def test_a_missing_call_gets_the_average_over_its_genotypes():
    calls, case, _ = cohort("carrier rules", 0, 1000)
    score = InteractionScore().fit(calls, case)
    variant = score.model_.itemsets[0][0][0]
    logits = []
    for value in 0, 1, 2, np.nan:
        calls[:, variant] = value
        logits.append(score.decision_function(calls))
    assert np.ptp(logits[:3], axis=0).max() > 1
    np.testing.assert_allclose(score.model_.frequencies[variant] @ logits[:3], logits[3])


@pytest.mark.parametrize("method", METHODS)
def test_covariates_keep_their_units(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(3000, 3)), columns=list("abc"))
    table["dose"] = rng.normal(-50, 10, 3000)
    case = rng.random(3000) < 1 / (1 + np.exp(-0.1 * (table.dose + 50)))
    score = InteractionScore(method, covariates=["dose"]).fit(table, np.where(case, "yes", "no"))
    assert score.terms_.set_index("term").weight["dose"] == pytest.approx(0.1, abs=0.015)
    assert score.predict_proba(table)[:, 1].mean() == pytest.approx(case.mean(), abs=1e-3)


def test_a_covariate_is_not_credited_to_the_variant_that_it_confounds():
    rng = np.random.default_rng(0)
    centre = rng.integers(2, size=2000)
    table = np.column_stack([rng.binomial(2, 0.2 + 0.5 * centre), centre])
    case = rng.random(2000) < 0.1 + 0.4 * centre
    model = InteractionScore(covariates=[1]).fit(table, case).model_
    assert not model.itemsets
    assert abs(model.allele_weights[0]) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_dense_and_wide_data_stay_bounded(method):
    """Nearly every subset of these 600 variants is a frequent itemset."""
    rng = np.random.default_rng(0)
    calls = (rng.random((200, 600)) < 0.03).astype(float)
    case = rng.random(200) < 0.3
    calls[:, 599] = case
    score = InteractionScore(method, max_terms=5).fit(calls, case)
    assert len(score.variant_columns_) == 500
    assert len(score.model_.itemsets) <= 5
    assert roc_auc_score(case, score.decision_function(calls)) == 1


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_uncalled_variants_give_the_share_of_cases(method):
    calls = np.column_stack([np.ones(100), np.full(100, np.nan)])
    risk = InteractionScore(method).fit(calls, np.arange(100) < 20).predict_proba(calls)
    np.testing.assert_allclose(risk[:, 1], 0.2, atol=1e-3)


def test_grid_search_and_pickle():
    calls, case, _ = cohort("carrier rules", 0, 400)
    grid = {"method": ["additive", "stepwise"]}
    best = GridSearchCV(InteractionScore(), grid, cv=2, scoring="roc_auc").fit(calls, case)
    assert best.best_params_ == {"method": "stepwise"}
    copy = pickle.loads(pickle.dumps(best.best_estimator_))
    assert (copy.predict_proba(calls) == best.predict_proba(calls)).all()


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (-9, {}, "mark a missing call with NaN"),
        (63, {}, "not a variant"),
        (1, {"method": "lasso"}, "must be one of"),
        (1, {"covariates": ["age"]}, "not columns"),
        (np.nan, {"covariates": [0]}, "missing values"),
    ],
)
def test_mistakes_are_named(value, options, message):
    calls, case, _ = cohort("carrier rules", 0, 100)
    calls[0, 0] = value
    with pytest.raises(InputError, match=message):
        InteractionScore(**options).fit(calls, case)
