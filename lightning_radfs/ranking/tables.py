"""The tables of a `Ranking`."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.ranking.samples import Samples
from lightning_radfs.results.ranking import Ranking
from lightning_radfs.stats.svd import thin_svd


def frame(endpoint: str, **columns: Any) -> pd.DataFrame:
    """An endpoint's rows, from tensors, arrays or lists."""
    plain = {n: c.cpu().numpy() if isinstance(c, Tensor) else c for n, c in columns.items()}
    return pd.DataFrame({"endpoint": endpoint, **plain})


def features(
    endpoint: str, names: np.ndarray, samples: Samples, weights: Tensor, **columns: Any
) -> pd.DataFrame:
    """A row for each feature, best first."""
    values, case = samples.values, samples.case.float()
    contrast = case / case.sum() - (1 - case) / (1 - case).sum()
    table = frame(
        endpoint,
        feature=names,
        rank=weights.abs().argsort(descending=True, stable=True).argsort() + 1,
        weight=weights,
        direction=np.array(["down", "none", "up"])[weights.sign().long().cpu().numpy() + 1],
        difference=(contrast @ values / values.std(0)).nan_to_num(0, 0, 0) * (weights != 0),
        **columns,
    )
    return table.sort_values("rank", ignore_index=True)


def plane(
    endpoint: str, classifier: Tensor, latent: Tensor, drawn: Tensor, labels: Tensor, seeds: Tensor
) -> pd.DataFrame:
    """The codes of samples, then of pseudo-samples, across and along the classifier's boundary.

    `labels` are those of both, and `seeds` is true for the samples that were seeds.
    """
    length = classifier[1:].norm().clamp(min=1e-12)
    across, centred = classifier[1:] / length, latent - latent.mean(0)
    along = thin_svd(centred - torch.outer(centred @ across, across))[1][:1].sum(0)
    points = torch.cat([latent, drawn])
    table = frame(
        endpoint,
        kind=[*np.where(seeds.cpu().numpy(), "seed", "sample"), *["pseudo"] * len(drawn)],
        status=np.array(["control", "case", "unlabelled"])[labels.nan_to_num(2).long().tolist()],
        x=points @ across + classifier[0] / length,
        y=points @ along / along.norm().clamp(min=1e-12),
    )
    # The order of the rows would otherwise be that of the people.
    return table.sort_values("x", ignore_index=True)


def verdict(endpoint: str, summary: dict[str, Any]) -> str:
    """An endpoint's summary in sentences."""
    answer = "the ranking is better than" if summary["signal"] else "NO SIGNAL, no better than"
    return (
        "{endpoint}: {answer} one of shuffled labels (p = {p_signal:.3f}). Held-out AUC of the top "
        "{top}: {auc:.2f} ({auc_low:.2f} to {auc_high:.2f}). Seeds: {case_seeds} of {n_cases} "
        "cases and {control_seeds} of {n_controls} controls."
    ).format(endpoint=endpoint, answer=answer, **summary)


def joined(parts: list[Ranking]) -> Ranking:
    """The rankings of several endpoints as one."""

    def stacked(name: str) -> Any:
        frames = [getattr(part, name) for part in parts]
        return None if frames[0] is None else pd.concat(frames, ignore_index=name != "classifier")

    names = ("table", "summary", "held_out", "latent", "classifier", "pseudo_samples")
    notes = [note for part in parts for note in part.notes]
    return Ranking(**{name: stacked(name) for name in names}, notes=notes)
