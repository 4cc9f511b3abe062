"""`radfs check`: how a study's files are read, without training."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from jsonargparse import ArgumentParser

from lightning_radfs.data.study import QC, Reading, Study, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import open_text

SHOWN = 10


def main(argv: list[str]) -> None:
    """Take the `--data.*` options of `radfs fit`, and print what it would analyse."""
    parser = ArgumentParser(prog="radfs check", description=__doc__)
    parser.add_argument("--config", type=Path, help="A config of radfs fit; its data part is used.")
    parser.add_argument("--data.genotypes", type=list[str] | str, help="A file, list or pattern.")
    parser.add_argument("--data.phenotypes", type=str | None, help="A table with IDs.")
    names = list[str] | str | None
    parser.add_argument("--data.endpoints", type=names, help="Columns or rules: '[a,b>=2]'.")
    parser.add_argument("--data.covariates", type=names, help="Columns, or a table of their own.")
    parser.add_argument("--data.truth", type=names, help="True calls of the same people.")
    parser.add_class_arguments(Reading, "data.reading")
    parser.add_class_arguments(QC, "data.qc")
    parser.add_argument("--all", action="store_true", help="List every exclusion.")
    options = parser.parse_args(argv)
    if options.config:
        options = parser.parse_args(argv, namespace=parser.parse_object(_data_of(options.config)))
    data = options.data.as_dict()
    if not data["genotypes"]:
        raise InputError("Name the genotypes with --data.genotypes.")
    reading, qc = Reading(**data.pop("reading")), QC(**data.pop("qc"))
    # Counts that are too low are refused only after they have been shown.
    study = load_study(**data, reading=reading, qc=replace(qc, min_cases=0, min_shared_controls=0))
    print(describe(study, None if options.all else SHOWN))
    study.require_counts(qc)


def _data_of(config: Path) -> dict[str, object]:
    import yaml

    with open_text(config) as stream:
        try:
            data = yaml.safe_load(stream)["data"]
            data = data.get("init_args", data)
        except (yaml.YAMLError, KeyError, TypeError, AttributeError):
            raise InputError(f"{config} is not a YAML config with a data part.") from None
    keys = ("genotypes", "phenotypes", "endpoints", "covariates", "truth", "reading", "qc")
    return {"data": {key: data[key] for key in keys if data.get(key) is not None}}


def describe(study: Study, shown: int | None = SHOWN) -> str:
    """The study's size, notes, counts and exclusions, with at most `shown` for each reason."""
    cohort, endpoints = study.cohort, study.endpoints
    missing = sum((cohort.codes[rows] == cohort.missing).sum() for rows in cohort.blocks())
    lines = [
        f"{len(cohort.samples):,} people and {len(cohort.variants):,} variants pass: "
        f"{'whole calls' if cohort.scale == 1 else 'dosages'} in {cohort.categories} categories, "
        f"{missing / cohort.codes.size:.2%} missing.",
        *study.notes,
    ]
    if endpoints.shape[1]:
        states = {"cases": endpoints == 1, "non-cases": endpoints == 0, "unknown": endpoints.isna()}
        counts = pd.DataFrame({name: state.sum() for name, state in states.items()})
        lines += ["", counts.to_string(), f"Shared controls: {study.shared_controls.sum():,}"]
    if study.covariates.shape[1]:
        lines.append(f"Covariates: {', '.join(study.covariates.columns)}")
    if len(study.exclusions):
        listed = study.exclusions.groupby(["kind", "reason"]).head(shown or len(study.exclusions))
        lines += ["", "Exclusions:", listed.to_string(index=False)]
        if hidden := len(study.exclusions) - len(listed):
            lines.append(f"... and {hidden:,} more; --all lists them.")
    return "\n".join(lines)
