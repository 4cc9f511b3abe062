"""Matched sets, relatives, covariates, subtypes and artefacts, each against its right answer."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit

import lightning_radfs as radfs
from benchmarks.selection.families import sibs
from lightning_radfs.report.summary import summarise
from lightning_radfs.stats.nulls.conditional import Conditional
from tests.frozen.runs import in_ld
from tests.selection.judging import analysis_of, hits, judge


def select(genotypes, table, *names, **options):
    return radfs.select(
        pd.DataFrame(genotypes), pd.DataFrame(table) * 1, *names, epochs=0, **options
    )


@pytest.mark.parametrize("size", [2, 5])
def test_the_tail_in_matched_sets_is_the_exact_mid_p(size):
    sets, counts = 14, np.arange(15)
    values = torch.zeros(len(counts), sets, size).double()
    for k in counts:
        values[k, :k, 0] = values[k, k:, 1] = 1
    place = torch.arange(sets * size)
    null = Conditional((place % size == 0).double(), torch.zeros(len(place), 0), place // size)
    law = stats.binom(sets, 1 / size)
    above, below = law.sf(counts), law.cdf(counts - 1)
    exact = stats.norm.isf(np.minimum(above, below) + law.pmf(counts) / 2) * np.sign(below - above)
    assert np.abs(null.z(values.flatten(1)).numpy() - exact)[abs(exact) > 1].max() < 0.1


def test_conditional_estimates_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    sets, age, dosage = np.arange(900) // 6, rng.normal(size=900), rng.binomial(2, 0.3, 900)
    y = (rng.random(900) < expit(rng.normal(-1, 1, 150)[sets] + 0.5 * age + 0.6 * dosage)) * 1.0
    fits = [ConditionalLogit(y, x, groups=sets).fit() for x in (np.c_[dosage, age], age[:, None])]
    null = Conditional(torch.tensor(y), torch.tensor(age)[:, None], torch.tensor(sets))
    row = torch.tensor(dosage).double()[None]
    assert null.z(row).item() == pytest.approx((2 * (fits[0].llf - fits[1].llf)) ** 0.5, abs=0.1)
    expected = [fits[0].params[0], *fits[0].conf_int()[0]]
    assert null.effects(row, True)[0].tolist() == pytest.approx(expected, abs=0.03)


def test_one_to_one_sets_find_a_cause_but_not_what_the_sets_differ_in():
    rng = np.random.default_rng(1)
    calls = rng.binomial(2, rng.uniform(0.1, 0.6, (200, 20)).repeat(2, axis=0))
    first = rng.random(200) < expit(1.3 * (calls[::2, 0] - calls[1::2, 0]))
    table = {"y": np.c_[first, ~first].ravel(), "pair": [f"s{k // 2}" for k in range(400)]}
    results = select(pd.DataFrame(calls).add_prefix("v"), table, ["y"], ["pair"])
    assert list(results.table.query("selected").variant) == ["v0"]
    assert "within the 200 levels of pair" in " ".join(results.selection.notes)


def test_a_mistyped_age_changes_nothing_and_is_named():
    rng = np.random.default_rng(2)
    calls, age = in_ld(rng, 600, 40), rng.normal(60, 10, 600)
    y = rng.random(600) < expit(0.1 * (age - 72))
    person = int(np.flatnonzero(~y)[0])
    typed = np.where(np.arange(600) == person, 10 * age, age)
    clean, found = (select(calls, {"y": y, "age": a}, ["y"], ["age"]) for a in (age, typed))
    z = [
        stats.norm.isf(r.table.set_index("variant").p_single.sort_index() / 2)
        for r in (clean, found)
    ]
    assert np.abs(z[0] - z[1]).max() < 0.35
    assert not found.table.selected.any()
    assert list(found.samples.query("outlying_covariates == 'age'")["sample"]) == [str(person)]
    assert f"typing errors: age of {person}." in summarise(found)


def test_a_curved_confounder_is_fitted_as_a_curve():
    rng = np.random.default_rng(3)
    age = rng.uniform(-1, 1, 1500)
    calls = rng.binomial(2, np.c_[0.1 + 0.5 * age**2, np.full((1500, 9), 0.3)])
    y = rng.random(1500) < expit(3 * age**2 - 2)
    assert hits(judge(calls, y)) == {0}
    assert not hits(judge(calls, y, age[:, None]))


@pytest.mark.parametrize(("variants", "declared"), [(30, True), (400, False)])
def test_family_risk_is_not_put_down_to_variants(variants, declared):
    squares = {True: [], False: []}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        family = np.arange(480) // 8
        calls = pd.DataFrame(sibs(rng, family, rng.uniform(0.2, 0.5, variants))).add_prefix("v")
        table = {"y": rng.random(480) < expit(rng.normal(-1, 2.5, 60)[family]), "kin": family}
        for structure in squares:
            data = {"group": "kin"} if declared else {}
            found = select(calls, table, ["y"], data=data, structure=structure, evidence=["single"])
            squares[structure].append(np.mean(stats.chi2.isf(found.table.p_single, 1)))
            if structure:
                pairs = found.selection.relatives[["sample_1", "sample_2"]].astype(int)
                assert (pairs.sample_1 // 8 == pairs.sample_2 // 8).sum() > 0.95 * 60 * 28
                assert found.selection.relatives.kinship.median() == pytest.approx(0.25, abs=0.04)
    assert np.mean(squares[False]) > 2
    assert 0.75 < np.mean(squares[True]) < 1.2


def test_many_weak_causes_are_not_taken_for_confounding():
    rng = np.random.default_rng(4)
    calls = rng.binomial(2, 0.3, (1500, 400))
    y = rng.random(1500) < expit((calls - 0.6) @ rng.normal(0, 0.12, 400))
    analysis = analysis_of(calls, y)
    assert analysis.structure.kinship is None
    assert not len(analysis.structure.relatives)
    summary = summarise(select(pd.DataFrame(calls).add_prefix("v"), {"y": y}, evidence=["single"]))
    assert "cannot promise" in summary
    assert "inflated" in summary


def test_the_promise_is_made_only_where_the_checks_support_it():
    rng = np.random.default_rng(5)
    calls = pd.DataFrame(rng.binomial(2, 0.3, (300, 200))).add_prefix("v")
    table = {"y": np.arange(300) < 100, "centre": np.where(np.arange(300) < 30, "a", "b")}
    assert "held to 5%" in summarise(select(calls, table, ["y"], evidence=["single"]))
    assert "--data.group" in summarise(select(calls.iloc[:, :15], table, ["y"]))
    lopsided = select(calls, table, ["y"], ["centre"], evidence=["single"])
    assert "30 cases are in a level of centre that has no controls" in summarise(lopsided)


def test_a_subtype_is_tested_against_the_controls():
    rng = np.random.default_rng(6)
    calls = rng.binomial(2, 0.3, (1500, 10))
    other = rng.random(1500) < expit(1.5 * calls[:, 0] - 1.5)
    y = ~other & (rng.random(1500) < 0.4)
    found = judge(calls, {"y": y, "other": other})
    assert (hits(found["y"]), hits(found["other"]), hits(judge(calls, y))) == (set(), {0}, {0})


def test_a_miscalled_variant_is_rejected_and_a_true_one_kept():
    rng = np.random.default_rng(7)
    calls = in_ld(rng, 1000, 20).assign(v99=rng.binomial(2, 0.3, 1000))
    y = rng.random(1000) < expit(calls.v2 + calls.v99 - 2.5)
    calls.loc[y & (rng.random(1000) < 0.6), "v12"] = 2
    results = select(calls, {"y": y})
    table = results.table.set_index("variant")
    assert table.p_single["v12"] < 1e-10
    assert list(table.selected[["v2", "v99", "v12"]]) == [True, True, False]
    assert list(table.artefact_check[["v2", "v99", "v12"]]) == [
        "passed",
        "no neighbours",
        "failed",
    ]
    assert table.demoted["v12"] == "artefact"
    assert "do not share the association: v12" in summarise(results)


def test_a_cause_that_almost_only_cases_carry_survives_its_retest():
    rng = np.random.default_rng(8)
    cause = rng.choice(7, 900, p=[0.5, 0.14, 0.1, 0.08, 0.07, 0.06, 0.05])
    calls = np.c_[np.eye(7)[cause, 1:], rng.random((900, 20)) < 0.1]
    assert hits(judge(calls, rng.random(900) < np.where(cause > 0, 0.99, 0.02))) == set(range(6))


def test_weak_ld_with_a_strong_hit_is_named_as_the_reason():
    rng = np.random.default_rng(9)
    calls = rng.binomial(2, 0.3, (3000, 10))
    calls[:, 1] = np.where(rng.random(3000) < 0.3, calls[:, 0], calls[:, 1])
    y = rng.random(3000) < expit(1.5 * calls[:, 0] - 2)
    row = select(pd.DataFrame(calls).add_prefix("v"), {"y": y}).table.set_index("variant").loc["v1"]
    assert (row.selected, row.demoted, row.explained_by) == (False, "weak LD", "v0")


def test_an_effect_on_a_rare_endpoint_too_is_not_called_own():
    labels = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        calls = rng.binomial(2, 0.3, (1000, 5))
        y = {
            k: rng.random(1000) < expit(0.55 * calls[:, 0] + at) for k, at in (("a", -1), ("b", -4))
        }
        labels.append(judge(calls, y, evidence=["single"])["a"].details[0]["specificity"])
    assert labels.count("own") <= 1


def test_a_large_clump_earns_no_room_under_fdr():
    rng = np.random.default_rng(10)
    calls = rng.binomial(2, 0.3, (800, 60))
    y = rng.random(800) < expit(calls[:, 0] - 1)
    clump = np.c_[calls, calls[:, [0] * 40]]
    alone, beside = (judge(c, y, evidence=["single"], fdr=True).p_adjusted for c in (calls, clump))
    assert alone[1:60].min() < 1
    assert (beside[1:60] > alone[1:60] / 3).all()  # Counting variants would divide by over 40.


def test_two_tags_of_one_untyped_cause_are_no_interaction():
    rng = np.random.default_rng(11)
    haplotypes = np.array([[0, 0, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]])
    drawn = rng.choice(4, (2, 3000), p=[0.36, 0.24, 0.24, 0.16])
    calls = np.c_[haplotypes[drawn].sum(0), rng.binomial(2, 0.3, (3000, 5))]
    y = rng.random(3000) < expit(1.6 * (drawn == 3).sum(0) - 2)
    found = judge(calls, y, evidence=["pair"])
    rows = [row for row in found.interactions if {row["variant"], *row["partners"]} <= {0, 1, 2}]
    assert rows
    assert all(np.isnan(row["p_interaction"]) for row in rows)


def test_badly_reconstructed_samples_and_batches_are_listed():
    rng = np.random.default_rng(12)
    calls = pd.DataFrame(rng.binomial(2, 0.3, (400, 25)).repeat(8, axis=1)).add_prefix("v")
    wrong = rng.random(calls.shape) < np.r_[0.6, np.full(59, 0.06), np.full(340, 0.01)][:, None]
    calls = calls.mask(wrong, rng.integers(3, size=calls.shape))
    table = {"y": rng.random(400) < 0.2, "plate": np.array(list("abcd"))[np.arange(400) // 100]}
    samples = radfs.select(calls, pd.DataFrame(table), ["y"], ["plate"], epochs=5).samples
    assert samples.poor_fit[0]
    assert not samples.poor_fit[60:].any()
    assert list(samples.poor_batch) == ["plate"] * 100 + [""] * 300


def test_sex_is_adjusted_for_on_the_x_chromosome():
    rng = np.random.default_rng(13)
    y = np.arange(1500) < 500
    male = rng.random(1500) < np.where(y, 0.85, 0.4)
    alleles = rng.random((2, 1500, 10)) < 0.4
    alleles[1, male] = alleles[0, male]
    calls = pd.DataFrame(alleles.sum(0), columns=[f"X:{5_000_000 + at}" for at in range(10)])
    assert not select(calls, {"y": y, "SEX": 2 - male}, ["y"]).table.selected.any()
    assert hits(judge(alleles.sum(0), y))  # The same calls, with no chromosome and no sex.


def test_variants_that_interact_are_not_each_others_neighbours():
    rng = np.random.default_rng(14)
    calls = rng.binomial(2, 0.5, (1500, 10))
    y = rng.random(1500) < expit(2.5 * (calls[:, 0] - 1) * (calls[:, 1] - 1))
    assert hits(judge(calls, y)) == {0, 1}
