"""The phase of a reference panel."""

from pathlib import Path

import numpy as np

from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.io.genotypes.vcf import open_vcf, records


def read_haplotypes(paths: list[Path], cohort: Cohort, subset: Subset) -> np.ndarray | None:
    """`[variants, 2 x people]` copies of the effect allele, for a cohort read from these VCFs.

    None unless every call is diploid, complete and phased.
    """
    sites = cohort.variants[["chrom", "pos", "other_allele", "effect_allele"]]
    rows = {site: row for row, site in enumerate(sites.itertuples(index=False, name=None))}
    copies = np.full((*cohort.codes.shape, 2), 255, np.uint8)
    for path in paths:
        vcf = open_vcf(path)
        people = np.argsort(vcf.samples)[np.searchsorted(np.sort(vcf.samples), cohort.samples)]
        for record in records(vcf, path, subset):
            for number, allele in enumerate(record.ALT, 1):
                row = rows.get((record.CHROM, record.POS, record.REF, allele))
                if row is not None and "GT" in record.FORMAT:
                    calls = record.genotype.array()[people]
                    if calls.shape[1] != 3 or calls.min() < 0:
                        return None
                    if not calls[calls[:, 0] != calls[:, 1], 2].all():
                        return None
                    copies[row] = calls[:, :2] == number
        vcf.close()
    return None if (copies == 255).any() else copies.reshape(len(copies), -1)
