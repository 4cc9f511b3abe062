from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lightning_radfs import InputError
from lightning_radfs.data.endpoints import Binary
from lightning_radfs.data.groups import with_matched_sets
from lightning_radfs.data.study import QC, load_study
from lightning_radfs.risk import validation
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.risk.scores import selected_variants
from lightning_radfs.stats.endpoints import with_any


def study_of(seed, effect=0.0):
    rng = np.random.default_rng(seed)
    calls, dose = rng.binomial(2, 0.3, (200, 200)), rng.normal(size=200)
    case = rng.logistic(size=200) + effect * (calls[:, 0] + dose) > 1
    sheet = pd.DataFrame({"y": case.astype(int), "dose": dose})
    return load_study(calls, sheet, ["y"], ["dose"], qc=QC(enabled=False))


def ten_best(study, count=10):
    """A selection with no error control, which overfits as much as any can."""
    case = study.endpoints.y.to_numpy()
    best = np.argsort(-np.abs(study.cohort.dosages() @ (case - case.mean())))[:count]
    names = study.cohort.variants.variant.iloc[best]
    table = pd.DataFrame({"variant": names}).assign(
        endpoint="y", selected=True, lead="", p_adjusted=0
    )
    return SimpleNamespace(table=table, haplotypes={})


def cross_validate(study, select, groups=None):
    fold = validation.assign_folds(study.endpoints, 3, 0, groups)
    folds = [
        validation.predict_fold(study, fold == k, select, Recipe("additive")) for k in range(3)
    ]
    return validation.evaluate(folds, with_covariates=True)[0].iloc[0]


def test_null_cohorts_average_one_half_only_because_selection_is_repeated():
    studies = [study_of(seed) for seed in range(20)]
    honest = [cross_validate(study, ten_best).auc for study in studies]
    leaky = [cross_validate(s, lambda _, s=s: ten_best(s)).auc for s in studies[:3]]
    assert np.mean(honest) == pytest.approx(0.5, abs=0.03)
    assert np.mean(leaky) > 0.65


def test_held_out_labels_change_no_prediction():
    study, held_out = study_of(0, effect=1), np.arange(200) < 60
    flipped = study.endpoints.copy()
    flipped[held_out] = 1 - flipped[held_out]
    one, other = (
        validation.predict_fold(each, held_out, ten_best, Recipe())
        for each in (study, replace(study, phenotypes={"y": Binary(flipped.y.to_numpy())}))
    )
    assert (one.case != other.case).all()
    assert (one.log_odds == other.log_odds).all()


def test_the_gain_is_over_the_covariates():
    row = cross_validate(study_of(0, effect=3), lambda study: ten_best(study, 1))
    assert 0.75 < row.auc_covariates < row.auc
    assert 0 < row.gain_low < row.auc - row.auc_covariates < row.gain_high


def test_any_uses_every_endpoints_variants_and_leaves_unknowns_out():
    endpoints = pd.DataFrame({"a": [1, 0, np.nan, np.nan], "b": [0, 0, 1, np.nan]})
    np.testing.assert_equal(with_any(endpoints)["any"].to_numpy(), [1, 0, 1, np.nan])
    table = pd.DataFrame({"endpoint": ["a", "b", "any", "a"], "variant": list("wxyz")})
    table = table.assign(selected=[True, True, True, False], lead=table.variant, p_adjusted=0.01)
    assert selected_variants(table, "a") == ["w"]
    assert selected_variants(table, "any") == ["w", "x", "y"]


def test_more_folds_than_cases_are_refused():
    with pytest.raises(InputError, match="rare has 4 cases"):
        validation.check_folds(pd.DataFrame({"rare": np.arange(50) < 4}), 5)


def clustered(seed, kind):
    """No variant matters. Matched sets have one case in three; sibships share genes and risk."""
    rng = np.random.default_rng(seed)
    sets = np.arange(180) // (3 if kind == "matched" else 4)
    if kind == "matched":
        calls, case = rng.binomial(2, 0.3, (180, 100)), np.arange(180) % 3 == 0
    else:
        parents = (rng.random((45, 100, 2, 2)) < 0.3)[sets]
        calls = np.where(rng.random((180, 100, 2)) < 0.5, parents[..., 0], parents[..., 1]).sum(2)
        case = rng.logistic(size=180) + rng.normal(-1, 4, 45)[sets] > 0
    sheet = pd.DataFrame({"y": case.astype(int), "set": [f"s{n}" for n in sets]})
    options = {"covariates": ["set"]} if kind == "matched" else {"group": "set"}
    return load_study(calls, sheet, ["y"], qc=QC(enabled=False), **options)


@pytest.mark.parametrize("kind", ["matched", "sibships"])
def test_null_matched_sets_and_sibships_average_one_half(kind):
    studies = [clustered(seed, kind) for seed in range(12)]
    groups = [with_matched_sets(study.families, study.factors) for study in studies]
    together = [cross_validate(s, ten_best, g).auc for s, g in zip(studies, groups, strict=True)]
    assert np.mean(together) == pytest.approx(0.5, abs=0.04)
    if kind == "sibships":
        assert np.mean([cross_validate(study, ten_best).auc for study in studies[:4]]) > 0.6
    fold = validation.assign_folds(studies[0].endpoints, 3, 0, groups[0])
    assert (pd.Series(fold).groupby(groups[0]).nunique() == 1).all()
