"""The default rule: gather every kind of evidence, and give each variant one adjusted p-value."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import ndtri, ndtri_exp
from torch import Tensor

from lightning_radfs.stats.effective_tests import EffectiveTests
from lightning_radfs.stats.evidence.search import EVIDENCE, NetworkView, Search, shares_of
from lightning_radfs.stats.evidence.single import single_probes
from lightning_radfs.stats.findings import Finding, beside_leads
from lightning_radfs.stats.multiplicity import step_down, step_up
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.probes import Outcome, Probes


@dataclass(frozen=True)
class Rule:
    """The error rate to hold, and the evidence to use."""

    alpha: float = 0.05
    fdr: bool = False
    evidence: tuple[str, ...] = EVIDENCE

    def single_level(self, effective: EffectiveTests) -> float:
        """The p-value that makes a lone variant a hit, when there is no pattern."""
        level = self.alpha * shares_of({"single", *self.evidence} - {"pattern"})["single"]
        z = -ndtri(level / effective.size / 2)
        return level / (effective.size if self.fdr else float(effective(z)))


@dataclass(frozen=True)
class Discovery:
    """One outcome's verdict on every variant.

    Attributes:
        log_adjusted: Orders the variants, also where `p_adjusted` is 0 or 1.
        p_adjusted: Adjusted for all variants and all evidence.
        p_single: The single-variant p-value, not adjusted.
        evidence: The kind behind each `p_adjusted`.
        hits: The findings of the variants with `p_adjusted` at most alpha, strongest first.
        partnered: For each hit, its best pair, triple and pattern, where that alone makes it one.
        inflation: The single-variant test's genomic-control factor.
        searched: How many variants' pairs and triples were searched.
    """

    log_adjusted: np.ndarray
    p_adjusted: np.ndarray
    p_single: np.ndarray
    evidence: np.ndarray
    hits: list[Finding]
    partnered: list[Finding]
    inflation: float
    searched: dict[str, int]


def discover(
    panel: Panel,
    outcome: Outcome,
    plain: Tensor,
    effective: EffectiveTests,
    rule: Rule,
    network: NetworkView | None = None,
) -> Discovery:
    """Test every variant against one outcome, given its row of `plain_scores`.

    Null hypothesis, for each variant: it and the variants in LD with it are independent of the
    outcome and of the rest of the genome, given the covariates. People are independent, or their
    relatedness shows in `outcome.markers`.
    """
    search = Search(panel, outcome, plain, rule.evidence, network)
    inflation = outcome.z(outcome.null.residual[None])[1].item()
    log_single = torch.special.log_ndtr(-plain.abs() / inflation**0.5).cpu().numpy() + math.log(2)
    findings: list[Finding] = []
    for probes in single_probes(panel, outcome, plain):
        z, factor = probes.decide()
        exact = probes.log_p(z / factor.sqrt()).cpu().numpy()
        log_single[probes.variant.tolist()] = exact
        if "single" in search.shares:
            each = panel.size if rule.fdr else effective(ndtri_exp(exact - math.log(2)))
            findings += _findings(probes, z, factor, search.shares, each)
    reach, tests = (rule.alpha, panel.size) if rule.fdr else (1 / panel.size, effective.distinct)
    for proposed in search.probes(effective.distinct):
        probes = proposed.promising(reach * search.shares[proposed.evidence])
        if len(probes.variant):
            findings += _findings(probes, *probes.decide(), search.shares, tests)

    # Weakest first, so that the strongest is what each dictionary keeps.
    findings.sort(key=lambda finding: -finding.log_adjusted)
    by_kind = {(finding.variant, finding.probe.evidence): finding for finding in findings}
    best = {finding.variant: finding for finding in findings}
    # Retests only raise p-values, so the weakest hit so far sets the bar for being a lead.
    passed = np.flatnonzero(_adjusted(best.values(), panel.size, rule)[1] <= rule.alpha).tolist()
    bar = max([math.log(rule.alpha), *(best[variant].log_adjusted for variant in passed)])
    retested = beside_leads(panel, list(best.values()), bar)
    log_adjusted, p_adjusted = _adjusted(retested, panel.size, rule)

    evidence = np.full(panel.size, "single" if "single" in search.shares else "", dtype=object)
    for variant, finding in best.items():
        # A variant that is a hit by itself passes in most contexts too; name the simplest reason.
        alone = [by_kind.get((variant, kind)) for kind in ("single", "genotypic")]
        simplest = next((f for f in alone if f and f.log_adjusted <= bar), finding)
        evidence[variant] = simplest.probe.evidence

    def of_hits(some: Iterable[Finding]) -> list[Finding]:
        kept = (finding for finding in some if p_adjusted[finding.variant] <= rule.alpha)
        return sorted(kept, key=lambda finding: (finding.log_adjusted, finding.variant))

    partnered = (f for f in by_kind.values() if f.probe.partners.numel() and f.log_adjusted <= bar)
    return Discovery(
        log_adjusted,
        p_adjusted,
        np.exp(log_single),
        evidence,
        of_hits(retested),
        of_hits(partnered),
        inflation,
        search.searched,
    )


def _findings(
    probes: Probes, z: Tensor, factor: Tensor, shares: dict[str, float], tests: np.ndarray | float
) -> Iterator[Finding]:
    """The decided probes whose p-value is under 1 once their kind's share is paid for."""
    probes = replace(probes, cost=probes.cost / shares[probes.evidence])
    log_p = probes.log_p(z / factor.sqrt()).cpu().numpy()
    each = np.broadcast_to(tests, log_p.shape)
    for row in np.flatnonzero(log_p < 0).tolist():
        one = slice(row, row + 1)
        yield Finding(probes[one], z[one], factor[one], log_p[row], each[row])


def _adjusted(findings: Iterable[Finding], size: int, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
    """`log_adjusted` and `p_adjusted` of all variants, from at most one finding for each."""
    log_p, tests = np.zeros(size), np.full(size, float(size))
    for finding in findings:
        log_p[finding.variant], tests[finding.variant] = min(finding.log_p, 0), finding.tests
    p = np.exp(log_p).clip(min=1e-300)
    return log_p + np.log(tests), step_up(p) if rule.fdr else step_down(p, tests)
