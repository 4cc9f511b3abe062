"""Tests of whole loci, and their merging with the variants' hits."""

import numpy as np
import pandas as pd
import pytest
import torch

from lightning_radfs.io.cohort import variant_table
from lightning_radfs.selection.evidence.base import LocusEvidence
from lightning_radfs.selection.hypotheses import log_two_sided
from lightning_radfs.selection.locus_table import locus_table
from lightning_radfs.selection.locus_test import LocusTest
from tests.selection.judging import analysis_of, judge


class Given(LocusEvidence):
    """A number for each person at each of some loci."""

    name, share = "given", 0.2

    def __init__(self, loci):
        self.loci = loci

    def test_loci(self, scan):
        for variants, values in self.loci.items():
            row = torch.tensor(values).float()

            def log_p(null, row=row):
                return log_two_sided(null.z(row[None])).item()

            name, details = f"set{variants[0]}", lambda row=row: {"carriers": int(row.sum())}
            yield LocusTest(
                name, frozenset(variants), log_p(scan.null), 3, row, log_p, describe=details
            )


@pytest.mark.parametrize("fdr", [False, True])
@pytest.mark.parametrize("positions", [False, True])
def test_a_locus_merges_with_its_hits_and_borrows_from_none_elsewhere(fdr, positions):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.3, (2000, 12)).astype(float)
    hidden = rng.binomial(1, 0.05, 2000)
    own, shadow = (rng.random(2000) < 0.05 + rate * dosages[:, 0] for rate in (0.3, 0.12))
    y = rng.random(2000) < 0.03 + 0.3 * dosages[:, 0] + 0.3 * hidden
    assert np.corrcoef(shadow, y)[0, 1] * 2000**0.5 > 4
    endpoints = {"y": y, "idle": rng.random(2000) < 0.2}
    kind = Given({(0, 1, 2): own, (4, 5): shadow, (8, 9): hidden})
    results = judge(dosages, endpoints, evidence=["single", kind], fdr=fdr)
    sites = pd.DataFrame({"variant": [f"v{at}" for at in range(12)]})
    if positions:
        sites = sites.assign(chrom="1", pos=np.arange(1, 13) * 100)
    table = locus_table(variant_table(sites), analysis_of(dosages, y).panel, results)
    hits = table.query("selected").set_index("endpoint")
    assert "idle" not in hits.index
    for endpoint in ("y", "any"):
        assert hits.loc[endpoint, "lead"].tolist() == ["v0", "set8"]
    assert hits.loc["y", "found_by"].tolist() == ["single;given", "given"]
    assert hits.loc["y", "carriers"].tolist() == [own.sum(), hidden.sum()]
    assert hits.loc["y", "end"].tolist() == ([300, 1000] if positions else [0, 0])
