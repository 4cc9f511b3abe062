import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from lightning_radfs import DenoisingSparseAE, GenotypeDataModule, InputError, zoo
from lightning_radfs.api.run import run
from lightning_radfs.cli.main import main
from tests.engine.parts import Convolutional, Recurrent, fitted, linked, weights


def saved(model, path):
    model.trainer.save_checkpoint(path, weights_only=False)
    return path


@pytest.fixture(scope="module")
def pretrained():
    reference, _ = linked(people=400, blocks=8, seed=5)
    return fitted(DenoisingSparseAE(folds=1, window=16), reference, epochs=10)


@pytest.mark.parametrize(
    "make",
    [
        lambda: DenoisingSparseAE(layers=[np.int64(7)], window=8, penalty=[3.0, 0.01]),
        lambda: Convolutional(channels=3),
        Recurrent,
    ],
)
def test_a_checkpoint_loads_safely_and_holds_no_person(make, tmp_path):
    genotypes, phenotypes = linked(people=131)
    genotypes.to_csv(tmp_path / "genotypes.csv")
    model = fitted(make(), tmp_path / "genotypes.csv", phenotypes)
    path = saved(model, tmp_path / "model.ckpt")
    checkpoint = torch.load(path, weights_only=True)
    assert checkpoint["radfs_format"] == 2
    assert not any(
        131 in getattr(value, "shape", ()) for value in checkpoint["state_dict"].values()
    )
    assert b"person1" not in path.read_bytes()
    assert b"genotypes.csv" not in path.read_bytes()
    loaded = type(model).load_from_checkpoint(path)
    assert loaded.layout.features["name"] == list(genotypes)
    assert torch.equal(loaded(genotypes, 2), model(genotypes, 2))


def test_format_1_still_opens():
    model = DenoisingSparseAE.load_from_checkpoint(Path(__file__).with_name("format_1.ckpt"))
    expected = np.loadtxt(Path(__file__).with_name("format_1_output.txt"))
    np.testing.assert_allclose(model(np.resize([0, 1, 2, 2, np.nan], (2, 12))), expected, atol=1e-4)


