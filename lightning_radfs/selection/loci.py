"""Deciding the tests of whole loci, beside the hits of single variants."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import LocusEvidence
from lightning_radfs.selection.locus_test import LocusTest, Signal, overlap
from lightning_radfs.selection.rule import Rule
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.missing import centred

LENDERS = 10  # the most hits that one retest adjusts for
LENT = 0.25  # a hit is adjusted for if its LD could move a score by this much


@dataclass(frozen=True)
class _Hit:
    """A lead variant, or a locus that passed."""

    values: Tensor
    log_adjusted: float
    variant: int | None = None
    test: LocusTest | None = None

    def lies_in(self, test: LocusTest) -> bool:
        return overlap(self.test, test) if self.test else self.variant in test.variants


def decide_loci(scan: Scan, rule: Rule, hits: dict[int, float]) -> list[Signal]:
    """Test each `LocusEvidence`, given the variant hits and their log adjusted p-values.

    From the strongest down, a test is repeated beside the stronger hits that lie outside its
    locus, and keeps the larger p-value. So weak LD with a strong cause makes no second locus.
    """
    tests = [
        (test.log_p + math.log(test.tests / share), kind.name, test)
        for kind, share in rule.shares(scan).items()
        if isinstance(kind, LocusEvidence)
        for test in kind.test_loci(scan)
    ]
    if not tests:
        return []
    panel = scan.panel
    signals: list[Signal] = []
    leads = panel.leads(panel.variants[sorted(hits, key=hits.__getitem__)]).unique()
    found = [
        _Hit(values, hits[lead], lead)
        for lead, values in zip(leads.tolist(), panel.minor(leads), strict=True)
    ]
    for log_adjusted, evidence, test in sorted(tests, key=lambda each: each[0]):
        # Under `fdr` the bar falls as loci are found.
        bar = math.log(rule.alpha * (len(signals) + 1 if rule.fdr else 1))
        if log_adjusted >= max(bar, 0):
            break
        outside = [hit for hit in found if not hit.lies_in(test)]
        log_p, tags = _beside(scan, test, log_adjusted, outside)
        log_adjusted += log_p - test.log_p
        details = test.describe()
        if log_adjusted <= bar and test.is_artefact():
            log_adjusted, details = 0, details | {"demoted": "artefact"}
        elif log_adjusted <= bar and not any(hit.test and hit.lies_in(test) for hit in found):
            found.append(_Hit(test.values, log_adjusted, test=test))
        where = test.name, evidence, test.variants, test.span, test.lead
        p = math.inf if "demoted" in details else math.exp(max(log_adjusted, -690))
        signals.append(Signal(*where, log_p, log_adjusted, p, True, tags, details, test.haplotypes))
    signals.sort(key=lambda signal: signal.log_adjusted)
    adjusted = _by_locus(signals) if rule.fdr else [signal.p_adjusted for signal in signals]
    return [
        replace(signal, p_adjusted=min(p, 1), selected=p <= rule.alpha)
        for signal, p in zip(signals, adjusted, strict=True)
    ]


def _beside(
    scan: Scan, test: LocusTest, log_adjusted: float, hits: list[_Hit]
) -> tuple[float, frozenset[int]]:
    """A test's log p-value given the stronger `hits`, and the weaker ones that it accounts for."""
    if not hits:
        return test.log_p, frozenset()
    values = torch.stack([hit.values.float() for hit in hits])
    own = unit_residuals(test.values.float()[None], scan.panel.design)[0]
    r = (unit_residuals(values, scan.panel.design) @ own).abs()
    stronger = r.new_tensor([hit.log_adjusted <= log_adjusted for hit in hits])
    lent = r * scan.null.scores(values).z.nan_to_num().abs() * stronger
    lenders = lent.topk(min(int((lent > LENT).sum()), LENDERS)).indices
    log_p = test.log_p
    if len(lenders):
        log_p = max(log_p, test.retest(scan.null.given(centred(values[lenders]).T)))
    linked = ((r > scan.panel.chance) & (stronger == 0)).tolist()
    tags = (hit.variant for hit, close in zip(hits, linked, strict=True) if close)
    return log_p, frozenset(variant for variant in tags if variant is not None)


def _by_locus(signals: list[Signal]) -> list[float]:
    """Benjamini-Hochberg, strongest first, where tests that overlap are one discovery."""
    new = [not any(overlap(s, other) for other in signals[:at]) for at, s in enumerate(signals)]
    p = np.array([signal.p_adjusted for signal in signals]) / np.cumsum(new)
    return np.where(np.isinf(p), p, np.minimum.accumulate(p[::-1])[::-1]).tolist()
