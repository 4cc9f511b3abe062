"""A trained model's best estimate of genotypes: gaps filled in, and noise mended."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_radfs.models.architecture import Architecture
from lightning_radfs.stats import dosage_noise as noise
from lightning_radfs.stats.haplotypes.reference import call_likelihood, imputation_r2

WHOLE = 1e-3  # a dosage this near to a whole number is a call
HIDDEN_IN_TURN = 10
MIN_PEOPLE_FOR_LD = 20


@dataclass(frozen=True)
class Completed:
    """`[people, variants]`: `dosages`, the `variance` of the genotypes about them, and which of
    the given dosages were `mended`."""

    dosages: Tensor
    variance: Tensor
    mended: Tensor


class _View:
    """What a model knows of a run of its variants."""

    def __init__(self, model: Architecture, span: slice) -> None:
        self.model, self.span, self.mean = model, span, model.layout.mean[span]
        self.reference = model.reference
        if model.reference is not None and len(self.mean) < len(model.layout.mean):
            self.reference = model.reference.take(np.arange(len(model.layout.mean))[span])

    def chances(self, values: Tensor) -> Tensor:
        """The networks' `[people, variants, categories]`, averaged over the learners."""
        model = self.model
        whole = values.new_full((len(values), len(model.layout.mean)), torch.nan)
        whole[:, self.span] = values

        def of(learner: int) -> Tensor:
            if model.categorical:
                return model.probabilities(whole, learner).mT
            expected = model.decode(model.encode(whole, learner), learner)
            return noise.binomial(expected, model.categories)

        return torch.stack([of(each)[:, self.span] for each in range(model.n_learners)]).mean(0)

    def from_others(self, values: Tensor) -> Tensor:
        """`[variants, people, categories]`, each variant's chances with its own value hidden."""
        chances = values.new_empty(*values.shape, self.model.categories)
        for start in range(min(HIDDEN_IN_TURN, values.shape[1])):
            hidden, part = values.clone(), slice(start, None, HIDDEN_IN_TURN)
            hidden[:, part] = torch.nan
            chances[:, part] = self.chances(hidden)[:, part]
        return chances.transpose(0, 1)


@torch.no_grad()
def complete(model: Architecture, values: Any, span: slice | None = None) -> Completed:
    """Fill in what is NaN. A given value changes only if its noise is shown to be independent.

    The estimates come from the model's reference panel or, if it has none, from its networks.
    With a `span`, the values are of that run of its variants alone.
    """
    values = model.checked(values) if span is None else torch.as_tensor(values)
    view = _View(model, span or slice(None))
    values, top = values.to(view.mean), model.categories - 1
    typed = (~values.isnan()).any(0).nonzero()[:, 0]
    given = values[:, typed].T
    mended = _mendable(view, values, typed, given, top)
    likelihood, noisy = call_likelihood(given, top + 1), mended.any(1)
    if mending := bool(noisy.any()):
        expected = view.mean[typed[noisy]]
        fitted, shares = noise.noise_likelihood(given[noisy], expected, top + 1)
        likelihood[noisy] = fitted.where(mended[noisy, :, None], likelihood[noisy])
    if view.reference is not None and len(typed):
        found = view.reference.impute(typed.cpu().numpy(), likelihood, mended | given.isnan())
        mean, variance = found.mean.T, found.variance.T
        others = normalize(found.chances / likelihood, 1, 2)[noisy]
    else:
        mean, variance = _moments(view.chances(values))
        others = view.from_others(values)[typed[noisy]] if mending else likelihood
    kept, changed = ~values.isnan(), torch.zeros_like(values, dtype=torch.bool)
    if mending:
        estimates = _moments(noise.posterior(likelihood[noisy], others, shares))
        mean[:, typed[noisy]], variance[:, typed[noisy]] = (part.T for part in estimates)
        changed[:, typed] = mended.T
    kept &= ~changed
    doubt = (values - values.round()).abs()
    return Completed(values.where(kept, mean), (doubt - doubt**2).where(kept, variance), changed)


def predicted(model: Architecture, values: Tensor) -> dict[str, Tensor]:
    """`denoised` and the mean error, `anomaly`, over all learners; the first one's `latent`.

    For genotypes there are also the `variance` and `mended` of `Completed`, and `r2`, a single row
    with each variant's quality among these people.
    """
    values = read = model.checked(values).to(model.layout.mean)
    learners = range(model.n_learners)
    if model.categories:
        found = complete(model, values)
        r2 = imputation_r2(found.dosages, found.variance, model.layout.mean)
        outputs = {"denoised": found.dosages, "variance": found.variance, "mended": found.mended}
        outputs["r2"] = r2[None]
        if model.reference is not None:
            # The networks have never seen an input as sparse as an array.
            read = values.where(~values.isnan().all(0), found.dosages)
    else:
        outputs = {"denoised": torch.stack([model(values, each) for each in learners]).mean(0)}
    errors = [model.anomaly(read, each).add(values, alpha=0).nanmean(1) for each in learners]
    return outputs | {"latent": model.encode(read), "anomaly": torch.stack(errors).mean(0)}


def _mendable(view: _View, values: Tensor, typed: Tensor, given: Tensor, top: int) -> Tensor:
    """`[typed, people]`. A variant or person with only whole calls has no noise to mend."""
    fractional = (given - given.round()).abs() > WHOLE
    rows = fractional.any(1)
    variants, reference = typed[rows], view.reference

    @cache
    def reconstruction() -> Tensor:
        return _moments(view.chances(values))[0].T

    def linkage(some: Tensor) -> Tensor:
        index = variants[some]
        return reconstruction()[index] if reference is None else reference.units(index)

    can_tell = len(variants) > 1 and (reference is not None or len(values) >= MIN_PEOPLE_FOR_LD)
    if not (can_tell and noise.independent_noise(given[rows], linkage, top)):
        return torch.zeros_like(fractional)
    # Noise that is cut off gives exactly 0 or the top, but never a whole number between them.
    cut_off = (given <= WHOLE) | (given >= top - WHOLE)
    return fractional | (cut_off & rows[:, None] & fractional.any(0))


def _moments(chances: Tensor) -> tuple[Tensor, Tensor]:
    copies = torch.arange(chances.shape[-1]).to(chances)
    mean = chances @ copies
    return mean, (chances @ copies**2 - mean**2).clamp(min=0)
