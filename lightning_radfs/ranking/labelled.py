"""From a study and its embedding to the samples that one endpoint compares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri
from torch import Tensor

from lightning_radfs.data.expression_study import ExpressionStudy
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.ranking.blocks import BINS, stratify
from lightning_radfs.ranking.counts import at_matched_depth, at_one_level
from lightning_radfs.ranking.pseudo_samples import decoded_spread
from lightning_radfs.ranking.repeats import with_repeats
from lightning_radfs.ranking.samples import Embedding, Samples
from lightning_radfs.stats.linear import design_matrix

MIN_PATIENTS = 5
MAX_UNLABELLED = 1_000
# What a pretrained decoder knows counts as this many samples.
PRETRAINED_SAMPLES = 100


@dataclass(frozen=True)
class Comparison:
    """The cases and controls of one endpoint, made comparable.

    Attributes:
        samples: The labelled ones.
        background: `[rows, features]` of variation without labels, on the model's scale:
            unlabelled samples, and the directions of a pretrained decoder.
        observed: `[samples, features]`, False where a labelled sample's value was filled in.
        noise: The variance of each feature that the decoder leaves.
        thinned: Whether reads or samples were left out that the model was trained on.
        notes: What was done, in sentences.
    """

    samples: Samples
    background: Tensor
    observed: Tensor
    noise: Tensor
    thinned: bool
    notes: list[str]

    def shrinkage(self, weights: Tensor) -> Tensor:
        """`[..., features]`: what a z of `[..., samples]` weights must be multiplied by.

        Filled values have no noise, so they hide that of the observed ones on the other side.
        """
        if self.observed.all():
            return weights.new_ones(*weights.shape[:-1], 1)
        observed, squares = self.observed.to(weights), weights.square()
        share = observed.mean(0) * squares.sum(-1, keepdim=True) / (squares @ observed)
        return share.nan_to_num(0, 0).clamp(max=1).sqrt()


def compare(
    embedding: Embedding,
    study: ExpressionStudy | Study,
    endpoint: str,
    residuals: bool,
    random: np.random.Generator,
) -> Comparison:
    """Find the patients and strata, even out depth, fill in values and remove the covariates."""
    known = study.endpoints[endpoint].notna().to_numpy()
    case, rows = study.endpoints[endpoint].to_numpy()[known] == 1, np.flatnonzero(known)
    raw, latent = embedding.values[rows], embedding.latent[rows]
    scales = study.covariates[known].loc[:, lambda table: table.nunique() > BINS]
    exact = _basis(study.covariates[known], scales)
    basis, decoded = raw.new_tensor(exact), embedding.decode(latent)
    values = _adjusted(_filled(embedding.scale(raw), decoded, basis), basis)

    declared, notes = patients_of(study)[known], []
    patient = with_repeats(values, declared)
    require_patients(endpoint, case, patient, ", counting very similar samples as one")
    if len(set(patient)) < len(set(declared)):
        notes.append(
            f"{endpoint}: some samples are too alike to be independent, so the {len(rows):,} "
            f"samples count as {len(set(patient)):,} patients. If you know which, give group."
        )
    blocks = stratify(case, patient, study.factors[known], scales, exact)
    if np.allclose(blocks.contrast, exact @ (blocks.contrast @ exact), atol=1e-4):
        raise InputError(f"The covariates determine {endpoint!r}, so nothing is left to rank.")

    lost = 0.0
    if isinstance(study, ExpressionStudy) and study.depth is not None:
        raw, lost = at_matched_depth(raw, study.depth[known], blocks, random)
        raw = at_one_level(raw, blocks, exact)
        values = _adjusted(_filled(embedding.scale(raw), decoded, basis), basis)
    if lost:
        notes.append(
            f"{endpoint}: {lost:.1%} of the reads were left out at random, so that cases and "
            "controls have the same depths."
        )

    decoded = _adjusted(decoded, basis)
    noise = (values - decoded).var(0) if embedding.noise is None else embedding.noise
    samples = Samples(values, values if residuals else decoded, latent, basis, blocks)
    background = _background(embedding, known, noise, random)
    return Comparison(samples, background, ~raw.isnan(), noise, lost > 0, notes)


def patients_of(study: ExpressionStudy | Study) -> np.ndarray:
    """A number for each sample, which the samples of a patient or a family share."""
    return study.groups if isinstance(study, ExpressionStudy) else study.families


def require_patients(endpoint: str, case: np.ndarray, patient: np.ndarray, how: str = "") -> None:
    """Refuse an endpoint with too few patients on either side."""
    if (fewest := min(len(set(patient[side])) for side in (case, ~case))) < MIN_PATIENTS:
        raise InputError(
            f"The cases or the controls of {endpoint!r} are from {fewest} patients{how}; "
            f"each side needs {MIN_PATIENTS}."
        )


def _basis(covariates: pd.DataFrame, scales: pd.DataFrame) -> np.ndarray:
    """A scale that is skewed or holds an outlier also enters by its normal scores."""
    scores = ((scales.rank() - 0.5) / len(scales)).map(ndtri)
    columns = torch.tensor(
        np.c_[covariates, scores.loc[:, scores.corrwith(scales) < 0.95]].astype(float)
    )
    everyone = torch.ones(len(columns), dtype=torch.bool)
    return design_matrix(columns, everyone).numpy() / len(columns) ** 0.5


def _background(
    embedding: Embedding, known: np.ndarray, noise: Tensor, random: np.random.Generator
) -> Tensor:
    rows = random.permutation(np.flatnonzero(~known))[:MAX_UNLABELLED]
    values = embedding.scale(embedding.values[rows])
    if values.isnan().any():
        values = values.where(~values.isnan(), embedding.decode(embedding.latent[rows]))
    values = values - values.mean(0)
    if not embedding.pretrained:
        return values  # The decoder knows nothing that these samples do not hold.
    spread = decoded_spread(embedding.latent, embedding.decode, "normal", 1.0, torch.Generator())
    # The test takes every row to hold as much noise as a real sample.
    errors = spread.new_tensor(random.normal(size=spread.shape)) * noise.sqrt()
    return torch.cat([values, spread * PRETRAINED_SAMPLES**0.5 + errors])


def _adjusted(values: Tensor, basis: Tensor) -> Tensor:
    return values.addmm(basis[:, 1:], basis[:, 1:].T @ values, alpha=-1)


def _filled(values: Tensor, decoded: Tensor, basis: Tensor) -> Tensor:
    """A missing value is the decoder's, moved by the covariates' fit to the observed errors."""
    missing = values.isnan()
    if not missing.any():
        return values
    errors = values - decoded
    errors = errors.where(~missing, errors.nanmean(0).nan_to_num())
    for _ in range(5):
        errors = errors.where(~missing, basis @ (basis.T @ errors))
    return values.where(~missing, decoded + errors)
