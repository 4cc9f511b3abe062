"""Low-frequency untyped causes: haplotypes, against imputing by Beagle and then running PLINK 2.

The panels come from the study's own population and hold every cause, which is the best case for
imputation. One cohort's genotypes serve all draws of the causes. Needs `beagle` and `plink2`.
"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from benchmarks.clinic.cohorts import CAUSES, IDS, PEOPLE, REGIONS, TYPED
from benchmarks.clinic.regions import simulate
from benchmarks.selection.peers import ALPHA
from benchmarks.selection.running import code_of, print_row
from benchmarks.speed.harness import run
from lightning_radfs.data.study import load_study
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule

PANELS = 300, 3000
SCENARIOS = {"untyped, low frequency": (1, 0.045), "two such in a region": (2, 0.065)}


def population(rng) -> tuple[pd.DataFrame, np.ndarray]:
    """Variants of 1% or more, and their alleles `[variants, people, 2]`; the study comes first."""
    tables, alleles, people = [], [], PEOPLE + max(PANELS)
    for chrom in range(1, REGIONS + 1):
        source = simulate(int(rng.integers(1, 2**31)), people)
        rows = source.between(0.01, 1)
        rows = rows[np.unique(source.positions[rows], return_index=True)[1]]
        table = pd.DataFrame({"pos": source.positions[rows], "maf": source.frequency[rows]})
        typed = table.index.isin(rng.permutation(table.index[table.maf >= 0.05])[:TYPED])
        tables.append(table.assign(chrom=str(chrom), typed=typed))
        alleles.append(source.alleles(rows).reshape(-1, people, 2))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(variant=table.chrom + ":" + table.pos.astype(str)), np.concatenate(alleles)


def write_vcf(path: Path, sites: pd.DataFrame, alleles: np.ndarray, names, bar: str) -> Path:
    text = np.zeros((*alleles.shape[:2], 4), np.uint8)
    text[..., 0], text[..., 2], text[..., 1::2] = ord("\t"), ord(bar), alleles + ord("0")
    with path.open("wb") as file:
        fixed = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"
        file.write(("##fileformat=VCFv4.2\n" + "\t".join([*fixed.split(), *names])).encode())
        for site, calls in zip(sites.itertuples(), text, strict=True):
            file.write(f"\n{site.chrom}\t{site.pos}\t{site.variant}\tA\tG\t.\t.\t.\tGT".encode())
            file.write(calls.tobytes())
        file.write(b"\n")
    return path


def draw(rng, sites, alleles, count: int, share: float) -> tuple[set[str], np.ndarray]:
    causal, effect = {str(at + 1) for at in rng.permutation(REGIONS)[:CAUSES]}, 0
    for chrom in sorted(causal):
        rows = rng.choice(np.flatnonzero((sites.chrom == chrom) & (sites.maf < 0.05)), count, False)
        copies = alleles[rows, :PEOPLE].sum((0, 2))
        effect += (copies - copies.mean()) / copies.std()
    liability = share**0.5 * effect + (1 - CAUSES * share) ** 0.5 * rng.standard_normal(PEOPLE)
    return causal, (liability > np.quantile(liability, 0.9)) * 1


def plink(vcf: Path, dosages: bool, status: pd.DataFrame) -> list[set[str]]:
    """The chromosomes with a hit for each endpoint, by Bonferroni."""
    stem = vcf.parent / "glm"
    status.to_csv(f"{stem}.pheno", sep="\t")
    imputed = ("dosage=DS", "--extract-if-info", "DR2", ">=", "0.3") if dosages else ()
    run(
        *("plink2", "--vcf", vcf, *imputed, "--pheno", f"{stem}.pheno", "--1", "--maf", 0.005),
        *("--glm", "allow-no-covars", "--threads", 1, "--memory", 1000, "--out", stem),
    )
    tables = (pd.read_table(f"{stem}.{name}.glm.logistic.hybrid") for name in status)
    return [set(t["#CHROM"][t["P"] < ALPHA / len(t)].astype(str)) for t in tables]


def ours(cohort: Cohort, status: pd.Series) -> set[str]:
    study = load_study(cohort, status.to_frame())
    analysis = analyse(study, torch.from_numpy(study.cohort.dosages()))
    found = select_variants(analysis, Rule(), code=code_of(study))[status.name]
    leads = [*np.flatnonzero(found.selected), *(s.lead for s in found.signals if s.selected)]
    return set(study.cohort.variants["chrom"].iloc[leads])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=25, help="of the causes, in each scenario")
    draws, rng = parser.parse_args().draws, np.random.default_rng(20_000)
    sites, alleles = population(rng)
    typed, study = sites[sites.typed], alleles[sites.typed, :PEOPLE]
    drawn = [draw(rng, sites, alleles, *each) for each in SCENARIOS.values() for _ in range(draws)]
    status = pd.DataFrame({f"y{at}": case for at, (_, case) in enumerate(drawn)}, IDS)
    print_row("method", *SCENARIOS, f"false runs, of {len(drawn)}")

    def report(method: str, hits: list[set[str]]) -> None:
        pairs = list(zip(hits, (causal for causal, _ in drawn), strict=True))
        found = np.reshape([len(hit & causal) / CAUSES for hit, causal in pairs], (-1, draws))
        print_row(method, *found.mean(1), sum(bool(hit - causal) for hit, causal in pairs))

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        array = write_vcf(folder / "array.vcf", typed, np.sort(study), IDS, "/")
        report("PLINK 2 on the array", plink(array, False, status))
        for size in PANELS:
            names, out = [f"R{at}" for at in range(size)], folder / "imputed"
            panel = write_vcf(
                folder / "panel.vcf", sites, alleles[:, PEOPLE:][:, :size], names, "|"
            )
            run("beagle", f"gt={array}", f"ref={panel}", f"out={out}", "nthreads=1")
            report(
                f"Beagle from {size:,} people, then PLINK 2",
                plink(folder / "imputed.vcf.gz", True, status),
            )
    cohort = Cohort.from_dosages(study.sum(2, dtype=np.float32), IDS, typed)
    report("radfs on the array", [ours(cohort, status[name]) for name in status])


if __name__ == "__main__":
    main()
