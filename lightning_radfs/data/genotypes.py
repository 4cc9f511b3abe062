"""The DataModule of a genotyped cohort."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.data.covariates import covariates_of
from lightning_radfs.data.description import describe_cohort
from lightning_radfs.data.groups import with_matched_sets, with_relatives
from lightning_radfs.data.study import QC, Reading, Study, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import match
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genotypes.haplotypes import read_phase
from lightning_radfs.results.run import Results
from lightning_radfs.simulation import demo_cohort
from lightning_radfs.stats.haplotypes.segments import ld_segments
from lightning_radfs.stats.kinship import close_pairs
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.windows import ld_windows


class DeviceCohort:
    """A cohort's compact codes on a device: the `Genotypes` of `stats.sources`."""

    def __init__(self, cohort: Cohort, device: torch.device) -> None:
        self.scale, self.missing = cohort.scale, cohort.missing
        codes = torch.from_numpy(np.require(cohort.codes, requirements=["C", "W"]))
        self.dtype = codes.dtype
        # torch can convert uint16 but not index it on every device.
        self.codes = codes.view(torch.int16 if codes.itemsize == 2 else codes.dtype).to(device)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.codes.shape)

    def __getitem__(self, variants: slice | Tensor) -> Tensor:
        block = self.codes[variants].view(self.dtype).float()
        if block.numel() and (not block.is_cpu or block.max() == self.missing):
            block.masked_fill_(block == self.missing, torch.nan)
        return block if self.scale == 1 else block.div_(self.scale)


class GenotypeDataModule(FeatureDataModule):
    """Genotypes joined on ID with endpoints and covariates. Files are read on first use.

    Args:
        genotypes: A file, a list or pattern of files, a DataFrame with people as the index, an
            array, or "demo" for the built-in simulated cohort.
        phenotypes: The table of endpoints and covariates. Without it they are columns of the
            genotype table.
        endpoints: Column names, or rules such as fibrosis>=2. By default, every column of the
            phenotypes that holds cases and controls.
        covariates: Column names, or a table whose columns are all covariates.
        truth: True calls of the same people. By default, the dosages rounded.
        reading: Which part of the files to read.
        qc: What quality control drops.
        group: The column that names each person's family. By default FID, if it groups people;
            none for no families.
        genes: A GTF, GFF3 or BED file, or a list of variants and their genes. It groups rare
            variants, and names the genes near each hit.
        genome_build: The build of the positions, such as GRCh38, for the files and the report.
    """

    def __init__(
        self,
        genotypes: Any = None,
        phenotypes: Any = None,
        endpoints: list[str | int] | str | None = None,
        covariates: Any = None,
        truth: Any = None,
        reading: Reading = Reading(),  # noqa: B008
        qc: QC = QC(),  # noqa: B008
        group: str | None = None,
        genes: Any = None,
        genome_build: str | None = None,
    ) -> None:
        super().__init__()
        if genotypes is None:
            raise InputError(
                "Name the genotypes with --data.genotypes, or try --config configs/demo.yaml."
            )
        self._sources: Any = genotypes, phenotypes, endpoints, covariates, truth, reading, qc, group
        self._genes, self.genome_build = genes, genome_build
        self._on_device: dict[tuple[str, torch.device], DeviceCohort] = {}
        self._segments: list[np.ndarray] | None = None

    @cached_property
    def study(self) -> Study:
        """The people and variants that passed quality control."""
        genotypes, phenotypes, endpoints, covariates, truth, reading, qc, group = self._sources
        if isinstance(genotypes, Study):
            return genotypes
        if isinstance(genotypes, str) and genotypes == "demo":
            demo = demo_cohort()
            genotypes = demo.dosages
            phenotypes = demo.phenotypes if phenotypes is None else phenotypes
        return load_study(
            genotypes,
            phenotypes,
            endpoints,
            covariates,
            truth,
            reading,
            qc,
            group,
            genes=self._genes,
        )

    @cached_property
    def features(self) -> pd.DataFrame:
        variants = self.study.cohort.variants
        return variants.drop(columns="r2").rename(columns={"variant": "name"})

    @property
    def endpoints(self) -> pd.DataFrame:
        return self.study.endpoints

    @property
    def categories(self) -> int:
        return int(self.study.cohort.categories)

    @cached_property
    def groups(self) -> np.ndarray:
        """Families, matched sets and the relatives that the genotypes show."""
        study, genotypes = self.study, DeviceCohort(self.study.cohort, torch.device("cpu"))
        controls = torch.tensor(study.shared_controls)
        panel = Panel(genotypes, torch.zeros(len(controls), 0).double(), controls, self.categories)
        return with_relatives(with_matched_sets(study.families, study.factors), close_pairs(panel))

    def inputs(self, device: torch.device) -> DeviceCohort:
        return self._moved("inputs", self.study.cohort, device)

    def truth(self, device: torch.device) -> DeviceCohort | None:
        return None if self.study.truth is None else self._moved("truth", self.study.truth, device)

    def windows(self, width: int, device: torch.device) -> list[slice]:
        return ld_windows(self.inputs(device), self.features["chrom"].to_numpy(), width)

    def segments(self, device: torch.device) -> list[np.ndarray]:
        if self._segments is None and self.categories == 3:
            self._segments = ld_segments(self.inputs(device), self.features)
        return self._segments or []

    def phase(self, variants: np.ndarray) -> Tensor | None:
        alleles = read_phase(self._sources[0], self.study.cohort.take(variants))
        return None if alleles is None else torch.from_numpy(alleles)

    def locate(self, trained: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, list[str]]:
        wanted = trained.rename(columns={"name": "variant"})
        wanted["frequency"] = trained["mean"] / (self.categories - 1)
        found = match(self.study.cohort, wanted)
        rows, swapped = np.full(len(self.features), -1), np.zeros(len(self.features), dtype=bool)
        mine = found.rows[found.usable]
        rows[mine], swapped[mine] = np.flatnonzero(found.usable), found.swapped[found.usable]
        return rows, swapped, found.notes

    def reorder(self, order: np.ndarray) -> None:
        study = self.study
        truth = study.truth and study.truth.take(order)
        self.study = replace(study, cohort=study.cohort.take(order), truth=truth)
        self.features = self.features.iloc[order].reset_index(drop=True)
        self._on_device.clear()
        self._segments = None

    def new_results(self) -> Results:
        results, study = super().new_results(), self.study
        results.covariates = covariates_of(list(study.covariates), study.levels)
        results.exclusions, results.notes = study.exclusions, list(study.notes)
        results.genome_build, results.cohort = self.genome_build or "", describe_cohort(study)
        results.qc = asdict(self._sources[6])
        return results

    def _moved(self, name: str, cohort: Cohort, device: torch.device) -> DeviceCohort:
        if (name, device) not in self._on_device:
            self._on_device[name, device] = DeviceCohort(cohort, device)
        return self._on_device[name, device]
