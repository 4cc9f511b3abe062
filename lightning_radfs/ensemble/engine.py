"""One fit: the steps of this rank's waves, and the state of their optimiser."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor, distributed, nn
from torch.optim import Optimizer

from lightning_radfs.ensemble.corruption import CORRUPTIONS, Corruption
from lightning_radfs.ensemble.curves import Curves
from lightning_radfs.ensemble.protocols import Pair
from lightning_radfs.ensemble.randomness import BATCHES, LAYERS, WEIGHTS, seeded
from lightning_radfs.ensemble.stack import Weights
from lightning_radfs.ensemble.waves import Waves, take
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.products import fast_products


class Engine:
    """Trains the members of a model, a wave at a time.

    Every draw is keyed by seed, epoch and member, so one process, many processes and a resumed
    run all give the same weights.
    """

    def __init__(self, waves: Waves, curves: Curves, endpoints: pd.DataFrame, seed: int) -> None:
        self.waves, self.curves, self.endpoints, self.seed = waves, curves, endpoints, seed
        self.model, self.splits, self.ranks = waves.model, waves.splits, waves.ranks
        self.corruption = Corruption(self.model.noise, self.model.masking, seed)
        self.moments: dict[int, dict[int, dict[str, Any]]] = {}  # By wave, then parameter.
        self._gathered = self._ungrouped = False
        self._batch: tuple[Weights, Tensor, Tensor, Tensor] | None = None

    @torch.no_grad()
    def initialise(self, fill: Callable[[nn.Module, int, int], None] | None) -> None:
        """Give the members their first weights. A learner's penalties share theirs."""
        model, device, loaded = self.model, self.ranks.device, -1
        for wave in self.waves.mine:
            places = np.transpose(self.waves.locate(wave)).tolist()
            for member, (window, learner, penalty) in enumerate(
                places, self.waves.members[wave][0]
            ):
                if window != loaded:
                    table, loaded = self.waves.window(window), window
                if penalty == 0:
                    people = np.flatnonzero(self.splits.train[learner] | model.frozen)
                    inputs, targets = take(table, torch.from_numpy(people).to(device))
                    with seeded(device, self.seed, WEIGHTS, window, learner):
                        network = model.new_network().to(device)
                        encoder, decoder = network.values()
                        model.initialise(encoder, decoder, inputs.nan_to_num_(), targets)
                    if fill:
                        fill(network, window, learner)
                model.stack.put(member, network)
        self.gather()

    def draw(self, window: int, learner: int, epoch: int) -> np.ndarray:
        """A learner's epoch: `[2, rows]`, the people in order and the corruption that each gets.

        A learner with fewer people than the others of its group starts on its order again.
        """
        random = np.random.default_rng([self.seed, BATCHES, epoch, window, learner])
        rows = self.waves.epoch_length[learner]
        people = np.resize(random.permutation(np.flatnonzero(self.splits.train[learner])), rows)
        return np.stack([people, random.integers(CORRUPTIONS, size=rows)])

    @contextmanager
    def training(
        self, optimizer: Optimizer, index: int, epoch: int, trial: bool
    ) -> Iterator[Iterator[float]]:
        """The steps of a round. Each sets the batch of `loss`, and gives the epochs done so far.

        A round takes one wave through an epoch. In a trial it is one step of the first wave.
        """
        self._gathered, place = self.model.frozen, 0 if trial else index
        if self.model.frozen or place >= len(self.waves.mine):
            yield iter([])
            return
        wave = self.waves.mine[place]
        table, weights = self.waves.table(wave), self.waves.weights(wave)
        self.curves.keep_samples(wave, table)
        steps = self._steps(wave, table, weights, epoch)
        if trial:
            epochs = (self._steps(wave, table, weights, later) for later in count())
            steps = islice((step for some in epochs for step in some), index, index + 1)
        stream = seeded(self.ranks.device, self.seed, LAYERS, index if trial else epoch, wave)
        with stream, fast_products(), self._lent(optimizer, wave, weights):
            yield steps
        self._batch = None

    def loss(self) -> Tensor:
        """The loss of the current step, which is 0 on a rank that has nothing to train."""
        if self._batch is None:
            return torch.zeros((), device=self.ranks.device, requires_grad=True)
        loss = self.model.loss(*self._batch)
        self.curves.trained[0].add_(loss.detach(), alpha=self._batch[1].shape[1])
        return loss

    def _steps(self, wave: int, table: Pair, weights: Weights, epoch: int) -> Iterator[float]:
        layout, device = self.model.layout, self.ranks.device
        windows, learners, penalties = (part.tolist() for part in self.waves.locate(wave))
        draws = [self.draw(*member, epoch) for member in zip(windows, learners, strict=True)]
        people, corruptions = np.stack(draws, axis=1)
        rows = torch.stack(
            [self.waves.rows(wave, people), torch.from_numpy(corruptions).to(device)]
        )
        self.curves.trained[1].add_(observed(table[1]).sum(1)[rows[0]].sum())
        penalty = torch.tensor(layout.penalties, device=device)[penalties, None]
        bounds = self._input_range(windows) if self.model.noise and layout.categories else None
        # Batches of nearly equal size: a last batch of one person would break BatchNorm.
        steps = max(min(math.ceil(rows.shape[2] / self.waves.batch_size), rows.shape[2] // 2), 1)
        for step, batch in enumerate(rows.tensor_split(steps, 2)):
            inputs, targets = take(table, batch[0])
            self.corruption.apply(inputs, batch[1].flatten(), epoch, bounds)
            self._batch = weights, inputs.nan_to_num_(), targets, penalty
            yield epoch + step / steps

    def _input_range(self, windows: list[int]) -> Pair:
        """The least and greatest input `[members, 1, width]` that a dosage can give."""
        layout, ranges = self.model.layout, {}
        ends = torch.tensor([[0.0], [layout.categories - 1]], device=self.ranks.device)
        for window in set(windows):
            ranges[window] = self.model.prepare(ends.expand(2, layout.size(window)), window)[0]
        both = torch.stack([ranges[window] for window in windows])
        return both.amin(1, keepdim=True), both.amax(1, keepdim=True)

    @contextmanager
    def _lent(self, optimizer: Optimizer, wave: int, weights: Weights) -> Iterator[None]:
        """Point the optimiser of the whole stack at one wave's part of it, and at its moments."""
        keys = {parameter: key for key, parameter in self.model.stack.named_parameters()}
        whole = [group["params"] for group in optimizer.param_groups]
        for group in optimizer.param_groups:
            group["params"] = [weights[keys[each]].requires_grad_() for each in group["params"]]
        views = [view for group in optimizer.param_groups for view in group["params"]]
        moments = self.moments.setdefault(wave, {})
        states = {view: moments.setdefault(place, {}) for place, view in enumerate(views)}
        optimizer.state = defaultdict(dict, states)
        try:
            yield
        finally:
            optimizer.state = defaultdict(dict)
            for group, parameters in zip(optimizer.param_groups, whole, strict=True):
                group["params"] = parameters

    def gather(self) -> None:
        """Give every rank the weights that the others trained."""
        members = self.waves.members
        if self.ranks.size > 1 and not self._gathered:
            for rank in range(min(self.ranks.size, len(members))):
                share = self.ranks.share(len(members), rank)
                span = slice(members[share[0]].start, members[share[-1]].stop)
                for tensor in self.model.stack.weights(span).values():
                    distributed.broadcast(tensor, rank)
        self._gathered = True

    def state(self) -> dict[str, Any]:
        """What a resumed run needs beside the weights. It is whole on rank 0, which saves it."""
        moments: dict[int, Any] = {}
        # A wave at a time, so that no rank holds further copies of them all.
        for index in range(self.waves.rounds):
            mine = {wave: self.moments.get(wave, {}) for wave in self.waves.mine[index : index + 1]}
            for share in self.ranks.gather(mine, "cpu"):
                moments |= share if self.ranks.rank == 0 else {}
        return {"wave_size": self.waves.size, "moments": moments, "ungrouped": self._ungrouped}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from `state`, on any number of ranks."""
        self.waves.cut(state["wave_size"])
        self._ungrouped = state.get("ungrouped", False)
        mine = {wave: state["moments"][wave] for wave in self.waves.mine}
        self.moments = apply_to_collection(mine, Tensor, Tensor.to, self.ranks.device)


def clip_each_member(optimizer: Optimizer, limit: float, by_value: bool) -> None:
    """Clip gradients as if each member trained alone; one norm over all would couple them."""
    groups = optimizer.param_groups
    slopes = [each.grad for group in groups for each in group["params"] if each.grad is not None]
    if by_value:
        for slope in slopes:
            slope.clamp_(-limit, limit)
    elif slopes:
        norms = torch.stack([slope.reshape(len(slope), -1).norm(dim=1) for slope in slopes])
        factor = (limit / (norms.norm(dim=0) + 1e-6)).clamp_(max=1)
        for slope in slopes:
            slope.movedim(0, -1).mul_(factor)
