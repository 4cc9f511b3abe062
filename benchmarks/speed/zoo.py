"""Listing, loading, applying and pretraining zoo models."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from benchmarks.speed.harness import Case, radfs
from lightning_radfs import zoo
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.zoo.prediction import predict
from lightning_radfs.zoo.pretraining import pretrain

NAME = "1kg-chr20-denoiser"


def cases(scale: int, data: Path, scratch: Path) -> Iterator[Case]:
    def command(*words: object) -> partial:
        return partial(lambda: radfs(*words, "--out", tempfile.mkdtemp(dir=scratch)))

    if scale == 1:
        listing = partial(radfs, "zoo", "list")
        yield Case("zoo list", f"{len(zoo.available())} models", zoo.available, listing)
        bare = partial(torch.load, zoo.locate(NAME), weights_only=True)
        yield Case("zoo load", NAME, partial(zoo.load, NAME), None, bare, "torch.load")

    cohort = read_genotypes(data / "imputed_chr20" / "minimac4.dose.vcf.gz")
    names = cohort.variants["variant"] + "_" + cohort.variants["effect_allele"]
    table = pd.concat([pd.DataFrame(cohort.dosages().T, columns=names)] * scale, ignore_index=True)
    table.to_csv(path := scratch / "dosages.csv", index_label="id")
    python = partial(predict, zoo.load(NAME), path)
    size = f"{len(table):,} × {len(names):,}"
    yield Case("predict", size, python, command("predict", NAME, "--genotypes", path))

    panel, listed = data / "imputed_chr20" / "reference.vcf.gz", scratch / "variants.txt"
    listed.write_text("\n".join(cohort.variants["variant"][: 120 * scale]))
    words = "pretrain", "--genotypes", panel, "--variants", listed
    yield Case(
        "pretrain", f"300 × {120 * scale:,}", partial(pretrain, panel, listed), command(*words)
    )
