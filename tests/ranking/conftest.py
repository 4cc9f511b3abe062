import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def expression():
    """Makes genes that share five strong factors; the first ten are shifted in the cases."""

    def make(seed=0, samples=80, genes=200, shift=0.8):
        random = np.random.default_rng(seed)
        loadings = np.random.default_rng(99).normal(0, 0.6, (5, genes))
        values = random.normal(size=(samples, 5)) @ loadings
        values += random.normal(8, 0.5, (samples, genes))
        labels = np.arange(samples) % 2
        values[:, :10] += shift * labels[:, None] * np.tile([1, -1], 5)
        ids = pd.Index([f"S{n:03}" for n in range(samples)], name="sample")
        table = pd.DataFrame(values.round(3), ids, [f"G{n}" for n in range(genes)])
        return table, pd.Series(labels, ids, name="ill")

    return make


@pytest.fixture(scope="session")
def found():
    """Counts the shifted genes in the top ten of a ranking."""
    return lambda table: int(table.feature[:10].isin([f"G{n}" for n in range(10)]).sum())
