"""The ensemble's ordinary reconstruction errors, compared between cases and non-cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lightning_radfs.stats.ks import delta, ks_statistic
from lightning_radfs.stats.missing import centred, observed
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import blocks
from lightning_radfs.stats.sources import Reconstruction, Spread, serially

WINDOWS_AT_ONCE = 4


@dataclass(frozen=True)
class ErrorSummary:
    """One endpoint's comparison, with an entry for each variant.

    Attributes:
        ks: KS statistics.
        delta: Differences in mean error.
        screen: Plain scores for higher errors in the cases.
        quality: For each person, the share of variants with an above-average log error.
    """

    ks: Tensor
    delta: Tensor
    screen: Tensor
    quality: Tensor


def summarise_errors(
    network: Reconstruction, nulls: Sequence[NullModel], spread: Spread = serially
) -> list[ErrorSummary]:
    """One pass over every window's ordinary errors."""
    residuals = torch.stack([null.residual / null.weight.sum().sqrt() for null in nulls]).float()
    groups = [(null.cases.nonzero()[:, 0], null.controls.nonzero()[:, 0]) for null in nulls]

    def summarise(run: slice) -> tuple[Tensor, ...]:
        errors = torch.cat([network.errors(window)[0] for window in windows[run]])
        ks, gaps = [], []
        for group in groups:
            cases, controls = (errors.index_select(1, people) for people in group)
            ks.append(ks_statistic(cases, controls))
            gaps.append(delta(cases, controls))
        deviation = centred(errors)
        screen = residuals @ deviation.T / deviation.square_().mean(1).sqrt().clamp(min=1e-12)
        called = observed(errors).sum(0)
        high = centred(errors.clamp_(min=1e-12).log_()).gt_(0).sum(0)
        return torch.stack(ks), torch.stack(gaps), screen, torch.stack([high, called])

    windows = range(len(network.windows))
    runs = blocks(len(windows), WINDOWS_AT_ONCE)
    ks, gaps, screen, counts = zip(*spread(summarise, runs), strict=True)
    high, called = torch.stack(counts).sum(0)
    rows = zip(torch.cat(ks, 1), torch.cat(gaps, 1), torch.cat(screen, 1), strict=True)
    return [ErrorSummary(*row, high / called.clamp(min=1)) for row in rows]
