"""The fit-end stage that selects variants."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd
from lightning.pytorch import Trainer

from lightning_radfs.callbacks.optional import optional, shared
from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.data.reading import as_list
from lightning_radfs.data.study import Study
from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.errors import InputError
from lightning_radfs.replication.claims import claims_of
from lightning_radfs.results.run import Results
from lightning_radfs.results.selection import Selection
from lightning_radfs.selection import published
from lightning_radfs.selection.analysis import Analysis, analyse
from lightning_radfs.selection.caveats import caveats
from lightning_radfs.selection.design import find_variants
from lightning_radfs.selection.evidence import find_evidence
from lightning_radfs.selection.evidence.base import Evidence
from lightning_radfs.selection.evidence.haplotypes import Haplotypes
from lightning_radfs.selection.evidence.modifier import Modifier
from lightning_radfs.selection.follow_up import followed_up
from lightning_radfs.selection.likely_variants import with_likely_variants
from lightning_radfs.selection.locus_table import haplotypes_of, locus_table
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.outcomes import outcomes_by_genotype
from lightning_radfs.selection.people import ancestry_view, related_pairs, with_people
from lightning_radfs.selection.result import EndpointResult
from lightning_radfs.selection.rule import Rule
from lightning_radfs.selection.tables import Tables
from lightning_radfs.stats.endpoints import UNION
from lightning_radfs.stats.sources import Reconstruction

UNFAIR_NETWORK = (
    "Evidence from the network was not used: the starting model would fit better any of "
    "this cohort's controls who were among the people that it was trained on."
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
        evidence: The kinds of evidence to use; any of single, recessive, dominant, genotypic,
            haplotype, gene, pattern, pair, triple, ks and anomaly, `default` for the usual
            ones, or a subclass of `Evidence`.
        structure: Whether to adjust for ancestry and relatedness, where the panel shows them.
        univariate: For `ks` and `combined`: train on each endpoint's own controls.
        condition: Variants, by name or as chrom:pos, that every test is adjusted for.
        enabled: Whether this stage runs.
        modifier: A covariate, such as the dose, along which each variant's effect may change.
    """

    provides = "selection"

    def __init__(
        self,
        method: Literal["calibrated", "ks", "combined"] = "calibrated",
        alpha: float = 0.05,
        error_rate: Literal["fwer", "fdr"] = "fwer",
        delta: float | None = None,
        evidence: list[str | Evidence] | None = None,
        structure: bool = True,
        univariate: bool = False,
        enabled: bool = True,
        condition: list[str] | str | None = None,
        modifier: str | None = None,
    ) -> None:
        super().__init__(enabled)
        paper = method != "calibrated"
        mistakes = {
            "method must be calibrated, ks or combined": paper and method not in ("ks", "combined"),
            "error_rate must be fwer or fdr": error_rate not in ("fwer", "fdr"),
            "alpha must lie between 0 and 1": not 0 < alpha < 1,
            "delta is a quantile, between 0 and 1": not 0 <= (delta or 0) <= 1,
            "delta cannot narrow an fdr selection: a part of one has no error rate": delta
            is not None
            and error_rate == "fdr",
            "evidence and error_rate belong to the calibrated method": paper
            and (evidence is not None or error_rate == "fdr"),
            "modifier belongs to the calibrated method": paper and modifier is not None,
            "univariate belongs to the ks and combined methods": univariate and not paper,
            "condition belongs to the calibrated method": paper and bool(condition),
            "ks takes no delta: use the combined method": method == "ks" and delta is not None,
        }
        for message, made in mistakes.items():
            if made:
                raise InputError(f"selection: {message}")
        self.method, self.error_rate, self.structure = method, error_rate, structure
        self.condition = [str(name) for name in as_list(condition)]
        self.delta = 0.5 if method == "combined" and delta is None else delta
        kinds = find_evidence(["default"] if evidence is None else evidence)
        self.rule = Rule(alpha, error_rate == "fdr", kinds)
        self.modifier = modifier
        self.resampling = ("own" if univariate else "shared") if paper else None

    @property
    def needs(self) -> Needs:
        return Needs(resampling=self.resampling)

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Refuse an unknown variant or modifier before any time goes into training."""
        study = getattr(getattr(trainer, "datamodule", None), "study", None)
        if self.enabled and isinstance(study, Study):
            find_variants(study, self.condition)
            self._modifiers(study)

    def _modifiers(self, study: Study) -> tuple[Modifier, ...]:
        return (Modifier.of(study, self.modifier),) if self.modifier else ()

    def run(self, trainer: Trainer, pl_module: Any) -> None:
        data: Any = trainer.datamodule  # type: ignore[attr-defined]
        study, calibrated = data.study, self.method == "calibrated"
        if not isinstance(study, Study) or study.endpoints.columns.empty:
            raise InputError("selection needs genotypes and at least one endpoint")
        analysis = analyse(
            study, data.inputs(pl_module.device), calibrated and self.structure, self.condition
        )
        modifiers = self._modifiers(study)
        if calibrated:
            results = self._calibrated(analysis, pl_module, modifiers)
        else:
            results = self._published(analysis, pl_module)
        if self.delta is not None:
            results = {name: published.narrowed(r, self.delta) for name, r in results.items()}
        if len(results) > 1:
            results[UNION] = published.union(results, self.rule.alpha)
        pl_module.results.samples = with_people(pl_module.results.samples, analysis, study.factors)
        tables = Tables(study.cohort.variants, analysis, results, pl_module.spread)
        notes = [note for result in results.values() for note in result.notes]
        kinds = list(dict.fromkeys(kind for result in results.values() for kind in result.kinds))
        selection = Selection(
            table := tables.variants(),
            tables.interactions(self.rule.alpha),
            tables.errors(self._network(pl_module)),
            tables.detectable(),
            self.method,
            self.error_rate,
            self.rule.alpha,
            list(dict.fromkeys(notes + analysis.notes * calibrated)),
            tables.names.tolist(),
            loci=locus_table(study.cohort.variants, analysis.panel, results),
            kinds={name: endpoint.kind for name, endpoint in study.phenotypes.items()},
            outcomes=outcomes_by_genotype(study, table),
            gxe=modifiers[0].table(analysis, tables.names) if modifiers else pd.DataFrame(),
            haplotypes=haplotypes_of(results),
            caveats=caveats(study, analysis, results) if calibrated else [],
            relatives=related_pairs(analysis),
            counts={
                k: (int(n.cases.sum()), int(n.controls.sum())) for k, n in analysis.nulls.items()
            },
            endpoints=tables.endpoints(),
            evidence=kinds,
            network_evidence=[k.name for k in self.rule.evidence if k.learned and k.name in kinds],
            adjusted=[
                *self.condition,
                *(f"PC{k + 1}" for k in range(analysis.fitted_components)),
            ],
            own_covariates={k: [*e.own] for k, e in study.phenotypes.items() if e.own is not None},
            gene_tests=tables.gene_tests(),
            ancestry=ancestry_view(analysis.panel),
        )
        if pl_module.panel and selection.haplotypes:
            with optional("the likely untyped variants", pl_module.results):
                hits = selection.loci, selection.haplotypes, study.cohort, analysis
                selection = replace(selection, loci=with_likely_variants(*hits, pl_module.panel))
        self._add_to(pl_module.results, selection, study, analysis, partial(shared, pl_module))

    def _add_to(
        self, results: Results, selection: Selection, study: Study, analysis: Analysis, spread: Any
    ) -> None:
        """What follows from the hits must not cost the run its hits."""
        with optional("the follow-up of the loci", results):
            selection = followed_up(selection, study, analysis, spread)
        with optional("the hits for replication", results):
            claims = claims_of(
                selection, study, analysis, results.covariates, self.condition, self.modifier
            )
            selection = replace(selection, claims=claims)
        results.selection = selection

    def _network(self, pl_module: Any) -> Reconstruction | None:
        """None in a plain scan, where nothing was trained and nothing asks for the errors."""
        needed = any(kind.needs_network for kind in self.rule.evidence) or self.delta is not None
        trained = pl_module.current_epoch > 0 or pl_module.transfer
        return pl_module.reconstruction if trained or needed or self.resampling else None

    def _calibrated(
        self, analysis: Analysis, pl_module: Any, more: tuple[Evidence, ...]
    ) -> dict[str, EndpointResult]:
        unfair = pl_module.transfer and pl_module.transfer.may_know_controls
        rule = self.rule.without_network() if unfair else self.rule
        if rule != self.rule:
            analysis.notes.append(UNFAIR_NETWORK)
        rule = replace(rule, evidence=(*rule.evidence, *more))
        code = (
            pl_module.locus_code if any(isinstance(k, Haplotypes) for k in rule.evidence) else None
        )
        return select_variants(analysis, rule, self._network(pl_module), pl_module.spread, code)

    def _published(self, analysis: Analysis, pl_module: Any) -> dict[str, EndpointResult]:
        network = pl_module.reconstruction
        options = len(network.windows), self.rule.alpha, pl_module.spread
        return {
            name: published.pooled_ks(partial(network.pooled, endpoint=name), *options)
            for name in analysis.nulls
        }
