"""Write a small sequenced cohort, and what R's SKAT makes of it. `Rscript` must have SKAT."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FOLDER = Path(__file__).parent
SCRIPT = """
library(SKAT)
people <- read.csv("skat_people.csv")
carriers <- read.csv("skat_carriers.csv")
rows <- NULL
for (endpoint in c("common", "scarce")) {
  null <- SKAT_Null_Model(people[[endpoint]] ~ people$age, out_type = "D", Adjustment = FALSE)
  for (gene in unique(carriers$gene)) {
    own <- carriers[carriers$gene == gene, ]
    Z <- unclass(xtabs(copies ~ factor(person, seq_len(nrow(people)) - 1) + variant, own))
    p <- sapply(c("Burden", "SKAT"), function(m) SKATBinary_Robust(Z, null, method = m)$p.value)
    rows <- rbind(rows, data.frame(endpoint, gene, burden = p[1], skat = p[2]))
  }
}
write.csv(rows, "skat.csv", row.names = FALSE, quote = FALSE)
"""

if __name__ == "__main__":
    rng, people, genes = np.random.default_rng(0), 1500, 10
    calls = rng.binomial(2, rng.uniform(0.001, 0.006, (genes, 12, 1)), (genes, 12, people))
    age = rng.normal(60, 8, people).round()
    effect = 0.9 * calls[0].sum(0) + np.resize([2.0, -2.0], 12) @ calls[1] - 0.7 * calls[2].sum(0)
    status = {
        name: (rng.random(people) < expit(effect + 0.04 * (age - 60) + base)) * 1
        for name, base in (("common", -0.3), ("scarce", -2.8))
    }
    table = pd.DataFrame({"age": age, **status})
    table.to_csv(FOLDER / "skat_people.csv", index=False, float_format="%g")
    gene, variant, person = calls.nonzero()
    carriers = {"gene": gene, "variant": gene * 12 + variant, "person": person}
    table = pd.DataFrame(carriers).assign(copies=calls[calls > 0])
    table.to_csv(FOLDER / "skat_carriers.csv", index=False)
    subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=FOLDER, check=True)
