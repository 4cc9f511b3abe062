"""`summary_statistics/`: each endpoint's effects in GWAS-SSF, the GWAS Catalog's format."""

import datetime
import gzip
import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from lightning_radfs import __version__
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.tsv import defused
from lightning_radfs.report.formats import file_names
from lightning_radfs.results.run import Results
from lightning_radfs.results.selection import Selection

ABSENT = "#NA"
HEADER = (
    "chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\t"
    "effect_allele_frequency\tneg_log_10_p_value\tn\tvariant_id\trsid\tinfo\tmarker\n"
)
NUMBERED = {"X": "23", "Y": "24", "MT": "25"}
_RSID, _PLAIN = re.compile(r"rs[0-9]+"), re.compile(r"[A-Za-z0-9_]+")
_NUMBERS = ["beta", "standard_error", "frequency", "neg_log10_p", "n_cases", "n_controls"]


def write_summary_statistics(results: Results, selection: Selection, folder: Path) -> None:
    """Write `ENDPOINT.tsv.gz` and its metadata, with every variant that has an estimate."""
    table, rows = selection.table, selection.table.groupby("endpoint", sort=False).indices
    names = file_names(list(selection.counts))
    sites = _sorted(table.take(next(iter(rows.values()))), selection.variants)
    fronts, backs = _site_cells(sites)
    order, numbers = pd.Index(sites.variant), table[_NUMBERS].to_numpy(float)
    folder.mkdir()
    for endpoint, name in names.items():
        own = rows[endpoint][order.get_indexer(table.variant.take(rows[endpoint])).argsort()]
        beta, error, frequency, height, cases, controls = numbers[own].T
        cells = beta, error, frequency, height, (cases + controls).astype(int), fronts, backs
        np.maximum(height, 1e-5, out=height)  # The Catalog's validator refuses 0.
        tested = np.isfinite(beta + error + height)
        lines = (
            f"{front}\t{b:.5g}\t{se:.5g}\t{f:.5g}\t{p:.6g}\t{n}\t{back}\n"
            for b, se, f, p, n, front, back in zip(
                *(c[tested].tolist() for c in cells), strict=True
            )
        )
        packed = gzip.compress((HEADER + "".join(lines)).encode(), compresslevel=1, mtime=0)
        (folder / f"{name}.tsv.gz").write_bytes(packed)
        metadata = _metadata(results, selection, endpoint) | {
            "data_file_name": f"{name}.tsv.gz",
            "data_file_md5sum": hashlib.md5(packed, usedforsecurity=False).hexdigest(),
        }
        text = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)
        (folder / f"{name}.tsv.gz-meta.yaml").write_text(text, encoding="utf-8")


def _sorted(rows: pd.DataFrame, file_order: list[str]) -> pd.DataFrame:
    """The variants by chromosome and position, with the format's numbers for chromosomes."""
    sites = rows.take(pd.Index(rows.variant).get_indexer(file_order))
    codes = {
        name: NUMBERED.get(chromosome(name), chromosome(name)) for name in sites.chrom.unique()
    }
    sites = sites.assign(chrom=sites.chrom.map(codes))
    ranks = {code: at for at, code in enumerate(sorted(codes.values(), key=lambda c: (len(c), c)))}
    return sites.take(np.lexsort((sites.pos, sites.chrom.map(ranks))))


def _site_cells(sites: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The cells before and after the estimates, which are the same for every endpoint."""
    fronts, backs = [], []
    columns = ["variant", "chrom", "pos", "effect_allele", "other_allele", "imputation_r2"]
    words = {word for name in columns[1:2] + columns[3:5] for word in sites[name].unique()}
    cell = {word: _cell(word) for word in words}
    for name, chrom, pos, effect, other, r2 in zip(
        *(sites[c].tolist() for c in columns), strict=True
    ):
        fronts.append(f"{cell[chrom]}\t{pos or ABSENT}\t{cell[effect]}\t{cell[other]}")
        key = f"{chrom}_{pos}_{other}_{effect}"
        key = key if pos and effect and other and _PLAIN.fullmatch(key) else ABSENT
        rsid = name if _RSID.fullmatch(name) else ABSENT
        info = f"{min(r2, 1):.4g}" if r2 >= 0 else ABSENT
        backs.append(f"{key}\t{rsid}\t{info}\t{_cell(name)}")
    return np.array(fronts, object), np.array(backs, object)


def _cell(text: str) -> str:
    """Meta-analysis programs split lines at any white space, and know no quotes."""
    return defused("_".join(text.replace('"', "'").split())) or ABSENT


def _metadata(results: Results, selection: Selection, endpoint: str) -> dict[str, Any]:
    cases, controls = selection.counts[endpoint]
    about = selection.endpoints.loc[endpoint]
    sample: dict[str, Any] = {
        "sample_size": cases + controls,
        "case_control_study": bool(about.binary),
    }
    if about.binary:
        sample |= {"case_count": cases, "control_count": controls}
    scale = "the change in the endpoint" if about.measure == "beta" else f"the log {about.measure}"
    notes = f"beta is {scale} for each copy of the effect allele."
    if endpoint not in selection.kinds:
        notes += " It compares people with any endpoint; the p-value is of all endpoints pooled."
    own = selection.own_covariates.get(endpoint, [])
    return {
        "date_metadata_last_modified": datetime.date.today(),
        "trait_description": [endpoint],
        "genome_assembly": results.genome_build or "NR",
        "coordinate_system": "1-based",
        "samples": [sample],
        "file_type": "GWAS-SSF v1.0",
        "analysis_software": f"lightning_radfs {__version__}",
        "adjusted_covariates": [
            str(name) for name in (*results.covariates, *own, *selection.adjusted)
        ],
        "author_notes": notes,
        "is_harmonised": False,
        "is_sorted": True,
    }
