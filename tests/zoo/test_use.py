import re

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import lightning_radfs as radfs
from lightning_radfs.cli.main import main
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.genotypes.haplotypes import read_haplotypes
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.zoo.prediction import predict
from lightning_radfs.zoo.pretraining import pretrain


def test_pretraining_writes_a_card_with_a_held_out_benefit(checkpoint, capsys):
    card = checkpoint.with_suffix(".md").read_text()
    assert "GRCh38" in card
    assert "On 20 people" in card
    assert "haplotype_pairings: 5000" in card
    ratios = [float(ratio) for ratio in re.findall(r"\| (\S+) \|$", card, re.MULTILINE)[2:]]
    assert len(ratios) == 3
    assert min(ratios[:2]) > 1.5
    assert "the panel's 360 haplotypes" in card
    assert radfs.zoo.load(checkpoint).layout.features["name"] == [f"rs{n}" for n in range(39)]
    for trace in (b"person1x", bytes(checkpoint.parent)):
        assert trace not in checkpoint.read_bytes() + card.encode()
    with pytest.raises(SystemExit):
        main(["pretrain", "--genotypes", "unread.vcf", "--out", str(checkpoint)])
    assert "exists already" in capsys.readouterr().err


def test_a_model_pretrained_in_python_starts_a_run(panel, tmp_path):
    calls = pd.DataFrame(panel(tmp_path / "panel.vcf", 200, seed=9))
    model, card = pretrain(calls[:100], epochs=2, held_out=0)
    assert card.training["haplotype_pairings"] == 0
    run = radfs.select(calls[100:], np.arange(100) < 20, pretrained=model, epochs=1)
    assert run.samples["fold"].nunique() == 5


def test_haplotypes_are_read_only_where_phased(panel, tmp_path):
    path = tmp_path / "panel.vcf"
    calls = panel(path, 30, seed=2)
    cohort = read_genotypes(path).take(slice(5, 20), np.array([7, 3, 21]))
    haplotypes = read_haplotypes([path], cohort, Subset())
    assert_array_equal(haplotypes[:, ::2] + haplotypes[:, 1::2], calls[[7, 3, 21], 5:20].T)
    panel(path, 30, seed=2, bar="/")
    assert read_haplotypes([path], cohort, Subset()) is None


def test_predict_aligns_and_fills_in(checkpoint, panel, tmp_path, capsys):
    order = list(range(39, 0, -1))
    calls = panel(tmp_path / "same.vcf", 50, 3, order=order[::-1])
    panel(tmp_path / "other.vcf", 50, 3, order=order, swapped={2, 3}, turned={3, 4})
    expected = predict(radfs.zoo.load(checkpoint), tmp_path / "same.vcf")
    words = ["predict", str(checkpoint), "--genotypes", str(tmp_path / "other.vcf")]
    main([*words, "--out", str(tmp_path / "out")])
    assert "1 were absent ('rs0')" in capsys.readouterr().out
    tables = {p.stem: pd.read_csv(p, sep="\t", index_col=0) for p in (tmp_path / "out").iterdir()}
    for name in ("denoised", "latent", "anomaly"):
        assert_allclose(tables[name], getattr(expected, name), atol=1e-4)
    statuses = ["absent", "matched", "swapped", "strand_swapped", "strand"]
    assert list(tables["alignment"]["status"][:5]) == statuses
    assert_array_equal(tables["denoised"].iloc[:, 1:], calls[:, 1:39])
    assert (tables["denoised"]["rs0_G"].round() == calls[:, 0]).mean() > 0.9
    with pytest.raises(SystemExit):
        main([*words, "--out", str(tmp_path / "out")])


def test_predict_denoises_and_scores_the_unusual(checkpoint, panel, tmp_path):
    calls = panel(tmp_path / "new.vcf", 100, 4)[:, :39]
    random = np.random.default_rng(0)
    calls[0] = random.integers(3, size=39)
    noisy = pd.DataFrame((calls + random.normal(0, 0.4, calls.shape)).clip(0, 2)).add_prefix("rs")
    found = predict(radfs.zoo.load(checkpoint), noisy)
    errors = [(table.round().to_numpy() != calls)[1:].mean() for table in (noisy, found.denoised)]
    assert errors[1] < errors[0] / 2
    assert found.anomaly["anomaly_score"].argmax() == 0
    with pytest.raises(radfs.InputError, match="Only 10 of the 39"):
        predict(radfs.zoo.load(checkpoint), noisy.iloc[:, :10], min_overlap=0.5)


