"""A variant's three genotypes: among everyone, or within every genotype of some partners."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import GenotypeEvidence
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.panel import blocks

ALL = 2048  # variants up to which every one is tested


class Genotypic(GenotypeEvidence):
    """Any difference among a variant's genotypes, on two degrees of freedom."""

    name, share = "genotypic", 0.01

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        tried = scan.focus.variants if scan.panel.size > ALL else scan.panel.variants
        return in_strata(scan, tried, tried[:, None][:, :0], 1)


def in_strata(scan: Scan, variant: Tensor, partners: Tensor, burden: float) -> Iterator[Hypotheses]:
    """In each stratum of the partners, heterozygotes against homozygotes, then 2 copies against 0.

    Those 2 × 2 tables are independent given their margins, so their squared scores add. Each
    product of additive and dominance contrasts is tried as well, on one degree of freedom.
    """
    panel, order = scan.panel, partners.shape[1]
    classes = torch.arange(3, device=variant.device)
    for block in blocks(len(variant), 64):
        calls = panel.calls(variant[block])
        halves = (calls / 2).masked_fill(calls == 1, torch.nan)
        cells = torch.stack([1 - (calls - 1).abs(), halves], dim=1)
        directions = torch.eye(2).to(calls).expand(len(calls), 2, 2)
        for partner in partners[block].T:
            inside = panel.calls(partner)[:, None] == classes[:, None]
            cells = cells[:, :, None].where(inside[:, None], torch.nan).flatten(1, 2)
            directions = torch.einsum("kac,kbd->kabcd", directions, contrasts(inside.sum(2)))
            directions = directions.flatten(3, 4).flatten(1, 2)
        yield scan.hypotheses(
            variant[block],
            cells,
            burden,
            partners=partners[block],
            directions=directions * centred(cells).norm(dim=2)[:, None] if order else None,
            marginal=not order,
        )


def contrasts(counts: Tensor) -> Tensor:
    """`[variants, 2, 3]`: each genotype's additive and dominance code, centred in the sample."""
    codes = torch.tensor([[0.0, 1, 2], [0, 1, 0]], device=counts.device)
    return codes - ((counts / counts.sum(1, keepdim=True)) @ codes.T)[:, :, None]
