import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge

from lightning_radfs.ranking.extremes import furthest, held_out_scores
from lightning_radfs.ranking.pseudo_samples import decoded_spread, jitter
from lightning_radfs.ranking.regression import Solver, logistic
from lightning_radfs.ranking.ridge_path import RidgePath, as_target
from lightning_radfs.stats.depth import at_common_depth, depth_reference, thinned


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("features", [12, 90])
def test_closed_form_is_ridge_on_the_pseudo_samples(generator, features):
    seeds = torch.randn(30, features, generator=generator)
    spread = torch.randn(3, features, generator=generator)
    target = as_target(torch.arange(30) < 10)
    steps = torch.cat([spread, -spread]) * 3**0.5
    drawn = (seeds[:, None] + steps).flatten(0, 1)
    ridge = Ridge(2.0 * len(drawn)).fit(drawn, target.repeat_interleave(6))
    path = RidgePath(seeds, spread, torch.zeros(features), penalty=2.0)
    weights = (path.weights(target) / path.precision)[0] / (2.0 * 30)
    np.testing.assert_allclose(weights, ridge.coef_, atol=1e-5)


def test_weights_are_in_standard_errors_and_end_at_the_t_test(generator):
    values = torch.randn(60, 40, generator=generator) + torch.randn(60, 1, generator=generator)
    path = RidgePath(values, torch.randn(2, 40, generator=generator), torch.zeros(40), None)
    labels = torch.rand(4000, 60, generator=generator).argsort(1) < 20
    weights = path.weights(as_target(labels))
    np.testing.assert_allclose(weights.std(0), 1, atol=0.07)
    t = stats.ttest_ind(values[labels[0]], values[~labels[0]]).statistic
    assert stats.spearmanr(weights[0, -1], t).statistic > 0.999


@pytest.mark.parametrize("columns", [5, 70])
def test_exact_logistic_equals_scikit_learn(generator, columns):
    rows = torch.randn(50, columns, generator=generator) + 1
    case = rows[:, 0] + torch.randn(50, generator=generator) > 1.5
    fit = logistic(rows, case, Solver(penalty=2.0), generator)
    peer = LogisticRegression(C=0.5, tol=1e-9, max_iter=1000).fit(rows.double(), case)
    np.testing.assert_allclose(fit, np.r_[peer.intercept_, peer.coef_[0]], atol=2e-3)


def test_gradient_descent_reaches_the_exact_fit(generator):
    rows = torch.randn(50, 3, generator=generator)
    case = rows[:, 0] + torch.randn(50, generator=generator) > 0
    descent = Solver("adam", penalty=2.0, learning_rate=0.05, epochs=200)
    exact = logistic(rows, case, Solver(penalty=2.0), generator)
    np.testing.assert_allclose(logistic(rows, case, descent, generator), exact, atol=0.01)


@pytest.mark.parametrize(("name", "kurtosis"), [("normal", 0), ("uniform", -1.2), ("laplace", 3)])
def test_noise_has_its_variance_and_shape(generator, name, kurtosis):
    noise = jitter(torch.empty(200_000), name, 0.2, generator)
    assert noise.var() == pytest.approx(0.2, rel=0.02)
    assert stats.kurtosis(noise) == pytest.approx(kurtosis, abs=0.2)


def test_spread_of_a_linear_decoder_is_exact(generator):
    loadings = torch.randn(4, 30, generator=generator)
    latent = torch.randn(9, 4, generator=generator)
    spread = decoded_spread(latent, lambda z: z @ loadings + 3, "laplace", 0.5, generator)
    np.testing.assert_allclose(spread.T @ spread, 0.5 * loadings.T @ loadings, atol=1e-4)


def test_a_share_of_each_side_is_taken():
    case = torch.arange(12) >= 8
    assert furthest(torch.arange(12.0), case, 0.25).nonzero()[:, 0].tolist() == [0, 1, 11]


def test_a_held_out_score_ignores_the_labels_of_its_group(generator):
    influence, groups = torch.randn(20, 100, generator=generator), torch.arange(20) // 2
    target = torch.randn(20, generator=generator)
    before = held_out_scores(influence, target, groups)
    target[:2] += 5
    after = held_out_scores(influence, target, groups)
    np.testing.assert_allclose(after[:2], before[:2], atol=1e-4)
    assert not torch.allclose(after[2:], before[2:], atol=0.1)


def test_depth_is_not_moved_by_abundant_genes_that_change():
    random = np.random.default_rng(0)
    rates = np.tile(np.r_[[5000.0] * 5, [100.0] * 95], (40, 1))
    rates[20:, :5] *= 8
    counts = torch.tensor(random.poisson(rates * random.uniform(0.5, 2, (40, 1)))).float()
    even = at_common_depth(counts, *depth_reference(counts))
    assert even[20:, 5:].mean() / even[:20, 5:].mean() == pytest.approx(1, abs=0.01)


def test_thinned_counts_are_those_of_a_shallower_library():
    random = np.random.default_rng(0)
    counts = thinned(random.poisson(8.0, (1, 50_000)).astype(float), np.array([0.25]), random)
    shares = np.bincount(counts[0].astype(int))[:6] / 50_000
    np.testing.assert_allclose(shares, stats.poisson.pmf(range(6), 2), atol=0.006)
