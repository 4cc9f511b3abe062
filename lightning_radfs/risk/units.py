"""Whether a new cohort's covariates are in the units that a score was trained on."""

import numpy as np

from lightning_radfs.errors import InputError
from lightning_radfs.results.risk import Score

MAX_SHIFT, MAX_RATIO, FEWEST_PEOPLE, MAX_LOG_ODDS = 4, 8, 20, 7


def check_units(score: Score, design: np.ndarray) -> None:
    """Refuse covariates `[people, columns]` that lie far from those of the training cohort."""
    design = design[~np.isnan(design).any(axis=1)]
    if not design.size:
        return
    medians, many = np.median(design, axis=0), len(design) >= FEWEST_PEOPLE
    for name, median, spread in zip(score.covariates, medians, design.std(axis=0), strict=True):
        mean, sd = score.scales.get(name, (0, 0))
        shifted = abs(median - mean) > MAX_SHIFT * sd * (1 if many else 2)
        # A skewed covariate in larger units shrinks towards zero, which is not far from its mean.
        shrunk = many and 0 < spread < sd / MAX_RATIO and abs(median) < abs(mean) / MAX_RATIO
        if sd and (shifted or shrunk):
            raise _refusal(name, median, f"it was {mean:.4g} ± {sd:.3g} in the training cohort")
    terms = {f"{name}={word}" for name, words in score.levels.items() for word in words}
    numeric = [name not in terms for name in score.covariates]
    if not score.scales and any(numeric):
        # A file without scales still shows other units, by an absurd risk for the typical person.
        nobody = np.full((1, len(score.variants)), np.nan)
        typical = score.model.log_odds(nobody, medians[None])[0]
        if abs(typical - np.log(score.n_cases / score.n_controls)) > MAX_LOG_ODDS:
            at = np.argmax(np.abs(medians * score.model.covariate_weights) * numeric)
            others = ", or another covariate," * (sum(numeric) > 1)
            why = f"that value{others} gives nearly everyone a risk of {int(typical > 0)}"
            raise _refusal(score.covariates[at], medians[at], why)


def _refusal(name: str, median: float, why: str) -> InputError:
    return InputError(
        f"Covariate {name!r} has a median of {median:.4g}, but {why}. Give it in the units of the "
        "training cohort, or leave out --phenotypes for the genetic score alone."
    )
