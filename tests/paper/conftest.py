import pytest

import lightning_radfs as radfs
from benchmarks.two_cohorts import GENES, study


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    data = {"genes": GENES, "genome_build": "GRCh38"}
    return folder, radfs.select(
        *study(1), ["y"], ["age", "centre"], epochs=0, out=folder, data=data
    )
