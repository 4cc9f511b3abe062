"""The few rows of a run's tables that the page has room for."""

import pandas as pd

from lightning_radfs.results.selection import Selection
from lightning_radfs.stats.endpoints import UNION

_LOCUS_WORDS = (
    "test",
    "via",
    "nearest_genes",
    "credible_set_sizes",
    "heterogeneity_by",
    "haplotype",
    "likely_variant",
)
_LOCUS_NUMBERS = "gene_distance", "p_heterogeneity"


def best_of_each(rows: pd.DataFrame, total: int) -> pd.DataFrame:
    """At most `total` rows in their own order, the endpoints taking turns."""
    rows = rows.reset_index(drop=True)
    turn = rows.groupby("endpoint", sort=False).cumcount()
    return rows.loc[turn.sort_values(kind="stable").index[:total].sort_values()]


def tested(selection: Selection) -> list[str]:
    """The endpoints and `any`, without the union, which only repeats them."""
    names = list(selection.table.endpoint.unique())
    return [name for name in names if name != UNION] or names


def hits(selection: Selection) -> pd.DataFrame:
    """The selected rows of the tested endpoints."""
    rows = selection.table[selection.table.selected]
    return rows[rows.endpoint.isin(tested(selection))]


def loci(selection: Selection) -> pd.DataFrame:
    """The selected loci of the tested endpoints, with every column that the page reads."""
    rows = selection.loci
    rows = rows[rows.selected & rows.endpoint.isin(tested(selection))]
    absent = [name for name in (*_LOCUS_WORDS, *_LOCUS_NUMBERS) if name not in rows]
    rows = rows.reindex(columns=[*rows, *absent]).astype(dict.fromkeys(_LOCUS_WORDS, object))
    return rows.assign(**{name: rows[name].where(rows[name].notna(), "") for name in _LOCUS_WORDS})


def leads(rows: pd.DataFrame) -> pd.DataFrame:
    """The hits that lead their LD clump, with its size in `clump`."""
    lead = rows.lead.where(rows.lead.notna() & (rows.lead != ""), rows.variant)
    sizes = rows.groupby([rows.endpoint, lead]).variant.transform("size")
    return rows.assign(clump=sizes)[lead == rows.variant]


def variant_groups(selection: Selection) -> pd.DataFrame:
    """Each endpoint's distinct pairs, triples and patterns, proven interactions first."""
    rows = selection.interactions
    if rows.empty:
        return rows
    members = [
        tuple(sorted({variant, *partners.split(";")} - {""}))
        for variant, partners in zip(rows.variant, rows.partners.fillna(""), strict=True)
    ]
    rows = rows.assign(members=members, confirmed=rows.interaction.isin([True]))
    rows = rows.assign(order=pd.factorize(rows.endpoint)[0])
    rows = rows.sort_values(["order", "confirmed", "p_adjusted"], ascending=[True, False, True])
    return rows.drop_duplicates(["endpoint", "members"])
