"""The default rule on arrays, with stand-ins for a trained network."""

import numpy as np
import pandas as pd
import torch

from lightning_radfs.data.study import QC, load_study
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.evidence import find_evidence
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule


class Spiller:
    """A hostile network: each error grows with every visible variant, in LD or not."""

    def __init__(self, dosages):
        self.dosages, self.windows = dosages, [slice(0, len(dosages))]

    def errors(self, window, visible=None):
        visible = torch.ones(1, len(self.dosages), dtype=bool) if visible is None else visible
        seen = self.dosages.nan_to_num(5) * visible[:, :, None]
        noise = torch.rand(self.dosages.shape, generator=torch.Generator().manual_seed(0))
        return seen.sum(1, keepdim=True) + self.dosages + noise


class Copier(Spiller):
    """A network that predicts each variant from its visible left neighbour."""

    def errors(self, window, visible=None):
        visible = torch.ones(1, len(self.dosages), dtype=bool) if visible is None else visible
        return (self.dosages - (self.dosages * visible[:, :, None]).roll(1, 1)).abs()


def analysis_of(dosages, y, covariates=None, **reading):
    """For `[people, variants]` dosages and an endpoint, or a dict of them."""
    table = pd.DataFrame(y if isinstance(y, dict) else {"y": y}) * 1
    given = pd.DataFrame(covariates, index=table.index).add_prefix("c")
    study = load_study(
        pd.DataFrame(dosages).add_prefix("v"),
        table.join(given),
        list(table),
        list(given),
        qc=QC(enabled=False),
        **reading,
    )
    return analyse(study, torch.from_numpy(np.ascontiguousarray(dosages.T, np.float32)))


def judge(dosages, y, covariates=None, network=Spiller, evidence=("default",), **rule):
    """The endpoint's result, or a dict of them."""
    analysis = analysis_of(dosages, y, covariates)
    rule = Rule(evidence=find_evidence(evidence), **rule)
    found = select_variants(analysis, rule, network(analysis.panel.genotypes))
    return found if isinstance(y, dict) else found["y"]


def hits(result):
    return set(np.flatnonzero(result.selected).tolist())
