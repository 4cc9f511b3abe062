"""Verdicts as the tables and sentences of a `Selection`."""

from collections.abc import Mapping
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.stats import follow_up
from lightning_radfs.stats.analysis import Analysis, Interaction, Verdict
from lightning_radfs.stats.firth import firth
from lightning_radfs.stats.null import Null
from lightning_radfs.stats.panel import BLOCK_CELLS, Panel, blocks
from lightning_radfs.stats.sources import Reconstruction, Spread
from lightning_radfs.stats.structure import MIN_MARKERS

ODDS_RATIO_CELLS = 2_000_000
INTERVALS = 20
ERROR_HITS = 4


def ranked(verdict: Verdict) -> np.ndarray:
    """Variants from the strongest to the weakest."""
    keys = (verdict.p_single, verdict.order_key, verdict.p_adjusted, ~verdict.selected)
    return np.lexsort(keys)


def counts(panel: Panel, nulls: list[Null], spread: Spread) -> np.ndarray:
    """`[nulls, 4, variants]`: called cases and controls, then their effect-allele frequencies."""
    groups = torch.stack([g for null in nulls for g in (null.cases, null.controls)], dim=1).float()

    def count(block: slice) -> Tensor:
        dosages = panel.genotypes[block]
        total, called = dosages @ groups, groups.sum(0).expand(len(dosages), -1)
        if total.isnan().any():
            total, called = dosages.nan_to_num() @ groups, (~dosages.isnan()).float() @ groups
        return torch.stack([called, total / called / (panel.categories - 1)])

    table = torch.cat(spread(count, panel.blocks), dim=1).double().cpu().numpy()
    return table.reshape(2, -1, len(nulls), 2).transpose(2, 0, 3, 1).reshape(len(nulls), 4, -1)


def endpoint_table(
    variants: pd.DataFrame,
    panel: Panel,
    null: Null,
    verdict: Verdict,
    ks: np.ndarray,
    delta: np.ndarray,
    counted: np.ndarray,
) -> pd.DataFrame:
    """One endpoint's rows of `selection.tsv`, best first."""
    order = torch.from_numpy(ranked(verdict)).to(panel.controls.device)
    hits = order[: verdict.selected.sum()]
    odds = _odds_ratios(panel, null, order, len(hits))
    names = variants["variant"].to_numpy()
    details = {
        name: np.full(len(names), "", object) for name in ("lead", "specificity", "shared_with")
    }
    details["lead"][hits.tolist()] = names[follow_up.leads(panel, hits).tolist()]
    stability = np.full(len(names), np.nan)
    for variant, hit in verdict.hits.items():
        if verdict.selected[variant]:
            stability[variant], details["specificity"][variant] = hit.stability, hit.specificity
            details["shared_with"][variant] = ";".join(hit.shared_with)
    table = pd.DataFrame(
        {
            "variant": names,
            "selected": verdict.selected,
            "p_adjusted": verdict.p_adjusted,
            "evidence": verdict.evidence,
            "p_single": verdict.p_single,
            "ks_statistic": ks,
            "delta": delta,
            **{name: variants[name] for name in ("chrom", "pos", "effect_allele", "other_allele")},
            **dict(zip(("odds_ratio", "ci_low", "ci_high"), odds.T, strict=True)),
            "n_cases": counted[0].astype(int),
            "n_controls": counted[1].astype(int),
            "frequency_cases": counted[2],
            "frequency_controls": counted[3],
            **details,
            "stability": stability,
        }
    )
    return table.take(order.cpu().numpy())


