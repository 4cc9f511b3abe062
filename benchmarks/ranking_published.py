"""Extreme pseudo-sampling as Shemirani 2021 describes it, in a plain PyTorch loop.

The settings are the defaults of the authors' package.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

LAYERS, BATCH, RATE = (250, 120, 60, 30), 100, 1e-4
VAE_EPOCHS, REGRESSION_EPOCHS, DRAWS, VARIANCE = 50, 500, 200, 0.2


def published(values: np.ndarray, labels: np.ndarray, seed: int = 0) -> np.ndarray:
    """A weight for each column of `values`."""
    torch.manual_seed(seed)
    x, y = torch.tensor(values, dtype=torch.float32), torch.tensor(labels, dtype=torch.float32)
    x = (x - x.amin(0)) / (x.amax(0) - x.amin(0)).clamp(min=1e-9)
    encoder = _network([x.shape[1], *LAYERS[:-1], 2 * LAYERS[-1]])
    decoder = _network([*reversed(LAYERS), x.shape[1]])
    optimizer = torch.optim.RMSprop([*encoder.parameters(), *decoder.parameters()], RATE)
    for _ in range(VAE_EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH):
            mean, log_variance = encoder(x[batch]).chunk(2, 1)
            logits = decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
            loss = binary_cross_entropy_with_logits(logits, x[batch], reduction="sum")
            loss = loss + (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
            _step(optimizer, loss / len(batch))

    latent = encoder(x).chunk(2, 1)[0].detach()
    scores = latent @ _regress(latent, y)
    seeds = torch.stack(
        [latent[y == 1][scores[y == 1].argmax()], latent[y == 0][scores[y == 0].argmin()]]
    )
    codes = seeds.repeat_interleave(DRAWS, 0)
    drawn = decoder(codes + torch.randn_like(codes) * VARIANCE**0.5).sigmoid().detach()
    return _regress(drawn, torch.tensor([1.0, 0.0]).repeat_interleave(DRAWS)).numpy()


def _network(widths: list[int]) -> nn.Sequential:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.LeakyReLU())]
    return nn.Sequential(*layers[:-1])


def _regress(x: Tensor, y: Tensor) -> Tensor:
    model = nn.Linear(x.shape[1], 1)
    optimizer = torch.optim.Adam(model.parameters(), RATE)
    for _ in range(REGRESSION_EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH):
            _step(optimizer, binary_cross_entropy_with_logits(model(x[batch])[:, 0], y[batch]))
    return model.weight.detach()[0]


def _step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
