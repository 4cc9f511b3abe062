"""Each feature's difference between cases and controls, less what other features predict of it.

The residuals within the two classes hold no effect of the labels. A ridge regression fitted to
them predicts each feature from a set of control features, and so stands in for hidden factors
such as batches and cell types. It is then applied to the differences between the classes. The
error of that prediction is known from predicting each sample in turn.

References:
    Gagnon-Bartsch JA, Speed TP (2012). Using control genes to correct for unwanted variation in
    microarray data. Biostatistics 13, 539-552.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor
from torch.nn.functional import pad

from lightning_radfs.ranking.labelled import Comparison
from lightning_radfs.ranking.moderation import moderate
from lightning_radfs.stats.svd import thin_svd

# In units of the eigenvalue of pure noise.
PENALTIES = (1 / 16, 1 / 4, 1, 4, 16)


@dataclass(frozen=True)
class Differences:
    """One test of every feature.

    Attributes:
        effect: Cases less controls.
        z: The normal deviate with the p-value and sign of that effect.
        noise: The SD that the control features leave unexplained.
        cost: How many times the variance of an effect has grown because the hidden factors are
            related to the labels.
    """

    effect: np.ndarray
    z: np.ndarray
    noise: Tensor
    cost: float


class Contrast:
    """The differences between the classes, and the residuals within them.

    The background only teaches how features predict each other. `unit` multiplies the features.
    """

    def __init__(self, comparison: Comparison, unit: Tensor) -> None:
        samples, basis = comparison.samples, comparison.samples.basis.double()
        # Rounding is all that is left of a feature that is constant, or that covariates determine.
        unit = unit * (samples.values.std(0) > 1e-4 * samples.values.abs().amax(0).clamp(min=1))
        values, background = samples.values.double() * unit, comparison.background.double() * unit
        values -= values.mean(0)
        self.blocks = blocks = samples.blocks
        labels = values.new_tensor(np.c_[blocks.contrast, blocks.case])
        labels = labels - basis @ (basis.T @ labels)
        weights = labels[:, 0] / (labels[:, 0] @ labels[:, 1])
        self.weights, self.effect = pad(weights, (0, len(background))), weights @ values
        self.shrink = comparison.shrinkage(weights)
        fixed = torch.cat([basis, thin_svd(labels)[0]], 1)
        self.rows = torch.cat([values - fixed @ (fixed.T @ values), background])

        # A unit counts for as much as its label varies over the shuffles.
        say = blocks.chance * (1 - blocks.chance)
        size, free = np.bincount(blocks.unit), 1 - 1 / np.bincount(blocks.block)[blocks.block]
        self.say = values.new_tensor(say)
        self.white = values.new_tensor(size * free) - self._by_unit(fixed).square().sum(1)
        self.df = float(self.say @ self.white) * (say * size @ free) / ((say * size) ** 2 @ free)

    def _by_unit(self, rows: Tensor) -> Tensor:
        return self.blocks.centred(self.blocks.totals(rows[: len(self.blocks.case)]))

    def plain(self) -> Differences:
        """Without hidden factors: limma's moderated t-test."""
        residuals = self._by_unit(self.rows)
        variance = self.say @ residuals.square() / (self.say @ self.white)
        leverage = self._leverage(self.weights[None], residuals, variance, self.white)
        z = self._z(self.effect / leverage.sqrt(), variance, self.df, residuals)
        return Differences(self.effect.cpu().numpy(), z, variance.sqrt(), 1.0)

    def given(self, controls: np.ndarray, noise: Tensor) -> Differences:
        """Beyond what `controls` predict, which count in inverse proportion to their `noise`."""
        rows, say = self.rows, self.say
        scale = torch.where(noise > 0, rows.new_tensor(controls) / noise, 0)
        left, right = thin_svd(rows * scale)
        size, loadings = right.square().sum(1), left.T @ rows
        penalty = rows.new_tensor(PENALTIES)[:, None] * (len(rows) + controls.sum())
        fitted = size / (size + penalty)
        # Dividing by this takes a control feature out of its own prediction (Sherman-Morrison).
        others = 1 - (size + penalty).reciprocal() @ (loadings * scale).square()

        # What each penalty leaves of a difference between shuffled classes, and of white noise.
        rows, units = self._by_unit(rows), self._by_unit(left)
        signal = (self.white - fitted @ units.square().T) @ say
        white = self.white - (1 - (1 - fitted) ** 2) @ units.square().T
        squares = torch.stack([say @ (rows - units * f @ loadings).square() for f in fitted])
        best = _best_penalty(squares / (others * signal[:, None]) ** 2, self.df)
        others = others.gather(0, best[None])[0]

        slopes = right @ (self.effect * scale) / (size + penalty)
        weights = self.weights - slopes @ left.T
        effect = (self.effect - (slopes[best].T * loadings).sum(0)) / others
        residuals = (rows - units @ (loadings * fitted[best].T)) / others
        variance = say @ residuals.square() / (white @ say)[best]
        leverage = self._leverage(weights, residuals, variance, white[best].mean(0))[best]
        z = self._z(effect / leverage.sqrt(), variance, self._df(residuals, variance), residuals)

        by_chance = (white[0] @ say) * (self.white @ say) / signal[0] ** 2
        cost = 1 + weights[0].square().sum() / self.weights.square().sum() - by_chance
        return Differences(effect.cpu().numpy(), z, variance.sqrt(), float(cost))

    def _df(self, residuals: Tensor, variance: Tensor) -> float:
        """Satterthwaite's degrees of freedom, as the fit leaves more of some directions."""
        scaled = (self.say[:, None] / variance).sqrt().mul(residuals)[:, variance > 0]
        products = scaled @ scaled.T if len(scaled) < scaled.shape[1] else scaled.T @ scaled
        spread = float(products.square().sum() / products.trace() ** 2) - 1 / scaled.shape[1]
        return 1 / max(spread, 1 / self.df)

    def _leverage(
        self, weights: Tensor, residuals: Tensor, variance: Tensor, white: Tensor
    ) -> Tensor:
        """The variance of each row's weighted sum of samples, some being noisier than others."""
        noisiness = (residuals.square() / variance)[:, variance > 0].mean(1) / white
        squares, labelled = weights.square().T, len(self.blocks.case)
        noisiness = torch.where(white > 1e-3, noisiness, 1)
        return noisiness @ self.blocks.totals(squares[:labelled]) + squares[labelled:].sum(0)

    def _z(self, scaled: Tensor, variance: Tensor, df: float, residuals: Tensor) -> np.ndarray:
        """With few cases, a skewed feature has one long tail, which a shifted gamma follows."""
        # Too few degrees of freedom here would shrink every variance to one value.
        moderated, total = moderate(variance.cpu().numpy(), self.df)
        df += total - self.df
        t = (scaled * self.shrink).cpu().numpy() / np.sqrt(moderated)
        size = stats.norm.isf(stats.t.sf(np.abs(t), df).clip(min=1e-300))
        third = self.say * (1 - 2 * self.say.new_tensor(self.blocks.chance))
        skew = (third @ residuals**3 / (self.say @ residuals**2) ** 1.5).nan_to_num().cpu().numpy()
        skew = (skew * np.sign(t)).clip(min=1e-6)
        return np.sign(t) * np.minimum(
            size, 6 / skew * (np.cbrt(1 + skew * size / 2) - 1) + skew / 6
        )


def _best_penalty(errors: Tensor, df: float) -> Tensor:
    """For each feature, the penalty that suits most features, unless another is clearly better.

    The least of several errors would otherwise be too small by luck, and its z too large.
    """
    shared = errors.clamp(min=1e-30).log().mean(1).argmin()
    least, own = errors.min(0)
    return torch.where(least * (1 + 2 / df**0.5) < errors[shared], own, shared)
