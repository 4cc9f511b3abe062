"""The share of causal regions found at 5% family-wise error, in nine kinds of clinical study."""

from argparse import ArgumentParser

import numpy as np

import lightning_radfs as radfs
from benchmarks.clinic.cohorts import SCENARIOS, Clinic, clinic
from benchmarks.clinic.peers import SPECIALISTS, standard
from benchmarks.selection.running import print_row, wanted


def ours(study: Clinic, seed: int) -> set[str]:
    """The chromosomes with a hit, under the default settings."""
    inputs = study.genotypes, study.phenotypes, study.endpoints
    table = radfs.select(*inputs, seed=seed, data={"genes": study.genes}).loci
    return set(table["chrom"][table["selected"] & (table["endpoint"] == study.scored)])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=25, help="cohorts in each row")
    parser.add_argument("--seed", type=int, default=20_000, help="lower ones served development")
    parser.add_argument("rows", nargs="*", help="run only the rows whose names hold one of these")
    args = parser.parse_args()
    print_row("scenario", "standard", "radfs", "specialist")
    rows = []
    for name in wanted(SCENARIOS, args):
        judged = []
        for seed in range(args.seed, args.seed + args.cohorts):
            study = clinic(name, seed)
            hits = standard(study), ours(study, seed), SPECIALISTS[name](study)
            judged.append([study.judge(found) for found in hits])
        rows.append(judged)
        print_row(name, *np.mean(judged, 0)[:, 0])
    print_row("mean", *np.mean(rows, (0, 1))[:, 0])
    false = np.sum(rows, (0, 1))[:, 1].astype(int)
    print_row(f"cohorts with a false hit, of {len(rows) * args.cohorts}", *false)


if __name__ == "__main__":
    main()
