"""The default rule: evidence proposes, one test decides, and one error rate covers it all."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.artefacts import FAILED
from lightning_radfs.selection.error_summary import summarise_errors
from lightning_radfs.selection.hypotheses import Association, log_two_sided
from lightning_radfs.selection.interactions import interactions
from lightning_radfs.selection.loci import decide_loci
from lightning_radfs.selection.network import LocalNetwork
from lightning_radfs.selection.result import EndpointResult, joined
from lightning_radfs.selection.retest import Retested, retest
from lightning_radfs.selection.rule import Rule
from lightning_radfs.selection.sample_quality import given_load
from lightning_radfs.selection.scan import Scan
from lightning_radfs.selection.scores import scan_scores
from lightning_radfs.selection.specificity import specificity
from lightning_radfs.selection.stability import stability
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.haplotypes.units import Code
from lightning_radfs.stats.ld import EffectiveTests
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.products import fast_products
from lightning_radfs.stats.sources import Reconstruction, Spread, serially

# `any` gives this share of its error rate to the endpoints' own hits, and the rest to the pool.
BORROWED = 0.1


def select_variants(
    analysis: Analysis,
    rule: Rule,
    ensemble: Reconstruction | None = None,
    spread: Spread = serially,
    code: Code | None = None,
) -> dict[str, EndpointResult]:
    """The result of each endpoint, and of `any` if there are several."""
    panel, models = analysis.panel, analysis.models
    with fast_products():
        scores = scan_scores(analysis, spread)
        effective = EffectiveTests(panel, spread)
    names = list(models)
    networks: Sequence[LocalNetwork | None] = [None] * len(models)
    if ensemble is None:
        rule = rule.without_network()
    else:
        summaries = summarise_errors(ensemble, list(analysis.nulls.values()), spread)
        networks = [LocalNetwork(panel, ensemble, summary) for summary in summaries]
    own = names[:-1] or names

    def one(name: str) -> EndpointResult:
        at = names.index(name)
        scan = Scan(
            panel, models[name], scores[at], effective, networks[at], code, rare=analysis.rare
        )
        if name not in own:
            return select_for(scan, replace(rule, alpha=rule.alpha * (1 - BORROWED)), {})
        return select_for(scan, rule, {other: models[other] for other in own if other != name})

    # `any` costs about two endpoints. Dealt second, it goes to a rank that gets no extra one.
    dealt = [own[0], *names[len(own) :], *own[1:]]
    found = dict(zip(dealt, spread(one, dealt), strict=True))
    results = {name: found[name] for name in own}
    if len(own) > 1:
        lent = {name: (found[name], BORROWED / len(own)) for name in own}
        results[ANY] = joined(found[ANY], {"": (found[ANY], 1 - BORROWED), **lent}, rule.alpha)
    return results


def select_for(scan: Scan, rule: Rule, others: dict[str, MixedModel]) -> EndpointResult:
    """Test every variant against one endpoint, and compare its hits with the `others`.

    Null hypothesis, for each variant: it and the variants in LD with it are independent of the
    endpoint and of the rest of the genome, given the covariates.
    """
    size = scan.panel.size
    # Weakest first, so that the strongest is what a dictionary keeps.
    tested = sorted(
        given_load(scan, rule.associations(scan)), key=lambda found: -found.log_adjusted
    )
    best = {found.variant: found for found in tested}
    # Retests only raise p-values, so the weakest hit so far sets the bar for being a lead.
    bar = rule.bar(best.values(), size)
    retested = retest(scan, best.values(), bar, {k.name for k in rule.evidence if k.shared_by_ld})
    p_adjusted, rank_key = rule.adjust(retested.tests, size, retested.leads)
    rank_key[list(retested.artefacts)] = [best[v].log_adjusted for v in retested.artefacts]
    hits = [found for found in retested.tests if p_adjusted[found.variant] <= rule.alpha]
    hits.sort(key=lambda found: (found.log_adjusted, found.variant))

    evidence = _simplest_evidence(rule, tested, bar, size)
    passing = [found for found in tested if found.log_adjusted <= bar]
    test, log_p_test = evidence.copy(), np.full(size, np.nan)
    for found in retested.tests:
        test[found.variant] = found.evidence
        log_p_test[found.variant] = found.log_p - math.log(found.hypothesis.burden)
    log_p_single = _log_p_single(scan)
    return EndpointResult(
        p_adjusted <= rule.alpha,
        p_adjusted,
        rank_key,
        evidence,
        np.exp(np.where(np.isnan(log_p_single), log_two_sided(scan.z).cpu(), log_p_single)),
        *_error_gaps(scan),
        rule.single_level(scan),
        _details(scan, rule, hits, retested, others),
        interactions(scan, rule, hits, passing, evidence, p_adjusted),
        [note for kind in rule.evidence if kind.applies(scan) and (note := kind.note(scan))],
        signals=decide_loci(scan, rule, {hit.variant: hit.log_adjusted for hit in hits}),
        test=test,
        log_p_test=log_p_test,
        z=scan.z.cpu().numpy(),
        log_p_single=log_p_single,
        kinds=[kind.name for kind in rule.shares(scan)],
        tables=scan.tables,
    )


def _details(
    scan: Scan, rule: Rule, hits: list[Association], done: Retested, others: dict[str, MixedModel]
) -> dict[int, dict[str, Any]]:
    """What is known of each hit, and of each variant that passed its test but was demoted."""
    level = rule.alpha / max(len(done.leads), 1)
    described = zip(
        hits, stability(hits, rule.alpha), specificity(scan, hits, others, level), strict=True
    )
    return {
        **{
            v: {"demoted": "weak LD", "explained_by": lead} for v, lead in done.explained_by.items()
        },
        **{v: {"demoted": "artefact", "artefact_check": FAILED} for v in done.artefacts},
        **{
            hit.variant: {
                "stability": stable,
                "artefact_check": done.checks.get(hit.variant, ""),
                **labels,
            }
            for hit, stable, labels in described
        },
    }


def _simplest_evidence(rule: Rule, tested: list[Association], bar: float, size: int) -> np.ndarray:
    """A variant that is a hit by itself passes in most contexts too; name its own best reason."""
    names = [kind.name for kind in rule.evidence]
    evidence = np.full(size, next((k.name for k in rule.evidence if not k.share), ""), dtype=object)
    alone = [found for found in tested if found.hypothesis.marginal and found.log_adjusted <= bar]
    for found in (*tested, *sorted(alone, key=lambda found: found.evidence == names[0])):
        evidence[found.variant] = found.evidence
    return evidence


def _error_gaps(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    if scan.trained is None:
        return np.full(scan.panel.size, np.nan), np.full(scan.panel.size, np.nan)
    return scan.network.summary.ks.cpu().numpy(), scan.network.summary.delta.cpu().numpy()


def _log_p_single(scan: Scan) -> np.ndarray:
    log_p = scan.z * math.nan
    for block in scan.singles:
        log_p[block.variant] = log_two_sided(scan.test(block)[:, 0])
    return log_p.cpu().numpy()
