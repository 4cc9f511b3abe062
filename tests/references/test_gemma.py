import numpy as np
import pandas as pd
from scipy.stats import norm

import lightning_radfs as radfs
from tests.references.make_gemma import FROZEN, pedigree


def test_the_mixed_model_agrees_with_gemma_where_a_plain_test_does_not():
    theirs, found = pd.read_csv(FROZEN, index_col="rs").p_score, {}
    for structure in (True, False):
        table = radfs.select(*pedigree(), epochs=0, evidence=["single"], structure=structure).table
        z = norm.isf(pd.concat([table.set_index("variant").p_single, theirs], axis=1).dropna() / 2)
        found[structure] = np.corrcoef(z.T)[0, 1], np.mean(z[:, 0] ** 2) / np.mean(z[:, 1] ** 2)
    assert found[True][0] > 0.95, found
    assert 0.85 < found[True][1] < 1.1, found
    assert found[False][1] > 1.5, found
