"""The members of an ensemble in runs of bounded memory, and the people that each run reads."""

import math

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.ensemble.protocols import Model, Pair
from lightning_radfs.ensemble.ranks import Ranks
from lightning_radfs.ensemble.splits import Splits
from lightning_radfs.ensemble.stack import Weights
from lightning_radfs.stats.sources import Genotypes

# Numbers that one wave holds. On a CPU a wave should stay in the cache; a GPU wants it large.
WAVE_VALUES_CPU = 6 * 2**20
WAVE_VALUES_GPU = 2**26
CACHED_VALUES = 2**25
STEPS_AN_EPOCH = 12


class Waves:
    """A wave is a run of members that take their steps together, whatever the number of ranks."""

    def __init__(
        self, model: Model, splits: Splits, ranks: Ranks, inputs: Genotypes, truth: Genotypes | None
    ) -> None:
        self.model, self.splits, self.ranks = model, splits, ranks
        self.inputs, self.truth, self.people = inputs, truth, inputs.shape[1]
        self.epoch_length = splits.epoch_length.clip(max=model.epoch_people or self.people)
        longest = int(self.epoch_length.max())
        self.batch_size = model.batch_size or min(max(math.ceil(longest / STEPS_AN_EPOCH), 16), 128)
        self._cache: dict[int, Pair] = {}
        self._room = torch.empty(2, 0, device=ranks.device)
        self.cut(model.wave_size or self._largest())

    def cut(self, size: int) -> None:
        """Make even runs of members with one epoch length, never parting a learner's penalties."""
        grid = len(self.model.layout.penalties)
        lengths = np.tile(self.epoch_length, len(self.model.layout.windows))
        self.size, self.members = (
            size,
            [
                range(int(part[0]) * grid, (int(part[-1]) + 1) * grid)
                for run in np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(lengths)) + 1)
                for part in np.array_split(run, math.ceil(len(run) / max(size // grid, 1)))
            ],
        )
        # In each round, every rank takes one of its waves, if it has one left.
        self.mine = self.ranks.share(len(self.members), self.ranks.rank)
        self.rounds = len(self.ranks.share(len(self.members), 0))

    def locate(self, wave: int) -> tuple[np.ndarray, ...]:
        """The window, learner and penalty of each member."""
        layout = self.model.layout
        shape = len(layout.windows), layout.learners, len(layout.penalties)
        return np.unravel_index(self.members[wave], shape)

    def weights(self, wave: int) -> Weights:
        """Views of the stack."""
        return self.model.stack.weights(slice(self.members[wave].start, self.members[wave].stop))

    def window(self, index: int) -> Pair:
        """The inputs and targets `[people, width]` of a window, NaN where missing."""
        if index in self._cache:
            return self._cache[index]
        span = self.model.layout.windows[index]
        truth = None if self.truth is None else self.truth[span].T
        tensors = self.model.prepare(self.inputs[span].T, index, truth)
        if 2 * tensors[0].numel() * len(self._cache) < CACHED_VALUES:
            self._cache[index] = tensors
        return tensors

    def table(self, wave: int) -> Pair:
        """The same of a wave's windows, one below the other. The next call overwrites them."""
        windows = np.unique(self.locate(wave)[0]).tolist()
        if len(windows) == 1:
            return self.window(windows[0])
        # Fresh memory for each wave would cost a page fault every thousand numbers.
        if self._room.shape[1] < len(windows):
            self._room = self._room.new_empty(2, len(windows), self.people, self.model.layout.width)
        room = self._room[:, : len(windows)]
        for place, window in enumerate(windows):
            room[0, place], room[1, place] = self.window(window)
        return room[0].flatten(0, 1), room[1].flatten(0, 1)

    def rows(self, wave: int, people: np.ndarray) -> Tensor:
        """Where each member's people `[members, people]` lie in the wave's table."""
        windows = self.locate(wave)[0]
        rows = people + (windows - windows[0])[:, None] * self.people
        return torch.from_numpy(rows).to(self.ranks.device)

    def _largest(self) -> int:
        layout = self.model.layout
        # A window's table of people is shared by its members, and is read less often than a batch.
        table = self.people * len(layout.windows) // layout.members * 2 // 3
        rows = 2 * self.batch_size * self.model.outputs + table
        values = self.model.stack.weights_each + rows * layout.width
        return (WAVE_VALUES_CPU if self.ranks.device.type == "cpu" else WAVE_VALUES_GPU) // values


def take(table: Pair, rows: Tensor) -> Pair:
    """New inputs and targets `[members, people, width]`."""
    flat = rows.flatten()
    inputs, targets = (part.index_select(0, flat).view(*rows.shape, -1) for part in table)
    return inputs, targets
