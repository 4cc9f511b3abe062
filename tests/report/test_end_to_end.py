import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import lightning_radfs as radfs

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def blocks(language):
    text = TUTORIAL.read_text(encoding="utf-8")
    return "\n".join(re.findall(f"```{language}\n(.*?)```", text, re.DOTALL))


def read_report(folder, ids=()):
    """The page, and the names of its figures, none of which may hold an ID."""
    page = (folder / "report.html").read_text(encoding="utf-8")
    figures = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("figures/*")}
    assert set(re.findall('id="figure-(\\w+)"', page)) == set(figures)
    ids = set(ids or pd.read_csv(folder / "samples.tsv", sep="\t", dtype=str)["sample"])
    words = re.findall(
        r"[A-Za-z]\w+", re.sub(r'base64,[^"]*', "", page + "".join(figures.values()))
    )
    assert ids.isdisjoint(words)
    return page, set(figures)


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["bash", "-ec", blocks("sh")], check=True)
    python = {}
    exec(blocks("python"), python)

    truth = pd.read_csv("cohort/informative.csv")
    table = pd.read_csv("results/selection.tsv", sep="\t")
    assert truth.merge(table).selected.all()
    assert {"risk_roc", "risk_calibration", "forest"} <= read_report(tmp_path / "results")[1]
    assert "outcomes" in read_report(tmp_path / "clinic_results")[1]
    scores = pd.read_csv("new_scores.tsv", sep="\t").query("endpoint == 'y1'")
    outcome = python["phenotypes"].y1[scores["sample"]]
    promised = pd.read_csv("results/risk_performance.tsv", sep="\t", index_col=0).auc["y1"]
    assert promised > 0.75
    assert roc_auc_score(outcome, scores.risk) == pytest.approx(promised, abs=0.1)
    np.testing.assert_allclose(python["risk"], scores.risk, atol=0.02)

    loci = pd.read_table("array_results/loci.tsv").query("selected").set_index("chrom")
    assert sorted(loci.index) == [2, 4]
    assert loci.found_by[2] == "haplotype"
    assert "artefact" in set(
        pd.read_table("array_results/selection.tsv").query("chrom == 5").demoted
    )


def test_noise_gives_no_score_and_an_auc_of_one_half(tmp_path):
    rng = np.random.default_rng(0)
    calls, case = rng.binomial(2, 0.3, (200, 20)), np.arange(200) < 41
    results = radfs.select(calls, case, epochs=1, risk={"cv_folds": 2}, out=tmp_path)
    assert results.risk.performance.auc.tolist() == [0.5]
    assert not (tmp_path / "risk_score.json").exists()
    page, _ = read_report(tmp_path)
    assert "Nothing was found. The study could have detected" in page


@pytest.mark.parametrize("shift", [0, 2])
def test_a_ranking(shift, tmp_path):
    rng = np.random.default_rng(0)
    ids, genes = [f"S{i}x" for i in range(80)], [f"gene{j}" for j in range(100)]
    case = pd.Series(np.arange(80) < 40, ids, name="tumour")
    values = pd.DataFrame(rng.normal(8, 1, (80, 100)), ids, genes)
    values["gene7"] += shift * case
    radfs.rank(values, case, out=tmp_path)
    page, figures = read_report(tmp_path, ids)
    assert {"volcano", "latent", "top_features", "ranking_roc", "training"} <= figures
    assert ("1 feature selected: gene7" in page) == ("led by gene7" in page) == bool(shift)
    assert ("differs by about 1.0 standard deviations" in page) != bool(shift)


def test_hiv_from_files_to_report(public_data, tmp_path):
    files = [public_data / "hiv" / f"MTPS_NRTI_{n}" for n in ("mutations.csv.gz", "log10_fold.csv")]
    radfs.select(*files, ["3TC>=0.477", "AZT>=0.477"], epochs=2, out=tmp_path)
    page, figures = read_report(tmp_path)
    assert re.search(r"<th>3TC</th>.{0,200}X\.184V", page, re.DOTALL)
    assert {"manhattan", "overlap", "variants_by_endpoint", "errors"} <= figures


def test_mice_from_files_to_report(public_data, tmp_path):
    folder = public_data / "mice"
    places = pd.read_csv(folder / "map.csv", dtype={"chr": str}).set_index("snp_id")
    reading = {"variants": list(places.index[::8])}
    files = folder / "genotypes.csv.gz", folder / "phenotypes.csv"
    options = {"epochs": 1, "data": {"reading": reading}, "out": tmp_path}
    best = radfs.select(*files, ["CoatColour==albino"], ["GENDER"], **options).table.variant[0]
    assert places.chr[best] == "7"
    assert best in read_report(tmp_path)[0].split("<nav>")[0]
