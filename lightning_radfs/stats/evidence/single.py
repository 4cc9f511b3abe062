"""Each variant's dosage, among everyone."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.null import orthonormal
from lightning_radfs.stats.panel import Panel, blocks
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.sources import Spread, serially

EXACT_TESTS = 200


def plain_scores(panel: Panel, outcomes: Sequence[Outcome], spread: Spread = serially) -> Tensor:
    """`[outcomes, variants]` score statistics by the normal approximation, in one pass.

    They only rank variants for the exact test, so missing calls are simply set to the mean.
    """
    nulls = [null for outcome in outcomes for null in outcome.levels]
    owner = torch.tensor([k for k, outcome in enumerate(outcomes) for _ in outcome.levels])
    weights = torch.stack([null.weight for null in nulls], dim=1)
    bases = [
        orthonormal(null.design * root[:, None]) * root[:, None]
        for null, root in zip(nulls, weights.sqrt().T, strict=True)
    ]
    user = owner.repeat_interleave(torch.tensor([basis.shape[1] for basis in bases]))
    pool, members = (torch.eye(len(outcomes))[k].to(weights).float() for k in (owner, user))
    residuals = torch.stack([null.residual for null in nulls], dim=1).float() @ pool
    weights = weights.float() @ pool
    columns = torch.cat([residuals, torch.cat(bases, dim=1).float()], dim=1)

    def scan(block: slice) -> Tensor:
        dosages = centred(panel.genotypes[block])
        score, fitted = (dosages @ columns).tensor_split([len(outcomes)], dim=1)
        total = dosages.square_() @ weights
        variance = total - fitted.square() @ members
        return torch.where(variance > 1e-4 * total + 1e-6, score / variance.sqrt(), 0)

    return torch.cat(spread(scan, panel.blocks)).T.double()


def single_probes(panel: Panel, outcome: Outcome, plain: Tensor) -> Iterator[Probes]:
    """Probes for every variant that could matter: all of a short panel, the tail of a long one."""
    share = plain.new_tensor(min(EXACT_TESTS / panel.size, 1))
    chosen = (plain.abs() >= -torch.special.ndtri(share / 2)).nonzero()[:, 0]
    for block in blocks(len(chosen), 1024):
        yield Probes.of("single", chosen[block], panel.minor(chosen[block]), outcome)
