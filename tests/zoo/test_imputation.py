import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer
from numpy.testing import assert_allclose, assert_array_equal

import lightning_radfs as radfs
from lightning_radfs.array_simulation import simulate_array
from lightning_radfs.cli.main import main
from lightning_radfs.data.study import QC
from lightning_radfs.io.genotypes import panel as panel_reader
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.models.completion import complete
from lightning_radfs.stats.haplotypes import copying
from lightning_radfs.stats.haplotypes.panel_learning import learn_reference, phased
from lightning_radfs.stats.haplotypes.reference import call_likelihood
from lightning_radfs.zoo.checkpoints import save_model
from lightning_radfs.zoo.prediction import predict
from lightning_radfs.zoo.pretraining import pretrain

CHR20 = "1kg-chr20-denoiser"


def test_the_sampler_agrees_with_the_exact_diploid_model():
    random = np.random.default_rng(0)
    units, gaps = random.integers(2, size=(6, 4)), np.full(5, 0.4)
    calls = np.array([1, 1, np.nan, 2, 1, np.nan])
    jump, copied = 1 - np.exp(-0.4), abs(units - copying.MISCOPY)
    one = (1 - jump) * np.eye(4) + jump / 4
    a, b = copied.repeat(4, 1), np.tile(copied, 4)
    classes = np.stack([(1 - a) * (1 - b), a + b - 2 * a * b, a * b], 2)
    likelihood = call_likelihood(torch.tensor(calls, dtype=torch.float32))
    seen, step = (classes * likelihood.numpy()[:, None]).sum(2), np.kron(one, one)
    before = itertools.accumulate(seen[:2], lambda p, e: p * e @ step, initial=np.ones(16))
    after = itertools.accumulate(seen[:2:-1], lambda p, e: p * e @ step, initial=np.ones(16))
    exact = list(before)[-1] * list(after)[-1] @ classes[2]
    tensors = torch.tensor(units).float(), torch.tensor(gaps).float()
    found = [draw.chances[2, 0] for draw in copying.draws(likelihood[:, None], *tensors, 300)]
    assert_allclose(torch.stack(found).mean(0), exact / exact.sum(), atol=0.05)


def test_jumps_are_learned_where_haplotypes_recombine():
    random = np.random.default_rng(0)
    blocks = [random.integers(2, size=(20, 5))[:, random.integers(5, size=80)] for _ in range(2)]
    sites = pd.DataFrame({"chrom": "1", "pos": 2000 * np.arange(1, 41)})
    bits = np.packbits(np.vstack(blocks), axis=1)
    gaps = learn_reference(bits, 80, sites).place.diff()
    assert gaps[18:21].sum() > 0.5 * gaps.sum()


def test_unphased_calls_are_phased_across_stretches(monkeypatch):
    monkeypatch.setattr(copying, "CORE", 25)
    random = np.random.default_rng(0)
    true = random.integers(2, size=(60, 6))[:, random.integers(6, size=120)]
    calls = torch.tensor(true[:, ::2] + true[:, 1::2]).float()
    sites = pd.DataFrame({"chrom": "1", "pos": 500 * np.arange(1, 61)})
    found = np.unpackbits(phased(calls, sites), axis=1)
    assert_array_equal(found[:, ::2] + found[:, 1::2], calls)
    whole = (found[:, ::2] == true[:, ::2]).all(0) | (found[:, ::2] == true[:, 1::2]).all(0)
    assert whole.mean() > 0.9


