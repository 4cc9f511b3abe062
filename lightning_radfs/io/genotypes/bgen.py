"""BGEN, through the bgen package."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bgen import BgenReader

from lightning_radfs.errors import InputError
from lightning_radfs.io.codes import check_size
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genotypes.records import Collector, expected_dosages
from lightning_radfs.io.genotypes.samples import read_sample, require_same_people, sample_path
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.io.tables.people import unique_ids


def read_bgen(path: Path, subset: Subset, categories: int) -> Cohort:
    """A variant for each allele after the first. Its IDs and those of a .sample must agree."""
    with path.open("rb") as stream:
        header = stream.read(20)
    if header[16:] not in (b"bgen", bytes(4)):
        raise InputError(f"{path} is not a BGEN file.")
    records, people = np.frombuffer(header, "<u4")[2:4].tolist()
    check_size(records if subset.everything else 0, people)
    seen = 0
    try:
        with BgenReader(str(path), delay_parsing=True) as reader:
            if reader.header.has_sample_ids and not sample_path(path).is_file():
                labels = pd.DataFrame(index=unique_ids(reader.samples, str(path)))
            else:
                labels = read_sample(path, people)
                if reader.header.has_sample_ids:
                    require_same_people(path, reader.samples, labels)
            # The probabilities of BGEN 1.1, like those of a .gen, need not add up to one.
            complete = reader.header.layout > 1
            collector = Collector(labels.index, categories)
            for record in reader:
                _add(record, subset, collector, complete)
                seen += 1
    except InputError:
        raise
    except (ValueError, RuntimeError, IndexError, OSError, MemoryError) as error:
        # A damaged length makes the library ask for too much memory; NumPy's own error is real.
        if isinstance(error, MemoryError) and type(error) is not MemoryError:
            raise
        seen = min(seen, records - 1)
    if seen < records:
        raise InputError(f"{path} is cut off or damaged at variant {seen + 1:,} of {records:,}.")
    return replace(collector.cohort(), labels=labels)


def _add(record: Any, subset: Subset, collector: Collector, complete: bool) -> None:
    name = record.rsid if record.rsid not in ("", ".") else record.varid
    chrom, pos, (first, *others) = record.chrom, record.pos, record.alleles
    if not subset.keeps(name, chrom, pos, others):
        return
    ploidy = record.ploidy
    diploid = ploidy.tobytes().count(2) == len(ploidy)
    if complete and diploid and len(others) == 1:
        dosages = [record.alt_dosage]
    elif complete and record.is_phased:
        haplotypes = record.probabilities.reshape(len(ploidy), -1, len(others) + 1)
        means = np.nansum(haplotypes, axis=1).T[1:] / np.maximum(ploidy, 1)
        dosages = list(np.where(np.isnan(haplotypes[:, 0, 0]) | (ploidy > 2), np.nan, 2 * means))
    else:
        dosages = list(expected_dosages(record.probabilities, len(others) + 1))
    haploid = None if diploid else ploidy == 1
    for allele, values in zip(others, dosages, strict=True):
        collector.add((name, chrom, pos, allele, first, np.nan), values, haploid)
