"""The logistic regressions of extreme pseudo-sampling, solved exactly or by gradient descent."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lightning_radfs.errors import InputError
from lightning_radfs.stats.optimizers import OPTIMIZERS
from lightning_radfs.stats.ridge_logistic import ridge_logistic
from lightning_radfs.stats.svd import thin_svd


@dataclass(frozen=True)
class Solver:
    """How a regression is fitted.

    Args:
        optimizer: `exact` solves it. `adam`, `adamw`, `rmsprop` and `sgd` descend its gradient.
        penalty: The strength of the ridge penalty. By default the exact final regression chooses
            its own, the exact latent regression has 1, and gradient descent has none.
        learning_rate: Of gradient descent.
        epochs: Of gradient descent.
        batch_size: Of gradient descent.
    """

    optimizer: str = "exact"
    penalty: float | None = None
    learning_rate: float = 1e-4
    epochs: int = 500
    batch_size: int = 100

    def __post_init__(self) -> None:
        if self.optimizer not in ("exact", *OPTIMIZERS):
            known = ", ".join(OPTIMIZERS)
            raise InputError(f"Unknown optimizer {self.optimizer!r}: use exact, {known}.")
        penalty = 1 if self.penalty is None else self.penalty
        if min(penalty, self.learning_rate, self.epochs, self.batch_size) <= 0:
            raise InputError(
                "A regression's penalty, learning_rate, epochs and batch_size must be above 0."
            )


def logistic(rows: Tensor, case: Tensor, how: Solver, generator: torch.Generator) -> Tensor:
    """The intercept, then the weights, of `case` on the columns of `rows`."""
    if how.optimizer != "exact":
        return _descend(rows, case.to(rows.dtype), how, generator)
    mean = rows.mean(0)
    # The ridge solution lies in the span of the rows, which may be far fewer than the columns.
    left, right = thin_svd(rows - mean)
    length = right.norm(dim=1)
    design = np.c_[np.ones(len(rows)), (left * length).double().cpu().numpy()]
    prior_sd = np.r_[1e3, np.full(len(length), (how.penalty or 1) ** -0.5)]
    fit = torch.as_tensor(ridge_logistic(design, case.cpu().numpy(), prior_sd).weights).to(rows)
    weights = (fit[1:] / length) @ right
    return torch.cat([fit[:1] - mean @ weights, weights])


def _descend(rows: Tensor, case: Tensor, how: Solver, generator: torch.Generator) -> Tensor:
    with torch.enable_grad():
        fit = rows.new_zeros(1 + rows.shape[1], requires_grad=True)
        optimizer = OPTIMIZERS[how.optimizer]([fit], lr=how.learning_rate)
        for _ in range(how.epochs):
            order = torch.randperm(len(rows), generator=generator).to(rows.device)
            for batch in order.split(how.batch_size):
                loss = binary_cross_entropy_with_logits(rows[batch] @ fit[1:] + fit[0], case[batch])
                if how.penalty:
                    loss = loss + how.penalty * fit[1:].square().sum() / (2 * len(rows))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    return fit.detach()
