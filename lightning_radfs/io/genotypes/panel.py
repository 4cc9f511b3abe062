"""A phased reference panel, read record by record into one bit for each allele."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import VARIANT_COLUMNS, Cohort
from lightning_radfs.io.files import kind
from lightning_radfs.io.genotypes import genotype_paths, is_paths, read_genotypes
from lightning_radfs.io.genotypes.records import NO_ALLELE, failed_filters
from lightning_radfs.io.genotypes.subset import Listed, Subset

MAX_VARIANTS, MAX_BYTES = 2_000_000, 1_500_000_000


@dataclass(frozen=True)
class PhasedPanel:
    """`alleles` are bits `[variants, bytes]` of each person's two haplotypes in turn."""

    variants: pd.DataFrame
    alleles: np.ndarray
    people: int
    notes: tuple[str, ...] = ()


def read_phased_panel(
    source: Any, variants: Listed | None, region: str | None
) -> PhasedPanel | None:
    """The variants that vary and pass their FILTER; None unless VCFs give every call's phase."""
    paths = genotype_paths(source) if is_paths(source) else []
    if not paths or {kind(path) for path in paths} - {".vcf", ".bcf"}:
        return None
    reader = _PanelReader(Subset.of(variants, region))
    # Some programs write every unphased heterozygote as 0|1.
    if not all(map(reader.read, paths)) or not 0.1 < reader.turned / (reader.mixed + 1) < 0.9:
        return None
    table = pd.DataFrame(reader.sites, columns=VARIANT_COLUMNS)
    alleles = np.frombuffer(reader.bits, np.uint8).reshape(len(table), -1)
    # With its bytes for people, so that the variants are chosen and named as in any other file.
    named = read_genotypes(Cohort(pd.RangeIndex(alleles.shape[1]), table, alleles), variants)
    note = (
        f"Read the phased haplotypes of {len(reader.samples):,} people at {len(named.codes):,} "
        f"variants, and skipped {reader.skipped:,} that do not vary or failed a FILTER."
    )
    return PhasedPanel(named.variants, named.codes, len(reader.samples), (note, *named.notes))


class _PanelReader:
    def __init__(self, subset: Subset) -> None:
        self.subset, self.samples = subset, pd.Index([])
        self.sites: list[tuple] = []
        self.bits = bytearray()
        self.mixed = self.turned = self.skipped = 0

    def read(self, path: Path) -> bool:
        """Add a file's variants. False at the first call that is missing or unphased."""
        from lightning_radfs.io.genotypes.vcf import check_ending, open_vcf, records  # Slow.

        vcf = open_vcf(path)
        try:
            own = pd.Index(vcf.samples)
            self.samples = self.samples if len(self.samples) else own
            if len(own.symmetric_difference(self.samples)):
                return False
            people = slice(None) if own.equals(self.samples) else own.get_indexer(self.samples)
            for record in records(vcf, path, self.subset):
                wanted = self.subset.keeps(record.ID or ".", record.CHROM, record.POS, record.ALT)
                if wanted and not self._add(record, people):
                    return False
        finally:
            vcf.close()
        check_ending(path, len(own))
        return True

    def _add(self, record: Any, people: Any) -> bool:
        if failed_filters(record.FILTER or ""):
            self.skipped += 1
            return True
        if "GT" not in record.FORMAT or (calls := record.genotype.array()[people]).shape[1] > 3:
            return False
        first, second = calls[:, 0], calls[:, -2]
        second = np.where(second == NO_ALLELE, first, second)
        mixed = first != second
        if min(first.min(), second.min()) < 0 or not calls[mixed, -1].all():
            return False
        self.mixed += int(np.count_nonzero(mixed))
        self.turned += int(np.count_nonzero(first > second))
        pairs = np.column_stack([first, second]).ravel()
        for number, allele in enumerate(record.ALT, 1):
            if 0 < np.count_nonzero(bits := pairs == number) < len(pairs):
                name = record.ID or "."
                self.sites.append((name, record.CHROM, record.POS, allele, record.REF, np.nan))
                self.bits += np.packbits(bits).tobytes()
            else:
                self.skipped += 1
        if len(self.sites) > MAX_VARIANTS or len(self.bits) > MAX_BYTES:
            raise InputError(
                f"The panel is past the limit ({MAX_VARIANTS:,} variants, {8 * MAX_BYTES:,} "
                "alleles). Pretrain on one chromosome at a time, with --region or --variants."
            )
        return True