def _odds_ratios(panel: Panel, null: Null, order: Tensor, hits: int) -> np.ndarray:
    """Firth estimates, with intervals for the hits and the best; a long panel's tail gets none."""
    bounded = max(hits, INTERVALS)
    estimated = max(bounded, 100, ODDS_RATIO_CELLS // panel.people if panel.size <= 5000 else 0)
    odds = np.full((panel.size, 3), np.nan)
    size = max(BLOCK_CELLS // 4 // null.design.numel(), 4)
    for rows, interval in ((order[:bounded], True), (order[bounded:estimated], False)):
        for block in blocks(len(rows), size):
            estimates = firth(panel.genotypes[rows[block]], null, interval)
            odds[rows[block].tolist()] = estimates.exp().cpu().numpy()
    return odds


def interaction_table(
    names: np.ndarray, verdicts: Mapping[str, Verdict], alpha: float
) -> pd.DataFrame:
    """`interactions.tsv`."""
    rows = [
        asdict(found)
        | {
            "endpoint": endpoint,
            "variant": names[found.variant],
            "partners": ";".join(names[list(found.partners)]),
        }
        for endpoint, verdict in verdicts.items()
        for found in verdict.interactions
        if verdict.selected[found.variant]
    ]
    table = pd.DataFrame(rows, columns=["endpoint", *(field.name for field in fields(Interaction))])
    table.insert(7, "interaction", table["p_interaction_adjusted"] <= alpha)
    return table


def error_table(
    names: np.ndarray, network: Reconstruction, endpoint: str, null: Null, verdict: Verdict
) -> pd.DataFrame:
    """Each person's error at the top hits, sorted so that no row can be traced to a person."""
    starts = [span.start for span in network.windows]
    parts = [pd.DataFrame({"endpoint": [], "variant": [], "case": np.zeros(0, bool), "error": []})]
    for variant in ranked(verdict)[: min(verdict.selected.sum(), ERROR_HITS)]:
        window = int(np.searchsorted(starts, variant, side="right")) - 1
        errors = network.errors(window)[0, variant - starts[window]]
        shown = null.known & ~errors.isnan()
        columns = {"case": null.cases[shown].cpu().numpy(), "error": errors[shown].cpu().numpy()}
        part = pd.DataFrame({"endpoint": endpoint, "variant": names[variant], **columns})
        parts.append(part.sort_values("error"))
    return pd.concat(parts[1:] or parts, ignore_index=True)


def detectable_table(analysis: Analysis, level: float) -> pd.DataFrame:
    """What each endpoint's counts could have shown, for a few allele frequencies."""
    ploidy = min(analysis.panel.categories - 1, 2)
    rows = [
        (name, frequency, follow_up.detectable_odds_ratio(*sizes, frequency, level, ploidy))
        for name, outcome in analysis.outcomes.items()
        for sizes in [(int(outcome.null.cases.sum()), int(outcome.null.controls.sum()))]
        for frequency in (0.05, 0.1, 0.2, 0.4)
    ]
    return pd.DataFrame(rows, columns=["endpoint", "frequency", "odds_ratio"])


def search_notes(analysis: Analysis, verdicts: Mapping[str, Verdict], structure: bool) -> list[str]:
    """What the default adjusted for, and where it searched less than everything."""
    if analysis.markers:
        factors = ", ".join(f"{name} {v.inflation:.2f}" for name, v in verdicts.items())
        notes = [
            f"Ancestry and relatedness were measured on {analysis.markers:,} variants: "
            f"{analysis.components} principal components joined the covariates, and every test "
            f"was corrected for the inflation that remained ({factors})."
        ]
    else:
        cause = (
            f"fewer than {MIN_MARKERS} independent common variants" if structure else "turned off"
        )
        notes = [
            f"Ancestry and relatedness were not measured ({cause}), so only supplied covariates "
            "adjust for them. If ancestry differs between cases and controls, supply principal "
            "components, and remove close relatives."
        ]
    size = analysis.panel.size
    for kind in ("pair", "triple"):
        searched = [v.searched[kind] for v in verdicts.values() if kind in v.searched]
        if searched and min(searched) < size:
            notes.append(
                f"{kind.capitalize()}s were screened among the {min(searched):,} or more of "
                f"{size:,} variants with the strongest single evidence, and corrected for all; "
                "an interaction with no single evidence at all can be missed."
            )
        elif searched:
            scope = "variants" if kind == "pair" else "common variants not in LD"
            notes.append(f"All {kind}s of {scope} were screened.")
    return notes
