"""Every variant's score against every endpoint, in one pass over the genotypes."""

import torch
from torch import Tensor

from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.sources import Spread, serially
from lightning_radfs.stats.strata import within_strata


def scan_scores(analysis: Analysis, spread: Spread = serially) -> Tensor:
    """`[endpoints, variants]` score statistics by the normal approximation.

    They only rank variants for the accurate test, so missing calls are simply set to the mean.
    """
    panel, models = analysis.panel, list(analysis.models.values())
    weights = torch.stack([model.null.weight for model in models], dim=1).float()
    residuals, bases = [model.residuals for model in models], [model.null.basis for model in models]
    members = torch.block_diag(*(basis.new_ones(basis.shape[1], 1) for basis in bases)).float()
    columns = torch.cat([*residuals, *bases], dim=1).float()
    # An endpoint with a polygenic term has a column of residuals for each segment of the panel.
    widths = panel.variants.new_tensor([each.shape[1] for each in residuals])
    kinship = analysis.structure.kinship if analysis.structure else None
    segments = kinship.segment(panel.variants) if kinship else panel.variants * 0
    strata = None if analysis.design.strata is None else widths.new_tensor(analysis.design.strata)

    def scan(block: slice) -> Tensor:
        dosages = centred(panel.genotypes[block])
        if strata is not None:
            dosages = within_strata(dosages, weights.mean(1)[None], strata)
        score, fitted = (dosages @ columns).tensor_split([columns.shape[1] - len(members)], dim=1)
        score = score.gather(1, widths.cumsum(0) - widths + segments[block, None] % widths)
        total = dosages.square_() @ weights
        variance = total - fitted.square() @ members
        return torch.where(variance > 1e-4 * total + 1e-6, score / variance.sqrt(), 0)

    return torch.cat(spread(scan, panel.blocks)).T.double()
