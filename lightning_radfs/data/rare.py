"""A study's rare variants, grouped into genes or windows. No label plays a part."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genes import Genes

RARE = 0.01  # minor allele frequency
FEWEST_COPIES = 3  # A set needs as many, and a variant with fewer is rare in any study.
FAINT = 0.05  # Smaller dosages count as 0.
WIDTHS = (25, 100)  # rare variants in a window
GAP = 100_000  # No window spans so many bases without a rare variant.


@dataclass(frozen=True)
class RareSets:
    """The sets that can be tested.

    Attributes:
        variants: The rare variants, with `frequency`, that of the minor allele, and `flipped`,
            whether that is the other allele, and their `order` in the file.
        dosages: `[variants, people]` minor alleles. A missing call has the variant's mean.
        sets: Columns `name`, `chrom`, `start` and `end`; 0 where there are no positions.
        members: `[sets, variants]`, 1 where a set holds a variant.
        annotated: Whether the sets are genes, and not windows.
        panel: The variants that are tested alone.
    """

    variants: pd.DataFrame
    dosages: sparse.csr_array
    sets: pd.DataFrame
    members: sparse.csr_array
    annotated: bool
    panel: pd.DataFrame

    @classmethod
    def of(cls, cohorts: list[Cohort], genes: Genes | None) -> Self | None:
        """From the panel, and any more variants of its people; None if there is no set to test."""
        variants, dosages = rare_variants(cohorts)
        if len(variants) < 2:
            return None
        groups = genes.members(variants) if genes else dict(_windows(variants))
        copies = dosages.sum(axis=1)
        groups = {
            name: rows
            for name, rows in groups.items()
            if len(rows) > 1 and copies[rows].sum() >= FEWEST_COPIES
        }
        if not groups:
            return None
        rows, ends = np.concatenate([*groups.values()]), np.cumsum([0, *map(len, groups.values())])
        shape = len(groups), len(variants)
        members = sparse.csr_array((np.ones(len(rows), np.float32), rows, ends), shape=shape)
        sites = variants.iloc[rows].groupby(np.repeat(range(len(groups)), np.diff(ends)))
        sets = sites.agg(chrom=("chrom", "first"), start=("pos", "min"), end=("pos", "max"))
        sets.loc[(sites.chrom.nunique() > 1) | (sets.start == 0), ["start", "end"]] = 0
        sets.insert(0, "name", list(groups))
        return cls(variants, dosages, sets, members, genes is not None, cohorts[0].variants)

    def rows(self, number: int) -> np.ndarray:
        """The variants of one set."""
        return self.members.indices[self.members.indptr[number] : self.members.indptr[number + 1]]

    def within(self, number: int) -> np.ndarray:
        """The places in the `panel` of a set's own variants, and of those between them."""
        _, chrom, start, end = self.sets.iloc[number]
        if not start:
            order = self.variants.order.to_numpy()[self.rows(number)]
            return order[order % 1 == 0].astype(int)
        rows = np.flatnonzero(self.panel.pos.between(start, end))
        return rows[self.panel.chrom.to_numpy()[rows] == chrom]

    def anchor(self, number: int) -> int:
        """A place in the `panel` beside the middle of a set."""
        return int(np.median(self.variants.order.to_numpy()[self.rows(number)]))

    @cached_property
    def weighted(self) -> sparse.csr_array:
        """The dosages times `rarity_weights`."""
        weights = rarity_weights(self.variants.frequency.to_numpy(np.float32))
        return sparse.diags_array(weights).tocsr() @ self.dosages

    @cached_property
    def burdens(self) -> sparse.csr_array:
        """`[sets, people]`."""
        return self.members @ self.weighted

    @cached_property
    def freedom(self) -> np.ndarray:
        """How many independent variants of equal variance each set amounts to."""
        found = []
        for start in range(0, len(self.sets), 32):
            members = self.members[start : start + 32]
            used = np.unique(members.indices)
            members, gram = members[:, used], self.weighted[used] @ self.weighted[used].T
            squares = (members @ gram.power(2) * members).sum(axis=1)
            found.append((members @ gram.diagonal()) ** 2 / squares)
        return np.concatenate(found)


def rarity_weights(frequency: np.ndarray) -> np.ndarray:
    """SKAT's default, the Beta(1, 25) density, scaled to 1 at a frequency of 0."""
    return (1 - frequency) ** 24


def rare_variants(cohorts: list[Cohort]) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The `variants` and `dosages` of `RareSets`."""
    tables, blocks = [], [sparse.csr_array((0, len(cohorts[0].samples)), dtype=np.float32)]
    for cohort in cohorts:
        top, means = cohort.categories - 1, np.full(len(cohort.codes), np.nan)
        for block in cohort.blocks():
            codes, called = cohort.codes[block], len(cohort.samples)
            total = codes.sum(axis=1, dtype=np.uint32 if called < 2**16 else np.uint64).astype(
                float
            )
            if codes.max() == cohort.missing:
                absent = np.count_nonzero(codes == cohort.missing, axis=1)
                total, called = total - absent * cohort.missing, np.maximum(called - absent, 1)
            mean = total / cohort.scale / called
            minor = np.minimum(mean, top - mean)
            rare = (minor > 0) & ((minor < RARE * top) | (minor * called < FEWEST_COPIES - 0.01))
            if len(rows := np.flatnonzero(rare)):
                means[block.start + rows] = mean[rows]
                values, major = cohort.dosages(block.start + rows), mean[rows] > top / 2
                values[major] = top - values[major]
                values[values < FAINT] = 0
                blocks.append(sparse.csr_array(values))
        table = cohort.variants.assign(
            frequency=np.minimum(means, top - means) / top, flipped=means > top / 2
        )
        tables.append(table.assign(order=table.get("order", table.index))[~np.isnan(means)])
    variants, dosages = pd.concat(tables, ignore_index=True), sparse.vstack(blocks, format="csr")
    fill = np.repeat(variants.frequency.to_numpy() * top, np.diff(dosages.indptr))
    np.copyto(dosages.data, fill, where=np.isnan(dosages.data), casting="same_kind")
    return variants, dosages


def _windows(variants: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Runs of neighbours that overlap by half. Without positions, neighbours in the file."""
    pos, names = variants.pos.to_numpy(), variants.variant.to_numpy()
    order = variants.order.to_numpy()
    for (chrom, placed), rows in variants.groupby(["chrom", pos > 0], sort=False).indices.items():
        rows = rows[np.lexsort([order[rows], pos[rows]])]
        for run in np.split(rows, np.flatnonzero(np.diff(pos[rows]) > GAP) + 1):
            for width in WIDTHS:
                spare = max(len(run) - width, 0)
                for start in np.linspace(0, spare, -(-2 * spare // width) + 1).astype(int):
                    window = run[start : start + width]
                    a, b = window[[0, -1]]
                    name = f"{chrom}:{pos[a]}-{pos[b]}" if placed else f"{names[a]} to {names[b]}"
                    yield name, window
