"""Loss, accuracy and AUC over all members, on the people that each trained on or held out."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torchmetrics import MeanMetric, Metric
from torchmetrics.classification import MulticlassAccuracy

from lightning_radfs.ensemble.protocols import Pair
from lightning_radfs.ensemble.waves import CACHED_VALUES, Waves, take
from lightning_radfs.stats.missing import observed

CHUNK_VALUES = 2**20


class MeanError(MeanMetric):
    """The mean error of the observed calls. It is NaN for a network that has diverged."""

    def update(self, errors: Tensor, target: Tensor) -> None:  # type: ignore[override]
        self.mean_value += errors.masked_fill(target.isnan(), 0).sum()
        self.weight += observed(target).sum()


class VariantAUROC(MeanMetric):
    """The mean over variants of the AUC that tells carriers from the rest. Ties fall by order."""

    def update(self, scores: Tensor, calls: Tensor) -> None:  # type: ignore[override]
        """Add `[..., people, variants]`, with negative calls where they are missing."""
        ranked = calls.mT.gather(-1, scores.mT.contiguous().argsort(stable=True))
        carriers, below = ranked.clamp(0, 1), (ranked == 0).cumsum(-1)
        pairs = carriers.sum(-1) * below[..., -1]
        self.mean_value += ((carriers * below).sum(-1) / pairs.clamp(min=1)).sum()
        self.weight += pairs.count_nonzero()


class Curves:
    """Measures uncorrupted inputs. The loss is the mean error of a call.

    Args:
        waves: The members and the data.
        people: For each named set, a mask `[learners, people]` and the most to measure on. The
            sample is random, and the same each time.
    """

    def __init__(self, waves: Waves, people: dict[str, tuple[np.ndarray, int]]) -> None:
        self.waves, self.model, device = waves, waves.model, waves.ranks.device
        # The summed training loss of this epoch, and the calls behind it.
        self.trained = torch.zeros(2, dtype=torch.float64, device=device).unbind()
        self._samples: dict[int, dict[str, Pair]] = {}
        self._people: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        order = np.random.default_rng(0).permutation(waves.people)
        for name, (mask, most) in people.items():
            if size := min(most, mask.sum(1).max()):
                rows = order[np.argsort(~mask[:, order], kind="stable")[:, :size]]
                self._people[name] = rows, ~np.take_along_axis(mask, rows, 1)
        self._grid, classes = len(self.model.layout.penalties), self.model.layout.categories
        self._metrics = {
            (name, penalty, kind): metric.to(device)
            for name, penalty in product(self._people, range(self._grid))
            for kind, metric in _new_metrics(classes).items()
        }

    def keep_samples(self, wave: int, table: Pair) -> dict[str, Pair]:
        """A wave's measured people, kept while there is room so that it is not decoded twice."""
        if wave in self._samples:
            return self._samples[wave]
        learners, samples = self.waves.locate(wave)[1], {}
        for name, (rows, padding) in self._people.items():
            inputs, targets = take(table, self.waves.rows(wave, rows[learners]))
            absent = torch.from_numpy(padding[learners, :, None]).to(targets.device)
            samples[name] = inputs.nan_to_num_(), targets.masked_fill_(absent, torch.nan)
        if (
            sum(2 * part.numel() for part, _ in samples.values()) * len(self._samples)
            < CACHED_VALUES
        ):
            self._samples[wave] = samples
        return samples

    def measure(self, index: int) -> None:
        """Add this rank's wave of a round."""
        for wave in self.waves.mine[index : index + 1]:
            samples = self._samples.get(wave) or self.keep_samples(wave, self.waves.table(wave))
            weights, windows = self.waves.weights(wave), self.waves.locate(wave)[0]
            for name, (inputs, targets) in samples.items():
                step = max(CHUNK_VALUES // inputs[0].numel(), 1) * self._grid
                for at, penalty in product(range(0, len(inputs), step), range(self._grid)):
                    some = slice(at + penalty, at + step, self._grid)
                    theirs = {key: tensor[some] for key, tensor in weights.items()}
                    output = self.model.reconstruct(theirs, inputs[some])[0]
                    for kind, values in self._compared(output, targets[some], windows[some]):
                        self._metrics[name, penalty, kind].update(*values)

    def results(self) -> dict[str, Tensor]:
        """What all ranks measured since the last call, such as `val_auc`: a value a penalty."""
        ranks, values = self.waves.ranks, defaultdict(list)
        shares = ranks.gather({k: m.metric_state for k, m in self._metrics.items()}, ranks.device)
        for (name, penalty, kind), metric in self._metrics.items():
            # Rank 0 always has a wave. Each state is a sum, to which an idle rank adds zeros.
            if ranks.rank == 0:
                for share in shares[1:]:
                    metric.merge_state(share[name, penalty, kind])
                values[f"{name}_{kind}"].append(metric.compute().float())
            metric.reset()
        return ranks.gather({k: torch.stack(v) for k, v in values.items()}, ranks.device)[0]

    def training_loss(self) -> Tensor | None:
        """The loss that trained all ranks' members since the last call, for each call."""
        ranks = self.waves.ranks
        loss, calls = torch.stack(ranks.gather(torch.stack(self.trained), ranks.device)).sum(0)
        self.trained = torch.zeros(2, dtype=torch.float64, device=ranks.device).unbind()
        return (loss / calls).float() if calls else None

    def _compared(self, output: Tensor, target: Tensor, windows: np.ndarray) -> Iterator[tuple]:
        """What each kind of metric is updated with."""
        model, layout = self.model, self.model.layout
        yield "loss", (model.errors_of(output, target), target)
        if not layout.categories:
            return
        if model.categorical:
            guess, carrier = output.max(-2).indices, -output.log_softmax(-2)[..., 0, :]
        else:
            centre, scale = (
                torch.stack([layout.pad(part[layout.windows[at]], 1) for at in windows])[:, None]
                for part in (layout.centre, layout.scale)
            )
            carrier = model.restore(model.expected(output), centre, scale)
            guess = carrier.nan_to_num().round().clamp(0, layout.categories - 1).long()
            target = model.restore(target, centre, scale)
        classes = target.round().nan_to_num(-1).long()
        yield "accuracy", (guess, classes)
        yield "auc", (carrier, classes)


def _new_metrics(classes: int) -> dict[str, Metric]:
    # They do not sync themselves: one rank may run a fit of its own inside a shared one.
    metrics: dict[str, Metric] = {"loss": MeanError(sync_on_compute=False)}
    if classes:
        metrics["accuracy"] = MulticlassAccuracy(
            classes, average="micro", ignore_index=-1, validate_args=False, sync_on_compute=False
        )
        metrics["auc"] = VariantAUROC(sync_on_compute=False)
    return metrics


def during_fit(waves: Waves, most: int | None) -> Curves:
    """Curves on as many people as a few hundredths of an epoch's time allow."""
    splits, calls = waves.splits, len(waves.splits) * len(waves.model.layout.mean)
    people = max(2**15 // calls, waves.epoch_length.max() // 32, 8)
    people = people if most is None else min(people, most)
    trained = min(people, max(2**13 // calls, 8))
    return Curves(waves, {"train": (splits.train, trained), "val": (splits.validation, people)})
