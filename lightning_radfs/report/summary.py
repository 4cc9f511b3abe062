"""The few lines that the command prints at the end of a run."""

import pandas as pd

from lightning_radfs.report import answer, ranking_section
from lightning_radfs.report.formats import counted, interval, p_value
from lightning_radfs.results.run import Results

SHOWN = 30


def summarise(results: Results) -> str:
    """The answer of each stage that ran, in the report's own words."""
    rows, kind = ("people", "variant") if results.selection else ("samples", "feature")
    lines = [f"Analysed {len(results.endpoints):,} {rows} and {counted(results.n_features, kind)}."]
    answers = []
    if results.selection:
        answers.append(answer.of_selection(results.selection, results.endpoints))
    if results.ranking:
        answers.append(ranking_section.answer(results.ranking))
    for found in answers:
        lines += ["", found.headline, found.assurance]
        for row in found.findings:
            sizes = f"{row.n_cases:,} {row.groups[0]}, {row.n_controls:,} {row.groups[1]}"
            lines.append(f"  {row.endpoint} ({sizes}): {row.text}")
    return "\n".join(lines + _outliers(results.samples))


def _outliers(samples: pd.DataFrame) -> list[str]:
    """Who has a covariate far from the rest. The page cannot say, since it holds no IDs."""
    if "outlying_covariates" not in samples:
        return []
    far = samples[samples.outlying_covariates != ""]
    named = [f"{row.outlying_covariates} of {row.sample}" for row in far.itertuples()]
    return ["", f"Check these values for typing errors: {answer.listed(named)}."] if named else []


def summarise_replication(table: pd.DataFrame, performance: pd.DataFrame) -> str:
    """Which hits held in another cohort, and how well each score did there."""
    tested = counted(int(table.z.notna().sum()), "tested hit")
    lines = [f"{table.replicated.sum():,} of {tested} replicated, corrected for their number."]
    for row in table.head(SHOWN).itertuples():
        verdict = "replicated" if row.replicated else "not replicated"
        verdict = f"{verdict} (adjusted p = {p_value(row.p_adjusted)})"
        verdict = f"not tested, as {row.note}" if row.note else verdict
        lines.append(f"  {row.endpoint}, {row.kind} {row.name}: {verdict}")
    lines += [f"  and {len(table) - SHOWN:,} more"] * (len(table) > SHOWN)
    for score in performance.to_dict("records"):
        for name, word in (("auc", "an AUC"), ("concordance", "a concordance")):
            if pd.notna(score.get(name)):
                value = interval(score[name], score[f"{name}_low"], score[f"{name}_high"])
                lines.append(f"The genetic score for {score['endpoint']} has {word} of {value}.")
    return "\n".join(lines)
