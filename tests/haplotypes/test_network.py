"""The haplotypes as the network that Lightning trains."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer

import lightning_radfs as radfs
from lightning_radfs.array_simulation import simulate_array

COHORT = simulate_array(900)
CALLS = COHORT.genotypes.iloc[:, 48:144].copy()
CALLS.iloc[:, 40:44] = np.random.default_rng(0).binomial(2, 0.01, (900, 4))  # in no haplotype
STUDY, OTHERS = slice(700), slice(700, None)


def fit(epochs=2, ckpt_path=None, save=None, precision=None, **options):
    model = radfs.DenoisingSparseAE(decay=False, **options)
    trainer = Trainer(
        max_epochs=epochs,
        accelerator="cpu",
        precision=precision,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    data = radfs.GenotypeDataModule(CALLS[STUDY], COHORT.phenotypes[STUDY])
    trainer.fit(model, datamodule=data, ckpt_path=ckpt_path)
    if save:
        trainer.save_checkpoint(save)
    return model, trainer.callback_metrics


@pytest.fixture(scope="module")
def trained():
    return fit()


def imputation_errors(model):
    true = CALLS[OTHERS].to_numpy(float)
    hidden = np.random.default_rng(1).random(true.shape) < 0.15
    return (model(np.where(hidden, np.nan, true)).numpy().round() != true)[hidden].mean()


def test_it_imputes_better_than_the_dense_network_and_only_once_it_has_trained(trained):
    dense = fit(15, haplotypes=False)[0]
    assert trained[0].haplotype_blocks
    assert not dense.haplotype_blocks
    assert imputation_errors(trained[0]) < 0.8 * imputation_errors(dense)
    assert imputation_errors(fit(0)[0]) > 0.3
    assert imputation_errors(fit(precision="bf16-mixed")[0]) < 0.8 * imputation_errors(dense)


def test_gradient_descent_lowers_the_held_out_loss(trained):
    assert fit(8)[1]["val_loss"] < trained[1]["val_loss"] < 0.2


def test_a_variant_in_no_haplotype_keeps_its_calls(trained):
    true = CALLS[OTHERS].to_numpy(float)
    assert true[:, 40:44].sum() > 5
    assert (trained[0](true).numpy().round() == true)[:, 40:44].all()


@pytest.mark.parametrize("option", [{"layers": [20, 10]}, {"penalty": [0.001, 0.1]}])
def test_an_option_of_the_dense_network_chooses_it(option):
    assert not fit(0, **option)[0].haplotype_blocks


def test_it_resumes_and_loads(trained, tmp_path):
    fit(1, save=tmp_path / "one.ckpt")
    fit(2, tmp_path / "one.ckpt", save=tmp_path / "two.ckpt")
    loaded = radfs.DenoisingSparseAE.load_from_checkpoint(tmp_path / "two.ckpt")
    torch.testing.assert_close(loaded.anomaly(CALLS[OTHERS]), trained[0].anomaly(CALLS[OTHERS]))


def test_a_checkpoint_from_before_haplotypes_resumes_its_dense_network(tmp_path):
    fit(1, save=tmp_path / "old.ckpt", haplotypes=False)
    old = torch.load(tmp_path / "old.ckpt")
    del old["hyper_parameters"]["haplotypes"]
    torch.save(old, tmp_path / "old.ckpt")
    fit(2, tmp_path / "old.ckpt", save=tmp_path / "resumed.ckpt")
    resumed, whole = fit(3, tmp_path / "resumed.ckpt")[0], fit(3, haplotypes=False)[0]
    torch.testing.assert_close(resumed(CALLS[OTHERS]), whole(CALLS[OTHERS]))


def test_its_haplotypes_follow_their_variants_to_another_array(trained):
    other = CALLS[OTHERS].iloc[:, np.arange(96) % 5 > 0]
    model = radfs.DenoisingSparseAE()
    options = {"model": model, "pretrained": trained[0], "frozen": True, "evidence": ["single"]}
    radfs.select(other, COHORT.phenotypes[OTHERS], **options)
    known = model.layout.features["name"]
    expected = pd.DataFrame(
        trained[0](other[known].reindex(columns=CALLS.columns)), columns=CALLS.columns
    )
    np.testing.assert_allclose(model(other[known]), expected[known], atol=1e-3)


def test_two_processes_find_what_one_does(tmp_path):
    cohort = simulate_array(4000)  # enough for each process to learn some of the regions
    cohort.genotypes.to_csv(tmp_path / "g.csv")
    cohort.phenotypes.to_csv(tmp_path / "p.csv")
    words = "fit --data.genotypes g.csv --data.phenotypes p.csv --out two --trainer.max_epochs 1"
    words += " --selection.evidence [haplotype] --risk.enabled false --trainer.accelerator cpu"
    words += " --trainer.devices 2 --trainer.strategy ddp"
    command = [sys.executable, "-m", "lightning_radfs", *words.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    one = radfs.select(tmp_path / "g.csv", tmp_path / "p.csv", epochs=1, evidence=["haplotype"])
    loci, samples = (
        pd.read_table(tmp_path / "two" / f"{name}.tsv") for name in ("loci", "samples")
    )
    assert one.loci.selected.any()
    assert loci.name.tolist() == one.loci.name.tolist()
    np.testing.assert_allclose(samples.anomaly_score, one.samples.anomaly_score, rtol=1e-3)
