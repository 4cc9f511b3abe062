"""Each endpoint among the people of each genotype of its top hits, as summaries for a figure."""

import numpy as np
import pandas as pd

from lightning_radfs.data.endpoints import Ranked
from lightning_radfs.data.study import Study

SHOWN, FEWEST = 3, 3  # hits of an endpoint, and people of a genotype
COLUMNS = ["endpoint", "variant", "kind", "copies", "people", "x", "y"]


def outcomes_by_genotype(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """`Selection.outcomes`, for the leads of the selection `table`."""
    hits, parts = table[table["selected"]], []
    leads = hits[hits["lead"] == hits["variant"]].groupby("endpoint").head(SHOWN)
    for name, variant in zip(leads["endpoint"], leads["variant"], strict=True):
        if isinstance(endpoint := study.phenotypes.get(name), Ranked):
            row = np.flatnonzero(study.cohort.variants["variant"] == variant)
            calls = study.cohort.dosages(row)[0].round()
            for copies in range(study.cohort.categories):
                people = (calls == copies) & ~np.isnan(endpoint.status)
                if people.sum() >= FEWEST:
                    facts = name, variant, endpoint.kind, copies, people.sum()
                    parts += [(*facts, *at) for at in zip(*endpoint.profile(people), strict=True)]
    return pd.DataFrame(parts, columns=COLUMNS)
