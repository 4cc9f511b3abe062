"""A person's two haplotypes as mosaics of a panel's: the copying model of Li and Stephens (2003).

The code is that of `pairs`, two copies in all, with the panel's haplotypes as its units. Here it
changes along the chromosome, and it is sampled, so that the cost grows with the units and not with
their pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

MISCOPY = 0.002  # the chance that an allele differs from that of the haplotype it is copied from
LEAST_JUMP = 1e-5
CORE, FLANK, FLANK_JUMPS = 384, 64, 1.5  # sites in a stretch; and the most on each side of it
STATES = 2**15  # people times units in one batch
COPIES = [0, 1, 1, 2]  # of each ordered pair of alleles


@dataclass(frozen=True)
class Draw:
    """One sampled phase of some people.

    Attributes:
        alleles: `[sites, people, 2]`.
        chances: `[sites, people, 3]` of each genotype, given the phase of the other sites.
        code: `[sites, people, 2, units]`, the chance that each haplotype copies each unit. The
            next draw overwrites it.
    """

    alleles: Tensor
    chances: Tensor
    code: Tensor


def stretches(place: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Runs that cover some sorted sites, each with a wider run that holds its flanks too."""
    for start in range(0, len(place), CORE):
        stop = min(start + CORE, len(place))
        low, high = np.searchsorted(
            place, [place[start] - FLANK_JUMPS, place[stop - 1] + FLANK_JUMPS]
        ).tolist()
        wide = slice(max(low - 1, start - FLANK, 0), min(high + 1, stop + FLANK, len(place)))
        yield slice(start, stop), wide


def draws(
    likelihood: Tensor,
    units: Tensor,
    gaps: Tensor,
    sweeps: int,
    allowed: Tensor | None = None,
    seed: int = 0,
) -> Iterator[Draw]:
    """Gibbs sampling, to and fro. A person's draws do not depend on the other people.

    At each site it draws both alleles, and which of the two haplotypes ahead continues which. The
    first of the `sweeps` has seen nothing ahead, and gives no draw.

    Args:
        likelihood: `[sites, people, 3]` of each genotype.
        units: `[sites, units]`, 1 for the counted allele.
        gaps: The expected jumps to another unit, between each site and the next.
        sweeps: Passes along the sites.
        allowed: `[people, units]`, 0 for a unit that is the person's own.
        seed: Decides the draws.
    """
    (sites, people, _), count = likelihood.shape, units.shape[1]
    fresh = units.new_ones(1, 1, count) if allowed is None else allowed[:, None]
    emitted, jumps = _emissions(units), [1.0, *_jumps(gaps).tolist(), 1.0]
    ahead = fresh.expand(sites, people, 2, count).clone()
    code, joint = torch.empty_like(ahead), units.new_empty(people, 2, 2, count)
    pairs = likelihood[..., COPIES].view(sites, people, 1, 2, 2)
    # A choice is a crossing and two alleles. Its row names each haplotype's tail, then its allele.
    choices = torch.tensor([[c >> 2, 1 - (c >> 2), c >> 1 & 1, c & 1] for c in range(8)])
    choices, random = choices.to(units.device), torch.Generator().manual_seed(seed)
    rows = torch.arange(0, 4 * people, 2, device=units.device).view(people, 2)
    for sweep in range(sweeps):
        races = torch.empty(sites, 8).exponential_(generator=random).to(units)
        weights, picks = units.new_empty(sites, people, 8), rows.new_empty(sites, people, 4)
        behind, back = ahead[0], sweep % 2
        for at in reversed(range(sites)) if back else range(sites):
            behind = torch.lerp(behind, fresh, jumps[at + back])
            torch.mul(behind[:, :, None], ahead[at, :, None], out=joint)
            ahead[at] = behind
            fits = (emitted[at] @ joint.view(-1, count).T).T.view(people, 2, 2, 2)
            weight = fits[:, 0, :, :, None] * fits[:, 1, :, None].flip(1) * pairs[at]
            weights[at] = weight = weight.reshape(people, 8)
            picks[at] = pick = choices[(weight / races[at]).argmax(1)]
            # Each haplotype sees the call, less the other's allele. Held to its own drawn allele,
            # it would never leave a wrong unit where the calls are noisy or missing.
            seen = pairs[at, :, 0].gather(1, pick[:, 2:, None].flip(1).expand(-1, 2, 2))
            seen = seen @ emitted[at]
            if sweep:
                tails = joint.view(-1, count).index_select(0, (rows + pick[:, :2]).flatten())
                torch.mul(tails.view_as(seen), seen, out=code[at])
                code[at] /= code[at].sum(2, keepdim=True)
            behind.mul_(seen).div_(behind.mean(2, keepdim=True))
        if sweep:
            both = weights.view(sites, people, 2, 4).sum(2)
            chances = torch.stack([both[..., 0], both[..., 1:3].sum(2), both[..., 3]], 2)
            yield Draw(picks[..., 2:], chances / chances.sum(2, keepdim=True), code)


def expected_jumps(units: Tensor, gaps: Tensor, copiers: Tensor) -> Tensor:
    """One step of EM for the `gaps`: how often some units jump there as they copy the others."""
    (sites, count), jumps = units.shape, _jumps(gaps).tolist()
    fresh = 1 - torch.eye(count, device=units.device)[copiers]
    emitted, own = _emissions(units), units[:, copiers].long()
    forward = units.new_empty(sites, *fresh.shape)
    state = fresh
    for at, jump in enumerate([1.0, *jumps]):
        state = torch.lerp(state, fresh, jump) * emitted[at, own[at]]
        forward[at] = state.div_(state.mean(1, keepdim=True))
    state, found = fresh, torch.empty_like(gaps)
    for at in reversed(range(sites - 1)):
        state = state * emitted[at + 1, own[at + 1]]
        state = torch.lerp(state / state.mean(1, keepdim=True), fresh, jumps[at])
        found[at] = (jumps[at] / (forward[at] * state).mean(1)).mean()
    return -(-found.clamp(max=0.99)).log1p()


def _emissions(units: Tensor) -> Tensor:
    """`[sites, 2, units]`: the chance of each allele in a copy of each unit."""
    return torch.stack([1 - units, units], 1) * (1 - 2 * MISCOPY) + MISCOPY


def _jumps(gaps: Tensor) -> Tensor:
    return -(-gaps).expm1().clamp(max=-LEAST_JUMP)
