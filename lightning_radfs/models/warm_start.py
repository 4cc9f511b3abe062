"""First weights under which an MLP autoencoder already knows the main patterns of LD."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

MAX_WIDTH = 2048
CHANCE_Z = 3.5  # correlations within this many standard errors of zero are taken for noise
CODE_SD = 0.25  # small enough that the activations start out nearly linear
ITERATIONS = 5
VARIANCE_FLOOR = 0.02


def start_at_components(layers: Sequence[nn.Linear], inputs: Tensor, classes: int) -> None:
    """Set the layers to project `[people, variants]` onto its leading components and back.

    A few hundred people are too few to learn this from random weights: the network would fit
    their chance correlations first. `classes` is 1 if the last layer gives dosages, not logits.
    """
    if inputs.shape[1] > MAX_WIDTH:
        return
    covariance = inputs.T @ inputs / len(inputs)
    variance = covariance.diag()
    covariance *= covariance.square() * len(inputs) > CHANCE_Z**2 * variance.outer(variance)
    covariance.diagonal().copy_(variance + VARIANCE_FLOOR)
    rank = min(len(covariance), *(layer.out_features for layer in layers[:-1]))
    # Unlike eigenvectors, whose signs are arbitrary, this basis changes smoothly with the data.
    basis = torch.randn(len(covariance), rank).to(inputs)
    for _ in range(ITERATIONS):
        basis = _orthonormal(covariance @ basis)
    gain = CODE_SD / ((covariance @ basis * basis).sum() / rank).sqrt()

    frames = [_orthonormal(torch.randn(layer.out_features, rank)) for layer in layers[:-1]]
    frames = [basis * gain, *(frame.to(inputs) for frame in frames)]
    for layer, (before, after) in zip(layers, pairwise(frames), strict=False):
        layer.weight.copy_(after @ before.T)
        layer.bias.zero_()
    back = basis @ frames[-1].T / gain
    if classes == 1:
        layers[-1].weight.copy_(back)
        layers[-1].bias.zero_()
    else:
        # Tilting the logits by (class x shift / variance) moves the mean dosage by that shift.
        tilt = (torch.arange(classes).to(inputs) - (classes - 1) / 2)[:, None, None]
        layers[-1].weight.copy_((tilt * back / covariance.diag()[:, None]).flatten(0, 1))


def _orthonormal(columns: Tensor) -> Tensor:
    """Gram-Schmidt by Cholesky: on several threads, LAPACK's QR of a small matrix is slow."""
    exact = columns.double()
    gram = exact.T @ exact
    gram.diagonal().mul_(1 + 1e-12)
    upper = torch.linalg.cholesky_ex(gram, upper=True).L
    return torch.linalg.solve_triangular(upper, exact, upper=True, left=False).to(columns)
