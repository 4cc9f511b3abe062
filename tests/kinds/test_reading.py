import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lightning_radfs.cli.main import main
from lightning_radfs.data.kinds import Coder
from lightning_radfs.data.study import QC, Reading, load_study
from lightning_radfs.errors import InputError

NA = np.nan
WIDE = pd.DataFrame(
    {
        "tox_24m": [1, 3, NA, 2, NA],
        "tox_baseline": [0, 1, 0, 2, 0],
        "tox_6m": [0, 1, 1, 3, NA],
        "tox_1y": ["G2", "G1", None, "G1", None],
        "dose": [50, 60, 55, 66, 70],
    },
    list("abcde"),
)
LONG = pd.DataFrame(
    [
        (who, visit.removeprefix("tox_"), row[visit], row["dose"])
        for visit in WIDE.columns[:4]
        for who, row in WIDE.iterrows()
        if pd.notna(row[visit])
    ],
    columns=["id", "visit", "tox", "dose"],
)


def coded(spec, **columns):
    return next(iter(Coder(pd.DataFrame(columns)).code([spec]).values()))


def study_of(table, endpoints, covariates=None, **reading):
    calls = pd.DataFrame({"v1": [0, 1, 2, 1, 0], "v2": [1, 1, 0, 2, 0]}, list("abcde"))
    qc = QC(enabled=False, min_cases=0, min_shared_controls=0)
    return load_study(calls, table, endpoints, covariates, reading=Reading(**reading), qc=qc)


@pytest.mark.parametrize(
    ("spec", "values", "kind"),
    [
        ("y", [0, 1, 2, 3], "graded"),
        ("y", ["none", "mild", "severe"], "graded"),
        ("y", [0.5, 1.7, -3.1], "continuous"),
        ("y", list(range(20, 60)), "continuous"),
        ("y", [0, 1, 1], "binary"),
        ("y>=2", [0, 1, 2, 3], "binary"),
        ("graded(y)", [0, 1, 2], "graded"),
        ("late:Continuous(Y)", [0, 1, 2], "continuous"),
    ],
)
def test_a_columns_kind(spec, values, kind):
    assert coded(spec, y=values).kind == kind


def test_a_threshold_points_to_the_stronger_analysis():
    coder = Coder(pd.DataFrame({"y": [0, 1, 2, 3]}))
    coder.code(["y>=2"])
    assert "graded(y)" in coder.notes[-1]


@pytest.mark.parametrize(
    ("spec", "columns", "cause"),
    [
        ("y", {"y": [1, 2, 3]}, r"graded\(y\)"),
        ("graded(y)", {"y": [2, 2, NA]}, "only one value"),
        ("graded(y)", {"y": np.arange(50) / 7}, r"continuous\(y\)"),
        ("continuous(y)", {"y": [1.5, "<0.1", 2]}, "needs numbers.*<0.1"),
        ("time(t,y)", {"t": [3, -2.5, 1], "y": [1, 0, 0]}, "negative time: -2.5"),
        ("time(t,y)", {"t": [NA, 2, 1], "y": [1, 0, 0]}, "event 'y' but no time"),
        ("time(t,y)", {"t": [4, NA, NA, NA], "y": [1, 0, 0, 0]}, "last follow-up"),
        ("time(t,y)", {"t": [3, 2, 1], "y": [0, 0, 0]}, "no events"),
        ("time(y,t)", {"t": [3.5, 2, 1], "y": [0, 1, 0]}, "Give the time first"),
        ("time(t,y)", {"t": [3, 2, 1], "y": [0, 1, 2]}, r"as in 'time\(t,y==1\)'"),
        ("time(t,y)|t", {"t": [3, 2, 1], "y": [0, 1, 1]}, "'t' cannot be both"),
        ("time(t)", {"t": [3, 2, 1]}, "needs a time and an event"),
        ("worst(y)", {"y": [0, 1, 2]}, "needs visits"),
        ("change(y)", {"y_1": [0, 1], "y_2": [1, 1]}, "baseline"),
        ("worst(y)", {"y_6": [0, 1], "y_2y": [1, 1]}, "unit"),
    ],
)
def test_bad_input_gets_one_line(spec, columns, cause):
    with pytest.raises(InputError, match=cause) as error:
        coded(spec, **columns)
    assert "\n" not in str(error.value)


def test_the_worst_tenth_is_affected_and_some_are_always_left_to_train_on():
    grades = np.repeat([0, 1, 2, 3], [500, 400, 80, 20])
    assert_array_equal(coded("y", y=grades).status, grades >= 2)
    assert coded("time(t,y)", t=np.arange(1, 61), y=np.ones(60)).status.sum() == 48


@pytest.mark.parametrize("table", [WIDE, LONG], ids=["wide", "long"])
def test_visits(table):
    specs = ["w:worst(tox)|baseline(tox)", "c:change(tox)", "o:onset(tox>=2)", "b:worst(tox)>=3"]
    study = study_of(table, specs, ["dose"], visit="visit" if table is LONG else None)
    found = study.phenotypes
    assert list(study.cohort.samples) == list("abcd")
    assert [each.kind for each in found.values()] == ["graded", "continuous", "time", "binary"]
    assert_array_equal(found["w"].values, [2, 3, 1, 3])
    assert_array_equal(found["w"].own["baseline(tox)"], [0, 1, 0, 2])
    assert_array_equal(found["c"].values, [1, 2, 1, 0])
    assert_array_equal(found["o"].values, [[12, 1], [24, 1], [6, 0], [NA, NA]])
    assert_array_equal(found["b"].values, [0, 1, 0, 1])
    assert_array_equal(study.covariates["dose"], [50, 60, 55, 66])


def test_a_long_table_is_not_guessed_at():
    with pytest.raises(InputError, match="reading.visit"):
        study_of(LONG, ["worst(tox)"])
    with pytest.raises(InputError, match="changes between.*worst"):
        study_of(LONG, ["tox>=2"], visit="visit")
    with pytest.raises(InputError, match="two rows"):
        study_of(pd.concat([LONG, LONG[:1]], ignore_index=True), ["worst(tox)"], visit="visit")


def test_the_command_takes_a_time_inside_a_list(tmp_path, capsys):
    main(["simulate", f"--out={tmp_path}", "--groups=[2]", "--kinds=[time,binary]"])
    files = (
        f"--data.genotypes={tmp_path}/dosages.csv",
        f"--data.phenotypes={tmp_path}/phenotypes.csv",
    )
    main(["check", *files, "--data.endpoints", "[time(y1_months,y1),y2]"])
    assert "Endpoint y1: the time in y1_months" in capsys.readouterr().out
