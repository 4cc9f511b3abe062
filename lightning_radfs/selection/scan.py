"""One endpoint against the panel: what evidence reads, and the test that decides it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.rare import RareSets
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.network import LocalNetwork
from lightning_radfs.selection.sets import SetTests
from lightning_radfs.stats.haplotypes.units import Code
from lightning_radfs.stats.ld import EffectiveTests
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel

FOCUS = 512
ACCURATE_TESTS = 200


def strongest(z: Tensor, count: int) -> Tensor:
    """The `count` variants with the largest |score|, in the panel's order."""
    return z.abs().topk(min(count, len(z))).indices.sort().values


class Focus:
    """An endpoint's strongest variants, with what the costlier kinds of evidence need of them."""

    def __init__(self, panel: Panel, z: Tensor) -> None:
        self.panel, self.variants = panel, strongest(z, FOCUS)

    @cached_property
    def dosages(self) -> Tensor:
        """Of the minor allele, `[variants, people]`."""
        return self.panel.minor(self.variants)

    @cached_property
    def correlation(self) -> Tensor:
        return self.panel.correlation(self.variants, self.variants)

    @property
    def linked(self) -> Tensor:
        return self.correlation > self.panel.chance


@dataclass(frozen=True)
class Scan:
    """One endpoint's view of a study.

    Attributes:
        panel: The genotypes and their LD.
        model: The endpoint's null model, with the study's relatives and structure.
        z: Each variant's score by the normal approximation.
        effective: How many independent tests the panel amounts to.
        trained: The ensemble, if there is one.
        rare: The sets of rare variants, if there are any.
        tables: Where evidence leaves the rows that it adds to a `Selection`'s tables.
        code: The network's units at each locus, where the panel has LD.
    """

    panel: Panel
    model: MixedModel
    z: Tensor
    effective: EffectiveTests
    trained: LocalNetwork | None
    rare: RareSets | None = field(default=None, kw_only=True)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, kw_only=True)
    code: Code | None = None

    @property
    def null(self) -> NullModel:
        return self.model.null

    @property
    def network(self) -> LocalNetwork:
        """The ensemble's codes, probabilities and errors, for evidence that `needs_network`."""
        assert self.trained is not None
        return self.trained

    @cached_property
    def focus(self) -> Focus:
        return Focus(self.panel, self.z)

    @cached_property
    def sets(self) -> SetTests:
        assert self.rare is not None
        return SetTests(self.rare, self.model)

    @cached_property
    def singles(self) -> list[Hypotheses]:
        """The tested dosages that could matter: all of a short panel, the tail of a long one."""
        share = self.z.new_tensor(min(ACCURATE_TESTS / self.panel.size, 1))
        chosen = (self.z.abs() >= -torch.special.ndtri(share / 2)).nonzero()[:, 0]
        blocks = (
            self.hypotheses(v, self.panel.minor(v), marginal=True) for v in chosen.split(1024)
        )
        return [replace(block, z=self.test(block)) for block in blocks]

    def hypotheses(
        self, variant: Tensor, values: Tensor, burden: Tensor | float = 1, **options: Any
    ) -> Hypotheses:
        """`[variants, people]` values to test against this endpoint; see `Hypotheses`."""
        defaults: dict[str, Any] = {
            "null": self.null,
            "partners": variant.new_empty(len(variant), 0),
        }
        burdens = torch.ones_like(variant, dtype=torch.float64) * burden
        cells = values[:, None] if values.dim() == 2 else values
        return Hypotheses(variant, cells, burdens, **defaults | options)

    def test(self, hypotheses: Hypotheses) -> Tensor:
        """The `[hypotheses, cells]` scores, with an accurate tail and allowing for structure."""
        return hypotheses.tested(self.model) if hypotheses.z is None else hypotheses.z

    def correlation(self, variants: Tensor, values: Tensor) -> Tensor:
        """Under the null, of the scores of `[variants, people]` marginal values."""
        scores = self.null.scores(self.model.adjusted(values, variants))
        unit = torch.nn.functional.normalize(scores.value * scores.weight.sqrt(), dim=1)
        return unit @ unit.T
