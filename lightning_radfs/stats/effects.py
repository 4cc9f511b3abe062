"""An effect, its standard error and a normal score for every variant, without fitting any.

A score S with variance V and third cumulant kV is taken to follow the exponential family that has
those cumulants, a scaled Poisson. Its likelihood has closed forms for Firth's estimate, for the
information at that estimate and for the signed root of the deviance. All need only sums over
people, so every endpoint shares a few matrix products with the genotypes.
"""

from collections.abc import Sequence

import torch
from scipy.sparse import csr_array
from torch import Tensor

from lightning_radfs.stats.missing import centred, observed
from lightning_radfs.stats.nulls.base import NullModel


class Cumulants:
    """S, V and k of rows of values against several endpoints, as `[endpoints, 3, rows]`.

    Where a model holds terms that its `basis` does not, such as strata, V is scaled to agree with
    the model's own on the `typical` rows.
    """

    def __init__(self, nulls: Sequence[NullModel], typical: Tensor) -> None:
        bases = [null.basis for null in nulls]
        parts = [
            getattr(null, name)[:, None]
            for name in ("skew", "weight", "residual")
            for null in nulls
        ]
        self.columns, self.count = torch.cat([*parts, *bases], dim=1).float(), len(nulls)
        self.owner = torch.block_diag(*(b.new_ones(b.shape[1], 1) for b in bases)).float()
        self.scale = self.columns.new_ones(self.count)
        own = torch.stack([null.scores(typical).information for null in nulls])
        self.scale = (own / self.of(typical)[:, 1]).nanmean(1).nan_to_num(1).float()

    def of(self, dosages: Tensor) -> Tensor:
        """Among the people who have a call in each row."""
        called = observed(dosages) @ self.columns if dosages.sum().isnan() else None
        values = centred(dosages)
        power = values.square()
        first, second = values @ self.columns, power @ self.columns[:, : 2 * self.count]
        third = power.mul_(values) @ self.columns[:, : self.count]
        return self._from_sums(first, second, third, called)

    def of_sparse(self, rows: csr_array) -> Tensor:
        columns = self.columns.cpu().numpy()
        sums = (torch.from_numpy(rows.power(n) @ columns).to(self.columns) for n in (1, 2, 3))
        return self._from_sums(*sums)

    def _from_sums(
        self, first: Tensor, second: Tensor, third: Tensor, called: Tensor | None = None
    ) -> Tensor:
        """From the products of the `columns` with each power of the values."""
        called = self.columns.sum(0)[None] if called is None else called
        cuts = [self.count, 2 * self.count, 3 * self.count]
        skew0, mass, residual0, basis0 = called.tensor_split(cuts, dim=1)
        skew1, weight1, residual1, basis1 = first.tensor_split(cuts, dim=1)
        skew2, weight2, *_ = second.tensor_split(cuts, dim=1)
        mean = (weight1 / mass).nan_to_num(0, 0, 0)
        total = weight2 - mean * weight1
        third = third[:, : self.count] - 3 * mean * skew2 + 3 * mean**2 * skew1 - mean**3 * skew0
        variance = total - (basis1 - (mean @ self.owner.T) * basis0).square() @ self.owner
        variance = variance.where(variance > 1e-4 * total + 1e-6, torch.nan) * self.scale
        # The row's own intercept moves everyone's weight, if the called are short of cases.
        variance *= (1 + residual0 * skew0 / mass**2).clamp(min=0.1)
        found = torch.stack([residual1 - mean * residual0, variance, third / total])
        return found.permute(2, 0, 1).double()


def approximate(score: Tensor, variance: Tensor, skew: Tensor) -> Tensor:
    """`[3, variants]`: the effect, its standard error and the normal score; NaN where V is."""
    k = skew.where(skew.abs() > 1e-5, 1e-5)
    expected = variance / k**2  # the Poisson count, of which `ratio` times as many were seen
    ratio = (1 + k * score / variance).clamp(min=0)
    penalised = ratio + 0.5 / expected
    deviance = 2 * expected * (torch.xlogy(ratio, ratio) - ratio + 1)
    root = deviance.clamp(min=0).sqrt() * score.sign()
    # The signed root has a mean of minus a sixth of the skewness.
    z = root + (k / variance.sqrt()).clamp(-3, 3) / 6
    z = z.where(z * score > 0, 0).where(variance > 0, torch.nan)
    return torch.stack([penalised.log() / k, (variance * penalised).rsqrt(), z])
