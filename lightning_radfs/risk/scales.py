"""Scores for grades, measurements and times: the terms by rank, the weights by their own model."""

from dataclasses import replace

import numpy as np
import torch

from lightning_radfs.data.endpoints import Ranked
from lightning_radfs.results.risk_model import RiskModel
from lightning_radfs.risk.fitting import fit_risk
from lightning_radfs.risk.recipe import Recipe


def fit_scale(
    dosages: np.ndarray, covariates: np.ndarray, endpoint: Ranked, categories: int, recipe: Recipe
) -> RiskModel:
    """Like `fit_risk`, for an endpoint that is known for everyone.

    The search for terms sees the endpoint's residuals as fractions of a case. The endpoint's
    own model then weighs the covariates and the sum of those terms.
    """
    endpoint = replace(endpoint, own=None)
    residual = endpoint.null_model(torch.zeros(len(dosages), 0).double()).residual.numpy()
    residual = residual.clip(*np.quantile(residual, [0.005, 0.995]))
    fraction = (residual - residual.min()) / max(np.ptp(residual), 1e-9)
    model = fit_risk(dosages, covariates, fraction, categories, recipe)
    columns = np.column_stack([covariates, model.genetic(dosages.astype(float))])
    centre = columns.mean(axis=0)
    columns = (columns - centre) * (np.ptp(columns, axis=0) > 1e-9 * np.abs(centre))
    fitted = endpoint.predictor(torch.from_numpy(columns))
    weights = np.linalg.lstsq(columns, fitted - fitted.mean())[0]
    return replace(
        model,
        intercept=float(fitted.mean() - centre @ weights),
        covariate_weights=weights[:-1],
        allele_weights=model.allele_weights * weights[-1],
        itemset_weights=model.itemset_weights * weights[-1],
    )
