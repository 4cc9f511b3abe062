"""`radfs check`: how a study's files are read, without training."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml
from jsonargparse import ArgumentError, ArgumentParser

from lightning_radfs.cli.fit_config import cause_of, with_shipped_configs
from lightning_radfs.data.study import QC, Reading, Study, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import open_text
from lightning_radfs.stats.endpoints import shared_controls

if TYPE_CHECKING:
    from lightning_radfs.data.expression_study import ExpressionStudy

SHOWN = 10


def main(argv: list[str]) -> None:
    """Take the `--data.*` options of `radfs fit`, and print what it would analyse."""
    argv = with_shipped_configs(argv)
    config = Path(argv[argv.index("--config") + 1]) if "--config" in argv[:-1] else None
    kind, given = _data_of(config) if config else ("", {})
    ranked = any(word.partition("=")[0] == "--data.features" for word in argv)
    ranked = ranked or "features" in given or "Expression" in kind
    parser = _parser(ranked)
    try:
        start = parser.parse_object({"data": given}) if given else None
        options = parser.parse_args(argv, namespace=start)
    except ArgumentError as error:
        raise InputError(cause_of(error)) from None
    data, shown = options.data.as_dict(), None if options.all else SHOWN
    if ranked:
        from lightning_radfs.data.expression import ExpressionDataModule

        if data["features"] is None:
            raise InputError("Name the expression table with --data.features.")
        print(describe(ExpressionDataModule(**data).study, shown))
        return
    if not data["genotypes"]:
        raise InputError("Name the genotypes with --data.genotypes, or give --data.features.")
    del data["genome_build"]
    reading, qc = Reading(**data.pop("reading")), QC(**data.pop("qc"))
    # Counts that are too low are refused only after they have been shown.
    study = load_study(**data, reading=reading, qc=replace(qc, min_cases=0, min_shared_controls=0))
    print(describe(study, shown))
    study.require_counts(qc)


def _parser(ranked: bool) -> ArgumentParser:
    """The options for an expression study, which need torch, or for genotypes, which do not."""
    about = f"{__doc__} For an expression study: radfs check --data.features FILE --help."
    parser = ArgumentParser(prog="radfs check", description=about, exit_on_error=False)
    parser.add_argument("--config", type=Path, help="A config of radfs fit; its data part is used.")
    parser.add_argument("--all", action="store_true", help="List every exclusion.")
    if ranked:
        from lightning_radfs.data.expression import ExpressionDataModule

        parser.add_class_arguments(ExpressionDataModule, "data", skip={"features"})
        parser.add_argument("--data.features", type=str | None, help="A table or .h5ad file.")
        return parser
    names = list[str | int] | str | None
    parser.add_argument("--data.genotypes", type=list[str] | str, help="A file, list or pattern.")
    parser.add_argument("--data.phenotypes", type=str | None, help="A table with IDs.")
    parser.add_argument("--data.endpoints", type=names, help="Columns or rules: '[a,b>=2]'.")
    parser.add_argument("--data.covariates", type=names, help="Columns, or a table of their own.")
    parser.add_argument("--data.truth", type=names, help="True calls of the same people.")
    parser.add_argument("--data.group", type=str | None, help="The column of families, or none.")
    parser.add_argument("--data.genes", type=str | None, help="GTF, GFF3, BED or a list.")
    parser.add_argument("--data.genome_build", type=str | None, help="Such as GRCh38.")
    parser.add_class_arguments(Reading, "data.reading")
    parser.add_class_arguments(QC, "data.qc")
    return parser


def _data_of(config: Path) -> tuple[str, dict[str, Any]]:
    """The class and the options of a config's data part."""
    with open_text(config) as stream:
        try:
            data = dict(yaml.safe_load(stream)["data"])
            kind = str(data.pop("class_path", ""))
            data |= data.pop("init_args", None) or {}
        except (yaml.YAMLError, KeyError, TypeError, ValueError):
            raise InputError(f"{config} is not a YAML config with a data part.") from None
    return kind, {key: value for key, value in data.items() if value is not None}


def _size(study: "Study | ExpressionStudy") -> str:
    if not isinstance(study, Study):
        return "{:,} samples and {:,} features pass.".format(*study.values.shape)
    cohort = study.cohort
    missing = sum((cohort.codes[rows] == cohort.missing).sum() for rows in cohort.blocks())
    return (
        f"{len(cohort.samples):,} people and {len(cohort.variants):,} variants pass: "
        f"{'whole calls' if cohort.scale == 1 else 'dosages'} in {cohort.categories} categories, "
        f"{missing / cohort.codes.size:.2%} missing."
    )


def describe(study: "Study | ExpressionStudy", shown: int | None = SHOWN) -> str:
    """The study's size, notes, counts and exclusions, with at most `shown` for each reason."""
    endpoints, lines = study.endpoints, [_size(study), *study.notes]
    if endpoints.shape[1]:
        states = {"cases": endpoints == 1, "non-cases": endpoints == 0, "unknown": endpoints.isna()}
        counts = pd.DataFrame({name: state.sum() for name, state in states.items()})
        lines += ["", counts.to_string()]
        lines.append(f"Shared controls: {shared_controls(endpoints).sum():,}")
    if study.covariates.shape[1]:
        terms = list(study.covariates.columns)
        more = f" and {len(terms) - 40:,} more" * (len(terms) > 40)
        lines.append(f"Covariates: {', '.join(terms[:40])}{more}")
    if len(study.exclusions):
        listed = study.exclusions.groupby(["kind", "reason"]).head(shown or len(study.exclusions))
        lines += ["", "Exclusions:", listed.to_string(index=False)]
        if hidden := len(study.exclusions) - len(listed):
            lines.append(f"... and {hidden:,} more; --all lists them.")
    return "\n".join(lines)
