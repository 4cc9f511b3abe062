from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm

from lightning_radfs.data.rare import RareSets
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genes import read_genes
from lightning_radfs.selection.sets import SetTests
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.logistic import Logistic

FOLDER = Path(__file__).parent


@pytest.mark.parametrize(("endpoint", "tolerance"), [("common", 0.12), ("scarce", 0.4)])
def test_set_tests_are_close_to_skats_robust_ones(endpoint, tolerance):
    people, carriers = (pd.read_csv(FOLDER / f"skat_{name}.csv") for name in ("people", "carriers"))
    calls = np.zeros((120, len(people)), np.float32)
    calls[carriers.variant, carriers.person] = carriers.copies
    cohort = Cohort.from_dosages(calls, people.index, [f"v{k}" for k in range(120)], 3)
    listed = pd.DataFrame({"variant": cohort.variants.variant, "gene": np.arange(120) // 12})
    rare = RareSets.of([cohort], read_genes(listed, cohort.variants))
    null = Logistic(torch.tensor(people[endpoint] * 1.0), torch.tensor(people[["age"]].to_numpy()))
    ours = SetTests(rare, MixedModel(null, None, len(people))).table()
    skat = pd.read_csv(FOLDER / "skat.csv").query("endpoint == @endpoint")
    assert skat.burden.min() < 1e-3 and skat.skat.min() < 1e-3
    np.testing.assert_allclose(ours.z_burden.abs(), norm.isf(skat.burden / 2), atol=tolerance)
    spread = norm.isf(np.exp(ours.log_p_spread) / 2)
    np.testing.assert_allclose(spread, norm.isf(skat.skat / 2), atol=tolerance, rtol=0.03)
