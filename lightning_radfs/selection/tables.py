"""The endpoints' results as the tables of a `Selection`."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.estimates import Estimates, cumulants, estimate
from lightning_radfs.selection.result import EndpointResult
from lightning_radfs.stats.endpoints import ANY
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.power import detectable_effect, detectable_odds_ratio
from lightning_radfs.stats.sources import Reconstruction, Spread

EXACT_ROWS = 1000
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
        self.analysis, self.nulls = analysis, analysis.nulls
        self.measures = dict.fromkeys(["odds_ratio", *(n.measure for n in self.nulls.values())])
        self.orders = {name: result.order for name, result in results.items()}

    def variants(self) -> pd.DataFrame:
        """`selection.tsv`: each endpoint's rows, best first."""
        counts, endpoints = self._counts(), list(self.orders)
        sums = cumulants(self.analysis, self.spread)
        parts = [
            self._columns(endpoint, counts[self._people_of(endpoint)], *estimates)
            for endpoint, estimates in zip(
                endpoints, self.spread(partial(self._estimates, sums), endpoints), strict=True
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

    def endpoints(self) -> pd.DataFrame:
        """`Selection.endpoints`."""
        rows = {
            name: {
                "measure": null.measure.replace("_", " "),
                "binary": null.for_effects is null.binary,
                "level": self.results[name].level,
            }
            for name, null in self.nulls.items()
        }
        return pd.DataFrame.from_dict(rows, "index")

    def gene_tests(self) -> pd.DataFrame:
        """`gene_tests.tsv`: each endpoint's sets of rare variants, best first."""
        parts = []
        for name in self.nulls:
            result = self.results[name]
            if (table := result.tables.get("gene_tests")) is not None:
                decided = pd.DataFrame(
                    [
                        (s.name, s.p_adjusted, s.selected, s.via)
                        for s in result.signals
                        if s.evidence == "gene"
                    ],
                    columns=["name", "p_adjusted", "selected", "via"],
                )
                best = decided.sort_values(["selected", "p_adjusted"], ascending=[False, True])
                best = best.drop_duplicates("name").set_index("name")
                table = table.assign(
                    p_adjusted=table["name"].map(best.p_adjusted).astype(float).fillna(1),
                    selected=table["name"].map(best.selected).eq(True),
                    via=table["name"].map(best.via).astype(object).where(pd.notna, ""),
                )
                table.insert(0, "endpoint", name)
                parts.append(
                    table.sort_values(["p_adjusted", "neg_log10_p"], ascending=[True, False])
                )
        return pd.concat(parts or [pd.DataFrame()], ignore_index=True)

    def errors(self, network: Reconstruction | None) -> pd.DataFrame:
        """Each person's error at the top hits, sorted so that no row can be traced to a person."""
        none = pd.DataFrame({"endpoint": [], "variant": [], "case": np.zeros(0, bool), "error": []})
        if network is None:
            return none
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
        return pd.concat(parts or [none], ignore_index=True)

    def detectable(self) -> pd.DataFrame:
        """What each endpoint's counts could have shown, for a few allele frequencies."""
        rows = [
            {"endpoint": name, "frequency": frequency, null.measure: self._limit(name, frequency)}
            for name, null in self.nulls.items()
            for frequency in (0.05, 0.1, 0.2, 0.4)
        ]
        return pd.DataFrame(rows, columns=["endpoint", "frequency", *self.measures])

    def _limit(self, endpoint: str, frequency: float) -> float:
        null = self.nulls[endpoint]
        test = frequency, self.results[endpoint].level, min(self.panel.categories - 1, 2)
        if null.binary is null:
            return detectable_odds_ratio(int(null.cases.sum()), int(null.controls.sum()), *test)
        effect = null.unit * detectable_effect(float(null.weight.sum()), *test)
        return float(null.shown(torch.tensor(effect)))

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

    def _genotypes(self, endpoint: str, people: Tensor) -> list[str]:
        """How many have 0, 1 and 2 copies of each hit. A spreadsheet takes 3/10/25 for a date."""
        panel, counts = self.panel, []
        for rows in panel.variants[self._hits(endpoint).tolist()].split(512):
            calls = panel.genotypes[rows][:, people].round()
            counts += torch.stack(
                [(calls == k).sum(1) for k in range(panel.categories)], 1
            ).tolist()
        return [";".join(map(str, row)) for row in counts]

    def _estimates(self, sums: dict[str, Tensor], endpoint: str) -> tuple[Estimates, np.ndarray]:
        """Every variant's estimates, and the lead of each hit."""
        panel, name = self.panel, self._people_of(endpoint)
        found = estimate(panel, self.analysis.models[name], self.results[endpoint], sums[name])
        return found, panel.leads(panel.variants[self._hits(endpoint).tolist()]).cpu().numpy()

    def _columns(
        self, endpoint: str, counts: np.ndarray, found: Estimates, leads: np.ndarray
    ) -> dict[str, np.ndarray]:
        result, order = self.results[endpoint], self.orders[endpoint]
        null = self.nulls[self._people_of(endpoint)]
        by_variant = {
            "variant": self.names,
            "selected": result.selected,
            "p_adjusted": result.p_adjusted,
            "evidence": result.evidence,
            "p_single": np.where(
                np.isnan(found.neg_log10_p + result.p_single),
                result.p_single,
                10 ** -found.neg_log10_p.clip(max=300),
            ),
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

        def rounded(values: np.ndarray) -> np.ndarray:
            """Past the first rows, four digits: more would claim too much, and print slowly."""
            values = values[order]
            rest = values[EXACT_ROWS:]
            scale = 10 ** (3 - np.floor(np.log10(np.abs(rest).clip(1e-3, 1e3))))
            rest[:] = np.round(rest * scale) / scale
            return values

        raw = np.full(len(order), np.nan)
        if result.log_p_test is not None:
            raw = np.abs(result.log_p_test) / math.log(10)
            np.copyto(raw, found.neg_log10_p, where=np.isnan(raw))

        def first(values: Any, rest: str | float) -> np.ndarray:
            column = np.full(len(order), rest, object if rest == "" else float)
            column[: len(values)] = values
            return column

        shown = null.shown(torch.from_numpy(np.stack([found.beta, found.low, found.high])))
        effect, low, high = map(rounded, shown.numpy())
        return {
            "endpoint": np.array([endpoint], object).repeat(len(order)),
            **{name: values[order] for name, values in by_variant.items()},
            **{
                name: effect if name == null.measure else np.full_like(effect, np.nan)
                for name in self.measures
                if name != "beta"  # Every kind has that, below.
            },
            "ci_low": low,
            "ci_high": high,
            "n_cases": counts[0, order].astype(int),
            "n_controls": counts[1, order].astype(int),
            "frequency_cases": counts[2, order],
            "frequency_controls": counts[3, order],
            "lead": first(self.names[leads], ""),
            **{name: detail(name, rest) for name, rest in DETAILS.items()},
            "beta": rounded(found.beta),
            "standard_error": rounded(found.error),
            "neg_log10_p": rounded(found.neg_log10_p),
            "test": (result.evidence if result.test is None else result.test)[order],
            "neg_log10_p_test": rounded(raw),
            "frequency": rounded(np.nansum(counts[:2] * counts[2:], 0) / counts[:2].sum(0).clip(1)),
            "genotypes_cases": first(self._genotypes(endpoint, null.cases), ""),
            "genotypes_controls": first(self._genotypes(endpoint, null.controls), ""),
            "imputation_r2": self.sites["r2"].to_numpy(float)[order],
            "via": detail("via", ""),
        }
