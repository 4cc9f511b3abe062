"""The default rule over a whole study: every endpoint, `any`, and what follows from each hit."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from lightning_radfs.stats import follow_up
from lightning_radfs.stats.analysis import Analysis
from lightning_radfs.stats.discovery import Discovery, Rule, discover
from lightning_radfs.stats.effective_tests import EffectiveTests
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.evidence.network import ErrorSummary
from lightning_radfs.stats.evidence.search import NetworkView
from lightning_radfs.stats.evidence.single import plain_scores
from lightning_radfs.stats.products import fast_products
from lightning_radfs.stats.sources import Reconstruction, Spread, serially

# `any` gives this share of its error rate to the endpoints' own hits, and the rest to the pool.
BORROWED = 0.1


@dataclass(frozen=True)
class Hit:
    """What is known of a selected variant beyond its p-value."""

    stability: float
    specificity: str = ""
    shared_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class Interaction:
    """The partners behind a hit. The counts are of the people in the tested context."""

    variant: int
    kind: str
    partners: tuple[int, ...]
    p_adjusted: float
    p_interaction: float
    p_interaction_adjusted: float
    n_cases: int
    n_controls: int


@dataclass(frozen=True)
class Verdict:
    """One endpoint's result, as plain values. The arrays have an entry for each variant.

    Attributes:
        order_key: Lower is stronger, also where `p_adjusted` is 0 or 1.
    """

    selected: np.ndarray
    p_adjusted: np.ndarray
    order_key: np.ndarray
    p_single: np.ndarray
    evidence: np.ndarray
    hits: dict[int, Hit] = field(default_factory=dict)
    interactions: list[Interaction] = field(default_factory=list)
    inflation: float = 1.0
    searched: dict[str, int] = field(default_factory=dict)


def verdicts(
    analysis: Analysis,
    rule: Rule,
    network: tuple[Reconstruction, ErrorSummary] | None = None,
    spread: Spread = serially,
) -> tuple[dict[str, Verdict], float]:
    """Each outcome's verdict, and the p-value that a single variant must reach."""
    panel, names = analysis.panel, list(analysis.outcomes)
    with fast_products():
        plain = plain_scores(panel, list(analysis.outcomes.values()), spread)
        effective = EffectiveTests(panel, spread)
    several = len(names) > 1

    def judge(row: int) -> Verdict:
        name = names[row]
        view = network and NetworkView(network[0], network[1].screen[row], network[1].quality)
        pooled = several and name == ANY
        own_rule = replace(rule, alpha=rule.alpha * (1 - BORROWED)) if pooled else rule
        found = discover(panel, analysis.outcomes[name], plain[row], effective, own_rule, view)
        return _followed_up(analysis, name, found, own_rule)

    # `any` costs about two endpoints. Dealt second, it goes to a rank that gets no extra one.
    rows = [0, len(names) - 1, *range(1, len(names) - 1)][: len(names)]
    judged = dict(zip(rows, spread(judge, rows), strict=True))
    result = {name: judged[row] for row, name in enumerate(names)}
    if several:
        pooled = result.pop(ANY)
        parts = [(pooled, 1 - BORROWED), *((v, BORROWED / len(result)) for v in result.values())]
        result[ANY] = replace(joined(parts, rule.alpha), interactions=pooled.interactions)
    return result, rule.single_level(effective)


def joined(parts: list[tuple[Verdict, float]], alpha: float) -> Verdict:
    """Each variant's best verdict, when each part has the given share of the error rate."""
    verdicts = [verdict for verdict, _ in parts]
    p = np.stack([verdict.p_adjusted / share for verdict, share in parts])
    key = np.stack([verdict.order_key - math.log(share) for verdict, share in parts])
    source, variants = np.lexsort((key, p), axis=0)[0], np.arange(p.shape[1])
    p_adjusted = p[source, variants].clip(max=1)
    selected = p_adjusted <= alpha
    known = {v: verdicts[source[v]].hits.get(v) for v in np.flatnonzero(selected).tolist()}
    return replace(
        verdicts[0],
        selected=selected,
        p_adjusted=p_adjusted,
        order_key=key[source, variants],
        evidence=np.stack([verdict.evidence for verdict in verdicts])[source, variants],
        hits={variant: Hit(hit.stability) for variant, hit in known.items() if hit},
        interactions=[],
    )


def _followed_up(analysis: Analysis, name: str, found: Discovery, rule: Rule) -> Verdict:
    panel = analysis.panel
    verdict = Verdict(
        found.p_adjusted <= rule.alpha,
        found.p_adjusted,
        found.log_adjusted,
        found.p_single,
        found.evidence,
        inflation=found.inflation,
        searched=found.searched,
    )
    if not found.hits:
        return verdict
    variants = torch.cat([finding.probe.variant for finding in found.hits])
    leads = set(follow_up.leads(panel, variants).tolist())
    counts = follow_up.resamples(panel.people, variants.device)
    log_bar = max(math.log(rule.alpha), found.hits[-1].log_adjusted)
    endpoints = {other: o for other, o in analysis.outcomes.items() if other != ANY}
    comparable = name in endpoints and len(endpoints) > 1
    specificity = follow_up.Specificity(name, endpoints) if comparable else None
    for finding in found.hits:
        hit = Hit(follow_up.stability(finding, counts, log_bar))
        if specificity:
            label, shared_with = specificity(finding, rule.alpha / len(leads))
            hit = Hit(hit.stability, label, tuple(shared_with))
        verdict.hits[finding.variant] = hit

    tested: dict[frozenset[int], tuple[float, float]] = {}
    for finding in found.partnered:
        probe = finding.probe
        decisive = found.evidence[finding.variant] == probe.evidence
        if not decisive and finding.variant not in leads:
            continue
        partners = probe.partners[probe.partners >= 0]
        if probe.evidence == "pattern":  # It takes in stray variants, which are not to be named.
            partners = partners[torch.isin(partners, variants)]
        if not len(partners):
            continue
        members = torch.cat([probe.variant, partners])
        key = frozenset(members.tolist())
        if key not in tested:
            tested[key] = follow_up.interaction_p(panel, analysis.outcomes[name], members)
        # A strong variant passes in any partner's strata; that alone is not worth a row.
        if decisive or probe.evidence == "pattern" or tested[key][1] <= rule.alpha:
            inside, null = ~probe.values[0].isnan().all(0), probe.outcome.null
            verdict.interactions.append(
                Interaction(
                    finding.variant,
                    probe.evidence,
                    tuple(members[1:].tolist()),
                    max(math.exp(min(finding.log_adjusted, 0)), found.p_adjusted[finding.variant]),
                    *tested[key],
                    int((inside & null.cases).sum()),
                    int((inside & null.controls).sum()),
                )
            )
    return verdict
