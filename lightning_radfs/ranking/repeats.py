"""Samples that are too alike to be from different patients."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from lightning_radfs.stats.svd import thin_svd

MAX_SAMPLES = 5_000
COMPONENTS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 14, 20, 30)
# In robust SD of all pairs. Real tissues have a few pairs well past any normal quantile, so a
# lesser likeness counts only as a design: when most samples have such a partner.
PLAIN_LIKENESS, FALSE_LINKS, DESIGN_SHARE, DESIGN_SAMPLES = 12, 0.01, 0.6, 12
# A few large clusters are subtypes, or the cases themselves.
MAX_LONE_CLUSTER, MIN_CLUSTERS = 4, 8


def with_repeats(values: Tensor, patient: np.ndarray) -> np.ndarray:
    """Patients numbered from 0, with those merged whose `[samples, features]` are alike.

    Two samples are alike if their correlation stands far out from that of all pairs, once the
    variation that many samples share is gone. No label is read.
    """
    patient, count = np.unique(patient, return_inverse=True)[1], len(patient)
    if count > MAX_SAMPLES:
        return patient
    pairs, links, designs = np.array(np.triu_indices(count, 1)), [], []
    pairs = pairs[:, np.not_equal(*patient[pairs])]
    for products in _products(values):
        length = products.diag().abs().sqrt().clamp(min=1e-12)
        likeness = (products / length / length[:, None]).clamp(-0.999, 0.999).atanh()
        likeness = likeness.cpu().numpy()[*pairs]
        # The upper half alone: the components that were removed stretch the lower one.
        middle, upper = np.quantile(likeness, [0.5, stats.norm.cdf(1)])
        z = (likeness - middle) / max(upper - middle, 1e-6)
        alike = z > stats.norm.isf(FALSE_LINKS / count)
        alike[alike] = _in_small_clusters(pairs[:, alike], count)
        links.append(pairs[:, alike & (z > PLAIN_LIKENESS)])
        if len(np.unique(pairs[:, alike])) >= max(DESIGN_SHARE * count, DESIGN_SAMPLES):
            designs.append((z[alike].sum(), pairs[:, alike & (z > np.median(z[alike]) / 2)]))
    links += [max(designs, key=lambda design: design[0])[1]] if designs else []
    return _clusters(patient[np.concatenate(links, axis=1)], patient.max() + 1)[patient]


def _products(values: Tensor) -> Iterator[Tensor]:
    """Of samples: without some leading components, then given all the other samples."""
    standard = ((values - values.mean(0)) / values.std(0)).nan_to_num(0, 0, 0).clamp(-3, 3)
    left, right = thin_svd(standard - standard.mean(0))
    size = right.square().sum(1)
    for removed in (count for count in COMPONENTS if count <= len(size) // 4):
        yield (left * size)[:, removed:] @ left[:, removed:].T
    # Minus the inverse of the ridged products holds the partial correlations.
    inverse = (left * size / (size + size.median())) @ left.T + 1 / len(left)
    inverse.diagonal().sub_(1)
    yield inverse


def _in_small_clusters(pairs: np.ndarray, count: int) -> np.ndarray:
    cluster = _clusters(pairs, count)
    sizes = np.bincount(cluster)
    usual = np.sort(sizes)[-MIN_CLUSTERS] if len(sizes) >= MIN_CLUSTERS else 1
    return sizes[cluster[pairs[0]]] <= max(MAX_LONE_CLUSTER, 3 * usual)


def _clusters(pairs: np.ndarray, count: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
