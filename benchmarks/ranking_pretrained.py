"""Does a pan-cancer VAE help to rank 30 samples of a cohort that it never saw?

For each TCGA cohort a VAE is trained on the other seven. Then 15 patients' tumour and normal
samples are ranked, from that VAE and from scratch, and compared with the whole cohort's ranking.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.ranking import FIRST_SEED, ours, ranked
from benchmarks.ranking_scenarios import COHORTS, PLANTED, cohort, order_by, plant, t_test
from lightning_radfs.api.rank import pretrain

PATIENTS, TOP, SCALE = 15, 100, 2.0


def left_out(data: Path, name: str, repeats: int) -> pd.DataFrame:
    """For each draw: genes shared with the whole top 100; planted genes on top, and selected."""
    trained = pretrain([cohort(data, other).genes for other in COHORTS if other != name])
    whole = cohort(data, name)
    reference = set(ours(whole)[:TOP])
    methods = {
        "pretrained": lambda problem: ours(problem, pretrained=trained),
        "scratch": ours,
        "t-test": lambda problem: order_by(t_test, problem),
    }
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + repeats):
        patients = np.random.default_rng(seed).choice(whole.patients.unique(), PATIENTS, False)
        few = whole.take(whole.patients.isin(patients).to_numpy())
        planted = plant(few, "independent", seed, SCALE)
        row = {}
        for method, order in methods.items():
            row["shared", method] = len(reference & set(order(few)[:TOP]))
        for method, start in (("pretrained", trained), ("scratch", None)):
            table = ranked(planted, pretrained=start).table
            row["planted", method] = table.feature[:PLANTED].isin(planted.planted).mean()
            true = table.feature[table.selected].isin(planted.planted)
            row["selected", method] = true.sum() / PLANTED
            row["false", method] = (~true).sum() / max(len(true), 1)
        row["planted", "t-test"] = np.isin(
            order_by(t_test, planted)[:PLANTED], [*planted.planted]
        ).mean()
        rows.append(row)
    return pd.DataFrame(rows, columns=pd.MultiIndex.from_tuples(sorted(rows[0])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    draws = pd.concat({name: left_out(options.data, name, options.repeats) for name in COHORTS})
    means = draws.groupby(level=0).mean()
    means.loc["mean"] = means.mean()
    print(means.round(2).to_string())
    gain = draws["shared", "pretrained"] - draws["shared", "scratch"]
    print(f"Shared genes: better in {(gain > 0).sum()} draws, and worse in {(gain < 0).sum()}.")


if __name__ == "__main__":
    main()
