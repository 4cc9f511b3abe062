"""Held-out AUC of the risk score beside its peers, and its cross-validated AUC on noise."""

from argparse import ArgumentParser

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import lightning_radfs as radfs
from benchmarks.risk_cohorts import SCENARIOS, cohort

TRAINING, HELD_OUT = 1000, 10_000


def accuracy(seeds):
    """The mean AUC of each model, and of the true risks, which no model can beat on average."""
    models = {method: radfs.InteractionScore(method) for method in ("stepwise", "hiprs", "prsi")}
    models |= {"logistic": LogisticRegression(), "boosting": HistGradientBoostingClassifier()}
    rows = []
    for scenario in SCENARIOS:
        for seed in seeds:
            calls, case, risk = cohort(scenario, seed, TRAINING + HELD_OUT)
            risks = {"true risk": risk[TRAINING:]}
            for name, model in models.items():
                model.fit(calls[:TRAINING], case[:TRAINING])
                risks[name] = model.predict_proba(calls[TRAINING:])[:, 1]
            aucs = {name: roc_auc_score(case[TRAINING:], each) for name, each in risks.items()}
            rows.append({"scenario": scenario} | aucs)
    table = pd.DataFrame(rows).set_index("scenario")
    lag = (table.logistic - table.stepwise).groupby(level=0).max()
    return table.groupby(level=0, sort=False).mean().assign(worst_lag=lag)


def on_noise(seeds):
    """The whole pipeline on random labels, by default and with a selection that lets noise in."""
    rows = []
    for name, options in {"default": {}, "alpha 0.9": {"alpha": 0.9}}.items():
        for seed in seeds:
            rng = np.random.default_rng(seed)
            calls, case = rng.binomial(2, 0.3, (300, 40)), rng.permutation(300) < 60
            results = radfs.select(
                calls, case, seed=seed, epochs=5, risk={"cv_folds": 5}, **options
            )
            row = results.risk.performance.iloc[0]
            covered = row.auc_low <= 0.5 <= row.auc_high
            rows.append((name, row.auc, covered, row.folds_with_variants / row.folds))
    table = pd.DataFrame(rows, columns=["selection", "auc", "covers 0.5", "folds with variants"])
    groups = table.groupby("selection", sort=False)
    return groups.mean().assign(standard_error=groups.auc.sem())


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="Not needed: these cohorts are simulated.")
    parser.add_argument("--cohorts", type=int, default=30)
    parser.add_argument("--seed", type=int, default=2000, help="The first cohort's seed.")
    parser.add_argument("--only", choices=["accuracy", "on_noise"])
    options = parser.parse_args()
    for part in accuracy, on_noise:
        if options.only in (None, part.__name__):
            table = part(range(options.seed, options.seed + options.cohorts))
            print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
