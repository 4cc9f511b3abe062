"""Whether a ranking can be trusted: a permutation test, held-out scores and stability.

Each keeps the samples of a patient together. The VAE never sees a label, so it may have been
trained on everyone; every step that does see labels is repeated.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.ranking.labelled import Comparison
from lightning_radfs.ranking.ranker import Ranker
from lightning_radfs.ranking.regression import Solver, logistic
from lightning_radfs.ranking.ridge_path import strength
from lightning_radfs.ranking.samples import Samples
from lightning_radfs.stats.performance import auc_influence, auc_interval
from lightning_radfs.stats.svd import thin_svd

FOLDS = 5
PERMUTATIONS = 399


@dataclass(frozen=True)
class HeldOutScores:
    """Cross-validated log odds, and their AUC with its 95% interval.

    Scores are compared only among `peers`: the samples of one fold and one stratum.
    """

    scores: Tensor
    peers: np.ndarray
    auc: float
    low: float
    high: float


def p_signal(ranker: Ranker, comparison: Comparison, random: np.random.Generator) -> float:
    """The permutation p-value of the leading weights, at the penalty that suits each labelling.

    The null hypothesis is that no feature is related to the labels, beyond the covariates. It
    says nothing of any one feature. Each labelling is measured against the noise of the samples
    that it leans on, or a few noisy cases would pass for a signal.
    """
    if not (kept := comparison.samples.blocks.evenly_sampled()).all():
        samples, observed = (
            comparison.samples.split(kept)[0],
            comparison.observed[np.flatnonzero(kept)],
        )
        samples = replace(samples, basis=thin_svd(samples.basis)[0])
        comparison = replace(comparison, samples=samples, observed=observed, thinned=True)
    blocks, basis = comparison.samples.blocks, comparison.samples.basis
    # The decoder has learned the noise of what was left out, which would favour the true labels.
    make = ranker.path_without_model if comparison.thinned else ranker.path
    path = make(comparison.samples.values)
    targets = basis.new_tensor(np.vstack([blocks.contrast, blocks.shuffled(PERMUTATIONS, random)]))
    targets = targets - targets @ basis @ basis.T
    sizes = basis.new_tensor(np.bincount(blocks.unit))[:, None]
    noise = blocks.centred(blocks.totals(path.left) / sizes).square() @ path.power.T
    noise /= noise.mean(0)
    found = torch.cat(
        [
            strength(path.weights(some) * comparison.shrinkage(some)[:, None])
            for some in targets.split(50)
        ]
    )
    found = (found / (blocks.totals(targets.T).T.square() @ noise)).amax(1)
    return int((~(found < found[0] * (1 - 1e-5))).sum()) / len(found)


def held_out(
    ranker: Ranker, samples: Samples, top: int, random: np.random.Generator
) -> HeldOutScores:
    """Score each fold by a ridge logistic fit to the `top` features of the others' ranking."""
    blocks, ridge = samples.blocks, Solver(penalty=5.0)
    folds, scores = blocks.folds(FOLDS, random), samples.values.new_zeros(len(blocks.case))
    for fold in np.unique(folds):
        train, tested = samples.split(folds != fold)
        features = ranker.fit(train).weights.abs().topk(top).indices
        values = train.values[:, features]
        sd = values.std(0).clamp(min=1e-6)
        fit = logistic(values / sd, train.case, ridge, ranker.generator)
        scores[np.flatnonzero(folds == fold)] = tested[:, features] / sd @ fit[1:] + fit[0]
    peers = blocks.stratum * FOLDS + folds
    auc, influence = auc_influence(blocks.case, scores.cpu().numpy(), peers)
    patients = min(len(set(blocks.patient[side])) for side in (blocks.case, ~blocks.case))
    interval = auc_interval(auc, np.bincount(blocks.patient, influence), patients)
    return HeldOutScores(scores, peers, auc, *interval)


def stability(ranker: Ranker, samples: Samples, top: int, random: np.random.Generator) -> Tensor:
    """The share of random halves of the patients whose ranking has each feature in its `top`."""
    times, count = samples.values.new_zeros(samples.values.shape[1]), ranker.sampling.half_samples
    for number in range(count):
        if number % 2 == 0:
            halves = samples.blocks.folds(2, random)
        half = samples.split(halves == number % 2)[0]
        times[ranker.fit(half).weights.abs().topk(top).indices] += 1
    return times / count
