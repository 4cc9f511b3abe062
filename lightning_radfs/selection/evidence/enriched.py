"""Each variant among the people who hold a risky genotype of one or two other variants.

The contexts are ranked by their own excess of cases. That uses the labels but not the tested
variant, so under its null the ranking is free, and only the few contexts tried count as tests.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.ld import prune
from lightning_radfs.stats.linear import unit_residuals

STATES = 256
CONTEXTS = 512
TRIED = {1: 2, 2: 12}
NEAR_COPY = 0.9
SMALLEST = 20


def in_enriched_contexts(scan: Scan, order: int, burden: float) -> Iterator[Hypotheses]:
    """The strongest variants, each in the best contexts of `order` partners unlinked to it."""
    focus = scan.focus
    null, variants, linked = scan.null, focus.variants, focus.linked
    calls = focus.dosages.round().clamp_(max=2)
    states = torch.cat([calls == 0, calls > 0, calls == 2]).float() * null.known
    counted = torch.stack([null.known, null.cases, null.risk]).float()
    merit = _excess(counted @ states.T, counted.sum(1)[:, None])
    ranked = merit.topk(min(STATES, len(merit))).indices
    # Near copies of a better state would fill the ranking with one context.
    unit = unit_residuals(states[ranked], null.design[:, :1].float())
    ranked = ranked[prune(unit @ unit.T > NEAR_COPY)]
    states, merit, owner = states[ranked], merit[ranked], ranked % len(variants)
    members = torch.arange(len(ranked), device=variants.device)[:, None]
    if order == 2:
        merit = _excess((states * counted[:, None]) @ states.T, counted.sum(1)[:, None, None])
        merit = merit.masked_fill(linked[owner][:, owner], 0).triu(1).flatten()
        merit, ranked = merit.topk(min(CONTEXTS, len(merit)))
        members = torch.stack([ranked // len(states), ranked % len(states)], dim=1)
    usable = merit * ~linked[:, owner[members]].any(2)
    inside = states.where(states > 0, math.nan)
    top, choices = usable.topk(min(TRIED[order], usable.shape[1]), dim=1)
    harmonic = sum(1 / rank for rank in range(1, TRIED[order] + 1))
    for rank, (found, choice) in enumerate(zip(top.T > 0, choices.T, strict=True), 1):
        context = members[choice[found]]
        values = calls[found]
        for state in context.T:
            values *= inside.index_select(0, state)
        partners = variants[owner[context]]
        yield scan.hypotheses(variants[found], values, burden * rank * harmonic, partners=partners)


def _excess(inside: Tensor, total: Tensor) -> Tensor:
    """The log likelihood ratio for more cases than expected, from people, cases and expected."""
    ratio = torch.zeros_like(inside[0])
    for people, cases, expected in (inside, total - inside):
        for seen, due in ((cases, expected), (people - cases, people - expected)):
            ratio += torch.xlogy(seen, seen / due.clamp(min=1e-3))
    return ratio.where((inside[1] > inside[2]) & (inside[0] >= SMALLEST), 0)
