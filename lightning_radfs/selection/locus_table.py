"""`loci.tsv`: clumps of variants, haplotypes and genes, merged into a row for each locus."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.selection.locus_test import Signal, overlap
from lightning_radfs.selection.result import EndpointResult
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.panel import Panel

MISSES = 10  # loci that are listed for an endpoint although they are not hits
COLUMNS = [
    *("endpoint", "chrom", "start", "end", "lead", "evidence", "p_adjusted", "selected"),
    *("name", "neg_log10_p", "found_by", "variants", "via"),
]


def locus_table(
    sites: pd.DataFrame, panel: Panel, results: dict[str, EndpointResult]
) -> pd.DataFrame:
    """Each endpoint's loci, best first. Where positions are unknown, `start` and `end` are 0."""
    names, rows = sites["variant"].to_numpy(), []
    for endpoint, result in results.items():
        signals = [
            replace(signal, span=signal.span or _span(sites, signal))
            for signal in (*_clumps(names, panel, result), *result.signals)
        ]
        loci = merged(signals)
        for locus in loci[: sum(locus[0].selected for locus in loci) + MISSES]:
            rows.append({"endpoint": endpoint, **_row(locus, sites, result)})
    table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=COLUMNS)
    return table.astype({"selected": bool, "p_adjusted": float, "start": int, "end": int})


def haplotypes_of(results: dict[str, EndpointResult]) -> dict[str, Haplotype]:
    """The haplotypes behind any endpoint's hits, by name."""
    hits = (signal for result in results.values() for signal in result.signals if signal.selected)
    return {each.name: each for hit in hits for each in hit.haplotypes}


def merged(signals: list[Signal]) -> list[list[Signal]]:
    """Signals grouped by locus, the strongest first. A miss adds nothing to another's locus."""
    loci: list[list[Signal]] = []
    for signal in sorted(signals, key=_strength):
        near = [locus for locus in loci if any(_together(signal, other) for other in locus)]
        if not near:
            loci.append([signal])
        elif signal.selected:
            for locus in near[1:]:
                loci.remove(locus)
                near[0] += locus
            near[0].append(signal)
    return loci


def _strength(signal: Signal) -> tuple[bool, float, float]:
    return not signal.selected, signal.p_adjusted, signal.log_adjusted


def _together(a: Signal, b: Signal) -> bool:
    apart = a.span and b.span and a.span[0] != b.span[0]
    return overlap(a, b) or (not apart and bool(a.tags & b.variants or b.tags & a.variants))


def _clumps(names: np.ndarray, panel: Panel, result: EndpointResult) -> list[Signal]:
    """The LD clumps of the hits, and of the nearest misses."""
    best = result.order[: result.selected.sum() + MISSES]
    best = best[result.selected[best] | (result.p_adjusted[best] < 1)]
    leads = panel.leads(panel.variants[best.tolist()]).cpu().numpy()
    return [
        Signal(
            names[lead],
            result.evidence[lead],
            frozenset([lead, *best[(leads == lead) & result.selected[best]].tolist()]),
            None,
            lead,
            math.nan if result.log_p_test is None else result.log_p_test[lead],
            result.rank_key[lead],
            result.p_adjusted[lead],
            bool(result.selected[lead]),
            via=result.details.get(lead, {}).get("via", ""),
        )
        for lead in dict.fromkeys(leads.tolist())
    ]


def _span(sites: pd.DataFrame, signal: Signal) -> tuple[str, int, int] | None:
    inside = sites.iloc[sorted(signal.variants)]
    inside = inside[inside["pos"] > 0]
    if inside["chrom"].nunique() != 1:
        return None
    return inside["chrom"].iloc[0], int(inside["pos"].min()), int(inside["pos"].max())


def _row(locus: list[Signal], sites: pd.DataFrame, result: EndpointResult) -> dict[str, Any]:
    locus = sorted(locus, key=_strength)
    # A haplotype that a typed variant explains gives way to that variant's hit.
    best = min(locus, key=lambda signal: signal.details.get("explained_by", "") != "")
    names = sites["variant"].to_numpy()
    # Where two signals give a column, the stronger one's stands. All are of one endpoint.
    alike = [signal for signal in locus if signal.via == best.via]
    details = {key: value for signal in alike[::-1] for key, value in signal.details.items()}
    if details.get("explained_by", "") != "":
        details["explained_by"] = names[details["explained_by"]]
    spans = [signal.span for signal in locus if signal.span]
    hits = sorted({v for signal in locus for v in signal.variants if result.selected[v]})
    kinds = [signal.evidence for signal in locus if signal.selected]
    chrom = "" if best.lead is None else sites["chrom"].iloc[best.lead]
    return {
        "chrom": spans[0][0] if spans else chrom,
        "start": min((span[1] for span in spans), default=0),
        "end": max((span[2] for span in spans), default=0),
        "lead": best.name if best.lead is None else names[best.lead],
        "evidence": best.evidence,
        "p_adjusted": best.p_adjusted,
        "selected": best.selected,
        "name": best.name,
        "neg_log10_p": -best.log_p / math.log(10),
        "found_by": ";".join(dict.fromkeys(kinds)),
        "variants": ";".join(names[hits]) if best.selected else "",
        "via": best.via,
        **details,
    }