def test_predict_classifies_with_a_ranking_runs_checkpoint(tmp_path):
    labels = np.arange(120) % 2
    values = np.random.default_rng(0).normal(size=(120, 30)) + labels[:, None]
    genes = pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0)
    radfs.rank(genes[:80], labels[:80], out=tmp_path)
    genes[80:].to_csv(tmp_path / "new.csv")
    main(["predict", str(tmp_path), f"--features={tmp_path}/new.csv", f"--out={tmp_path}/new"])
    classes = pd.read_csv(tmp_path / "new" / "classes.tsv", sep="\t", index_col="sample")
    assert ((classes.iloc[:, 0] > 0.5) == labels[80:]).mean() > 0.9


def test_predict_matches_genes_by_name():
    model = radfs.zoo.load("tcga-vae")
    values = model.layout.mean.numpy() + np.random.default_rng(0).normal(0, 0.3, (4, 1))
    genes = pd.DataFrame(values, list("abcd"), model.layout.features["name"])
    found = predict(model, genes.iloc[:, :9:-1])
    values[:, :10] = np.nan
    assert_allclose(found.latent, model.encode(values), atol=1e-4)
    assert (found.alignment["status"] == "absent").sum() == 10


@pytest.mark.parametrize("frozen", [False, True])
def test_a_run_starts_from_a_checkpoint(checkpoint, panel, tmp_path, capsys, frozen):
    calls = panel(tmp_path / "study.vcf", 300, 5, swapped={2, 3}, turned={3, 4})
    people = read_genotypes(tmp_path / "study.vcf").samples
    cases = np.random.default_rng(0).random(300) < 0.05 + 0.3 * calls[:, 2]
    pd.Series(cases, people, name="tox").to_csv(tmp_path / "tox.csv")
    words = ["--data.genotypes", tmp_path / "study.vcf", "--data.phenotypes", tmp_path / "tox.csv"]
    words += ["--pretrained", checkpoint, "--out", tmp_path / "run", *["--frozen"] * frozen]
    main(["fit", *map(str, words)])
    table = pd.read_csv(tmp_path / "run" / "selection.tsv", sep="\t").set_index("variant")
    assert table["selected"]["rs2"]
    assert "had their alleles swapped" in (tmp_path / "run" / "report.html").read_text()
    in_file = calls.astype(np.float32)
    in_file[:, 2:4] = 2 - in_file[:, 2:4]
    before = radfs.zoo.load(checkpoint).anomaly(calls[:, :39])
    after = radfs.zoo.load(tmp_path / "run").anomaly(in_file)[:, :39]
    assert torch.allclose(before, after, atol=1e-4) == frozen
    assert after.mean() < 1.5 * before.mean()


def test_shuffled_variants_are_gathered_into_the_models_windows():
    model = radfs.zoo.load("1kg-chr20-denoiser")
    random, mean = np.random.default_rng(0), model.layout.mean.numpy()[:300]
    calls = pd.DataFrame(
        random.binomial(2, mean / 2, (80, 300)), columns=model.layout.features["name"][:300]
    )
    runs = [
        radfs.select(table, np.arange(80) < 20, pretrained=model, frozen=True).samples
        for table in (calls, calls.sample(frac=1, axis=1, random_state=0))
    ]
    assert_allclose(runs[0]["anomaly_score"], runs[1]["anomaly_score"], atol=1e-4)


def test_a_config_written_from_python_names_the_pretrained_model(checkpoint, panel, tmp_path):
    panel(tmp_path / "study.vcf", 100, 6)
    labels = np.arange(100) < 20
    radfs.select(tmp_path / "study.vcf", labels, pretrained=checkpoint, frozen=True, out=tmp_path)
    config = (tmp_path / "config.yaml").read_text()
    assert f"pretrained: {checkpoint}" in config
    assert "frozen: true" in config


def test_a_runs_own_model_is_refused_for_nearly_the_same_people(panel, tmp_path):
    calls = pd.DataFrame(panel(tmp_path / "study.vcf", 400, 7)).add_prefix("rs")
    labels = pd.Series(np.arange(400) % 4 == 0)
    model = radfs.DenoisingSparseAE()
    radfs.select(calls[:200], labels, model=model, epochs=1)
    with pytest.raises(radfs.InputError, match="trained on the controls"):
        radfs.select(calls[5:200], labels, pretrained=model, epochs=1)
    assert len(radfs.select(calls[200:], labels, pretrained=model, epochs=1).table) == 40


def test_a_pretrained_start_keeps_the_error_rate(checkpoint, panel, tmp_path):
    panel(tmp_path / "study.vcf", 200, 8)
    cohort, model = read_genotypes(tmp_path / "study.vcf"), radfs.zoo.load(checkpoint)
    false = 0
    for seed in range(30):
        labels = np.random.default_rng(seed).random(200) < 0.2
        run = radfs.select(cohort, labels, pretrained=model, frozen=seed % 2, epochs=2, seed=seed)
        false += run.table["selected"].any()
    assert false <= 4
