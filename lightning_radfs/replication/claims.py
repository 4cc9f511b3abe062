"""A selection's hits as claims. Their directions are fixed before any other cohort is seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.study import Study
from lightning_radfs.replication.coding import adjusted_for, cells, values_of
from lightning_radfs.results.claims import SITE_FIELDS, Claim, Claims
from lightning_radfs.results.selection import Selection
from lightning_radfs.risk.haplotypes import dosages_of
from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.design import find_variants
from lightning_radfs.selection.evidence.modifier import Modifier
from lightning_radfs.selection.follow_up import members
from lightning_radfs.stats.missing import mean_of
from lightning_radfs.stats.nulls.base import NullModel

LANDMARKS = 200
LACKING = 0.25  # In a pattern, the factor for each partner whose allele a person lacks.


def claims_of(
    selection: Selection,
    study: Study,
    analysis: Analysis,
    covariates: list[str],
    condition: Sequence[str],
    modifier: str | None,
) -> Claims | None:
    """Each lead variant, haplotype, gene and established interaction; None without any."""
    variants, table = study.cohort.variants, selection.table
    places, hits = pd.Index(variants.variant), table[table.selected]
    claims = [
        claim
        for name in analysis.models
        for claim in _Endpoint(name, selection, study, analysis, places, modifier).claims(hits)
    ]
    if not claims:
        return None
    given = list(places[find_variants(study, condition).astype(int)])
    named = {name for claim in claims for name in claim.variants}
    named |= {name for each in selection.haplotypes.values() for name in each.variants.variant}
    named |= {*given, *places[:: -(-len(places) // LANDMARKS)]}
    cohorts = (c for c in (study.cohort, study.too_rare) if c)
    parts = (c.take(c.variants.variant.isin(named).to_numpy()) for c in cohorts)
    sites = pd.concat(c.variants.assign(frequency=c.frequencies()) for c in parts if len(c.codes))
    rules = study.options.get("rules") or []
    rules = rules if len(rules) == len(study.phenotypes) else list(study.phenotypes)
    return Claims(
        claims,
        dict(zip(study.phenotypes, rules, strict=True)),
        covariates,
        list(study.levels),
        given,
        int(study.cohort.categories),
        selection.alpha,
        sites[SITE_FIELDS].fillna({"frequency": 0}).round({"frequency": 3}),
    )


@dataclass(frozen=True)
class _Endpoint:
    name: str
    selection: Selection
    study: Study
    analysis: Analysis
    places: pd.Index
    modifier: str | None

    @property
    def null(self) -> NullModel:
        return self.analysis.models[self.name].null

    def claims(self, hits: pd.DataFrame) -> Iterator[Claim]:
        selection, contexts = self.selection, {}
        groups: dict[frozenset[str], list[str]] = {}
        for row in self._own(selection.interactions).itertuples():
            names = contexts[row.variant, row.kind] = [
                row.variant,
                *members(row.partners, self.places),
            ]
            if row.interaction:
                groups.setdefault(frozenset(names), names)
        for hit in self._own(hits[hits.lead == hits.variant]).itertuples():
            if hit.evidence == "single":
                yield Claim(
                    self.name,
                    "variant",
                    hit.variant,
                    "sum",
                    [hit.variant],
                    [self._sign(hit.variant)],
                )
            elif self.modifier and hit.evidence == Modifier.name:
                yield self._modified(hit.variant, Modifier.of(self.study, self.modifier))
            else:
                yield self._coded(
                    "variant", contexts.get((hit.variant, hit.evidence), [hit.variant])
                )
        yield from (self._coded("interaction", names) for names in groups.values())
        yield from self._haplotypes()
        yield from self._genes()

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        """What `any` has from one endpoint is claimed for that endpoint alone."""
        if table.empty:
            return table
        return table[(table.endpoint == self.name) & (table.get("via", "") == "")]

    def _dosages(self, names: list[str]) -> Tensor:
        panel = self.analysis.panel
        return panel.genotypes[panel.variants[self.places.get_indexer(names).tolist()]]

    def _sign(self, variant: str) -> float:
        at = self.analysis.panel.variants[[self.places.get_loc(variant)]]
        z = self.analysis.models[self.name].z(self.null, self._dosages([variant]), at, True)
        return -1.0 if z < 0 else 1.0

    def _modified(self, variant: str, modifier: Modifier) -> Claim:
        """The effect that the joint test fitted in each band."""
        at = self.analysis.panel.variants[[self.places.get_loc(variant)]]
        found = modifier.scores(self.analysis.models[self.name], self._dosages([variant]), at)
        (z, root), terms = (part.cpu().numpy() for part in found), modifier.terms.T
        weights = (terms @ np.linalg.lstsq(terms * root[:, None], z)[0]).tolist()
        bands = modifier.covariate, modifier.labels
        return Claim(self.name, "variant", variant, "bands", [variant], weights, [], *bands)

    def _coded(self, kind: str, names: list[str]) -> Claim:
        """Up to three variants get each joint genotype's excess; more are a pattern of carriers."""
        dosages, form = self._dosages(names), "cells" if len(names) <= 3 else "product"
        top = self.analysis.panel.categories - 1
        major = mean_of(dosages, keepdim=True) > top / 2
        factors = torch.where(torch.arange(3).to(dosages) == major * top, LACKING, 1.0)
        factors[0] = factors[0].floor()
        weights = factors.flatten()
        null = self.null.given(adjusted_for(kind, form, weights, dosages))
        if form == "cells":
            called = ~dosages.isnan().any(0)
            score, variance = (
                torch.bincount(cells(dosages), part * called, 3 ** len(names))
                for part in (null.residual, null.weight)
            )
            weights = score / (variance + 2 * null.weight.mean() + 1)
        elif null.scores(values_of(form, weights, dosages)[None]).z < 0:
            weights[:3] *= -1
        name = names[0] if kind == "variant" else " x ".join(names)
        return Claim(self.name, kind, name, form, names, weights.tolist())

    def _haplotypes(self) -> Iterator[Claim]:
        """One that a selected variant explains is tested as that variant."""
        loci, cohort = self._own(self.selection.loci), self.study.cohort
        if "haplotype_name" not in loci:
            return
        for locus in loci[loci.selected & loci.haplotype_name.notna()].itertuples():
            if not (locus.explained_by and locus.variants):
                names = locus.haplotype_name.split(" + ")
                copies = dosages_of(cohort, names, [self.selection.haplotypes[n] for n in names])
                z = self.null.scores(self.null.residual.new_tensor(copies.sum(1))[None]).z
                weights = [-1.0 if z < 0 else 1.0] * len(names)
                yield Claim(self.name, "haplotype", locus.haplotype_name, "sum", names, weights)

    def _genes(self) -> Iterator[Claim]:
        """Each set's burden or, if its effects went both ways, each variant's own direction."""
        rare, genes, sets = (
            self.analysis.rare,
            self.study.genes,
            self._own(self.selection.gene_tests),
        )
        taken: set[int] = set()
        for row in sets[sets.selected].itertuples() if rare and len(sets) else ():
            assert rare is not None
            rows = rare.rows(int(np.flatnonzero(rare.sets.name == row.name)[0]))
            if not genes and not taken.isdisjoint(rows.tolist()):
                continue
            taken.update(rows.tolist())
            weights = [float(np.sign(row.z_burden))] * (len(rows) + 1)
            if row.neg_log10_p_skat > row.neg_log10_p_burden + 1:
                z = self.null.scores(self.null.residual.new_tensor(rare.dosages[rows].toarray())).z
                weights = [*(z.nan_to_num() / 2).clamp(-1, 1).tolist(), 0.0]
            spans: Any = [[row.chrom, int(row.start), int(row.end)]] if row.start else []
            if genes:
                parts = genes.spans[(genes.spans.gene == row.name) & (genes.listed is None)]
                spans = parts[["chrom", "start", "end"]].to_numpy().tolist()
            names = list(rare.variants.variant.iloc[rows])
            yield Claim(self.name, "gene", row.name, "burden", names, weights, spans)
