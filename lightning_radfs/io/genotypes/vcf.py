"""VCF and BCF, through htslib."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

from cyvcf2 import VCF
from cyvcf2.cyvcf2 import set_htslib_log_level

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome, spelling
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import kind, open_text
from lightning_radfs.io.genotypes.records import R2_KEYS, Collector, failed_filters, quality
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.io.genotypes.vcf_calls import Calls
from lightning_radfs.io.tables.people import unique_ids

USUAL_CONTIGS = {f"{p}{n}" for p in ("", "chr") for n in (*range(27), "X", "Y", "XY", "M", "MT")}
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def read_vcf(path: Path, subset: Subset, categories: int) -> Cohort:
    """A variant for each alternate allele, from each call's DS, else its GP, else its GT."""
    vcf = open_vcf(path)
    try:
        collector = Collector(unique_ids(vcf.samples, str(path)), categories)
        header, everything = vcf.raw_header, subset.everything
        calls = Calls(header, len(collector.samples), categories)
        r2_keys = [key for key in R2_KEYS if f"##INFO=<ID={key}," in header] or R2_KEYS[:1]
        before = None
        stream: Iterator[Any] = chain(records(vcf, path, subset), [None])
        for record, after in pairwise(stream):
            name, chrom, pos, alternates = record.ID or ".", record.CHROM, record.POS, record.ALT
            shared, before = pos == before or (after is not None and pos == after.POS), pos
            if not (everything or subset.keeps(name, chrom, pos, alternates)):
                if spelling(chrom) == "X":
                    calls.skim(record)
                continue
            row, alternates = len(collector.sites), alternates or [""]
            dosages, haploid = calls.read(record, slice(row, row + len(alternates)), shared)
            r2, failed = None, failed_filters(record.FILTER or "")
            for key in r2_keys:
                if (r2 := record.INFO.get(key)) is not None:
                    break
            for at, allele in enumerate(alternates):
                site = (name, chrom, pos, allele, record.REF, quality(r2, at))
                collector.add(site, dosages[at], haploid, failed)
    finally:
        vcf.close()
    if set(calls.fields) == {""}:
        raise InputError(f"{path} holds no genotypes: no record has a GT, DS or GP field.")
    check_ending(path, len(collector.samples))
    return calls.finish(collector.cohort(), path.name)


def _indexed(path: Path) -> Path | None:
    """The name of a file beside which its index lies: its own or, for a link, its target's."""
    names = path.absolute(), path.resolve()
    return next((n for n in names for end in ("tbi", "csi") if Path(f"{n}.{end}").is_file()), None)


def open_vcf(path: Path) -> Any:
    """A reader of a file that has samples."""
    set_htslib_log_level(0)
    try:
        # An absolute path is never taken for a URL.
        vcf = VCF(str(_indexed(path) or path.absolute()))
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
    if subset.region and _indexed(path):
        wanted, start, end = subset.region
        names = [name for name in vcf.seqnames if wanted in (chromosome(name), spelling(name))]
        runs = [vcf(f"{name}:{max(start, 1)}-{end}") for name in names] or runs
    if kind(path) == ".vcf":
        # cyvcf2 overlooks a parsing error in the first record of an undeclared contig, and crashes.
        declared = set(re.findall(r"##contig=<ID=([^,>]+)", vcf.raw_header))
        for name in sorted(USUAL_CONTIGS - declared):
            vcf.add_to_header(f"##contig=<ID={name}>")
    last, count = None, 0
    try:
        for record in chain(*runs):
            # An empty line comes as a record without a chromosome, whose other fields crash.
            if record.CHROM:
                last, count = record, count + 1
                yield record
    except Exception:
        if kind(path) == ".vcf":
            with open_text(path) as stream:
                lines = (line for line in stream if line[0] != "#" and not line.isspace())
                line = next(islice(lines, count, None), None)
            if line is None:  # htslib also stops at empty lines after the last record.
                return
            if re.search(r"\t[/|][\d.]", line):
                raise InputError(
                    f"{path} has calls that start with / or |, which VCF 4.4 allows but htslib "
                    "cannot read here. Export it as VCF 4.2 or 4.3, or remove those leading marks."
                ) from None
        place = f"after {last.CHROM}:{last.POS}" if last else "at its first record"
        raise InputError(f"{path} is cut off or malformed {place}.") from None


def check_ending(path: Path, people: int) -> None:
    """Catch the cuts that htslib accepts: between two blocks, or within the last line."""
    with path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as data:
        cut = data[:2] == BGZF_END[:2] and data[12:14] == b"BC" and data[-28:] != BGZF_END
        if data[:2] == b"##" and (line := data[data.rfind(b"\n") + 1 :]).strip()[:1] not in b"#":
            calls = [re.sub(rb"[^/|:,]+", b"x", call) for call in line.split(b"\t")[9:]]
            cut = len(calls) < people or len(calls[-1]) < min(map(len, calls[:-1]), default=0)
    if cut:
        raise InputError(f"{path} is cut off in its last record.")
