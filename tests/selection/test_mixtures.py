"""Designs that join two difficulties: many covariates, unequal strata, hidden kin and ancestry."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.special import expit

from benchmarks.selection.families import sibs
from benchmarks.selection.nulls import populations
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.study import load_study
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.caveats import caveats
from lightning_radfs.stats.nulls.conditional import Conditional, logistic_within
from tests.selection.judging import analysis_of


def study_of(calls, table, **options):
    return load_study(pd.DataFrame(calls).add_prefix("v"), pd.DataFrame(table), ["y"], **options)


def analysed(study):
    return analyse(study, torch.from_numpy(study.cohort.dosages()))


@pytest.mark.parametrize("gap", [0.3, 0.03, 0.003])
def test_values_that_separate_a_stratum_cannot_pass_the_exact_mid_p(gap):
    null = Conditional((torch.arange(12) < 2).double(), torch.zeros(12, 0), torch.zeros(12).long())
    values = torch.tensor([[1 + gap] * 2 + [1] * 6 + [0] * 4])
    exact = stats.norm.isf(0.5 / 66)
    assert (exact - 0.25 if gap > 0.01 else 1) < null.z(values).item() < exact + 0.25


@pytest.mark.parametrize("matched", [False, True])
def test_many_covariates_do_not_inflate_the_tests(matched):
    rng, place, squares = np.random.default_rng(0), torch.arange(200), []
    for _ in range(6):
        covariates = torch.tensor(rng.normal(size=(200, 20 if matched else 40)))
        null = logistic_within((place % 2).double(), covariates, place // 2 if matched else None)
        squares.append(null.z(torch.tensor(rng.binomial(2, 0.3, (300, 200))).double()).square())
    assert 0.85 < torch.cat(squares).mean() < 1.12


def test_risks_in_a_stratum_of_many_cases_are_chances():
    rng = np.random.default_rng(1)
    age = rng.normal(size=400)
    y, strata = torch.tensor(rng.random(400) < expit(2 * age)).double(), torch.arange(400) // 20
    null = Conditional(y, torch.tensor(age)[:, None], strata)
    assert np.abs(null.risk.numpy() - expit(2 * age)).mean() < 0.1
    assert null.weight.max() < 0.27


def test_a_declared_group_too_large_for_a_family_is_a_covariate():
    rng, group = np.random.default_rng(2), np.arange(400) % 2
    y = rng.random(400) < 0.15 + 0.5 * group
    calls = rng.binomial(2, 0.2 + 0.3 * group)[:, None]
    null = analysed(study_of(calls, {"y": y, "kin": group}, group="kin")).nulls["y"]
    assert null.z(torch.tensor(calls.T).double()).abs() < 2.5


def test_ancestry_that_only_cases_have_is_a_component():
    found = 0
    for seed in range(6):
        calls = populations(np.random.default_rng(seed), (np.arange(600) < 26) * 1, 100, 0.1)
        found += analysis_of(calls, np.arange(600) < 150).fitted_components
    assert found >= 5


def test_cases_of_another_ancestry_than_every_control_break_the_promise():
    y = np.arange(200) < 60
    study = study_of(populations(np.random.default_rng(3), y * 1, 400, 0.2), {"y": y})
    assert "tell 60 of the cases from every control" in caveats(study, analysed(study), {})[0]


def test_siblings_are_found_through_each_other():
    rng, family = np.random.default_rng(4), np.arange(360) // 6
    calls = sibs(rng, family, rng.uniform(0.2, 0.5, 130))
    first, second = analysis_of(calls, rng.random(360) < 0.3).structure.relatives.pairs // 6
    assert (first == second).sum() > 0.75 * 60 * 15  # Each pair alone shows under 0.6.
    assert (first != second).sum() < 10


def test_folds_keep_undeclared_siblings_together():
    rng, family = np.random.default_rng(5), np.r_[np.arange(200) // 4, 50:150]
    calls = sibs(rng, family, rng.uniform(0.2, 0.5, 500))
    groups = GenotypeDataModule(study_of(calls, {"y": rng.random(300) < 0.3})).groups
    assert (pd.Series(groups).groupby(family).nunique() == 1).all()
    assert len(set(groups)) > 140
