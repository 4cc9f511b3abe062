"""The variants round a hit: their LD with its lead, and the credible set of each signal."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.susie import FineMap, susie

FLANK = 250_000
UNPLACED = 250  # Without positions, the variants on each side that may be in LD.
MAX_MAPPED = 600


def neighbours(
    sites: pd.DataFrame, panel: Panel, locus: pd.Series, lead: int | None, hits: np.ndarray
) -> pd.DataFrame:
    """The variants near a row of `loci.tsv`, indexed by their place, with `r2` to its `lead`."""
    if locus.start:
        near = sites.pos.between(max(locus.start - FLANK, 1), locus.end + FLANK).to_numpy()
        rows = np.flatnonzero(near)
        rows = rows[sites.chrom.to_numpy()[rows] == locus.chrom]
    else:
        rows = np.arange(max((lead or 0) - UNPLACED, 0), min((lead or 0) + UNPLACED, panel.size))
    if lead is None:
        return sites.iloc[rows if locus.start else []].assign(r2=np.nan)
    rows = np.union1d(rows, [lead, *hits]).astype(int)
    own = unit_residuals(panel.genotypes[lead : lead + 1], panel.design)[0]
    parts = panel.variants[rows.tolist()].split(512)
    r = torch.cat([unit_residuals(panel.genotypes[part], panel.design) @ own for part in parts])
    found = sites.iloc[rows].assign(r2=r.square().clamp(max=1).double().cpu().numpy())
    return found if locus.start else found[(found.r2 > panel.chance**2) | (found.index == lead)]


def fine_map(panel: Panel, model: MixedModel, variants: Tensor, lead: int) -> FineMap:
    """SuSiE on the variants' scores and those scores' correlation under the null."""
    values, at = centred(panel.genotypes[variants]), torch.full_like(variants, lead)
    scores = model.null.scores(model.adjusted(values, at))
    unit = torch.nn.functional.normalize((scores.value * scores.weight.sqrt()).double(), dim=1)
    z = scores.z.double().nan_to_num()
    far = ((z.abs() > 2) | (variants == lead)).nonzero()[:, 0]
    accurate = torch.cat([model.z(model.null, values[rows], at[rows]) for rows in far.split(128)])
    # Scores fit their correlation only if all are corrected alike: here as the strongest one is.
    # A variant of quite another frequency keeps its own correction, or a rare one would stand out.
    ratios = (accurate / z[far]).nan_to_num(1, 1, 1).abs()
    common = ratios[accurate.nan_to_num().abs().argmax()]
    z *= common.expand_as(z).index_put(
        (far,), ratios.where((ratios / common).log().abs() > 0.3, common)
    )
    return susie(z.nan_to_num().cpu().numpy(), (unit @ unit.T).cpu().numpy())