def test_a_run_of_format_1_opens_resumes_and_repeats(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("release_f273a56"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    calls = pd.read_csv("study.csv", index_col=0).drop(columns="y")
    denoised = zoo.load("model.ckpt")(calls[:5], 1)
    np.testing.assert_allclose(denoised, np.loadtxt("denoised.txt"), atol=1e-5)
    denoised = zoo.load("counts.ckpt")(np.arange(16).reshape(2, 8) * 500)
    np.testing.assert_allclose(denoised, np.loadtxt("counts_denoised.txt"), rtol=1e-4)
    for out, start in {"again": "null", "resumed": "halfway.ckpt", "ended": "model.ckpt"}.items():
        main(["fit", "--config=config.yaml", f"--out={out}", f"--ckpt_path={start}"])
        torch.testing.assert_close(
            weights(f"{out}/model.ckpt"), weights("model.ckpt"), atol=1e-4, rtol=0
        )
        assert set(pd.read_table(f"{out}/history.tsv").epoch) == {1, 2, 3, 4}
        assert torch.load(f"{out}/model.ckpt")["global_step"] == 8


def test_a_run_of_format_1_with_families_resumes_on_its_own_folds(tmp_path):
    release = Path(__file__).with_name("release_f273a56")
    study = pd.read_csv(release / "study.csv", index_col=0).assign(FID=np.arange(90) // 3 + 1)

    def resumed(path):
        model = DenoisingSparseAE(layers=[3], folds=2, window=8, wave_size=2)
        run(model, GenotypeDataModule(study, endpoints=["y"]), [], epochs=4, ckpt_path=path)
        return model

    first = resumed(release / "halfway.ckpt")
    assert len(set(first.trainer.datamodule.groups)) == 30
    again = resumed(saved(first, tmp_path / "first.ckpt"))
    assert any("folds of their checkpoint" in note for note in again.results.notes)
    torch.testing.assert_close(
        weights(saved(again, tmp_path / "again.ckpt")),
        weights(release / "model.ckpt"),
        atol=1e-4,
        rtol=0,
    )


def test_resuming_refuses_conflicts_and_imports_nothing(tmp_path):
    cohort = linked()
    path = saved(fitted(DenoisingSparseAE(), *cohort), tmp_path / "model.ckpt")
    conflicts = {
        "noise=0.2, not 0.1": (DenoisingSparseAE(noise=0.1), cohort, 0),
        "holds a DenoisingSparseAE": (Convolutional(), cohort, 0),
        "other people": (DenoisingSparseAE(), linked(seed=1), 0),
        "another seed": (DenoisingSparseAE(), cohort, 1),
    }
    for message, (model, data, seed) in conflicts.items():
        with pytest.raises(InputError, match=message):
            fitted(model, *data, seed=seed, ckpt_path=path)

    checkpoint = torch.load(path, weights_only=True)
    checkpoint["hyper_parameters"]["_class_path"] = "tabnanny.NannyNag"
    torch.save(checkpoint, path)
    fitted(DenoisingSparseAE(), *cohort, ckpt_path=path)
    assert "tabnanny" not in sys.modules

    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        fitted(DenoisingSparseAE(), *cohort, ckpt_path=path)
    del checkpoint["hyper_parameters"]["_class_path"]
    torch.save(checkpoint | {"radfs_format": 3}, path)
    with pytest.raises(InputError, match="upgrade"):
        DenoisingSparseAE.load_from_checkpoint(path)


def test_a_frozen_start_follows_its_variants(pretrained):
    genotypes, phenotypes = linked(blocks=8)
    study = genotypes[["v2", "v1", "v0", *genotypes.columns[5:]]].copy()
    study.insert(4, "v99", genotypes["v20"])
    model = fitted(DenoisingSparseAE().start_from(pretrained, frozen=True), study, phenotypes, 3)
    errors = torch.cat([model.reconstruction.errors(w)[0] for w in range(2)]).T
    expected = pretrained.anomaly(study.reindex(columns=genotypes.columns))
    shared = study.columns.drop("v99")
    torch.testing.assert_close(
        errors[:, study.columns.get_indexer(shared)],
        expected[:, genotypes.columns.get_indexer(shared)],
        atol=1e-4,
        rtol=1e-4,
    )
    assert errors.isfinite().all()


def test_a_start_undoes_swapped_alleles(pretrained):
    genotypes, phenotypes = linked(blocks=8)
    swapped = np.arange(24) % 5 == 0
    study = genotypes.copy()
    study.loc[:, swapped] = 2 - study.loc[:, swapped]
    model = DenoisingSparseAE().start_from(pretrained, True, np.arange(24), swapped)
    fitted(model, study, phenotypes)
    torch.testing.assert_close(model.anomaly(study), pretrained.anomaly(genotypes))


def test_a_loaded_model_is_the_start_of_its_next_fit(tmp_path):
    source = fitted(DenoisingSparseAE(), *linked(seed=5))
    path = saved(source, tmp_path / "model.ckpt")
    genotypes, phenotypes = linked()
    model = fitted(DenoisingSparseAE.load_from_checkpoint(path), genotypes, phenotypes, epochs=0)
    torch.testing.assert_close(model(genotypes, 3), source(genotypes, 0))
    with pytest.raises(InputError, match="controls of this very cohort"):
        fitted(DenoisingSparseAE.load_from_checkpoint(path), *linked(seed=5), seed=1)


def test_a_start_that_does_not_fit_is_refused(pretrained):
    genotypes, phenotypes = linked(blocks=8)
    with pytest.raises(InputError, match="Only 0 of these 24"):
        fitted(DenoisingSparseAE().start_from(pretrained), genotypes.add_prefix("x"), phenotypes)
    with pytest.raises(InputError, match="another architecture"):
        fitted(DenoisingSparseAE(layers=[5]).start_from(pretrained), genotypes, phenotypes)
