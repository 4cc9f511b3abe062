"""Write a small cohort, and what PLINK 2's logistic and Firth regressions make of it."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.selection.peers import write_bed

FOLDER = Path(__file__).parent

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, np.geomspace(0.03, 0.45, 24), (500, 24)).astype(float)
    age, dose = rng.normal(60, 8, 500).round(), rng.normal(50, 5, 500).round(1)
    effects = calls[:, ::4] @ [1.2, 0.9, -0.8, 0.7, -0.6, 0.8]
    y = rng.random(500) < expit(effects + 0.04 * (age - 60) + 0.1 * (dose - 50) - 1.7)
    calls[rng.random(calls.shape) < 0.02] = np.nan
    ids = [f"P{person}" for person in range(500)]
    cohort = pd.DataFrame({"IID": ids, "y": y * 1, "age": age, "dose": dose})
    cohort = cohort.join(pd.DataFrame(calls).add_prefix("v"))
    cohort.to_csv(FOLDER / "plink2_cohort.csv", index=False, float_format="%g")
    with tempfile.TemporaryDirectory() as scratch:
        stem, found = Path(scratch, "cohort"), {}
        write_bed(calls, y, stem)
        cohort[["IID", "age", "dose"]].assign(FID=ids).set_index("FID").to_csv(f"{stem}.c", sep=" ")
        for mode, ending in (("no-firth", "logistic"), ("firth", "firth")):
            options = ["--covar", f"{stem}.c", "--glm", mode, "hide-covar", "omit-ref"]
            subprocess.run(["plink2", "--bfile", stem, "--out", stem, *options], check=True)
            found[ending] = pd.read_table(f"{stem}.PHENO1.glm.{ending}", index_col="ID")
    table = found["firth"][["OR", "LOG(OR)_SE"]].assign(P=found["logistic"]["P"])
    table.to_csv(FOLDER / "plink2.csv")
