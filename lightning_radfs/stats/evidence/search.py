"""Which evidence is gathered for an outcome, and each kind's share of the error rate."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from torch import Tensor

from lightning_radfs.stats.evidence import pairs, triples
from lightning_radfs.stats.evidence.enriched import enriched_probes
from lightning_radfs.stats.evidence.focus import Focus
from lightning_radfs.stats.evidence.network import anomaly_probes, ks_probes
from lightning_radfs.stats.evidence.patterns import pattern_probes
from lightning_radfs.stats.evidence.strata import stratified
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.sources import Reconstruction

# Single variants take what these leave.
SHARES = {
    "genotypic": 0.02,
    "ks": 0.14,
    "anomaly": 0.01,
    "pattern": 0.28,
    "pair": 0.05,
    "triple": 0.08,
}
EVIDENCE = ("single", *SHARES)
ALL_GENOTYPIC = 2048  # variants up to which every one gets the genotypic test
# Of the pairs' and the triples' share, the part for enriched contexts; the strata get the rest.
ENRICHED = {1: 0.2, 2: 0.75}


@dataclass(frozen=True)
class NetworkView:
    """The ensemble, with one outcome's row of its `ErrorSummary`."""

    reconstruction: Reconstruction
    screen: Tensor
    quality: Tensor


def shares_of(kinds: Collection[str]) -> dict[str, float]:
    """The shares of the kinds in use, which add up to 1.

    >>> shares_of(["single", "pair"])
    {'pair': 0.05, 'single': 0.95}
    """
    shares = {kind: share for kind, share in SHARES.items() if kind in kinds}
    total = sum(shares.values())
    if "single" in kinds:
        return shares | {"single": 1 - total}
    return {kind: share / total for kind, share in shares.items()}


class Search:
    """The proposals for one outcome, beyond single variants.

    Attributes:
        shares: Each kind's share. A kind with nothing to propose leaves its own to the rest.
        searched: How many variants' pairs and triples `probes` has searched.
    """

    def __init__(
        self,
        panel: Panel,
        outcome: Outcome,
        plain: Tensor,
        kinds: Collection[str],
        network: NetworkView | None,
    ) -> None:
        self.panel, self.outcome, self.plain, self.network = panel, outcome, plain, network
        self.focus = Focus(panel, plain)
        self.pattern = pattern_probes(self.focus, outcome) if "pattern" in kinds else None
        needs = {"pattern": self.pattern, "ks": network, "anomaly": network}
        self.shares = shares_of([kind for kind in kinds if needs.get(kind, panel) is not None])
        self.searched: dict[str, int] = {}

    def probes(self, distinct: float) -> Iterator[Probes]:
        """Every batch of probes, given the number of distinct variants that could be a partner."""
        panel, outcome, plain, network = self.panel, self.outcome, self.plain, self.network
        if "genotypic" in self.shares:
            tried = self.focus.variants if panel.size > ALL_GENOTYPIC else panel.variants
            yield from stratified("genotypic", panel, outcome, tried, tried[:, None][:, :0], 1)
        if self.pattern is not None:
            yield self.pattern
        if network and "ks" in self.shares:
            yield from ks_probes(
                panel, outcome, network.reconstruction, network.screen, network.quality
            )
        if network and "anomaly" in self.shares:
            yield from anomaly_probes(panel, outcome, network.reconstruction, plain)
        if "pair" in self.shares:
            pool = pairs.pair_pool(panel, outcome.null, plain)
            self.searched["pair"] = len(pool)
            yield from self._with_enriched(pairs.pair_probes(panel, outcome, pool, distinct), 1)
        if "triple" in self.shares:
            pool, space = triples.triple_pool(panel, outcome.null, plain)
            self.searched["triple"] = panel.size if len(pool) == space else len(pool)
            yield from self._with_enriched(triples.triple_probes(panel, outcome, pool, space), 2)

    def _with_enriched(self, in_strata: Iterator[Probes], partners: int) -> Iterator[Probes]:
        enriched = enriched_probes(self.focus, self.outcome, partners)
        for batches, part in ((in_strata, 1 - ENRICHED[partners]), (enriched, ENRICHED[partners])):
            yield from (replace(probes, cost=probes.cost / part) for probes in batches)
