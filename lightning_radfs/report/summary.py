"""The few lines that the command prints at the end of a run."""

from lightning_radfs.report import answer, ranking_section
from lightning_radfs.report.formats import counted
from lightning_radfs.results.run import Results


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
        lines += [
            f"  {row.endpoint} ({row.n_cases:,} cases, {row.n_controls:,} controls): {row.text}"
            for row in found.findings
        ]
    return "\n".join(lines)
