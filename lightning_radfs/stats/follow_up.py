"""What can be said about a hit: its clump, stability, endpoint and interaction."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit, ndtri
from torch import Tensor

from lightning_radfs.stats.findings import Finding
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.probes import Outcome, Probes

RESAMPLES = 200


def leads(panel: Panel, hits: Tensor) -> Tensor:
    """For hits in order of strength, the lead of each one's LD clump."""
    lead = torch.full_like(hits, -1)
    while (free := (lead < 0).nonzero()[:, 0]).numel():
        lead[free[panel.clumped(hits[free], hits[free[0]])]] = hits[free[0]]
    return lead


def resamples(people: int, device: torch.device) -> Tensor:
    """`[people, RESAMPLES]`: how often each person is drawn in each bootstrap sample."""
    draws = torch.randint(people, (people, RESAMPLES), generator=torch.Generator().manual_seed(0))
    return torch.zeros(draws.shape).scatter_add_(0, draws, torch.ones(draws.shape)).to(device)


def stability(finding: Finding, counts: Tensor, log_bar: float) -> float:
    """The share of bootstrap samples in which a hit's test still passes `log_bar`.

    The context and the null model are held fixed, so this measures the test, not the search.
    """
    probe = finding.probe
    terms, shrink = finding.linearised()
    z = finding.z + (terms @ (counts - 1)).T * shrink
    passed = probe.log_p(z / finding.factor.sqrt()) + math.log(finding.tests) <= log_bar
    return passed.double().mean().item()


class Specificity:
    """Tells a hit of one endpoint from a hit that it shares with a correlated one.

    The hit's own probe is repeated on each endpoint, adjusted for the others. Null hypothesis of
    each repeat: the variant says nothing about that endpoint once the others are known.
    """

    def __init__(self, name: str, outcomes: Mapping[str, Outcome]) -> None:
        def status(outcome: Outcome) -> Tensor:
            return torch.stack([outcome.null.status, (~outcome.null.known).double()], dim=1)

        own = outcomes[name]
        others = {other: outcome for other, outcome in outcomes.items() if other != name}
        self._own = own.given(torch.cat([status(outcome) for outcome in others.values()], dim=1))
        self._others = {other: outcome.given(status(own)) for other, outcome in others.items()}

    def __call__(self, finding: Finding, level: float) -> tuple[str, list[str]]:
        """own, shared or undetermined, and the endpoints that it is shared with."""

        def remains(outcome: Outcome, tests: int) -> bool:
            cost = torch.ones_like(finding.probe.cost) * tests
            probe = replace(finding.probe, outcome=outcome, cost=cost)
            z, factor = probe.decide()
            # Adjusting for a correlated endpoint pushes a score the other way; that is no sharing.
            aligned = (z * finding.z).nansum() > 0
            return bool(aligned & (probe.log_p(z / factor.sqrt()) <= math.log(level)))

        shared = [name for name, o in self._others.items() if remains(o, len(self._others))]
        return "shared" if shared else "own" if remains(self._own, 1) else "undetermined", shared


def interaction_p(panel: Panel, outcome: Outcome, variants: Tensor) -> tuple[float, float]:
    """The p-value of the interaction itself, and that corrected for every set of its size.

    Null hypothesis: the variants' genotypes add on the log-odds scale, each with free effects
    for one and two copies. A pair or triple is tested by each product of its carrier,
    heterozygote and homozygote codes; a longer pattern by carrying all of it.
    """
    calls = panel.calls(variants)
    codes = centred(torch.stack([calls.clamp(max=1), 1 - (calls - 1).abs(), (calls - 1).relu()], 1))
    codes = codes[:, : 1 if panel.categories == 2 else 3]
    if len(variants) > 3:
        products = calls.clamp(max=1).prod(0, keepdim=True)
    else:
        products = torch.stack([torch.stack(each).prod(0) for each in itertools.product(*codes)])
    products = products.masked_fill(calls.isnan().any(0), torch.nan)
    additive = outcome.given(codes[:, :2].flatten(0, 1).T)
    probes = Probes.of("", variants[:1].expand(len(products)), products, additive, len(products))
    z, factor = probes.decide()
    log_p = probes.log_p(z / factor.sqrt()).min().item()
    sets = math.log(math.comb(panel.size, len(variants)))
    return math.exp(min(log_p, 0)), math.exp(min(log_p + sets, 0))


def detectable_odds_ratio(
    cases: int, controls: int, frequency: float, level: float, ploidy: int = 2
) -> float:
    """The smallest odds ratio for an allele that a two-sided test finds with 80% power.

    A likelihood-ratio approximation for independent alleles, with `frequency` in the controls.

    >>> round(detectable_odds_ratio(100, 900, 0.3, 0.05 / 200), 1)
    2.0
    """
    ratio = np.geomspace(1.001, 1000, 3000)
    risky = expit(np.log(ratio * frequency / (1 - frequency)))
    pooled = (cases * risky + controls * frequency) / (cases + controls)

    def divergence(p: np.ndarray | float) -> np.ndarray:
        return p * np.log(p / pooled) + (1 - p) * np.log((1 - p) / (1 - pooled))

    z = np.sqrt(2 * ploidy * (cases * divergence(risky) + controls * divergence(frequency)))
    return float(np.interp(ndtri(0.8) - ndtri(level / 2), z, ratio, right=np.nan))
