import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lightning_radfs import InputError
from lightning_radfs.cli.main import main
from lightning_radfs.data.study import load_study
from lightning_radfs.results.risk import Risk
from lightning_radfs.risk.new_cohort import _level_shares, apply_scores
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.risk.score_file import load_scores, write_scores
from lightning_radfs.risk.scores import fit_score, predict

STORED = Path(__file__).with_name("score_version_1.json")
needs_plink = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not on the PATH")


def write_vcf(path, calls, alleles="G\tA", named=True):
    lines = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *calls.index]),
    ]
    for name, column in calls.items():
        site = f"1\t{name[2:]}00\t{name if named else '.'}\t{alleles}\t.\t.\t.\tGT"
        lines.append("\t".join([site, *column.map({0: "0/0", 1: "0/1", 2: "1/1"})]))
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """A thousand people whose risk has a dose, an additive variant and a pair."""
    folder, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    ids = pd.Index([f"{i:05}" for i in range(1000)], name="id")
    calls = pd.DataFrame(rng.binomial(2, 0.35, (1000, 40)), ids, [f"rs{j + 1}" for j in range(40)])
    sheet = pd.DataFrame({"dose": rng.normal(50, 5, 1000)}, ids)
    sheet["centre"] = rng.choice(["Lyon", "Milan", "Ghent"], 1000)
    log_odds = -5 + 0.1 * (sheet.dose - 50) + 2.5 * calls.rs3 + 4 * (calls.rs7 * calls.rs9 == 1)
    sheet["fibrosis"] = (rng.random(1000) < expit(log_odds)).astype(int)
    sheet.to_csv(folder / "sheet.csv")
    write_vcf(folder / "first.vcf", calls[:500])
    write_vcf(folder / "second.vcf", calls[500:])
    return folder, calls[500:], sheet[500:]


@pytest.fixture(scope="module")
def trained(cohort):
    """The run on the first half."""
    folder = cohort[0]
    data = f"--data.genotypes={folder}/first.vcf", f"--data.phenotypes={folder}/sheet.csv"
    columns = "--data.endpoints=[fibrosis]", "--data.covariates=[dose,centre]"
    main(["fit", *data, *columns, "--trainer.max_epochs=2", f"--out={folder}/run"])
    return folder / "run"


def scored(run, genotypes, out):
    sheet = run.parent / "sheet.csv"
    main(["score", str(run), f"--genotypes={genotypes}", f"--phenotypes={sheet}", f"--out={out}"])
    return pd.read_csv(out, sep="\t", dtype={"sample": str}).set_index("sample").sort_index()


def letters(folder, calls):
    calls[::-1].replace({0: "CC", 1: "C/T", 2: "TT"}).to_csv(folder / "other_strand.csv")
    return folder / "other_strand.csv"


def unnamed(folder, calls):
    return write_vcf(folder / "swapped.vcf", 2 - calls[::-1], "A\tG", named=False)


def plink(folder, calls, *output):
    vcf = write_vcf(folder / "swapped.vcf", 2 - calls, "A\tG")
    command = ["plink2", "--vcf", vcf, *output, "--out", folder / "swapped"]
    subprocess.run(command, check=True, capture_output=True)


def bed(folder, calls):
    plink(folder, calls, "--make-bed")
    return folder / "swapped.bed"


def raw(folder, calls):
    plink(folder, calls, "--export", "A")
    return folder / "swapped.raw"


@pytest.mark.parametrize(
    "save", [letters, unnamed, *(pytest.param(f, marks=needs_plink) for f in (bed, raw))]
)
def test_the_other_half_in_another_format_gets_the_same_predictions(
    cohort, trained, save, tmp_path
):
    folder, calls, sheet = cohort
    plain = scored(trained, folder / "second.vcf", tmp_path / "plain.tsv")
    other = scored(trained, save(tmp_path, calls), tmp_path / "other.tsv")
    pd.testing.assert_frame_equal(plain, other)
    assert list(plain.index) == list(calls.index)
    assert plain.risk.corr(sheet.fibrosis) > 0.6
    assert load_scores(trained)[0].model.itemsets


def test_a_run_shows_no_performance_unless_it_is_cross_validated(trained):
    page = (trained / "report.html").read_text(encoding="utf-8")
    assert "have not been validated" in page
    assert "AUC (95% CI)" not in page
    assert not (trained / "risk_performance.tsv").exists()


@pytest.mark.parametrize("method", ["stepwise", "hiprs", "prsi", "additive"])
def test_a_saved_score_predicts_as_it_did(cohort, method, tmp_path):
    files = cohort[0] / "first.vcf", cohort[0] / "sheet.csv"
    study = load_study(*files, ["fibrosis"], ["dose", "centre"])
    score = fit_score(study, "fibrosis", ["rs9", "rs3", "rs7", "rs20"], Recipe(method))
    write_scores(Risk({"fibrosis": score}), tmp_path)
    table, _ = apply_scores(load_scores(tmp_path), *files)
    np.testing.assert_allclose(table.risk, expit(predict(score, study)))
    assert (tmp_path / "pgs" / "fibrosis.txt").exists() == (method == "additive")


