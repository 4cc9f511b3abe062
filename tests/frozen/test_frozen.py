import io

import pandas as pd
import pytest

from tests.frozen.runs import FOLDER, RUNS


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_frozen_tables(name):
    for part, table in RUNS[name]().items():
        frozen = pd.read_table(FOLDER / f"{name}_{part}.tsv")
        found = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        if part == "selection":  # Rows that tie at p = 1 may come in either order.
            by = ["endpoint", "variant"]
            frozen, found = (rows.sort_values(by, ignore_index=True) for rows in (frozen, found))
        # Processors round float32 differently, and training carries that forward.
        pd.testing.assert_frame_equal(
            found[frozen.columns], frozen, rtol=5e-3, atol=1e-9, check_dtype=False, obj=part
        )
