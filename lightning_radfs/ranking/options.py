"""The settings of extreme pseudo-sampling."""

from dataclasses import dataclass
from typing import Literal

from lightning_radfs.errors import InputError
from lightning_radfs.ranking.pseudo_samples import DISTRIBUTIONS
from lightning_radfs.ranking.regression import Solver


@dataclass(frozen=True)
class Sampling:
    """The settings of the method, as `ExtremePseudoSampling` describes them."""

    seeds: Literal["auto"] | int | float = "auto"
    draws: int = 4
    variance: float = 1.0
    distribution: str = "normal"
    residuals: bool = True
    latent: Solver = Solver()
    final: Solver = Solver()
    top: int = 50
    half_samples: int = 20
    alpha: float = 0.05
    export: bool = False

    def __post_init__(self) -> None:
        if not (
            self.seeds == "auto"
            or (isinstance(self.seeds, int) and self.seeds >= 1)
            or (isinstance(self.seeds, float) and 0 < self.seeds <= 1)
        ):
            raise InputError(f"seeds is auto, a count, or a share up to 1.0, not {self.seeds!r}.")
        if self.draws < 1 or self.variance < 0:
            raise InputError("draws must be at least 1, and variance at least 0.")
        if self.distribution not in DISTRIBUTIONS:
            known = ", ".join(DISTRIBUTIONS)
            raise InputError(f"Unknown distribution {self.distribution!r}: use {known}.")
        if self.top < 1 or self.half_samples < 2 or not 0.005 <= self.alpha < 1:
            raise InputError("top must be 1 or more, half_samples 2 or more, and alpha 0.005 to 1.")

    @property
    def is_tested(self) -> bool:
        """Whether the ranking starts from the very weights that the permutation test is about."""
        everyone = self.seeds == "auto" or (isinstance(self.seeds, float) and self.seeds == 1)
        return everyone and self.residuals and self.final.optimizer == "exact"
