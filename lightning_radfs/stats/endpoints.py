"""What follows from a table of people by endpoints: 1 case, 0 non-case, NaN unknown."""

import numpy as np
import pandas as pd

ANY, UNION = "any", "union"


def shared_controls(endpoints: pd.DataFrame) -> np.ndarray:
    """People with a known endpoint and none present; everyone if there are no endpoints."""
    if endpoints.shape[1] == 0:
        return np.ones(len(endpoints), dtype=bool)
    return (endpoints.max(axis=1) == 0).to_numpy()


def with_any(endpoints: pd.DataFrame) -> pd.DataFrame:
    """The endpoints and, if there are several, `any`: its non-cases are the shared controls."""
    return endpoints.assign(any=endpoints.max(axis=1)) if endpoints.shape[1] > 1 else endpoints
