"""The fit-end stage that selects variants."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd
import torch
from lightning.pytorch import Trainer

from lightning_radfs.callbacks.selection_tables import Tables
from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.results.selection import Selection
from lightning_radfs.stats.analysis import Analysis, prepare
from lightning_radfs.stats.decision import Decision, calibrated_decision, search_notes
from lightning_radfs.stats.discovery import Rule
from lightning_radfs.stats.evidence.search import EVIDENCE
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.published import pooled_verdict
from lightning_radfs.stats.sources import Genotypes

NOT_CALIBRATED = (
    "These p-values are NOT CALIBRATED: the published rule counts each case once for each learner, "
    "and selects noise far more often than its level. Use the default method for discoveries."
)
NO_KS = (
    "KS evidence was not used: the starting model was trained on a study's controls, and would "
    "favour any of them who are in this cohort too."
)


class KSDeltaSelection(Stage):
    """Select the variants that matter for each endpoint, and for any of them.

    Args:
        method: `calibrated` holds its error rate. `ks` and `combined` are the rules of Mapelli
            2022, whose p-values are not calibrated.
        alpha: The error rate, for each endpoint.
        error_rate: `fwer` bounds the chance of any false hit; `fdr` the expected share of them.
        delta: Keep only the hits whose Δ reaches this quantile of the hits' Δ. It is 0.5 for
            `combined` unless given, and otherwise off.
        evidence: The kinds of evidence to use; all by default: single, genotypic, ks, anomaly,
            pattern, pair and triple.
        structure: Whether to adjust for ancestry and relatedness, where the panel shows them.
        univariate: For `ks` and `combined`: train on each endpoint's own controls.
        enabled: Whether this stage runs.
    """

    resample_any = True

    def __init__(
        self,
        method: Literal["calibrated", "ks", "combined"] = "calibrated",
        alpha: float = 0.05,
        error_rate: Literal["fwer", "fdr"] = "fwer",
        delta: float | None = None,
        evidence: list[str] | None = None,
        structure: bool = True,
        univariate: bool = False,
        enabled: bool = True,
    ) -> None:
        super().__init__(enabled)
        published = method != "calibrated"
        mistakes = {
            "method must be calibrated, ks or combined": published
            and method not in ("ks", "combined"),
            "error_rate must be fwer or fdr": error_rate not in ("fwer", "fdr"),
            "alpha must lie between 0 and 1": not 0 < alpha < 1,
            "delta is a quantile, between 0 and 1": not 0 <= (delta or 0) <= 1,
            f"evidence must be some of {', '.join(EVIDENCE)}": evidence is not None
            and not (evidence and set(evidence) <= set(EVIDENCE)),
            "delta cannot narrow an fdr selection: a part of one has no error rate": delta
            is not None
            and error_rate == "fdr",
            "evidence and error_rate belong to the calibrated method": published
            and (evidence is not None or error_rate == "fdr"),
            "univariate belongs to the ks and combined methods": univariate and not published,
            "ks takes no delta: use the combined method": method == "ks" and delta is not None,
        }
        for message, made in mistakes.items():
            if made:
                raise InputError(f"selection: {message}")
        self.method, self.error_rate, self.structure = method, error_rate, structure
        self.delta = 0.5 if method == "combined" and delta is None else delta
        self.rule = Rule(alpha, error_rate == "fdr", tuple(evidence or EVIDENCE))
        self.resampling = ("own" if univariate else "shared") if published else None

    def run(self, trainer: Trainer, pl_module: Any) -> None:
        data: Any = trainer.datamodule  # type: ignore[attr-defined]
        study, calibrated = data.study, self.method == "calibrated"
        if not isinstance(study, Study) or study.endpoints.columns.empty:
            raise InputError("selection needs genotypes and at least one endpoint")
        analysis = analyse(study, data.inputs(pl_module.device), calibrated and self.structure)
        decide = self._calibrated if calibrated else self._published
        decision = decide(analysis, pl_module)
        if self.delta is not None:
            decision = decision.narrowed(self.delta)
        if len(decision.verdicts) > 1:
            decision = decision.with_union(self.rule.alpha)
        tables = Tables(study.cohort.variants, analysis, decision, pl_module.spread)
        pl_module.results.selection = Selection(
            tables.variants(),
            tables.interactions(self.rule.alpha),
            tables.errors(pl_module.reconstruction),
            tables.detectable(),
            self.method,
            self.error_rate,
            self.rule.alpha,
            decision.notes,
            tables.names.tolist(),
        )

    def _calibrated(self, analysis: Analysis, pl_module: Any) -> Decision:
        rule, notes = self.rule, []
        if pl_module.transfer and pl_module.transfer.may_know_controls:
            rule = replace(rule, evidence=tuple(k for k in rule.evidence if k != "ks"))
            notes.append(NO_KS)
        decision = calibrated_decision(analysis, rule, pl_module.reconstruction, pl_module.spread)
        return replace(decision, notes=notes + search_notes(analysis, decision, self.structure))

    def _published(self, analysis: Analysis, pl_module: Any) -> Decision:
        network, notes = pl_module.reconstruction, [NOT_CALIBRATED]
        if analysis.panel.covariates.shape[1]:
            notes.append("The published rule ignores covariates; only odds ratios use them.")
        verdicts, ks, gaps = {}, {}, {}
        for name in analysis.outcomes:
            pooled = partial(network.pooled, endpoint=name)
            verdicts[name], ks[name], gaps[name] = pooled_verdict(
                pooled, len(network.windows), self.rule.alpha, pl_module.spread
            )
        return Decision(verdicts, ks, gaps, self.rule.alpha / analysis.panel.size, notes)


def analyse(study: Study, genotypes: Genotypes, structure: bool = True) -> Analysis:
    """A study's null models, on the device that its genotypes are read to."""
    tensor = partial(torch.tensor, device=genotypes[:1].device)
    chromosomes = study.cohort.variants["chrom"]
    panel = Panel(
        genotypes,
        tensor(study.covariates.to_numpy(float)),
        tensor(study.shared_controls),
        study.cohort.categories,
        tensor(pd.factorize(chromosomes.where(chromosomes != ""))[0]),
    )
    endpoints = {str(name): tensor(y.to_numpy(float)) for name, y in study.endpoints.items()}
    return prepare(panel, endpoints, structure)
