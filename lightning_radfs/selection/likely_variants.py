"""The untyped variant behind a haplotype hit, by imputing its locus from a reference panel.

This only names: whether a locus is a hit never depends on the panel, which may hold some of the
study's own people.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_radfs.io.cohort import Cohort
from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.haplotypes.reference import (
    MatchedPanel,
    call_likelihood,
    imputation_r2,
)
from lightning_radfs.stats.missing import centred

REACH = 200_000  # base pairs on each side of the haplotype
MIN_R2, MIN_QUALITY = 0.2, 0.3
CLOSE, OTHERS = 6.0, 10  # a variant whose z² is this close to the best is as likely; the most shown
MIN_SHARE = 0.5  # of the haplotype's z², which the variant must reach


def with_likely_variants(
    loci: pd.DataFrame,
    haplotypes: Mapping[str, Haplotype],
    cohort: Cohort,
    analysis: Analysis,
    matched: MatchedPanel,
) -> pd.DataFrame:
    """Of the variants in LD with each haplotype hit, name the one most strongly associated."""
    names, device = pd.Index(cohort.variants["variant"]), analysis.panel.variants.device
    hits = loci[loci["selected"]].reindex(columns=["endpoint", "haplotype_name", "explained_by"])
    rows: dict[Any, dict[str, Any]] = {}
    for name, own in hits.dropna(subset="haplotype_name").groupby("haplotype_name"):
        parts = [haplotypes[part] for part in str(name).split(" + ")]
        copies = sum(
            part.copies(cohort.dosages(names.get_indexer(part.variants["variant"])).T)
            for part in parts
        )
        sites, dosages = _imputed_near(matched, cohort, parts[0])
        values = torch.cat([torch.tensor(copies, dtype=torch.float32)[None], dosages]).to(device)
        unit = normalize(centred(values))
        sites = sites.assign(r2=(unit[1:] @ unit[0]).square().cpu().numpy())
        for row, endpoint, tag in own[["endpoint", "explained_by"]].itertuples():
            if endpoint in analysis.nulls:
                typed = torch.from_numpy(cohort.dosages(np.flatnonzero(names == tag))).to(device)
                scores = analysis.nulls[endpoint].z(torch.cat([typed, values]))
                squares = scores.nan_to_num().square().cpu().numpy()
                bar = max([MIN_SHARE * squares[len(typed)], *squares[: len(typed)]])
                rows[row] = _named(sites.assign(square=squares[len(typed) + 1 :]), bar)
    named = {row: columns for row, columns in rows.items() if columns}
    return loci.join(pd.DataFrame.from_dict(named, orient="index")) if named else loci


def _imputed_near(
    matched: MatchedPanel, cohort: Cohort, haplotype: Haplotype
) -> tuple[pd.DataFrame, Tensor]:
    """The well-imputed untyped variants near a haplotype, and their dosages."""
    # The panel's own positions, since the study's may be of another build.
    inside = matched.columns[cohort.variants["variant"].isin(haplotype.variants["variant"])]
    if (own := matched.sites.iloc[inside[inside >= 0]]).empty:
        return own, torch.empty(0, len(cohort.samples))
    near = matched.sites["pos"].between(own["pos"].min() - REACH, own["pos"].max() + REACH)
    rows = np.flatnonzero(near & (matched.sites["chrom"] == own["chrom"].iloc[0]))
    mine = np.flatnonzero(np.isin(matched.columns, rows))
    typed, dosages = np.searchsorted(rows, matched.columns[mine]), cohort.dosages(mine)
    given = torch.from_numpy(np.where(matched.swapped[mine, None], 2 - dosages, dosages))
    panel, sure = matched.panel.take(rows).cpu(), torch.zeros_like(given, dtype=torch.bool)
    found = panel.impute(typed, call_likelihood(given), sure, quick=True)
    quality = imputation_r2(found.mean.T, found.variance.T, found.mean.mean(1)).numpy()
    kept = np.setdiff1d(np.flatnonzero(quality >= MIN_QUALITY), typed)
    return matched.sites.iloc[rows[kept]].assign(quality=quality[kept]), found.mean[kept]


def _named(sites: pd.DataFrame, bar: float) -> dict[str, Any]:
    """Nothing, if the haplotype or a typed variant is clearly the better account."""
    sites = sites[(sites["r2"] >= MIN_R2) & (sites["square"] >= bar)]
    if sites.empty:
        return {}
    sites = sites.sort_values("square", ascending=False, kind="stable")
    best = sites.iloc[0]
    close = sites["name"][sites["square"] >= best["square"] - CLOSE]
    return {
        "likely_variant": best["name"],
        "likely_variant_r2": float(best["r2"]),
        "likely_variant_quality": float(best["quality"]),
        "likely_variant_others": ";".join(close.iloc[1 : OTHERS + 1]),
    }
