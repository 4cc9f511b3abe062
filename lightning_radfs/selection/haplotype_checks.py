"""Telling a haplotype hit from the marks that genotyping and imputation leave on haplotypes."""

from collections.abc import Callable

import torch
from torch import Tensor

from lightning_radfs.selection.unit_screen import UnitScreen
from lightning_radfs.stats.ancestry import evenly
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel

UNEVEN, CONFIRMED = 2.5, 2.0  # normal scores
MARGIN, MOST = 0.25, 0.8  # shares of a hit's score
FEWEST_STRETCHES, TOLERATED = 4, 1.25
STRETCHES, UNITS = 20, 40  # the sample on which inflation is measured accurately


def is_miscall(whole: float, own: float, stand_ins: Tensor, errors: Tensor) -> bool:
    """Whether one variant could have made a hit, given scores that are positive in its direction.

    A miscalled variant makes haplotypes that are one allele away from common ones. Their
    association is gone, or far weaker, in a code that is learned with the variant hidden.

    Args:
        whole, own: The scores of the hit, which may be a pair, and of its stronger unit.
        stand_ins: Those of the unit as it is found with each variant hidden.
        errors: The size of those of each variant's `misfit`.
    """
    # The more of the hit that one variant's errors could explain, the more of it must remain.
    explained = float(errors.max()) / max(whole, 1)
    needed = max(CONFIRMED, own * min(explained - MARGIN, MOST))
    return bool(stand_ins.nan_to_num().min() < needed)


def misfit(dosages: Tensor) -> Tensor:
    """How far each of `[variants, people]` is from what the other variants predict, from 0 to 1."""
    rows = centred(dosages)
    ridge = 0.003 * torch.eye(len(rows), device=rows.device)
    precision = torch.linalg.inv((rows @ rows.T / rows.shape[1] + ridge).double()).float()
    return ((precision @ rows / precision.diagonal()[:, None]).abs() - 0.25).clamp(0, 1)


def uneven(null: NullModel, quality: Tensor) -> Tensor | None:
    """`[people, measures]` of genotyping quality that go with the endpoint, if any do.

    Errors and gaps break up haplotypes, so all of them are commoner in the better-typed group.
    """
    found = null.scores(quality).z.nan_to_num().abs() > UNEVEN
    return quality[found].T if found.any() else None


def deflation(screen: UnitScreen, accurate: Callable[[Tensor], Tensor]) -> float:
    """What to divide scores by, where rare units are inflated in most stretches of the panel.

    Cases that were imputed beside typed controls do that, even if no single variant shows it. A
    few haplotypes then differ far more than the typical one, so scores are divided by about the
    inflation itself, and not by its root. `accurate` gives some units' scores.
    """
    units = (screen.sparse if screen.sparse.any() else screen.tested).nonzero()[:, 0]
    stretch = screen.stretch[units].unique(return_inverse=True)[1]
    sizes = torch.bincount(stretch)
    squares = torch.zeros_like(sizes).double().index_add_(0, stretch, screen.z[units].square())
    full = (sizes >= UNITS // 5).nonzero()[:, 0]
    if len(full) < FEWEST_STRETCHES or (squares / sizes)[full].median() < TOLERATED:
        return 1.0
    # The screen does not allow for relatives or ancestry.
    samples = (evenly(units[stretch == at], UNITS) for at in evenly(full, STRETCHES))
    inflation = torch.stack([accurate(some).square().nanmean() for some in samples]).nanmedian()
    return 1 + 1.3 * max(float(inflation.nan_to_num()) - TOLERATED, 0)
