"""How well the code stands for untyped variants, and reconstructs typed ones, in real people."""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

import lightning_radfs as radfs
from benchmarks.selection.running import print_row
from lightning_radfs.api.run import run
from lightning_radfs.data.study import QC
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.segments import ld_segments
from lightning_radfs.stats.missing import centred

TYPED, TRAINED, NEAR = 750, 400, 250_000  # one SNP in 4 kb, as in the clinic scenarios
BANDS = {"1-2%": (0.01, 0.02), "2-5%": (0.02, 0.05), "5-15%": (0.05, 0.15)}


def tagging(cohort, typed: np.ndarray, minor: np.ndarray) -> None:
    """The mean, over untyped variants, of the best r² within 250 kb."""
    dosages, sites = torch.from_numpy(cohort.dosages()), cohort.variants.iloc[typed]
    code = HaplotypeCode(dosages[typed], sites, ld_segments(dosages[typed], sites))
    places, units = cohort.variants["pos"].to_numpy(), torch.arange(len(code.first))
    sources = {
        "best typed SNP": (dosages[typed], places[typed]),
        "best haplotype": (code.values(units), places[typed][(code.first + code.last) // 2]),
    }
    print_row("r² with untyped variants of", *BANDS)
    for name, (rows, at) in sources.items():
        means = []
        for low, high in BANDS.values():
            hidden = np.setdiff1d(np.flatnonzero((minor >= low) & (minor < high)), typed)
            r = (normalize(centred(dosages[hidden])) @ normalize(centred(rows)).T).numpy()
            means.append(float((r**2 * (abs(places[hidden, None] - at) < NEAR)).max(1).mean()))
        print_row(name, *means)


def reconstruction(array, rng, trained=TRAINED) -> None:
    """Wrong calls in other people, in percent."""
    order = rng.permutation(len(array.samples))
    true = array.take(people=order[trained:]).dosages().T
    hidden, noisy = (
        rng.random(true.shape) < 0.1,
        (true + rng.normal(0, 0.35, true.shape)).clip(0, 2),
    )
    print_row("wrong calls, %", "a tenth hidden", "noise of SD 0.35", "clean")
    for name, haplotypes in (("haplotypes", True), ("dense network", False)):
        model = radfs.DenoisingSparseAE(haplotypes=haplotypes)
        study = array.take(people=order[:trained])
        run(model, radfs.GenotypeDataModule(study, endpoints=[], qc=QC(enabled=False)), [])
        wrong = [
            model(each).numpy().round() != true
            for each in (np.where(hidden, np.nan, true), noisy, true)
        ]
        print_row(name, *(100 * each.mean() for each in (wrong[0][hidden], *wrong[1:])))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    cohort = read_genotypes(parser.parse_args().data / "1kg_eur_chr20" / "chr20_all.vcf.gz")
    rng, frequency = np.random.default_rng(0), cohort.frequencies()
    minor = np.minimum(frequency, 1 - frequency)
    typed = np.sort(rng.choice(np.flatnonzero(minor >= 0.05), TYPED, replace=False))
    tagging(cohort, typed, minor)
    reconstruction(cohort.take(typed), rng)


if __name__ == "__main__":
    main()
