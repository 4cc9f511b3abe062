"""The page's table of the cohort."""

import pandas as pd

from lightning_radfs.report.formats import MISSING, decimal, percent
from lightning_radfs.results.run import Results

MAX_ENDPOINTS, MAX_ROWS = 3, 40


def groups_of(kind: str) -> tuple[str, str]:
    """What the two groups of an endpoint of this kind are called."""
    return ("cases", "non-cases") if kind == "binary" else ("affected", "unaffected")


def cohort_table(results: Results) -> tuple[list[str], list[list[str]]]:
    """Headings and rows: each covariate in the two groups of the first endpoints."""
    kinds = results.selection.kinds if results.selection else {}
    columns = {}
    for name, status in results.endpoints.iloc[:, :MAX_ENDPOINTS].items():
        for case, group in zip(
            (True, False), groups_of(kinds.get(str(name), "binary")), strict=True
        ):
            cells = {"People": f"{(status == case).sum():,}"}
            for row in results.cohort.itertuples():
                if (row.endpoint, row.case) == (name, case):
                    if row.level:
                        label, spread = f"{row.covariate}: {row.level}", percent(row.mean)
                        cells[label] = f"{row.count:,.0f} ({spread})"
                    else:
                        places = 1 if row.sd >= 1 else 2 if row.sd >= 0.1 else 3
                        mean, spread = decimal(row.mean, places), decimal(row.sd, places)
                        cells[f"{row.covariate}, mean (SD)"] = f"{mean} ({spread})"
            columns[f"{name}: {group}"] = pd.Series(cells)
    table = pd.concat(columns, axis=1).fillna(MISSING).head(MAX_ROWS)
    return list(table), table.reset_index().to_numpy().tolist()
