"""Each person's reconstruction errors, from learners that never trained on that person."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.ensemble.engine import Engine
from lightning_radfs.ensemble.splits import NOBODY_HELD_OUT
from lightning_radfs.ensemble.waves import CACHED_VALUES, take
from lightning_radfs.errors import InputError
from lightning_radfs.stats.endpoints import ANY, with_any
from lightning_radfs.stats.products import fast_products

CHUNK_VALUES_CPU = 2**17
CHUNK_VALUES_GPU = 2**25
# From outputs and targets to `[learners, rows, masks, values]`.
Readout = Callable[[Tensor, Tensor], Tensor]


class HeldOutErrors:
    """The `Reconstruction` of `stats.sources`, for a fitted model. It uses no collectives."""

    def __init__(self, engine: Engine) -> None:
        if not engine.splits.scored.any():
            raise InputError(NOBODY_HELD_OUT)
        self.engine, self.model, self.device = engine, engine.model, engine.ranks.device
        self.windows = engine.model.layout.windows
        self._cache: dict[int, Tensor] = {}

    def errors(self, window: int, visible: Tensor | None = None) -> Tensor:
        if visible is None and window in self._cache:
            return self._cache[window]
        errors = self._mean(window, visible, self.model.errors_of)[
            :, : self.model.layout.size(window)
        ]
        errors = errors.contiguous()
        if visible is None and errors.numel() * len(self._cache) < 2 * CACHED_VALUES:
            self._cache[window] = errors
        return errors

    def expected(self, window: int, visible: Tensor | None = None) -> Tensor:
        return self._mean(window, visible, lambda output, _: self.model.values_of(output, window))

    def probabilities(self, window: int, visible: Tensor | None = None) -> Tensor:
        chances = self._mean(
            window, visible, lambda output, _: self.model.chances_of(output, window).mT.flatten(-2)
        )
        return chances.unflatten(1, (self.model.layout.size(window), -1))

    @torch.no_grad()
    def codes(self, window: int, visible: Tensor | None = None) -> Tensor:
        model, inputs = self.model, self.engine.waves.window(window)[0].nan_to_num()[None]
        masks = [1] if visible is None else model.layout.pad(visible.to(inputs), 0)
        first, parts = self.engine.splits.scored.argmax(0), []
        for learner in np.unique(first).tolist():
            weights = model.stack.weights(model.layout.member(window, torch.tensor([learner])))
            theirs = inputs[:, np.flatnonzero(first == learner)]
            parts.append(torch.cat([model.code_of(weights, theirs * mask)[0] for mask in masks]))
        return torch.cat(parts, 1).flatten(2).mT[..., first.argsort(kind="stable").argsort()]

    @torch.no_grad()
    def _mean(self, window: int, visible: Tensor | None, read: Readout) -> Tensor:
        """`[masks, values, people]`: the mean over the learners that held each person out."""
        learners, (rows, counts) = np.arange(len(self.engine.splits)), self._scored
        # A layer with batch statistics would carry a variant from one mask to another.
        step = max(self._chunk // rows.shape[1], 1) if self.model.stack.rowwise else 1
        means = []
        for shown in [None] if visible is None else visible.split(step):
            total = None
            for some, each in self._chunks(window, learners, rows, read, shown):
                # The last row collects the padding of the smaller folds.
                total = each.new_zeros(len(counts) + 1, *each.shape[2:]) if total is None else total
                total.index_add_(0, some.flatten(), each.flatten(0, 1))
            assert total is not None
            means += [mask.T for mask in total[:-1].div_(counts[:, None, None]).unbind(1)]
        return torch.stack(means)

    @torch.no_grad()
    def pooled(self, window: int, endpoint: str) -> tuple[Tensor, Tensor]:
        """The paper's Q matrices: cases and test controls, each `[variants, learners x people]`."""
        splits = self.engine.splits
        learners = np.flatnonzero(splits.groups == endpoint)
        if not len(learners):
            raise InputError(f"No learners were resampled for endpoint {endpoint}.")
        labels = self.engine.endpoints if endpoint != ANY else with_any(self.engine.endpoints)
        is_case = splits.scored[learners] & (labels[endpoint].to_numpy() == 1)
        cases, controls = (
            self._errors(window, learners, rows)[rows < len(labels)].flatten(0, 1)
            for rows in map(self._rows, (is_case, splits.validation[learners]))
        )
        variants = self.model.layout.size(window)
        return cases[:, :variants].T.contiguous(), controls[:, :variants].T.contiguous()

    @torch.no_grad()
    def validation_loss(self, window: int) -> Tensor:
        """The summed error of each learner's held-out controls: `[penalties, learners]`."""
        learners, rows = (
            np.arange(len(self.engine.splits)),
            self._rows(self.engine.splits.validation),
        )
        real = rows < len(self.engine.endpoints)
        return torch.stack(
            [
                (self._errors(window, learners, rows, penalty).nansum((2, 3)) * real).sum(1)
                for penalty in range(len(self.model.layout.penalties))
            ]
        )

    def _errors(
        self, window: int, learners: np.ndarray, rows: Tensor, penalty: int | None = None
    ) -> Tensor:
        chunks = self._chunks(window, learners, rows, self.model.errors_of, None, penalty)
        return torch.cat([each for _, each in chunks])

    def _chunks(
        self,
        window: int,
        learners: np.ndarray,
        rows: Tensor,
        read: Readout,
        visible: Tensor | None = None,
        penalty: int | None = None,
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """A few learners at a time: their rows, and what `read` makes of their outputs."""
        model, (inputs, targets) = self.model, self.engine.waves.window(window)
        members = model.layout.member(window, torch.from_numpy(learners).to(self.device), penalty)
        shown = None if visible is None else model.layout.pad(visible.to(inputs), 0)
        step = max(self._chunk // (rows.shape[1] * (1 if shown is None else len(shown))), 1)
        for some, people in zip(members.split(step), rows.split(step), strict=True):
            seen, wanted = take((inputs, targets), people.clamp(max=len(inputs) - 1)[..., None])
            seen = seen.nan_to_num_() if shown is None else seen.nan_to_num_() * shown
            with fast_products():
                output, _ = model.reconstruct(model.stack.weights(some), seen.flatten(1, 2))
            yield people, read(output.unflatten(1, seen.shape[1:3]), wanted)

    @cached_property
    def _scored(self) -> tuple[Tensor, Tensor]:
        scored = self.engine.splits.scored
        return self._rows(scored), torch.from_numpy(scored.sum(0)).float().to(self.device)

    @property
    def _chunk(self) -> int:
        """Rows that go through the networks at once."""
        values = CHUNK_VALUES_CPU if self.device.type == "cpu" else CHUNK_VALUES_GPU
        return values // self.model.layout.width

    def _rows(self, people: np.ndarray) -> Tensor:
        """The positions that are true in each row, padded with one past the last person."""
        positions = np.where(people, np.arange(people.shape[1]), people.shape[1])
        rows = np.sort(positions, axis=1)[:, : max(people.sum(1).max(), 1)]
        return torch.from_numpy(np.ascontiguousarray(rows)).to(self.device)


def choose_penalties(engine: Engine) -> None:
    """Give each group of learners the penalty under which its held-out controls fit best."""
    layout, errors = engine.model.layout, HeldOutErrors(engine)
    loss = torch.stack(engine.ranks(errors.validation_loss, range(len(layout.windows)))).sum(0)
    for group in np.unique(engine.splits.groups):
        learners = torch.from_numpy(engine.splits.groups == group).to(loss.device)
        layout.chosen[learners] = loss[:, learners].sum(1).argmin()
