from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_radfs.stats.susie import susie

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("locus", range(6))
def test_credible_sets_are_those_of_susie_r(locus):
    both = pd.read_csv(FOLDER / "susie_scores.csv").join(pd.read_csv(FOLDER / "susie.csv"))
    given = both[both.locus == locus]
    place = given.place.to_numpy()
    ours = susie(given.z.to_numpy(), np.exp(-np.abs(place - place[:, None])))
    theirs = [tuple(rows) for k, rows in given.groupby("set").indices.items() if k]
    assert sorted(tuple(sorted(rows)) for rows in ours.sets) == sorted(theirs)
    np.testing.assert_allclose(ours.pip, given.pip, atol=0.03)


def test_perfect_proxies_share_a_set():
    found = susie(np.full(30, 8.0), np.ones((30, 30)))
    assert [len(rows) for rows in found.sets] == [30]
