"""Each variant among the people who best match a pattern that was learned without it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import ContextEvidence
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.nulls.base import NullModel

PERMUTATIONS = 39
FEWEST_CASES, FEWEST_CARRIERS = 5, 4
CONTROL_SHARE = 0.2
PARTNERS = 30


class Patterns(ContextEvidence):
    """A variant among the people who match the pattern of alleles that many cases share."""

    name, share, stray_partners = "pattern", 0.09, True

    def applies(self, scan: Scan) -> bool:
        """Among clonal lineages, every lineage's alleles are a pattern."""
        return not (scan.model.kinship and scan.model.kinship.clonal)

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        if (found := _in_pattern(scan)) is not None:
            yield found


def _in_pattern(scan: Scan) -> Hypotheses | None:
    """None if the cases share no more of a pattern than random people do.

    Any set of people shares ancestry, and a pattern learned from that would be overfitted to the
    cases. The permutation test keeps such patterns out, at level 2 in 40.
    """
    focus, null = scan.focus, scan.null.binary
    screened = len(focus.variants) < focus.panel.size
    carried = focus.dosages.clamp(max=1)
    frequency = carried[:, null.known].nanmean(1)
    usable = (frequency * null.known.sum() >= 10) & (frequency < 0.7)
    variants, carried = focus.variants[usable], carried[usable]
    if len(variants) < 4 or null.cases.sum() < 2 * FEWEST_CASES:
        return None
    standard = unit_residuals(carried, null.design.float()) * null.known.sum().sqrt()
    correlation, apart = focus.correlation[usable][:, usable], ~focus.linked[usable][:, usable]
    # A block of near copies counts as one variant, or its noise would outweigh any pattern.
    copies = correlation.square().masked_fill(apart, 0).sum(1).clamp(min=1).rsqrt()
    scale = apart * copies * copies[:, None]
    overall = standard @ standard.T / standard.any(0).sum()
    people, carriers = standard.T.contiguous(), (carried > 0.5).float().T.contiguous()

    def excess_of(groups: Tensor) -> Tensor:
        # One person entered twice, or two relatives, share rare alleles as a pattern's cases do.
        shared = carriers[groups]
        enough = (shared.mT @ shared).ge_(FEWEST_CARRIERS)
        return _excess(people[groups], overall, screened).mul_(scale).mul_(enough)

    excess = excess_of(null.cases.nonzero().T)
    strength, beaten = _strength(excess), 0
    # Without a pattern, the first few permutations settle it.
    for groups in _relabelled(null).split(max(2**19 // scale.numel(), 1)):
        if (beaten := beaten + int((_strength(excess_of(groups)) >= strength).sum())) > 1:
            return None

    loadings = _leading(excess[0], apart.float())[0]
    loadings = loadings * (loadings >= 0.25 * loadings.amax(1, keepdim=True))
    context = _best_matches((loadings * copies) @ standard, null)
    top, partners = loadings.topk(min(PARTNERS, len(variants)), dim=1)
    return scan.hypotheses(
        variants,
        carried.where(context, torch.nan),
        null=null,
        partners=variants[partners].where(top > 0, -1),
        one_sided=True,
    )[top[:, 0] > 0]


def _relabelled(null: NullModel) -> Tensor:
    """Random sets of as many people as there are cases, drawn by their risk under the null."""
    noise = torch.rand(
        PERMUTATIONS, len(null.known), generator=torch.Generator().manual_seed(0)
    ).to(null.risk)
    liability = (null.risk.logit() + noise.logit()).masked_fill(~null.known, -torch.inf)
    return liability.topk(int(null.cases.sum()), dim=1).indices


def _excess(chosen: Tensor, overall: Tensor, screened: bool) -> Tensor:
    """By how much `[groups, people, variants]` carry two variants together beyond chance."""
    if screened:
        # The screen chose variants for their mean and, with it, their variance in the cases.
        chosen = chosen - chosen.mean(1, keepdim=True)
        chosen = chosen / chosen.square().mean(1, keepdim=True).sqrt().clamp(min=0.7)
    spread = chosen.square().mean(1).clamp(min=1).pow(0.25)
    excess = torch.baddbmm(-overall, chosen.mT, chosen, alpha=1 / chosen.shape[1])
    noise = spread[:, :, None] * (spread * 2 / chosen.shape[1] ** 0.5)[:, None]
    return excess.sub_(noise).clamp_(min=0)


def _strength(excess: Tensor) -> Tensor:
    return _leading(excess, torch.ones_like(excess[:, :1]))[1][:, 0]


def _leading(matrix: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """Power iteration on the variants that each row allows: eigenvectors and eigenvalues."""
    vector = allowed
    for _ in range(20):
        image = (vector @ matrix) * allowed
        length = image.norm(dim=-1, keepdim=True)
        # Keeping some of the old vector stops two variants from swapping places for ever.
        vector = 0.8 * image / length.clamp(min=1e-12) + 0.2 * vector / vector.norm(
            dim=-1, keepdim=True
        ).clamp(min=1e-12)
    return vector * (length > 0), length[..., 0]


def _best_matches(score: Tensor, null: NullModel) -> Tensor:
    """For each row, the cases that stand out on it and the controls that come closest."""
    cases = score[:, null.cases].sort(dim=1, descending=True).values
    count = torch.arange(1, cases.shape[1] + 1, device=score.device)
    merit = (cases.cumsum(1) / count.sqrt()).masked_fill(count < FEWEST_CASES, -torch.inf)
    case_bar = cases.gather(1, merit.argmax(1, keepdim=True))
    controls = score[:, null.controls]
    kept = min(max(int(CONTROL_SHARE * controls.shape[1]), 50), controls.shape[1])
    control_bar = controls.topk(kept, dim=1).values[:, -1:]
    return score >= torch.where(null.cases, case_bar, control_bar)
