"""Each variant's best probe, and its retest beside stronger hits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lightning_radfs.stats.null import design_matrix
from lightning_radfs.stats.panel import Panel, unit_residuals
from lightning_radfs.stats.probes import Probes

FOREMOST = 3


@dataclass(frozen=True)
class Finding:
    """One decided probe.

    Attributes:
        probe: A batch of one, whose cost includes its kind's share of the error rate.
        z: `[1, cells]` saddlepoint scores.
        factor: Their inflation factors.
        log_p: The log p-value, cost included.
        tests: How many variants it is corrected for.
    """

    probe: Probes
    z: Tensor
    factor: Tensor
    log_p: float
    tests: float

    @property
    def variant(self) -> int:
        return int(self.probe.variant)

    @property
    def log_adjusted(self) -> float:
        return self.log_p + math.log(self.tests)

    def linearised(self) -> tuple[Tensor, Tensor]:
        """Each person's share of each cell's plain score, and how far the saddlepoint shrank it.

        A move of the plain score, times that factor, is about the move of the saddlepoint score.
        """
        terms = self.probe.outcome.terms(self.probe.values[0])
        return terms, (self.z[0] / terms.sum(1)).nan_to_num(1, 1, 1).clamp(0.3, 1).float()


def beside_leads(panel: Panel, findings: Sequence[Finding], bar: float) -> list[Finding]:
    """Retest each finding for what weak LD with stronger hits does not explain.

    From the strongest down, a variant either falls in a lead's clump and keeps its p-value, or is
    retested, and leads a clump of its own if it still passes `bar`. No p-value gets smaller.
    """
    if not findings:
        return []
    ordered = sorted(findings, key=lambda finding: (finding.log_adjusted, finding.variant))
    variants = torch.cat([finding.probe.variant for finding in ordered])
    controls = ordered[0].probe.outcome.null.controls
    dosages = panel.minor(variants)
    unit = unit_residuals(dosages, design_matrix(panel.covariates, controls).float())
    clumped = torch.zeros_like(variants, dtype=torch.bool)
    leads: list[int] = []
    for position, finding in enumerate(ordered):
        if clumped[position]:
            continue
        if leads:
            ordered[position] = _retest(
                finding, unit[position], unit[leads], dosages[leads], int(controls.sum())
            )
        if ordered[position].log_adjusted <= bar:
            leads.append(position)
            clumped |= panel.clumped(variants, variants[position])
    return ordered


def _retest(finding: Finding, own: Tensor, leads: Tensor, dosages: Tensor, people: int) -> Finding:
    """Subtract the score that the leads would lend, with slopes from the `people` non-cases.

    Slopes from everyone would treat a pattern's variants, which go together only in the cases,
    as LD. The slopes' own error is added to the variance.
    """
    probe = finding.probe
    r = leads @ own
    evident = r.abs() * people**0.5 > 1.5
    foremost = torch.arange(len(r), device=r.device) < FOREMOST
    near = (r.abs() * evident + foremost).topk(min(int((evident | foremost).sum()), 20)).indices
    values = dosages[near, None].where(~probe.values.isnan(), torch.nan)
    scores = probe.outcome.terms(values.flatten(0, 1)).sum(1).view(len(near), -1)
    # Retesting costs power, so it is kept for leads that could move the score: by the LD that
    # shows, or because they are so strong that LD too weak to show would be enough.
    size = scores.norm(dim=1)
    strong = evident[near] & (r[near].abs() * size > 0.4)
    strong |= foremost[near] & (size > 0.2 * people**0.5)
    near, scores = near[strong], scores[strong]
    if not len(near):
        return finding
    scores = scores * finding.linearised()[1]
    inverse = torch.linalg.pinv(leads[near] @ leads[near].T, rtol=1e-3, hermitian=True)
    slopes = inverse @ r[near]
    left = (1 - slopes @ r[near]).clamp(min=0.05)
    variance = left * (1 + (scores * (inverse @ scores)).sum(0) / people)
    z = (finding.z - slopes @ scores) / variance.sqrt()
    # A score that the subtraction has pushed through zero is no evidence either.
    z = z.where((z * finding.z > 0) | z.isnan(), 0)
    log_p = probe.log_p(z / finding.factor.sqrt()).item()
    return replace(finding, z=z, log_p=log_p) if log_p > finding.log_p else finding
