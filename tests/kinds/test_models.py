from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.stats import CensoredData, ecdf, norm, somersd

from benchmarks.selection.tails import events, grades, skewed, uncensored
from lightning_radfs.data.endpoints import Continuous, Graded, Pool
from lightning_radfs.stats.concordance import concordance

KINDS = [grades, skewed, events, uncensored]


def plain(endpoint, strata=None):
    return endpoint.null_model(torch.zeros(len(endpoint.values), 0).double(), strata)


@pytest.mark.parametrize("make", KINDS)
def test_the_tail_of_three_carriers_is_the_exact_permutation_tail(make):
    null = plain(make(np.random.default_rng(0), np.zeros(150)))
    triples = torch.tensor(list(combinations(range(150), 3)))
    sums = null.residual[triples].sum(1).round(decimals=9)
    for at in sums.argsort(descending=True)[[5, 50, 300]]:
        exact = ((sums > sums[at]).sum() + (sums == sums[at]).sum() / 2) / len(sums)
        row = torch.zeros(1, 150).index_fill(1, triples[at], 1)
        assert 0.5 < norm.sf(null.z(row).item()) / exact < 3


def test_the_tail_in_pairs_is_that_of_flipping_each_pair():
    null = plain(Continuous.of(np.random.default_rng(0).normal(size=32)), torch.arange(32) // 2)
    higher = (null.residual > 0).double()
    flips = (torch.arange(2**16)[:, None] >> torch.arange(16)) % 2 * 2.0 - 1
    row = torch.cat([1 - higher[:4], higher[4:]])
    exact = (
        (flips.double() @ null.residual[::2].abs() >= row @ null.residual - 1e-9).double().mean()
    )
    assert norm.sf(null.z(row[None]).item()) == pytest.approx(exact.item(), rel=0.4)


@pytest.mark.parametrize("strata", [None, torch.arange(300) // 3], ids=["plain", "sets"])
@pytest.mark.parametrize("make", KINDS)
def test_a_context_that_is_rich_in_the_affected_moves_no_score(make, strata):
    rng = np.random.default_rng(1)
    dose = rng.standard_normal(300)
    null = make(rng, dose).null_model(torch.tensor(dose)[:, None], strata)
    rows = torch.tensor(rng.binomial(2, 0.4, (500, 300))).double()
    rows[:, ~null.cases & torch.tensor(rng.random(300) < 0.5)] = torch.nan
    for z in null.z(rows), null.scores(rows.float()).z:
        assert abs(z.mean()) < 0.15 and 0.85 < z.std() < 1.12
    silent = torch.stack([torch.ones(300), torch.full((300,), torch.nan)])
    assert null.z(silent).isnan().all() and null.effects(silent, True).isnan().all()


def test_neither_skew_nor_a_typing_error_moves_a_measurements_result():
    rng = np.random.default_rng(0)
    row = torch.tensor(rng.binomial(2, 0.3, (1, 400))).double()
    y = 0.4 * row[0].numpy() + rng.standard_normal(400)
    clean, skew, typo = (plain(Continuous.of(v)) for v in (y, np.exp(y), np.r_[y[:-1], 1e4]))
    assert min(skew.z(row), typo.z(row)) > 0.9 * clean.z(row) > 4
    assert abs(typo.effects(row) - clean.effects(row))[0, 0] < 0.04


def test_the_pool_is_as_strong_as_the_mean_z_score_with_items_missing():
    rng = np.random.default_rng(0)
    rows = rng.binomial(2, 0.3, (20, 3000))
    shared = 0.15 * (rows - 0.6).sum(0) + rng.standard_normal(3000)
    items = np.digitize(0.6 * shared + 0.8 * rng.standard_normal((6, 3000)), [0.5, 1.75, 2.3])
    items = np.where(rng.random(items.shape) < 0.3 * (np.arange(6) > 0)[:, None], np.nan, items)
    stat = np.nanmean((items.T - np.nanmean(items, 1)) / np.nanstd(items, 1), 1)
    peer = np.corrcoef(stat, rows)[0, 1:].mean() * 3000**0.5
    assert (
        plain(Pool.of([Graded.of(item) for item in items])).z(torch.tensor(rows)).mean()
        > 0.99 * peer
    )


def test_event_curves_and_concordance_agree_with_scipy():
    rng = np.random.default_rng(0)
    endpoint = events(rng, np.zeros(200))
    grid, shares = endpoint.profile(np.ones(200, bool))
    time, event = endpoint.values.T
    peer = ecdf(CensoredData.right_censored(time, event == 0)).cdf
    np.testing.assert_allclose(shares, peer.evaluate(grid))
    grade, score = rng.integers(4, size=(2, 200))
    ours = concordance(grade, np.ones(200, bool), score + grade, np.zeros(200))[0]
    assert ours == pytest.approx((1 + somersd(grade, score + grade).statistic) / 2)
    # Someone censored at time 2 is compared only with the event before that.
    seen, risk = np.array([True, False, True]), np.array([3, 0, 5])
    assert concordance(-np.arange(1, 4), seen, risk, np.zeros(3))[0] == 0.5


def test_a_product_of_rare_genotypes_beside_a_strong_effect_gets_no_large_score():
    rng, largest = np.random.default_rng(0), 0
    for _ in range(100):
        calls = torch.tensor(rng.binomial(2, 0.25, (2, 400))).double()
        grade = np.digitize(1.2 * calls[0].numpy() + rng.logistic(size=400), [0.5, 2, 3.5])
        both = (calls - 1).relu()
        null = Graded.of(grade * 1.0).null_model(torch.cat([calls, both]).T)
        product = (both - both.mean(1, keepdim=True)).prod(0, keepdim=True)
        largest = max(largest, null.z(product).abs().item())
    assert 2 < largest < 3.8


def test_a_hazard_ratio_among_a_few_people_of_matched_sets_stops_no_run():
    rng = np.random.default_rng(2)
    covariates, sets = torch.tensor(rng.normal(size=(200, 7))), torch.arange(200) // 4
    null = uncensored(rng, np.zeros(200)).null_model(covariates, sets)
    rows = torch.tensor(rng.binomial(2, 0.3, (20, 200))).double()
    rows[1:, rng.random(200) > 0.2] = torch.nan
    effect, low, high = null.effects(rows, True)[0]
    assert low < effect < high < low + 2
