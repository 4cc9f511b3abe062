"""How often a hit would be found again in a bootstrap sample."""

import math

import torch

from lightning_radfs.selection.hypotheses import Association

RESAMPLES = 200


def stability(hits: list[Association], alpha: float) -> list[float]:
    """For hits in order of strength, the share of samples in which each one's test still passes.

    The context and the null model are held fixed, so this measures the test, not the search.
    """
    if not hits:
        return []
    people, bar = hits[0].hypothesis.values.shape[2], max(math.log(alpha), hits[-1].log_adjusted)
    draws = torch.randint(people, (people, RESAMPLES), generator=torch.Generator().manual_seed(0))
    extra = torch.full(draws.shape, -1.0).scatter_add_(0, draws, torch.ones(draws.shape))
    extra = extra.to(hits[0].z.device)

    def share(hit: Association) -> float:
        terms, shrink = hit.linearised()
        log_p = hit.hypothesis.log_p(hit.z + (terms.float() @ extra).T * shrink)
        return (log_p + math.log(hit.tests) <= bar).double().mean().item()

    return [share(hit) for hit in hits]
