"""What a paper says of each locus: its genes, its signals, and how its centres compare."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.study import Study
from lightning_radfs.results.selection import Selection
from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.fine_mapping import FLANK, MAX_MAPPED, fine_map, neighbours
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.heterogeneity import cochran
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.sources import Spread

MAX_LEVELS = 30
FURTHEST_GENE = 1_000_000
DRAWN = 12  # The loci of an endpoint whose surroundings are kept for a figure.
CREDIBLE = ["variant", "chrom", "pos", "signal", "pip", "r2", "neg_log10_p", "selected"]


def followed_up(
    selection: Selection, study: Study, analysis: Analysis, spread: Spread
) -> Selection:
    """The selection with further columns in `loci`, and the tables that go with them."""
    loci, rows = selection.loci, selection.table.groupby("endpoint", sort=False).indices
    places = pd.Index(study.cohort.variants.variant)
    tested = selection.table[["variant", "selected", "neg_log10_p", "demoted", "test"]]

    def one(endpoint: str) -> tuple[dict[Any, dict[str, Any]], dict[str, list[pd.DataFrame]]]:
        tables: dict[str, list[pd.DataFrame]] = defaultdict(list)

        @cache
        def follow(name: str) -> _FollowUp:
            own = tested.take(rows[name])
            own = own.set_axis(places.get_indexer(own.variant)).drop(columns="variant")
            return _FollowUp(study, analysis, name, places, own, selection.haplotypes, tables)

        listed = loci[loci.endpoint == endpoint].iterrows()
        return {at: follow(locus.via or endpoint).describe(locus) for at, locus in listed}, tables

    done = spread(one, [name for name in analysis.models if name in set(loci.endpoint)])
    added = pd.DataFrame.from_dict({k: v for rows, _ in done for k, v in rows.items()}, "index")
    tables: dict[str, Any] = {
        name: pd.concat(parts, ignore_index=True)
        for name in ("credible_sets", "heterogeneity", "regions", "region_genes")
        if (parts := [part for _, each in done for part in each[name]])
    }
    return replace(selection, loci=loci.join(added), **tables)


@dataclass(frozen=True)
class _FollowUp:
    """The loci of one endpoint's tests. `tested` has each variant's results, by its place."""

    study: Study
    analysis: Analysis
    endpoint: str
    places: pd.Index
    tested: pd.DataFrame
    haplotypes: dict[str, Haplotype]
    tables: dict[str, list[pd.DataFrame]]

    @property
    def null(self) -> NullModel:
        return self.analysis.models[self.endpoint].null

    def describe(self, locus: pd.Series) -> dict[str, Any]:
        """A locus's further columns. What it adds to the other tables goes into `tables`."""
        is_set = locus.evidence == "gene"
        hits = self.places.get_indexer(members(locus.variants, self.places))
        own = [] if is_set or locus.lead not in self.places else [self.places.get_loc(locus.lead)]
        columns = self._genes(locus, own[0] if own else None)
        columns["test"] = (
            self.tested.test[own[0]] if own and locus.lead == locus["name"] else locus.evidence
        )
        if locus.selected:
            ranked = self.tested.loc[hits].neg_log10_p.sort_values(ascending=False).index
            columns |= self._signals(locus, next(iter([*own, *ranked]), None), hits)
            if (values := self._values(locus)) is not None:
                columns |= self._heterogeneity(locus, self.null.residual.new_tensor(values))
        return columns

    def _values(self, locus: pd.Series) -> np.ndarray | None:
        """`[1, people]`: the lead's dosage, the gene's burden or the haplotype's copies."""
        cohort, rare = self.study.cohort, self.analysis.rare
        if locus.evidence == "gene" and rare:
            return rare.burdens[np.flatnonzero(rare.sets.name == locus["name"])].toarray()
        if locus.evidence == "haplotype" and isinstance(locus.get("haplotype_name"), str):
            copies = [
                each.copies(cohort.dosages(self.places.get_indexer(each.variants.variant)).T)
                for each in map(self.haplotypes.__getitem__, locus.haplotype_name.split(" + "))
            ]
            return np.sum(copies, axis=0, keepdims=True)
        rows = self.places.get_indexer([locus.lead])
        return cohort.dosages(rows) if locus["name"] == locus.lead and rows[0] >= 0 else None

    def _genes(self, locus: pd.Series, lead: int | None) -> dict[str, Any]:
        if (genes := self.study.genes) is None:
            return {}
        named = [locus["name"]] if locus.evidence == "gene" else []
        if genes.listed is not None:
            named += list(genes.listed.gene[genes.listed.variant == locus.lead].unique())
        if named:
            return {"nearest_genes": ";".join(named), "gene_distance": 0}
        at = 0 if lead is None else self.study.cohort.variants.pos.iloc[lead]
        near = genes.near(locus.chrom, at or locus.start, at or locus.end)
        near = near[near.distance <= min(near.distance.min(), FURTHEST_GENE)]
        if near.empty or not locus.start:
            return {}
        return {"nearest_genes": ";".join(near.gene), "gene_distance": near.distance.min()}

    def _signals(self, locus: pd.Series, lead: int | None, hits: np.ndarray) -> dict[str, Any]:
        panel, columns = self.analysis.panel, {}
        near = neighbours(self.study.cohort.variants, panel, locus, lead, hits).join(self.tested)
        near = near.assign(signal=0, pip=np.nan)
        # A miscalled variant does not fit its LD, and would pass for a signal of its own.
        usable = near[near.neg_log10_p.notna() & (near.demoted != "artefact")]
        # Where a haplotype does better than any variant, the cause is not among them.
        if lead is not None and lead in usable.index and locus.evidence != "haplotype":
            merit = usable.r2 + usable.neg_log10_p / max(usable.neg_log10_p.max(), 1)
            rows = np.union1d(merit.nlargest(MAX_MAPPED).index, [lead])
            model = self.analysis.models[self.endpoint]
            found = fine_map(panel, model, panel.variants[rows.tolist()], lead)
            near.loc[rows, "pip"] = found.pip.round(4)
            # A set of another locus's hits belongs to that locus.
            sets = [rows[each] for each in found.sets]
            sets = [
                s for s in sets if np.isin(s, [lead, *hits]).any() or not near.selected[s].any()
            ]
            for number, inside in enumerate(sets, 1):
                self._add("credible_sets", locus, near.loc[inside, CREDIBLE].assign(signal=number))
                near.loc[inside, "signal"] = number
            sizes = ";".join(str(len(inside)) for inside in sets)
            columns = {"signals": len(sets), "credible_set_sizes": sizes}
        if len(near) > 1 and len(self.tables["regions"]) < DRAWN:
            self._add("regions", locus, near[CREDIBLE].assign(order=near.index))
            if self.study.genes and locus.start:
                genes = self.study.genes.near(locus.chrom, locus.start, locus.end)
                self._add("region_genes", locus, genes[genes.distance <= FLANK])
        return columns

    def _heterogeneity(self, locus: pd.Series, values: Tensor) -> dict[str, Any]:
        """Cochran's Q among the levels of each covariate that has some; the smallest p is kept."""
        null = self.null
        found: list[dict[str, Any]] = []
        for name, words in self.study.levels.items():
            if not 1 < len(words) <= MAX_LEVELS:
                continue
            levels = self.study.factors[name].to_numpy()
            inside = null.known.new_tensor(levels == np.arange(len(words))[:, None])
            cases, controls = ((inside & who).sum(1) for who in (null.cases, null.controls))
            if (compared := cases * controls > 0).sum() > 1:
                fits = null.estimates(values.where(inside, torch.nan))
                beta, error = fits.where(compared[:, None], torch.nan).T.cpu().numpy()
                p, i2 = cochran(beta, error)
                counts = {"n_cases": cases.tolist(), "n_controls": controls.tolist()}
                table = pd.DataFrame({"covariate": name, "level": words, **counts, "beta": beta})
                self._add("heterogeneity", locus, table.assign(standard_error=error, p=p, i2=i2))
                found.append({"p_heterogeneity": p, "i2": i2, "heterogeneity_by": name})
        tested = (row for row in found if not np.isnan(row["p_heterogeneity"]))
        return min(tested, key=lambda row: row["p_heterogeneity"], default={})

    def _add(self, table: str, locus: pd.Series, rows: pd.DataFrame) -> None:
        keyed = rows.assign(endpoint=locus.endpoint, lead=locus.lead)
        self.tables[table].append(keyed[["endpoint", "lead", *rows]])


def members(joined: str, names: pd.Index) -> list[str]:
    """The variants of a cell that joins them by ";", which their names may hold too.

    >>> members("a;b;c", pd.Index(["a", "b;c"]))
    ['a', 'b;c']
    """
    found: list[str] = []
    pending: list[str] = []
    for part in joined.split(";"):
        pending.append(part)
        if (name := ";".join(pending)) in names:
            found, pending = [*found, name], []
    return found
