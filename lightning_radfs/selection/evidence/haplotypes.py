"""The units of the network's code: haplotypes, which can stand for causes that were not typed.

References:
    Wilson (2019), PNAS 116:1195: the harmonic mean p-value of dependent tests.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_radfs.selection.evidence.base import LocusEvidence
from lightning_radfs.selection.haplotype_checks import deflation, is_miscall, misfit, uneven
from lightning_radfs.selection.haplotype_hits import describe, typed_tag
from lightning_radfs.selection.locus_test import LocusTest
from lightning_radfs.selection.scan import Scan
from lightning_radfs.selection.unit_screen import UnitScreen
from lightning_radfs.stats.haplotypes.units import Code
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel

IN_PAIRS = 0.35  # the part of this evidence's share that pairs of units get
ANCHORS, UNITS, PAIRS = 2000, 32, 32  # the most that get an accurate test: in all, and at a locus
APART = 0.3  # the highest correlation of a pair's two units
CLEARLY = 30  # a pair names its locus if it is this many times stronger than any one unit
DISTRUSTED = 4.5  # the score of a variant's errors
PROMISING = math.log(0.05)


class Haplotypes(LocusEvidence):
    """Each unit of the code, and each two rare units of a locus together.

    A locus's p-value is the harmonic mean of theirs, weighted so that all weights in the panel add
    up to 1. Near copies of a unit then count as one test. A test that the screen leaves out adds
    nothing to the mean, which can only weaken a locus.
    """

    name, share = "haplotype", 0.2
    learned = True

    def applies(self, scan: Scan) -> bool:
        return scan.code is not None and len(scan.code.first) > 0

    def scale(self, scan: Scan) -> float:
        """A short panel is of candidates, which were chosen as causes and not as tags."""
        return min(max(scan.panel.size / 600, 0.4), 1)

    def test_loci(self, scan: Scan) -> Iterator[LocusTest]:
        assert scan.code is not None
        units = _Units(scan, scan.code, UnitScreen(scan.code, scan.null))
        screen, quick = units.screen, units.screen.log_p(units.screen.z)
        anchors = quick.argsort(stable=True)[:ANCHORS]
        anchors = anchors[quick[anchors] < min(math.log(4 / screen.count), PROMISING)]
        if not len(anchors):
            return
        units = replace(units, divisor=deflation(screen, units.z))
        z = torch.cat([units.z(some) for some in anchors.split(256)])
        log_p, order = screen.log_p(z, anchors).sort(stable=True)
        free, doubtful = quick < PROMISING, _typed_differently(scan, scan.code)
        for anchor in anchors[order][log_p < math.log(2 / screen.count)].tolist():
            if free[anchor]:
                near = (screen.near(anchor) & free).nonzero()[:, 0]
                free[near] = False
                test = units.locus(near[quick[near].argsort(stable=True)[:UNITS]])
                yield replace(test, is_artefact=lambda: True) if doubtful else test

    def note(self, scan: Scan) -> str:
        assert scan.code is not None
        if _typed_differently(scan, scan.code):
            return (
                "No haplotype can be a hit for an endpoint whose cases and controls differ in "
                "rare haplotypes all along the panel, as they do if only one group was imputed."
            )
        return (
            f"The {len(scan.code.first):,} units of the network's code were tested singly and in "
            "pairs, and combined within each locus by their harmonic mean p-value. A hit had to "
            "remain with any one of its variants hidden."
        )


def _typed_differently(scan: Scan, code: Code) -> bool:
    """Whether people's load of rare haplotypes goes with the endpoint, and inflates most loci."""
    if uneven(scan.null, code.quality(0)[-1:]) is None:
        return False
    units = _Units(scan, code, UnitScreen(code, scan.null))
    return deflation(units.screen, units.z) > 1


