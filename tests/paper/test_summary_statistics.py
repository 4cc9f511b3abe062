import gzip
import hashlib
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import lightning_radfs as radfs
from benchmarks.two_cohorts import study
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.selection import estimates
from lightning_radfs.stats.heterogeneity import cochran

MANDATORY = "chromosome base_pair_location effect_allele other_allele beta standard_error"
MANDATORY += " effect_allele_frequency neg_log_10_p_value"


def test_the_file_has_every_tested_variant_in_order(run):
    folder, results = run
    path = folder / "summary_statistics" / "y.tsv.gz"
    table = pd.read_table(path)
    assert list(table)[:8] == MANDATORY.split()
    assert list(table.marker) == list(table.rsid) == results.selection.variants
    ours = results.table.set_index("variant").loc[table.marker]
    np.testing.assert_allclose(table.beta, np.log(ours.odds_ratio), atol=1e-3)
    np.testing.assert_allclose(10**-table.neg_log_10_p_value, ours.p_single, rtol=1e-3)
    assert table.neg_log_10_p_value.min() > 0
    assert (table.variant_id[0], table.n[0]) == ("1_1000_A_G", 1500)
    assert table.effect_allele_frequency[0] == pytest.approx(study(1)[0].frequencies()[0], abs=1e-4)
    metadata = yaml.safe_load(path.with_name("y.tsv.gz-meta.yaml").read_text())
    assert metadata["data_file_md5sum"] == hashlib.md5(path.read_bytes()).hexdigest()
    assert (metadata["genome_assembly"], metadata["adjusted_covariates"]) == (
        "GRCh38",
        ["age", "centre"],
    )
    assert metadata["samples"][0]["case_count"] == study(1)[1].y.sum()


def test_no_p_value_underflows_and_names_stay_text(tmp_path):
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.3, (3, 4000)).astype(np.float32)
    sites = pd.DataFrame({"variant": ["=a b", "b", "c"], "chrom": ["chrX", "10", "9"], "pos": 5})
    ids = [f"P{person}" for person in range(4000)]
    y = pd.DataFrame({"y": (calls[0] > 0) ^ (rng.random(4000) < 0.05)}, ids) * 1
    results = radfs.select(Cohort.from_dosages(calls, ids, sites), y, ["y"], epochs=0, out=tmp_path)
    table = pd.read_table(tmp_path / "summary_statistics" / "y.tsv.gz", keep_default_na=False)
    assert table[["chromosome", "marker"]].values.tolist() == [[9, "c"], [10, "b"], [23, "'=a_b"]]
    assert (table.effect_allele[0], table.neg_log_10_p_value[2] > 400) == ("#NA", True)
    assert results.table.p_single.min() > 0
    assert results.loci.neg_log10_p.max() > 400


def test_approximate_effects_are_close_to_full_fits_for_every_kind(monkeypatch):
    rng = np.random.default_rng(1)
    calls = rng.binomial(2, rng.uniform(0.1, 0.9, 60), (600, 60)).astype(float)
    age, liability = rng.normal(size=600), 0.3 * calls[:, 0] + rng.logistic(size=600)
    calls[rng.random(calls.shape) < 0.02] = np.nan
    onset, end = rng.exponential(np.exp(-0.4 * age)), rng.exponential(size=600)
    columns = {
        "yes": (liability + age > 2) * 1,
        "grade": np.digitize(liability, [0, 1, 3]),
        "age": age,
    }
    columns |= {
        "size": 20 * liability + 5 * age,
        "t": np.minimum(onset, end),
        "e": (onset < end) * 1,
    }
    inputs = pd.DataFrame(calls).add_prefix("v"), pd.DataFrame(columns)
    endpoints = ["yes", "graded(grade)", "continuous(size)", "time(t,e)"]

    def table():
        found = radfs.select(*inputs, endpoints, ["age"], epochs=0, evidence=["single"]).table
        return found.set_index(["endpoint", "variant"]).sort_index()

    fitted = table()
    monkeypatch.setattr(estimates, "_fitted", lambda *_: torch.zeros(0, dtype=torch.long))
    quick = table()
    assert 0 < ((quick.beta - fitted.beta).abs() / fitted.standard_error).max() < 0.25
    np.testing.assert_allclose(quick.standard_error, fitted.standard_error, rtol=0.1)


@pytest.mark.skipif(not shutil.which("GWAMA"), reason="GWAMA is not on the PATH")
def test_gwama_reads_the_files_and_aligns_their_alleles(run, tmp_path):
    genotypes, phenotypes = study(2)
    other = genotypes.variants.assign(effect_allele="A", other_allele="G")
    swapped = Cohort.from_dosages(2 - genotypes.dosages(), genotypes.samples, other)
    radfs.select(swapped, phenotypes, ["y"], ["age"], epochs=0, out=tmp_path / "second")
    tables = []
    for name, folder in (("a.tsv", run[0]), ("b.tsv", tmp_path / "second")):
        packed = (folder / "summary_statistics" / "y.tsv.gz").read_bytes()
        (tmp_path / name).write_bytes(gzip.decompress(packed))
        tables.append(pd.read_table(tmp_path / name, index_col="marker"))
    (tmp_path / "gwama.in").write_text("a.tsv\nb.tsv\n")
    names = "--name_marker marker --name_ea effect_allele --name_nea other_allele"
    names += " --name_se standard_error --name_eaf effect_allele_frequency"
    subprocess.run(["GWAMA", "-qt", *names.split()], cwd=tmp_path, check=True, capture_output=True)
    meta = pd.read_table(tmp_path / "gwama.out", index_col="rs_number").query("n_studies == 2")
    assert len(meta) > 150
    beta, error = (
        np.array([table[column][meta.index] for table in tables]).T
        for column in ("beta", "standard_error")
    )
    beta[:, 1] *= -1
    np.testing.assert_allclose(meta.beta, np.average(beta, 1, error**-2), atol=1e-4)
    ours = [cochran(*each) for each in zip(beta, error, strict=True)]
    np.testing.assert_allclose(ours, meta[["q_p-value", "i2"]], atol=1e-3)
