"""What a genotype model gains on people whom it has not seen."""

import numpy as np
import pandas as pd

from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.completion import complete
from lightning_radfs.stats.dosage_noise import binomial

NOISE_SD, MASKED, COMMON, TYPED = 0.45, 0.1, 0.05, 0.06


def best_calls(model: Autoencoder, dosages: np.ndarray, span: slice) -> np.ndarray:
    """The model's dosages `[people, variants]` of a run of its variants, rounded."""
    return complete(model, dosages, span).dosages.round().cpu().numpy()


def denoising(
    model: Autoencoder, truth: np.ndarray, seed: int, span: slice = slice(None)
) -> pd.DataFrame:
    """Genotype errors of the model and of the plain remedy, from calls `[people, variants]`."""
    random, top = np.random.default_rng(seed), model.categories - 1
    truth, known, mean = truth.round(), ~np.isnan(truth), model.layout.mean[span].cpu()
    common = (0.5 - (mean / top - 0.5).abs() >= COMMON).numpy()
    commonest = binomial(mean, top + 1).argmax(1).numpy()
    noisy = (truth + random.normal(0, NOISE_SD, truth.shape)).clip(0, top)
    hidden = known & (random.random(truth.shape) < MASKED)
    tasks = {
        f"noise of SD {NOISE_SD}, common variants; against rounding": (
            noisy,
            noisy.round(),
            known & common,
        ),
        f"{MASKED:.0%} of calls masked; against the commonest genotype": (
            np.where(hidden, np.nan, truth),
            commonest,
            hidden,
        ),
    }
    typed = np.zeros_like(common)
    typed[random.permutation(np.flatnonzero(common))[: round(TYPED * len(common))]] = True
    if model.reference is not None and typed.any():
        name = (
            f"the rest imputed from {typed.mean():.0%} of variants; against the commonest genotype"
        )
        tasks[name] = np.where(typed, truth, np.nan), commonest, known & ~typed
    return error_table(
        {
            name: ((plain != truth)[scored], (best_calls(model, given, span) != truth)[scored])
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
