"""The ensemble, as evidence may read it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from lightning_radfs.selection.error_summary import ErrorSummary
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.sources import Reconstruction


@dataclass(frozen=True)
class LocalNetwork:
    """What the ensemble makes of each variant's own locus, with every other variant hidden.

    No other locus can then spill over into a value, whatever the network has learned. A person's
    values come from learners that never trained on them, and are NaN if any call that the network
    would see is missing. Give the variants in the panel's order. `summary` compares the
    ordinary errors of an endpoint's cases and non-cases, and may only choose what to test.
    """

    panel: Panel
    ensemble: Reconstruction
    summary: ErrorSummary

    def errors(self, variants: Tensor) -> Tensor:
        """`[variants, people]`: how badly its LD neighbours predict each variant."""
        return self._read(variants, lambda *at, own: self.ensemble.errors(*at)[own][:, None])[:, 0]

    def probabilities(self, variants: Tensor) -> Tensor:
        """`[variants, genotypes, people]`: what its LD neighbours predict for each variant."""
        read = self.ensemble.probabilities
        return self._read(variants, lambda *at, own: read(*at)[own])

    def codes(self, variants: Tensor) -> Tensor:
        """`[variants, units, people]`: the latent code of each variant with its LD neighbours."""
        return self._read(variants, lambda *at, own: self.ensemble.codes(*at)[own[0]], shown=True)

    def windows(self, variants: Tensor) -> Iterator[tuple[int, slice, Tensor]]:
        """Each window that holds some of the variants: its number, its span and those variants."""
        starts = variants.new_tensor([span.start for span in self.ensemble.windows])
        home = torch.searchsorted(starts, variants, right=True) - 1
        for window in home.unique().tolist():
            yield window, self.ensemble.windows[window], variants[home == window]

    def _read(self, variants: Tensor, read: Callable[..., Tensor], shown: bool = False) -> Tensor:
        panel, parts = self.panel, []
        if (variants.diff() < 0).any():
            raise ValueError("Give the variants in the panel's order.")
        for window, span, some in self.windows(variants):
            visible = panel.correlation(some, span) > max(0.16, 5 / panel.people**0.5)
            visible[torch.arange(len(some), device=some.device), some - span.start] = shown
            masks, which = visible.unique(dim=0, return_inverse=True)  # lone variants share one
            gaps = visible.float() @ panel.genotypes[span].isnan().float() > 0
            values = read(window, masks, own=(which, some - span.start))
            parts.append(values.masked_fill(gaps[:, None], torch.nan))
        return torch.cat(parts or [panel.genotypes[:0][:, None]])
