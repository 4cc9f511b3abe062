"""The settings of a risk score."""

from dataclasses import dataclass
from typing import Literal, get_args

from lightning_radfs.errors import InputError

Method = Literal["stepwise", "hiprs", "prsi", "additive"]


@dataclass(frozen=True)
class Recipe:
    """How to build a score. `InteractionScore` describes the settings."""

    method: Method = "stepwise"
    max_terms: int = 20
    max_length: int = 4
    min_support: float = 0.1

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            choices = ", ".join(get_args(Method))
            raise InputError(f"The risk method must be one of {choices}, not {self.method!r}.")
        if not (1 <= self.max_terms <= 200 and 1 <= self.max_length <= 10):
            raise InputError("A risk score needs max_terms of 1-200 and max_length of 1-10.")
        if not 0 <= self.min_support <= 1:
            raise InputError(f"min_support is a share of the cases, not {self.min_support}.")

    def describe(self) -> str:
        """A sentence for a methods section."""
        itemsets = f"up to {self.max_terms} itemsets of at most {self.max_length} genotypes"
        mined = (
            f"{itemsets}, each carried by at least {self.min_support:.0%} of the cases and picked "
            "by relevance over redundancy"
        )
        terms = {
            "stepwise": f"ridge-penalised allele counts and {itemsets}, added stepwise while their "
            "marginal likelihood paid for the search",
            "hiprs": f"{mined} (hiPRS)",
            "prsi": f"the counts of risk and of protective itemsets (PRSi), among {mined}",
            "additive": "ridge-penalised allele counts",
        }
        return f"Each score is a regression on any covariates and on {terms[self.method]}."
