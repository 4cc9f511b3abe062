"""`report.html`: one page that needs no other file, and its figures as files beside it."""

import platform
from base64 import b64encode
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from lightning_radfs import __version__
from lightning_radfs.report import (
    answer,
    canvas,
    cohort,
    formats,
    highlights,
    hit_plots,
    measures,
    outcome_plots,
    performance_plots,
    ranking_section,
    region_plots,
    scan_plots,
    study_plots,
)
from lightning_radfs.results.run import Results
from lightning_radfs.results.selection import Selection
from lightning_radfs.risk.pgs_catalog import obstacle

Figures = Iterator[tuple[str, Figure]]

_TABLE_ROWS, _FIGURE_ROWS, _REGIONS = 100, 24, 12
_LIBRARIES = "lightning", "torch", "numpy", "scipy", "pandas"


def write_report(results: Results, folder: Path) -> None:
    """Write `report.html` and `figures/*.svg` into `folder`. Neither holds a person's ID."""
    # Several samples of an expression study can come from one person.
    who, unit = ("people", "variant") if results.selection else ("samples", "feature")
    with canvas.house_style():
        images = {name: canvas.to_svg(figure) for name, figure in _figures(results, who, unit)}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lightning_radfs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["described"] = lambda kind: measures.EVIDENCE.get(kind, kind)
    page = templates.get_template("page.html").render(
        results=results,
        who=who,
        unit=unit,
        images={name: b64encode(svg).decode() for name, svg in images.items()},
        numbered=[],
        show=formats,
        measures=measures,
        listed=answer.listed,
        max_regions=_REGIONS,
        max_panels=canvas.MAX_PANELS,
        version=__version__,
        libraries={"Python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        **_content(results),
    )
    figures = Path(folder, "figures")
    figures.mkdir(parents=True, exist_ok=True)
    for name, svg in images.items():
        (figures / f"{name}.svg").write_bytes(svg)
    Path(folder, "report.html").write_text(page, encoding="utf-8")


def _content(results: Results) -> dict[str, Any]:
    """The answers, and each table with the number of rows that it was cut from."""
    answers, tables = [], {}
    unexported: dict[str, list[str]] = {}
    if selection := results.selection:
        answers.append(answer.of_selection(selection, results.endpoints))
        tables["hits"] = measures.with_effect(highlights.leads(highlights.hits(selection)))
        tables["loci"] = loci = highlights.loci(selection)
        tables["haplotypes"] = loci[(loci.haplotype != "") & (loci.via == "")]
        if len(sets := selection.gene_tests):
            tables["genes"] = sets[sets.selected & (sets.via == "")]
        tables["groups"] = highlights.variant_groups(selection)
    if ranking := results.ranking:
        answers.append(ranking_section.answer(ranking))
        tables["features"] = ranking_section.leading(ranking)
    if results.risk:
        tables["terms"] = results.risk.terms
        for name, score in results.risk.scores.items():
            if reason := obstacle(score, results.risk.genome_build):
                unexported.setdefault(reason, []).append(name)
    tables = {name: rows for name, rows in tables.items() if len(rows)}
    return {
        **(_selection_words(results, results.selection) if results.selection else {}),
        "answers": answers,
        "unexported": unexported,
        "totals": {name: len(rows) for name, rows in tables.items()},
        "tables": {
            name: highlights.best_of_each(rows, _TABLE_ROWS).to_dict("records")
            for name, rows in tables.items()
        },
    }


def _selection_words(results: Results, selection: Selection) -> dict[str, Any]:
    heights = selection.table[["endpoint", "neg_log10_p"]].groupby("endpoint", sort=False)
    scaled = set(selection.kinds.values()) - {"binary"}
    return {
        "cohort": cohort.cohort_table(results),
        "counts": selection.counts,
        "groups": cohort.groups_of(min(scaled, default="binary")),
        "inflation": [
            f"{scan_plots.inflation(rows):.2f} for {name}"
            for name, rows in heights
            if name in selection.counts
        ],
    }


def _figures(results: Results, who: str, unit: str) -> Figures:
    yield "flow", study_plots.flow(results, who, unit)
    if results.endpoints.shape[1] > 1:
        yield "overlap", study_plots.overlap(results.endpoints)
    if len(results.history):
        yield "training", study_plots.training(results.history)
    if results.selection:
        if len(results.selection.ancestry):
            yield "ancestry", study_plots.ancestry(results.selection.ancestry, results.endpoints)
        yield from _selection_figures(results.selection)
    if results.ranking:
        yield from ranking_section.figures(results.ranking)
    if results.risk and len(results.risk.curves):
        aucs = results.risk.performance.set_index("endpoint").auc.to_dict()
        yield "risk_roc", performance_plots.roc(results.risk.curves, aucs)
        yield "risk_calibration", performance_plots.calibration(results.risk.curves)


def _selection_figures(selection: Selection) -> Figures:
    hits, loci = highlights.hits(selection), highlights.loci(selection)
    found = set(loci.endpoint)
    names = highlights.tested(selection)
    first = sorted(names, key=lambda name: name not in found)[: canvas.MAX_PANELS]
    table, rows = selection.table, selection.table.groupby("endpoint").indices
    # Only the columns that the scans draw: a genome's table is too large to copy whole.
    drawn = table[scan_plots.COLUMNS]
    scans = {name: drawn.take(rows[name]) for name in names if name in first}
    if table.p_single.notna().any():
        levels, wholes = selection.endpoints.level.to_dict(), loci[loci.evidence.isin(answer.WHOLE)]
        yield "manhattan", scan_plots.manhattan(scans, selection.variants, levels, wholes)
        yield "qq", scan_plots.qq(scans)
    if len(near := selection.regions):
        mapped = loci.merge(near[["endpoint", "lead"]].drop_duplicates()).drop_duplicates("lead")
        mapped = highlights.best_of_each(mapped, _REGIONS)
        yield "regions", region_plots.regions(mapped, near, selection.region_genes)
    limits = measures.with_effect(selection.detectable)
    if len(limits := limits[measures.is_ratio(limits.measure)]):
        drawn = {name: limits[limits.endpoint == name] for name in scans}
        yield "power", scan_plots.power({name: rows for name, rows in drawn.items() if len(rows)})
    if len(hits):
        leads = highlights.leads(hits)
        shown = measures.with_effect(highlights.best_of_each(leads, _FIGURE_ROWS))
        for ratios, alike in shown.groupby(measures.is_ratio(shown.measure)):
            yield "forest" if ratios else "forest_differences", hit_plots.forest(alike)
        if len(outcomes := selection.outcomes):
            top = highlights.best_of_each(outcomes[["endpoint", "variant"]].drop_duplicates(), 9)
            yield "outcomes", outcome_plots.by_genotype(top.merge(outcomes))
        if len(names) > 1:
            variants = highlights.best_of_each(
                leads.drop_duplicates("variant"), _FIGURE_ROWS
            ).variant
            shown = table[table.variant.isin(variants) & table.endpoint.isin(names)]
            yield "variants_by_endpoint", hit_plots.by_endpoint(shown, list(variants))
    if len(groups := highlights.variant_groups(selection)):
        yield "interactions", hit_plots.interactions(highlights.best_of_each(groups, 14))
    if len(selection.errors) and len(errors := selection.errors.dropna(subset="error")):
        top = highlights.best_of_each(errors[["endpoint", "variant"]].drop_duplicates(), 6)
        yield "errors", hit_plots.errors(top.merge(errors))
