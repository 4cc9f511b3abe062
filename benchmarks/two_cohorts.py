"""Two cohorts with the same causes: a protective variant, a gene, a pair and a modified effect."""

import numpy as np
import pandas as pd
from scipy.special import expit

from lightning_radfs.io.cohort import Cohort

PEOPLE, CHROMOSOMES, COMMON, RARE = 1500, 22, 3, 6
EACH = COMMON + RARE
SITES = pd.DataFrame(
    {
        "variant": [f"rs{k}" for k in range(CHROMOSOMES * EACH)],
        "chrom": np.repeat(np.arange(1, CHROMOSOMES + 1), EACH).astype(str),
        "pos": np.tile([1000, 2000, 3000, *range(20_000, 20_000 + RARE)], CHROMOSOMES),
        "effect_allele": "G",
        "other_allele": "A",
    }
)
GENES = pd.DataFrame({"chrom": range(1, CHROMOSOMES + 1), "start": 19_000, "end": 21_000})
GENES["gene"] = [f"GENE{chrom}" for chrom in GENES.chrom]
PROTECTIVE, PAIR, UNEVEN = "rs0", ["rs18", "rs27"], "rs36"


def study(seed, strength=1.0):
    rng = np.random.default_rng(seed)
    frequency = np.tile([0.5, 0.5, 0.3, 0.0004, *[0.004] * (RARE - 1)], CHROMOSOMES)
    alleles = rng.random((2, len(SITES), PEOPLE)) < frequency[:, None]
    copied = rng.random((2, CHROMOSOMES, PEOPLE)) < 0.8
    alleles[:, 1::EACH] = np.where(copied, alleles[:, ::EACH], alleles[:, 1::EACH])
    calls = alleles.sum(0).astype(np.float32)
    centre = rng.choice(["Bari", "Ghent"], PEOPLE)
    effect = -0.8 * (calls[0] - 1) + 2.2 * calls[EACH + COMMON : 2 * EACH].sum(0)
    effect += 1.4 * ((calls[18] == 1) ^ (calls[27] == 1)) + 1.4 * (calls[36] - 1) * (
        centre == "Bari"
    )
    age = rng.normal(60, 8, PEOPLE).round()
    y = rng.random(PEOPLE) < expit(strength * (effect - 0.7) + 0.03 * (age - 60) - 1.2)
    ids = pd.Index([f"person-{seed}-{k}" for k in range(PEOPLE)], name="IID")
    phenotypes = pd.DataFrame({"y": y * 1, "age": age, "centre": centre}, ids)
    return Cohort.from_dosages(calls, ids, SITES), phenotypes
