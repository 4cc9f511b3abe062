"""What a selection rule decided for a whole study, and the sentences that go with it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lightning_radfs.stats.analysis import Analysis
from lightning_radfs.stats.discovery import Rule
from lightning_radfs.stats.endpoints import ANY, UNION
from lightning_radfs.stats.evidence.network import summarise_errors
from lightning_radfs.stats.ks import above_quantile
from lightning_radfs.stats.sources import Reconstruction, Spread, serially
from lightning_radfs.stats.structure import MIN_MARKERS
from lightning_radfs.stats.verdicts import Verdict, joined, verdicts


@dataclass(frozen=True)
class Decision:
    """The outcome of a rule. Its dictionaries have an entry for each endpoint, and for `any`.

    Attributes:
        verdicts: What was selected, and why.
        ks: Each variant's KS statistic between the errors of cases and of controls.
        delta: The difference between their mean errors.
        level: The p-value that a single variant must reach.
        notes: What was searched and adjusted for, in sentences.
    """

    verdicts: dict[str, Verdict]
    ks: dict[str, np.ndarray]
    delta: dict[str, np.ndarray]
    level: float
    notes: list[str] = field(default_factory=list)

    def narrowed(self, quantile: float) -> Self:
        """Only the hits whose Δ reaches a quantile of the hits' Δ."""
        kept = {
            name: replace(
                found, selected=above_quantile(self.delta[name], found.selected, quantile)
            )
            for name, found in self.verdicts.items()
        }
        note = f"Only hits whose Δ reaches the {quantile:g} quantile were kept."
        return replace(self, verdicts=kept, notes=[*self.notes, note])

    def with_union(self, alpha: float) -> Self:
        """Add the paper's union: what any one endpoint selects, with their smallest p-value."""
        endpoints = [found for name, found in self.verdicts.items() if name != ANY]
        union = replace(
            joined([(found, 1.0) for found in endpoints], alpha),
            selected=np.any([found.selected for found in endpoints], axis=0),
            p_single=self.verdicts[ANY].p_single,
        )
        note = f"`{ANY}` has an error rate of its own; that of `{UNION}` adds up over endpoints."
        return replace(self, verdicts=self.verdicts | {UNION: union}, notes=[*self.notes, note])


def calibrated_decision(
    analysis: Analysis, rule: Rule, network: Reconstruction, spread: Spread = serially
) -> Decision:
    """The default rule, with an ensemble's errors among its evidence."""
    summary = summarise_errors(network, [o.null for o in analysis.outcomes.values()], spread)
    found, level = verdicts(analysis, rule, (network, summary), spread)
    ks, delta = (
        dict(zip(analysis.outcomes, rows.cpu().numpy(), strict=True))
        for rows in (summary.ks, summary.delta)
    )
    return Decision(found, ks, delta, level)


def search_notes(analysis: Analysis, decision: Decision, structure: bool) -> list[str]:
    """What the default adjusted for, and where it searched less than everything."""
    if analysis.markers:
        factors = ", ".join(f"{name} {v.inflation:.2f}" for name, v in decision.verdicts.items())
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
        searched = [v.searched[kind] for v in decision.verdicts.values() if kind in v.searched]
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
