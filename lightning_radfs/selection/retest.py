"""From the strongest hit down: which lead a locus, and which are weak LD or artefacts."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from lightning_radfs.selection.artefacts import FAILED, check_artefact
from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.linear import design_matrix, unit_residuals
from lightning_radfs.stats.missing import centred

FOREMOST = 3


@dataclass(frozen=True)
class Retested:
    """Each variant's test after its retest.

    Attributes:
        tests: Strongest first. No p-value is smaller than before.
        leads: The variants that lead a clump.
        explained_by: For a variant that no longer passes, the lead that accounts for it.
        checks: The artefact check of each lead, of its clump, and of each variant that failed it.
    """

    tests: list[Association]
    leads: list[int] = field(default_factory=list)
    explained_by: dict[int, int] = field(default_factory=dict)
    checks: dict[int, str] = field(default_factory=dict)

    @property
    def artefacts(self) -> list[int]:
        return [variant for variant, check in self.checks.items() if check == FAILED]


def retest(
    scan: Scan, tested: Iterable[Association], bar: float, checked: Collection[str]
) -> Retested:
    """Retest each variant for what weak LD with stronger hits does not explain.

    A variant in a lead's clump keeps its p-value. Any other is retested, and leads a clump of its
    own if it still passes `bar` and, where its evidence is among the `checked`, is no artefact.
    """
    done = Retested(sorted(tested, key=lambda found: (found.log_adjusted, found.variant)))
    if not done.tests:
        return done
    panel, controls = scan.panel, scan.null.controls
    variants = torch.cat([found.hypothesis.variant for found in done.tests])
    dosages = panel.minor(variants)
    unit = unit_residuals(dosages, design_matrix(panel.covariates, controls).float())
    leads: list[int] = []
    for position, found in enumerate(done.tests):
        if found.variant in done.checks or found.log_adjusted > max(bar, 0):
            continue
        if leads:
            after, lenders = _less_leads(
                found, unit[position], unit[leads], dosages[leads], int(controls.sum())
            )
            if found.log_adjusted <= bar < after.log_adjusted:
                after = _given_leads(scan, found, after, dosages[leads][lenders])
            if found.log_adjusted <= bar < after.log_adjusted:
                done.explained_by[found.variant] = done.leads[int(lenders[0])]
            done.tests[position] = found = after
        if found.log_adjusted > bar:
            continue
        check = check_artefact(scan, found, bar) if found.evidence in checked else ""
        if check == FAILED:
            done.tests[position], done.checks[found.variant] = replace(found, log_p=0.0), check
            continue
        leads.append(position)
        done.leads.append(found.variant)
        for variant in variants[panel.clumped(variants, variants[position])].tolist():
            done.checks.setdefault(variant, check)
    return done


def _less_leads(
    found: Association, own: Tensor, leads: Tensor, dosages: Tensor, people: int
) -> tuple[Association, Tensor]:
    """Subtract the score that some leads would lend, with slopes from the `people` non-cases.

    Slopes from everyone would treat a pattern's variants, which go together only in the cases,
    as LD. The slopes' own error is added to the variance. Also gives those leads, closest first.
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
    near, scores, size = near[strong], scores[strong], size[strong]
    if not len(near):
        return found, near
    scores = scores * found.linearised()[1]
    inverse = torch.linalg.pinv(leads[near] @ leads[near].T, rtol=1e-3, hermitian=True)
    slopes = inverse @ r[near]
    left = (1 - slopes @ r[near]).clamp(min=0.05)
    variance = left * (1 + (scores * (inverse @ scores)).sum(0) / people)
    z = (found.z - slopes @ scores) / variance.sqrt()
    # A score that the subtraction has pushed through zero is no evidence either.
    z = z.where((z * found.z > 0) | z.isnan(), 0)
    log_p = hypothesis.log_p(z).item()
    after = replace(found, z=z, log_p=log_p) if log_p > found.log_p else found
    return after, near[(r[near].abs() * size).argsort(descending=True)]


def _given_leads(scan: Scan, found: Association, after: Association, leads: Tensor) -> Association:
    """Keep a variant that passes with the leads' genotypes as covariates.

    The non-cases cannot show the LD of a cause that hardly any of them carry. This is a second
    try, so its p-value is doubled.
    """
    if not found.hypothesis.marginal:
        return after
    null = found.hypothesis.null.given(centred(torch.cat([leads, (leads - 1).abs()])).T)
    z = scan.test(replace(found.hypothesis, null=null))
    z = z.where((z * found.z > 0) | z.isnan(), 0)
    log_p = max(found.hypothesis.log_p(z).item() + math.log(2), found.log_p)
    return replace(found, z=z, log_p=log_p) if log_p < after.log_p else after
