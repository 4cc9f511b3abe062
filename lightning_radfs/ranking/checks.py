"""Whether a ranking can be trusted: a permutation test, held-out scores and stability.

Each keeps the samples of a patient together. The VAE never sees a label, so it may have been
trained on everyone; every step that does see labels is repeated.
"""

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.ranking.ranker import Ranker
from lightning_radfs.ranking.regression import Solver, logistic
from lightning_radfs.ranking.ridge_path import RidgePath, strength
from lightning_radfs.ranking.samples import Samples
from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.performance import auc_influence, auc_interval

FOLDS = 5
PERMUTATIONS = 399


def group_means(case: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's share of cases, and each sample's group, numbered from 0."""
    _, group, size = groups.unique(return_inverse=True, return_counts=True)
    return case.new_zeros(len(size), dtype=torch.float).index_add(
        0, group, case.float()
    ) / size, group


def deal_folds(case: Tensor, groups: Tensor, folds: int, generator: torch.Generator) -> Tensor:
    """A fold for each sample, with whole groups, and cases and controls spread evenly."""
    share, group = group_means(case, groups)
    shuffled = torch.randperm(len(share), generator=generator).to(case.device)
    return shuffled[share[shuffled].argsort(stable=True)].argsort()[group] % folds


def shuffled_labels(case: Tensor, groups: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """`[count, samples]`. Groups of one label swap labels; other groups shuffle their own."""
    share, group = group_means(case, groups)
    keys = torch.rand(count, len(case), generator=generator, dtype=torch.float64).to(case.device)
    within = case[(group + keys).argsort(1)][:, group.argsort().argsort()]
    pure = (share == 0) | (share == 1)
    between = share.repeat(count, 1)
    between[:, pure] = share[pure][keys[:, : int(pure.sum())].argsort(1)]
    return torch.where(pure[group], between[:, group] == 1, within)


def p_signal(
    path: RidgePath, case: Tensor, groups: Tensor, design: Tensor, generator: torch.Generator
) -> float:
    """The permutation p-value of the leading weights, at the penalty that suits each labelling.

    The null hypothesis is that no feature is related to the labels, beyond the covariates of
    `design`. It assumes that groups are independent. It says nothing of any one feature.
    """
    labels = torch.cat([case[None], shuffled_labels(case, groups, PERMUTATIONS, generator)])
    targets = unit_residuals(labels.float(), design)
    found = torch.cat([strength(path.weights(some)).amax(1) for some in targets.split(50)])
    return int((~(found < found[0] * (1 - 1e-5))).sum()) / len(found)


def held_out(
    ranker: Ranker, samples: Samples, top: int, generator: torch.Generator
) -> tuple[Tensor, tuple[float, float, float]]:
    """Cross-validated log odds, and their AUC with its 95% interval.

    Each fold is scored by a ridge logistic fit to the `top` features of the others' ranking.
    """
    case, ridge = samples.case, Solver(penalty=5.0)
    folds = deal_folds(case, samples.groups, FOLDS, generator)
    scores = samples.values.new_zeros(len(case))
    for fold in folds.unique():
        train = folds != fold
        values = samples.values[:, _top_features(ranker, samples, train, top, generator)]
        values = values / values[train].std(0).clamp(min=1e-6)
        fit = logistic(values[train], case[train], ridge, generator)
        scores[~train] = values[~train] @ fit[1:] + fit[0]
    auc, influence = auc_influence(*(part.cpu().numpy() for part in (case, scores, folds)))
    by_group = np.bincount(samples.groups.cpu().numpy(), influence)
    patients = min(len(samples.groups[side].unique()) for side in (case, ~case))
    return scores, (auc, *auc_interval(auc, by_group, patients))


def stability(
    ranker: Ranker, samples: Samples, top: int, half_samples: int, generator: torch.Generator
) -> Tensor:
    """The share of random halves of the groups whose ranking has each feature in its `top`."""
    times = samples.values.new_zeros(samples.values.shape[1])
    for number in range(half_samples):
        if number % 2 == 0:
            halves = deal_folds(samples.case, samples.groups, 2, generator)
        times[_top_features(ranker, samples, halves == number % 2, top, generator)] += 1
    return times / half_samples


def _top_features(
    ranker: Ranker, samples: Samples, rows: Tensor, top: int, generator: torch.Generator
) -> Tensor:
    return ranker.fit(samples.take(rows), generator).weights.abs().topk(top).indices