@dataclass(frozen=True)
class _Units:
    """The accurate tests of a code's units against one endpoint."""

    scan: Scan
    code: Code
    screen: UnitScreen
    divisor: float = 1.0

    def z(
        self, units: Tensor, null: NullModel | None = None, values: Tensor | None = None
    ) -> Tensor:
        """Of each unit or each row of units summed, or of other `values` at their loci."""
        units, code = units.view(len(units), -1), self.code
        if values is None:
            values = code.values(units.flatten()).unflatten(0, units.shape).sum(1)
        middle = (code.first[units[:, 0]] + code.last[units[:, 0]]) // 2
        proposed = self.scan.hypotheses(middle, values, null=null or self.scan.null, marginal=True)
        return self.scan.test(proposed)[:, 0] / self.divisor

    def pairs(self, units: Tensor) -> Tensor:
        """The best `[pairs, 2]` of units with few carriers in common; `units` are in order."""
        z, unit = self.screen.z[units], normalize(centred(self.code.values(units)))
        allowed = self.screen.together(units) & (unit @ unit.T < APART) & (z * z[:, None] > 0)
        pairs = allowed.triu(1).nonzero()
        return units[pairs[z[pairs].sum(1).abs().argsort(descending=True, stable=True)[:PAIRS]]]

    def terms(self, units: Tensor, pairs: Tensor, null: NullModel) -> Tensor:
        """The log of weight over p, for each unit and then each pair."""
        screen, in_pairs = self.screen, IN_PAIRS if self.screen.sparse.any() else 0
        terms = math.log((1 - in_pairs) / screen.count) - screen.log_p(self.z(units, null), units)
        if not len(pairs):
            return terms
        # Each sparse unit spreads its weight over its partners.
        weight = 2 * in_pairs / (screen.sparse.sum() * screen.partners(pairs).amax(1))
        log_p = screen.log_p(self.z(pairs, null)[:, None], pairs).amax(1)
        return torch.cat([terms, weight.log() - log_p])

    def locus(self, units: Tensor) -> LocusTest:
        """The test of a locus's most promising units, named after its best unit or pair."""
        scan, code, pairs = self.scan, self.code, self.pairs(units)
        terms = self.terms(units, pairs, scan.null)
        # A strong unit has some partner that adds a little by chance.
        ranks = torch.cat([terms[: len(units)], terms[len(units) :] - math.log(CLEARLY)])
        best = [*units[:, None], *pairs][int(ranks.argmax())]
        values, own = code.values(best).sum(0), int(best[0])
        span = slice(int(code.first[best].min()), int(code.last[best].max()) + 1)
        haplotypes, tag = code.haplotypes(best.tolist()), typed_tag(scan, values, span)
        quality = uneven(scan.null, code.quality(own))

        def log_p(terms: Tensor) -> float:
            return -float(terms.logsumexp(0)) - math.log(self.screen.count)

        def retest(null: NullModel) -> float:
            null = null if quality is None else null.given(quality)
            return log_p(self.terms(units, pairs, null))

        return LocusTest(
            " + ".join(each.name for each in haplotypes) or f"unit {own}",
            frozenset(range(span.start, span.stop)),
            log_p(terms) if quality is None else max(log_p(terms), retest(scan.null)),
            self.screen.count,
            values,
            retest,
            lead=tag.variant,
            describe=lambda: describe(scan, values, haplotypes, tag),
            is_artefact=lambda: self.is_artefact(best),
            haplotypes=haplotypes,
        )

    def is_artefact(self, units: Tensor) -> bool:
        """Of a unit, or of a pair with the stronger unit first."""
        unit = units[:1]
        own, whole = float(self.z(unit)), float(self.z(units[None]))
        context, variants = self.code.context(int(unit)), self.code.variants(int(unit))
        rows = misfit(self.scan.panel.genotypes[context])
        errors = self.z(unit.expand(len(rows)), values=rows).nan_to_num().abs()
        inside = (context >= variants[0]) & (context <= variants[-1])
        # A second miscalled variant nearby marks the same cases, and could pass for the first.
        rows = self.code.without_each_variant(int(unit), context[~inside & (errors > DISTRUSTED)])
        stand_ins = self.z(unit.expand(len(rows)), values=rows) * math.copysign(1, own)
        return is_miscall(abs(whole), abs(own), stand_ins, errors[inside])
