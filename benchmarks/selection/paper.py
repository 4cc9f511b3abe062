"""The experiments of Mapelli 2022, with its rules and with the default."""

from argparse import ArgumentParser

import numpy as np
import pandas as pd
import yaml

import lightning_radfs as radfs
from benchmarks.selection.running import print_row
from lightning_radfs.api.run import run
from lightning_radfs.callbacks.history import TrainingHistory
from lightning_radfs.shipped_files import shipped
from lightning_radfs.stats.ks import above_quantile

THESIS = yaml.safe_load((shipped("configs") / "thesis.yaml").read_text())
EPOCHS = THESIS["trainer"]["max_epochs"]


def thesis_model(**changes) -> radfs.DenoisingSparseAE:
    # One λ from the middle of the grid, which is a third of the work.
    return radfs.DenoisingSparseAE(**THESIS["model"]["init_args"] | {"penalty": 0.01} | changes)


def denoising(seeds: range) -> None:
    """Figures 2-4: the curves' last points, on training and held-out controls."""
    rows = []
    for seed in seeds:
        cohort = radfs.simulate(seed=seed)
        models = {
            "denoising": thesis_model(learners=1),
            "MSE": thesis_model(learners=1, denoising=False),
            "default": radfs.DenoisingSparseAE(),
        }
        for name, model in models.items():
            data = radfs.GenotypeDataModule(
                cohort.dosages, cohort.phenotypes, truth=cohort.genotypes
            )
            epochs = None if name == "default" else EPOCHS
            history = run(model, data, [TrainingHistory()], seed=seed, epochs=epochs).history
            rows.append(history[history["epoch"] == history["epoch"].max()].assign(model=name))
    table = pd.concat(rows).pivot_table("value", "model", ["metric", "split"])
    print(table.round(3).to_string(), end="\n\n", flush=True)


def multi_outcome(seeds: range) -> None:
    """Tables 1-2: mean FSP / FSC."""
    rows = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        lengths, shares = rng.integers(10, 16, 5), rng.uniform(0.6, 0.9, 5)
        cohort = radfs.simulate(1000, 100, 50, (3, 2), (0.8, 0.7), lengths, shares, seed=seed)
        inputs = {"genotypes": cohort.dosages, "phenotypes": cohort.phenotypes, "seed": seed}
        picks = {"default": selections(radfs.select(**inputs).table)}
        for name, univariate in (("multi-outcome", False), ("univariate", True)):
            options = {"method": "ks", "univariate": univariate, "epochs": EPOCHS}
            table = radfs.select(**inputs, model=thesis_model(), **options).table
            picks[f"{name} ks"] = selections(table)
            picks[f"{name} combined"] = selections(table, delta=0.5)
        for rule, found in picks.items():
            rows += [(rule, name, *cohort.recovery(hits, name)) for name, hits in found.items()]
    table = pd.DataFrame(rows, columns=["rule", "endpoint", "fsp", "fsc"])
    means = table.groupby(["rule", "endpoint"], sort=False).mean()
    print_row("rule", *table["endpoint"].unique())
    for rule, part in means.groupby("rule", sort=False):
        print_row(rule, *(f"{fsp:.2f} / {fsc:.2f}" for fsp, fsc in part.to_numpy()))


def selections(table: pd.DataFrame, delta: float = 0) -> dict[str, set[str]]:
    found = {}
    for name, rows in table[table["endpoint"] != "union"].groupby("endpoint", sort=False):
        kept = above_quantile(rows["delta"].to_numpy(), rows["selected"].to_numpy(), delta)
        found[name] = set(rows["variant"][kept])
    return found | {"union": set().union(*(hits for name, hits in found.items() if name != "any"))}


def noise(seeds: range) -> None:
    """How many of 100 variants the `ks` rule picks when none matters."""
    for learners in (10, 50):
        picked = []
        for seed in seeds:
            cohort = radfs.simulate(pattern_length=0, seed=seed)
            options = {"model": thesis_model(learners=learners), "epochs": EPOCHS, "seed": seed}
            result = radfs.select(cohort.dosages, cohort.phenotypes, method="ks", **options)
            picked.append(int(result.table["selected"].sum()))
        print(f"\nNoise variants picked by the ks rule with {learners} learners: {picked}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=5)
    parser.add_argument("--seed", type=int, default=20_000)
    args = parser.parse_args()
    for experiment in (denoising, multi_outcome, noise):
        experiment(range(args.seed, args.seed + args.cohorts))


if __name__ == "__main__":
    main()
