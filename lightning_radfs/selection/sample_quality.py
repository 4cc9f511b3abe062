"""Retesting rare variants where poor samples, which gain rare alleles, go with the endpoint."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.scan import Scan

OWN_SHARE = 0.1  # A variant with more of the load than this would be adjusted for itself.


def given_load(scan: Scan, tested: Iterable[Association]) -> Iterator[Association]:
    """Each test of a rare variant also with people's load as a covariate; the larger p stands."""
    if scan.rare is None or not scan.sets.loaded:
        yield from tested
        return
    load = scan.sets.load()
    small = scan.rare.dosages.sum(axis=1) <= OWN_SHARE * float(load[0].sum())
    rare = set(np.asarray(scan.rare.variants.order)[small].tolist())
    adjusted = cache(lambda null: null.given(load.T))
    for found in tested:
        if found.variant in rare and found.log_adjusted < 0:
            z = scan.test(replace(found.hypothesis, null=adjusted(found.hypothesis.null)))
            log_p = found.hypothesis.log_p(z).item()
            found = replace(found, z=z, log_p=log_p) if log_p > found.log_p else found
        yield found
