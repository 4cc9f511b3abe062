import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lightning_radfs.cli import check
from lightning_radfs.data.study import load_study
from lightning_radfs.errors import InputError


def test_people_are_joined_on_id_and_each_loss_is_listed(panel, tmp_path):
    genotypes, sheet = panel
    sheet.loc["stranger"] = 1
    sheet["dose"] = np.linspace(50, 70, 301)
    sheet.loc["P002", "tox"] = sheet.loc["P003", "dose"] = np.nan
    shuffled = sheet.drop("P001").sample(frac=1, random_state=0)
    shuffled.reset_index(names="code").to_csv(tmp_path / "sheet.csv")
    study = load_study(genotypes, tmp_path / "sheet.csv", ["tox"], ["dose"])
    people = study.cohort.samples
    assert_array_equal(study.cohort.dosages().T, genotypes.loc[people])
    assert_array_equal(study.endpoints["tox"], sheet.loc[people, "tox"])
    np.testing.assert_allclose(study.covariates["dose"], sheet.loc[people, "dose"])
    assert study.exclusions.set_index("id")["reason"].to_dict() == {
        "P001": "not in the phenotypes",
        "stranger": "not in the genotypes",
        "P002": "no known endpoint",
        "P003": "missing covariate",
    }
    assert not any("P00" in note for note in study.notes)


def test_an_unknown_endpoint_is_never_a_control(panel):
    genotypes, sheet = panel
    sheet["other"] = (np.arange(300) % 7 == 0) * 1.0
    sheet.loc[["P001", "P005"], "other"] = np.nan
    study = load_study(genotypes, sheet)
    assert study.endpoints["other"].isna().sum() == 2
    assert list(study.shared_controls[[1, 2, 5, 7]]) == [True, True, False, False]


def test_every_way_to_give_phenotypes(panel, tmp_path):
    genotypes, sheet = panel
    expected, numbered = sheet["tox"].to_numpy(), np.arange(300)[::-1] * 3
    genotypes.join(sheet).to_csv(tmp_path / "both.tsv", sep="\t", index=False)
    for arguments in [
        (genotypes, sheet["tox"][::-1]),
        (genotypes, expected),
        (genotypes.to_numpy(), sheet),
        (genotypes.to_numpy(), list(expected)),
        (genotypes.set_axis(numbered), sheet.set_axis(numbered).sort_index()),
        (genotypes.reset_index(names="id"), sheet[::-1].reset_index(names="id")),
        (genotypes.join(sheet), None, "tox"),
        (genotypes.join(sheet), sheet),
        (tmp_path / "both.tsv", None, ["tox"]),
    ]:
        study = load_study(*arguments)
        assert_array_equal(study.endpoints.iloc[:, 0], expected)
        assert_array_equal(study.cohort.dosages().T, genotypes)


def test_one_table_given_as_both(panel):
    both = panel[0].iloc[:, :20].join(panel[1])
    assert load_study(both, both, ["tox"]).cohort.codes.shape == (20, 300)


def test_no_phenotypes(panel):
    study = load_study(panel[0])
    assert study.endpoints.shape == study.covariates.shape == (300, 0)
    assert study.shared_controls.all()


def test_joins_that_cannot_be_trusted_are_refused(panel, tmp_path):
    genotypes, sheet = panel
    counted = sheet.reset_index(drop=True)
    sheet.assign(dose=1.5).to_csv(tmp_path / "no_ids.csv", index=False)
    for arguments, cause in [
        ((genotypes, sheet.rename(lambda p: p + "x")), "'P000x'.*'P000'"),
        ((genotypes, pd.concat([sheet, sheet[:1]])), "repeated.*'P000'"),
        ((genotypes, tmp_path / "no_ids.csv"), "never joined by position"),
        ((genotypes.to_numpy(), counted[::-1]), "has no IDs"),
        ((genotypes.reset_index(drop=True), counted.rename(lambda n: n + 1)), "from 0"),
        ((genotypes, sheet, ["tox"], ["tox"]), "both an endpoint and a covariate"),
        ((genotypes[:15], sheet), "'tox' has 3 cases and 12 non-cases"),
        ((genotypes, sheet.assign(other=1 - sheet["tox"])), "Only 0 of 300.*tox 60, other 240"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_study(*arguments)


def test_a_centre_with_cases_only_and_a_covariate_table(panel):
    genotypes, sheet = panel
    centres = pd.DataFrame({"centre": np.where(np.arange(300) % 20, "a", "b")}, sheet.index)
    study = load_study(genotypes, sheet, covariates=centres[::-1])
    assert study.levels == {"centre": ["a", "b"]}
    assert study.endpoints["tox"][study.covariates["centre=b"] == 1].tolist() == [1] * 15
    assert study.take(study.shared_controls).covariates.shape == (240, 0)


def test_true_calls_are_aligned(panel):
    genotypes, sheet = panel
    truth = genotypes.iloc[:0:-1, :0:-1]
    study = load_study(genotypes * 0.9 + 0.1, sheet, truth=truth)
    assert_array_equal(study.truth.dosages().T, truth.reindex_like(genotypes))


def test_check_shows_counts_and_exclusions(panel, tmp_path, capsys, write):
    genotypes, sheet = panel
    genotypes.assign(rs0=0).to_csv(tmp_path / "g.csv")
    sheet.assign(rare=np.arange(300) < 2).to_csv(tmp_path / "p.csv")
    config = write(f"data:\n  genotypes: {tmp_path}/g.csv\n  endpoints: [tox]\n", "run.yaml")
    arguments = ["--config", str(config), "--data.phenotypes", str(tmp_path / "p.csv")]
    check.main(arguments)
    shown = " ".join(capsys.readouterr().out.split())
    assert "300 people and 119 variants pass" in shown
    assert "tox 60 240 0" in shown
    assert "rs0 no variation" in shown
    with pytest.raises(InputError, match="'rare' has 2 cases"):
        check.main([*arguments, "--data.endpoints", "[tox,rare]", "--data.qc.enabled", "false"])
    assert "120 variants pass" in capsys.readouterr().out


def test_check_does_not_import_torch():
    code = "import sys, lightning_radfs.cli.check; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_variants_numbered_from_one_digit_to_many_are_all_variants():
    names = [f"v{number}" for number in (*range(3), *range(123_450, 123_470))]
    calls = pd.DataFrame(np.random.default_rng(0).binomial(2, 0.4, (60, 23)), columns=names)
    assert list(load_study(calls).cohort.variants.variant) == names
