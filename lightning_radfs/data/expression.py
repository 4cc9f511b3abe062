"""The DataModule for expression and other continuous features."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.data.covariates import covariates_of
from lightning_radfs.data.expression_study import ExpressionStudy, load_expression
from lightning_radfs.data.reading import TableReading, as_list
from lightning_radfs.results.run import Results


class ExpressionDataModule(FeatureDataModule):
    """Samples by continuous features. All samples train the model; the labelled ones are ranked.

    Args:
        features: A table (CSV, TSV, Excel), an .h5ad file, a DataFrame, an AnnData or an array.
        labels: A table, DataFrame or Series joined on sample ID, or an array in the samples'
            order. Without it, endpoints are columns that came with the features.
        endpoints: Column names or rules such as `grade>=2`. By default every column of `labels`
            that holds cases and controls.
        group: The column that names each sample's patient, or a Series or array of them. By
            default a column called patient, subject, donor, participant or individual.
        covariates: Columns such as batch or age, or a table of them, to regress out of every
            feature before ranking.
        unlabelled: More tables, aligned by feature name, that only train the model.
        features_in: `rows` or `columns`, where the names in the table do not settle it.
        counts: Whether the values are read counts, to be brought to one depth and logged. By
            default they are if they look it.
        id_column: The column of sample IDs, if it is not found by itself.
        ignore: Columns of numbers that are not features.
        keep_outliers: Keep the samples that are on another scale than the rest.
        reading: How the tables are read.
    """

    def __init__(
        self,
        features: Any,
        labels: Any = None,
        endpoints: list[str] | str | None = None,
        group: Any = None,
        covariates: Any = None,
        unlabelled: Any = None,
        features_in: str | None = None,
        counts: bool | None = None,
        id_column: str | None = None,
        ignore: list[str] | str | None = None,
        keep_outliers: bool = False,
        reading: TableReading = TableReading(),  # noqa: B008
    ) -> None:
        super().__init__()
        reading = TableReading(**reading) if isinstance(reading, dict) else reading
        self._sources = features, labels, as_list(unlabelled)
        self._options: dict[str, Any] = {
            "endpoints": as_list(endpoints),
            "group": group,
            "covariates": as_list(covariates),
            "ignore": as_list(ignore),
            "features_in": features_in,
            "counts": counts,
            "reading": replace(reading, id_column=id_column) if id_column else reading,
            "keep_outliers": keep_outliers,
        }

    @cached_property
    def study(self) -> ExpressionStudy:
        return load_expression(*self._sources, **self._options)

    @property
    def features(self) -> pd.DataFrame:
        return self.study.features

    @property
    def endpoints(self) -> pd.DataFrame:
        return self.study.endpoints

    @property
    def counts(self) -> bool:
        return self.study.counts

    @property
    def groups(self) -> np.ndarray:
        return self.study.groups

    def inputs(self, device: torch.device) -> Tensor:
        return self.study.values.to(device).T

    def new_results(self) -> Results:
        results = super().new_results()
        results.covariates = covariates_of(list(self.study.covariates), self.study.levels)
        results.exclusions = self.study.exclusions
        results.notes += self.study.notes
        return results
