"""VCF and BCF, through htslib."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
from cyvcf2 import VCF
from cyvcf2.cyvcf2 import set_htslib_log_level

from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import kind, open_text
from lightning_radfs.io.genotypes.records import (
    NO_ALLELE,
    Collector,
    count_alleles,
    expected_dosages,
)
from lightning_radfs.io.genotypes.subset import Subset, chromosome
from lightning_radfs.io.tables.people import unique_ids

R2_KEYS = ("R2", "DR2", "INFO", "AR2")
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def read_vcf(path: Path, subset: Subset, categories: int) -> Cohort:
    """A variant for each alternate allele, from each call's DS, else its GP, else its GT."""
    vcf = open_vcf(path)
    try:
        collector = Collector(unique_ids(vcf.samples, str(path)), categories)
        r2_key = next((key for key in R2_KEYS if f"##INFO=<ID={key}," in vcf.raw_header), None)
        fields: Counter[str] = Counter()
        everything = subset.everything
        for record in records(vcf, path, subset):
            name, chrom, pos, alternates = record.ID or ".", record.CHROM, record.POS, record.ALT
            if not (everything or subset.keeps(name, chrom, pos, alternates)):
                continue
            dosages, field, haploid = _dosages(record, len(alternates) or 1, collector)
            fields[field] += 1
            r2 = record.INFO.get(r2_key) if r2_key else None
            for at, allele in enumerate(alternates or [""]):
                site = (name, chrom, pos, allele, record.REF, _quality(r2, at))
                collector.add(site, dosages[at], haploid)
    finally:
        vcf.close()
    if set(fields) == {""}:
        raise InputError(f"{path} holds no genotypes: no record has a GT, DS or GP field.")
    _check_ending(path, len(collector.samples))
    used = ", ".join(f"{field} for {count:,}" for field, count in fields.items() if field)
    return replace(collector.cohort(), notes=(f"{path.name}: read {used} records.",) * bool(used))


def open_vcf(path: Path) -> Any:
    """A reader of a file that has samples."""
    set_htslib_log_level(0)
    try:
        # An absolute path is never taken for a URL.
        vcf = VCF(str(path.resolve()))
    except Exception:  # cyvcf2 raises nothing more specific.
        raise InputError(
            f"{path} is not VCF or BCF, or is cut off or damaged: it must start with "
            "'##fileformat=VCF' and have a tab-separated #CHROM line with no repeated sample."
        ) from None
    if not vcf.samples:
        vcf.close()
        raise InputError(f"{path} has no samples: it lists sites without genotypes.")
    for field in ("DS", "GP"):
        # htslib would hand over an undeclared field as text.
        if f"##FORMAT=<ID={field}," not in vcf.raw_header:
            vcf.add_format_to_header(
                {"ID": field, "Number": ".", "Type": "Float", "Description": field}
            )
    return vcf


def records(vcf: Any, path: Path, subset: Subset) -> Iterator[Any]:
    """The records, only those of the subset's region if the file has an index."""
    runs = [vcf]
    if subset.region and any(Path(f"{path}.{index}").is_file() for index in ("tbi", "csi")):
        wanted, start, end = subset.region
        names = [name for name in vcf.seqnames if chromosome(name) == wanted]
        runs = [vcf(f"{name}:{max(start, 1)}-{end}") for name in names] or runs
    last, count = None, 0
    try:
        for record in chain(*runs):
            # An empty line comes as a record without a chromosome, whose other fields crash.
            if record.CHROM:
                last, count = record, count + 1
                yield record
    except Exception:
        if kind(path) == ".vcf":  # htslib also stops at empty lines after the last record.
            with open_text(path) as stream:
                if count == sum(line[0] != "#" and not line.isspace() for line in stream):
                    return
        place = f"after {last.CHROM}:{last.POS}" if last else "at its first record"
        raise InputError(f"{path} is cut off or malformed {place}.") from None


def _check_ending(path: Path, people: int) -> None:
    """Catch the cuts that htslib accepts: between two blocks, or within the last line."""
    with path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as data:
        cut = data[:2] == BGZF_END[:2] and data[12:14] == b"BC" and data[-28:] != BGZF_END
        if data[:2] == b"##" and (line := data[data.rfind(b"\n") + 1 :]).strip()[:1] not in b"#":
            calls = [re.sub(rb"[^/|:,]+", b"x", call) for call in line.split(b"\t")[9:]]
            cut = len(calls) < people or len(calls[-1]) < min(map(len, calls[:-1]), default=0)
    if cut:
        raise InputError(f"{path} is cut off in its last record.")


def _quality(value: Any, allele: int) -> float:
    if isinstance(value, tuple):
        value = value[min(allele, len(value) - 1)]
    return value if isinstance(value, float) else np.nan


def _dosages(record: Any, alternates: int, collector: Collector) -> tuple[Any, str, bool]:
    """`[alternates, people]`, the best field that the record has, and whether a call is haploid."""
    fields, top = record.FORMAT, collector.categories - 1
    calls = record.genotype.array() if "GT" in fields else None
    haploid = None
    if calls is not None and (calls.shape[1] == 2 or calls.min() == NO_ALLELE):
        haploid = (calls[:, 0] >= 0) & ((calls[:, 1] == NO_ALLELE) | (calls.shape[1] == 2))
        haploid = haploid if haploid.any() else None
    best, used = None, ""
    for field in ("DS", "GP"):
        values = _estimates(record, field, alternates, haploid) if field in fields else None
        if values is not None:
            best = values if best is None else np.where(np.isnan(best), values, best)
            used = used or field
            if not np.isnan(best).any():
                return best, used, haploid is not None
    if calls is not None and best is None:
        best, used = _count(record, calls, alternates, top, haploid is not None), "GT"
    elif calls is not None and best is not None:
        people = np.isnan(best).any(0).nonzero()[0]
        if calls[people, 0].max() >= 0:
            counted = _count(record, calls[people], alternates, top, haploid is not None)
            best[:, people] = np.where(np.isnan(best[:, people]), counted, best[:, people])
    if best is None:
        best = np.full((alternates, len(collector.samples)), np.nan)
    return best, used, haploid is not None


def _estimates(record: Any, field: str, alternates: int, haploid: np.ndarray | None) -> Any:
    values = record.format(field)
    if values is None:
        return None
    if values.dtype.kind == "i":
        values = np.where(values < -(2**30), np.nan, values)
    elif values.dtype.kind != "f":
        raise InputError(f"The VCF header must declare {field} with Type=Float.")
    if field == "GP":
        if (values > 1.01).any():  # VCF 4.2 and before define GP on the phred scale.
            values = 10 ** (-values / 10)
        return expected_dosages(values, alternates + 1)
    if values.shape[1] != alternates:
        return None  # One dosage for several alleles would pool them.
    if haploid is not None and not (values[haploid] > 1.01).any():
        values = np.where(haploid[:, None], 2 * values, values)
    return values.T


def _count(record: Any, calls: Any, alternates: int, top: int, haploid: bool) -> np.ndarray:
    # The last column is the phase, 0 or 1.
    if calls.max() > alternates:
        raise InputError(f"A call at {record.CHROM}:{record.POS} names an allele that ALT lacks.")
    if haploid or (alternates, top, calls.shape[1]) != (1, 2, 3):
        return count_alleles(calls.T[:-1].copy(), alternates, top)
    first, second = calls[:, 0], calls[:, 1]
    dosages = (first + second).astype(np.float32)
    dosages[(first | second) < 0] = np.nan
    return dosages[None]
