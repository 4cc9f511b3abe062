"""A study made ready for testing: its structure, and the null model of each outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lightning_radfs.stats import structure
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.probes import Outcome
from lightning_radfs.stats.products import fast_products


@dataclass(frozen=True)
class Analysis:
    """A study, ready for testing.

    Attributes:
        panel: Its covariates include the ancestry components.
        outcomes: Each endpoint, then `any` if there are several.
        components: How many ancestry components were added.
        markers: How many variants showed ancestry and relatedness; 0 on a short panel.
    """

    panel: Panel
    outcomes: dict[str, Outcome]
    components: int
    markers: int


def prepare(panel: Panel, endpoints: Mapping[str, Tensor], structured: bool = True) -> Analysis:
    """Fit the null models of endpoints (1, 0 or NaN), with ancestry if the panel shows it."""
    counts = dict(endpoints)
    if len(counts) > 1:
        status = torch.stack(list(counts.values()))
        counts[ANY] = status.nansum(0).masked_fill(status.isnan().all(0), torch.nan)
    with fast_products():
        markers = structure.markers(panel) if structured else None
        components = None if markers is None else structure.ancestry(markers, panel)
    supplied = panel.covariates.shape[1]
    if components is not None:
        panel = replace(panel, covariates=torch.cat([panel.covariates, components], dim=1))
    control = None if markers is None else structure.Markers.of(markers, panel)

    def fit(count: Tensor) -> Outcome:
        # A few cases cannot carry many components; genomic control covers those left out.
        affordable = max(int(min((count > 0).sum(), (count == 0).sum())) // 5, 2)
        return Outcome.fit(count, panel.covariates[:, : supplied + affordable], control)

    return Analysis(
        panel,
        {name: fit(count) for name, count in counts.items()},
        panel.covariates.shape[1] - supplied,
        0 if markers is None else len(markers),
    )
