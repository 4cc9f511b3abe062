"""A study made ready for testing: its structure, and the null model of each endpoint."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd
import torch

from lightning_radfs.data.endpoints import Count, Endpoint
from lightning_radfs.data.study import Study
from lightning_radfs.stats import ancestry
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.products import fast_products
from lightning_radfs.stats.sources import Genotypes


@dataclass(frozen=True)
class Analysis:
    """A study, ready for testing.

    Attributes:
        panel: Its covariates include the ancestry components.
        nulls: Each endpoint, then `any` if there are several.
        markers: Variants for genomic control; None on a short panel.
        notes: What was adjusted for, in sentences.
    """

    panel: Panel
    nulls: dict[str, NullModel]
    markers: ancestry.Markers | None
    notes: list[str]


def analyse(study: Study, genotypes: Genotypes, structure: bool = True) -> Analysis:
    """A study's null models, on the device that its genotypes are read to."""
    tensor = partial(torch.tensor, device=genotypes[:1].device)
    chromosomes = study.cohort.variants["chrom"]
    panel = Panel(
        genotypes,
        tensor(study.covariates.to_numpy(float)),
        tensor(study.shared_controls),
        study.cohort.categories,
        tensor(pd.factorize(chromosomes.where(chromosomes != ""))[0]),
    )
    endpoints = dict(study.phenotypes)
    if len(endpoints) > 1:
        endpoints[ANY] = Count.of(list(endpoints.values()))
    supplied, control = panel.covariates.shape[1], None
    with fast_products():
        markers = ancestry.markers(panel) if structure else None
        components = None if markers is None else ancestry.ancestry(markers, panel)
    if markers is not None and components is not None:
        panel = replace(panel, covariates=torch.cat([panel.covariates, components], dim=1))
        control = ancestry.Markers.of(markers, panel)
        note = (
            f"Ancestry and relatedness were measured on {len(markers):,} variants: "
            f"{components.shape[1]} principal components joined the covariates, and every test "
            "was corrected for the inflation that remained."
        )
    else:
        note = (
            "Ancestry and relatedness were not measured, so only supplied covariates adjust for "
            "them. Supply principal components, and remove close relatives."
        )

    def fit(endpoint: Endpoint) -> NullModel:
        # A few cases cannot carry many components.
        affordable = max(min((endpoint.status == level).sum() for level in (0, 1)) // 5, 2)
        return endpoint.null_model(panel.covariates[:, : supplied + affordable])

    return Analysis(panel, {name: fit(each) for name, each in endpoints.items()}, control, [note])
