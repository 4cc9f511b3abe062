"""Pairs of close relatives: those declared, and those that the markers show."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.sparse import coo_array
from scipy.special import ndtri
from torch import Tensor

from lightning_radfs.stats.ancestry import Markers, components, evenly
from lightning_radfs.stats.panel import Panel, blocks

DISTANT = 0.09  # about half way from first cousins to their children
SHOWS_SIBLINGS = 0.11  # the largest SD of an estimate at which most siblings stand out
BUDGET = 4e10  # multiplications
MAX_PEOPLE = 25_000  # who are compared with each other
LARGEST_FAMILY = 100  # a larger group is no family, and only its detected pairs count
PAIRS_A_PERSON = 40
FOLD_MARKERS = 800  # enough to show half-siblings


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
    relatedness = _restored(pairs, relatedness.nan_to_num(0.5), panel.design)
    return Relatives(pairs, relatedness, family[pairs[0]] == family[pairs[1]], searched)


def _restored(pairs: Tensor, relatedness: Tensor, design: Tensor) -> Tensor:
    """Relatedness with the part put back that the covariates took out of each family.

    Components that follow families move that part onto unrelated pairs, which no test counts.
    """
    people = len(design)
    hat = torch.cat([(design[a] * design[b]).sum(1) for a, b in pairs.split(2048, dim=1)]) / people

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(people).index_add_(0, pairs.flatten(), values.repeat(2))

    leverage = (design.square().sum(1) / people + total(hat)).clamp(0, 0.5)
    whole = (1 + total(relatedness)).relu() / (1 - leverage)
    whole *= 1 + 1 / total(torch.ones_like(hat)).clamp(min=1)  # Pairs carry each one's own part.
    return relatedness + hat * whole[pairs].mean(0)


def close_pairs(panel: Panel) -> np.ndarray:
    """`[pairs, 2]` relatives, closest first, by a quick search that serves to make folds."""
    markers = Markers.of(panel, FOLD_MARKERS)
    covariates = torch.cat([panel.covariates, components(markers, panel)], dim=1)
    found = find_relatives(markers, replace(panel, covariates=covariates), np.arange(panel.people))
    return found.pairs.T[found.relatedness.argsort(descending=True, stable=True)].cpu().numpy()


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
    found = found[:, closest]
    if loose > DISTANT:
        # The few pairs who have a relative in common need no bar against chance among all pairs.
        linked = _through_others(found, people)
        estimate = torch.cat([(rows[a] * rows[b]).mean(1) for a, b in linked.split(2048, dim=1)])
        found = torch.cat([found, linked[:, estimate > max(2.5 * noise, DISTANT)]], dim=1)
    return found, noise <= SHOWS_SIBLINGS


def _through_others(pairs: Tensor, people: int) -> Tensor:
    """The pairs who share a relative; none where so many do that it says little."""
    first, second = pairs.cpu().numpy()
    links = coo_array((np.ones(len(first)), (first, second)), shape=(people, people)).tocsr()
    links += links.T
    if (links.sum(1) ** 2).sum() > 10 * PAIRS_A_PERSON * people:
        return pairs[:, :0]
    both = np.stack((links @ links).nonzero())
    return pairs.new_tensor(both[:, both[0] < both[1]])
