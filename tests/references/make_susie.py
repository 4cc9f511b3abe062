"""Write scores in LD, and what R's susieR makes of them."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
SCRIPT = """
library(susieR)
given <- read.csv("susie_scores.csv")
rows <- NULL
for (locus in split(given, given$locus)) {
  fit <- susie_rss(locus$z, exp(-abs(outer(locus$place, locus$place, "-"))))
  set <- rep(0, nrow(locus))
  for (k in seq_along(fit$sets$cs)) set[fit$sets$cs[[k]]] <- k
  rows <- rbind(rows, data.frame(pip = round(fit$pip, 4), set))
}
write.csv(rows, "susie.csv", row.names = FALSE, quote = FALSE)
"""

if __name__ == "__main__":
    rng, loci = np.random.default_rng(0), []
    for locus, effects in enumerate([[], [5], [9], [7, -6], [6, 6], [12, 6, -7]]):
        place = rng.exponential(0.08, 50).cumsum().round(4)
        ld = np.exp(-np.abs(place - place[:, None]))
        z = ld[:, [8, 40, 24][: len(effects)]] @ effects + rng.multivariate_normal(0 * place, ld)
        loci.append(pd.DataFrame({"locus": locus, "place": place, "z": z.round(3)}))
    pd.concat(loci).to_csv(FOLDER / "susie_scores.csv", index=False)
    subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=FOLDER, check=True)
