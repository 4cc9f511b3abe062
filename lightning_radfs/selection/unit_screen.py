"""A quick score for every unit of a code, and the number of tests that the units amount to."""

import math

import torch
from torch import Tensor

from lightning_radfs.stats.haplotypes.units import Code
from lightning_radfs.stats.nulls.base import NullModel

ATTAINABLE = 4.0  # a direction is tested if the unit's carriers could give this score
SPARSE = 0.2  # the most carriers, as a share, of a unit that is tested in pairs
REACH = 48  # units this many variants apart, in one segment, belong to one locus


class UnitScreen:
    """The units of a code against one endpoint.

    With few cases, a rare haplotype cannot be significant by protecting, so it is tested only for
    risk. That depends on the number of cases and of carriers, not on who they are.

    Attributes:
        up, down: Whether each unit is tested for a worse outcome, and for a better one.
        tested, sparse: Whether it is tested at all, and in pairs.
        count: How many are tested.
        stretch: The same number for the units of about one locus.
        z: Its score, with a tail like a Poisson count's. It only chooses what to test.
    """

    def __init__(self, code: Code, null: NullModel) -> None:
        residual = null.residual[null.known]
        people, spread = len(residual), residual.square().mean().sqrt().clamp(min=1e-9)
        count = (code.carriers * people).long().clamp(1, max(people // 2, 1))
        scale = spread * (count * (1 - count / people)).sqrt()
        ordered = residual.sort().values
        self.up = ordered.flip(0).cumsum(0)[count - 1] / scale >= ATTAINABLE
        self.down = -ordered.cumsum(0)[count - 1] / scale >= ATTAINABLE
        self.tested = (self.up | self.down) & (code.variance > 1e-6)
        self.count = max(int(self.tested.sum()), 1)
        self.sparse = self.tested & (code.carriers <= SPARSE)
        z = code.products(null.residual) / (spread * (people * code.variance).sqrt())
        skew = (residual / spread).pow(3).mean() * (1 - 2 * count / people) / count.sqrt()
        self.z = _poisson_tail(z.double(), skew).nan_to_num()
        self._place = code.place + code.segment * (REACH + 1)
        self.stretch = self._place // (2 * REACH)
        self._sparse_places = self._place[self.sparse].sort().values

    def log_p(self, z: Tensor, units: Tensor | slice = slice(None)) -> Tensor:
        """Of scores, in the directions that these units are tested in."""
        up, down = self.up[units], self.down[units]
        towards = torch.where(up & down, z.abs(), torch.where(up, z, -z))
        log_p = torch.special.log_ndtr(-towards) + math.log(2) * (up & down)
        return log_p.where(self.tested[units], 0).nan_to_num()

    def near(self, unit: int) -> Tensor:
        """A mask of the units at its locus."""
        return self.tested & ((self._place - self._place[unit]).abs() <= REACH)

    def together(self, units: Tensor) -> Tensor:
        """`[units, units]`: whether each two are tested as a pair."""
        place, sparse = self._place[units], self.sparse[units]
        return ((place[:, None] - place).abs() <= REACH) & sparse & sparse[:, None]

    def partners(self, units: Tensor) -> Tensor:
        """How many sparse units each could be paired with, at most."""
        places, own = self._sparse_places, self._place[units]
        after = torch.searchsorted(places, own + REACH, right=True)
        return after - torch.searchsorted(places, own - REACH)


def _poisson_tail(z: Tensor, skew: Tensor) -> Tensor:
    """The signed root of the deviance of a Poisson count with this score and skewness."""
    excess = (z * skew).clamp(min=-1 + 1e-9)
    root = (2 * ((1 + excess) * excess.log1p() - excess)).clamp(min=0).sqrt() / skew.abs()
    return torch.where(excess.abs() > 1e-3, z.sign() * root, z)
