import numpy as np
import pytest
import statsmodels.api as sm
import torch
from scipy import optimize, stats

from lightning_radfs.selection.hypotheses import log_chi2_tail
from lightning_radfs.stats.ks import delta, ks_statistic, pooled_ks_p
from lightning_radfs.stats.ld import EffectiveTests
from lightning_radfs.stats.multiplicity import step_down
from lightning_radfs.stats.nulls.logistic import Logistic
from lightning_radfs.stats.panel import Panel


def plain_null(people, cases):
    return Logistic((torch.arange(people) < cases).double(), torch.zeros(people, 0))


@pytest.mark.parametrize(
    ("people", "cases", "carriers"),
    [(1000, 100, 2), (1000, 100, 30), (1000, 100, 300), (1000, 15, 10), (100, 10, 10), (12, 5, 5)],
)
def test_tail_is_fishers_mid_p_for_every_possible_table(people, cases, carriers):
    counts = np.arange(min(cases, carriers) + 1)
    values = torch.zeros(len(counts), people).double()
    for k in counts:
        values[k, :k] = values[k, cases : cases + carriers - k] = 1
    z = plain_null(people, cases).z(values).numpy()
    law = stats.hypergeom(people, carriers, cases)
    above, below = law.sf(counts), law.cdf(counts - 1)
    exact = stats.norm.isf(np.minimum(above, below) + law.pmf(counts) / 2)
    assert np.abs(z - exact * np.sign(below - above))[exact > 1].max() < 0.06


def test_people_left_out_of_a_row_have_no_influence():
    rng = np.random.default_rng(0)
    values = torch.tensor(rng.binomial(2, 0.3, (5, 200))).double()
    gaps = values.clone()
    gaps[:, 10:40] = torch.nan  # three quarters of the cases
    kept = torch.cat([values[:, :10], values[:, 40:]], dim=1)
    torch.testing.assert_close(
        plain_null(200, 40).z(gaps),
        plain_null(170, 10).z(kept),
    )


@pytest.fixture
def confounded():
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(800, 2)) * [1, 1000]
    dosage = rng.binomial(2, stats.logistic.cdf(covariates[:, 0] - 1)).astype(float)
    y = (rng.random(800) < stats.logistic.cdf(covariates[:, 0] + 0.5 * dosage - 2)).astype(float)
    return dosage, y, covariates


def test_tail_agrees_with_the_likelihood_ratio_under_covariates(confounded):
    dosage, y, covariates = confounded
    small = sm.add_constant(covariates)
    gain = sm.Logit(y, np.c_[small, dosage]).fit(disp=0).llf - sm.Logit(y, small).fit(disp=0).llf
    null = Logistic(torch.tensor(y), torch.tensor(covariates))
    z = null.z(torch.tensor(dosage)[None]).item()
    assert z == pytest.approx((2 * gain) ** 0.5, abs=0.1)


@pytest.mark.parametrize("separated", [False, True])
def test_firth_is_the_peak_and_profile_of_the_penalised_likelihood(confounded, separated):
    dosage, y, covariates = confounded
    if separated:
        dosage = (y.cumsum() <= 3) * y
    design = np.c_[dosage, np.ones(800), covariates / [1, 1000]]

    def loss(beta):
        logit = design @ beta
        information = design.T @ (design * stats.logistic.pdf(logit)[:, None])
        return (np.logaddexp(0, logit) - y * logit).sum() - np.linalg.slogdet(information)[1] / 2

    peak = optimize.minimize(loss, np.zeros(4))
    null = Logistic(torch.tensor(y), torch.tensor(covariates))
    estimate, *bounds = null.effects(torch.tensor(dosage)[None], interval=True)[0].tolist()
    assert estimate == pytest.approx(peak.x[0], abs=2e-3)
    assert bounds[0] < estimate < bounds[1]
    for bound in bounds:
        profile = optimize.minimize(lambda rest, b=bound: loss([b, *rest]), peak.x[1:]).fun
        assert 2 * (profile - peak.fun) == pytest.approx(stats.chi2.isf(0.05, 1), abs=0.01)


def test_firth_gives_no_estimate_for_a_constant():
    assert plain_null(50, 10).effects(torch.ones(1, 50), interval=True).isnan().all()


@pytest.mark.parametrize("levels", [2, 7, 10_000])
@pytest.mark.parametrize("sizes", [(13, 60), (60, 13), (1, 5)])
def test_ks_equals_scipy_with_ties_and_gaps(levels, sizes):
    rng = np.random.default_rng(levels)
    a, b = (rng.integers(levels, size=(40, size)).astype(np.float32) for size in sizes)
    for sample in (a, b):
        sample[:, 1:][rng.random(sample[:, 1:].shape) < 0.2] = np.nan
    expected = [stats.ks_2samp(x, y, nan_policy="omit") for x, y in zip(a, b, strict=True)]
    first, second = torch.tensor(a), torch.tensor(b)
    np.testing.assert_allclose(ks_statistic(first, second), [r.statistic for r in expected], 1e-6)
    np.testing.assert_allclose(pooled_ks_p(first, second), [r.pvalue for r in expected])
    np.testing.assert_allclose(delta(first, second), np.nanmean(a, 1) - np.nanmean(b, 1), 0, 1e-2)


def test_the_step_down_is_holms():
    p = np.random.default_rng(2).random(50) ** 4
    holm = sm.stats.multipletests(p, method="holm")[1]
    np.testing.assert_allclose(step_down(p, np.full(50, 50.0)), holm)


def test_chi2_tail_stays_finite_and_smooth_past_underflow():
    tail = log_chi2_tail(torch.tensor([30.0, 1199.9, 1200.1, 5000]).double(), torch.tensor(6))
    assert tail[0].item() == pytest.approx(stats.chi2.logsf(30, 6))
    assert (tail[1] - tail[2]).item() == pytest.approx(0.1, abs=0.01)
    assert -2500 < tail[3] < -2480


def test_effective_tests_bound_the_maximum_and_waste_little():
    rng = np.random.default_rng(3)
    founders = (rng.random((20, 1, 2, 500)) < 0.3).repeat(5, axis=1)
    dosages = (founders ^ (rng.random(founders.shape) < 0.01)).sum(2).reshape(100, 500)
    panel = Panel(torch.tensor(dosages).float(), torch.zeros(500, 0), torch.ones(500, dtype=bool))
    bound = EffectiveTests(panel)(np.array(3.4)) * 2 * stats.norm.sf(3.4)
    z = rng.multivariate_normal(np.zeros(100), np.corrcoef(dosages), 60_000)
    truth = (np.abs(z).max(1) > 3.4).mean()
    assert truth < bound < 1.35 * truth
