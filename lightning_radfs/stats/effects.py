"""An effect, its standard error and a normal score for every variant, without fitting any.

A score S with variance V and third cumulant kV is taken to follow the exponential family that has
those cumulants, a scaled Poisson. Its likelihood has closed forms for Firth's estimate, for the
information at that estimate and for the signed root of the deviance. All need only sums over
people, so every endpoint shares a few matrix products with the genotypes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from lightning_radfs.stats.missing import centred, observed
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.sources import Spread, serially


def cumulants(panel: Panel, nulls: Sequence[NullModel], spread: Spread = serially) -> Tensor:
    """`[endpoints, 3, variants]`: S, V and k, among the people who have a call."""
    bases = [null.basis for null in nulls]
    owner = torch.block_diag(*(basis.new_ones(basis.shape[1], 1) for basis in bases)).float()
    parts = [torch.stack([getattr(n, a) for n in nulls], 1) for a in ("skew", "weight", "residual")]
    columns, count = torch.cat([*parts, *bases], dim=1).float(), len(nulls)
    cuts = [count, 2 * count, 3 * count]

    def of(block: slice) -> Tensor:
        dosages = panel.genotypes[block]
        called = observed(dosages) @ columns if dosages.sum().isnan() else columns.sum(0)[None]
        values = centred(dosages)
        skew0, mass, residual0, basis0 = called.tensor_split(cuts, dim=1)
        skew1, weight1, residual1, basis1 = (values @ columns).tensor_split(cuts, dim=1)
        power = values.square()
        skew2, weight2 = (power @ columns[:, : 2 * count]).chunk(2, dim=1)
        skew3 = power.mul_(values) @ columns[:, :count]
        mean = weight1 / mass
        total = weight2 - mean * weight1
        third = skew3 - 3 * mean * skew2 + 3 * mean**2 * skew1 - mean**3 * skew0
        variance = total - (basis1 - (mean.nan_to_num() @ owner.T) * basis0).square() @ owner
        variance = variance.where(variance > 1e-4 * total + 1e-6, torch.nan)
        # The row's own intercept moves everyone's weight, if the called are short of cases.
        variance *= (1 + residual0 * skew0 / mass**2).clamp(min=0.1)
        return torch.stack([residual1 - mean * residual0, variance, third / total])

    return torch.cat(spread(of, panel.blocks), dim=1).permute(2, 0, 1).double()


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
