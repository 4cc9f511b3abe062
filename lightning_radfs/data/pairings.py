"""New people made of random pairs of a panel's haplotypes, which teach more than the real pairs."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.stats.haplotypes.reference import ReferencePanel
from lightning_radfs.stats.windows import ld_windows


class Pairings:
    """The `Genotypes` of `stats.sources`, made from the panel's bits as they are asked for."""

    def __init__(self, panel: ReferencePanel, pairs: Tensor, device: torch.device) -> None:
        self.panel, self.pairs, self.device = panel, pairs, device
        self.shape = len(panel.place), pairs.shape[1]

    def __getitem__(self, variants: slice | Tensor) -> Tensor:
        units = self.panel.units(variants if isinstance(variants, slice) else variants.cpu())
        first, second = (units.index_select(1, each) for each in self.pairs)
        return first.add_(second).to(self.device)


class PairingsDataModule(FeatureDataModule):
    """`people` pairings without endpoints, in which every haplotype is as often as any other."""

    def __init__(
        self, panel: ReferencePanel, variants: pd.DataFrame, people: int, seed: int
    ) -> None:
        super().__init__()
        random, count = np.random.default_rng(seed), int(panel.count)
        pairs = [random.permutation(np.resize(random.permutation(count), people)) for _ in range(2)]
        self.panel, self.pairs = panel, torch.from_numpy(np.array(pairs))
        self._features = variants.drop(columns="r2").rename(columns={"variant": "name"})

    @property
    def features(self) -> pd.DataFrame:
        return self._features

    @property
    def endpoints(self) -> pd.DataFrame:
        return pd.DataFrame(index=pd.RangeIndex(self.pairs.shape[1]).astype(str))

    @property
    def categories(self) -> int:
        return 3

    def inputs(self, device: torch.device) -> Pairings:
        return Pairings(self.panel, self.pairs, device)

    def windows(self, width: int, device: torch.device) -> list[slice]:
        return ld_windows(self.inputs(device), self.features["chrom"].to_numpy(), width)
