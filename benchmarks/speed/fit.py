"""The whole `radfs fit`: the demo, a genome-wide study, and two processes beside one."""

import sys
from functools import partial

import lightning_radfs
from benchmarks.speed.harness import Case, radfs, run
from benchmarks.speed.selection import COVARIATES, ENDPOINTS, firth, write_study


def on_threads(threads, *words):
    """Run the command with so many threads in each of its processes."""
    run("env", f"OMP_NUM_THREADS={threads}", sys.executable, "-m", "lightning_radfs", *words)


def cases(scale, data, scratch):
    out = scratch / "run"
    if scale == 1:
        yield Case(
            "demo, report included",
            "600 × 100, 3 endpoints",
            python=partial(lightning_radfs.select, "demo", out=out),
            command=partial(radfs, "fit", "--config", "configs/demo.yaml", "--out", out),
            peer=partial(run, sys.executable, "-c", "import lightning.pytorch.cli"),
            peer_name="importing lightning.pytorch.cli",
        )
    yield from whole_run(scratch, 2000, 10_000 * scale, processes=True)
    if scale == 10:
        yield from whole_run(scratch, 20_000, 10_000, processes=False)


def whole_run(scratch, people, variants, processes):
    stem = write_study(scratch / "study", variants, people=people)
    genotypes, phenotypes = stem.with_suffix(".bed"), stem.with_suffix(".tsv")
    size = f"{people:,} × {variants:,}, 6 endpoints, 5 covariates"
    words = ["fit", "--data.genotypes", genotypes, "--data.phenotypes", phenotypes]
    words += ["--data.endpoints", ENDPOINTS, "--data.covariates", COVARIATES]
    words += ["--out", scratch / "run"]
    python = partial(lightning_radfs.select, genotypes, phenotypes, ENDPOINTS, COVARIATES)
    yield Case(
        "whole default run" if people < 10_000 else "ten times the people",
        size,
        python=python if variants * people < 10**8 else None,
        command=partial(radfs, *words),
        peer=partial(firth, stem),
        peer_name="plink2 --glm firth-fallback",
    )
    words += ["--trainer.accelerator", "cpu"]
    if processes:
        yield Case(
            "plain scan",
            size,
            command=partial(radfs, *words, "--config", "configs/scan.yaml"),
            peer=partial(firth, stem),
            peer_name="plink2 --glm firth-fallback",
        )
        yield Case(
            "two processes of one thread",
            size,
            command=partial(on_threads, 1, *words, "--trainer.devices", 2),
            peer=partial(on_threads, 1, *words),
            peer_name="one such process",
        )
