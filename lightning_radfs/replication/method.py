"""Each claim in a new cohort: one test, one-sided, corrected for the number of claims."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.special import log_ndtr
from torch import Tensor

from lightning_radfs.data.rare import RareSets
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import align
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.files import examples
from lightning_radfs.io.genes import SPAN_COLUMNS, Genes
from lightning_radfs.replication.coding import adjusted_for, values_of
from lightning_radfs.results.claims import Claim, Claims
from lightning_radfs.risk.haplotypes import dosages_of
from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.evidence.modifier import Modifier
from lightning_radfs.selection.sets import SetTests
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.multiplicity import step_down

MIN_TESTED = 0.5


class NewCohort:
    """A study's genotypes, on the variants and alleles of a run's claims."""

    def __init__(self, study: Study, claims: Claims, haplotypes: dict[str, Haplotype]) -> None:
        if study.cohort.categories != claims.categories:
            raise InputError(
                f"The run had values from 0 to {claims.categories - 1}, but these genotypes run "
                f"from 0 to {study.cohort.categories - 1}. Give them in the same coding."
            )
        self.study, self.claims, self.whole = study, claims, study.cohort
        self.haplotypes = haplotypes
        if rare := study.too_rare:
            self.whole = replace(
                rare,
                variants=pd.concat([study.cohort.variants, rare.variants], ignore_index=True),
                codes=np.concatenate([study.cohort.codes, rare.codes]),
            )
        self.alignment = align(self.whole, claims.sites, min_overlap=0)
        found = self.alignment.table[self.alignment.found]
        self.names: dict[str, str] = dict(zip(found.variant, found.source, strict=True))

    def dosages(self, names: list[str]) -> Tensor:
        """`[names, people]` of the run's effect alleles, NaN for a variant that was not found."""
        rows = pd.Index(self.claims.sites.variant).get_indexer(names)
        return torch.from_numpy(self.alignment.cohort.dosages(rows))

    def anchor(self, name: str) -> Tensor:
        """A variant's place in the panel, which tells the mixed model what locus to leave out."""
        return torch.tensor([max(self._places.get_indexer([self.names.get(name, "")])[0], 0)])

    @cached_property
    def _places(self) -> pd.Index:
        return pd.Index(self.study.cohort.variants.variant)

    @cached_property
    def rare(self) -> RareSets | None:
        """A set for each gene claim, named by its number: the same variants, and any new ones."""
        ours = self.whole.variants.set_index("variant").pos
        theirs = self.claims.sites.set_index("variant").pos[list(self.names)]
        moved = np.abs(ours[list(self.names.values())].to_numpy() - theirs.to_numpy()) > 1
        listed = []
        for number, claim in enumerate(self.claims.claims):
            if claim.kind == "gene":
                names = [self.names[name] for name in claim.variants if name in self.names]
                if claim.spans and claim.weights[-1] and moved.mean() < 0.5:
                    spans = [("", chromosome(chrom), *ends) for chrom, *ends in claim.spans]
                    found = Genes(pd.DataFrame(spans, columns=SPAN_COLUMNS)).members(
                        self.whole.variants
                    )
                    names += list(ours.index[found.get("", [])])
                listed += [(str(number), name) for name in names]
        genes = Genes(pd.DataFrame(), pd.DataFrame(listed, columns=["gene", "variant"]))
        return RareSets.of([*filter(None, [self.study.cohort, self.study.too_rare])], genes)


@dataclass(frozen=True)
class _Tested:
    """A claim's score and the effect of its function, or why it has none."""

    note: str = ""
    z: float = np.nan
    beta: float = np.nan
    standard_error: float = np.nan


def judge_claims(cohort: NewCohort, analysis: Analysis, names: dict[str, str]) -> pd.DataFrame:
    """`replication.tsv`. `names` gives the new cohort's name for each endpoint that it has."""
    claims, rows = cohort.claims, []
    for number, claim in enumerate(claims.claims):
        if claim.endpoint not in names:
            found = _Tested("the endpoint was not given")
        elif claim.kind == "haplotype":
            found = _haplotypes(cohort, claim, analysis.models[names[claim.endpoint]])
        elif claim.kind == "gene":
            found = _gene(cohort, str(number), claim, analysis.models[names[claim.endpoint]])
        else:
            found = _variants(cohort, claim, analysis.models[names[claim.endpoint]])
        rows.append(
            {"endpoint": claim.endpoint, "kind": claim.kind, "name": claim.name} | vars(found)
        )
    table = pd.DataFrame(rows)
    tested, asked = table.z.notna(), table.endpoint.isin(list(names))
    if not asked.any():
        raise InputError(f"The run has no hit for {examples(list(names))}, so nothing to test.")
    if tested.sum() < MIN_TESTED * asked.sum():
        raise InputError(
            f"Only {tested.sum():,} of the run's {asked.sum():,} hits can be tested in this "
            f"cohort (not {examples(table.name[asked & ~tested].unique())}); at least "
            f"{MIN_TESTED:.0%} must be. For one, {table.note[~tested][asked].iloc[0]}. Are the "
            "names and the genome build the same?"
        )
    log_p = log_ndtr(-table.z)
    p = np.exp(log_p).clip(lower=1e-300)
    adjusted = p.copy()
    adjusted[tested] = step_down(p[tested].to_numpy(), np.full(tested.sum(), tested.sum()))
    table.insert(3, "replicated", adjusted <= claims.alpha)
    table.insert(4, "p_adjusted", adjusted)
    table.insert(5, "p_one_sided", p)
    return table.assign(neg_log10_p=log_p.abs() / np.log(10), note=table.pop("note"))


