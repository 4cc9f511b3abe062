"""What a run found, in plain words."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.report import highlights
from lightning_radfs.report.cohort import groups_of
from lightning_radfs.report.formats import counted, decimal, percent
from lightning_radfs.report.measures import with_effect
from lightning_radfs.results.selection import Selection

WHOLE = "gene", "haplotype"  # The kinds of hit that are not one variant.


@dataclass(frozen=True)
class Finding:
    """The answer for one endpoint."""

    endpoint: str
    n_cases: int
    n_controls: int
    found: bool
    text: str
    groups: tuple[str, str] = ("cases", "controls")


@dataclass(frozen=True)
class Answer:
    """A headline, how far to trust it, and each endpoint's part in it."""

    headline: str
    assurance: str
    findings: list[Finding]
    trusted: bool = True


def listed(names: list[str], limit: int = 5, word: str = "and") -> str:
    if len(names) > limit:
        names = [*names[:limit], f"{len(names) - limit:,} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def _outcomes(names: list[str]) -> str:
    named = [name for name in names if name != "any"]
    return listed(named, 6, "or") if named else "having any of the endpoints"


def of_selection(selection: Selection, endpoints: pd.DataFrame) -> Answer:
    """Which variants matter, or what the study could have seen."""
    hits, loci = highlights.hits(selection), highlights.loci(selection)
    names = highlights.tested(selection)
    findings = []
    for name in names:
        status = endpoints[name] if name in endpoints else endpoints.max(axis=1)
        own = loci[loci.endpoint == name]
        text = (
            _found(own, int((hits.endpoint == name).sum()))
            if len(own)
            else _not_found(selection, name)
        )
        sizes = selection.counts.get(name) or (int((status == 1).sum()), int((status == 0).sum()))
        finding = Finding(name, *sizes, len(own) > 0, text)
        if (kind := selection.kinds.get(name, "binary")) != "binary":
            finding = replace(finding, groups=groups_of(kind))
        findings.append(finding)

    calibrated = selection.method == "calibrated"
    wholes = loci[loci.evidence.isin(WHOLE)].drop_duplicates("name")
    counts = Counter([*["variant"] * hits.variant.nunique(), *map(_noun, wholes.itertuples())])
    count = counts.total()
    verb = f"{'is' if count == 1 else 'are'} associated with" if calibrated else "picked for"
    headline = "Nothing was found: no variant passed the threshold."
    if count:
        outcomes = _outcomes([finding.endpoint for finding in findings if finding.found])
        headline = f"{listed([counted(n, noun) for noun, n in counts.items()])} {verb} {outcomes}."
    trusted = calibrated and not selection.caveats
    return Answer(headline, _assurance(selection, len(names), count), findings, trusted)


def _noun(locus: Any) -> str:
    """Without an annotation, a set of rare variants is a window and not a gene."""
    is_window = locus.evidence == "gene" and not locus.nearest_genes
    return "rare-variant window" if is_window else locus.evidence


def _found(loci: pd.DataFrame, variants: int) -> str:
    def named(locus: Any) -> str:
        if locus.evidence == "gene":
            return f"rare variants of {locus.name}"
        genes = locus.nearest_genes.replace(";", ", ")
        if locus.evidence == "haplotype":
            likely = f", likely {locus.likely_variant}" if locus.likely_variant else ""
            return f"a haplotype (near {genes or locus.lead}{likely})"
        return f"{locus.lead} ({genes})" if genes else locus.lead

    count = "1 locus" if len(loci) == 1 else f"{len(loci):,} loci"
    within = f", with {counted(variants, 'selected variant')}" * (variants > len(loci))
    return f"{count}{within}: {listed([named(locus) for locus in loci.itertuples()])}."


def _not_found(selection: Selection, endpoint: str) -> str:
    rows = with_effect(selection.detectable).reindex(
        columns=["endpoint", "frequency", "effect", "measure"]
    )
    rows = rows[rows.endpoint == endpoint]
    if rows.empty:
        return "Nothing was found."
    rows = rows[np.isfinite(rows.effect.to_numpy(float))]
    if rows.empty:
        return "Nothing was found, but the study is too small to detect even a very large effect."
    row = rows.iloc[(rows.frequency - 0.2).abs().argmin()]
    size = decimal(row.effect, 1) if row.effect >= 1.5 else f"{row.effect:.3g}"
    effect = f"{'an' if row.measure[0] == 'o' else 'a'} {row.measure} of {size}"
    return (
        f"Nothing was found. The study could have detected, with 80% power, {effect} or "
        f"more for each copy of an allele with a frequency of "
        f"{percent(row.frequency)}{', if all endpoints share it' * (endpoint == 'any')}."
    )


def _artefacts(table: pd.DataFrame) -> str:
    """What the check against LD neighbours rejected, and what it could not check."""
    checks, text = table.get("artefact_check", ""), ""
    if rejected := list(table.variant[table.index.notna() & (checks == "failed")].unique()):
        text += (
            f" Rejected as likely genotyping or imputation artefacts, because the neighbours in LD "
            f"do not share the association: {listed(rejected)}."
        )
    if alone := list(table.variant[table.selected & (checks == "no neighbours")].unique()):
        text += f" No neighbours in LD could confirm the calls of {listed(alone)}."
    return text


def _assurance(selection: Selection, endpoints: int, hits: int) -> str:
    if selection.method != "calibrated":
        return (
            f"This run used the published “{selection.method}” rule, whose p-values are not "
            "calibrated. It picks variants even in pure noise, so do not report these as findings."
        )
    level = percent(selection.alpha)
    held = f"the chance of selecting even one unassociated variant is held to {level}"
    if selection.error_rate == "fdr":
        held = f"the expected share of false loci among those selected is held to {level}"
    text = held[0].upper() + held[1:] + "."
    if endpoints > 1:
        text = f"For each row below, {held}; across rows, the chances of an error add up."
    if selection.caveats:
        text = f"This run cannot promise its {level} error rate. {' '.join(selection.caveats)}"
    text += _artefacts(selection.table)
    if hits:
        return f"{text} An association is not a cause, and needs replication in another cohort."
    return f"{text} Finding nothing does not rule out effects smaller than those below."
