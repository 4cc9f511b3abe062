from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import lightning_radfs as radfs

FOLDER = Path(__file__).parent


@pytest.fixture(scope="module")
def both():
    cohort = FOLDER / "plink2_cohort.csv"
    ours = radfs.select(cohort, None, ["y"], ["age", "dose"], epochs=0).table
    return pd.read_csv(FOLDER / "plink2.csv", index_col="ID").join(ours.set_index("variant"))


def test_odds_ratios_are_plinks_firth_estimates(both):
    np.testing.assert_allclose(both.odds_ratio, both.OR, rtol=2e-3)
    width = np.log(both.ci_high / both.ci_low).dropna() / (2 * 1.96)
    np.testing.assert_allclose(width, both["LOG(OR)_SE"][width.index], rtol=0.07)


def test_p_values_are_close_to_plinks(both):
    """PLINK's are Wald's, which understate a large effect of a rarer allele."""
    ours, plinks = norm.isf(both.p_single / 2), norm.isf(both.P / 2)
    assert plinks.max() > 4
    np.testing.assert_allclose(ours[plinks < 3], plinks[plinks < 3], atol=0.06)
    assert ((ours > plinks - 0.1) & (ours < 1.15 * plinks + 0.06)).all()
