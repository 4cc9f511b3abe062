"""One fit: its members, their waves, and this rank's share of them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, distributed

from lightning_radfs.models.plan import Data, seed_of
from lightning_radfs.models.randomness import BATCHES, CORRUPTION, LAYERS, WEIGHTS, seeded
from lightning_radfs.models.stack import Weights
from lightning_radfs.stats.products import fast_products
from lightning_radfs.stats.splits import Splits

if TYPE_CHECKING:
    from lightning_radfs.models.base import Autoencoder

# Numbers that one wave holds. On a CPU a wave should stay in the cache; a GPU wants it large.
WAVE_VALUES_CPU = 6 * 2**20
WAVE_VALUES_GPU = 2**26
CACHED_VALUES = 2**25
CORRUPTIONS = 512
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
        self.inputs, self.truth = data.inputs(self.ranks.device), data.truth(self.ranks.device)
        self.epoch_length = splits.epoch_length
        longest = int(self.epoch_length.max())
        self.batch_size = model.batch_size or min(max(math.ceil(longest / STEPS_AN_EPOCH), 16), 128)
        self.wave_size = model.wave_size or self._largest_wave()
        self.waves = self._cut_waves()
        self.learning: dict[int, Learning] = {}
        self.gathered = False
        self._restored: dict[int, Any] = {}
        self._windows: dict[int, tuple[Tensor, Tensor]] = {}
        self._room = torch.empty(2, 0, device=self.ranks.device)
        self._corruptions: tuple[int, Tensor, Tensor] | None = None

    @property
    def mine(self) -> range:
        """The waves that this rank trains."""
        return self.ranks.share(len(self.waves), self.ranks.rank)

    @property
    def rounds(self) -> int:
        """Lightning's batches in an epoch: in each, every rank trains one wave."""
        return len(self.ranks.share(len(self.waves), 0))

    def window(self, index: int) -> tuple[Tensor, Tensor]:
        """Network inputs and targets `[people, width]` of a window, NaN where missing."""
        if index in self._windows:
            return self._windows[index]
        span = self.model.layout.windows[index]
        truth = None if self.truth is None else self.truth[span].T
        tensors = self.model.prepare(self.inputs[span].T, index, truth)
        if 2 * tensors[0].numel() * len(self._windows) < CACHED_VALUES:
            self._windows[index] = tensors
        return tensors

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
                (inputs, targets), loaded = self.window(window), window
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
        inputs, targets = self._tables(range(windows[0], windows[-1] + 1))
        draws = np.stack([self.draw(member, epoch) for member in members], axis=1)
        draws[0] += (windows - windows[0])[:, None] * len(self.endpoints)
        penalty = torch.tensor(layout.penalties, device=device)[penalties, None]
        bounds = model.input_range(windows.tolist()) if model.noise else None
        # Batches of nearly equal size: a last batch of one person would break BatchNorm.
        steps = max(min(math.ceil(draws.shape[2] / self.batch_size), draws.shape[2] // 2), 1)
        for step, batch in enumerate(torch.from_numpy(draws).to(device).tensor_split(steps, 2)):
            rows, corruptions = batch.flatten(1)
            seen, wanted = (_take(table, rows, len(members)) for table in (inputs, targets))
            self._corrupt(seen, corruptions, epoch, bounds)
            loss = model.objective(learning.weights, seen.nan_to_num_(), wanted, penalty)
            self._step(learning.optimizer, loss, epoch + step / steps)

    def _tables(self, windows: range) -> tuple[Tensor, Tensor]:
        """The inputs and targets of some windows, one below the other."""
        if len(windows) == 1:
            return self.window(windows[0])
        # Fresh memory for each wave would cost a page fault every thousand numbers.
        if self._room.shape[1] < len(windows):
            shape = len(self.endpoints), self.model.layout.width
            self._room = self._room.new_empty(2, len(windows), *shape)
        room = self._room[:, : len(windows)]
        for place, window in enumerate(windows):
            room[0, place], room[1, place] = self.window(window)
        return room[0].flatten(0, 1), room[1].flatten(0, 1)

    def _corrupt(
        self, inputs: Tensor, rows: Tensor, epoch: int, bounds: tuple[Tensor, Tensor] | None
    ) -> None:
        """Add noise and hide variants, in place.

        Drawing every number afresh would cost a fifth of a step, so each epoch draws a table of
        corruptions and each person takes a random row of it.
        """
        model = self.model
        if not (model.noise or model.masking):
            return
        if self._corruptions is None or self._corruptions[0] != epoch:
            random = np.random.default_rng([self.seed, CORRUPTION, epoch])
            strength = random.random((2, CORRUPTIONS, 1), np.float32)
            shape = CORRUPTIONS, inputs.shape[-1]
            tables = (
                random.standard_normal(shape, np.float32) * strength[0] * model.noise,
                random.random(shape, np.float32) >= strength[1] * model.masking,
            )
            noise, visible = (torch.from_numpy(table).to(inputs) for table in tables)
            self._corruptions = epoch, noise, visible
        if model.noise:
            inputs += _take(self._corruptions[1], rows, len(inputs))
            if bounds:
                inputs.clamp_min_(bounds[0]).clamp_max_(bounds[1])
        if model.masking:
            inputs *= _take(self._corruptions[2], rows, len(inputs))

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