@needs_plink
def test_plink_gets_our_scores_from_the_pgs_catalog_file(cohort, tmp_path):
    study = load_study(cohort[0] / "first.vcf", cohort[0] / "sheet.csv", ["fibrosis"])
    score = fit_score(study, "fibrosis", ["rs3", "rs7", "rs9"], Recipe("additive"))
    score = replace(score, endpoint="../grade>=2\n")
    write_scores(Risk({"": score}, genome_build="GRCh38"), tmp_path)
    lines = (tmp_path / "pgs" / "grade_2.txt").read_text(encoding="utf-8").splitlines()
    header = dict(line[1:].split("=") for line in lines if line[0] == "#" and line[1] != "#")
    assert header.items() >= {"format_version": "2.0", "genome_build": "GRCh38"}.items()
    rows = [line for line in lines if line[0] != "#"]
    assert rows[0] == "rsID\tchr_name\tchr_position\teffect_allele\tother_allele\teffect_weight"
    assert int(header["variants_number"]) == len(rows) - 1 == 3
    (tmp_path / "weights").write_text("\n".join(rows) + "\n")
    columns = 1, 4, 6, "header", "cols=scoresums"
    plink(tmp_path, cohort[1], "--score", tmp_path / "weights", *map(str, columns))
    theirs = pd.read_csv(tmp_path / "swapped.sscore", sep="\t").SCORE1_SUM
    ours = apply_scores([score], cohort[0] / "second.vcf")[0].genetic_score
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_version_1_file_with_gaps_in_the_cohort():
    ids = list("abcde")
    calls = pd.DataFrame(
        {"rs1": ["AG", "AA", "AG", None, "GG"], "rs2": ["CC", None, "CT", None, "TT"]}, ids
    )
    sheet = pd.DataFrame(
        {"dose": [50, 50, 50, 50, None], "centre": ["LYON", "Milan", "Oslo", "Lyon", "Lyon"]}, ids
    )
    table, notes = apply_scores(load_scores(STORED), calls, sheet)
    np.testing.assert_allclose(table.genetic_score, [2.25, 1.0, 0.25, np.nan, 0])
    np.testing.assert_allclose(table.risk, expit([0.75, -1.0, -1.5, np.nan, np.nan]))
    assert table.called.tolist() == [1, 0.5, 1, 0, 1]
    assert any("the average of its levels" in note for note in notes)
    table, notes = apply_scores(load_scores(STORED), calls)
    assert table.risk.isna().all()
    assert any("--phenotypes" in note for note in notes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "format version 3: upgrade"),
        ("lightning_radfs risk score", "other", "is not a risk_score.json"),
        ("]\n}", "", "damaged"),
        ('"weight": 0.25', '"weight": null', "damaged"),
        ('"rs2": [2]', '"rs2": [3]', "damaged"),
        ('"rs2": [2]', '"rs5": [2]', "damaged"),
    ],
)
def test_a_bad_score_file_is_refused(old, new, message, tmp_path):
    (tmp_path / "risk_score.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_scores(tmp_path)


def test_a_cohort_without_the_variants_is_refused(cohort, trained):
    with pytest.raises(InputError, match="Only 1 of the"):
        apply_scores(load_scores(trained), cohort[1][["rs3", "rs40"]])


def test_the_command_needs_no_torch_and_overwrites_nothing(cohort, trained, tmp_path):
    out = tmp_path / "scores.tsv"
    arguments = ["score", trained, "--genotypes", cohort[0] / "second.vcf", "--out", out]
    command = [sys.executable, "-X", "importtime", "-m", "lightning_radfs", *arguments]
    assert (
        " torch" not in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    )
    out.write_text("mine")
    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode
    assert "exists already" in again.stderr
    assert out.read_text() == "mine"


@pytest.mark.parametrize("factor", [100, 2.2, 0.01])
def test_a_covariate_in_other_units_is_named(cohort, trained, factor):
    folder, _, sheet = cohort
    with pytest.raises(InputError, match="'dose' has a median of .* it was 49.88"):
        apply_scores(
            load_scores(trained), folder / "second.vcf", sheet.assign(dose=sheet.dose * factor)
        )


def test_sex_in_another_coding_is_named():
    with pytest.raises(InputError, match="'sex' holds '1', but male or female"):
        _level_shares(pd.Series([1, 2, 1], name="sex"), ["male", "female"])


def test_a_file_without_scales_shows_other_units_by_its_risks():
    calls = pd.DataFrame({"rs1": ["AG", "AA"], "rs2": ["CC", "CT"]}, ["a", "b"])
    sheet = pd.DataFrame({"dose": [5000, 5600], "centre": "Lyon"}, ["a", "b"])
    with pytest.raises(InputError, match="'dose' has a median of 5300.* risk of 1"):
        apply_scores(load_scores(STORED), calls, sheet)


@pytest.mark.parametrize(
    ("changes", "build", "rows"),
    [
        ({"chrom": ["23", "chrM"]}, "NR", ["rs1 X 100 A G", "rs2 MT 200 C T"]),
        ({"variant": ["rs1:A", "1:200"]}, "NR", ["rs1 1 100 A G", ". 1 200 C T"]),
        ({"variant": ["a", "b"], "other_allele": "*"}, "GRCh38", ["1 100 A", "1 200 C"]),
        ({"chrom": "scaffold_7", "effect_allele": ["a", "c"]}, "NR", ["rs1 A G", "rs2 C T"]),
        ({"variant": ["a", "b"]}, "NR", None),
        ({"effect_allele": ["I", "C"]}, "GRCh38", None),
    ],
)
def test_a_pgs_file_keeps_the_catalogs_rules_or_is_not_written(changes, build, rows, tmp_path):
    score = load_scores(STORED)[0]
    model = replace(score.model, itemsets=[], itemset_weights=np.zeros(0))
    score = replace(score, model=model, variants=score.variants.assign(**changes))
    write_scores(Risk({"fibrosis": score}, genome_build=build), tmp_path)
    path = tmp_path / "pgs" / "fibrosis.txt"
    assert path.exists() == bool(rows)
    if rows:
        assert [" ".join(line.split()[:-1]) for line in path.read_text().splitlines()[-2:]] == rows
