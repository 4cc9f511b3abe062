"""The default on public data with a known answer: GAMETES, mouse coat colour and HIV resistance."""

import json
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

import lightning_radfs as radfs

FOLDS = {"ABC": 2, "3TC": 3, "AZT": 3, "D4T": 1.5, "DDI": 1.5}


def gametes(folder: Path) -> None:
    complete = false = 0
    index = pd.read_csv(folder / "index.csv")
    for name, truth in zip(index["file"], index["truth"].str.split(), strict=True):
        table = radfs.select(folder / name, endpoints=["Class"]).table
        hits = set(table.query("selected")["variant"])
        complete += hits >= set(truth)
        false += bool(hits - set(truth))
    print(
        f"GAMETES: every true variant in {complete} of {len(index)} files; a false one in {false}"
    )


def mice(folder: Path) -> None:
    places = pd.read_csv(folder / "map.csv", index_col="snp_id")
    for colour in ("albino", "black"):
        files = folder / "genotypes.csv.gz", folder / "phenotypes.csv"
        table = radfs.select(*files, [f"CoatColour=={colour}"]).table
        hits = places.loc[table.query("selected")["variant"]]
        print(
            f"Mice, {colour}: lead on chr{hits['chr'].iloc[0]} at {hits['mbp'].iloc[0]:.1f} Mb; "
            f"hits by chromosome {hits['chr'].value_counts().to_dict()}"
        )


def hiv(folder: Path) -> None:
    mutations = pd.read_csv(folder / "MTPS_NRTI_mutations.csv.gz", index_col=0)
    fold = pd.read_csv(folder / "MTPS_NRTI_log10_fold.csv", index_col=0)
    resistant = fold[list(FOLDS)] >= np.log10(list(FOLDS.values()))
    known = {
        entry["position"] for entry in json.loads((folder / "tsms_hiv1.json").read_text())["NRTI"]
    }

    def positions(names: pd.Series) -> list[int]:
        return list(dict.fromkeys(names.str.extract(r"(\d+)")[0].astype(int)))

    def report(what: str, found: list[int]) -> None:
        print(f"HIV, {what}: {len(known.intersection(found))} of {len(found)} treatment-selected")

    table = radfs.select(mutations, resistant).table
    for endpoint in ("union", "any"):
        rows = table[table["endpoint"] == endpoint]
        report(f"top of {endpoint}", positions(rows["variant"])[:40])
        report(f"selected for {endpoint}", positions(rows.query("selected")["variant"]))
    fisher = pd.Series(
        {
            name: min(fisher_exact(pd.crosstab(carried, y)).pvalue for _, y in resistant.items())
            for name, carried in mutations.items()
        }
    )
    report("top by Fisher's test", positions(fisher.sort_values().index.to_series())[:40])
    report("all", positions(mutations.columns.to_series()))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    data = parser.parse_args().data
    for check in (hiv, mice, gametes):
        check(data / check.__name__)


if __name__ == "__main__":
    main()
