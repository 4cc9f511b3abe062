import re
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from lightning_radfs import VAE, Autoencoder, DenoisingSparseAE
from lightning_radfs.cli.main import main
from lightning_radfs.contract import check_architecture

PAGE = Path(__file__).parents[2] / "docs" / "architectures.md"


@pytest.mark.parametrize("architecture", [DenoisingSparseAE, VAE])
def test_the_shipped_architectures(architecture):
    check_architecture(architecture)


def test_the_documented_example(tmp_path, monkeypatch, panel):
    code = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "documented.py").write_text("\n".join(code))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    import_module("documented").test_contract()
    panel(tmp_path / "panel.vcf", 60, 1)
    panel(tmp_path / "cohort.vcf", 10, 2)
    commands = re.findall(r"^radfs (.*)", PAGE.read_text(), re.MULTILINE)
    for command, quick in zip(commands, ["--trainer.max_epochs=1", "--epochs=1", ""], strict=True):
        main(f"{command} {quick}".replace("my_package", "documented").replace(".gz", "").split())
    assert pd.read_csv("radfs_predictions/latent.tsv", sep="\t").shape == (10, 33)


class Step(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, values):
        return self.step(values)


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        (lambda x: x - x.mean(0), "whoever else is in the batch"),
        (lambda x: x + torch.randn_like(x), "same output twice"),
        (lambda x: x * 0, "learn"),
        (lambda x: x[:, :2], "must train"),
        (lambda x: x + np.float32("nan"), "must train"),
    ],
)
def test_a_broken_rule_is_named(step, rule):
    class Broken(Autoencoder):
        def build(self, features, outputs):
            encoder = nn.Sequential(nn.Linear(features, 8), Step(step))
            return encoder, nn.Linear(8, outputs * features)

    with pytest.raises(AssertionError, match=rule):
        check_architecture(Broken)
