import json
import re
import resource
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, Timer

import lightning_radfs as radfs
from lightning_radfs.api.run import run
from lightning_radfs.cli.main import main
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tsv import write_table
from lightning_radfs.shipped_files import shipped
from tests.engine.parts import (
    ROOT,
    Lenient,
    Powered,
    assert_finds_the_demo,
    command,
    linked,
    weights,
)

QUICK = ["--trainer.max_epochs", "2"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """An empty folder, and no seed or import path left over for later tests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_demo_equals_select_and_its_config_repeats_it(tmp_path, capsys):
    main(["fit", "--config", "configs/demo.yaml", "--out", "run"])
    run = tmp_path / "run"
    assert "13 variants are associated" in capsys.readouterr().out
    assert_finds_the_demo(run)
    names = {"selection.tsv", "interactions.tsv", "samples.tsv", "exclusions.tsv", "report.html"}
    assert names | {"model.ckpt", "config.yaml"} <= {path.name for path in run.iterdir()}

    table = radfs.select("demo").table
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    written = pd.read_csv(run / "selection.tsv", sep="\t")
    assert list(written) == list(table)
    np.testing.assert_allclose(written.p_adjusted, table.p_adjusted, rtol=1e-5)

    before = contents(run)
    main(["fit", "--config", "run/config.yaml"])
    assert "now in run/previous_1" in capsys.readouterr().out
    assert contents(run / "previous_1") == before
    assert (run / "selection.tsv").read_bytes() == (run / "previous_1/selection.tsv").read_bytes()


def test_the_config_of_a_python_run_repeats_it_as_a_command(tmp_path):
    genotypes, phenotypes = linked()
    genotypes.join(phenotypes).to_csv("study.csv")
    options = {"seed": 4, "epochs": 3, "alpha": 0.2, "data": {"qc": {"min_maf": 0.01}}}
    model = radfs.DenoisingSparseAE(layers=[6], folds=2)
    radfs.select(tmp_path / "study.csv", endpoints=["a"], model=model, out="one", **options)
    main(["fit", "--config", "one/config.yaml", "--out", "two"])
    assert torch.equal(weights("one/model.ckpt"), weights("two/model.ckpt"))
    one, two = ((tmp_path / name / "selection.tsv").read_text() for name in ("one", "two"))
    assert one == two


def test_the_config_of_a_subclassed_stage_with_its_evidence_and_early_stopping_repeats_it(tmp_path):
    genotypes, phenotypes = linked()
    genotypes.assign(a=((genotypes.v0 > 1) | (phenotypes.a > 0)) * 1).to_csv("study.csv")
    data = radfs.GenotypeDataModule("study.csv", endpoints=["a"])
    selection = Lenient(4, structure=False, evidence=["single", Powered(3)])
    stages = [radfs.AnomalyScoring(), selection, radfs.RiskScoring()]
    trainer = {"callbacks": [EarlyStopping("val_loss", min_delta=9, patience=0), Timer()]}
    run(radfs.DenoisingSparseAE(), data, stages, epochs=9, out="one", trainer=trainer)
    assert "also had (given in memory): Timer." in (tmp_path / "one/config.yaml").read_text()
    main(["fit", "--config", "one/config.yaml", "--out", "two"])
    main(["fit", "--config", "two/config.yaml", "--out", "three"])
    assert re.search("(?s)times: 4.*power: 3", (tmp_path / "three/config.yaml").read_text())
    for name in ("selection.tsv", "samples.tsv", "risk_score.json"):
        assert (tmp_path / "one" / name).read_text() == (tmp_path / "three" / name).read_text()


@pytest.mark.parametrize("flag", ["--stages+", "--trainer.callbacks+"])
def test_a_users_selection_takes_the_place_of_the_shipped_one(flag, tmp_path, capsys):
    genotypes, _ = linked()
    genotypes.assign(a=((genotypes.v0 > 0) ^ (genotypes.index.str[-1] == "0")) * 1).to_csv("s.csv")
    words = ["fit", "--data.genotypes=s.csv", "--data.endpoints=[a]", *QUICK]
    words.append(f"{flag}=tests.engine.parts.Lenient")
    with pytest.raises(SystemExit):
        main(words)
    assert "would replace the selection" in capsys.readouterr().err
    main([*words, "--selection.enabled=false"])
    assert (tmp_path / "radfs_results/risk_score.json").exists()


@pytest.mark.filterwarnings("ignore")
def test_the_python_of_the_manual_runs(tmp_path):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
    names = {}
    exec(re.sub(r"max_epochs=\d+", "max_epochs=2", "\n".join(code)), names)
    assert len(names["batches"][0]["denoised"]) == 600
    (tmp_path / "my_stages.py").write_text(f"import lightning_radfs as radfs\n{code[-1]}")
    main(["fit", "--data.genotypes=demo", "--stages+=my_stages.CountHits", *QUICK])
    assert "rows were selected" in (tmp_path / "radfs_results/report.html").read_text()


def test_lightnings_callbacks_work_through_the_command(tmp_path):
    words = "--trainer.logger CSVLogger --trainer.logger.save_dir logs"
    words += " --trainer.callbacks+=LearningRateMonitor --trainer.callbacks+=EarlyStopping"
    words += " --trainer.callbacks.monitor val_loss --trainer.callbacks.min_delta 9"
    words += " --trainer.callbacks+=ModelCheckpoint --trainer.callbacks.monitor val_loss"
    words += " --trainer.callbacks+=LearningRateFinder --trainer.callbacks.num_training_steps 20"
    main(["fit", "--data.genotypes=demo", "--trainer.gradient_clip_val=1", *words.split()])
    logged = pd.read_csv(next(tmp_path.rglob("metrics.csv")))
    assert logged[["train_loss", "val_loss", "lr-Adam"]].count().tolist() == [4, 4, 4]
    assert logged["lr-Adam"].max() != pytest.approx(0.003)
    assert len(list(tmp_path.glob("logs/**/epoch=*.ckpt"))) == 1
    main(["fit", "--data.genotypes=demo", "--trainer.fast_dev_run=true", "--out=trial"])
    assert "fast_dev_run" in (tmp_path / "trial/report.html").read_text()


@pytest.mark.parametrize("name", sorted(path.name for path in shipped("configs").glob("*.yaml")))
def test_every_shipped_config_runs(name, tmp_path, capsys):
    data, table = ["--data.genotypes", "demo"], "selection.tsv"
    if "ExpressionDataModule" in (shipped("configs") / name).read_text():
        values = np.random.default_rng(0).normal(size=(40, 30))
        features = pd.DataFrame(values, [f"s{i}" for i in range(40)]).add_prefix("gene")
        features.assign(case=np.arange(40) % 2).to_csv("genes.csv")
        data, table = ["--data.features", "genes.csv", "--data.endpoints", "[case]"], "ranking.tsv"
    main(["fit", f"--config=configs/{name}", *data, *QUICK])
    assert len(pd.read_csv(tmp_path / "radfs_results" / table, sep="\t")) >= 30
    assert ("not calibrated" in capsys.readouterr().out) == (name == "thesis.yaml")


@pytest.mark.parametrize("model", ["my_models.Convolutional", "VAE"])
def test_a_model_is_named_by_its_class(model, tmp_path):
    (tmp_path / "my_models.py").write_text("from tests.engine.parts import Convolutional")
    (tmp_path / "short.yaml").write_text("data: {genotypes: demo}")
    main(["fit", "-c", "short.yaml", "--model", model, "--model.folds", "2", *QUICK])
    saved = torch.load("radfs_results/model.ckpt", weights_only=True)
    assert saved["radfs_model"] == model.split(".")[-1]
    assert saved["hyper_parameters"]["penalty"] == (1 if model == "VAE" else 0.001)
    assert_finds_the_demo(tmp_path / "radfs_results")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--data.genotypes null", "Name the genotypes"),
        ("--data.genotypes absent.vcf", "absent.vcf does not exist"),
        ("--data.endpoints [y1,1936]", "no column '1936'"),
        ("--model.folds many", "--model.folds: Expected a whole number"),
        ("--model.folds 1", "use at least 2 folds"),
        ("--model no.Such", "--model: No module named 'no'"),
        ("--trainer.precision 64-true", "one of the precisions"),
        ("--trainer.limit_train_batches 0.5", "some networks untrained"),
        ("--bogus 1", "--bogus"),
        ("--config configs/absent.yaml", "the shipped configs are demo.yaml"),
        ("--config_version 2", "later release"),
        ("--ckpt_path samples.tsv", "not a lightning_radfs checkpoint"),
        ("--out samples.tsv", "is, or lies inside, a file"),
        ("--out .", "samples.tsv that is not from a radfs run"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(words, message, tmp_path, capsys):
    (tmp_path / "samples.tsv").write_text("mine")
    with pytest.raises(SystemExit) as stop:
        main(["fit", "--data.genotypes", "demo", *words.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and message in line
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_a_full_disk_leaves_earlier_results_whole(tmp_path):
    radfs.select(*linked(), epochs=1, out="run")
    before = contents(tmp_path / "run")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    words = ["fit", "--data.genotypes", "demo", "--out", "run", *QUICK]
    done = command(*words, cwd=tmp_path, preexec_fn=small_disk)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("radfs: error:")
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGTERM, 1), (signal.SIGINT, 130)])
def test_a_stopped_run_fails_and_writes_no_results(sign, status, tmp_path, capsys):
    stop = {"class_path": "tests.engine.parts.Die", "init_args": {"epoch": 1, "sign": int(sign)}}
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(SystemExit) as stopped:
        main(["fit", "--data.genotypes=demo", f"--trainer.callbacks={json.dumps([stop])}"])
    signal.signal(signal.SIGINT, handler)
    assert stopped.value.code == status
    assert capsys.readouterr().err.splitlines()[-1].startswith("radfs: error:")
    assert not contents(tmp_path)


def test_version_and_help_do_not_import_torch():
    code = "import sys; from lightning_radfs.cli.main import main; main(['--version']); main([])"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.startswith(f"radfs {radfs.__version__}\nusage:")


def test_formulas_stay_text(tmp_path):
    table = pd.DataFrame({"=name": ["=SUM(A1)", "-x", "a\tb", None], "value": [-1.5, 2, 3, 4]})
    write_table(table, tmp_path / "table.tsv")
    written = pd.read_csv(tmp_path / "table.tsv", sep="\t", keep_default_na=False)
    assert written["'=name"].tolist() == ["'=SUM(A1)", "'-x", "a\tb", ""]
    assert written.value.tolist() == [-1.5, 2, 3, 4]
    assert table["=name"][0] == "=SUM(A1)"


def test_cells_are_printed_as_pandas_prints_them(tmp_path):
    numbers = [0.1, np.nan, 1e-300, 0.1, np.inf, 3]
    table = pd.DataFrame(
        {
            "double": numbers,
            "single": np.float32(numbers),
            "whole": pd.array([1, None, 3, 1, -5, 0], "Int64"),
            "flag": [True, False] * 3,
            "text": ['say "a"', None, "", "é", "two\nlines", "é"],
        }
    )
    write_table(table, tmp_path / "table.tsv")
    expected = table.to_csv(sep="\t", index=False, lineterminator="\n")
    assert (tmp_path / "table.tsv").read_bytes() == expected.encode()


def test_a_long_table_is_written_whole(tmp_path):
    table = pd.DataFrame({"row": np.arange(410_001)})
    write_table(table, tmp_path / "table.tsv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.tsv"), table)


def test_hiv_resistance_from_its_files(public_data):
    folds = {"ABC": 2, "3TC": 3, "AZT": 3, "D4T": 1.5, "DDI": 1.5}
    rules = [f"{drug}>={np.log10(fold) - 1e-9}" for drug, fold in folds.items()]
    words = ["--data.genotypes", public_data / "hiv/MTPS_NRTI_mutations.csv.gz"]
    words += ["--data.phenotypes", public_data / "hiv/MTPS_NRTI_log10_fold.csv"]
    main(["fit", *map(str, words), "--data.endpoints", str(rules), *QUICK])
    hits = pd.read_csv("radfs_results/selection.tsv", sep="\t").query("selected")
    assert set(hits.endpoint) == {*folds, "any", "union"}
    assert hits.variant[hits.endpoint == "3TC"].str.contains("184V").any()
    assert hits.variant[hits.endpoint == "AZT"].str.contains("215Y").any()


def test_a_planted_locus_is_found_in_real_imputed_dosages(public_data, tmp_path):
    folder = public_data / "imputed_chr20"
    truth = read_genotypes(folder / "truth.vcf.gz")
    causal = 1500 + np.flatnonzero(abs(truth.frequencies()[1500:] - 0.35) < 0.05)[0]
    risk = np.array([0.03, 0.4, 0.9])[truth.dosages()[causal].astype(int)]
    cases = np.random.default_rng(0).random(len(risk)) < risk
    pd.DataFrame({"id": truth.samples, "toxicity": cases}).to_csv("sheet.csv", index=False)
    genotypes = folder / "minimac4.dose.vcf.gz"
    main(["fit", "--data.genotypes", str(genotypes), "--data.phenotypes", "sheet.csv"])
    hits = pd.read_csv("radfs_results/selection.tsv", sep="\t").query("selected")
    assert truth.variants.pos[causal] in set(hits.pos)
    assert (hits.pos - truth.variants.pos[causal]).abs().max() < 250_000
