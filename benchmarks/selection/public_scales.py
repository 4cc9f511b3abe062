"""Measurements with a known answer: GAMETES, the mice's biochemistry and HIV's fold resistance."""

import json
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2

import lightning_radfs as radfs
from benchmarks.selection.public import FOLDS


def gametes_continuous(folder: Path) -> None:
    for path in sorted(folder.glob("*.tsv.gz")):
        hits = radfs.select(path, endpoints=["continuous(Class)"]).table.query("selected")
        print(f"GAMETES, {path.name}: {', '.join(hits['variant'])}")


def mice(folder: Path) -> None:
    places = pd.read_csv(folder / "map.csv", index_col="snp_id")
    files = folder / "genotypes.csv.gz", folder / "phenotypes.csv"
    traits = ["Biochem.HDL", "Biochem.ALP"]
    table = radfs.select(*files, [f"continuous({name})" for name in traits], ["GENDER"]).table
    for name in traits:
        rows = table[table["endpoint"] == name]
        hits = places.loc[rows.query("selected")["variant"]]
        print(
            f"Mice, {name}: lead on chr{hits['chr'].iloc[0]} at {hits['mbp'].iloc[0]:.1f} Mb; "
            f"hits by chromosome {hits['chr'].value_counts().to_dict()}; "
            f"λ = {chi2.isf(rows['p_single'].median(), 1) / chi2.median(1):.2f}"
        )


def hiv(folder: Path) -> None:
    mutations = pd.read_csv(folder / "MTPS_NRTI_mutations.csv.gz", index_col=0)
    fold = pd.read_csv(folder / "MTPS_NRTI_log10_fold.csv", index_col=0)[list(FOLDS)]
    listed = json.loads((folder / "tsms_hiv1.json").read_text())["NRTI"]
    known = {entry["position"] for entry in listed}
    codings = {"yes/no": fold >= np.log10(list(FOLDS.values())), "log fold": fold}
    for coding, phenotypes in codings.items():
        hits = radfs.select(mutations, phenotypes, list(FOLDS)).table.query("selected")
        positions = hits["variant"].str.extract(r"(\d+)")[0].astype(int)
        for name, found in positions.groupby(hits["endpoint"], sort=False):
            selected = sorted(known.intersection(found))
            print(f"HIV, {name}, {coding}: {len(selected)} of {found.nunique()} known: {selected}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    data = parser.parse_args().data
    for check in (gametes_continuous, hiv, mice):
        check(data / check.__name__)


if __name__ == "__main__":
    main()
