"""How far to believe fractional dosages, and how far a model's view of them.

Noise that is independent between variants can be mended from LD. The doubt of an imputation
program cannot: it has used that LD already, and gives linked variants the same dosage.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Binomial
from torch.nn.functional import normalize

from lightning_radfs.stats.haplotypes.reference import call_likelihood

LEVELS = 32  # dosages are told apart to one part in so many
# The kinds of noise: its SD, and the share of dosages that are soft calls instead.
NOISES = (
    *((sd, 1e-5) for sd in (0.02, 0.06, 0.1, 0.15, 0.2, 0.27, 0.35, 0.45, 0.55, 0.7, 0.9)),
    *((0.02, 0.05), (0.02, 0.3), (0.1, 0.2)),
)
ANCHORS, REACH, LINKED = 1024, 12, 0.9  # variants tried; how far ahead; the r² of a tight pair
DOUBTFUL, ALIKE, MOST_ALIKE, MIN_DOUBTFUL = 0.2, 0.1, 0.3, 30


def independent_noise(dosages: Tensor, linkage: Callable[[Tensor], Tensor], top: int) -> bool:
    """Whether there is proof that tightly linked variants do not share their doubtful dosages.

    Args:
        dosages: `[variants, people]`, in the order of the genome.
        linkage: For some of those variants, rows whose correlations are their LD.
        top: The largest dosage.
    """
    starts = torch.arange(0, len(dosages) - 1, -(-len(dosages) // ANCHORS), device=dosages.device)
    first, partners = linkage(starts), []
    first = normalize(first - first.mean(1, keepdim=True))
    ahead = (starts + torch.arange(1, REACH + 1).to(starts)[:, None]).clamp(max=len(dosages) - 1)
    for rows in map(linkage, ahead):
        partners.append((first * normalize(rows - rows.mean(1, keepdim=True))).sum(1))
    r = torch.stack(partners)
    best = r.abs().argmax(0, keepdim=True)
    r, own, other = r.gather(0, best).T, dosages[starts], dosages[ahead.gather(0, best)[0]]
    other = torch.where(r < 0, top - other, other)
    doubtful = (r.square() > LINKED) & ((own - own.round()).abs() > DOUBTFUL) & ~other.isnan()
    alike = ((own - other).abs() < ALIKE) & doubtful
    return bool(doubtful.sum() >= MIN_DOUBTFUL and alike.sum() < MOST_ALIKE * doubtful.sum())


def noise_likelihood(dosages: Tensor, expected: Tensor, categories: int) -> tuple[Tensor, Tensor]:
    """The likelihood `[variants, people, categories]`, and each variant's genotype frequencies.

    The noise is Gaussian and cut off at both ends. Its SD differs among the variants or among the
    people, whichever fits better. `expected` is a model's mean dosage of each variant.
    """
    table, called = _bins(categories).to(dosages), ~dosages.isnan()
    levels = (dosages.nan_to_num().clamp(0, categories - 1) * LEVELS).round().long()
    start = shares = binomial(expected, categories)
    rows = torch.arange(len(levels), device=levels.device)[:, None]
    for _ in range(4):
        fits = [(shares @ each.T).log()[rows, levels] * called for each in table]
        found = [_mixture(torch.stack([fit.sum(axis) for fit in fits])) for axis in (1, 0)]
        by_variant = bool(found[0][1] >= found[1][1])
        weights = found[0][0][:, :, None] if by_variant else found[1][0][:, None]
        likelihood = dosages.new_zeros(*dosages.shape, categories)
        for each, weight in zip(table, weights, strict=True):
            likelihood.addcmul_(each[levels], weight[..., None])
        likelihood = likelihood.where(called[..., None], 1)
        counts = (normalize(likelihood * shares[:, None], 1, 2) * called[..., None]).sum(1)
        shares = normalize(counts + 4 * start, 1, 1)
    return likelihood / likelihood.amax(2, keepdim=True), shares


def posterior(likelihood: Tensor, from_others: Tensor, shares: Tensor) -> Tensor:
    """Genotype chances, with a model's view `from_others` believed as far as the data bear it out.

    For each person, the prior is the best-fitting mixture of that view and the plain `shares`. A
    model that does not know a person's LD then does them no harm.
    """
    views = likelihood * from_others, likelihood * shares[:, None]
    model, plain = (view.sum(2) for view in views)
    trusts = model.new_tensor([0, 0.2, 0.4, 0.6, 0.75, 0.85, 0.92, 0.96, 0.98, 0.99, 0.998])
    fits = torch.stack([torch.lerp(plain, model, trust).log().sum(0) for trust in trusts])
    return normalize(torch.lerp(views[1], views[0], trusts[fits.argmax(0), None]), 1, 2, eps=1e-30)


def binomial(expected: Tensor, categories: int) -> Tensor:
    """`[..., categories]`: the genotype frequencies of Hardy and Weinberg for a mean dosage."""
    frequency = (expected / (categories - 1)).clamp(0.002, 0.998)[..., None]
    return Binomial(categories - 1, frequency).log_prob(torch.arange(categories).to(expected)).exp()


def _bins(categories: int) -> Tensor:
    """`[noises, levels, categories]`: the chance of each level of dosage, given the genotype."""
    levels = torch.arange((categories - 1) * LEVELS + 1) / LEVELS
    ends = torch.tensor([torch.inf])
    edges = torch.cat([-ends, levels[1:] - 0.5 / LEVELS, ends])
    sds, soft = torch.tensor(NOISES).T[:, :, None, None]
    scores = (edges[:, None] - torch.arange(categories)) / sds
    outlying = normalize(call_likelihood(levels, categories, 0.01), 1, 0)
    return torch.lerp(torch.special.ndtr(scores).diff(dim=1), outlying, soft)


def _mixture(fits: Tensor) -> tuple[Tensor, Tensor]:
    """From log likelihoods `[noises, groups]`: each group's chance of each, and the whole fit."""
    prior = torch.zeros_like(fits[:, :1])
    for _ in range(10):
        prior = ((fits + prior).softmax(0).mean(1, keepdim=True) + 1e-4).log()
    return (fits + prior).softmax(0), (fits + prior).logsumexp(0).sum()
