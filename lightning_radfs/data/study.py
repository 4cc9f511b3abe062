"""Genotypes, endpoints and covariates of the same people, after quality control."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lightning_radfs.io.cohort import Cohort


@dataclass(frozen=True)
class Study:
    """Everything that a run knows about its people, in the order of `cohort.samples`.

    Attributes:
        cohort: The dosages that passed quality control.
        truth: True calls of the same people and variants, if the user gave them.
        endpoints: A column for each endpoint: 1 case, 0 non-case, NaN unknown. No columns when
            there are no phenotypes, as in pretraining.
        covariates: Numeric, complete and of full rank, without an intercept.
        exclusions: Columns `kind` ("person" or "variant"), `id`, `reason` and `detail`.
        notes: How the input was read, in sentences that hold no person's ID.
    """

    cohort: Cohort
    truth: Cohort | None
    endpoints: pd.DataFrame
    covariates: pd.DataFrame
    exclusions: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @property
    def shared_controls(self) -> np.ndarray:
        """People with a known endpoint and none present; everyone if there are no endpoints."""
        if self.endpoints.shape[1] == 0:
            return np.ones(len(self.cohort.samples), dtype=bool)
        return (self.endpoints.max(axis=1) == 0).to_numpy()
