"""The people of a study, as they are struck off."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.data.qc import Exclusion
from lightning_radfs.errors import InputError


class Roster:
    """Who is still in the study, and why the others are not."""

    def __init__(self, samples: pd.Index, notes: list[str]) -> None:
        self.samples, self.notes = samples, notes
        self.kept = np.ones(len(samples), dtype=bool)
        self.exclusions: list[Exclusion] = []

    def drop(self, details: Mapping[Any, str], reason: str) -> None:
        """Drop people by position. Each is listed once, for the first reason."""
        for at, detail in details.items():
            if self.kept[at]:
                self.kept[at] = False
                self.exclusions.append(("person", self.samples[at], reason, detail))
        if not self.kept.any():
            detail = f" ({self.exclusions[-1][3]})" if self.exclusions[-1][3] else ""
            raise InputError(f"Nobody is left after dropping people for: {reason}{detail}.")

    def drop_where(self, mask: Any, reason: str) -> None:
        """Drop the people of a boolean mask."""
        self.drop(dict.fromkeys(np.flatnonzero(mask), ""), reason)
