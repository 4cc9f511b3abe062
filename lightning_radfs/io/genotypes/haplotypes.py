"""The phase of a VCF."""

from pathlib import Path
from typing import Any

import numpy as np

from lightning_radfs.io.chromosomes import spelling
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import kind
from lightning_radfs.io.genotypes import genotype_paths, is_paths
from lightning_radfs.io.genotypes.subset import Subset


def read_phase(source: Any, cohort: Cohort) -> np.ndarray | None:
    """`read_haplotypes` of whatever a cohort was read from; None if that has no real phase."""
    paths = genotype_paths(source) if is_paths(source) else []
    if not paths or {kind(path) for path in paths} - {".vcf", ".bcf"}:
        return None
    sites, region = cohort.variants, None
    if sites["chrom"].nunique() == 1:
        region = spelling(sites["chrom"].iloc[0]), int(sites["pos"].min()), int(sites["pos"].max())
    if (alleles := read_haplotypes(paths, cohort, Subset(region=region))) is None:
        return None
    # Some programs write every unphased heterozygote as 0|1.
    first, second = alleles[:, ::2], alleles[:, 1::2]
    turned = (first > second).sum() / ((first != second).sum() + 1)
    return alleles if 0.25 < turned < 0.75 else None


def read_haplotypes(paths: list[Path], cohort: Cohort, subset: Subset) -> np.ndarray | None:
    """`[variants, 2 x people]` copies of the effect allele, for a cohort read from these VCFs.

    None unless every call is diploid, complete and phased.
    """
    from lightning_radfs.io.genotypes.vcf import open_vcf, records  # Slow to load.

    sites = cohort.variants[["chrom", "pos", "other_allele", "effect_allele"]]
    rows = {site: row for row, site in enumerate(sites.itertuples(index=False, name=None))}
    copies = np.full((*cohort.codes.shape, 2), 255, np.uint8)
    for path in paths:
        vcf = open_vcf(path)
        if not cohort.samples.isin(vcf.samples).all():
            return None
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
