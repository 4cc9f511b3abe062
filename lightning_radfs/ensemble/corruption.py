"""The noise and the hidden variants of training."""

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.ensemble.randomness import CORRUPTION

CORRUPTIONS = 512


class Corruption:
    """Each epoch draws a table of corruptions, and each person takes a random row of it.

    Drawing every number afresh would cost a fifth of a step.
    """

    def __init__(self, noise: float, masking: float, seed: int) -> None:
        self.noise, self.masking, self.seed = noise, masking, seed
        self._tables: dict[int, list[Tensor]] = {}

    def apply(
        self, inputs: Tensor, rows: Tensor, epoch: int, bounds: tuple[Tensor, Tensor] | None
    ) -> None:
        """Corrupt `[members, people, width]` in place, keeping noisy values within `bounds`."""
        if not (self.noise or self.masking):
            return
        if epoch not in self._tables:
            self._tables = {epoch: self._draw(epoch, inputs)}
        noise, visible = self._tables[epoch]
        if self.noise:
            inputs += noise.index_select(0, rows).view_as(inputs)
            if bounds:
                inputs.clamp_min_(bounds[0]).clamp_max_(bounds[1])
        if self.masking:
            inputs *= visible.index_select(0, rows).view_as(inputs)

    def _draw(self, epoch: int, inputs: Tensor) -> list[Tensor]:
        random = np.random.default_rng([self.seed, CORRUPTION, epoch])
        strength = random.random((2, CORRUPTIONS, 1), np.float32)
        shape = CORRUPTIONS, inputs.shape[-1]
        noise = random.standard_normal(shape, np.float32) * strength[0] * self.noise
        visible = random.random(shape, np.float32) >= strength[1] * self.masking
        return [torch.from_numpy(table).to(inputs) for table in (noise, visible)]
