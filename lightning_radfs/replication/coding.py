"""A claim's value in each person, and what its test must be adjusted for."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_radfs.stats.missing import centred


def cells(dosages: Tensor) -> Tensor:
    """Each person's joint genotype, as a number, from `[variants, people]`; missing counts as 0."""
    places = 3 ** torch.arange(len(dosages), device=dosages.device)
    return (_calls(dosages) * places[:, None]).sum(0)


def values_of(form: str, weights: Tensor, dosages: Tensor) -> Tensor:
    """`[people]`, NaN for those who lack a call that the value cannot do without."""
    if form == "sum":
        return weights @ dosages
    if form == "cells":
        return weights[cells(dosages)].masked_fill(dosages.isnan().any(0), torch.nan)
    factors = weights.view(-1, 3).gather(1, _calls(dosages))
    factors = factors.where(~dosages.isnan(), factors.mean(1, keepdim=True))
    product = factors.prod(0).masked_fill(dosages[0].isnan(), torch.nan)
    return product / product.nan_to_num().abs().max().clamp(min=1e-30)


def adjusted_for(kind: str, form: str, weights: Tensor, dosages: Tensor) -> Tensor:
    """`[people, covariates]`: whatever must not be taken for the claim.

    For an interaction that is each variant's own effect. For a variant it is its context, so that
    a null variant does not replicate through a true partner.
    """
    partners = dosages[1:]
    if kind == "interaction":
        rows = torch.cat([dosages, 1 - (dosages.round() - 1).abs()])
    elif form == "cells" and len(partners):
        rows = one_hot(cells(partners)).T.to(dosages)
    elif form == "product":
        rows = torch.cat([partners, values_of(form, weights[3:], partners)[None]])
    else:
        rows = dosages[:0]
    return centred(rows).T


def _calls(dosages: Tensor) -> Tensor:
    return dosages.nan_to_num().round().clamp(0, 2).long()
