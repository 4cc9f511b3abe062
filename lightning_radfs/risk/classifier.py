"""The risk score as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lightning_radfs.errors import InputError
from lightning_radfs.results.risk_model import list_terms
from lightning_radfs.risk.fitting import MAX_VARIANTS, fit_risk
from lightning_radfs.risk.recipe import Method, Recipe

_MAX_CATEGORIES = 32


class InteractionScore(ClassifierMixin, BaseEstimator):
    """A polygenic risk score with terms for combinations of genotypes.

    `X` is people by variants: calls or dosages from 0 up, with NaN for a missing call. Of more
    than 500 variants, the 500 most correlated with the outcome are used.

    Args:
        method: `stepwise` fits a shrunken weight to each allele, and adds the itemsets whose
            evidence pays for the search. `hiprs` and `prsi` are the published scores, and
            `additive` has allele weights alone.
        max_terms: The most itemsets. `hiprs` and `prsi` take this many: it is their K.
        max_length: The most variants in an itemset.
        min_support: The share of cases that must carry an itemset of `hiprs` or `prsi`.
        covariates: The columns of `X`, by name or position, that are numeric covariates.

    Attributes:
        terms_: The score in words: a row for each term, with its weight in log odds.
        model_: The same as arrays.

    >>> genotypes = np.random.default_rng(0).integers(3, size=(500, 6))
    >>> case = (genotypes[:, 0] == 2) & (genotypes[:, 3] >= 1)
    >>> InteractionScore().fit(genotypes, case).terms_.term.tolist()
    ['x0 = 2 and x3 ≥ 1']
    """

    def __init__(
        self,
        method: Method = Recipe.method,
        max_terms: int = Recipe.max_terms,
        max_length: int = Recipe.max_length,
        min_support: float = Recipe.min_support,
        covariates: Sequence[str | int] | None = None,
    ) -> None:
        self.method = method
        self.max_terms = max_terms
        self.max_length = max_length
        self.min_support = min_support
        self.covariates = covariates

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the score. The later of the two sorted labels is the one that it predicts."""
        recipe = Recipe(self.method, self.max_terms, self.max_length, self.min_support)
        table, labels = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, case = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            count = len(self.classes_)
            raise InputError(f"Only binary classification is supported: y has {count} class(es).")
        names = getattr(self, "feature_names_in_", None)
        names = np.array([f"x{i}" for i in range(table.shape[1])]) if names is None else names

        self.covariate_columns_ = self._find_covariates(list(names))
        variants = np.setdiff1d(np.arange(table.shape[1]), self.covariate_columns_)
        self.variant_columns_ = variants[_strongest(table[:, variants], case)]
        dosages, covariates = self._split(table, _MAX_CATEGORIES)
        categories = max(3, int(np.ceil(np.nanmax(dosages, initial=0) - 1e-3)) + 1)
        self.model_ = fit_risk(dosages, covariates, case, categories, recipe)
        variant_names, covariate_names = (
            names[self.variant_columns_],
            names[self.covariate_columns_],
        )
        self.terms_ = list_terms(self.model_, list(variant_names), list(covariate_names))
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log odds of `classes_[1]`."""
        check_is_fitted(self)
        table = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        return self.model_.log_odds(*self._split(table, self.model_.frequencies.shape[1]))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each of `classes_`."""
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The more probable class."""
        likely = self.decision_function(X) > 0
        return self.classes_[likely.astype(int)]

    def _find_covariates(self, names: list[str]) -> np.ndarray:
        places = {key: place for place, name in enumerate(names) for key in (name, place)}
        wanted = [] if self.covariates is None else list(self.covariates)
        if absent := [key for key in wanted if key not in places]:
            raise InputError(f"The covariates {absent} are not columns of X.")
        return np.array([places[key] for key in wanted], dtype=int)

    def _split(self, table: np.ndarray, categories: int) -> tuple[np.ndarray, np.ndarray]:
        dosages, covariates = table[:, self.variant_columns_], table[:, self.covariate_columns_]
        if (dosages < 0).any():
            raise InputError(
                "Negative values in data: mark a missing call with NaN, and name any column that "
                "is not a variant in `covariates`."
            )
        if (dosages > categories - 0.5).any():
            raise InputError(
                f"X holds {np.nanmax(dosages):g}, but dosages run from 0 to {categories - 1}. "
                "Name any column that is not a variant in `covariates`."
            )
        if np.isnan(covariates).any():
            raise InputError("A covariate has missing values. Impute them, or drop those people.")
        return np.minimum(dosages, categories - 1), covariates


def _strongest(dosages: np.ndarray, case: np.ndarray) -> np.ndarray:
    """The positions, in order, of the variants most correlated with the outcome."""
    if dosages.shape[1] <= MAX_VARIANTS:
        return np.arange(dosages.shape[1])
    centred = np.nan_to_num(dosages - pd.DataFrame(dosages).mean().to_numpy())
    strength = np.abs(case @ centred) / (np.linalg.norm(centred, axis=0) + 1e-9)
    return np.sort(np.argsort(-strength)[:MAX_VARIANTS])