def test_an_array_is_imputed_alike_by_every_route(checkpoint, panel, tmp_path, capsys):
    typed, model = list(range(1, 39, 3)), radfs.zoo.load(checkpoint)
    calls = panel(path := tmp_path / "array.vcf", 80, 3, typed[::-1], {4, 7}, {7, 10}, "/")[:, :39]
    main(["predict", str(checkpoint), "--genotypes", str(path), "--out", str(tmp_path / "out")])
    assert "26 variants were imputed" in capsys.readouterr().out
    dosages = pd.read_table(tmp_path / "out" / "denoised.tsv", index_col=0).to_numpy()
    quality = pd.read_table(tmp_path / "out" / "quality.tsv")
    assert_array_equal(dosages[:, typed], calls[:, typed])
    assert_array_equal(np.flatnonzero(~quality["imputed"]), typed)
    true_r2 = pd.DataFrame(dosages).corrwith(pd.DataFrame(calls))[quality["imputed"]] ** 2
    assert true_r2.mean() > 0.5
    assert abs(true_r2 - quality["r2"]).mean() < 0.15

    trainer = Trainer(logger=False, enable_progress_bar=False, accelerator="cpu")
    (batch,) = trainer.predict(model, radfs.GenotypeDataModule(path, qc=QC(enabled=False)))
    assert_allclose(batch["denoised"], dosages, atol=1e-3)
    assert_allclose(batch["r2"][0], quality["r2"], atol=1e-3)
    given = np.where(quality["imputed"], np.nan, calls)
    assert_allclose(model(given), dosages, atol=1e-3)
    assert_allclose(model(given[7:8]), dosages[7:8], atol=1e-3)


def test_far_from_any_typed_variant_the_quality_is_low():
    model = radfs.zoo.load(CHR20)
    pairs = model.reference.units(slice(60))[:, ::15].T.numpy()
    table = pd.DataFrame(pairs[:20] + pairs[20:], columns=model.layout.features["name"][:60])
    found = predict(model, table)
    assert found.quality["r2"][-500:].max() < 0.1
    assert found.quality["r2"][60:80].mean() > 0.5
    assert_allclose(found.denoised.iloc[0, -500:], model.layout.mean[-500:], atol=0.03)


def test_people_in_the_panel_are_imputed_from_the_others():
    model = radfs.zoo.load(CHR20)
    pairs = model.reference.units(slice(None))[:, ::30].T.numpy()
    calls, typed = pairs[:10] + pairs[10:], np.arange(pairs.shape[1]) % 12 == 0
    wrong = model(np.where(typed, calls, np.nan)).numpy().round() != calls
    assert 0.02 < wrong.mean() < 0.08  # as for strangers; from their own haplotypes, under 0.01


@pytest.mark.parametrize("with_panel", [True, False])
def test_denoising_is_never_worse_than_its_input(checkpoint, panel, tmp_path, with_panel):
    calls = panel(tmp_path / "new.vcf", 150, 4)[:, :39].astype(float)
    model, random = radfs.zoo.load(checkpoint), np.random.default_rng(0)
    imputed = model(np.where(np.arange(39) % 7 == 0, calls, np.nan)).numpy()
    model.reference = model.reference if with_panel else None
    assert_array_equal(complete(model, imputed).dosages, imputed)
    assert_array_equal(complete(model, calls).dosages, calls)
    foreign, by_person = random.permuted(calls, axis=0), random.uniform(0, 0.6, (150, 1))
    for truth, sd in [(calls, 0.1), (calls, 0.5), (calls, by_person), (foreign, 0.3)]:
        noisy = (truth + sd * random.normal(size=truth.shape)).clip(0, 2)
        found = complete(model, noisy).dosages.numpy()
        assert np.square(found - truth).mean() < np.square(noisy - truth).mean()
        assert (found.round() != truth).mean() <= (noisy.round() != truth).mean()


def test_the_checkpoint_does_not_tell_whose_haplotypes_it_holds(panel, tmp_path):
    panel(path := tmp_path / "panel.vcf", 60, 1)
    read = panel_reader.read_phased_panel(path, None, None)
    shuffled = np.random.default_rng(0).permutation(np.unpackbits(read.alleles, axis=1), axis=1)
    kept = [
        learn_reference(bits, 120, read.variants).alleles
        for bits in (read.alleles, np.packbits(shuffled, axis=1))
    ]
    assert torch.equal(*kept)
    model, card = pretrain(path, epochs=1, impute=False)
    save_model(model, card, tmp_path / "weights.ckpt")
    state = torch.load(tmp_path / "weights.ckpt", weights_only=True)["state_dict"]
    assert not [name for name in state if name.startswith("reference")]
    assert "holds no haplotypes" in card.limits
    with pytest.raises(radfs.InputError, match="Only 10 of the 40"):
        predict(model, read_genotypes(path).take(slice(10)))


