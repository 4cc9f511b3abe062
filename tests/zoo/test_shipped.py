import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import lightning_radfs as radfs
from lightning_radfs.cli.main import main
from lightning_radfs.pretrained import catalogue
from lightning_radfs.shipped_files import shipped
from lightning_radfs.zoo import measures, recipes

NAMES = radfs.zoo.available()


def outputs(model):
    """A few numbers from each of a model's outputs, on a fixed input with missing values."""
    steps = np.arange(2 * len(model.layout.mean)).reshape(2, -1)
    mean = model.layout.mean.numpy()
    values = (mean + np.sin(steps) / 2).clip(0, model.categories - 1 if model.categories else None)
    values[steps % 11 == 0] = np.nan
    parts = model(values), model.encode(values), model.anomaly(values).nan_to_num()
    return [[part.mean().item(), *part[1, :: part.shape[1] // 5].tolist()] for part in parts]


def test_the_zoo_is_complete_and_small():
    assert set(NAMES) == set(recipes.RECIPES)
    assert sum(path.stat().st_size for path in shipped("zoo").iterdir()) < 30e6


@pytest.mark.parametrize("name", NAMES)
def test_an_entry_gives_its_stored_outputs(name):
    stored = json.loads(Path(__file__).with_name("outputs.json").read_text())[name]
    model = radfs.zoo.load(name)
    for loaded in (model, type(model).load_from_checkpoint(radfs.zoo.locate(name))):
        for found, expected in zip(outputs(loaded), stored, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_an_entry_has_a_card_and_holds_nothing_personal(name, capsys):
    main(["zoo", "show", name])
    card = capsys.readouterr().out
    for part in ("credit", "licence", "genome build", "it holds", "Measured benefit", "Limits"):
        assert part in card
    assert catalogue.entries()[name]["sha256"] in card
    content = repr(torch.load(radfs.zoo.locate(name), weights_only=True))
    for trace in ("HG00", "TCGA-", "'/", ".vcf", ".csv"):
        assert trace not in content


def test_listing_imports_no_torch():
    code = (
        "import sys; from lightning_radfs.cli.main import main; main(['zoo', 'list']);"
        "sys.exit(bool({'torch', 'lightning', 'pandas'} & set(sys.modules)))"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert [line.split()[0] for line in shown.stdout.splitlines()] == NAMES


def test_the_frozen_demo_ensemble_gives_the_demos_result(tmp_path):
    words = ["--config", "configs/demo.yaml", "--pretrained", "demo", "--frozen"]
    main(["fit", *words, "--out", str(tmp_path)])
    frozen = pd.read_csv(tmp_path / "selection.tsv", sep="\t").query("selected")
    trained = radfs.select("demo").table.query("selected")
    assert len(frozen) > 0
    assert set(frozen["endpoint"] + frozen["variant"]) == set(
        trained["endpoint"] + trained["variant"]
    )


def test_the_chr20_model_imputes_an_array_as_well_as_beagle(public_data):
    errors = recipes.chr20_imputation(radfs.zoo.load("1kg-chr20-denoiser"), public_data)
    assert (errors.loc["this model"] < errors.loc["Beagle"]).all()
    for program in ("Minimac 4", "Beagle"):
        assert (errors.loc[f"{program}, then this model"] <= errors.loc[program]).all()


def test_the_denoiser_makes_ten_times_fewer_errors(public_data):
    model = radfs.zoo.load("1kg-chr20-denoiser")
    truth = recipes.chr20_dosages(model, public_data, "truth")[:40, :700]
    assert measures.denoising(model, truth, 0, slice(700))["ratio"].iloc[:2].min() >= 10


def test_the_pretrained_vae_ranks_few_samples_better(public_data):
    shared = recipes.tcga_agreement(radfs.zoo.load("tcga-vae"), public_data, draws=3)["mean"]
    assert shared["pretrained"] > shared["from scratch"]


def test_retraining_gives_an_entry_that_helps(public_data, tmp_path):
    main(["zoo", "retrain", "hiv-rt", "--data", str(public_data), "--out", str(tmp_path)])
    model = radfs.zoo.load(
        tmp_path / "hiv-rt.ckpt", catalogue.entries(tmp_path)["hiv-rt"]["sha256"]
    )
    losses = recipes.hiv_losses(model, public_data).iloc[:, 0]
    assert losses.iloc[:2].max() < 0.9 * losses.iloc[2:].min()
