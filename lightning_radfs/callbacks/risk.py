"""The fit-end stage that turns the selected variants into risk scores."""

from dataclasses import replace
from typing import Any

from lightning.pytorch import Trainer

from lightning_radfs.callbacks.optional import optional, shared
from lightning_radfs.callbacks.refit import refit
from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.results.risk import Risk
from lightning_radfs.results.selection import Selection
from lightning_radfs.risk import validation
from lightning_radfs.risk.haplotypes import selected_haplotypes
from lightning_radfs.risk.recipe import Method, Recipe
from lightning_radfs.risk.scores import fit_score, portable_covariates, selected_variants
from lightning_radfs.stats.endpoints import with_any


class RiskScoring(Stage):
    """Fit a risk score on each endpoint's selected variants. Put it after `KSDeltaSelection`.

    Args:
        enabled: Whether to build risk scores.
        method: `stepwise` (allele weights, and the itemsets that the evidence supports), the
            published `hiprs` or `prsi`, or `additive`, which exports to the PGS Catalog format.
        cv_folds: Measure performance with this many folds. Each repeats training and selection.
        max_terms: The most itemsets in a score; K of `hiprs` and `prsi`.
        max_length: The most variants in an itemset.
        min_support: The share of cases that must carry an itemset of `hiprs` or `prsi`.
        genome_build: The build of the positions, such as GRCh38, for the PGS Catalog files.
            By default that of the data.
    """

    requires, provides = ("selection",), "risk"

    def __init__(
        self,
        enabled: bool = True,
        method: Method = Recipe.method,
        cv_folds: int = 0,
        max_terms: int = Recipe.max_terms,
        max_length: int = Recipe.max_length,
        min_support: float = Recipe.min_support,
        genome_build: str = "NR",
    ) -> None:
        super().__init__(enabled)
        if cv_folds and not 2 <= cv_folds <= 20:
            raise InputError(f"risk.cv_folds is 0 for no validation, or 2-20; not {cv_folds}.")
        self.recipe = Recipe(method, max_terms, max_length, min_support)
        self.cv_folds = cv_folds
        self.genome_build = genome_build

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        """Refuse impossible folds before any time goes into training."""
        if self.enabled and self.cv_folds and hasattr(trainer.datamodule, "study"):
            validation.check_folds(trainer.datamodule.study.endpoints, self.cv_folds)

    def run(self, trainer: Any, pl_module: Any) -> None:
        """Fill `pl_module.results.risk`. A failure here costs the run nothing else."""
        results = pl_module.results
        if results.selection is not None:
            with optional("the risk score", results):
                results.risk = self._fit(trainer.datamodule.study, pl_module)
        if results.risk and self.cv_folds:
            with optional("the risk score's cross-validation", results):
                results.risk = self._validate(results.risk, trainer, pl_module)

    def _fit(self, study: Study, pl_module: Any) -> Risk:
        selection = pl_module.results.selection
        chosen = {
            name: selected_variants(selection.table, name) for name in with_any(study.endpoints)
        }
        haplotypes = {name: selected_haplotypes(selection, name, self.recipe) for name in chosen}
        scores = shared(
            pl_module,
            lambda name: fit_score(study, name, chosen[name], self.recipe, haplotypes[name]),
            [name for name, variants in chosen.items() if variants or haplotypes[name]],
        )
        notes = [self.recipe.describe()] if scores else []
        levels = portable_covariates(study)[1]
        if scores and (strata := [name for name in study.levels if name not in levels]):
            notes.append(f"The scores leave out {', '.join(strata)}, as small strata or IDs.")
        by_endpoint = {score.endpoint: score for score in scores}
        stated = pl_module.results.genome_build if self.genome_build == "NR" else ""
        return Risk(by_endpoint, genome_build=stated or self.genome_build, notes=notes)

    def _validate(self, risk: Risk, trainer: Trainer, pl_module: Any) -> Risk:
        def select(training: Study) -> Selection:
            selection = refit(trainer, pl_module, training).selection
            assert selection is not None
            return selection

        study, groups = trainer.datamodule.study, trainer.datamodule.groups  # type: ignore[attr-defined]
        fold = validation.assign_folds(
            study.endpoints, self.cv_folds, pl_module.results.seed or 0, groups
        )
        predictions = shared(
            pl_module,
            lambda index: validation.predict_fold(study, fold == index, select, self.recipe),
            range(self.cv_folds),
        )
        performance, curves = validation.evaluate(predictions, bool(portable_covariates(study)[0]))
        note = (
            f"Performance was measured by stratified {self.cv_folds}-fold cross-validation that "
            "repeated the network's training, the selection and the fit in each fold. AUCs and "
            "concordances compare people within a fold, and have DeLong intervals."
        )
        note += " Families and matched sets stayed in one fold." * (len(set(groups)) < len(groups))
        return replace(risk, performance=performance, curves=curves, notes=[*risk.notes, note])
