"""A run loses no finished result, leaks no ID and leaves nothing hidden."""

import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch

import lightning_radfs as radfs
from lightning_radfs.cli.main import main
from lightning_radfs.report.folder import staging


@pytest.fixture
def fit(tmp_path):
    """`radfs fit` on 60 matched sets, each named for its case. One variant matters."""
    ids, case = [f"Secret{n:03}" for n in range(180)], np.arange(180) % 3 == 0
    calls = np.random.default_rng(0).binomial(2, 0.3, (180, 12))
    calls[:, 0] = np.random.default_rng(1).binomial(2, 0.15 + 0.6 * case)
    pd.DataFrame(calls, ids).add_prefix("rs").rename_axis("id").to_csv(tmp_path / "g.csv")
    sheet = {"id": ids, "y": case * 1, "matched": np.repeat(ids[::3], 3)}
    pd.DataFrame(sheet).assign(proband=np.repeat(ids[:3], 60)).to_csv(
        tmp_path / "p.csv", index=False
    )

    def fit(*options):
        data = f"--data.genotypes={tmp_path}/g.csv", f"--data.phenotypes={tmp_path}/p.csv"
        run = "--data.endpoints=y", "--trainer.max_epochs=1", f"--out={tmp_path}/run"
        main(["fit", *data, *run, *options])
        return tmp_path / "run"

    return fit


def test_ids_given_as_covariate_levels_reach_no_shareable_file(fit):
    run = fit("--data.covariates=[matched,proband]")
    with zipfile.ZipFile(run / "model.ckpt") as checkpoint:
        contents = {name: checkpoint.read(name) for name in checkpoint.namelist()}
    shared = [
        run / name for name in ("risk_score.json", "risk_terms.tsv", "report.html", "config.yaml")
    ]
    contents |= {path.name: path.read_bytes() for path in [*shared, *run.glob("figures/*")]}
    assert [name for name, content in contents.items() if b"secret" in content.lower()] == []


def broken(*_):
    raise ValueError("about Secret001")


def test_a_failed_score_and_report_leave_the_selection_under_slurm(fit, monkeypatch, caplog):
    for name, value in {"NTASKS": "4", "JOB_NAME": "gwas", "PROCID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setattr("lightning_radfs.callbacks.risk.fit_score", broken)
    monkeypatch.setattr("lightning_radfs.report.page.write_report", broken)
    run = fit()
    assert pd.read_csv(run / "selection.tsv", sep="\t").query("selected").variant.tolist() == [
        "rs0"
    ]
    assert not {"report.html", "risk_score.json"} & {path.name for path in run.iterdir()}
    assert "the risk score failed" in caplog.text and "the report failed" in caplog.text


def test_a_nearly_separable_cohort_gets_each_itemset_once(tmp_path):
    cohort = radfs.simulate(150, 12, 40, (1,), 0.5, 3, 0.9)
    risk = radfs.select(cohort.dosages, cohort.phenotypes, out=tmp_path).risk
    assert risk.scores
    for score in risk.scores.values():
        assert len(set(score.model.itemsets)) == len(score.model.itemsets)


def test_a_killed_runs_folder_goes_with_the_next_run_but_a_live_one_stays(tmp_path):
    killed = (
        "import os, pathlib, sys; from lightning_radfs.report.folder import staging\n"
        "with staging(pathlib.Path(sys.argv[1])) as f: (f / 'samples.tsv').touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=True)
    assert len(list(tmp_path.rglob("samples.tsv"))) == 1
    with staging(tmp_path) as live:
        assert not list(tmp_path.rglob("samples.tsv"))
        with staging(tmp_path):
            assert live.is_dir()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_gives_one_line(allocate, monkeypatch, capsys):
    monkeypatch.setattr("lightning_radfs.cli.score.load_scores", lambda _: allocate(2**55))
    with pytest.raises(SystemExit, match="1"):
        main(["score", "run", "--genotypes", "g.vcf"])
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("radfs: error: Out of memory.")
