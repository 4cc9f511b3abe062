"""Evidence from the ensemble's reconstruction errors. It is valid for any network.

An ordinary error depends on every variant that enters the encoder, so it only screens. What is
tested comes from a second pass, with part of the input hidden.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lightning_radfs.stats.evidence.focus import strongest
from lightning_radfs.stats.ks import delta, ks_statistic
from lightning_radfs.stats.missing import centred, observed
from lightning_radfs.stats.null import Null
from lightning_radfs.stats.panel import Panel, blocks
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.sources import Reconstruction, Spread, serially

KS_CANDIDATES, ANOMALY_CANDIDATES = 24, 12
WINDOWS_AT_ONCE = 4
ERROR_TAILS = (1 / 16, 1 / 32, 1 / 64, 1 / 128)
ANOMALY_TAILS = (1 / 4, 1 / 16)


@dataclass(frozen=True)
class ErrorSummary:
    """Per-person errors, compared between cases and non-cases.

    Attributes:
        ks: `[outcomes, variants]` KS statistics.
        delta: `[outcomes, variants]` differences in mean error.
        screen: `[outcomes, variants]` plain scores for higher errors in the cases.
        quality: For each person, the share of variants with an above-average log error.
    """

    ks: Tensor
    delta: Tensor
    screen: Tensor
    quality: Tensor


def summarise_errors(
    network: Reconstruction, nulls: Sequence[Null], spread: Spread = serially
) -> ErrorSummary:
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
    return ErrorSummary(
        torch.cat(ks, 1), torch.cat(gaps, 1), torch.cat(screen, 1), high / called.clamp(min=1)
    )


def ks_probes(
    panel: Panel, outcome: Outcome, network: Reconstruction, screen: Tensor, quality: Tensor
) -> Iterator[Probes]:
    """Whether its LD neighbours predict a variant worse in the cases.

    The statistic adds up the one-sided KS gaps at four upper quantiles of the error. The network
    sees those neighbours and nothing else, so no other locus can spill over. Only people with all
    of them called take part, and each person's overall error is a covariate: gaps and
    poor genotyping raise errors too.
    """
    candidates = strongest(screen.clamp(min=0), KS_CANDIDATES)
    candidates = candidates[screen[candidates] > 1]
    adjusted = outcome.given(quality[:, None]) if len(candidates) else outcome
    for window, span, variant in _by_window(network, candidates):
        rows = torch.arange(len(variant), device=variant.device)
        visible = panel.correlation(variant, span) > max(0.16, 5 / panel.people**0.5)
        visible[rows, variant - span.start] = False
        masks, which = visible.unique(dim=0, return_inverse=True)  # lone variants share one
        errors = network.errors(window, masks)[which, variant - span.start]
        gaps = visible.float() @ panel.genotypes[span].isnan().float() > 0
        errors = errors.masked_fill(gaps | ~outcome.null.known, torch.nan)
        grade = torch.stack([_upper(errors, tail) for tail in ERROR_TAILS]).sum(0).float()
        grade = grade.masked_fill(errors.isnan(), torch.nan)
        yield Probes.of("ks", variant, grade, adjusted, one_sided=True)


def anomaly_probes(
    panel: Panel, outcome: Outcome, network: Reconstruction, plain: Tensor
) -> Iterator[Probes]:
    """A variant among the people whom its window fits worst, with it and its LD hidden."""
    candidates = strongest(plain, ANOMALY_CANDIDATES)
    for window, span, variant in _by_window(network, candidates[plain[candidates].abs() > 2]):
        visible = panel.correlation(variant, span) <= panel.chance
        total = (centred(network.errors(window, visible)) * visible[:, :, None]).sum(1)
        total = total.masked_fill(~outcome.null.known, torch.nan)
        for tail in ANOMALY_TAILS:
            values = panel.minor(variant).where(_upper(total, tail), torch.nan)
            yield Probes.of("anomaly", variant, values, outcome, len(ANOMALY_TAILS))


def _upper(rows: Tensor, tail: float) -> Tensor:
    return rows > rows.nanquantile(1 - tail, dim=1, keepdim=True)


def _by_window(network: Reconstruction, variants: Tensor) -> Iterator[tuple[int, slice, Tensor]]:
    starts = variants.new_tensor([span.start for span in network.windows])
    home = torch.searchsorted(starts, variants, right=True) - 1
    for window in home.unique().tolist():
        yield window, network.windows[window], variants[home == window]
