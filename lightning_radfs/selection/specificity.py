"""Telling a hit of one endpoint from a hit that it shares with another."""

import math
from dataclasses import replace

import torch
from scipy.special import ndtri

from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.base import NullModel


def specificity(
    scan: Scan, hits: list[Association], others: dict[str, MixedModel], level: float
) -> list[dict[str, str]]:
    """Each hit's `specificity` (own, shared or undetermined), and whom it is `shared_with`.

    The hit's test is repeated on each endpoint, adjusted for the others. Null hypothesis of each
    repeat: the variant says nothing about that endpoint once the others are known. `own` also
    needs a larger effect here than on each other endpoint, since those may only lack the power.
    """
    if not (hits and others):
        return [{} for _ in hits]
    own = scan.null.given(torch.cat([m.null.as_covariates for m in others.values()], dim=1))
    adjusted = {name: m.null.given(scan.null.as_covariates) for name, m in others.items()}

    def remains(hit: Association, model: MixedModel, null: NullModel, tests: int) -> bool:
        burden = torch.full_like(hit.hypothesis.burden, tests)
        repeat = replace(hit.hypothesis, null=null, burden=burden)
        z = repeat.tested(model)
        # Adjusting for a correlated endpoint pushes a score the other way; that is no sharing.
        return bool(((z * hit.z).nansum() > 0) & (repeat.log_p(z) <= math.log(level)))

    def label(hit: Association) -> dict[str, str]:
        shared = [n for n, m in others.items() if remains(hit, m, adjusted[n], len(others))]
        larger = (_difference(hit, model) > -ndtri(level / 2) for model in others.values())
        alone = not shared and all(larger) and remains(hit, scan.model, own, 1)
        kind = "shared" if shared else "own" if alone else "undetermined"
        return {"specificity": kind, "shared_with": ";".join(shared)}

    return [label(hit) for hit in hits]


def _difference(hit: Association, other: MixedModel) -> float:
    """The normal score of the hit's effect, less that of the same values on another endpoint."""
    repeat, values = replace(hit.hypothesis, null=other.null), hit.hypothesis.values[0]
    effects, shares = [], []
    for null, z in ((hit.hypothesis.null, hit.z), (other.null, repeat.tested(other))):
        scores = null.scores(values)
        # A cell that says nothing has an effect of 0, with a wide error.
        error = null.latent_unit * scores.information.double().clamp(min=0.1).rsqrt()
        effects.append(z[0].nan_to_num() * error)
        shares.append((error, scores.terms.double()))
    (ours, first), (theirs, second) = shares
    r = torch.cosine_similarity(first, second, dim=1).clamp(max=0.9)
    variance = ours**2 + theirs**2 - 2 * r * ours * theirs
    weights = effects[0] / variance
    return float(weights @ (effects[0] - effects[1]) / (weights**2 @ variance).sqrt())
