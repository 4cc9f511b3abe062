"""Tables as clinics keep them: each is read rightly, or refused with the option that settles it."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lightning_radfs.data.study import QC, Reading, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.expression import read_expression
from lightning_radfs.io.genotypes.samples import read_fam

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


def test_an_integer_index_is_not_passed_over_for_any_column():
    genotypes, order = pd.DataFrame(CALLS), np.random.default_rng(1).permutation(60)
    with pytest.raises(InputError, match="'rank'.*'the index'.*joins differ"):
        load_study(genotypes, pd.DataFrame({"y": Y, "rank": order}), "y")
    study = load_study(genotypes, pd.DataFrame({"y": Y[order], "patient": order}), "y")
    assert_array_equal(study.endpoints["y"], Y)


def test_a_counter_beside_other_numbers_is_a_question(load):
    numbers, order = [str(n + 1) for n in N], np.random.default_rng(1).permutation(60)
    for table in ({"No": N + 1, "MRN": order + 70000}, {"No": order + 1, "days": order[::-1] + 1}):
        with pytest.raises(InputError, match="joins differ"):
            load({"id": None} | table, ids=numbers)


@pytest.mark.parametrize("form", ["\u200b{}", "'{}", '="{}"'])
def test_marks_round_an_id(load, form):
    assert_array_equal(load({"id": [form.format(name) for name in IDS]}).endpoints["y"], Y)


@pytest.mark.parametrize("foot", [",15,\n", "Total,15,\nMean,0.25,\n"])
def test_totals_below_and_semicolons_in_notes(load, foot):
    rows = "".join(f"{person},{y},cisplatin; RT\n" for person, y in zip(IDS, Y, strict=True))
    study = load("id,y,note\n" + rows + foot)
    assert_array_equal(study.endpoints["y"], Y)
    assert study.exclusions.empty
    with pytest.raises(InputError, match="Person 61 .* no ID"):
        load("id,y,note\n" + rows + ",1,\n")


@pytest.mark.parametrize("code", [66, 1000, 99999999])
def test_any_far_value_among_grades_or_shared_among_ages(load, code):
    with pytest.raises(InputError, match=f"holds {code} for 1 "):
        load({"g": first(N % 4, code)}, "g>=2")
    with pytest.raises(InputError, match=f"holds {code * 10 + 9} for 3 "):
        load({"age": first(AGE, *[code * 10 + 9] * 3)}, "y", "age")


def test_a_pile_of_nines_within_the_range(load):
    with pytest.raises(InputError, match="holds 999 for 6"):
        load({"days": first(N * 31 + 5, *[999] * 6)}, "y", "days")


@pytest.mark.parametrize(
    ("values", "terms"),
    [
        (first(AGE, 612), 1),
        (first(40 + N * 8 % 35, 99), 1),
        (np.random.default_rng(0).integers(0, 19, 60), 1),
        ([60, 77] * 30, 1),
        ([3, 5, 8] * 20, 2),
        ([-1, 0, 1] * 20, 2),
        (N % 5 - 2, 4),
        (first(N * 86400, -604800), 1),
        (["60 Gy", "66Gy", "66 Gy"] * 20, 1),
        (["M", "male", "F", "Female", "U"] * 12, 2),
        (["yes", "N", "1", "0", "Y"] * 12, 1),
    ],
)
def test_ordinary_covariates_raise_no_question(load, values, terms):
    assert load({"age": values}, "y", "age").covariates.shape == (60, terms)


def test_units_and_exported_dates(load):
    days = (pd.Timestamp("2020-01-01") + pd.to_timedelta(N, "D")).strftime("%d%b%Y")
    study = load({"v20": [f"{age}%" for age in AGE], "on": days}, "y", ["v20", "on"])
    assert_allclose(study.covariates, np.c_[AGE, 18262 + N])
    with pytest.raises(InputError, match="'6 months'"):
        load({"age": first(AGE, "6 months")}, "y", "age")


@pytest.mark.parametrize("words", [("0, No", "1, Yes"), ("Unchecked", "Checked")])
def test_redcap_labels(load, words):
    assert_array_equal(load({"y": np.take(words, Y)}).endpoints["y"], Y)


def test_yaml_turns_no_into_false(load):
    study = load({"g": ["no", 1, 2, 3] * 15}, "g>=2", values={"g": {False: 0}})
    assert_array_equal(study.endpoints["g"], N % 4 >= 2)


def test_the_levels_of_an_endpoint_name_nobody(load):
    study = load({"r": np.where(Y, "twin of P003", "good")}, "r!=good")
    assert "Endpoint r: a case has r != good." in study.notes


def test_a_bare_endpoint_is_saved_with_its_coding(load):
    specs = ["y", "two", "g", "x"]
    study = load({"two": Y + 1, "g": N // 3 % 4, "x": AGE}, specs)
    assert study.options["endpoints"] == ["y", "two==2", "graded(g)", "continuous(x)"]
    again = load({"two": Y + 1, "g": N // 3 % 4, "x": AGE}, study.options["endpoints"])
    pd.testing.assert_frame_equal(again.endpoints, study.endpoints)


def test_words_among_numbered_variants():
    def names(**more):
        genotypes = pd.DataFrame(CALLS[:, 1:], IDS).add_prefix("v").assign(**more)
        return list(load_study(genotypes, Y).cohort.variants["variant"][7:])

    assert names(causal=CALLS[:, 0]) == ["causal"]
    for label in ({"oedema": Y}, {"grade": N % 3}):
        with pytest.raises(InputError, match="ignore.*features"):
            names(**label)
    calls = pd.DataFrame(np.tile(CALLS, (2, 1))).add_prefix("v").assign(male=np.arange(120) % 2)
    assert len(load_study(calls, np.tile(Y, 2), qc=QC(enabled=False)).cohort.variants) == 8


@pytest.mark.parametrize("name", ["HLA-B*57:01", "CYP2D6*4", "BRAF_V600E", "kgp123"])
def test_clinical_variant_names_among_rs_numbers(name):
    genotypes = pd.DataFrame(CALLS, IDS).add_prefix("rs").rename(columns={"rs0": name})
    assert load_study(genotypes, Y).cohort.variants["variant"][0] == name


def test_words_and_labels_among_features(write):
    values = np.random.default_rng(0).normal(8, 1, (60, 14))
    numbered, symbols = [f"g{n}" for n in range(12)], [f"{a}{a}1" for a in "ABCDEFGHIJKL"]
    for names in ([*numbered, "causal", "bmi"], [*symbols, "Sep-02", "ferritin"]):
        assert list(read_expression(pd.DataFrame(values, IDS, names)).values) == names[:-1]
    table = pd.DataFrame(values[:, :12].T, symbols, IDS).assign(log2FC=1.5)
    header, rows = table.to_csv().split("\n", 1)
    read = read_expression(write(f"{header}\narm{',a,b' * 30},\n{rows}"), "rows")
    assert list(read.values.index) == IDS
    assert list(read.annotations["arm"][:2]) == ["a", "b"]


@pytest.mark.parametrize("ending", ["xls", "ods", "sas7bdat"])
def test_files_that_other_programs_wrote(load, ending):
    study = load(Path(__file__).parent / "saved" / f"phenotypes.{ending}", "y", "age")
    assert_array_equal(study.endpoints["y"], Y[1:])
    assert_allclose(study.covariates["age"], AGE[1:])


@pytest.mark.parametrize(
    "text",
    [
        "# withdrawn\nP001 # twin of P009\nP002\n",
        "P001 duplicate\nP002\n",
        "id,reason\nP001,same as P009\nP002,\n",
        "F1,P001\nF2,P002\n",
        "#FID IID\nP009 P001\nP009 P002\n",
    ],
)
def test_a_remove_list_loses_no_line(load, write, text):
    study = load({}, remove=str(write(text, "remove.txt")))
    assert study.exclusions["id"].tolist() == ["P001", "P002"]


@pytest.mark.parametrize("text", ["P001,P002,P003", "P001 P002 P003", "P001\nP002 P003"])
def test_several_people_on_a_line_of_a_list(load, write, text):
    with pytest.raises(InputError, match="several people on one line"):
        load({}, remove=str(write(text, "remove.txt")))
    assert len(load({}, remove=[]).endpoints) == 60


def test_labelled_codes_follow_their_labels(load):
    for no, yes in (("2 = No toxicity", "1 = Toxicity"), ("1 = Not seen", "0 = Seen")):
        assert_array_equal(load({"y": np.where(Y, no, yes)}).endpoints["y"], 1 - Y)
    with pytest.raises(InputError, match="Name the cases' code"):
        load({"y": np.where(Y, "2 = Early", "1 = Late")})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_fam_saved_by_excel(write, encoding):
    path = write("F\tZoë\t0\t0\t2\t1\r\nF\tP2\t0\t0\t1\t2\r\n".encode(encoding), "g.fam")
    assert read_fam(path)["SEX"].to_dict() == {"Zoë": 2, "P2": 1}
