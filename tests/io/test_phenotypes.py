import numpy as np
import pandas as pd
import pytest

from lightning_radfs.data.coding import find_endpoints, require_cases
from lightning_radfs.data.covariates import code_covariates
from lightning_radfs.data.kinds import Coder, statuses
from lightning_radfs.data.reading import Reading
from lightning_radfs.errors import InputError


def code_endpoints(table, specs, reading=Reading()):  # noqa: B008
    coder = Coder(table, reading)
    return statuses(coder.code(specs), table.index), coder.notes


def coded(values, spec="tox", **options):
    table, notes = code_endpoints(pd.DataFrame({"tox": values}), [spec], Reading(**options))
    require_cases(table, 1)
    return table, notes


@pytest.mark.parametrize(
    ("values", "spec", "stated"),
    [
        ([1, 0, None], "tox", "1 is a case"),
        (["Yes", "NO", ""], "tox", "yes is a case"),
        ([True, False, None], "tox", "true is a case"),
        (["TRUE", "false", "n/a"], "TOX", "true is a case"),
        (["Case", "control ", "unknown"], "tox", "case is a case"),
        (["Tumor", "normal", None], "tox", "tumor is a case"),
        ([2, 1, -9], "tox", "PLINK"),
        ([2, 1, 0], "plink(tox)", "PLINK"),
        ([2, 1, -9], "tox>=2", "tox >= 2"),
        (["Grade 3", "none", None], "tox >= 2", "tox >= 2"),
        ([0.31, -0.3, None], "tox>=0.301", "0.301"),
        (["Albino", "black", None], "tox==albino", "albino"),
    ],
)
def test_codings(values, spec, stated):
    endpoints, notes = coded(values, spec)
    np.testing.assert_array_equal(endpoints["tox"], [1, 0, np.nan])
    assert stated in notes[-1]


@pytest.mark.parametrize(
    ("values", "spec", "cause"),
    [
        ([0, 1, 2], "tox", r"PLINK.*'plink\(tox\)'.*grades.*'tox>=2'"),
        ([0, 3, 5], "tox", "threshold"),
        (["yes", "no", "maybe"], "tox", "'maybe'"),
        ([0, 1, "2-3"], "tox>=2", "'2-3'"),
        (["a", "b"], "tox==c", "never 'c'"),
        ([0, 0, None], "tox", "'tox' has 0 cases and 2 non-cases"),
        ([0, 1], "toxx", "Did you mean 'tox'"),
    ],
)
def test_an_unclear_endpoint_is_refused(values, spec, cause):
    with pytest.raises(InputError, match=cause):
        coded(values, spec)


def test_names_of_endpoints_from_one_column():
    table = pd.DataFrame({"tox": [0, 1, 2, 3]})
    endpoints, _ = code_endpoints(table, ["tox>=1", "tox>=2", "severe:tox>=3"])
    assert endpoints.sum().to_dict() == {"tox>=1": 3, "tox>=2": 2, "severe": 1}


def test_unnamed_endpoints_are_the_case_control_columns():
    table = pd.DataFrame({"a": [0, 1, 0], "sex": [1, 2, 1], "age": [40, 50, 61], "b": [0, 1, 2]})
    endpoints, notes = find_endpoints(table, Reading(), min_cases=1)
    assert list(endpoints) == ["a"]
    assert any("Not analysed: Endpoint 'b' holds 0/1/2" in note for note in notes)


def test_covariates_are_dummy_coded_and_of_full_rank():
    dose = np.random.default_rng(0).normal(60, 5, 90)
    table = pd.DataFrame(
        {
            "dose": dose,
            "cgy": 100 * dose + 1,
            "centre": ["A", "a ", "B", "C", "B", "a"] * 15,
            "code": [1, 1, 2, 3, 2, 1] * 15,
            "arm": "x",
        }
    )
    coded = code_covariates(table)
    design, notes = coded.columns, coded.notes
    assert list(design) == ["dose", "centre=b", "centre=c"]
    np.testing.assert_array_equal(design["dose"], dose)
    assert design["centre=b"].sum() == 30
    assert "cgy, code, arm" in notes[-1]


def test_a_slip_in_a_numeric_covariate_does_not_turn_it_into_levels():
    with pytest.raises(InputError, match="mostly numbers.*'6o'"):
        code_covariates(pd.DataFrame({"age": [*range(40, 60)] * 9 + ["6o"]}))
