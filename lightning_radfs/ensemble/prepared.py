"""A cohort's windows as the networks read them."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from lightning_radfs.ensemble.plan import Data

if TYPE_CHECKING:
    from lightning_radfs.models.base import Autoencoder

CACHED_VALUES = 2**25


class PreparedWindows:
    """Decodes and scales windows on demand, and keeps the first few."""

    def __init__(self, model: "Autoencoder", data: Data, device: torch.device) -> None:
        self.model, self.inputs, self.truth = model, data.inputs(device), data.truth(device)
        self._cache: dict[int, tuple[Tensor, Tensor]] = {}
        self._room = torch.empty(2, 0, device=device)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        """The inputs and targets `[people, width]` of a window, NaN where missing."""
        if index in self._cache:
            return self._cache[index]
        span = self.model.layout.windows[index]
        truth = None if self.truth is None else self.truth[span].T
        tensors = self.model.prepare(self.inputs[span].T, index, truth)
        if 2 * tensors[0].numel() * len(self._cache) < CACHED_VALUES:
            self._cache[index] = tensors
        return tensors

    def joined(self, windows: range) -> tuple[Tensor, Tensor]:
        """The same of several windows, one below the other. The next call overwrites them."""
        if len(windows) == 1:
            return self[windows[0]]
        # Fresh memory for each wave would cost a page fault every thousand numbers.
        if self._room.shape[1] < len(windows):
            shape = self.inputs.shape[1], self.model.layout.width
            self._room = self._room.new_empty(2, len(windows), *shape)
        room = self._room[:, : len(windows)]
        for place, window in enumerate(windows):
            room[0, place], room[1, place] = self[window]
        return room[0].flatten(0, 1), room[1].flatten(0, 1)
