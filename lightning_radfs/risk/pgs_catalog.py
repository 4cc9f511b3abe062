"""Additive scores in version 2.0 of the PGS Catalog's scoring file format."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lightning_radfs.results.risk import Score


def obstacle(score: Score) -> str:
    """Why the format cannot hold this score, or "" if it can."""
    if not score.variants.effect_allele.str.fullmatch(r"\w+").all():
        return "the genotypes do not name every effect allele"
    if not _identifiers(score.variants):
        return "the variants lack rsIDs and positions"
    if score.model.itemsets:
        return "the format has no itemsets; the risk method “additive” fits without them"
    return ""


def write_pgs(scores: Iterable[Score], genome_build: str, folder: Path) -> None:
    """Write `ENDPOINT.txt` for each score that the format can hold. It has no covariates."""
    taken: set[str] = set()
    for score in scores:
        if obstacle(score):
            continue
        name = re.sub(r"[^A-Za-z0-9]+", "_", score.endpoint).strip("_")[:60] or "score"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.txt").write_text(_text(score, name, genome_build), encoding="utf-8")


def _identifiers(variants: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {}
    if variants.variant.str.fullmatch(r"rs\d+").all():
        columns["rsID"] = variants.variant
    if (variants.pos > 0).all() and variants.chrom.str.fullmatch(r"\w[\w.]*").all():
        columns |= {
            "chr_name": variants.chrom.str.removeprefix("chr"),
            "chr_position": variants.pos,
        }
    return columns


def _text(score: Score, name: str, genome_build: str) -> str:
    variants = score.variants
    table = pd.DataFrame(_identifiers(variants)).assign(effect_allele=variants.effect_allele)
    if variants.other_allele.str.fullmatch(r"\w+").all():
        table["other_allele"] = variants.other_allele
    table["effect_weight"] = score.model.allele_weights
    header = [
        "###PGS CATALOG SCORING FILE - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring "
        "for additional information",
        "#format_version=2.0",
        "##POLYGENIC SCORE (PGS) INFORMATION",
        f"#pgs_id=radfs_{name}",
        f"#pgs_name=radfs_{name}",
        # Readers split a header line at "=".
        f"#trait_reported={score.endpoint.replace('>=', '≥').replace('<=', '≤').replace('=', ' ')}",
        f"#genome_build={genome_build}",
        f"#variants_number={len(table)}",
        "#weight_type=beta",
    ]
    lines = "".join(" ".join(line.split()) + "\n" for line in header)
    return lines + table.to_csv(sep="\t", index=False, lineterminator="\n")
