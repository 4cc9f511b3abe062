"""Rank the features of one endpoint by extreme pseudo-sampling, test each, and check the whole.

References:
    Shemirani R, Wenric S, Kenny E, Ambite JL (2021). EPS: automated feature selection in
    case-control studies using extreme pseudo-sampling. Bioinformatics.
"""

import numpy as np
import torch

from lightning_radfs.data.expression_study import ExpressionStudy
from lightning_radfs.data.study import Study
from lightning_radfs.ranking import checks, tables
from lightning_radfs.ranking.contrast import Contrast
from lightning_radfs.ranking.labelled import compare
from lightning_radfs.ranking.options import Sampling
from lightning_radfs.ranking.ranker import Ranker
from lightning_radfs.ranking.regression import logistic
from lightning_radfs.ranking.samples import Embedding
from lightning_radfs.ranking.significance import significance
from lightning_radfs.results.ranking import Ranking


def rank_endpoint(
    embedding: Embedding,
    study: ExpressionStudy | Study,
    endpoint: str,
    sampling: Sampling,
    seed: int,
) -> Ranking:
    """The ranking of one endpoint of a study whose samples are those of `embedding`."""
    random, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    comparison = compare(embedding, study, endpoint, sampling.residuals, random)
    samples, top = comparison.samples, min(sampling.top, max(len(embedding.names) // 5, 1))

    ranker = Ranker(samples, embedding.decode, comparison.noise, sampling, generator)
    fit = ranker.fit(samples)
    classifier = logistic(samples.latent, samples.case, sampling.latent, generator)
    parents, codes = ranker.draw(samples, fit.seeds)
    drawn = embedding.unscale(ranker.decoded(samples, parents, codes)) if sampling.export else None

    tests = significance(Contrast(comparison, embedding.unit))
    p_signal = checks.p_signal(ranker, comparison, random)
    scores = checks.held_out(ranker, samples, top, random)
    stability = checks.stability(ranker, samples, top, random)

    summary = tables.summary(samples.case, fit, tests, p_signal, scores, top, sampling)
    features = tables.features(
        embedding.names, samples, fit.weights, stability, tests, sampling.alpha
    )
    labels, drawn_case = study.endpoints[endpoint].to_numpy(), samples.case[parents]
    return tables.of_endpoint(
        endpoint,
        table=features.assign(signal=summary.signal[0]),
        summary=summary,
        held_out=tables.held_out(samples.case, scores),
        latent=tables.plane(classifier, embedding.latent, labels, fit.seeds, codes, drawn_case),
        classifier=tables.classifier(classifier),
        pseudo_samples=tables.pseudo_samples(embedding.names, drawn, drawn_case),
        notes=comparison.notes,
    )
