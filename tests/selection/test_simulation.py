import numpy as np
import pandas as pd
import pytest

from lightning_radfs import InputError, simulate
from lightning_radfs.cli.simulate import main


def test_cohort_has_the_requested_structure():
    cohort = simulate(20_000, 40, 2000, (3, 2), (0.8, 0.7), 5, 0.6)
    y = cohort.phenotypes
    assert y.any(axis=1).sum() == 2000
    assert y.corr().loc["y1", ["y2", "y3", "y4"]].tolist() == pytest.approx([0.8, 0.8, 0], abs=0.04)
    assert y.corr().loc["y4", "y5"] == pytest.approx(0.7, abs=0.04)
    whole = cohort.genotypes[cohort.informative["y4"]].all(axis=1)
    assert whole[y.y4 == 1].mean() == pytest.approx(0.6, abs=0.01)
    assert cohort.redundant["y4"] == cohort.informative["y5"]
    assert cohort.genotypes[~y.any(axis=1)].to_numpy().mean() == pytest.approx(0.1, abs=0.005)
    assert cohort.dosages.stack().between(0, 1).all()
    assert np.abs(cohort.dosages - cohort.genotypes).to_numpy().mean() == pytest.approx(0.15, 0.02)


def test_command_writes_the_function_s_cohort_and_never_overwrites(tmp_path):
    arguments = ["--out", str(tmp_path), "--people", "80", "--cases", "20", "--groups", "[2]"]
    main(arguments)
    written = pd.read_csv(tmp_path / "dosages.csv", index_col="id")
    pd.testing.assert_frame_equal(written, simulate(80, cases=20, groups=[2]).dosages)
    with pytest.raises(InputError, match="exists already"):
        main(arguments)


@pytest.mark.parametrize(
    "options", [{"cases": 0}, {"pattern_length": 101}, {"noise": -1}, {"co_occurrence": [0.5, 0.5]}]
)
def test_impossible_requests_are_refused(options):
    with pytest.raises(InputError):
        simulate(**options)
