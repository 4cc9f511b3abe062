"""The tables of a `Ranking`, whose columns it describes."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.ranking.checks import HeldOutScores
from lightning_radfs.ranking.options import Sampling
from lightning_radfs.ranking.ranker import Weighting
from lightning_radfs.ranking.samples import Samples
from lightning_radfs.ranking.significance import Significance
from lightning_radfs.results.ranking import Ranking
from lightning_radfs.stats.svd import thin_svd


def _frame(**columns: Any) -> pd.DataFrame:
    return pd.DataFrame(
        {n: c.cpu().numpy() if isinstance(c, Tensor) else c for n, c in columns.items()}
    )


def features(
    names: np.ndarray,
    samples: Samples,
    weights: Tensor,
    stability: Tensor,
    tests: Significance,
    alpha: float,
) -> pd.DataFrame:
    values, case = samples.values, samples.case.float()
    contrast = case / case.sum() - (1 - case) / (1 - case).sum()
    table = _frame(
        feature=names,
        rank=weights.abs().argsort(descending=True, stable=True).argsort() + 1,
        weight=weights,
        direction=np.array(["down", "none", "up"])[weights.sign().long().cpu().numpy() + 1],
        difference=(contrast @ values / values.std(0)).nan_to_num(0, 0, 0) * (weights != 0),
        stability=stability,
        effect=tests.effect,
        p_value=tests.p_value,
        q_value=tests.q_value,
        selected=tests.q_value <= alpha,
        q_plain=tests.q_plain,
    )
    return table.sort_values("rank", ignore_index=True)


def summary(
    case: Tensor,
    fit: Weighting,
    tests: Significance,
    p_signal: float,
    scores: HeldOutScores,
    top: int,
    sampling: Sampling,
) -> pd.DataFrame:
    return _frame(
        n_cases=[int(case.sum())],
        n_controls=int((~case).sum()),
        # The test is of the default's weights; other settings can miss what those find.
        signal=p_signal <= sampling.alpha and (sampling.is_tested or scores.low > 0.5),
        p_signal=p_signal,
        top=top,
        auc=scores.auc,
        auc_low=scores.low,
        auc_high=scores.high,
        case_seeds=int(fit.seeds[case].sum()),
        control_seeds=int(fit.seeds[~case].sum()),
        penalty=fit.penalty,
        alpha=sampling.alpha,
        n_selected=(tests.q_value <= sampling.alpha).sum(),
        hidden_factors=tests.adjusted,
    )


def held_out(case: Tensor, scores: HeldOutScores) -> pd.DataFrame:
    table = _frame(case=case, score=scores.scores, peers=scores.peers)
    return table.sort_values("score", ignore_index=True)


def plane(
    classifier: Tensor,
    latent: Tensor,
    labels: np.ndarray,
    seeds: Tensor,
    drawn: Tensor,
    case: Tensor,
) -> pd.DataFrame:
    """The codes of all samples and of the `drawn` ones, across and along the boundary."""
    length = classifier[1:].norm().clamp(min=1e-12)
    across, centred = classifier[1:] / length, latent - latent.mean(0)
    along = thin_svd(centred - torch.outer(centred @ across, across))[1][:1].sum(0)
    points = torch.cat([latent, drawn])
    kind = np.repeat(["sample", "pseudo"], [len(latent), len(drawn)])
    kind[np.flatnonzero(~np.isnan(labels))[seeds.cpu().numpy()]] = "seed"
    status = np.r_[np.nan_to_num(labels, nan=2), case.cpu().numpy()].astype(int)
    table = _frame(
        kind=kind,
        status=np.array(["control", "case", "unlabelled"])[status],
        x=points @ across + classifier[0] / length,
        y=points @ along / along.norm().clamp(min=1e-12),
    )
    # The order of the rows would otherwise be that of the people.
    return table.sort_values("x", ignore_index=True)


def classifier(fit: Tensor) -> pd.DataFrame:
    return pd.DataFrame(
        [fit.tolist()], columns=["intercept", *(f"z{n}" for n in range(1, len(fit)))]
    )


def pseudo_samples(names: np.ndarray, drawn: Tensor | None, case: Tensor) -> pd.DataFrame | None:
    if drawn is None:
        return None
    return pd.concat([_frame(case=case), pd.DataFrame(drawn.cpu().numpy(), columns=names)], axis=1)


def of_endpoint(endpoint: str, classifier: pd.DataFrame, notes: list[str], **parts: Any) -> Ranking:
    """The tables under their endpoint's name, and its summary in sentences."""
    for table in parts.values():
        if table is not None:
            table.insert(0, "endpoint", endpoint, allow_duplicates=True)
    row = parts["summary"].iloc[0]
    answer = "the ranking is better than" if row.signal else "NO SIGNAL, no better than"
    verdict = (
        "{endpoint}: {answer} one of shuffled labels (p = {p_signal:.3f}). Held-out AUC of the top "
        "{top}: {auc:.2f} ({auc_low:.2f} to {auc_high:.2f}). Seeds: {case_seeds} of {n_cases} "
        "cases and {control_seeds} of {n_controls} controls."
    ).format(answer=answer, **row)
    return Ranking(**parts, classifier=classifier.set_axis([endpoint]), notes=[verdict, *notes])


def joined(parts: list[Ranking]) -> Ranking:
    """The rankings of several endpoints as one."""

    def stacked(name: str) -> Any:
        frames = [getattr(part, name) for part in parts]
        return None if frames[0] is None else pd.concat(frames, ignore_index=name != "classifier")

    names = ("table", "summary", "held_out", "latent", "classifier", "pseudo_samples")
    notes = [note for part in parts for note in part.notes]
    return Ranking(**{name: stacked(name) for name in names}, notes=notes)
