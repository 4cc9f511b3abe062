"""One fit: its members, their waves, and this rank's share of them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, distributed

from lightning_radfs.ensemble.corruption import CORRUPTIONS, Corruption
from lightning_radfs.ensemble.plan import Data, seed_of
from lightning_radfs.ensemble.prepared import PreparedWindows
from lightning_radfs.ensemble.randomness import BATCHES, LAYERS, WEIGHTS, seeded
from lightning_radfs.ensemble.splits import Splits
from lightning_radfs.ensemble.stack import Weights
from lightning_radfs.stats.products import fast_products

if TYPE_CHECKING:
    from lightning_radfs.models.base import Autoencoder

# Numbers that one wave holds. On a CPU a wave should stay in the cache; a GPU wants it large.
WAVE_VALUES_CPU = 6 * 2**20
WAVE_VALUES_GPU = 2**26
STEPS_AN_EPOCH = 12
_UNSCALED = torch.amp.GradScaler("cpu", enabled=False)


@dataclass
class Learning:
    """A wave's trainable views of the stack, and their optimiser."""

    weights: Weights
    optimizer: torch.optim.Optimizer


class Job:
    """Trains the members of a model in waves of bounded memory.

    A wave is a run of members that take their steps together. Waves do not depend on the number
    of ranks, and every draw is keyed by seed, epoch and member, so one process, many processes
    and a resumed run all give the same weights.
    """

    def __init__(self, model: "Autoencoder", data: Data, splits: Splits) -> None:
        self.model, self.splits, self.endpoints = model, splits, data.endpoints
        self.ranks, self.seed = model.spread, seed_of(model)
        self.windows = PreparedWindows(model, data, self.ranks.device)
        self.corruption = Corruption(model.noise, model.masking, self.seed)
        self.epoch_length = splits.epoch_length
        longest = int(self.epoch_length.max())
        self.batch_size = model.batch_size or min(max(math.ceil(longest / STEPS_AN_EPOCH), 16), 128)
        self.wave_size = model.wave_size or self._largest_wave()
        self.waves = self._cut_waves()
        self.learning: dict[int, Learning] = {}
        self.gathered = False
        self._restored: dict[int, Any] = {}

    @property
    def mine(self) -> range:
        """The waves that this rank trains."""
        return self.ranks.share(len(self.waves), self.ranks.rank)

    @property
    def rounds(self) -> int:
        """Lightning's batches in an epoch: in each, every rank trains one wave."""
        return len(self.ranks.share(len(self.waves), 0))

    def locate(self, member: int) -> tuple[int, int, int]:
        """A member's window, learner and penalty."""
        rest, penalty = divmod(member, len(self.model.layout.penalties))
        return *divmod(rest, len(self.splits)), penalty

    @torch.no_grad()
    def initialise(self) -> None:
        """Give this rank's members their first weights. A learner's penalties share theirs."""
        model, device, loaded = self.model, self.ranks.device, -1
        for member in (member for wave in self.mine for member in self.waves[wave]):
            window, learner, penalty = self.locate(member)
            if window != loaded:
                (inputs, targets), loaded = self.windows[window], window
            if penalty == 0:
                people = np.flatnonzero((self.splits.train | model.frozen)[learner])
                rows = torch.from_numpy(people).to(device)
                with seeded(device, self.seed, WEIGHTS, window, learner):
                    network = model.new_network().to(device)
                    seen = inputs.index_select(0, rows).nan_to_num_(), targets.index_select(0, rows)
                    model.initialise(network["encoder"], network["decoder"], *seen)
                if model.transfer:
                    model.transfer.fill(network, window, learner)
            model.stack.put(member, network)

    def make_optimizers(self) -> None:
        """One optimiser for each of this rank's waves, once the stack is on its device."""
        trainable = dict(self.model.stack.named_parameters())
        for wave in self.mine:
            weights = self.model.stack.weights(slice(self.waves[wave][0], self.waves[wave].stop))
            leaves = [weights[key].requires_grad_() for key in trainable]
            self.learning[wave] = Learning(weights, self.model.make_optimizer(leaves))
            if wave in self._restored:
                self.learning[wave].optimizer.load_state_dict(self._restored[wave])
        self._restored = {}

    def train_round(self, index: int, epoch: int) -> None:
        """Take this rank's wave of a round, if it has one, through one epoch."""
        if self.model.frozen:
            return
        self.gathered = False
        if index < len(self.mine):
            wave = self.mine[index]
            with seeded(self.ranks.device, self.seed, LAYERS, epoch, wave), fast_products():
                self._train_wave(wave, epoch)

    def draw(self, member: int, epoch: int) -> np.ndarray:
        """A member's epoch: `[2, rows]`, the people in order and the corruption that each gets.

        A learner with fewer people than the others of its group starts on its order again.
        """
        window, learner, _ = self.locate(member)
        random = np.random.default_rng([self.seed, BATCHES, epoch, window, learner])
        rows = self.epoch_length[learner]
        people = np.resize(random.permutation(np.flatnonzero(self.splits.train[learner])), rows)
        return np.stack([people, random.integers(CORRUPTIONS, size=rows)])

    def _train_wave(self, wave: int, epoch: int) -> None:
        model, layout, device = self.model, self.model.layout, self.ranks.device
        members, learning = self.waves[wave], self.learning[wave]
        windows, _, penalties = np.array([self.locate(member) for member in members]).T
        inputs, targets = self.windows.joined(range(windows[0], windows[-1] + 1))
        draws = np.stack([self.draw(member, epoch) for member in members], axis=1)
        draws[0] += (windows - windows[0])[:, None] * len(self.endpoints)
        penalty = torch.tensor(layout.penalties, device=device)[penalties, None]
        bounds = model.input_range(windows.tolist()) if model.noise else None
        # Batches of nearly equal size: a last batch of one person would break BatchNorm.
        steps = max(min(math.ceil(draws.shape[2] / self.batch_size), draws.shape[2] // 2), 1)
        for step, batch in enumerate(torch.from_numpy(draws).to(device).tensor_split(steps, 2)):
            rows, corruptions = batch.flatten(1)
            seen, wanted = (_take(table, rows, len(members)) for table in (inputs, targets))
            self.corruption.apply(seen, corruptions, epoch, bounds)
            loss = model.objective(learning.weights, seen.nan_to_num_(), wanted, penalty)
            self._step(learning.optimizer, loss, epoch + step / steps)

    def _step(self, optimizer: torch.optim.Optimizer, loss: Tensor, epochs_done: float) -> None:
        trainer = self.model.trainer
        if self.model.decay and (trainer.max_epochs or 0) > 0:
            for group in optimizer.param_groups:
                left = 1 - epochs_done / (trainer.max_epochs or 1)
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * min(2 * left, 1)
        # Lightning's wrappers of these calls would add a twentieth to the step.
        scaler = getattr(trainer.precision_plugin, "scaler", None) or _UNSCALED
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def gather(self) -> None:
        """Give every rank the weights that the others trained."""
        if self.ranks.size > 1 and not self.gathered:
            for rank in range(min(self.ranks.size, len(self.waves))):
                share = self.ranks.share(len(self.waves), rank)
                members = slice(self.waves[share[0]].start, self.waves[share[-1]].stop)
                for tensor in self.model.stack.weights(members).values():
                    distributed.broadcast(tensor, rank)
        self.gathered = True

    def state(self) -> dict[str, Any]:
        """What a resumed run needs beside the weights. It is whole on rank 0, which saves it."""
        optimizers: dict[int, Any] = {}
        # A wave at a time, so that no rank holds further copies of them all.
        for index in range(self.rounds):
            waves = self.mine[index : index + 1]
            mine = {wave: self.learning[wave].optimizer.state_dict() for wave in waves}
            for share in self.ranks.gather(mine, "cpu"):
                optimizers |= share if self.ranks.rank == 0 else {}
        return {"wave_size": self.wave_size, "optimizers": optimizers}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from `state`, on any number of ranks."""
        self.wave_size, self._restored = state["wave_size"], state["optimizers"]
        self.waves = self._cut_waves()

    def _largest_wave(self) -> int:
        layout = self.model.layout
        # A window's table of people is shared by its members, and is read less often than a batch.
        table = len(self.endpoints) * len(layout.windows) // layout.members * 2 // 3
        rows = 2 * self.batch_size * self.model.outputs + table
        values = self.model.stack.weights_each + rows * layout.width
        return (WAVE_VALUES_CPU if self.ranks.device.type == "cpu" else WAVE_VALUES_GPU) // values

    def _cut_waves(self) -> list[range]:
        """Even runs of members with one epoch length, never parting a learner's penalties."""
        grid = len(self.model.layout.penalties)
        lengths = np.tile(self.epoch_length, len(self.model.layout.windows))
        most = max(self.wave_size // grid, 1)
        return [
            range(int(part[0]) * grid, (int(part[-1]) + 1) * grid)
            for run in np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(lengths)) + 1)
            for part in np.array_split(run, math.ceil(len(run) / most))
        ]


def _take(table: Tensor, rows: Tensor, members: int) -> Tensor:
    return table.index_select(0, rows).view(members, -1, table.shape[1])
