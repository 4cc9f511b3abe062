"""Tables as clinics keep them: each is read rightly, or refused with the option that settles it."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lightning_radfs.data.study import QC, Reading, load_study
from lightning_radfs.errors import InputError

N = np.arange(60)
IDS = [f"P{n:03}" for n in N]
Y = (N % 4 == 0) * 1
AGE = 40.5 + N * 7 % 41
CALLS = np.random.default_rng(0).binomial(2, 0.4, (60, 8))


@pytest.fixture
def load(tmp_path):
    """Columns, a table's text or a path, joined to genotypes with these IDs."""

    def load(table, endpoints="y", covariates=None, ids=IDS, **options):
        path = tmp_path / "p.txt"
        if isinstance(table, dict):
            pd.DataFrame({"id": IDS, "y": Y} | table).dropna(axis=1, how="all").to_csv(
                path, index=False
            )
        elif isinstance(table, str):
            path.write_text(table)
        else:
            path = table
        genotypes = pd.DataFrame(CALLS, pd.Index(ids, object)).add_prefix("rs")
        qc = QC(enabled=False)
        return load_study(genotypes, path, endpoints, covariates, None, Reading(**options), qc)

    return load


def first(values, *cells):
    return [*cells, *values[len(cells) :]]


def test_a_row_counter_is_never_the_id(load):
    numbers, order = [str(n + 1) for n in N], np.random.default_rng(1).permutation(60)
    table = {"id": None, "No": N + 1, "patient": order + 1, "y": Y[order]}
    assert_array_equal(load(table, ids=numbers).endpoints["y"], Y)
    table["id"] = table.pop("No")
    with pytest.raises(InputError, match="'id'.*'patient'.*joins differ.*id_column"):
        load(table, ids=numbers)
    assert_array_equal(load(table, ids=numbers, id_column="patient").endpoints["y"], Y)
    with pytest.raises(InputError, match="'No'.*'id'.*id_column"):
        load({"No": N + 1}, ids=numbers)


@pytest.mark.parametrize(
    ("genotyped", "written"),
    [
        ("P{:03}", "p{:03}"),
        ("{:03}", "{}"),
        ("{}", "{}.0"),
        ("1{:05}", "1.{:05}e+05"),
        ("P{0}_P{0}", "P{0}"),
        ("0_P{}", "P{}"),
    ],
)
def test_respelled_ids_are_joined(load, genotyped, written):
    table = {"id": [written.format(n) for n in N[::-1]], "y": Y[::-1]}
    study = load(table, ids=[genotyped.format(n) for n in N])
    assert_array_equal(study.endpoints["y"], Y)
    assert any("joined one to one" in note for note in study.notes)


def test_a_near_match_that_is_not_one_to_one_is_named(load):
    with pytest.raises(InputError, match="'7'.*could be '007', '07'"):
        load({"id": first(IDS, "7")}, ids=first(IDS, "007", "07"))


def test_large_losses_are_refused(load):
    renamed = {"id": first(IDS, *(f"X{n}" for n in range(20)))}
    with pytest.raises(InputError, match="20 of 60 people are lost in the join.*'X0'.*'P000'"):
        load(renamed)
    assert len(load(renamed, max_lost=0.5).endpoints) == 40
    with pytest.raises(InputError, match="'bmi' is missing for 30 of 60"):
        load({"bmi": np.where(N % 2, np.nan, AGE)}, covariates="bmi")


@pytest.mark.parametrize("code", [9, 99, 999, 88, -1, -3])
def test_a_numeric_code_is_never_a_grade(load, code):
    table = {"g": first(N % 4, code, code)}
    with pytest.raises(InputError, match=rf"'g' holds {code} for 2 .*missing .*real"):
        load(table, "g>=2")
    for missing in ([code], {"g": [code]}):
        assert_array_equal(load(table, "g>=2", missing=missing).endpoints["g"], N[2:] % 4 >= 2)
    assert load(table, "g>=2", real=["g"]).endpoints["g"].iloc[0] == (code > 0)


def test_a_code_beside_spelled_grades(load):
    with pytest.raises(InputError, match="holds 99"):
        load({"g": first(["G0", "G1", "G2"] * 20, 99)}, "g>=2")


def test_codes_among_ages(load):
    with pytest.raises(InputError, match="'age' holds 999"):
        load({"age": first(AGE, 999)}, covariates="age")
    assert_allclose(load({"age": first(AGE, -999, -9)}, "y", "age").covariates["age"], AGE[2:])
    assert len(load({"age": first(AGE, 99)}, "y", "age").endpoints) == 60
    assert len(load({"change": N % 19 - 9}, "change>0").endpoints) == 60
    assert len(load({"SEX": first(N % 2 + 1, 0, 0, 0)}, "y", "SEX").endpoints) == 57
    with pytest.raises(InputError, match="Did you mean 'age'"):
        load({"age": AGE}, missing={"agee": [1]})


