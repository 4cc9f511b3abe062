"""Oxford .gen files, and the .sample file that names the people of a .gen or .bgen."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import open_text
from lightning_radfs.io.genotypes.records import Collector, expected_dosages
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.io.tables import read_table
from lightning_radfs.io.tables.people import index_by_id


def sample_path(path: Path) -> Path:
    """Where the .sample file of a .gen or .bgen belongs."""
    return path.with_name(re.sub(r"(?i)\.b?gen(\.b?gz)?$", "", path.name) + ".sample")


def read_sample(path: Path) -> pd.DataFrame:
    """The .sample file beside a genotype file, indexed by ID."""
    sheet = sample_path(path)
    if not sheet.is_file():
        raise InputError(f"{path} holds no IDs, so it needs {sheet.name} beside it.")
    return index_by_id(read_table(sheet), where=str(sheet))


def read_gen(path: Path, subset: Subset, categories: int) -> Cohort:
    """Count the second allele. Lines may have five leading columns, or six with a chromosome."""
    labels = read_sample(path)
    collector, width, leading = Collector(labels.index, categories), 3 * len(labels), 0
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.isspace():
                continue
            leading = leading or (6 if len(line.split()) == width + 6 else 5)
            try:
                chrom, *_, name, pos, first, second, rest = line.split(None, leading)
                # With five columns, the first is a chromosome or a second name.
                chrom = chrom if leading == 6 or re.fullmatch(r"chr\w+|\w\w?", chrom) else ""
                if not subset.keeps(name, chrom, int(pos), [second]):
                    continue
                probabilities = np.loadtxt([rest], np.float32).reshape(len(labels), 3)
            except ValueError:
                raise InputError(
                    f"{path}: line {number} does not hold three probabilities for each of the "
                    f"{len(labels)} people in {sample_path(path).name}. Is the file cut off?"
                ) from None
            if probabilities.min() < 0 or probabilities.max() > 1.01:
                raise InputError(f"{path}: line {number} has a probability outside 0-1.")
            site = (name, chrom, int(pos), second, first, np.nan)
            collector.add(site, expected_dosages(probabilities, 2)[0])
    return replace(collector.cohort(), labels=labels)
