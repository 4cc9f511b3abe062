"""The rare variants of a gene or a window, together."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from lightning_radfs.data.rare import RARE, WIDTHS, RareSets
from lightning_radfs.selection.evidence.base import LocusEvidence
from lightning_radfs.selection.locus_test import LocusTest
from lightning_radfs.selection.scan import Scan

FOR_GENES, FOR_WINDOWS = 0.5, 0.3  # the most that sets take of the error rate
DESCRIBED = ["rare_variants", "carriers_cases", "carriers_controls"]
DESCRIBED += ["z_burden", "neg_log10_p_burden", "neg_log10_p_skat"]


class RareVariants(LocusEvidence):
    """A burden test and a variance-component test of each set, combined."""

    name, share = "gene", 0.01

    def applies(self, scan: Scan) -> bool:
        return scan.rare is not None

    def reserved(self, scan: Scan) -> float:
        """A few rare variants on an array cost the other tests little; sequencing earns more."""
        assert scan.rare is not None
        share = 2 * len(np.unique(scan.rare.members.indices)) / scan.panel.size
        return min(share, FOR_GENES if scan.rare.annotated else FOR_WINDOWS)

    def test_loci(self, scan: Scan) -> Iterator[LocusTest]:
        assert scan.rare is not None
        rare, tests = scan.rare, scan.sets
        found = tests.table()
        table = scan.tables["gene_tests"] = _described(rare, scan, found)
        for number in np.flatnonzero(found.log_p < -math.log(max(len(found), 7))).tolist():
            name, chrom, start, end = rare.sets.iloc[number]
            yield LocusTest(
                name,
                frozenset(rare.within(number).tolist()),
                float(found.log_p[number]),
                len(found),
                scan.z.new_tensor(rare.burdens[[number]].toarray()[0]),
                partial(tests.log_p, number),
                (chrom, int(start), int(end)) if start else None,
                describe=table.loc[number, DESCRIBED].to_dict,
            )

    def note(self, scan: Scan) -> str:
        assert scan.rare is not None
        sets = "genes" if scan.rare.annotated else f"windows of up to {WIDTHS[-1]} such variants"
        return (
            f"Variants with a minor allele frequency under {RARE:.0%}, those too rare to test "
            f"alone included, were tested together in {len(scan.rare.sets):,} {sets}: a burden "
            "test and SKAT (Wu et al. 2011), with Beta(1, 25) weights and saddlepoint tails, were "
            "combined by Cauchy's method. If people's total load of rare alleles went with an "
            "endpoint, as it does with poor samples, each set and rare variant had to pass with "
            "it as a covariate too."
        )


def _described(rare: RareSets, scan: Scan, found: pd.DataFrame) -> pd.DataFrame:
    """One endpoint's rows of `gene_tests.tsv`."""
    carriers = (rare.members @ (rare.dosages >= 0.5) > 0).astype(np.int32)
    logs = {
        "neg_log10_p": found.log_p,
        "neg_log10_p_burden": log_ndtr(-found.z_burden.abs()) + math.log(2),
        "neg_log10_p_skat": found.log_p_spread,
        "neg_log10_p_without_load": found.log_p_plain,
    }
    return rare.sets.assign(
        rare_variants=np.diff(rare.members.indptr),
        carriers_cases=carriers @ scan.null.cases.cpu().numpy(),
        carriers_controls=carriers @ scan.null.controls.cpu().numpy(),
        z_burden=found.z_burden.round(3),
        **{name: (log_p.abs() / math.log(10)).round(3) for name, log_p in logs.items()},
    )
