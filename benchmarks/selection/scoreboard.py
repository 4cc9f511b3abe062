"""The share of causal loci found at 5% family-wise error, beside PLINK, with an ablation."""

from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

import lightning_radfs as radfs
from benchmarks.selection import peers
from benchmarks.selection.cohorts import MORE, NINE, Cohort
from benchmarks.selection.running import cohorts, options, print_row, ranked, wanted
from lightning_radfs.api.run import run
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.evidence import DEFAULT
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule

FIXED = "rare haplotypes"  # the network's test, fixed before any tuning
ABLATED_COHORTS = 10
MULTISURF_COHORTS = 2


class Nothing(nn.Module):
    def forward(self, inputs):
        return torch.zeros_like(inputs[:, :1])


class Frequencies(radfs.Autoencoder):
    """No network: a decoder that sees nothing stays at the controls' genotype frequencies."""

    def build(self, features, outputs):
        return Nothing(), nn.Linear(1, outputs * features)


def fit(cohort: Cohort, model: radfs.Autoencoder, seed: int, epochs: int | None = None):
    data = radfs.GenotypeDataModule(cohort.genotypes, cohort.phenotypes, cohort.endpoints)
    stages = [radfs.AnomalyScoring(), radfs.KSDeltaSelection()]
    return run(model, data, stages, seed=seed, epochs=epochs).table, data


def ablate(cohort: Cohort, model: radfs.Autoencoder, data, seed: int) -> dict[str, np.ndarray]:
    """The hits with each kind of evidence off, on the same network, and with no network."""
    analysis = analyse(data.study, data.inputs(model.device))
    position = cohort.genotypes.columns.get_indexer(data.study.cohort.variants["variant"])
    hits = {}
    for kind in DEFAULT:
        rule = Rule(evidence=tuple(other for other in DEFAULT if other != kind))
        found = select_variants(analysis, rule, model.reconstruction)[cohort.endpoint]
        hits[f"no {kind.name}"] = position[found.selected]
    hits["frequencies"] = ranked(fit(cohort, Frequencies(), seed, epochs=0)[0], cohort)
    return hits


def top_loci(cohort: Cohort, order: np.ndarray) -> float:
    """The share of causal loci among as many best-ranked loci."""
    best = list(dict.fromkeys(cohort.block[order].tolist()))[: len(cohort.causal)]
    return len(cohort.causal.intersection(best)) / len(cohort.causal)


def scenario(name: str, args, scratch: Path) -> tuple[dict[str, float], dict[str, int], int]:
    """Each method's mean share found, its cohorts with a false hit, and all cohorts."""
    judged: dict[str, list] = {}
    count = args.cohorts * (1 if name in NINE else 2 if name == FIXED else 0.5)
    for k, (seed, cohort) in enumerate(cohorts(name, (NINE | MORE)[name], args, ceil(count))):
        model = radfs.DenoisingSparseAE()
        table, data = fit(cohort, model, seed)
        hits = {
            "radfs": ranked(table, cohort),
            "Firth": peers.firth(cohort, scratch),
            "BOOST": peers.boost(cohort, scratch),
        }
        if name == FIXED or (name in NINE and k < ABLATED_COHORTS):
            hits |= {"all": hits["radfs"], **ablate(cohort, model, data, seed)}
        scores = {method: cohort.judge(found) for method, found in hits.items()}
        if name in NINE and k < MULTISURF_COHORTS:
            scores["radfs by rank"] = top_loci(cohort, ranked(table, cohort, False)), False
            scores["MultiSURF by rank"] = top_loci(cohort, peers.multisurf(cohort)), False
        for method, score in scores.items():
            judged.setdefault(method, []).append(score)
    return (
        {method: float(np.mean([s[0] for s in scores])) for method, scores in judged.items()},
        {method: sum(s[1] for s in scores) for method, scores in judged.items()},
        len(judged["radfs"]),
    )


def main() -> None:
    args = options(__doc__, cohorts=30)
    columns = ["radfs", "Firth", "BOOST", "radfs by rank", "MultiSURF by rank"]
    results = {}
    print_row("scenario", *columns)
    with TemporaryDirectory() as scratch:
        for name in wanted(NINE | MORE, args):
            results[name] = scenario(name, args, Path(scratch))
            print_row(name, *(results[name][0].get(column, "") for column in columns))
    nine = [results[name][0] for name in NINE if name in results]
    if nine:
        print_row("mean of the nine", *(np.mean([row[c] for row in nine]) for c in columns))
    false = (sum(row[1][column] for row in results.values()) for column in columns[:3])
    print_row(f"cohorts with a false hit, of {sum(row[2] for row in results.values())}", *false)

    columns = ["all", *(f"no {kind.name}" for kind in DEFAULT), "frequencies"]
    print()
    print_row("scenario", *columns)
    for name, (found, *_) in results.items():
        if "all" in found:
            print_row(name, *(found[column] for column in columns))
    if nine:
        print_row("mean of the nine", *(np.mean([row[c] for row in nine]) for c in columns))


if __name__ == "__main__":
    main()