@pytest.mark.parametrize(
    "grades",
    [
        ["0 - None", "1 - Mild", "2 - Moderate", "3 - Severe"],
        ["0 = 0", "1 = 1+", "2 = 2+", "3 = 3+"],
        ["G0", "G1", "g2", "Grade 3"],
        ["0", "I", "II", "III"],
        ["none", "Mild", "moderate", "severe"],
    ],
)
def test_words_for_grades_and_for_unknown(load, grades):
    cells = first(grades * 15, "not done", "#NULL!", "Not evaluable", "NE", "9 - Unknown")
    assert_array_equal(load({"g": cells}, "g>=2").endpoints["g"], N[5:] % 4 >= 2)


def test_unequal_lists_the_levels_that_it_counts(load):
    study = load({"r": ["complete", "partial", "stable", "not evaluable"] * 15}, "r!=complete")
    assert study.endpoints["r"].value_counts().to_dict() == {1: 30, 0: 15}
    assert any("cases: partial, stable; non-cases: complete" in note for note in study.notes)


def test_a_dash_may_be_grade_zero(load):
    table = {"g": ["-", 1, 2, 3] * 15}
    with pytest.raises(InputError, match="dash for 15.*missing.*values"):
        load(table, "g>=2")
    assert len(load(table, "g>=2", missing=["-"]).endpoints) == 45
    assert_array_equal(load(table, "g>=2", values={"g": {"-": 0}}).endpoints["g"], N % 4 >= 2)
    assert_array_equal(load({"y": np.where(Y, "+", "-")}).endpoints["y"], Y)


def test_one_and_two_outside_a_plink_file(load):
    with pytest.raises(InputError, match="'y==1'.*'y==2'"):
        load({"y": 2 - Y})
    assert_array_equal(load({"y": 2 - Y}, "y==1").endpoints["y"], Y)
    assert_array_equal(load({"y": 1 + Y}).endpoints["y"], Y)
    assert_array_equal(load({"id": None, "IID": IDS, "y": 2 - Y}).endpoints["y"], 1 - Y)


def test_covariate_types_come_from_the_values(load):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(N * N % 97, "D")
    table = {
        "platelets": 150 + N * N % 53,
        "start": days.strftime("%d/%m/%Y"),
        "sex": ["M", "Male", "f", "Female", "m"] * 12,
        "unit": N % 3 + 1,
    }
    study = load(table, "y", list(table))
    assert study.levels == {"sex": ["male", "female"], "unit": ["1", "2", "3"]}
    assert_array_equal(study.covariates["platelets"], table["platelets"])
    assert_array_equal(study.covariates["start"], 18262 + N * N % 97)
    assert list(load(table, "y", "unit", numbers=["unit"]).covariates) == ["unit"]


def test_covariates_that_could_be_either(load):
    codes = {"origin": first(N * N % 29 % 15 + 1, *range(1, 16))}
    with pytest.raises(InputError, match=r"levels '\[origin\]'.*numbers '\[origin\]'"):
        load(codes, "y", "origin")
    assert load(codes, "y", "origin", levels=["origin"]).factors["origin"].nunique() == 15
    with pytest.raises(InputError, match="mostly numbers.*'refused'"):
        load({"dose": first([50, 60, 66] * 20, "refused")}, "y", "dose")
    with pytest.raises(InputError, match="which part is the day"):
        load({"on": [f"{n % 12 + 1}/{n % 5 + 1}/2020" for n in N]}, "y", "on")


