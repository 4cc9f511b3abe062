"""Each kind of evidence, and KS, beside PLINK and SciPy. Reading is included."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy.stats import ks_2samp

import lightning_radfs as radfs
from benchmarks.selection.peers import write_bed
from benchmarks.speed.harness import Case, run
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.evidence import find_evidence
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule
from lightning_radfs.stats.ks import ks_statistic

PEOPLE = 2000
ENDPOINTS = [f"y{k}" for k in range(6)]
COVARIATES = [f"c{k}" for k in range(5)]


def write_study(stem, variants, seed=0, people=PEOPLE):
    """A null PLINK fileset with LD between neighbours, six endpoints and five covariates."""
    rng = np.random.default_rng(seed)
    bar = np.repeat(rng.integers(13, 128, -(-variants // 10), np.uint8), 10)[:variants, None]
    calls = np.zeros((variants, people), np.int8)
    for _ in range(2):
        draws = rng.integers(256, size=calls.shape, dtype=np.uint8)
        copied = rng.integers(256, size=calls.shape, dtype=np.uint8) < 200
        for k in range(1, 10):
            np.copyto(draws[k::10], draws[k - 1 :: 10][: len(draws[k::10])], where=copied[k::10])
        calls += draws < bar
    ids = [f"P{i}" for i in range(people)]
    table = pd.DataFrame({"FID": ids, "IID": ids})
    table[ENDPOINTS] = 1 + (rng.random((people, 6)) < 0.07)
    table[COVARIATES] = rng.normal(size=(people, 5)).round(4)
    write_bed(calls.T, table["y0"].to_numpy() - 1, stem)
    table.to_csv(stem.with_suffix(".tsv"), sep="\t", index=False)
    return stem


def firth(stem):
    table = stem.with_suffix(".tsv")
    run(
        *("plink2", "--bfile", stem, "--glm", "firth-fallback", "hide-covar", "--out", stem),
        *("--pheno", table, "--pheno-name", *ENDPOINTS),
        *("--covar", table, "--covar-name", *COVARIATES),
    )


def boost(stem):
    run("plink1.9", "--bfile", stem, "--allow-no-sex", "--fast-epistasis", "boost", "--out", stem)


def scan(stem, kind, endpoints, covariates=None):
    """Adjusted p-values from one kind of evidence that needs no network."""
    files = stem.with_suffix(".bed"), stem.with_suffix(".tsv")
    data = radfs.GenotypeDataModule(*files, endpoints, covariates)
    analysis = analyse(data.study, data.inputs(torch.device("cpu")))
    select_variants(analysis, Rule(evidence=find_evidence([kind])))


def cases(scale, data, scratch):
    stem, size = write_study(scratch / "short", 1000 * scale), f"2,000 × {1000 * scale:,}"
    one = partial(scan, stem, endpoints=["y0"])
    yield Case("all pairs", size, partial(one, "pair"), None, partial(boost, stem), "PLINK BOOST")
    for kind in ("triple", "pattern", "genotypic"):
        yield Case(f"{kind} evidence", size, partial(one, kind))
    files = stem.with_suffix(".bed"), stem.with_suffix(".tsv")
    network = partial(radfs.select, *files, ["y0"], evidence=["ks", "anomaly"])
    yield Case("ks and anomaly evidence, with training", size, network)

    cases_, controls = torch.rand(2000 * scale, 100), torch.rand(2000 * scale, 900)
    yield Case(
        "KS",
        f"1,000 × {2000 * scale:,}",
        partial(ks_statistic, cases_, controls),
        peer=partial(ks_2samp, cases_.numpy(), controls.numpy(), axis=1),
        peer_name="scipy.stats.ks_2samp",
    )
