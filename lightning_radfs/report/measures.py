"""Effects on their own scales: odds ratios, hazard ratios and differences."""

import numpy as np
import pandas as pd

NAMES = {"odds_ratio": "odds ratio", "hazard_ratio": "hazard ratio", "beta": "difference"}
MODELS = {
    "binary": "Odds ratios of yes/no endpoints are from Firth's penalised logistic regression.",
    "graded": "Grades were fitted by proportional odds.",
    "continuous": "Measurements were fitted by least squares once far outliers had been pulled "
    "in, and tested on their normal scores if they had heavy tails.",
    "time": "Times to an event were fitted by Cox regression, with Efron's rule for ties.",
}
EVIDENCE = {
    "single": "each variant's dosage",
    "recessive": "recessive effects",
    "dominant": "dominant effects",
    "genotypic": "any difference among genotypes",
    "gene": "sets of rare variants (burden and SKAT)",
    "haplotype": "haplotypes",
    "pair": "pairs of variants",
    "triple": "triples of variants",
    "pattern": "longer patterns of alleles",
    "gxe": "effects that change with a covariate",
    "ks": "raised reconstruction errors",
    "anomaly": "variants among poorly reconstructed people",
}


def with_effect(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows with `effect`, from the first column of `NAMES` that each fills, and its `measure`."""
    filled = rows.reindex(columns=list(NAMES)).to_numpy(float)
    first = (~np.isnan(filled)).argmax(axis=1)
    effect = filled[np.arange(len(rows)), first]
    return rows.assign(effect=effect, measure=np.array(list(NAMES.values()))[first])


def is_ratio(measure: pd.Series) -> np.ndarray:
    return (measure != NAMES["beta"]).to_numpy()


def heading(measures: pd.Series) -> str:
    """The one measure of some rows, or a word for several."""
    return measures.iloc[0].capitalize() if measures.nunique() == 1 else "Effect"