def test_a_phased_panel_is_streamed_as_it_would_be_read(panel, tmp_path, monkeypatch):
    panel(path := tmp_path / "panel.vcf", 30, 2)
    lines = path.read_text().splitlines()
    lines[3] = lines[3].replace("rs1", ".")
    lines[4] = lines[4].replace("\t.\t.\t.\t", "\t.\tLowQual\t.\t")
    lines[5] = lines[5].replace("\tG\t", "\tG,T\t").replace("1|1", "2|1")
    lines[6] = lines[6].replace("1|1", "1")
    path.write_text("\n".join(lines) + "\n")
    read, whole = panel_reader.read_phased_panel(path, None, None), read_genotypes(path)
    whole = whole.take(whole.variants["variant"].to_numpy() != "rs2")
    pairs = np.unpackbits(read.alleles, axis=1, count=60)
    assert_array_equal(pairs[:, ::2] + pairs[:, 1::2], whole.codes)
    pd.testing.assert_frame_equal(read.variants, whole.variants)
    path.write_text(path.read_text().replace("1|0", "0|1"))
    assert panel_reader.read_phased_panel(path, None, None) is None
    monkeypatch.setattr(panel_reader, "MAX_BYTES", 100)
    with pytest.raises(radfs.InputError, match="past the limit"):
        pretrain(path)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_run_names_the_untyped_cause(tmp_path, frozen):
    cohort = simulate_array(2300)
    array, cause = cohort.genotypes.iloc[:, 48:96], f"2:{cohort.truth['pos'][0]}"
    decoys = np.random.default_rng(0).binomial(2, 0.03, (2300, 3))
    dense = array.assign(**{cause: cohort.untyped})
    dense[["2:1090001", "2:1094001", "2:1098001"]] = decoys
    model = pretrain(dense[:250], epochs=1, held_out=0)[0]
    options = {"pretrained": model, "frozen": frozen, "out": tmp_path, "risk": {"enabled": False}}
    run = radfs.select(array[250:], cohort.phenotypes[250:], **options)
    assert run.loci.query("selected")["likely_variant"].tolist() == [cause]
    assert f"likely {cause}" in (tmp_path / "report.html").read_text()
    assert radfs.zoo.load(tmp_path).reference is None


def test_an_array_takes_the_panel_and_trains_its_own_network():
    model, random = radfs.zoo.load(CHR20), np.random.default_rng(0)
    pairs = model.reference.units(slice(None, None, 16)).numpy()
    calls = pairs[:, random.integers(600, size=(200, 2))].sum(2).T
    table = pd.DataFrame(calls, columns=model.layout.features["name"][::16])
    run = radfs.select(table, np.arange(200) < 40, pretrained=model, epochs=1)
    assert any("gave its reference panel" in note for note in run.notes)


def test_controls_in_the_panel_get_no_evidence_from_the_network(checkpoint, panel, tmp_path):
    controls = read_genotypes(checkpoint.with_name("panel.vcf"))
    cases = panel(tmp_path / "cases.vcf", 80, 11).T.astype(np.uint8)
    both = replace(
        controls, samples=pd.RangeIndex(280).astype(str), codes=np.hstack([controls.codes, cases])
    )
    options = {"pretrained": checkpoint, "frozen": True, "evidence": ["default", "ks", "anomaly"]}
    selection = radfs.select(both, np.arange(280) >= 200, **options).selection
    assert not {"ks", "anomaly"} & set(selection.evidence)
    assert not selection.table["selected"].any()
