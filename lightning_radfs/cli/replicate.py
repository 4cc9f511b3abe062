"""`radfs replicate`: test a run's hits, and measure its risk scores, in another cohort."""

from argparse import ArgumentParser
from pathlib import Path

import yaml

from lightning_radfs.api.replicate import replicate
from lightning_radfs.cli.reading import add_reading, reading_of
from lightning_radfs.data.reading import Reading
from lightning_radfs.errors import InputError
from lightning_radfs.io.tsv import write_table
from lightning_radfs.report.folder import whole
from lightning_radfs.report.summary import summarise_replication

FILES = "replication.tsv", "score_performance.tsv"


def main(argv: list[str]) -> None:
    """Write the tables, and print the answer."""
    parser = ArgumentParser(prog="radfs replicate", description=__doc__)
    parser.add_argument("run", type=Path, help="The folder of a run that had hits.")
    parser.add_argument("--genotypes", nargs="+", required=True, help="Files, in any format.")
    parser.add_argument("--phenotypes", help="A table with IDs, endpoints and covariates.")
    parser.add_argument("--endpoints", nargs="+", help="By default the run's.")
    parser.add_argument("--covariates", nargs="*", help="Columns or a table; by default the run's.")
    parser.add_argument("--group", help="The column of families, or none.")
    parser.add_argument("--remove", help="A file of people to leave out.")
    add_reading(parser, clinical=True)
    parser.add_argument("--out", type=Path, default=Path("replication"), help="A folder.")
    options = parser.parse_args(argv)
    if options.out.is_file() or any((options.out / name).exists() for name in FILES):
        raise InputError(f"{options.out} is a file or holds a replication; choose another --out.")
    found = replicate(
        options.run,
        options.genotypes if len(options.genotypes) > 1 else options.genotypes[0],
        options.phenotypes,
        _listed(options.endpoints),
        _listed(options.covariates),
        group=options.group,
        reading=Reading(**vars(reading_of(options)) | {"remove": options.remove}),
    )
    with whole(options.out) as folder:
        for name, table in zip(FILES, (found.table, found.performance), strict=True):
            if len(table):
                write_table(table, folder / name)
    answer = summarise_replication(found.table, found.performance)
    print(*found.notes, "", answer, f"The tables are in {options.out}.", sep="\n")


def _listed(words: list[str] | None) -> list[str] | None:
    """Separate words, or one list as `radfs fit` takes it."""
    if not (words and len(words) == 1 and words[0].startswith("[")):
        return words
    try:
        return list(yaml.load(words[0], yaml.BaseLoader))
    except yaml.YAMLError:
        raise InputError(f"{words[0]} is not a list such as '[a,b]'.") from None
