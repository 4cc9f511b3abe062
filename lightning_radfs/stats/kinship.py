"""Pairs of close relatives: those declared, and those that the markers show."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri
from torch import Tensor

from lightning_radfs.stats.ancestry import Markers, evenly
from lightning_radfs.stats.panel import Panel, blocks

DISTANT = 0.09  # about half way from first cousins to their children
SHOWS_SIBLINGS = 0.11  # the largest SD of an estimate at which most siblings stand out
BUDGET = 4e10  # multiplications
MAX_PEOPLE = 25_000  # who are compared with each other
LARGEST_FAMILY = 100  # a larger group is no family, and only its detected pairs count
PAIRS_A_PERSON = 40


@dataclass(frozen=True)
class Relatives:
    """Related pairs.

    Attributes:
        pairs: `[2, pairs]` people, the earlier one first.
        relatedness: Twice the kinship coefficient, by the markers: 0.5 for siblings.
        declared: Whether the pair shares a declared family.
        searched: Whether the markers sufficed to show undeclared siblings.
    """

    pairs: Tensor
    relatedness: Tensor
    declared: Tensor
    searched: bool

    def __len__(self) -> int:
        return len(self.relatedness)

    def cross_products(self, rows: Tensor, weights: Tensor) -> Tensor:
        """For each `[rows, people]`, the weighted sum of products over pairs, in both orders."""
        first, second = (rows.float().index_select(1, people) for people in self.pairs)
        return 2 * (first.mul_(second) @ weights).double()


def find_relatives(markers: Markers, panel: Panel, families: np.ndarray) -> Relatives:
    """The pairs within `families`, and those too alike for chance once ancestry is allowed for."""
    people, device = panel.people, panel.controls.device
    values = markers.standardised(markers.unlinked, panel.design)
    # Cases that share a pattern of causes are not relatives for it.
    status = panel.controls.float() - panel.controls.float().mean()
    neutral = (values @ status).abs() <= 4 * status.norm() + 1e-6
    telling = values[neutral & markers.common[markers.unlinked]]
    telling = evenly(telling, max(int(2 * BUDGET / people**2), 300))
    searched, found = False, torch.zeros(2, 0, dtype=torch.long, device=device)
    if len(telling) >= 20 and people <= MAX_PEOPLE:
        found, searched = _alike(telling.T.contiguous())
    declared = torch.from_numpy(_within(families)).to(device)
    keys = torch.cat([pairs[0] * people + pairs[1] for pairs in (declared, found)]).unique()
    pairs, rows = torch.stack([keys // people, keys % people]), evenly(values, 1000).T.contiguous()
    relatedness = torch.cat([(rows[a] * rows[b]).mean(1) for a, b in pairs.split(2048, dim=1)])
    family = torch.tensor(families, device=device)
    return Relatives(
        pairs, relatedness.nan_to_num(0.5), family[pairs[0]] == family[pairs[1]], searched
    )


def _within(families: np.ndarray) -> np.ndarray:
    members = pd.DataFrame({"family": families, "person": np.arange(len(families))})
    size = members.groupby("family").person.transform("size")
    members = members[(size > 1) & (size <= LARGEST_FAMILY)]
    both = members.merge(members, on="family")
    return both.loc[both.person_x < both.person_y, ["person_x", "person_y"]].to_numpy().T.copy()


def _alike(rows: Tensor) -> tuple[Tensor, bool]:
    """Pairs of `[people, markers]` that stand out, and whether siblings would have."""
    people, count = rows.shape
    own, some = rows.square().mean(1), evenly(rows, 300)
    noise = float((some @ some.T / count).abs().median()) / 0.6745
    # Two bars: one that few chance pairs pass, and one that none does.
    chance = people / 50
    loose, strict = (-noise * ndtri(p / math.comb(people, 2)) for p in (chance, 0.001))
    pairs, estimates = [], []
    for block in blocks(people, 512):
        later = slice(block.start, None)
        estimate = (rows[block] @ rows[later].T / count).triu_(1)
        at = (estimate > max(loose, DISTANT)).nonzero().T
        # People with many rare alleles have large products without being close.
        far = (own[block][at[0]] + own[later][at[1]]) / 2 - 1
        pairs.append(at + block.start)
        estimates.append(estimate[at[0], at[1]] - far.clamp(min=0))
    found, estimate = torch.cat(pairs, dim=1), torch.cat(estimates)
    plenty = (estimate > loose).sum() > 2 * chance + 3
    passed = int((estimate > max(loose if plenty else strict, DISTANT)).sum())
    closest = estimate.topk(min(passed, PAIRS_A_PERSON * people)).indices
    return found[:, closest], noise <= SHOWS_SIBLINGS
