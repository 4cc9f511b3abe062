"""What extreme pseudo-sampling found."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Ranking:
    """The outcome of `ExtremePseudoSampling`. Only `pseudo_samples` can identify a person.

    Attributes:
        table: `ranking.tsv`, a row for each endpoint and feature, best first within an endpoint.
            Columns: `endpoint`, `feature`, `rank` (1 is best), `weight`, `direction` (up or down
            in cases), `difference` (cases less controls, in SD), `stability` (the share of
            half-samples that put it among the top features), `effect` (cases less controls beyond
            hidden factors, in the input's units; for counts, log2), its `p_value` and `q_value`,
            `selected` (`q_value` is at most `alpha`), `q_plain` (without hidden factors) and
            `signal` (as in `summary`).
        summary: `ranking_summary.tsv`, a row for each endpoint. Columns: `endpoint`, `n_cases`,
            `n_controls`, `signal` (False: the ranking is no better than one of shuffled labels),
            `p_signal`, `top` (how many features the AUC and the stability are about), `auc`,
            `auc_low`, `auc_high` (held out, with a 95% interval), `case_seeds`, `control_seeds`,
            `penalty`, `alpha`, `n_selected` and `hidden_factors` (False: they could not be told
            from the labels, so `q_value` is `q_plain`).
        held_out: The scores behind `auc`, in order of score. Columns: `endpoint`, `case`, `score`
            and `peers` (a number for the fold and stratum, within which scores are compared).
        latent: Samples and pseudo-samples on a plane of the latent space: `x` is across the latent
            classifier's boundary, and `y` the widest direction along it. Columns: `endpoint`,
            `kind` (sample, seed or pseudo), `status` (case, control or unlabelled), `x`, `y`.
        classifier: The latent logistic regression, a row for each endpoint: `intercept`, then a
            weight for each latent dimension.
        pseudo_samples: `pseudo_samples.tsv`, on request. Columns: `endpoint`, `case`, then the
            features in the input's units.
        notes: The answer and how it was reached, in sentences.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    held_out: pd.DataFrame
    latent: pd.DataFrame
    classifier: pd.DataFrame
    pseudo_samples: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The files of a run's folder, by name."""
        files = {"ranking.tsv": self.table, "ranking_summary.tsv": self.summary}
        if self.pseudo_samples is not None:
            files["pseudo_samples.tsv"] = self.pseudo_samples
        return files
