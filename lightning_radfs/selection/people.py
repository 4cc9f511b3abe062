"""What selection learned about individual people. These tables hold IDs."""

import pandas as pd
import torch

from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.poor_fits import with_poor_fits
from lightning_radfs.stats.ancestry import Markers, evenly
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.svd import thin_svd

FEWEST_MARKERS, MOST_MARKERS = 30, 800


def with_people(samples: pd.DataFrame, analysis: Analysis, factors: pd.DataFrame) -> pd.DataFrame:
    """`samples.tsv` with poor fits, outlying covariates and ancestry components."""
    outliers = analysis.design.outliers
    table = pd.DataFrame({"sample": outliers.index})
    if len(samples):
        table = with_poor_fits(samples, factors, analysis.notes)
    components = analysis.components.T.cpu().numpy() * len(table) ** 0.5
    return table.assign(
        outlying_covariates=[";".join(outliers.columns[far]) for far in outliers.to_numpy(bool)],
        **{f"PC{number}": scores for number, scores in enumerate(components, 1)},
    )


def ancestry_view(panel: Panel) -> pd.DataFrame:
    """The first two components of unlinked variants, before any adjustment, for a figure."""
    markers = Markers.of(panel)
    if len(markers.unlinked) < FEWEST_MARKERS:
        return pd.DataFrame()
    rows = centred(markers.dosages[evenly(markers.unlinked, MOST_MARKERS)])
    rows = torch.nn.functional.normalize(rows, dim=1)
    scores = thin_svd(rows)[1][:2]
    return pd.DataFrame(scores.T.cpu().numpy() * panel.people**0.5, columns=["PC1", "PC2"])


def related_pairs(analysis: Analysis) -> pd.DataFrame:
    """`relatives.tsv`, closest first; without columns if there are none."""
    if not (analysis.structure and len(relatives := analysis.structure.relatives)):
        return pd.DataFrame()
    first, second = analysis.design.covariates.index.to_numpy()[relatives.pairs.cpu().numpy()]
    columns = {
        "sample_1": first,
        "sample_2": second,
        "kinship": relatives.relatedness.cpu().numpy() / 2,
        "declared": relatives.declared.cpu().numpy(),
    }
    return pd.DataFrame(columns).sort_values("kinship", ascending=False, ignore_index=True)
