"""A study made ready for testing: its covariates, its structure and each endpoint's model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.endpoints import Endpoint, Pool
from lightning_radfs.data.rare import RareSets
from lightning_radfs.data.study import Study
from lightning_radfs.selection.design import Design, against_controls
from lightning_radfs.stats import ancestry
from lightning_radfs.stats.covariates import bends, winsorised
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.kinship import find_relatives
from lightning_radfs.stats.mixed import MixedModel, Structure
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.polygenic import Kinship
from lightning_radfs.stats.products import fast_products
from lightning_radfs.stats.sources import Genotypes


@dataclass(frozen=True)
class Analysis:
    """A study, ready for testing.

    Attributes:
        panel: Its covariates end with the ancestry components, if those are fitted.
        models: Each endpoint's, then that of `any` if there are several.
        design: The covariates and strata that the study supplied.
        components: `[people, components]` of ancestry.
        structure: The relatives and the kinship; None if that was turned off.
        notes: What was adjusted for, in sentences.
        rare: The sets of rare variants, if there are any.
    """

    panel: Panel
    models: dict[str, MixedModel]
    design: Design
    components: Tensor
    structure: Structure | None
    notes: list[str]
    rare: RareSets | None = None

    @property
    def fitted_components(self) -> int:
        return self.panel.covariates.shape[1] - self.design.covariates.shape[1]

    @property
    def nulls(self) -> dict[str, NullModel]:
        return {name: model.null for name, model in self.models.items()}


def analyse(
    study: Study, genotypes: Genotypes, structured: bool = True, condition: Sequence[str] = ()
) -> Analysis:
    """A study's models given the variants to `condition` on, on the genotypes' device."""
    tensor = partial(torch.tensor, device=genotypes[:1].device)
    design, chromosomes = Design.of(study).given(study, condition), study.cohort.variants["chrom"]
    supplied = tensor(design.covariates.to_numpy(float))
    strata = None if design.strata is None else tensor(design.strata)
    panel = Panel(
        genotypes,
        supplied,
        tensor(study.shared_controls),
        study.cohort.categories,
        tensor(pd.factorize(chromosomes.where(chromosomes != ""))[0]),
    )
    notes, structure, components = list(design.notes), None, supplied[:, :0]
    if structured:
        with fast_products():
            panel, structure, components = _with_structure(panel, study.families, notes)
    endpoints = against_controls(study.phenotypes, notes)
    if len(endpoints) > 1:
        endpoints[ANY] = Pool.of(list(study.phenotypes.values()))

    def fit(name: str, endpoint: Endpoint) -> MixedModel:
        # A few cases cannot carry many components; the polygenic term covers those left out.
        affordable = max(min((endpoint.status == level).sum() for level in (0, 1)) // 5, 2)
        covariates = panel.covariates[:, : supplied.shape[1] + affordable]
        null = endpoint.null_model(covariates, strata)
        if curved := bends(null, supplied):
            null = null.given(torch.cat(list(curved.values()), dim=1))
            named = design.covariates.columns[list(curved)]
            notes.extend(f"For {name}, covariate {each} was fitted as a curve." for each in named)
        used = null.weight > 0
        fixed = null.design.shape[1] + (0 if strata is None else len(strata[used].unique()))
        return MixedModel(null, structure, max(int(used.sum()) - fixed, 1))

    models = {name: fit(name, endpoint) for name, endpoint in endpoints.items()}
    rare = RareSets.of([*filter(None, [study.cohort, study.too_rare])], study.genes)
    if study.genes and not rare:
        notes.append(
            "No gene of the annotation holds two rare variants, so none was tested as a set."
        )
    return Analysis(panel, models, design, components, structure, notes, rare)


def _with_structure(
    panel: Panel, families: np.ndarray, notes: list[str]
) -> tuple[Panel, Structure, Tensor]:
    markers = ancestry.Markers.of(panel)
    components = winsorised(ancestry.components(markers, panel))[0]
    structured = components.shape[1] > 0 or ancestry.is_structured(markers, panel)
    adjusted = replace(panel, covariates=torch.cat([panel.covariates, components], dim=1))
    relatives = find_relatives(markers, adjusted, families)
    # In a pedigree the components are families and long haplotypes, which the kinship fits better.
    pedigree = len(markers.variants) >= 1000 and components.shape[1] == ancestry.MAX_COMPONENTS
    pedigree = pedigree and (
        len(relatives) > panel.people or ancestry.is_structured(markers, adjusted)
    )
    panel = panel if pedigree else adjusted
    kinship = Kinship.of(markers, panel) if structured else None
    fitted = 0 if pedigree else components.shape[1]
    measured = f"Population structure was measured on {len(markers.variants):,} variants"
    notes.append(
        f"{measured}: {fitted} principal components joined the covariates, and tests "
        "used a mixed model whose kinship leaves out the tested locus."
        if kinship
        else f"{measured}, which showed none."
    )
    if len(relatives):
        notes.append(
            f"Tests allow for {len(relatives):,} related pairs, {int(relatives.declared.sum()):,} "
            "of them in declared families; relatives.tsv lists them."
        )
    return panel, Structure(relatives, kinship), components
