"""The table that describes a cohort in a paper."""

import numpy as np
import pandas as pd

from lightning_radfs.data.study import Study

MAX_LEVELS, FEWEST_IN_A_LEVEL = 12, 5


def describe_cohort(study: Study) -> pd.DataFrame:
    """`Results.cohort`. Levels that hold few people are pooled, so that none names a person."""
    terms = {f"{name}={word}" for name, words in study.levels.items() for word in words}
    columns = {(name, ""): study.covariates[name] for name in study.covariates if name not in terms}
    for name, words in study.levels.items():
        if len(words) <= MAX_LEVELS:
            codes = study.factors[name].to_numpy()
            few = np.bincount(codes)[codes] < FEWEST_IN_A_LEVEL
            columns |= {(name, words[code]): codes == code for code in np.unique(codes[~few])}
            columns |= {(name, "other"): few} if few.any() else {}
    if study.sex.any() and "sex" not in (str(name).casefold() for name, _ in columns):
        columns |= {("sex", "male"): study.sex == 1, ("sex", "female"): study.sex == 2}
    rows = [
        (
            endpoint,
            case,
            name,
            level,
            values.sum() if level else len(values),
            values.mean(),
            values.std(),
        )
        for endpoint, status in study.endpoints.items()
        for case in (True, False)
        for (name, level), column in columns.items()
        for values in [pd.Series(np.asarray(column, float)[(status == case).to_numpy()])]
    ]
    names = ["endpoint", "case", "covariate", "level", "count", "mean", "sd"]
    return pd.DataFrame(rows, columns=names)
