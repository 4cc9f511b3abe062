"""Recessive and dominant effects of the minor allele, from a scan of every variant."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import GenotypeEvidence
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import ACCURATE_TESTS, Scan, strongest
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel

FULL_WEIGHT = 30  # homozygotes
LEANING = 0.4  # how far the share of one direction may be from a half


def rough_scores(
    panel: Panel, null: NullModel, code: Callable[[Tensor], Tensor], groups: Tensor
) -> Tensor:
    """`[variants, groups]` scores of recoded dosages in `[people, groups]`, good for ranking."""
    weights = (groups * null.weight[:, None]).float()
    mass = weights.sum(0).clamp(min=1e-9)
    residuals = (groups * null.residual[:, None]).float()
    columns = torch.cat([residuals - weights * residuals.sum(0) / mass, weights], dim=1)

    def scan(block: slice) -> Tensor:
        values = centred(code(panel.minor(block)))
        score, total = (values @ columns).chunk(2, dim=1)
        return score / (values.square_() @ weights - total**2 / mass).clamp(min=1e-4).sqrt()

    return torch.cat([scan(block) for block in panel.blocks])


class Inheritance(GenotypeEvidence):
    """A recoding of the dosage. Variants for which it could show little count as fewer tests."""

    @abstractmethod
    def code(self, dosages: Tensor) -> Tensor:
        """Between 0 and 1, from dosages of the minor allele."""

    @abstractmethod
    def weights(self, panel: Panel) -> Tensor:
        """How much of a test each variant is, from 0 to 1."""

    def applies(self, scan: Scan) -> bool:
        return scan.panel.categories == 3 and bool(self.weights(scan.panel).any())

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        panel, weights = scan.panel, self.weights(scan.panel).double()
        z = rough_scores(panel, scan.null, self.code, scan.null.known[:, None])[:, 0]
        z *= (weights > 0) & (z.abs() > 1)
        # A long panel can hold many true signals, each with its neighbours.
        chosen = strongest(z, max(ACCURATE_TESTS // 2, int((z.abs() > 4).sum())))
        # Where few are affected, a few carriers can show harm but hardly protection.
        residual = scan.null.residual[scan.null.known]
        skew = residual.pow(3).mean() / residual.square().mean().clamp(min=1e-12) ** 1.5
        harmful = 0.5 + LEANING * float((skew / 2).tanh())
        for block in filter(len, chosen[z[chosen] != 0].split(1024)):
            values = self.code(panel.minor(block))
            for side, share in (values, harmful), (1 - values, 1 - harmful):
                burden = 1 / (share * weights[block])
                yield scan.hypotheses(block, side, burden, one_sided=True, marginal=True)

    def tests(self, scan: Scan, z: Tensor) -> Tensor:
        # One less the correlation of two recoded variants is at most about twice that of their
        # dosages, and the count of tests depends on that times z².
        count = z.new_tensor(scan.effective(1.5 * z[:, 0].nan_to_num().cpu().numpy()))
        return (count * self.weights(scan.panel).mean()).clamp(min=1)


class Recessive(Inheritance):
    """Two copies against fewer."""

    name, share = "recessive", 0.12

    def code(self, dosages: Tensor) -> Tensor:
        return (dosages - 1).clamp_(min=0)

    def weights(self, panel: Panel) -> Tensor:
        # Haploid and inbred genotypes have no heterozygotes, and so nothing to add.
        one, two = panel.genotype_counts
        return (two / FULL_WEIGHT).clamp(max=1) * (two >= 3) * (one >= two / 10)


class Dominant(Inheritance):
    """Any copy against none, where homozygotes are common enough to set it apart from additive."""

    name, share = "dominant", 0.02

    def code(self, dosages: Tensor) -> Tensor:
        return dosages.clamp(max=1)

    def weights(self, panel: Panel) -> Tensor:
        one, two = panel.genotype_counts
        return ((two >= (one / 8).clamp(min=3)) & (one >= two / 10)).float()
