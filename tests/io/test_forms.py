"""One random study in random ordinary forms gives one Study, or a refusal that names the cause."""

from argparse import ArgumentParser

import numpy as np
import pandas as pd
import pytest
import yaml

import lightning_radfs as radfs
from lightning_radfs.cli import check
from lightning_radfs.cli.reading import add_reading, reading_of
from lightning_radfs.data.study import QC, Reading, load_study
from lightning_radfs.errors import InputError

ENDPOINTS, COVARIATES = ["grade>=2", "oedema"], ["dose", "centre"]
# Forms that two readings fit, with the words of their refusal.
QUESTIONS = {"99": "holds 99", "-1": "holds -1", "-": "dash", "1=yes": "1 = yes"}


def random_study(rng):
    people = int(rng.integers(50, 90))
    spelling = rng.choice(["P{:03}", "{:04}", "RT-{}"])
    ids = [spelling.format(n) for n in rng.permutation(300)[:people]]
    genotypes = pd.DataFrame(rng.binomial(2, 0.4, (people, 6)), ids).add_prefix("rs")
    sheet = pd.DataFrame(index=ids).assign(
        grade=rng.permutation(np.r_[[np.nan] * 3, np.arange(people - 3) % 4]),
        oedema=rng.permutation(np.arange(people) % 4 == 0) * 1,
        dose=rng.normal(60, 5, people).round(rng.integers(1, 4)),
        centre=rng.choice(["Zürich", "Leeds", "Málaga"], people),
    )
    return genotypes, sheet


def saved(table, rng, stem):
    """The table as a person might save it, with its IDs in any column."""
    table = table.rename_axis(str(rng.choice(["id", "Patient ID", "code"]))).reset_index()
    if rng.random() < 0.3:
        table = table[[*table.columns[1:], table.columns[0]]]
    if rng.random() < 0.3:
        table.insert(0, "No", np.arange(len(table)) + 1)
    if rng.random() < 0.15:
        table.to_excel(path := stem.with_suffix(".xlsx"), index=False, startrow=rng.integers(3))
        return path
    separator = str(rng.choice([",", ";", "\t", "|"]))
    decimal = "," if separator == ";" and rng.random() < 0.7 else "."
    text = table.to_csv(sep=separator, decimal=decimal, index=False, quoting=int(rng.integers(2)))
    text = rng.choice(["", "Final export\n\n"]) + text + rng.choice(["", "\n\n"])
    text = text.replace("\n", str(rng.choice(["\n", "\r\n"])))
    path = stem.with_suffix(".csv")
    path.write_bytes(text.encode(str(rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))))
    return path


def retyped(sheet, rng):
    """The same facts in other words, and the questions that these may raise."""
    unknown = str(rng.choice(["", "NA", "not done", "#NULL!", "-9", "", "99", "-1", "-"]))
    grade = str(rng.choice(["{}", "G{}", "Grade {}", "{}.0"]))
    pairs = {"0/1": "01", "words": ("No", "yes"), "PLINK": "12", "1=yes": "21"}
    coding = str(rng.choice(list(pairs), p=[0.3, 0.3, 0.3, 0.1]))
    respell = [str, str.lower, lambda name: name.lstrip("0") or "0"][rng.integers(3)]
    sheet = sheet.assign(
        grade=[unknown if g != g else grade.format(int(g)) for g in sheet["grade"]],
        oedema=[pairs[coding][case] for case in sheet["oedema"]],
        centre=[name.upper() if rng.random() < 0.2 else name for name in sheet["centre"]],
    )
    causes = [QUESTIONS[form] for form in (unknown, coding) if form in QUESTIONS]
    return sheet.rename(respell).iloc[rng.permutation(len(sheet))], causes


def assert_same(study, clean):
    pd.testing.assert_frame_equal(study.endpoints, clean.endpoints)
    pd.testing.assert_frame_equal(study.covariates, clean.covariates)
    np.testing.assert_array_equal(study.cohort.dosages(), clean.cohort.dosages())


@pytest.mark.parametrize("seed", range(40))
def test_any_form_gives_the_same_study_or_names_the_cause(tmp_path, seed):
    rng, qc = np.random.default_rng(seed), QC(enabled=False)
    genotypes, sheet = random_study(rng)
    clean = load_study(genotypes, sheet, ENDPOINTS, COVARIATES, qc=qc)
    sheet, causes = retyped(sheet, rng)
    files = saved(genotypes, rng, tmp_path / "g"), saved(sheet, rng, tmp_path / "p")
    if causes:
        with pytest.raises(InputError, match="|".join(causes)):
            load_study(*files, ENDPOINTS, COVARIATES, qc=qc)
        return
    study = load_study(*files, ENDPOINTS, COVARIATES, qc=qc)
    assert_same(study, clean)
    reading = Reading(**study.options["reading"])
    assert_same(load_study(*files, ENDPOINTS, COVARIATES, reading=reading, qc=qc), clean)


def test_the_saved_config_holds_the_description(tmp_path, capsys):
    from lightning_radfs.cli.fit import FitCLI

    genotypes, sheet = random_study(np.random.default_rng(0))
    genotypes.to_csv(tmp_path / "g.csv")
    sheet.rename_axis("code").to_csv(tmp_path / "p.csv", sep=";", decimal=",", encoding="cp1252")
    files, out = (tmp_path / "g.csv", tmp_path / "p.csv"), tmp_path / "run"
    without = Reading(remove=list(sheet.index[:2]))
    options = {"data": {"reading": without}, "risk": {"enabled": False}}
    radfs.select(*files, ENDPOINTS, COVARIATES, epochs=1, out=out, **options)
    text = (out / "config.yaml").read_text(encoding="utf-8")
    reading = yaml.safe_load(text)["data"]["init_args"]["reading"]
    expected = {"encoding": "cp1252", "separator": "semicolon", "decimal": "comma", "header": 1}
    expected |= {"id_column": "code", "numbers": ["dose"], "levels": ["centre"]}
    assert expected.items() <= reading.items()
    assert "# Endpoint oedema: 1 is a case" in text
    assert not any(person in text for person in sheet.index)
    again = FitCLI(["--config", str(out / "config.yaml")]).datamodule.study
    assert_same(again, load_study(genotypes, sheet, ENDPOINTS, COVARIATES, reading=without))
    check.main(["--config", str(out / "config.yaml")])
    assert "separator 'semicolon'" in capsys.readouterr().out


def test_score_takes_the_options_that_messages_name():
    add_reading(parser := ArgumentParser(), clinical=True)
    words = ["--data.reading.missing", "{age: [999]}", "--id_column", "007"]
    reading = reading_of(parser.parse_args([*words, "--data.reading.matrix.header", "3"]))
    assert reading.missing == {"age": [999]}
    assert vars(reading.source("matrix").options).items() >= {("header", 3), ("id_column", "007")}


def test_check_refuses_a_misspelt_option(write):
    config = write("data:\n  covariate: [dose]\n", "run.yaml")
    with pytest.raises(InputError, match="covariate"):
        check.main(["--config", str(config), "--data.genotypes", "g.vcf"])
