"""Retesting each variant beside stronger hits that are in weak LD with it."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.stats.linear import design_matrix, unit_residuals
from lightning_radfs.stats.panel import Panel

FOREMOST = 3


def beside_leads(panel: Panel, tested: Sequence[Association], bar: float) -> list[Association]:
    """Retest each variant for what weak LD with stronger hits does not explain.

    From the strongest down, a variant either falls in a lead's clump and keeps its p-value, or is
    retested, and leads a clump of its own if it still passes `bar`. No p-value gets smaller.
    """
    if not tested:
        return []
    ordered = sorted(tested, key=lambda found: (found.log_adjusted, found.variant))
    variants = torch.cat([found.hypothesis.variant for found in ordered])
    controls = ordered[0].hypothesis.null.controls
    dosages = panel.minor(variants)
    unit = unit_residuals(dosages, design_matrix(panel.covariates, controls).float())
    clumped = torch.zeros_like(variants, dtype=torch.bool)
    leads: list[int] = []
    for position, found in enumerate(ordered):
        if clumped[position]:
            continue
        if leads:
            ordered[position] = _retest(
                found, unit[position], unit[leads], dosages[leads], int(controls.sum())
            )
        if ordered[position].log_adjusted <= bar:
            leads.append(position)
            clumped |= panel.clumped(variants, variants[position])
    return ordered


def _retest(
    found: Association, own: Tensor, leads: Tensor, dosages: Tensor, people: int
) -> Association:
    """Subtract the score that the leads would lend, with slopes from the `people` non-cases.

    Slopes from everyone would treat a pattern's variants, which go together only in the cases,
    as LD. The slopes' own error is added to the variance.
    """
    hypothesis = found.hypothesis
    r = leads @ own
    evident = r.abs() * people**0.5 > 1.5
    foremost = torch.arange(len(r), device=r.device) < FOREMOST
    near = (r.abs() * evident + foremost).topk(min(int((evident | foremost).sum()), 20)).indices
    values = dosages[near, None].where(~hypothesis.values.isnan(), torch.nan)
    scores = hypothesis.null.scores(values.flatten(0, 1)).terms.sum(1).view(len(near), -1)
    # Retesting costs power, so it is kept for leads that could move the score: by the LD that
    # shows, or because they are so strong that LD too weak to show would be enough.
    size = scores.norm(dim=1)
    strong = evident[near] & (r[near].abs() * size > 0.4)
    strong |= foremost[near] & (size > 0.2 * people**0.5)
    near, scores = near[strong], scores[strong]
    if not len(near):
        return found
    scores = scores * found.linearised()[1]
    inverse = torch.linalg.pinv(leads[near] @ leads[near].T, rtol=1e-3, hermitian=True)
    slopes = inverse @ r[near]
    left = (1 - slopes @ r[near]).clamp(min=0.05)
    variance = left * (1 + (scores * (inverse @ scores)).sum(0) / people)
    z = (found.z - slopes @ scores) / variance.sqrt()
    # A score that the subtraction has pushed through zero is no evidence either.
    z = z.where((z * found.z > 0) | z.isnan(), 0)
    log_p = hypothesis.log_p(z).item()
    return replace(found, z=z, log_p=log_p) if log_p > found.log_p else found
