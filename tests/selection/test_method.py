"""Power and error rate of the statistics, on small seeded cohorts and without training."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from lightning_radfs.simulation import simulate
from tests.selection.judging import Copier, analysis_of, hits, judge

PEOPLE = 600


def calls(rng, frequency=0.3, variants=30, people=PEOPLE):
    return rng.binomial(2, frequency, (people, variants)).astype(float)


def draw(rng, logit):
    return rng.random(len(logit)) < expit(logit)


def first(count, people=PEOPLE):
    return np.arange(people) < count


def strong_pattern(rng):
    dosages = calls(rng, 0.1)
    dosages[:42, :5] = 1
    return dosages, first(60), None, 5


def missing_in_cases(rng):
    dosages = calls(rng)
    dosages[:, 1::2] = np.where(rng.random((PEOPLE, 15)) < 0.8, dosages[:, ::2], dosages[:, 1::2])
    dosages[:60][rng.random((60, 30)) < 0.3] = np.nan
    return dosages, first(60), None, 0


def centre(rng):
    home = rng.integers(3, size=PEOPLE)
    y = rng.random(PEOPLE) < np.array([0.05, 0.3, 1])[home]  # the third has cases only
    return calls(rng, rng.uniform(0.1, 0.6, (3, 30))[home]), y, np.eye(3)[home, 1:], 0


def mixed_ancestry(rng):
    home = rng.integers(3, size=PEOPLE)
    return calls(rng, rng.uniform(0.05, 0.6, (3, 30))[home]), first(280), None, 0


def duplicated_cases(rng):
    dosages = calls(rng, 0.015, 100)
    dosages[:5] = dosages[5:10]
    return dosages, first(60), None, 0


def parity(rng):
    dosages = calls(rng, 0.5)
    return dosages, draw(rng, 3 * (dosages[:, :2].sum(1) % 2) - 3.5), None, 2


def weak_ld(rng):
    dosages = calls(rng)
    dosages[:, 1:] = np.where(rng.random((PEOPLE, 29)) < 0.1, dosages[:, :1], dosages[:, 1:])
    return dosages, draw(rng, 2 * dosages[:, 0] - 3), None, 1


CONDITIONS = {
    "no signal": lambda rng: (calls(rng), first(60), None, 0),
    "15 cases": lambda rng: (calls(rng), first(15), None, 0),
    "rare variants": lambda rng: (calls(rng, 0.01), first(60), None, 0),
    "duplicated cases": duplicated_cases,
    "parity": parity,
    **{f.__name__: f for f in (strong_pattern, missing_in_cases, centre, mixed_ancestry, weak_ld)},
}


def test_false_discoveries_are_rare_even_with_a_hostile_network():
    false = dict.fromkeys(CONDITIONS, 0)
    for condition, seed in product(CONDITIONS, range(30)):
        dosages, y, covariates, causal = CONDITIONS[condition](np.random.default_rng(seed))
        found = hits(judge(dosages, y, covariates, evidence=["default", "ks", "anomaly"]))
        assert set(range(causal)) <= found, condition
        false[condition] += len(found) > causal
    # At a true rate of 5%, each bound is passed 99% of the time.
    assert max(false.values()) <= 5, false
    assert sum(false.values()) <= 24, false


@pytest.mark.parametrize(("order", "kind"), [(2, "pair"), (3, "triple")])
def test_pure_epistasis_is_found_and_tested_as_an_interaction(order, kind):
    rng = np.random.default_rng(order)
    dosages = calls(rng, 0.5)
    verdict = judge(dosages, draw(rng, 3 * (dosages[:, :order].sum(1) % 2) - 3.5))
    assert hits(verdict) >= set(range(order))  # noise beside parity is counted in CONDITIONS
    assert set(verdict.evidence[:order]) == {kind}
    assert verdict.p_single[:order].min() > 0.01
    established = [row for row in verdict.interactions if row["variant"] < order]
    for row in established:
        assert {row["variant"], *row["partners"]} == set(range(order))
        assert row["p_interaction_adjusted"] < 1e-3
    assert len(established) == order


def test_a_pair_is_found_across_the_tiles_of_a_long_panel():
    rng = np.random.default_rng(4)
    dosages = calls(rng, 0.5, 1500)
    y = draw(rng, 3 * (dosages[:, [3, 1400]].sum(1) % 2) - 4)
    assert hits(judge(dosages, y, evidence=("pair",))) == {3, 1400}


def test_additive_variants_are_not_called_an_interaction():
    rng = np.random.default_rng(5)
    dosages = calls(rng)
    verdict = judge(dosages, draw(rng, 1.5 * dosages[:, :2].sum(1) - 3.5))
    assert hits(verdict) == {0, 1}
    assert set(verdict.evidence[:2]) == {"single"}
    assert all(row["p_interaction_adjusted"] > 0.05 for row in verdict.interactions)
    assert min(hit["stability"] for hit in verdict.details.values()) > 0.9


def test_a_pattern_in_a_tenth_of_the_cases_is_found():
    dosages = calls(np.random.default_rng(6), 0.08, 100, 1000)
    dosages[:10, :10] = 1
    verdict = judge(dosages, first(100, 1000))
    assert hits(verdict) == set(range(10))
    assert {partner for row in verdict.interactions for partner in row["partners"]} == set(
        range(10)
    )
    assert len(hits(judge(dosages, first(100, 1000), evidence=("single",)))) < 4


def test_a_rare_haplotype_shows_in_the_errors_alone():
    dosages = calls(np.random.default_rng(7), 0.5)
    dosages[:, 1] = dosages[:, 0]
    dosages[:14, 1] = np.where(dosages[:14, 0] == 1, 2 * (np.arange(14) % 2), 1)
    verdict = judge(dosages, first(60), network=Copier, evidence=["default", "ks"])
    assert hits(verdict) == {1}
    assert verdict.evidence[1] == "ks"


def test_overdominance_is_found_by_the_genotypes():
    rng = np.random.default_rng(8)
    dosages = calls(rng, 0.5)
    verdict = judge(dosages, draw(rng, 1.6 * (dosages[:, 0] == 1) - 2.5))
    assert hits(verdict) == {0}
    assert verdict.evidence[0] == "genotypic"


def test_a_recessive_variant_is_found_by_its_genotypes():
    rng = np.random.default_rng(8)
    dosages = calls(rng, 0.15, people=2000)
    y = draw(rng, 2.2 * (dosages[:, 0] == 2) - 2)
    found, additive = judge(dosages, y), judge(dosages, y, evidence=["single"])
    assert hits(found) == {0}
    assert found.p_adjusted[0] < additive.p_adjusted[0] / 100


def test_results_do_not_depend_on_the_counted_allele():
    dosages, y, *_ = strong_pattern(np.random.default_rng(9))
    swapped = np.where(np.arange(30) % 2, 2 - dosages, dosages)
    kinds = ("single", "genotypic", "pattern", "pair", "triple")
    a, b = (judge(table, y, evidence=kinds).p_adjusted for table in (dosages, swapped))
    np.testing.assert_allclose(np.log(a), np.log(b), rtol=1e-3, atol=1e-3)


def test_any_pools_what_no_endpoint_shows_alone():
    pooled = alone = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        dosages = calls(rng)
        endpoints = {f"y{k}": draw(rng, 0.55 * dosages[:, :3].sum(1) - 3.8) for k in range(5)}
        found = judge(dosages, endpoints)
        pooled += found["any"].selected[:3].sum()
        alone += found["y0"].selected[:3].sum()
    assert pooled >= 10
    assert alone <= 4


def test_a_hit_is_told_from_its_echo_in_a_correlated_endpoint():
    rng = np.random.default_rng(10)
    dosages = calls(rng, people=1000)
    cause = draw(rng, 1.6 * dosages[:, 0] - 3)
    echo = np.where(rng.random(1000) < 0.7, cause, rng.random(1000) < 0.15)
    found = judge(dosages, {"cause": cause, "echo": echo})
    assert found["cause"].details[0]["specificity"] == "own"
    assert (found["echo"].details[0]["specificity"], found["echo"].details[0]["shared_with"]) == (
        "shared",
        "cause",
    )


def test_undeclared_ancestry_gives_no_hit_but_a_true_variant_does():
    rng = np.random.default_rng(11)
    home = rng.integers(2, size=PEOPLE)
    dosages = calls(rng, (rng.uniform(0.25, 0.5, 600) + rng.normal(0, 0.07, (2, 600)))[home], 600)
    y = draw(rng, 2.5 * home + 1.5 * dosages[:, 0] - 4)
    assert hits(judge(dosages, y, evidence=("single",))) == {0}
    assert hits(judge(dosages[:, :120], y, evidence=("single",))) == {0}


def components(dosages, covariates=0):
    noise = np.random.default_rng(0).normal(size=(len(dosages), covariates))
    analysis = analysis_of(dosages, first(len(dosages) // 3, len(dosages)), noise)
    return analysis.panel.covariates[:, covariates:]


@pytest.mark.parametrize("apart", [0, 0.03])
def test_weak_ld_is_not_taken_for_ancestry_and_does_not_hide_it(apart):
    rng = np.random.default_rng(14)
    home, draws = rng.integers(2, size=6000), rng.random((2, 6000, 600))
    copied = rng.random((2, 6000, 300)) < 0.37
    draws[:, :, 1::2] = np.where(copied, draws[:, :, ::2], draws[:, :, 1::2])
    found = components((draws < rng.normal(0.4, apart, (2, 600))[home]).sum(0))
    assert found.shape[1] == bool(apart)
    assert all(abs(np.corrcoef(scores, home)[0, 1]) > 0.6 for scores in found.T)


@pytest.mark.parametrize(("people", "covariates"), [(60, 0), (100, 20), (300, 5)])
def test_noise_gives_no_components(people, covariates):
    dosages = calls(np.random.default_rng(15), variants=1000, people=people)
    assert components(dosages, covariates).shape[1] == 0


def test_related_cases_are_corrected_by_their_inflation():
    rng = np.random.default_rng(12)
    dosages = calls(rng, variants=1000)
    dosages[:30] = dosages[30:60]
    verdict = judge(dosages, first(60), evidence=("single",))
    assert not hits(verdict)


def test_false_discovery_rate_finds_more():
    rng = np.random.default_rng(13)
    dosages = calls(rng, variants=60, people=1500)
    y = draw(rng, 0.35 * (dosages[:, :25].sum(1) - 15))
    strict, loose = hits(judge(dosages, y)), hits(judge(dosages, y, fdr=True))
    assert strict < loose
    assert len(loose - set(range(25))) <= 2


def test_the_patterns_of_several_endpoints_are_not_taken_for_ancestry():
    cohort = simulate(groups=(3, 2), cases=200)
    analysis = analysis_of(
        cohort.dosages.to_numpy(), dict(cohort.phenotypes.reset_index(drop=True))
    )
    assert analysis.components.shape[1] == 0
