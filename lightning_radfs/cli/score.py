"""`radfs score`: apply a run's risk scores to another cohort, matching alleles."""

from argparse import ArgumentParser
from pathlib import Path

from lightning_radfs.cli.reading import add_reading, reading_of
from lightning_radfs.errors import InputError
from lightning_radfs.io.tsv import write_table
from lightning_radfs.report.folder import whole
from lightning_radfs.risk.new_cohort import apply_scores
from lightning_radfs.risk.score_file import load_scores


def main(argv: list[str]) -> None:
    """Write each person's score and risk, and print how the variants were matched."""
    parser = ArgumentParser(prog="radfs score", description=__doc__)
    parser.add_argument("score", type=Path, help="A run's folder, or its risk_score.json.")
    parser.add_argument("--genotypes", nargs="+", required=True, help="Files, in any format.")
    parser.add_argument("--phenotypes", help="A table with IDs and the scores' covariates.")
    add_reading(parser, clinical=True)
    parser.add_argument("--out", type=Path, default=Path("scores.tsv"), help="The table to write.")
    options = parser.parse_args(argv)
    if options.out.exists():
        raise InputError(f"{options.out} exists already; choose another --out.")
    scores = load_scores(options.score)
    table, notes = apply_scores(scores, options.genotypes, options.phenotypes, reading_of(options))
    with whole(options.out.parent) as folder:
        write_table(table, folder / options.out.name)
    people, endpoints = table["sample"].nunique(), ", ".join(s.endpoint for s in scores)
    print(*notes, f"Wrote {options.out}: {people:,} people, for {endpoints}.", sep="\n")
