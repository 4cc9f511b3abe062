"""A variant's genotypes within every genotype of some partners."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.panel import Panel, blocks
from lightning_radfs.stats.probes import Outcome, Probes


def stratified(
    evidence: str, panel: Panel, outcome: Outcome, variant: Tensor, partners: Tensor, cost: float
) -> Iterator[Probes]:
    """In each stratum of the partners, heterozygotes against homozygotes, then 2 copies against 0.

    Those 2 × 2 tables are independent given their margins, so their squared scores add. Each
    product of additive and dominance contrasts is tried as well, on one degree of freedom.
    """
    order = partners.shape[1]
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
        probes = Probes.of(evidence, variant[block], cells, outcome, cost, partners[block])
        if order:
            probes = replace(probes, directions=directions * centred(cells).norm(dim=2)[:, None])
        yield probes


def contrasts(counts: Tensor) -> Tensor:
    """`[variants, 2, 3]`: each genotype's additive and dominance code, centred in the sample."""
    codes = torch.tensor([[0.0, 1, 2], [0, 1, 0]], device=counts.device)
    return codes - ((counts / counts.sum(1, keepdim=True)) @ codes.T)[:, :, None]
