"""Add grades, a score and times to the small cohort, and freeze what R and PLINK 2 make of them."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.selection.peers import write_bed

FOLDER = Path(__file__).parent

if __name__ == "__main__":
    rng, cohort = np.random.default_rng(1), pd.read_csv(FOLDER / "plink2_cohort.csv")
    calls = cohort.filter(regex=r"^v\d").to_numpy()
    effect = np.nan_to_num(calls[:, ::4]) @ [0.9, 0.7, -0.6, 0.5, -0.4, 0.5]
    effect += 0.04 * (cohort["age"] - 60) + 0.1 * (cohort["dose"] - 50)
    onset, end = 12 * rng.exponential(np.exp(-0.6 * effect)), rng.uniform(1, 24, 500)
    outcomes = cohort[["IID"]].assign(
        grade=np.digitize(effect + rng.logistic(size=500), [0.5, 2, 3.5]),
        score=(40 + 5 * effect + rng.normal(0, 10, 500)).round(3),
        months=np.ceil(np.minimum(onset, end)).astype(int),
        event=(onset <= end) * 1,
        centre=np.arange(500) // 10,
    )
    outcomes.to_csv(FOLDER / "kinds_cohort.csv", index=False)
    subprocess.run(["Rscript", "make_kinds.R"], cwd=FOLDER, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        stem, found = Path(scratch, "cohort"), []
        write_bed(calls, cohort["y"], stem)
        table = outcomes[["IID", "score"]].join(cohort[["age", "dose"]])
        table.set_index(table["IID"].rename("FID")).to_csv(f"{stem}.t", sep=" ")
        options = ["--pheno", f"{stem}.t", "--pheno-name", "score", "--covar-name", "age", "dose"]
        options += [
            "--bfile",
            stem,
            "--out",
            stem,
            "--glm",
            "hide-covar",
            "omit-ref",
            "--ci",
            "0.95",
        ]
        for more in ([], ["--pheno-quantile-normalize"]):
            subprocess.run(["plink2", *options, *more], check=True)
            found.append(pd.read_table(f"{stem}.score.glm.linear", index_col="ID"))
    table = found[0][["BETA", "L95", "U95"]].assign(P=found[0]["P"], P_NORMALISED=found[1]["P"])
    table.to_csv(FOLDER / "plink2_linear.csv")
