"""Which samples seed the pseudo-samples."""

import torch
from torch import Tensor

SCORED_FEATURES = 40
# Held-out scores must follow the labels by this many standard errors before any sample is dropped.
MIN_EVIDENCE = 3.0
# They must also vary this many times more within a class than noise would make them. Otherwise
# samples carry the signal alike, and one on the wrong side is as informative as any.
MIN_DISPERSION = 2.0
MIN_SEEDS = 5


def furthest(scores: Tensor, case: Tensor, seeds: int | float) -> Tensor:
    """The highest-scoring cases and lowest-scoring controls: a count, or a share, of each.

    >>> furthest(torch.tensor([3.0, 1, 2, 0]), torch.tensor([True, True, False, False]), 1)
    tensor([ True, False, False,  True])
    """
    chosen = torch.zeros_like(case)
    for side, outward in ((case, scores), (~case, -scores)):
        size = int(side.sum())
        count = min(seeds, size) if isinstance(seeds, int) else max(round(seeds * size), 1)
        chosen[outward.masked_fill(~side, -torch.inf).topk(int(count)).indices] = True
    return chosen


def held_out_scores(influence: Tensor, target: Tensor, group: Tensor) -> Tensor:
    """Each sample's score on the top features of a fit that lacks the labels of its group.

    Its variance is about 1 if those features are independent.
    """
    own = influence.new_zeros(int(group.max()) + 1, influence.shape[1])
    own.index_add_(0, group, influence * target[:, None])
    total = own.sum(0)
    weights = own.neg_().add_(total)
    scored = min(SCORED_FEATURES, max(weights.shape[1] // 10, 1))
    size, top = weights.abs().topk(min(scored + 1, weights.shape[1]))
    # A soft threshold lets a feature enter gradually, so that near ties do not move the score.
    soft = (size - size[:, -1:]) * weights.gather(1, top).sign()
    soft = soft / soft.norm(dim=1, keepdim=True).clamp(min=1e-12)
    return (soft[group] * influence.gather(1, top[group])).sum(1) * len(target) ** 0.5


def on_their_side(scores: Tensor, case: Tensor) -> Tensor:
    """The samples whose held-out score sides with their label; all, if the scores say little.

    The cut is that of two-means clustering started from the labels. So it moves up when only some
    cases carry the signal, and leaves out samples that look mislabelled.

    >>> case = torch.arange(40) >= 20
    >>> on_their_side((torch.arange(40) >= 30) * 6.0, case)[case].sum()
    tensor(10)
    """
    everyone = torch.ones_like(case)
    evidence = torch.corrcoef(torch.stack([scores, case.to(scores)]))[0, 1] * len(case) ** 0.5
    dispersion = torch.maximum(scores[case].var(), scores[~case].var())
    if not (evidence > MIN_EVIDENCE and dispersion > MIN_DISPERSION):
        return everyone
    high = case
    for _ in range(20):
        high = scores > (scores[high].mean() + scores[~high].mean()) / 2
    chosen = high == case
    return (
        chosen if min(int(chosen[side].sum()) for side in (case, ~case)) >= MIN_SEEDS else everyone
    )
