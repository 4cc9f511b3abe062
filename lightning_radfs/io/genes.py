"""Gene annotations: GTF, GFF3, BED, or a list that gives each variant its gene."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.files import examples, existing, kind, open_text
from lightning_radfs.io.tables import read_lines

SPAN_COLUMNS = ["gene", "chrom", "start", "end"]
NAME_KEYS = ("gene_name", "gene", "Name", "gene_id", "locus_tag", "ID")
GENE_HEADINGS = ("gene", "gene_name", "gene_id", "symbol", "set")
_GTF_PAIR = re.compile(r'(\w+) +"?([^";]*)"?')
_GFF3_PAIR = re.compile(r"(\w+)=([^;]*)")


@dataclass(frozen=True)
class Genes:
    """An annotation.

    Attributes:
        spans: `SPAN_COLUMNS`, 1-based with both ends included. A gene may have several rows.
        listed: Columns `gene` and `variant`, if the genes were given as a list of variants.
    """

    spans: pd.DataFrame
    listed: pd.DataFrame | None = None

    def members(self, variants: pd.DataFrame) -> dict[str, np.ndarray]:
        """The rows of `variants` that each gene holds, for the genes that hold any."""
        if self.listed is not None:
            pairs = self.listed.assign(
                row=pd.Index(variants.variant).get_indexer(self.listed.variant)
            )
            found = pairs[pairs.row >= 0].groupby("gene", sort=False).row
            return {gene: np.unique(rows) for gene, rows in found}
        parts: dict[str, list[np.ndarray]] = {}
        pos = variants.pos.to_numpy()
        for chrom, rows in variants.groupby(variants.chrom.map(chromosome)).indices.items():
            rows, spans = rows[pos[rows].argsort(kind="stable")], self._on(chrom)
            starts = np.searchsorted(pos[rows], spans.start)
            ends = np.searchsorted(pos[rows], spans.end, side="right")
            for gene, start, end in zip(spans.gene, starts, ends, strict=True):
                if start < end:
                    parts.setdefault(gene, []).append(rows[start:end])
        return {gene: np.unique(np.concatenate(rows)) for gene, rows in parts.items()}

    def near(self, chrom: str, start: int, end: int) -> pd.DataFrame:
        """A chromosome's genes, each as one span, in order of their `distance` from a stretch."""
        genes = self._on(chrom).groupby("gene", as_index=False).agg({"start": "min", "end": "max"})
        distance = np.maximum(genes.start - end, start - genes.end).clip(lower=0)
        return genes.assign(distance=distance).sort_values("distance", kind="stable")

    def _on(self, chrom: str) -> pd.DataFrame:
        return self.spans[self.spans.chrom == chromosome(chrom)]


def read_genes(source: str | Path | pd.DataFrame, variants: pd.DataFrame) -> Genes:
    """Read an annotation, and refuse one that cannot belong to these `variants`."""
    if isinstance(source, pd.DataFrame):
        name, rows = "The table of genes", [list(source), *source.to_numpy().tolist()]
        return _from_table(name, [[str(cell) for cell in row] for row in rows], variants)
    path = existing(source)
    if kind(path) not in (".gtf", ".gff", ".gff3", ".bed"):
        lines = [line.strip() for line in read_lines(path) if line.strip()]
        separator = next((mark for mark in "\t,;" if mark in "".join(lines[:1])), None)
        rows = [[cell.strip('" ') for cell in line.split(separator)] for line in lines]
        return _from_table(str(path), rows, variants)
    with open_text(path) as stream:
        records = takewhile(lambda each: not each[1].startswith("##FASTA"), enumerate(stream, 1))
        wanted = ((n, line) for n, line in records if line.strip() and line[0] != "#")
        spans = list(_bed(path, wanted)) if kind(path) == ".bed" else _features(path, wanted)
    return _placed(str(path), pd.DataFrame(spans, columns=SPAN_COLUMNS), variants)


def _stretch(where: str, start: str, end: str, offset: int = 0) -> tuple[int, int]:
    if not (start.isdecimal() and end.isdecimal() and int(start) <= int(end) < 2**62):
        raise InputError(f"{where}: {examples([start, end])} are not a start and a later end.")
    return int(start) + offset, int(end)


def _bed(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[str, str, int, int]]:
    """BED counts from 0 and leaves out the end."""
    for number, line in lines:
        cells = line.strip().split("\t" if "\t" in line else None)
        chrom, first, last, name, *_ = *cells, "", "", ""
        if chrom.split()[0] not in ("track", "browser"):
            start, end = _stretch(f"{path}, line {number}", first, last, 1)
            yield name if name.strip(".") else f"{chrom}:{start}-{end}", chrom, start, end


