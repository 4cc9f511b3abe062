"""What a rule found for one endpoint."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.selection.locus_test import Signal


@dataclass(frozen=True)
class EndpointResult:
    """Plain values that can pass between processes. The arrays have an entry for each variant.

    Attributes:
        selected: The hits.
        p_adjusted: Adjusted for all variants and all evidence.
        rank_key: Lower is stronger, also where `p_adjusted` is 0 or 1.
        evidence: The simplest kind that is enough for a hit; otherwise the strongest.
        p_single: The single-variant p-value, not adjusted.
        ks_statistic: Between the reconstruction errors of cases and of controls.
        delta: The difference between their mean errors.
        level: The p-value that a single variant must reach.
        details: Further columns of `selection.tsv`, for the variants that have them.
        interactions: The rows of `interactions.tsv`, with variants by position.
        notes: What was searched, in sentences.
        signals: The tests of whole loci, such as genes and haplotypes.
        test: The kind whose test gave `p_adjusted`.
        log_p_test: The log of that test's raw p-value; NaN where no test came near a hit.
        z: The single-variant score by the normal approximation.
        log_p_single: The log of its accurate p-value, for the variants that have one; else NaN.
        kinds: The evidence that applied.
        tables: What evidence adds to a `Selection`'s tables.
    """

    selected: np.ndarray
    p_adjusted: np.ndarray
    rank_key: np.ndarray
    evidence: np.ndarray
    p_single: np.ndarray
    ks_statistic: np.ndarray
    delta: np.ndarray
    level: float
    details: dict[int, dict[str, Any]] = field(default_factory=dict)
    interactions: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    signals: list[Signal] = field(default_factory=list)
    test: np.ndarray | None = None
    log_p_test: np.ndarray | None = None
    z: np.ndarray | None = None
    log_p_single: np.ndarray | None = None
    kinds: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def order(self) -> np.ndarray:
        """The variants from the strongest to the weakest."""
        return np.lexsort((self.p_single, self.rank_key, self.p_adjusted, ~self.selected))


def joined(
    base: EndpointResult, named: dict[str, tuple[EndpointResult, float]], alpha: float
) -> EndpointResult:
    """`base` with each variant's best result among parts that have these shares of `alpha`.

    Each part is named for the endpoint that lends it, or "" if it is `base`'s own.
    """
    lenders, parts = list(named), list(named.values())
    p = np.stack([part.p_adjusted / share for part, share in parts])
    key = np.stack([part.rank_key - math.log(share) for part, share in parts])
    source, variants = np.lexsort((key, p), axis=0)[0], np.arange(p.shape[1])
    p_adjusted = p[source, variants].clip(max=1)
    details = {
        variant: {name: value for name, value in row.items() if name not in _OWN}
        for at, (part, _) in enumerate(parts)
        for variant, row in part.details.items()
        if source[variant] == at
    }
    for variant in np.flatnonzero(p_adjusted < 1).tolist():
        details.setdefault(variant, {})["via"] = lenders[source[variant]]
    best: dict[str, Any] = {
        name: np.stack([getattr(part, name) for part, _ in parts])[source, variants]
        for name in ("evidence", "test", "log_p_test")
        if getattr(base, name) is not None
    }
    return replace(
        base,
        **best,
        selected=p_adjusted <= alpha,
        p_adjusted=p_adjusted,
        rank_key=key[source, variants],
        details=details,
        signals=[
            replace(signal.with_share(share, alpha), via=lender)
            for lender, (part, share) in named.items()
            for signal in part.signals
        ],
    )


_OWN = ("specificity", "shared_with")  # They compare one endpoint with the others.
