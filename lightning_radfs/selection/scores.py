"""Every variant's score against every endpoint, in one pass over the genotypes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.sources import Spread, serially


def scan_scores(panel: Panel, nulls: Sequence[NullModel], spread: Spread = serially) -> Tensor:
    """`[endpoints, variants]` score statistics by the normal approximation.

    They only rank variants for the accurate test, so missing calls are simply set to the mean.
    """
    weights = torch.stack([null.weight for null in nulls], dim=1).float()
    bases = [null.basis for null in nulls]
    members = torch.block_diag(*(basis.new_ones(basis.shape[1], 1) for basis in bases)).float()
    columns = torch.cat([*(null.residual[:, None] for null in nulls), *bases], dim=1).float()

    def scan(block: slice) -> Tensor:
        dosages = centred(panel.genotypes[block])
        score, fitted = (dosages @ columns).tensor_split([len(nulls)], dim=1)
        total = dosages.square_() @ weights
        variance = total - fitted.square() @ members
        return torch.where(variance > 1e-4 * total + 1e-6, score / variance.sqrt(), 0)

    return torch.cat(spread(scan, panel.blocks)).T.double()
