"""Oxford .gen files."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import open_text
from lightning_radfs.io.genotypes.records import Collector, expected_dosages
from lightning_radfs.io.genotypes.samples import read_sample, sample_path
from lightning_radfs.io.genotypes.subset import Subset

CHROMOSOME = re.compile(r"(chr[^\W_]+|\d\d?|XY?|Y|MT?|PAR[12])(?::\d|$)", re.IGNORECASE)


def read_gen(path: Path, subset: Subset, categories: int) -> Cohort:
    """Count the second allele. Lines may have five leading columns, or six with a chromosome."""
    with open_text(path) as stream:
        lines = ((number, line) for number, line in enumerate(stream, 1) if not line.isspace())
        opening = next(lines, (1, ""))
        people, sixth = divmod(len(opening[1].split()) - 5, 3)
        if people < 1 or sixth == 2:
            raise InputError(
                f"{path} is cut off, or is not a .gen file: a line needs five or six columns and "
                "then three probabilities for each person, separated by spaces."
            )
        labels = read_sample(path, people)
        collector, named = Collector(labels.index, categories), set()
        for number, line in chain([opening], lines):
            try:
                lead, *_, name, pos, first, second, rest = line.split(None, 5 + sixth)
                chrom = lead if sixth and lead not in ("---", "NA", ".") else _place(lead, name)
                named.add(chrom)
                possible = [chrom] if chrom else subset.chromosomes or [""]
                if not any(subset.keeps(name, each, int(pos), [second]) for each in possible):
                    continue
                probabilities = np.loadtxt([rest], np.float32).reshape(people, 3)
            except ValueError:
                raise InputError(
                    f"{path}: line {number} does not hold three probabilities for each of the "
                    f"{people} people in {sample_path(path).name}. Is the file cut off?"
                ) from None
            if probabilities.min() < 0 or probabilities.max() > 1.01:
                raise InputError(f"{path}: line {number} has a probability outside 0-1.")
            site = (name, chrom, int(pos), second, first, np.nan)
            collector.add(site, expected_dosages(probabilities, 2)[0])
    cohort = replace(collector.cohort(), labels=labels)
    return _placed(cohort, path, named - {""}, subset) if "" in named else cohort


def _place(*names: str) -> str:
    """The chromosome in a first column, or in a name such as 7:117199644."""
    return next((found[1] for found in map(CHROMOSOME.match, names) if found), "")


def _placed(cohort: Cohort, path: Path, named: set[str], subset: Subset) -> Cohort:
    """IMPUTE2 works on one chromosome, and names it only on the lines of typed variants."""
    unplaced = cohort.variants["chrom"] == ""
    if len(set(map(chromosome, named))) == 1:
        cohort.variants.loc[unplaced, "chrom"] = min(named)
    elif subset.region and unplaced.any():
        raise InputError(
            f"{path} names no chromosome for {unplaced.sum():,} variants that could lie in the "
            "region. Add a first column with the chromosome, or choose variants by name."
        )
    return cohort.take(subset.mask(cohort.variants))
