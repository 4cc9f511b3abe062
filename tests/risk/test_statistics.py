from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from lightning_radfs.risk.validation import assign_folds
from lightning_radfs.stats import itemsets, performance
from lightning_radfs.stats.ridge_logistic import ridge_logistic


def test_mining_equals_an_exhaustive_search_by_mutual_information():
    rng = np.random.default_rng(0)
    calls, case = rng.integers(3, size=(300, 4)), (rng.random(300) < 0.3).astype(float)
    shares = itemsets.genotype_shares(calls, 3)
    items = itemsets.list_items(shares, grouped=False)
    carried = itemsets.carriage(shares, [(item,) for item in items]).T.astype(np.float32)
    miner = itemsets.Miner(items, carried, case, max_length=3, min_cases=5)
    found = dict(miner.mine(np.full(300, case.mean()), keep=1000))
    expected = {}
    for length in 1, 2, 3:
        for variants, values in product(
            combinations(range(4), length), product(range(3), repeat=length)
        ):
            carriers = (calls[:, variants] == values).all(axis=1)
            if case[carriers].sum() >= 5:
                itemset = tuple((v, (g,)) for v, g in zip(variants, values, strict=True))
                expected[itemset] = 300 * metrics.mutual_info_score(case, carriers)
    assert found == pytest.approx(expected, abs=1e-3)


def test_ridge_logistic_equals_scikit_learns():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 5))
    case = design[:, 0] > 0
    peer = LogisticRegression(C=4, fit_intercept=False, tol=1e-9).fit(design, case)
    weights = ridge_logistic(design, case, np.full(5, 2.0)).weights
    np.testing.assert_allclose(weights, peer.coef_[0], atol=1e-3)


def test_evidence_is_close_to_the_integral():
    case, grid = np.arange(200) < 50, np.linspace(-4, 4, 4001)
    density = np.exp(50 * grid - 200 * np.logaddexp(0, grid) - grid**2 / 2) / np.sqrt(2 * np.pi)
    evidence = ridge_logistic(np.ones((200, 1)), case, np.ones(1)).evidence
    assert evidence == pytest.approx(np.log(np.trapezoid(density, grid)), abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_measures_equal_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    case = rng.random(400) < 0.2
    score, fold = np.round(rng.normal(case, 1)) - 2, np.zeros(400)
    summary = performance.summarise(case, score, np.zeros(400), fold)
    assert summary["auc"] == pytest.approx(metrics.roc_auc_score(case, score))
    assert summary["gain"] == pytest.approx(summary["auc"] - 0.5)
    assert summary["average_precision"] == pytest.approx(
        metrics.average_precision_score(case, score)
    )
    assert summary["brier"] == pytest.approx(metrics.brier_score_loss(case, expit(score)))
    x, y = performance.roc_curve(case, score, fold)
    assert np.trapezoid(y, x) == pytest.approx(summary["auc"], abs=0.003)


def test_intervals_cover_the_true_auc_and_gain():
    rng = np.random.default_rng(0)
    case, fold, covered = np.arange(300) < 50, np.arange(300) % 5, []
    for _ in range(300):
        baseline = rng.normal(size=300)
        score = case + (baseline + rng.normal(size=300)) / np.sqrt(2)
        s = performance.summarise(case, score, baseline, fold)
        covered.append(
            [s["auc_low"] < 0.7602 < s["auc_high"], s["gain_low"] < 0.2602 < s["gain_high"]]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_score_that_knows_only_the_training_share_of_cases_gets_one_half():
    fold = np.arange(100) % 5
    case = np.random.default_rng(0).random(100) < 0.2
    score = np.array([case[fold != own].mean() for own in fold])
    assert metrics.roc_auc_score(case, score) < 0.45
    summary = performance.summarise(case, score, score, fold)
    assert summary["auc"] == 0.5
    assert np.isnan(summary["calibration_slope"])


def test_calibration_tells_true_risks_from_exaggerated_ones():
    rng = np.random.default_rng(0)
    log_odds, fold = rng.normal(-1, 1, 20_000), np.zeros(20_000)
    case = rng.random(20_000) < expit(log_odds)
    assert performance.calibration_slope(case, log_odds, fold) == pytest.approx(1, abs=0.05)
    assert performance.calibration_slope(case, 2 * log_odds, fold) == pytest.approx(0.5, abs=0.03)
    predicted, observed, low, high = performance.calibration_curve(case, expit(log_odds))
    assert observed == pytest.approx(predicted, abs=0.03)
    assert ((low < observed) & (observed < high)).all()


def test_folds_share_out_the_rare_endpoint():
    rng = np.random.default_rng(0)
    endpoints = pd.DataFrame({"rare": rng.permutation(200) < 10, "common": rng.random(200) < 0.5})
    fold = assign_folds(endpoints.astype(float), 5, seed=0)
    assert np.bincount(fold).tolist() == [40] * 5
    assert np.bincount(fold, endpoints.rare).tolist() == [2] * 5