def _features(path: Path, lines: Iterable[tuple[int, str]]) -> pd.DataFrame:
    """The gene records of a GTF or GFF3 file; without any, the span of each gene's parts."""
    genes: list[tuple] = []
    parts: list[tuple] = []
    for number, line in lines:
        cells = line.split("\t", 8)
        if len(cells) < 9:
            raise InputError(
                f"{path}, line {number}: GTF and GFF3 have nine tab-separated columns."
            )
        whole = cells[2] in ("gene", "pseudogene") or cells[2].endswith("_gene")
        if whole or (not genes and cells[2] in ("transcript", "mRNA", "exon", "CDS")):
            gff3 = _GFF3_PAIR.match(cells[8].strip())
            tags = dict((_GFF3_PAIR if gff3 else _GTF_PAIR).findall(cells[8].strip()))
            if name := next((unquote(tags[key]) for key in NAME_KEYS if tags.get(key)), None):
                identity = tags.get("gene_id") or (tags.get("ID", name) if whole else name)
                stretch = _stretch(f"{path}, line {number}", cells[3], cells[4])
                (genes if whole else parts).append((identity, name, cells[0], *stretch))
    table = pd.DataFrame(genes or parts, columns=["id", *SPAN_COLUMNS])
    table = table.groupby(["id", "chrom"], as_index=False, sort=False).agg(
        {"gene": "first", "start": "min", "end": "max"}
    )
    repeated = table.duplicated(["gene", "chrom"], keep=False)
    table.loc[repeated, "gene"] = [f"{g.gene} ({g.id})" for g in table[repeated].itertuples()]
    return table[SPAN_COLUMNS]


def _placed(name: str, spans: pd.DataFrame, variants: pd.DataFrame) -> Genes:
    if spans.empty:
        raise InputError(f"{name} holds no gene.")
    if not (variants.pos > 0).any():
        raise InputError(
            f"{name} places genes by position, but the genotypes have no positions. Give a "
            "list of variants and their genes instead."
        )
    ours = variants.chrom.unique()
    placed = spans.assign(chrom=spans.chrom.map(chromosome))
    placed = placed[placed.chrom.isin([chromosome(chrom) for chrom in ours])]
    if placed.empty:
        raise InputError(
            f"{name} has genes on {examples(spans.chrom.unique())}, but the genotypes are on "
            f"{examples(ours)}. Name the chromosomes alike."
        )
    split = placed.groupby("gene").chrom.transform("nunique") > 1
    return Genes(
        placed.assign(gene=placed.gene.mask(split, placed.gene + " (" + placed.chrom + ")"))
    )


def _from_table(name: str, rows: list[list[str]], variants: pd.DataFrame) -> Genes:
    """A table of spans under `SPAN_COLUMNS`, or a list whose columns the data tell apart."""
    table = pd.DataFrame(rows, dtype=object).fillna("")
    headings = [cell.lower().lstrip("#") for row in rows[:1] for cell in row]
    if set(SPAN_COLUMNS) <= set(headings):
        spans = [
            (gene, chrom, *_stretch(f"{name}, gene {gene}", start, end))
            for gene, chrom, start, end in table.to_numpy()[
                1:, [*map(headings.index, SPAN_COLUMNS)]
            ]
        ]
        return _placed(name, pd.DataFrame(spans, columns=SPAN_COLUMNS), variants)
    found = {column: _named(table[column], variants) for column in table}
    at = max(found, key=lambda column: len(found[column]), default=None)
    if at is None or found[at].empty:
        raise InputError(
            f"{name} names none of the variants ({examples(variants.variant)}). Give a list of "
            "variants and their genes, or a file that ends in .gtf, .gff3 or .bed."
        )
    titled = [column for column, heading in enumerate(headings) if heading in GENE_HEADINGS]
    if not titled and table.shape[1] != 2:
        raise InputError(f"{name} needs two columns, variant and gene, or one headed 'gene'.")
    genes = table[titled[0] if titled else 1 - at]
    listed = found[at].assign(gene=genes[found[at].line].to_numpy())
    listed = listed[~listed.gene.isin(["", ".", "NA", "nan", "None"])]
    sites = listed.merge(variants[variants.pos > 0], on="variant")
    spans = sites.groupby(["gene", sites.chrom.map(chromosome)]).pos.agg(start="min", end="max")
    return Genes(spans.reset_index(), listed[["gene", "variant"]])


def _named(cells: pd.Series, variants: pd.DataFrame) -> pd.DataFrame:
    """The `variant` that each `line` names: by its name, or as chrom:pos with any alleles."""
    lines = pd.DataFrame({"line": cells.index, "variant": cells})
    known = lines.variant.isin(variants.variant)
    parts = (
        cells[~known]
        .str.extract(r"^([^:]+):(\d{1,12})(?:[:_](\w+?)[:_/>](\w+))?$")
        .dropna(thresh=2)
    )
    places = pd.DataFrame({"line": parts.index, "chrom": parts[0].map(chromosome).astype(object)})
    places = places.assign(pos=parts[1].astype(int), a=parts[2], b=parts[3])
    sites = places.merge(variants.assign(chrom=variants.chrom.map(chromosome).astype(object)))
    alike = (sites.a == sites.effect_allele) & (sites.b == sites.other_allele)
    alike |= (sites.b == sites.effect_allele) & (sites.a == sites.other_allele)
    return pd.concat([lines[known], sites.loc[alike | sites.a.isna(), ["line", "variant"]]])