@pytest.mark.parametrize("sets", [N // 2 + 1, np.array(IDS)[N // 4 * 4], N // 4 * 4 + 1000])
def test_matched_sets_are_levels_that_name_nobody(load, sets):
    study = load({"with": sets}, "y", "with")
    assert_array_equal(pd.factorize(study.factors["with"])[0], pd.factorize(sets)[0])
    assert "P0" not in str([study.notes, study.levels, list(study.covariates), study.options])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, values in sheets.items():
        sheet = book.create_sheet(name)
        for row in [("id", "y"), *zip(IDS, values, strict=True)]:
            sheet.append(row)
    return book, path / "p.xlsx"


def test_two_sheets_with_data(load, tmp_path):
    book, path = workbook(tmp_path, old=(1 - Y).tolist(), final=Y.tolist())
    book.save(path)
    with pytest.raises(InputError, match="'old', 'final'.*reading.sheet"):
        load(path)
    assert_array_equal(load(path, sheet="final").endpoints["y"], Y)


def test_formulas_and_far_cells(load, tmp_path):
    book, path = workbook(tmp_path, data=Y.tolist())
    book["data"]["XFD1"].number_format = book["data"]["A1048576"].number_format = "0.0"
    book.save(path)
    assert_array_equal(load(path).endpoints["y"], Y)
    book["data"]["B3"] = "=1-1"
    book.save(path)
    with pytest.raises(InputError, match="no saved value .'B3'"):
        load(path)
    book["data"]["XFD1048576"] = "x"
    book.save(path)
    with pytest.raises(InputError, match="reaches column XFD"):
        load(path)


@pytest.mark.parametrize("ending", ["sav", "dta", "xpt"])
def test_statistical_packages(load, tmp_path, ending):
    table, path = pd.DataFrame({"id": IDS, "y": Y, "age": AGE}), tmp_path / f"p.{ending}"
    if ending == "xpt":
        pyreadstat.write_xport(table, str(path))
    else:
        labels = {"y": {1: "Yes", 2: "No"}}
        write = getattr(pyreadstat, f"write_{ending}")
        write(table.assign(y=2 - Y), str(path), variable_value_labels=labels)
    study = load(path, "y", "age")
    assert_array_equal(study.endpoints["y"], Y)
    assert_allclose(study.covariates["age"], AGE)


@pytest.mark.parametrize("line", ["{0} {0} {1}", "F {0}\t{1}", "0\t{0}\t{1}", "{0},{1}"])
def test_a_table_without_a_header_loses_nobody(load, write, line):
    text = "".join(line.format(*row) + "\n" for row in zip(IDS, Y + 1, strict=True))
    pcs = write("".join(f"{p} {p} {a}\n" for p, a in zip(IDS, AGE, strict=True)), "g.eigenvec")
    study = load(text, None, str(pcs))
    assert_array_equal(study.endpoints["PHENO1"], Y)
    assert_allclose(study.covariates[["PC1"]], AGE[:, None])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_encodings(load, write, encoding):
    table = pd.DataFrame({"id": IDS, "y": Y, "größe": ["Zürich", "Århus", "Zürich"] * 20})
    study = load(write(table.to_csv(index=False).encode(encoding)), "y", "größe")
    assert study.levels == {"größe": ["zürich", "århus"]}


def test_keep_and_remove(load, write):
    keep = write("".join(f"{IDS[0]} {person}\n" for person in IDS[10:]), "keep.txt")
    study = load({}, keep=str(keep), remove=["P011"])
    assert list(study.endpoints.index) == [IDS[10], *IDS[12:]]
    assert study.exclusions["reason"].value_counts().tolist() == [10, 1]
    assert "P011" not in str(study.options)
    with pytest.raises(InputError, match="No ID in"):
        load({}, remove=["nobody"])


def test_a_row_for_each_visit_is_named(load):
    with pytest.raises(InputError, match="row for each visit: 120 rows for 60 people.*'month'"):
        load({"id": IDS * 2, "y": [*Y, *Y], "month": [6] * 60 + [12] * 60})


def test_labels_among_variants():
    genotypes = pd.DataFrame(CALLS, IDS).add_prefix("rs").assign(grade2=Y, oedema_24m=Y)
    study = load_study(genotypes, Y)
    assert len(study.cohort.variants) == 8
    assert any("'grade2', 'oedema_24m'" in note for note in study.notes)
    genotypes["APOE4"] = CALLS[::-1, 0]
    with pytest.raises(InputError, match="'APOE4'.*ignore.*features"):
        load_study(genotypes, Y)
    assert len(load_study(genotypes, Y, reading=Reading(features=["APOE4"])).cohort.variants) == 9


def test_recode_ad(write):
    rows = "".join(f"f {p} 0 0 1 1 {n % 3} {n % 3 % 2}\n" for n, p in enumerate(IDS))
    study = load_study(write("FID IID PAT MAT SEX PHENOTYPE rs1_A rs1_HET\n" + rows, "g.raw"))
    assert_array_equal(study.cohort.dosages(), [N % 3])


def test_frames_are_joined_on_their_id_column():
    genotypes = pd.DataFrame(CALLS).add_prefix("rs").assign(code=IDS)
    study = load_study(genotypes, pd.DataFrame({"y": Y[::-1], "code": IDS[::-1]}), "y")
    assert study.endpoints["y"].to_dict() == dict(zip(IDS, Y, strict=True))
