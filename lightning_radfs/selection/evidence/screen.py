"""What the screens for pairs and triples share: codes whose products show pure epistasis.

A screen only names each variant's best partners. The test is then corrected for every partner
that the variant could have had, so it is valid whatever the screen does.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from lightning_radfs.selection.evidence.genotypic import contrasts
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel, blocks

CHEAP = 2e9  # multiplications within which a screen uses everyone, and not only the cases
TILE = 256  # variants that are handled together


def screen_weights(null: NullModel, people: Tensor) -> Tensor:
    """The weights of some people, under which a product of their `screen_codes` is a contrast.

    Independent variants' codes have a product of mean 0, so the `extremes` alone show an
    interaction, at a fraction of the cost.
    """
    weight = null.residual[people].float()
    if (people & null.cases).any() and (people & null.controls).any():
        weight = weight - weight.mean()
    return weight / weight.norm()


def screen_codes(panel: Panel, pool: Tensor, people: Tensor) -> Tensor:
    """Additive and dominance codes `[2, variants, people]`, standardised among everyone."""
    chosen, kinds = people.nonzero()[:, 0], min(panel.categories - 1, 2)
    codes = torch.empty(kinds, len(pool), len(chosen), device=pool.device)
    for block in blocks(len(pool), TILE):
        calls = panel.calls(pool[block]).nan_to_num_(3)
        flags = torch.empty_like(calls)
        counts = torch.stack([torch.eq(calls, call, out=flags).sum(1) for call in range(4)], 1)
        shares = counts / panel.people
        additive, heterozygous = pad(contrasts(counts[:, :3]), (0, 1)).unbind(1)
        slope = (counts * additive * heterozygous).sum(1, keepdim=True)
        slope /= (counts * additive.square()).sum(1, keepdim=True).clamp(min=1e-6)
        table = torch.stack([additive, heterozygous - slope * additive])[:kinds].nan_to_num_()
        # Bounded codes keep a few rare homozygotes from outshouting everyone else.
        table /= ((shares * table.square()).sum(2, keepdim=True) + 0.05).sqrt()
        table -= (shares * table.clamp_(-1.5, 1.5)).sum(2, keepdim=True)
        codes[:, block] = table.gather(
            2, calls.index_select(1, chosen).long().expand(kinds, -1, -1)
        )
    return codes


def search_note(sets: str, searched: int, size: int, among: str) -> str:
    """Whether a screen covered everything."""
    if searched >= size:
        return f"All {sets} of {among} were screened."
    return (
        f"{sets.capitalize()} were screened among the {searched:,} of {size:,} variants with the "
        "strongest single evidence, and corrected for all; an interaction with no single evidence "
        "at all can be missed."
    )
