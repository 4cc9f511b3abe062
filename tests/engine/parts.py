"""Architectures, callbacks and helpers that the engine's tests share with their subprocesses."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Callback
from torch import nn

import lightning_radfs as radfs
from lightning_radfs.api.run import run
from lightning_radfs.data.study import QC
from lightning_radfs.simulation import demo_cohort

ROOT = Path(__file__).parents[2]


class Convolutional(radfs.Autoencoder):
    def __init__(self, channels: int = 4, **kwargs):
        super().__init__(**kwargs)
        self.channels = channels

    def build(self, features, outputs):
        encoder = nn.Sequential(
            nn.Unflatten(1, (1, features)), nn.Conv1d(1, self.channels, 5, padding=2), nn.Tanh()
        )
        return encoder, nn.Conv1d(self.channels, outputs, 3, padding=1)


class Normalised(radfs.Autoencoder):
    tracked = True

    def build(self, features, outputs):
        norm = nn.BatchNorm1d(8, track_running_stats=self.tracked)
        encoder = nn.Sequential(nn.Linear(features, 8, bias=False), norm, nn.Tanh())
        return encoder, nn.Linear(8, outputs * features)


class BatchStatistics(Normalised):
    tracked = False


class Dropping(radfs.Autoencoder):
    def build(self, features, outputs):
        encoder = nn.Sequential(nn.Linear(features, 8), nn.Dropout(0.5), nn.AlphaDropout(0.1))
        return encoder, nn.Linear(8, outputs * features)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.norm = nn.GRU(1, 6, batch_first=True), nn.BatchNorm1d(6)

    def forward(self, dosages):
        return self.norm(self.gru(dosages[..., None])[1][0])


class Recurrent(radfs.Autoencoder):
    def build(self, features, outputs):
        return Reader(), nn.Linear(6, outputs * features)


class Lenient(radfs.KSDeltaSelection):
    def __init__(self, times: float = 2, **kwargs):
        super().__init__(alpha=0.05 * times, **kwargs)


class Powered(radfs.Evidence):
    name, share = "powered", 0.3

    def __init__(self, power: float = 2):
        self.power = power

    def propose(self, scan):
        variants = scan.focus.variants
        yield scan.hypotheses(variants, scan.panel.minor(variants) ** self.power)


class Die(Callback):
    """Ends its own process in the middle of an epoch, as a scheduler or a lost node would."""

    def __init__(self, epoch: int, rank: int = 0, sign: int = 9):
        self.epoch, self.rank, self.sign = epoch, rank, sign

    def on_train_batch_end(self, trainer, *args):
        if (trainer.current_epoch, trainer.global_rank) == (self.epoch, self.rank):
            os.kill(os.getpid(), self.sign)


def linked(people=120, blocks=4, size=3, seed=0):
    """Dosages in blocks of near copies, and two endpoints that have nothing to do with them."""
    random = np.random.default_rng(seed)
    calls = np.repeat(random.binomial(2, 0.3, (people, blocks)), size, axis=1).astype(float)
    changed = random.random(calls.shape) < 0.05
    calls[changed] = random.binomial(2, 0.3, changed.sum())
    ids = [f"person{index}" for index in range(people)]
    endpoints = (random.random((people, 2)) < [0.12, 0.2]).astype(int)
    return pd.DataFrame(calls, ids).add_prefix("v"), pd.DataFrame(endpoints, ids, ["a", "b"])


def fitted(model, genotypes, phenotypes=None, epochs=2, stages=(), truth=None, **options):
    data = radfs.GenotypeDataModule(genotypes, phenotypes, truth=truth, qc=QC(enabled=False))
    run(model, data, stages, epochs=epochs, **options)
    return model


def command(*words, cwd, preexec_fn=None, **variables):
    """Run `radfs` in a new process that can import this module."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    words = [sys.executable, "-m", "lightning_radfs", *map(str, words)]
    return subprocess.run(
        words,
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
        preexec_fn=preexec_fn,
    )


def weights(path):
    state = torch.load(path, weights_only=True)["state_dict"]
    return torch.cat([value.flatten() for key, value in state.items() if key.startswith("stack.")])


def assert_learned(model):
    """The statistics find the demo without a network, so this is the test of training."""
    untrained = model.untrained()
    run(untrained, model.trainer.datamodule, [], seed=model.results.seed, epochs=0)
    before, after = (fit.reconstruction.errors(0).nanmean().item() for fit in (untrained, model))
    assert after < 0.8 * before


def assert_finds_the_demo(table):
    if isinstance(table, Path):
        table = pd.read_csv(table / "selection.tsv", sep="\t")
    hits = table.variant[table.selected & (table.endpoint == "any")]
    assert set(hits) == set().union(*demo_cohort().informative.values())
