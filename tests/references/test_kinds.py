from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm

from lightning_radfs.data.endpoints import Continuous, Graded, TimeToEvent

FOLDER = Path(__file__).parent
COHORT = pd.read_csv(FOLDER / "plink2_cohort.csv").merge(pd.read_csv(FOLDER / "kinds_cohort.csv"))
COHORT["skewed"] = np.exp(COHORT["score"] / 10)
CALLS = torch.tensor(COHORT.filter(regex=r"^v\d").to_numpy().T)


def fitted(kind, columns, strata=None):
    endpoint = kind.of(COHORT[columns].to_numpy(float))
    null = endpoint.null_model(torch.tensor(COHORT[["age", "dose"]].to_numpy(float)), strata)
    return null.effects(CALLS, interval=True).numpy(), null.z(CALLS).numpy()


@pytest.mark.parametrize(
    ("model", "kind", "columns", "strata", "bounds"),
    [
        ("clm", Graded, "grade", None, 0.01),
        # R's bounds for Cox are Wald's, and ours are the profile likelihood's.
        ("coxph", TimeToEvent, ["months", "event"], None, 0.05),
        ("stratified", TimeToEvent, ["months", "event"], torch.tensor(COHORT["centre"]), 0.05),
    ],
)
def test_models_agree_with_r(model, kind, columns, strata, bounds):
    r = pd.read_csv(FOLDER / "r_kinds.csv").query("model == @model")
    effects, z = fitted(kind, columns, strata)
    np.testing.assert_allclose(effects[:, 0], r.effect, atol=0.005)
    np.testing.assert_allclose(effects[:, 1:], r[["low", "high"]], atol=bounds)
    assert r.z.abs().max() > 3
    np.testing.assert_allclose(z, r.z, atol=0.15, rtol=0.08)


def test_a_measurement_agrees_with_plinks_linear_model():
    plink = pd.read_csv(FOLDER / "plink2_linear.csv")
    effects, z = fitted(Continuous, "score")
    np.testing.assert_allclose(effects, plink[["BETA", "L95", "U95"]], atol=0.015)
    assert plink.P.min() < 1e-3
    np.testing.assert_allclose(abs(z), norm.isf(plink.P / 2), atol=0.05, rtol=0.02)
    z = fitted(Continuous, "skewed")[1]
    np.testing.assert_allclose(abs(z), norm.isf(plink.P_NORMALISED / 2), atol=0.05, rtol=0.02)
