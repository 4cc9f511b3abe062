"""Additive scores in version 2.0 of the PGS Catalog's scoring file format."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.results.risk import Score

CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y", "MT"]
ALLELE = r"[ACGTN-]+"


def obstacle(score: Score, genome_build: str) -> str:
    """Why the Catalog's rules do not admit this score, or "" if they do."""
    if score.haplotypes:
        return "the format has no haplotypes; the risk method “additive” fits without them"
    rows = _rows(score.variants)
    if not rows["effect_allele"].str.fullmatch(ALLELE).all():
        return "the genotypes do not spell out every effect allele in A, C, G and T"
    if "rsID" not in rows and "chr_name" not in rows:
        return "the variants lack rsIDs and positions on human chromosomes"
    if genome_build == "NR" and "rsID" not in rows:
        return "variants without rsIDs need --risk.genome_build"
    if rows.duplicated().any():
        return "two of the variants have the same ID, position and alleles"
    if score.model.itemsets:
        return "the format has no itemsets; the risk method “additive” fits without them"
    return ""


def write_pgs(scores: Iterable[Score], genome_build: str, folder: Path) -> None:
    """Write `ENDPOINT.txt` for each score that the format can hold. It has no covariates."""
    taken: set[str] = set()
    for score in scores:
        if obstacle(score, genome_build):
            continue
        name = re.sub(r"[^A-Za-z0-9]+", "_", score.endpoint).strip("_")[:60] or "score"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.txt").write_text(_text(score, name, genome_build), encoding="utf-8")


def _rows(variants: pd.DataFrame) -> pd.DataFrame:
    """The columns that identify variants. An rsID may be "." only beside a position."""
    rsids = variants.variant.str.extract(r"(?:^|;)(rs\d+)(?:$|[;:_#])")[0]
    chromosomes = variants.chrom.astype(str).map(chromosome)
    placed = ((variants.pos > 0) & chromosomes.isin(CHROMOSOMES)).all()
    columns = {}
    if rsids.notna().all() or (placed and rsids.notna().any()):
        columns["rsID"] = rsids.fillna(".")
    if placed:
        columns |= {"chr_name": chromosomes, "chr_position": variants.pos}
    columns["effect_allele"] = variants.effect_allele.str.upper()
    if (others := variants.other_allele.str.upper()).str.fullmatch(ALLELE).all():
        columns["other_allele"] = others
    return pd.DataFrame(columns)


def _text(score: Score, name: str, genome_build: str) -> str:
    table = _rows(score.variants).assign(effect_weight=score.model.allele_weights)
    # Readers split a header line at "=".
    trait = score.endpoint.replace(">=", "≥").replace("<=", "≤").replace("=", " ")
    header = [
        "###PGS CATALOG SCORING FILE - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring "
        "for additional information",
        "#format_version=2.0",
        "##POLYGENIC SCORE (PGS) INFORMATION",
        f"#pgs_id=radfs_{name}",
        f"#pgs_name=radfs_{name}",
        f"#trait_reported={trait}",
        "#trait_mapped=NR",
        "#trait_efo=NR",
        f"#genome_build={genome_build}",
        f"#variants_number={len(table)}",
        "#weight_type=beta",
        "##SOURCE INFORMATION",
        "#pgp_id=NR",
        "#citation=NR",
    ]
    lines = "".join(" ".join(line.split()) + "\n" for line in header)
    return lines + table.to_csv(sep="\t", index=False, lineterminator="\n")
