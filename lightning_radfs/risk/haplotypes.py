"""Haplotypes as terms of a score. Each counts as one more variant, whose dosage is its copies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lightning_radfs.io.cohort import Cohort
from lightning_radfs.results.risk import VARIANT_FIELDS, Score
from lightning_radfs.results.selection import Selection
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.haplotypes.haplotype import Haplotype


def selected_haplotypes(selection: Selection, endpoint: str, recipe: Recipe) -> list[Haplotype]:
    """An endpoint's hits, less those that a selected variant explains; for `any`, everyone's."""
    # An additive score is for the PGS Catalog, whose format has no haplotypes.
    if not selection.haplotypes or recipe.method == "additive":
        return []
    loci = selection.loci[selection.loci["selected"]].dropna(subset="haplotype_name")
    loci = loci[(loci["explained_by"] == "") | (loci["variants"] == "")]
    names = loci["haplotype_name"][(loci["endpoint"] == endpoint) | (endpoint == ANY)]
    return [
        selection.haplotypes[name]
        for name in names.str.split(" + ", regex=False).explode().unique()
    ]


def as_variants(haplotypes: Sequence[Haplotype]) -> list[pd.DataFrame]:
    """A row with `VARIANT_FIELDS` for each, at its first variant and without alleles."""
    blank = {"effect_allele": "", "other_allele": ""}
    return [
        each.variants[VARIANT_FIELDS][:1].assign(variant=each.name, **blank) for each in haplotypes
    ]


def needed_variants(score: Score) -> pd.DataFrame:
    """What a new cohort must be read for, with each effect allele's `frequency`."""
    shares = score.model.frequencies
    table = score.variants.assign(frequency=shares @ np.linspace(0, 1, shares.shape[1]))
    typed = table[~table["variant"].isin([each.name for each in score.haplotypes])]
    return pd.concat([typed, *(each.wanted for each in score.haplotypes)])


def dosages_of(cohort: Cohort, names: Sequence[str], haplotypes: Sequence[Haplotype]) -> np.ndarray:
    """`[people, names]` of variants and haplotypes, in a cohort that counts the same alleles."""
    index = pd.Index(cohort.variants["variant"])
    dosages = cohort.dosages(index.get_indexer(names)).T.astype(float)
    for each in haplotypes:
        window = cohort.dosages(index.get_indexer(each.variants["variant"])).T
        dosages[:, list(names).index(each.name)] = each.copies(window)
    return dosages
