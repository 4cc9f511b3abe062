"""The risk scores of a run, and how they did on held-out people."""

from dataclasses import dataclass, field

import pandas as pd

from lightning_radfs.results.risk_model import RiskModel, list_terms
from lightning_radfs.stats.haplotypes.haplotype import Haplotype

VARIANT_FIELDS = ["variant", "chrom", "pos", "effect_allele", "other_allele"]


@dataclass(frozen=True)
class Score:
    """One endpoint's model, with the names and alleles that tie it to another cohort.

    Attributes:
        variants: A row for each variant of `model`, with `VARIANT_FIELDS`.
        covariates: The name of each covariate column of `model`.
        levels: Every level of each covariate that is coded as columns `name=level`.
        scales: The training mean and standard deviation of each numeric covariate.
        kind: That of the endpoint: binary, graded, continuous or time.
        meaning: For grades and times, what the risk is that of.
        haplotypes: Those that are among `variants`, under their names.
    """

    endpoint: str
    method: str
    n_cases: int
    n_controls: int
    variants: pd.DataFrame
    covariates: list[str]
    levels: dict[str, list[str]]
    model: RiskModel
    scales: dict[str, list[float]] = field(default_factory=dict)
    kind: str = "binary"
    meaning: str = ""
    haplotypes: list[Haplotype] = field(default_factory=list)


@dataclass(frozen=True)
class Risk:
    """The outcome of `RiskScoring`. No figure in it is measured on training people.

    Attributes:
        scores: The score of each endpoint that has selected variants, fitted on everyone.
        performance: `risk_performance.tsv`, empty without cross-validation. Columns: `endpoint`,
            those of `summarise` in `stats.performance` (yes/no) or `stats.concordance`, `r2` for
            a measurement, `folds`, and `folds_with_variants`.
        curves: Held-out curves. Columns: `endpoint`, `curve` (roc, roc_covariates or
            calibration), `x`, `y`, and for calibration `low` and `high`.
        genome_build: For the PGS Catalog files; NR is their word for "not reported".
        notes: How the scores were built and validated, in sentences.
    """

    scores: dict[str, Score]
    performance: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    genome_build: str = "NR"
    notes: list[str] = field(default_factory=list)

    @property
    def terms(self) -> pd.DataFrame:
        """`risk_terms.tsv`. Columns: `endpoint`, `kind`, `term`, `weight`."""
        rows = [
            (name, *term)
            for name, score in self.scores.items()
            for term in list_terms(
                score.model, list(score.variants.variant), score.covariates
            ).values
        ]
        return pd.DataFrame(rows, columns=["endpoint", "kind", "term", "weight"])
