"""One endpoint's ranking: from a trained model to the tables of a `Ranking`."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.ranking import checks
from lightning_radfs.ranking.ranker import Fit, Ranker, Recipe, Samples
from lightning_radfs.ranking.regression import logistic
from lightning_radfs.results.ranking import Ranking
from lightning_radfs.stats.null import design_matrix
from lightning_radfs.stats.panel import unit_residuals
from lightning_radfs.stats.svd import thin_svd


class EndpointRanking:
    """The samples that have a label for one endpoint, on the model's scale.

    Args:
        model: Trained without labels.
        values: `[samples, features]` of everyone, as the DataModule gives them.
        study: Its `endpoints`, `covariates` and, if it has them, `groups` follow `values`.
    """

    def __init__(
        self, model: Autoencoder, values: Tensor, study: Any, endpoint: str, recipe: Recipe
    ) -> None:
        self.model, self.endpoint, device = model, endpoint, values.device
        self.generator = torch.Generator().manual_seed(model.job.seed)
        self.labels = torch.tensor(study.endpoints[endpoint].to_numpy(np.float32), device=device)
        self.known = known = ~self.labels.isnan()
        self.latent, case = model.encode(values), self.labels[known] == 1
        groups = torch.tensor(getattr(study, "groups", np.arange(len(values))), device=device)
        covariates = torch.tensor(study.covariates.to_numpy(np.float64), device=device)[known]
        self.design = design_matrix(covariates, torch.ones_like(case)).float()
        if not unit_residuals(case.float()[None], self.design).any():
            raise InputError(f"The covariates determine {endpoint!r}, so nothing is left to rank.")

        values = self._scaled(values[known])
        values = torch.where(values.isnan(), values.nanmean(0).nan_to_num(), values)
        decoded = self._decode(self.latent[known])
        noise = getattr(model, "noise_variance", lambda: None)()
        noise = (values - decoded).var(0) if noise is None else noise
        values = self._adjusted(values)
        centres = values if recipe.residuals else self._adjusted(decoded)
        self.samples = Samples(values, centres, self.latent[known], case, groups[known])
        self.ranker = Ranker(self.samples, self._decode, noise, recipe, self.generator)

    def _scaled(self, values: Tensor) -> Tensor:
        layout = self.model.layout
        return (self.model.transform(values) - layout.centre).div_(layout.scale)

    def _decode(self, codes: Tensor) -> Tensor:
        return self._scaled(self.model.decode(codes))

    def _adjusted(self, values: Tensor) -> Tensor:
        covariates = self.design[:, 1:]
        return values.addmm_(covariates, covariates.T @ values, alpha=-1 / len(values))

    def ranking(self, top: int, half_samples: int, alpha: float, export: bool) -> Ranking:
        """Rank the features, and check the ranking."""
        ranker, samples, generator = self.ranker, self.samples, self.generator
        case, top = samples.case, min(top, max(samples.values.shape[1] // 5, 1))
        fit = ranker.fit(samples, generator)
        classifier = logistic(samples.latent, case, ranker.recipe.latent, generator)
        parents, codes = ranker.draw(samples, fit.seeds, generator)
        p_signal = checks.p_signal(
            ranker.path(samples.values), case, samples.groups, self.design, generator
        )
        scores, (auc, low, high) = checks.held_out(ranker, samples, top, generator)
        summary = {
            "n_cases": int(case.sum()),
            "n_controls": int((~case).sum()),
            # The test is of the default's weights; other settings can miss what those find.
            "signal": p_signal <= alpha and (ranker.recipe.is_tested or low > 0.5),
            "p_signal": p_signal,
            "top": top,
            "auc": auc,
            "auc_low": low,
            "auc_high": high,
            "case_seeds": int(fit.seeds[case].sum()),
            "control_seeds": int(fit.seeds[~case].sum()),
            "penalty": fit.penalty,
        }
        stability = checks.stability(ranker, samples, top, half_samples, generator)
        names = ["intercept", *(f"z{n}" for n in range(1, len(classifier)))]
        return Ranking(
            table=self._table(fit, stability).assign(signal=summary["signal"]),
            summary=self._frame(**{name: [value] for name, value in summary.items()}),
            held_out=self._frame(case=case, score=scores).sort_values("score", ignore_index=True),
            latent=self._plane(classifier, fit.seeds, parents, codes),
            classifier=pd.DataFrame([classifier.tolist()], [self.endpoint], names),
            pseudo_samples=self._pseudo_samples(parents, codes) if export else None,
            notes=[_verdict(self.endpoint, summary)],
        )

    def _frame(self, **columns: Any) -> pd.DataFrame:
        plain = {n: c.cpu().numpy() if isinstance(c, Tensor) else c for n, c in columns.items()}
        return pd.DataFrame({"endpoint": self.endpoint, **plain})

    def _table(self, fit: Fit, stability: Tensor) -> pd.DataFrame:
        values, case = self.samples.values, self.samples.case.float()
        contrast = case / case.sum() - (1 - case) / (1 - case).sum()
        difference = (contrast @ values / values.std(0)).nan_to_num(0, 0, 0) * (fit.weights != 0)
        order = fit.weights.abs().argsort(descending=True, stable=True)
        weights = fit.weights[order].cpu().numpy()
        return self._frame(
            feature=np.array(self.model.layout.features["name"], object)[order.cpu().numpy()],
            rank=np.arange(1, len(order) + 1),
            weight=weights,
            direction=np.select([weights > 0, weights < 0], ["up", "down"], "none"),
            difference=difference[order],
            stability=stability[order],
        )

    def _plane(
        self, classifier: Tensor, seeds: Tensor, parents: Tensor, codes: Tensor
    ) -> pd.DataFrame:
        length = classifier[1:].norm().clamp(min=1e-12)
        across, centred = classifier[1:] / length, self.latent - self.latent.mean(0)
        along = thin_svd(centred - torch.outer(centred @ across, across))[1][:1].sum(0)
        along = along / along.norm().clamp(min=1e-12)
        points = torch.cat([self.latent, codes])
        labels = torch.cat([self.labels.nan_to_num(2), self.samples.case[parents].float()])
        kinds = torch.full_like(labels, 2)
        kinds[: len(self.known)] = torch.zeros_like(self.known).masked_scatter(self.known, seeds)
        plane = self._frame(
            kind=np.array(["sample", "seed", "pseudo"])[kinds.long().cpu().numpy()],
            status=np.array(["control", "case", "unlabelled"])[labels.long().cpu().numpy()],
            x=points @ across + classifier[0] / length,
            y=points @ along,
        )
        # The order of the rows would otherwise be that of the people.
        return plane.sort_values("x", ignore_index=True)

    def _pseudo_samples(self, parents: Tensor, codes: Tensor) -> pd.DataFrame:
        model, layout = self.model, self.model.layout
        drawn = self.ranker.decoded(self.samples, parents, codes) * layout.scale + layout.centre
        if getattr(model, "counts", False):
            drawn = drawn.expm1().clamp(min=0)
        if model.categories:
            drawn = drawn.clamp(0, model.categories - 1)
        features = pd.DataFrame(drawn.cpu().numpy(), columns=layout.features["name"])
        return pd.concat([self._frame(case=self.samples.case[parents]), features], axis=1)


def _verdict(endpoint: str, summary: dict[str, Any]) -> str:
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
