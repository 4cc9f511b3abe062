"""`radfs simulate`: write a simulated cohort and the truth behind it."""

from pathlib import Path
from typing import Any

import pandas as pd
from jsonargparse import ArgumentParser

from lightning_radfs.array_simulation import simulate_array
from lightning_radfs.errors import InputError
from lightning_radfs.simulation import simulate


def main(argv: list[str]) -> None:
    parser = ArgumentParser(prog="radfs simulate", description="Simulate a cohort (Mapelli 2022).")
    parser.add_argument("--out", type=Path, default=Path("simulated"), help="The folder to write.")
    parser.add_argument(
        "--array",
        action="store_true",
        help="Instead, an array with an untyped cause and an artefact; takes --people and --seed.",
    )
    parser.add_function_arguments(simulate_array if "--array" in argv else simulate)
    options = parser.parse_args(argv).as_dict()
    folder = options.pop("out")
    files = _array(options) if options.pop("array") else _patterns(options)
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists already; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    print(f"Wrote {', '.join(files)} to {folder}")


def _patterns(options: dict[str, Any]) -> dict[str, str]:
    cohort = simulate(**options)
    truth = [(name, variant) for name, found in cohort.informative.items() for variant in found]
    return {
        "dosages.csv": cohort.dosages.to_csv(),
        "genotypes.csv": cohort.genotypes.to_csv(),
        "phenotypes.csv": cohort.phenotypes.to_csv(),
        "informative.csv": pd.DataFrame(truth, columns=["endpoint", "variant"]).to_csv(index=False),
    }


def _array(options: dict[str, Any]) -> dict[str, str]:
    if not 10 <= options["people"] <= 100_000 or options["seed"] < 0:
        raise InputError("simulate --array needs 10 to 100,000 people, and a seed of 0 or more")
    cohort = simulate_array(**options)
    return {
        "array.vcf": cohort.vcf(),
        "phenotypes.csv": cohort.phenotypes.to_csv(),
        "truth.csv": cohort.truth.to_csv(index=False),
    }
