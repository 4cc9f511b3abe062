"""`radfs simulate`: write a simulated cohort and the truth behind it."""

from pathlib import Path

import pandas as pd
from jsonargparse import ArgumentParser

from lightning_radfs.errors import InputError
from lightning_radfs.simulation import simulate


def main(argv: list[str]) -> None:
    parser = ArgumentParser(prog="radfs simulate", description="Simulate a cohort (Mapelli 2022).")
    parser.add_argument("--out", type=Path, default=Path("simulated"), help="The folder to write.")
    parser.add_function_arguments(simulate)
    options = parser.parse_args(argv).as_dict()
    folder = options.pop("out")
    cohort = simulate(**options)
    truth = [(name, variant) for name, found in cohort.informative.items() for variant in found]
    files = {
        "dosages.csv": cohort.dosages,
        "genotypes.csv": cohort.genotypes,
        "phenotypes.csv": cohort.phenotypes,
        "informative.csv": pd.DataFrame(truth, columns=["endpoint", "variant"]).set_index(
            "endpoint"
        ),
    }
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists already; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in files.items():
        table.to_csv(folder / name)
    print(f"Wrote {', '.join(files)} to {folder}")
