import os
from pathlib import Path

import pytest

# Test workers share the cores; several threads in each would only fight for them.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets: $RADFS_DATA, or ../shared/data."""
    folder = Path(os.environ.get("RADFS_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set RADFS_DATA to their folder")
    return folder
