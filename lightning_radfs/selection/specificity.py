"""Telling a hit of one endpoint from a hit that it shares with another."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.nulls.base import NullModel


def specificity(
    scan: Scan, hits: list[Association], others: dict[str, NullModel], alpha: float
) -> list[dict[str, str]]:
    """Each hit's `specificity` (own, shared or undetermined), and whom it is `shared_with`.

    The hit's test is repeated on each endpoint, adjusted for the others. Null hypothesis of each
    repeat: the variant says nothing about that endpoint once the others are known.
    """
    if not (hits and others):
        return [{} for _ in hits]
    leads = scan.panel.leads(torch.cat([hit.hypothesis.variant for hit in hits]))
    level = alpha / len(leads.unique())
    own = scan.null.given(torch.cat([_as_covariates(null) for null in others.values()], dim=1))
    adjusted = {name: null.given(_as_covariates(scan.null)) for name, null in others.items()}

    def remains(hit: Association, null: NullModel, tests: int) -> bool:
        burden = torch.full_like(hit.hypothesis.burden, tests)
        repeat = replace(hit.hypothesis, null=null, burden=burden)
        z = scan.test(repeat)
        # Adjusting for a correlated endpoint pushes a score the other way; that is no sharing.
        return bool(((z * hit.z).nansum() > 0) & (repeat.log_p(z) <= math.log(level)))

    def label(hit: Association) -> dict[str, str]:
        shared = [name for name, null in adjusted.items() if remains(hit, null, len(others))]
        kind = "shared" if shared else "own" if remains(hit, own, 1) else "undetermined"
        return {"specificity": kind, "shared_with": ";".join(shared)}

    return [label(hit) for hit in hits]


def _as_covariates(null: NullModel) -> Tensor:
    return torch.stack([null.cases, ~null.known], dim=1).double()
