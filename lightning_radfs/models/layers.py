"""Ordinary torch.nn building blocks."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn

from lightning_radfs.ensemble.sizing import check_weights
from lightning_radfs.ensemble.stack import ACTIVATIONS
from lightning_radfs.errors import InputError


def mlp(widths: Sequence[int], activation: str, last_activation: bool = False) -> nn.Sequential:
    """Linear layers from `widths[0]` to `widths[-1]` numbers, with activations between.

    >>> [type(layer).__name__ for layer in mlp([8, 4, 2], "tanh")]
    ['Linear', 'Tanh', 'Linear']
    """
    if activation.lower() not in ACTIVATIONS:
        raise InputError(f"Unknown activation {activation!r}; use one of {', '.join(ACTIVATIONS)}.")
    if min(widths) < 1:
        raise InputError(f"Every layer needs at least one unit, not {min(widths)}.")
    check_weights(sum(inputs * outputs for inputs, outputs in pairwise(widths)))
    kind = ACTIVATIONS[activation.lower()]
    # These can work in place, and then get their slope from their result.
    options = {"inplace": True} if kind in (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SELU) else {}
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), kind(**options)]
    return nn.Sequential(*(layers if last_activation else layers[:-1]))
