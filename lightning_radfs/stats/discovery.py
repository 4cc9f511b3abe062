"""The default rule: gather every kind of evidence, and give each variant one adjusted p-value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import ndtri, ndtri_exp
from torch import Tensor

from lightning_radfs.stats.evidence.enriched import enriched_probes
from lightning_radfs.stats.evidence.network import anomaly_probes, ks_probes
from lightning_radfs.stats.evidence.patterns import pattern_probes
from lightning_radfs.stats.evidence.single import single_probes, strongest
from lightning_radfs.stats.evidence.strata import (
    pair_pool,
    pair_probes,
    stratified,
    triple_pool,
    triple_probes,
)
from lightning_radfs.stats.findings import Finding, beside_leads
from lightning_radfs.stats.multiplicity import step_down, step_up
from lightning_radfs.stats.panel import EffectiveTests, Panel
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.sources import Reconstruction

# Each kind's share of the error rate. Single variants take what the others leave.
SHARES = {
    "genotypic": 0.02,
    "ks": 0.14,
    "anomaly": 0.01,
    "pattern": 0.28,
    "pair": 0.08,
    "triple": 0.05,
}
EVIDENCE = ("single", *SHARES)
FOCUS = 512


@dataclass(frozen=True)
class Rule:
    """The error rate to hold, and the evidence to use."""

    alpha: float = 0.05
    fdr: bool = False
    evidence: tuple[str, ...] = EVIDENCE

    def single_level(self, effective: EffectiveTests) -> float:
        """The p-value that makes a lone variant a hit, when there is no pattern."""
        level = self.alpha * _shares({"single", *self.evidence} - {"pattern"})["single"]
        z = -ndtri(level / effective.size / 2)
        return level / (effective.size if self.fdr else float(effective(z)))


@dataclass(frozen=True)
class NetworkView:
    """The ensemble, with one outcome's row of its `ErrorSummary`."""

    reconstruction: Reconstruction
    screen: Tensor
    quality: Tensor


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
    size = panel.size
    distinct = float(size) if rule.fdr else effective.distinct
    focus = strongest(plain, FOCUS)
    pattern = pattern_probes(panel, outcome, focus) if "pattern" in rule.evidence else None
    absent = {"pattern"} if pattern is None else set()
    shares = _shares(set(rule.evidence) - absent - (set() if network else {"ks", "anomaly"}))
    searched: dict[str, int] = {}

    def contexts() -> Iterator[Probes]:
        if "genotypic" in shares:
            tried = strongest(plain, FOCUS) if size > 4 * FOCUS else panel.variants
            yield from stratified("genotypic", panel, outcome, tried, tried[:, None][:, :0], 1)
        if pattern is not None:
            yield pattern
        if network and "ks" in shares:
            yield from ks_probes(
                panel, outcome, network.reconstruction, network.screen, network.quality
            )
        if network and "anomaly" in shares:
            yield from anomaly_probes(panel, outcome, network.reconstruction, plain)
        if "pair" in shares:
            pool = pair_pool(panel, outcome.null, plain)
            searched["pair"] = len(pool)
            yield from _halved(pair_probes(panel, outcome, pool, effective.distinct))
            yield from _halved(enriched_probes(panel, outcome, focus, 1))
        if "triple" in shares:
            pool, space = triple_pool(panel, outcome.null, plain)
            searched["triple"] = size if len(pool) == space else len(pool)
            yield from _halved(triple_probes(panel, outcome, pool, space))
            yield from _halved(enriched_probes(panel, outcome, focus, 2))

    inflation = outcome.z(outcome.null.residual[None])[1].item()
    log_single = torch.special.log_ndtr(-plain.abs() / inflation**0.5).cpu().numpy() + math.log(2)
    by_kind: dict[tuple[int, str], Finding] = {}

    def weigh(probes: Probes) -> None:
        if not len(probes.variant):
            return
        z, factor = probes.decide()
        log_p = probes.log_p(z / factor.sqrt()).cpu().numpy()
        variants, tests = probes.variant.tolist(), np.full(len(log_p), distinct)
        if probes.evidence == "single":
            log_single[variants] = log_p
            tests = tests if rule.fdr else effective(ndtri_exp(log_p - math.log(2)))
        if probes.evidence not in shares:
            return
        probes = replace(probes, cost=probes.cost / shares[probes.evidence])
        log_p = log_p - math.log(shares[probes.evidence])
        for row in np.flatnonzero(log_p < 0).tolist():
            one = slice(row, row + 1)
            found = Finding(probes[one], z[one], factor[one], log_p[row], tests[row])
            key = (variants[row], probes.evidence)
            if key not in by_kind or found.log_p < by_kind[key].log_p:
                by_kind[key] = found

    for probes in single_probes(panel, outcome, plain):
        weigh(probes)
    reach = rule.alpha if rule.fdr else 1 / size
    for probes in contexts():
        weigh(probes.promising(reach * shares[probes.evidence]))

    weakest_first = sorted(by_kind.values(), key=lambda finding: -finding.log_adjusted)
    best = {finding.variant: finding for finding in weakest_first}

    def adjust() -> tuple[np.ndarray, np.ndarray]:
        log_p, tests = np.zeros(size), np.full(size, float(size))
        for variant, finding in best.items():
            log_p[variant], tests[variant] = min(finding.log_p, 0), finding.tests
        p = np.exp(log_p).clip(min=1e-300)
        return log_p + np.log(tests), step_up(p) if rule.fdr else step_down(p, tests)

    # Retests only raise p-values, so the weakest hit so far sets the bar for being a lead.
    passed = np.flatnonzero(adjust()[1] <= rule.alpha).tolist()
    bar = max([math.log(rule.alpha), *(best[variant].log_adjusted for variant in passed)])
    retested = beside_leads(panel, list(best.values()), bar)
    best.update({finding.variant: finding for finding in retested})
    log_adjusted, p_adjusted = adjust()
    evidence = np.full(size, "single" if "single" in shares else "", dtype=object)
    for variant, finding in best.items():
        # A variant that is a hit by itself passes in most contexts too; name the simplest reason.
        alone = [by_kind.get((variant, kind)) for kind in ("single", "genotypic")]
        simplest = next((f for f in alone if f and f.log_adjusted <= bar), finding)
        evidence[variant] = simplest.probe.evidence
    hits = [finding for finding in retested if p_adjusted[finding.variant] <= rule.alpha]
    hits.sort(key=lambda finding: (finding.log_adjusted, finding.variant))
    partnered = [
        finding
        for finding in reversed(weakest_first)
        if finding.probe.partners.numel()
        and finding.log_adjusted <= bar
        and p_adjusted[finding.variant] <= rule.alpha
    ]
    return Discovery(
        log_adjusted, p_adjusted, np.exp(log_single), evidence, hits, partnered, inflation, searched
    )


def _shares(kinds: set[str]) -> dict[str, float]:
    shares = {kind: share for kind, share in SHARES.items() if kind in kinds}
    total = sum(shares.values())
    if "single" in kinds:
        return shares | {"single": 1 - total}
    return {kind: share / total for kind, share in shares.items()}


def _halved(batches: Iterator[Probes]) -> Iterator[Probes]:
    """Strata and enriched contexts split their kind's share."""
    return (replace(probes, cost=2 * probes.cost) for probes in batches)
