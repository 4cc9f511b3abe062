"""What a genotype model gains on people whom it has not seen."""

import numpy as np
import pandas as pd

from lightning_radfs.models.base import Autoencoder

NOISE_SD, MASKED, COMMON = 0.45, 0.1, 0.05


def best_calls(model: Autoencoder, dosages: np.ndarray) -> np.ndarray:
    """The likeliest genotypes `[people, variants]`."""
    if not model.categorical:
        return model(dosages).round().clamp(0, model.categories - 1).cpu().numpy()
    return model.probabilities(dosages).argmax(1).cpu().numpy()


def denoising(
    model: Autoencoder, truth: np.ndarray, trained_on: np.ndarray, seed: int
) -> pd.DataFrame:
    """Genotype errors of the model and of the plain remedy, from calls `[people, variants]`."""
    random, top = np.random.default_rng(seed), model.categories - 1
    truth, known = truth.round(), ~np.isnan(truth)
    frequency = model.layout.mean.cpu().numpy() / top
    common = known & (np.minimum(frequency, 1 - frequency) >= COMMON)
    commonest = np.argmax([(trained_on.round() == c).sum(axis=0) for c in range(top + 1)], axis=0)
    noisy = (truth + random.normal(0, NOISE_SD, truth.shape)).clip(0, top)
    hidden = known & (random.random(truth.shape) < MASKED)
    tasks = {
        f"noise of SD {NOISE_SD}, common variants; against rounding": (
            noisy,
            noisy.round(),
            common,
        ),
        f"{MASKED:.0%} of calls masked; against the commonest genotype": (
            np.where(hidden, np.nan, truth),
            commonest,
            hidden,
        ),
    }
    return error_table(
        {
            name: ((plain != truth)[scored], (best_calls(model, given) != truth)[scored])
            for name, (given, plain, scored) in tasks.items()
            if scored.any()
        }
    )


def error_table(wrong: dict[str, tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """From each task's wrong calls without and with the model."""
    rates = [(100 * plain.mean(), 100 * ours.mean()) for plain, ours in wrong.values()]
    table = pd.DataFrame(rates, list(wrong), ["errors without, %", "errors with, %"])
    return table.assign(ratio=table.iloc[:, 0] / table.iloc[:, 1])


def hidden_call_loss(model: Autoencoder, truth: np.ndarray) -> float:
    """Cross-entropy for a person, in nats, with each tenth of the variants hidden in turn."""
    total = 0.0
    for tenth in range(10):
        given = truth.copy()
        given[:, tenth::10] = np.nan
        chances = model.probabilities(given).cpu().numpy()[..., tenth::10]
        right = np.take_along_axis(chances, truth[:, None, tenth::10].astype(int), 1)
        total -= np.log(right.clip(1e-9)).sum()
    return float(total / len(truth))


def markdown(table: pd.DataFrame, digits: int = 2) -> str:
    """A table of numbers with named rows."""
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1)]
    rows += [[name, *(f"{v:.{digits}f}" for v in row)] for name, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
