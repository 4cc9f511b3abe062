"""The endpoints' results as the tables of a `Selection`."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.result import EndpointResult
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.panel import BLOCK_CELLS, blocks
from lightning_radfs.stats.power import detectable_odds_ratio
from lightning_radfs.stats.sources import Reconstruction, Spread

ODDS_RATIO_CELLS = 2_000_000
INTERVALS = 20
ERROR_HITS = 4
# The columns of hits and demoted variants, and what other rows hold. Whole numbers are variants.
DETAILS: dict[str, str | float] = {
    "specificity": "",
    "shared_with": "",
    "stability": np.nan,
    "artefact_check": "",
    "demoted": "",
    "explained_by": "",
}
INTERACTION_COLUMNS = [
    *("endpoint", "variant", "kind", "partners", "p_adjusted", "p_interaction"),
    *("p_interaction_adjusted", "n_cases", "n_controls"),
]


class Tables:
    """Builds the tables. Every rank must ask for `variants`, whose work they share."""

    def __init__(
        self,
        variants: pd.DataFrame,
        analysis: Analysis,
        results: dict[str, EndpointResult],
        spread: Spread,
    ) -> None:
        self.sites, self.names = variants, variants["variant"].to_numpy()
        self.panel, self.results, self.spread = analysis.panel, results, spread
        self.nulls = analysis.nulls
        self.orders = {name: result.order for name, result in results.items()}

    def variants(self) -> pd.DataFrame:
        """`selection.tsv`: each endpoint's rows, best first."""
        counts, endpoints = self._counts(), list(self.orders)
        parts = [
            self._columns(endpoint, counts[self._people_of(endpoint)], *estimates)
            for endpoint, estimates in zip(
                endpoints, self.spread(self._estimates, endpoints), strict=True
            )
        ]
        columns = {name: np.concatenate([p.pop(name) for p in parts]) for name in list(parts[0])}
        return pd.DataFrame(columns, copy=False)

    def interactions(self, alpha: float) -> pd.DataFrame:
        """`interactions.tsv`."""
        rows = [
            found
            | {
                "endpoint": endpoint,
                "variant": self.names[found["variant"]],
                "partners": ";".join(self.names[found["partners"]]),
            }
            for endpoint, result in self.results.items()
            for found in result.interactions
            if result.selected[found["variant"]]
        ]
        table = pd.DataFrame(rows, columns=INTERACTION_COLUMNS)
        table.insert(7, "interaction", table["p_interaction_adjusted"] <= alpha)
        return table

    def errors(self, network: Reconstruction) -> pd.DataFrame:
        """Each person's error at the top hits, sorted so that no row can be traced to a person."""
        starts, parts = [span.start for span in network.windows], []
        for endpoint, null in self.nulls.items():
            for variant in self._hits(endpoint)[:ERROR_HITS]:
                window = int(np.searchsorted(starts, variant, side="right")) - 1
                errors = network.errors(window)[0, variant - starts[window]]
                shown = null.known & ~errors.isnan()
                columns = {
                    "endpoint": endpoint,
                    "variant": self.names[variant],
                    "case": null.cases[shown].cpu().numpy(),
                    "error": errors[shown].cpu().numpy(),
                }
                parts.append(pd.DataFrame(columns).sort_values("error"))
        none = pd.DataFrame({"endpoint": [], "variant": [], "case": np.zeros(0, bool), "error": []})
        return pd.concat(parts or [none], ignore_index=True)

    def detectable(self) -> pd.DataFrame:
        """What each endpoint's counts could have shown, for a few allele frequencies."""
        ploidy = min(self.panel.categories - 1, 2)
        rows = [
            (name, frequency, detectable_odds_ratio(*sizes, frequency, ploidy=ploidy, level=level))
            for name, null in self.nulls.items()
            for sizes in [(int(null.cases.sum()), int(null.controls.sum()))]
            for level in [self.results[name].level]
            for frequency in (0.05, 0.1, 0.2, 0.4)
        ]
        return pd.DataFrame(rows, columns=["endpoint", "frequency", "odds_ratio"])

    def _people_of(self, endpoint: str) -> str:
        """The union describes the cases and controls of `any`."""
        return endpoint if endpoint in self.nulls else ANY

    def _hits(self, endpoint: str) -> np.ndarray:
        return self.orders[endpoint][: self.results[endpoint].selected.sum()]

    def _counts(self) -> dict[str, np.ndarray]:
        """`[4, variants]`: called cases and controls, then their effect-allele frequencies."""
        masks = [mask for null in self.nulls.values() for mask in (null.cases, null.controls)]
        panel, groups = self.panel, torch.stack(masks, dim=1).float()

        def count(block: slice) -> Tensor:
            dosages = panel.genotypes[block]
            total, called = dosages @ groups, groups.sum(0).expand(len(dosages), -1)
            if total.isnan().any():
                total, called = dosages.nan_to_num() @ groups, observed(dosages) @ groups
            return torch.stack([called, total / called / (panel.categories - 1)])

        table = torch.cat(self.spread(count, panel.blocks), dim=1).double().cpu().numpy()
        table = table.reshape(2, panel.size, -1, 2).transpose(2, 0, 3, 1).reshape(-1, 4, panel.size)
        return dict(zip(self.nulls, table, strict=True))

    def _estimates(self, endpoint: str) -> tuple[np.ndarray, np.ndarray]:
        """The Firth odds ratios `[rows, 3]` of the first rows, and the lead of each hit.

        The hits and the best of the rest get intervals; a long panel's tail gets no estimate.
        """
        panel, null = self.panel, self.nulls[self._people_of(endpoint)]
        order = torch.from_numpy(self.orders[endpoint]).to(panel.controls.device)
        hits = len(self._hits(endpoint))
        bounded = max(hits, INTERVALS)
        estimated = max(bounded, 100, ODDS_RATIO_CELLS // panel.people if panel.size <= 5000 else 0)
        size = max(BLOCK_CELLS // 4 // null.design.numel(), 4)
        odds = [
            null.effects(panel.genotypes[rows[block]], interval)
            for rows, interval in ((order[:bounded], True), (order[bounded:estimated], False))
            for block in blocks(len(rows), size)
        ]
        leads = panel.leads(order[:hits])
        return torch.cat(odds).exp().cpu().numpy(), leads.cpu().numpy()

    def _columns(
        self, endpoint: str, counts: np.ndarray, odds: np.ndarray, leads: np.ndarray
    ) -> dict[str, np.ndarray]:
        result, order = self.results[endpoint], self.orders[endpoint]
        by_variant = {
            "variant": self.names,
            "selected": result.selected,
            "p_adjusted": result.p_adjusted,
            "evidence": result.evidence,
            "p_single": result.p_single,
            "ks_statistic": result.ks_statistic,
            "delta": result.delta,
            **{
                name: self.sites[name].to_numpy()
                for name in ("chrom", "pos", "effect_allele", "other_allele")
            },
        }

        def detail(name: str, rest: str | float) -> np.ndarray:
            column = np.full(len(order), rest, object if rest == "" else float)
            for variant, row in result.details.items():
                value = row.get(name, rest)
                column[variant] = self.names[value] if type(value) is int else value
            return column[order]

        def first(values: Any, rest: str | float) -> np.ndarray:
            column = np.full(len(order), rest, object if rest == "" else float)
            column[: len(values)] = values
            return column

        return {
            "endpoint": np.array([endpoint], object).repeat(len(order)),
            **{name: values[order] for name, values in by_variant.items()},
            "odds_ratio": first(odds[:, 0], np.nan),
            "ci_low": first(odds[:, 1], np.nan),
            "ci_high": first(odds[:, 2], np.nan),
            "n_cases": counts[0, order].astype(int),
            "n_controls": counts[1, order].astype(int),
            "frequency_cases": counts[2, order],
            "frequency_controls": counts[3, order],
            "lead": first(self.names[leads], ""),
            **{name: detail(name, rest) for name, rest in DETAILS.items()},
        }