def _variants(cohort: NewCohort, claim: Claim, model: MixedModel) -> _Tested:
    if absent := [name for name in claim.variants if name not in cohort.names]:
        return _Tested(f"{absent[0]} is absent, has other alleles or failed quality control")
    dosages, weights = cohort.dosages(claim.variants), torch.tensor(claim.weights)
    if claim.form == "bands":
        return _modified(cohort, claim, model, dosages)
    others = adjusted_for(claim.kind, claim.form, weights, dosages)
    null = model.null.given(others) if others.shape[1] else model.null
    values = values_of(claim.form, weights, dosages)[None]
    z = model.z(null, values, cohort.anchor(claim.variants[0]), len(dosages) == 1)
    return _measured(float(z), null.estimates(values) if claim.form == "sum" else None)


def _modified(cohort: NewCohort, claim: Claim, model: MixedModel, dosages: Tensor) -> _Tested:
    """The bands' scores, each weighted by the effect that the run expects there."""
    try:
        modifier = Modifier.of(cohort.study, claim.modifier)
    except InputError:
        return _Tested(f"its effect changes with {claim.modifier}, which is not a covariate here")
    if isinstance(claim.bands[0], str) or isinstance(modifier.labels[0], str):
        known = dict(zip(claim.bands, claim.weights, strict=True))
        expected = np.array([known.get(label, 0.0) for label in modifier.labels])
    else:
        expected = np.interp(modifier.labels, claim.bands, claim.weights)
    z, root = modifier.scores(model, dosages, cohort.anchor(claim.variants[0]))
    if not (weights := root * torch.from_numpy(expected)).any():
        return _Tested(f"it does not vary at the run's levels of {claim.modifier}")
    return _Tested("", float(weights @ z / weights.norm()))


def _haplotypes(cohort: NewCohort, claim: Claim, model: MixedModel) -> _Tested:
    if not set(claim.variants) <= set(cohort.haplotypes):
        raise InputError(f"The run's haplotypes.json is missing, or lacks {claim.name}.")
    haplotypes = [cohort.haplotypes[name] for name in claim.variants]
    windows = [[v for v in each.variants.variant if v in cohort.names] for each in haplotypes]
    copies = dosages_of(cohort.alignment.cohort, claim.variants, haplotypes)
    if np.isnan(copies).any(axis=1).all():
        return _Tested("too few of its variants are present")
    values = torch.from_numpy(copies @ claim.weights)[None]
    # Missing calls blur a haplotype, and may be commoner in one group.
    gaps = cohort.dosages(windows[0]).isnan().double().mean(0)[:, None]
    z = model.z(model.null.given(gaps), values, cohort.anchor(windows[0][len(windows[0]) // 2]))
    return _measured(float(z), model.null.estimates(values))


def _gene(cohort: NewCohort, name: str, claim: Claim, model: MixedModel) -> _Tested:
    if (rare := cohort.rare) is None or name not in set(rare.sets.name):
        return _Tested("too few of its rare variants are present")
    number = int(np.flatnonzero(rare.sets.name == name)[0])
    rows = rare.rows(number)
    known = {cohort.names.get(v): w for v, w in zip(claim.variants, claim.weights, strict=False)}
    weights = [
        known.get(variant, claim.weights[-1]) for variant in rare.variants.variant.iloc[rows]
    ]
    values, at = (
        torch.tensor(weights @ rare.dosages[rows])[None],
        torch.tensor([rare.anchor(number)]),
    )
    z = min(float(model.z(null, values, at, True)) for null in SetTests(rare, model).nulls(number))
    return _measured(z, model.null.estimates(values))


def _measured(z: float, estimates: Tensor | None) -> _Tested:
    if np.isnan(z):
        return _Tested("it does not vary among these people")
    return _Tested("", z, *([] if estimates is None else estimates[0].tolist()))
