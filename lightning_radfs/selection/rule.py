"""The error rate to hold, and how the kinds of evidence share it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.special import ndtri

from lightning_radfs.selection.evidence import DEFAULT
from lightning_radfs.selection.evidence.base import Evidence
from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.multiplicity import step_down, step_up


@dataclass(frozen=True)
class Rule:
    """A family-wise error rate, or a false discovery rate, and the evidence to use."""

    alpha: float = 0.05
    fdr: bool = False
    evidence: tuple[Evidence, ...] = DEFAULT

    def without_network(self) -> Self:
        return replace(self, evidence=tuple(k for k in self.evidence if not k.needs_network))

    def shares(self, scan: Scan) -> dict[Evidence, float]:
        """The share of each kind that applies. They add up to 1."""
        kinds = [kind for kind in self.evidence if kind.applies(scan)]
        fixed = {kind: (kind.share or 0) * kind.scale(scan) for kind in kinds}
        takers = sum(kind.share is None for kind in kinds)
        parts = {kind: part or (1 - sum(fixed.values())) / takers for kind, part in fixed.items()}
        reserved = {kind: kind.reserved(scan) for kind in kinds}
        left = 1 - sum(reserved.values())
        return {k: reserved[k] + left * part / sum(parts.values()) for k, part in parts.items()}

    def single_level(self, scan: Scan) -> float:
        """The p-value that makes a lone variant a hit."""
        level = self.alpha * max(self.shares(scan).values(), default=1)
        z = -ndtri(level / scan.panel.size / 2)
        return level / float(scan.effective(z))

    def associations(self, scan: Scan) -> Iterator[Association]:
        """Test what each kind proposes, and give those whose p-value is under 1 after its share."""
        size = scan.panel.size
        for kind, share in self.shares(scan).items():
            spent, kept = scan.z.new_zeros(size), []
            for proposed in kind.propose(scan):
                spent.index_add_(0, proposed.variant, 1 / proposed.burden)
                kept.append(proposed.promising(share * (self.alpha if self.fdr else 1 / size)))
            for batch in (batch for batch in kept if len(batch.variant)):
                # However many hypotheses a variant has, together they get one variant's share.
                burden = batch.burden * spent[batch.variant].clamp(min=1) / share
                z, batch = scan.test(batch), replace(batch, burden=burden, z=None)
                log_p = batch.log_p(z)
                tests = torch.ones_like(log_p) * kind.tests(scan, z)
                for row, (p, count) in enumerate(torch.stack([log_p, tests], 1).tolist()):
                    if p < 0:
                        one = slice(row, row + 1)
                        yield Association(kind.name, batch[one], z[one], p, count)

    def adjust(
        self, best: Iterable[Association], size: int, leads: list[int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every variant's adjusted p-value and a key that orders them, from one test for each.

        The false discovery rate counts the `leads`, one for each locus; by default every variant.
        """
        log_p, tests = np.zeros(size), np.full(size, float(size))
        for found in best:
            log_p[found.variant], tests[found.variant] = min(found.log_p, 0), found.tests
        p = np.exp(log_p).clip(min=1e-300)
        counted = slice(None) if leads is None else leads
        adjusted = step_up(p * tests, counted) if self.fdr else step_down(p, tests)
        return adjusted, log_p + np.log(tests)

    def bar(self, best: Iterable[Association], size: int) -> float:
        """The `log_adjusted` of the weakest hit, or of one that would pass alone."""
        p_adjusted, key = self.adjust(best, size)
        return float(key[p_adjusted <= self.alpha].max(initial=math.log(self.alpha)))
