"""The logistic regression that every kind of risk score ends in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightning_radfs.stats.ridge_logistic import Posterior, ridge_logistic

# Prior standard deviations of log odds ratios. That of alleles is chosen by the evidence.
INTERCEPT_SD, COVARIATE_SD, RULE_SD, PUBLISHED_SD, LARGE_SD = 10.0, 2.5, 4.0, 2.5, 1.0
ALLELE_SDS = (0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class Regression:
    """An outcome, and the columns that every candidate model keeps."""

    case: np.ndarray
    fixed: np.ndarray
    fixed_sd: np.ndarray

    @cached_property
    def worth(self) -> float:
        """How many yes/no outcomes one of these is worth: 1, unless they are fractions."""
        return 1 + float(np.mean(self.case * (1 - self.case)) / max(self.case.var(), 1e-9))

    def including(self, columns: np.ndarray, sd: float) -> "Regression":
        sds = np.append(self.fixed_sd, np.full(columns.shape[1], sd))
        return Regression(self.case, np.vstack([self.fixed.T, columns.T]).T, sds)

    def fit(self, start: np.ndarray | None = None) -> Posterior:
        if start is not None:
            start = np.append(start, np.zeros(len(self.fixed_sd) - len(start)))
        return ridge_logistic(self.fixed, self.case, self.fixed_sd, start, worth=self.worth)

    def fit_with_alleles(self, alleles: np.ndarray, optional: bool) -> Posterior:
        """Add allele weights, shrunk as the evidence prefers: to nothing, if `optional`."""
        without = self.fit()
        best = self.including(alleles, ALLELE_SDS[0]).fit(without.weights)
        for sd in ALLELE_SDS[1:]:
            fit = self.including(alleles, sd).fit(best.weights)
            if fit.evidence <= best.evidence:
                break
            best = fit
        return without if optional and without.evidence >= best.evidence else best
