import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lightning_radfs.data.study import load_study

NUMBER = np.arange(300)


@pytest.mark.parametrize(
    ("fid", "expected"),
    [(NUMBER // 3 + 1, NUMBER // 3), (0, NUMBER), (NUMBER % 4 + 1, NUMBER), (NUMBER, NUMBER)],
)
def test_fid_gives_families_only_where_it_groups_people(panel, tmp_path, fid, expected):
    genotypes, sheet = panel
    sheet.assign(FID=fid, IID=sheet.index).to_csv(tmp_path / "p.csv", index=False)
    assert_array_equal(load_study(genotypes, tmp_path / "p.csv", "tox").families, expected)


def test_groups_sex_and_matched_sets_follow_a_subset(panel):
    genotypes, sheet = panel
    sheet = sheet.assign(
        kin=NUMBER // 4, sex=["M", "female", ""] * 100, pair=[f"s{n // 2:03}" for n in NUMBER]
    )
    study = load_study(genotypes, sheet, "tox", ["pair"], group="kin").take(NUMBER[6:])
    assert_array_equal(study.families, NUMBER[6:] // 4)
    assert_array_equal(study.sex, [1, 2, 0] * 98)
    assert_array_equal(study.factors["pair"], NUMBER[6:] // 2)
