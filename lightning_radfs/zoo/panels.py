"""A reference panel as pretraining reads it: its variants and, if it can, haplotypes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from lightning_radfs.data.genotypes import DeviceCohort
from lightning_radfs.data.study import QC, Reading, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genotypes.panel import PhasedPanel, read_phased_panel
from lightning_radfs.stats.haplotypes.panel_learning import learn_reference, phased, with_columns
from lightning_radfs.stats.haplotypes.reference import ReferencePanel

MIN_PEOPLE = 30
MOST_MEASURED = 500_000  # calls of the held-out people
# A study may want any variant that varies in the panel, whose people may be of many ancestries.
PANEL_QC = QC(min_mac=0, min_hwe_p=0)


@dataclass(frozen=True)
class DividedPanel:
    """A panel's people, in those who train and those who are held out.

    Attributes:
        people: How many train.
        training: Their haplotypes; or their calls, if those are not diploid or have no positions.
        unseen: `[people, variants]` calls of the others, at the variants `measured`.
        measured: A run in the middle of the variants: all of them, unless the panel is large.
    """

    variants: pd.DataFrame
    people: int
    training: ReferencePanel | Cohort
    unseen: np.ndarray
    measured: slice
    notes: list[str]

    @classmethod
    def read(
        cls, source: Any, variants: Any, region: str | None, held_out: float, seed: int
    ) -> Self:
        """A phased VCF is never held whole. Any other panel is, and is phased here."""
        panel: PhasedPanel | Cohort | None = read_phased_panel(source, variants, region)
        if panel is None:
            study = load_study(source, reading=Reading(variants, region), qc=PANEL_QC)
            panel, people, notes = study.cohort, len(study.cohort.samples), list(study.notes)
        else:
            assert isinstance(panel, PhasedPanel)
            people, notes = panel.people, list(panel.notes)
        if people < MIN_PEOPLE:
            raise InputError(f"The panel has {people} people; pretraining needs {MIN_PEOPLE}.")
        aside = np.random.default_rng(seed).permutation(people) < round(held_out * people)
        sites, kept = panel.variants, int((~aside).sum())
        start = max((len(sites) - (length := MOST_MEASURED // max(people - kept, 50))) // 2, 0)
        measured = slice(start, start + length)
        if isinstance(panel, PhasedPanel):
            pairs = np.unpackbits(panel.alleles[measured], axis=1, count=2 * people)
            unseen = (pairs[:, ::2] + pairs[:, 1::2])[:, aside].T.astype(np.float32)
            alleles = with_columns(panel.alleles, np.flatnonzero(~aside.repeat(2)))
        else:
            unseen, real = panel.dosages(measured)[:, aside].T, panel.take(people=~aside)
            if real.categories != 3 or not (sites["pos"] > 0).all():
                return cls(sites, kept, real, unseen, measured, notes)
            alleles = phased(DeviceCohort(real, torch.device("cpu")), sites, seed)
            notes.append("The panel gave no phase, so its people were phased against each other.")
        del panel
        return cls(sites, kept, learn_reference(alleles, 2 * kept, sites), unseen, measured, notes)
