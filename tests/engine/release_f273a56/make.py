"""Wrote the files beside it. Run it in this folder, with commit f273a56 on PYTHONPATH."""

import shutil
import tempfile

import numpy as np
import pandas as pd
from lightning.pytorch.callbacks import ModelCheckpoint

import lightning_radfs as radfs

random = np.random.default_rng(0)
calls = pd.DataFrame(random.binomial(2, 0.35, (90, 4)).repeat(3, axis=1)).add_prefix("v")
calls = calls.mask(random.random(calls.shape) < 0.1, 1).add_prefix("p", axis=0)
calls.assign(y=(random.random(90) < 0.1 + 0.3 * calls.v0) * 1).to_csv("study.csv")
counts = pd.DataFrame(random.poisson(random.uniform(500, 3000, 8), (30, 8))).add_prefix("g")

with tempfile.TemporaryDirectory() as out:
    model = radfs.DenoisingSparseAE(layers=[3], folds=2, window=8, wave_size=2)
    halfway = ModelCheckpoint(out, "{epoch}", save_top_k=-1)
    trainer = {"callbacks": [halfway], "enable_checkpointing": True}
    radfs.select("study.csv", endpoints=["y"], model=model, epochs=4, out=out, trainer=trainer)
    shutil.copy(f"{out}/epoch=1.ckpt", "halfway.ckpt")
    for name in ("model.ckpt", "config.yaml"):
        shutil.copy(f"{out}/{name}", name)
np.savetxt("denoised.txt", model(calls[:5], 1), "%.6f")

vae = radfs.VAE([2], likelihood="negative_binomial")
radfs.rank(counts, np.arange(30) % 2, model=vae, epochs=2, data={"counts": True})
vae.trainer.save_checkpoint("counts.ckpt", weights_only=True)
np.savetxt("counts_denoised.txt", vae(np.arange(16).reshape(2, 8) * 500), "%.3f")
