"""The one result that the fit-end stages pass along."""

from dataclasses import dataclass, field

import pandas as pd

from lightning_radfs.results.ranking import Ranking
from lightning_radfs.results.risk import Risk
from lightning_radfs.results.selection import Selection


@dataclass
class Results:
    """What a run found. A stage that did not run leaves its part empty.

    Attributes:
        endpoints: People by endpoints: 1 case, 0 non-case, NaN unknown.
        covariates: The names of the covariate columns.
        n_features: The number of variants or features analysed.
        exclusions: `exclusions.tsv`. Columns: `kind`, `id`, `reason`, `detail`.
        notes: How the input was read and the model trained, in sentences without people's IDs.
        seed: The seed that repeats the run.
        history: Training curves. Columns: `epoch`, `split` (train or held_out), `metric` (loss,
            accuracy or auc), `value`.
        samples: `samples.tsv`. Columns: `sample`, `status`, `fold`, `anomaly_score`.
        cohort: The covariates among each endpoint's cases and non-cases. Columns: `endpoint`,
            `case`, `covariate`, `level` (empty for a number), `count`, `mean`, `sd`.
        qc: The options of quality control.
        genome_build: That of the positions; empty if the user did not state it.
        selection: From `KSDeltaSelection`.
        ranking: From `ExtremePseudoSampling`.
        risk: From `RiskScoring`.
    """

    endpoints: pd.DataFrame = field(default_factory=pd.DataFrame)
    covariates: list[str] = field(default_factory=list)
    n_features: int = 0
    exclusions: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    seed: int | None = None
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)
    selection: Selection | None = None
    ranking: Ranking | None = None
    risk: Risk | None = None
    cohort: pd.DataFrame = field(default_factory=pd.DataFrame)
    qc: dict[str, float] = field(default_factory=dict)
    genome_build: str = ""

    @property
    def table(self) -> pd.DataFrame:
        """`selection.tsv`, or `ranking.tsv` if nothing selected variants."""
        answer = self.selection or self.ranking
        if answer is None:
            raise AttributeError("This run has no table: neither selection nor ranking was on.")
        return answer.table

    @property
    def loci(self) -> pd.DataFrame:
        """`loci.tsv`."""
        if self.selection is None:
            raise AttributeError("This run has no loci: selection was off.")
        return self.selection.loci
