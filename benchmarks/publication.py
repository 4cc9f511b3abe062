"""Effects against PLINK 2's, how often a credible set holds the cause, and null replications."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

import lightning_radfs as radfs
from benchmarks.selection.cohorts import Draw, logistic, reference
from benchmarks.selection.peers import write_bed
from benchmarks.selection.running import options, print_row, wanted
from benchmarks.speed.harness import run
from benchmarks.two_cohorts import study
from lightning_radfs.selection.fine_mapping import fine_map
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.logistic import Logistic
from lightning_radfs.stats.panel import Panel


def effects(args, rng) -> None:
    """8,000 variants in real LD with a frequency of 5% or more, 2% missing, and two covariates."""
    print_row("people", "cases", "largest gap in effects, in errors", "largest gap in errors")
    for people, share in ((2000, 0.1), (600, 0.1), (300, 0.5), (600, 0.04)):
        draw, covariates = Draw(args.data, rng, people, 800, 4), rng.normal(size=(people, 2))
        calls = draw.calls
        y = logistic(rng, 0.7 * calls[:, draw.variants].sum(1) + covariates @ [0.6, 0.3], share)
        calls[rng.random(calls.shape) < 0.02] = np.nan
        ids = pd.Index([f"P{person}" for person in range(people)], name="IID")
        sheet = pd.DataFrame(covariates, ids, ["age", "dose"])
        with TemporaryDirectory() as scratch:
            stem = Path(scratch, "cohort")
            write_bed(calls, y, stem)
            sheet.set_index([ids.rename("FID"), ids]).to_csv(f"{stem}.c", sep=" ")
            glm = "--glm", "firth", "hide-covar", "omit-ref", "--threads", 1, "--memory", 1000
            run("plink2", "--bfile", stem, "--covar", f"{stem}.c", "--out", stem, *glm)
            plink = pd.read_table(f"{stem}.PHENO1.glm.firth", index_col="ID")
            inputs = f"{stem}.bed", sheet.assign(y=y * 1), ["y"], list(sheet)
            ours = radfs.select(*inputs, epochs=0, evidence=["single"]).table
        both = ours.set_index("variant").join(plink).query("0.05 <= frequency <= 0.95")
        error = both["LOG(OR)_SE"]
        gaps = (both.beta - np.log(both.OR)) / error, both.standard_error / error - 1
        print_row(people, int(y.sum()), *(gap.abs().max() for gap in gaps))


def credible_sets(args, rng) -> None:
    """Loci of 150 consecutive real SNPs whose best p-value passes 1e-5."""
    haplotypes = reference(args.data)
    print_row("people", "case share", "causes", "loci", "sets", "sets that hold a cause")
    for people, share, causes in ((2000, 0.1, 1), (600, 0.1, 1), (1000, 0.5, 1), (2000, 0.1, 2)):
        held, loci = [], 0
        while loci < args.cohorts:
            start = rng.integers(len(haplotypes) - 150)
            drawn = rng.integers(haplotypes.shape[1], size=(2, people))
            calls = haplotypes[start : start + 150][:, drawn].sum(1, np.float32)
            causal = rng.choice(150, causes, replace=False)
            size = rng.uniform(4, 9, causes) / (people * share * (1 - share)) ** 0.5
            y = logistic(rng, size / calls[causal].std(1) @ calls[causal], share)
            null = Logistic(torch.tensor(y * 1.0), torch.zeros(people, 0))
            panel = Panel(torch.from_numpy(calls), null.covariates, null.controls)
            lead = int(null.scores(panel.genotypes).z.nan_to_num().abs().argmax())
            if null.z(panel.genotypes[[lead]]).abs() > 4.42:
                found = fine_map(panel, MixedModel(null, None, people), panel.variants, lead)
                held += [np.isin(causal, inside).any() for inside in found.sets]
                loci += 1
        print_row(people, share, causes, loci, len(held), f"{np.mean(held):.1%}")


def replication(args, rng) -> None:
    """A run's variants, gene and interactions, in cohorts where none has an effect."""
    with TemporaryDirectory() as folder:
        radfs.select(*study(args.seed), ["y"], ["age"], epochs=0, out=folder)
        seeds = range(args.seed + 1, args.seed + 1 + args.cohorts)
        tables = [radfs.replicate(folder, *study(seed, strength=0)).table for seed in seeds]
    print_row("hits", "null cohorts", "with any hit replicated")
    print_row(len(tables[0]), len(tables), sum(table.replicated.any() for table in tables))


def main() -> None:
    args = options(__doc__, cohorts=200)
    parts = {part.__name__: part for part in (effects, credible_sets, replication)}
    for name in wanted(parts, args):
        parts[name](args, np.random.default_rng(args.seed))


if __name__ == "__main__":
    main()
