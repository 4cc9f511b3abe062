"""Rank the features of one endpoint by extreme pseudo-sampling, and check the ranking.

References:
    Shemirani R, Wenric S, Kenny E, Ambite JL (2021). EPS: automated feature selection in
    case-control studies using extreme pseudo-sampling. Bioinformatics.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.errors import InputError
from lightning_radfs.ranking import checks, tables
from lightning_radfs.ranking.options import Sampling
from lightning_radfs.ranking.ranker import Ranker
from lightning_radfs.ranking.regression import logistic
from lightning_radfs.ranking.samples import Embedding, Samples
from lightning_radfs.results.ranking import Ranking
from lightning_radfs.stats.linear import design_matrix, unit_residuals


def rank_endpoint(
    embedding: Embedding, study: Any, endpoint: str, sampling: Sampling, seed: int
) -> Ranking:
    """The ranking of one endpoint of a study whose samples are those of `embedding`."""
    generator = torch.Generator().manual_seed(seed)
    labels = embedding.values.new_tensor(study.endpoints[endpoint].to_numpy(np.float32))
    samples, design, noise = _labelled(embedding, study, labels, endpoint, sampling)
    case, top = samples.case, min(sampling.top, max(len(embedding.names) // 5, 1))

    ranker = Ranker(samples, embedding.decode, noise, sampling, generator)
    fit = ranker.fit(samples, generator)
    classifier = logistic(samples.latent, case, sampling.latent, generator)
    parents, codes = ranker.draw(samples, fit.seeds, generator)

    p_signal = checks.p_signal(ranker.path(samples.values), case, samples.groups, design, generator)
    scores, (auc, low, high) = checks.held_out(ranker, samples, top, generator)
    stability = checks.stability(ranker, samples, top, sampling.half_samples, generator)
    # The test is of the default's weights; other settings can miss what those find.
    signal = p_signal <= sampling.alpha and (sampling.is_tested or low > 0.5)

    summary = {"n_cases": int(case.sum()), "n_controls": int((~case).sum())}
    summary |= {"signal": signal, "p_signal": p_signal, "top": top}
    summary |= {"auc": auc, "auc_low": low, "auc_high": high}
    summary |= {
        "case_seeds": int(fit.seeds[case].sum()),
        "control_seeds": int(fit.seeds[~case].sum()),
    }
    summary |= {"penalty": fit.penalty}
    seeds = labels.isnan().logical_not()
    seeds = seeds.masked_scatter(seeds, fit.seeds)
    both = torch.cat([labels, case[parents].float()])
    drawn = None
    if sampling.export:
        drawn = embedding.unscale(ranker.decoded(samples, parents, codes)).cpu().numpy()
        drawn = pd.concat(
            [
                tables.frame(endpoint, case=case[parents]),
                pd.DataFrame(drawn, columns=embedding.names),
            ],
            axis=1,
        )
    terms = ["intercept", *(f"z{n}" for n in range(1, len(classifier)))]
    return Ranking(
        tables.features(
            endpoint, embedding.names, samples, fit.weights, stability=stability, signal=signal
        ),
        pd.DataFrame([{"endpoint": endpoint, **summary}]),
        tables.frame(endpoint, case=case, score=scores).sort_values("score", ignore_index=True),
        tables.plane(endpoint, classifier, embedding.latent, codes, both, seeds),
        pd.DataFrame([classifier.tolist()], [endpoint], terms),
        drawn,
        [tables.verdict(endpoint, summary)],
    )


def _labelled(
    embedding: Embedding, study: Any, labels: Tensor, endpoint: str, sampling: Sampling
) -> tuple[Samples, Tensor, Tensor]:
    known, device = ~labels.isnan(), labels.device
    case = labels[known] == 1
    groups = torch.tensor(getattr(study, "groups", np.arange(len(labels))), device=device)
    covariates = torch.tensor(study.covariates.to_numpy(np.float64), device=device)[known]
    design = design_matrix(covariates, torch.ones_like(case)).float()
    if not unit_residuals(case.float()[None], design).any():
        raise InputError(f"The covariates determine {endpoint!r}, so nothing is left to rank.")

    def adjusted(values: Tensor) -> Tensor:
        return values.addmm_(design[:, 1:], design[:, 1:].T @ values, alpha=-1 / len(values))

    values = embedding.scale(embedding.values[known])
    values = torch.where(values.isnan(), values.nanmean(0).nan_to_num(), values)
    decoded = embedding.decode(embedding.latent[known])
    noise = (values - decoded).var(0) if embedding.noise is None else embedding.noise
    values = adjusted(values)
    centres = values if sampling.residuals else adjusted(decoded)
    return Samples(values, centres, embedding.latent[known], case, groups[known]), design, noise
