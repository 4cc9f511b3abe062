"""PLINK 1 (.bed, .bim, .fam) and PLINK 2 (.pgen, .pvar, .psam), through Pgenlib."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pgenlib import PgenReader

from lightning_radfs.errors import InputError
from lightning_radfs.io.codes import block_rows, check_size, fixed_point, stack
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import open_text
from lightning_radfs.io.genotypes.records import R2_KEYS, failed_filters, quality
from lightning_radfs.io.genotypes.samples import read_fam
from lightning_radfs.io.genotypes.subset import Subset

BIM_COLUMNS = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
R2_FIELD = re.compile(f";({'|'.join(R2_KEYS)})=([^;]+)")
RENAMED = {
    "ID": "variant",
    "CHROM": "chrom",
    "POS": "pos",
    "ALT": "effect_allele",
    "REF": "other_allele",
}


def read_plink(path: Path, subset: Subset, categories: int) -> Cohort:
    """Count ALT, which is A1 of a .bim. Only the wanted variants are read."""
    sites = _beside(path, ".bim", ".pvar")
    sheet = _beside(path, ".fam", ".psam")
    labels = read_fam(sheet)
    variants, alleles = _read_sites(sites, subset, len(labels))
    notes = []
    if (skipped := variants["pos"] < 0).any():
        notes.append(
            f"{skipped.sum():,} variants with a negative position were skipped, as in PLINK."
        )
        variants = variants[~skipped]
    offsets = np.concatenate([[0], np.cumsum(alleles)]).astype(np.uintp)
    try:
        with PgenReader(
            os.fsencode(path),
            raw_sample_ct=len(labels),
            variant_ct=len(alleles),
            allele_idx_offsets=offsets if alleles.max() > 2 else None,
        ) as reader:
            read = _calls if _only_calls(path) else _dosages
            codes, scale = read(reader, variants, labels.index, categories)
            for row in np.flatnonzero(alleles[variants.index] > 2):
                calls = np.empty(len(labels), np.int8)
                reader.read(variants.index[row], calls, variants["allele"].iloc[row])
                missing = np.iinfo(codes.dtype).max
                codes[row] = np.where(calls < 0, missing, calls.astype(int) * scale)
    except RuntimeError as error:
        raise InputError(
            f"{path} is cut off, is not a PLINK file, or does not go with {sites.name} and "
            f"{sheet.name}: {' '.join(str(error).split())}"
        ) from None
    return Cohort(
        labels.index, variants, codes, scale, categories, labels=labels, notes=tuple(notes)
    )


def _beside(path: Path, *suffixes: str) -> Path:
    ordered = suffixes if path.suffix.lower() == ".bed" else suffixes[::-1]
    for suffix in ordered:
        if path.with_suffix(suffix).is_file():
            return path.with_suffix(suffix)
    packed = path.with_suffix(ordered[0] + ".zst").is_file()
    hint = " Unpack the .zst with plink2 --zst-decompress." if packed else ""
    raise InputError(f"{path} needs {path.with_suffix(ordered[0]).name} beside it.{hint}")


def _site_chunks(path: Path) -> Iterator[pd.DataFrame]:
    with open_text(path) as stream:
        skipped = 0
        while (line := stream.readline()).startswith("##") or line.isspace():
            skipped += 1
        headed = line.startswith("#")
        names = line[1:].split() if headed else BIM_COLUMNS
        if not headed and len(line.split()) != 6:
            if len(line.split()) != 5:
                raise InputError(f"{path} is malformed: it needs five or six columns on each line.")
            names = [name for name in names if name != "CM"]
        used = [name for name in names if name in (*RENAMED, "INFO", "FILTER")]
        stream.seek(0)
        try:
            yield from pd.read_csv(
                stream,
                sep=r"\s+",
                names=names,
                index_col=False,
                # Choosing columns lets a line with too many pass, which only INFO may cause.
                usecols=used if "INFO" in names else None,
                skiprows=skipped + headed,
                dtype=dict.fromkeys(used, object) | {"POS": np.int64},
                na_filter=False,
                quoting=3,
                chunksize=200_000,
            )
        except ValueError as error:
            raise InputError(f"{path} is malformed: {' '.join(str(error).split())}") from None


def _read_sites(path: Path, subset: Subset, people: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The wanted variants, indexed by record, and the number of alleles of every record."""
    kept, alleles = [], []
    for chunk in _site_chunks(path):
        if not set(RENAMED) <= set(chunk) or not all(chunk["REF"].tolist() + chunk["ALT"].tolist()):
            raise InputError(f"{path} is cut off, or lacks one of {', '.join(RENAMED)}.")
        alternates = chunk["ALT"].tolist()
        commas = [alt.count(",") for alt in alternates] if "," in "".join(alternates) else 0
        alleles.append(np.full(len(chunk), 2) + commas)
        chunk.columns = pd.Index([RENAMED.get(name, name) for name in chunk.columns])
        kept.append(chunk if subset.everything else chunk[subset.mask(chunk)])
        check_size(sum(map(len, kept)), people)
    if not sum(map(len, alleles)):
        raise InputError(f"{path} lists no variants.")
    variants, counts = pd.concat(kept), np.concatenate(alleles)
    if counts.max() > 2:
        variants["effect_allele"] = variants["effect_allele"].str.split(",")
        variants = variants.explode("effect_allele")
        variants["allele"] = variants.groupby(level=0).cumcount().to_numpy() + 1
    if "INFO" in variants:
        numbers = variants["allele"].tolist() if "allele" in variants else [1] * len(variants)
        variants["r2"] = list(map(_r2, variants["INFO"].tolist(), numbers))
    if "FILTER" in variants:
        variants["failed"] = list(map(failed_filters, variants["FILTER"].tolist()))
    for column in ("effect_allele", "other_allele"):
        if {"0", "."} & set(variants[column].tolist()):
            variants[column] = variants[column].mask(variants[column].isin(["0", "."]), "")
    return variants, counts


def _r2(info: str, allele: int) -> float:
    found = dict(R2_FIELD.findall(f";{info}"))
    return quality(found[min(found, key=R2_KEYS.index)], allele - 1) if found else np.nan


def _only_calls(path: Path) -> bool:
    """Whether the header rules out dosages: a .bed, or record types of four bits."""
    with path.open("rb") as stream:
        header = stream.read(12)
    return header[2] in (0x01, 0x02) or (header[2] == 0x10 and header[11] & 0x0F < 4)


def _calls(reader: Any, variants: pd.DataFrame, samples: pd.Index, _: int) -> tuple[Any, int]:
    records, step = variants.index.to_numpy(np.uint32), block_rows(len(samples))
    codes = np.empty((len(records), len(samples)), np.int8)
    # Pgenlib's -9 becomes -1, which is 255 unsigned.
    missing = np.full((step, len(samples)), -1, np.int8)
    for at in range(0, len(records), step):
        block = codes[at : at + step]
        reader.read_list(records[at : at + step], block)
        np.maximum(block, missing[: len(block)], out=block)
    return codes.view(np.uint8), 1


def _dosages(
    reader: Any, variants: pd.DataFrame, samples: pd.Index, categories: int
) -> tuple[np.ndarray, int]:
    records, step = variants.index.to_numpy(np.uint32), block_rows(len(samples))
    buffer = np.empty((step, len(samples)), np.float32)

    def read(at: int) -> np.ndarray:
        block = buffer[: len(records) - at]
        reader.read_dosages_list(records[at : at + step], block)
        return fixed_point(block, categories)

    return stack(map(read, range(0, len(records), step)), (len(records), len(samples)), categories)
