"""Any network's latent code, locus by locus, in a form that can be tested."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from lightning_radfs.ensemble.reconstruction import HeldOutErrors
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.haplotypes.segments import unsure_calls

SHOWN = 32  # the most variants that the network sees at once


class LatentCode:
    """A `Code` from a fitted ensemble that is shown one locus at a time.

    The learners trained on controls, so each person's code comes from one that held them out. A
    regression on the other people then turns it into the first learner's units.
    """

    def __init__(self, network: HeldOutErrors, segments: Sequence[np.ndarray]) -> None:
        self.network, self.engine = network, network.engine
        starts = [window.start for window in network.windows]
        self.loci: list[tuple[int, Tensor]] = []
        rows, coded = [], 0
        for number, segment in enumerate(segments):
            homes = np.searchsorted(starts, segment, side="right") - 1
            for window in np.unique(homes).tolist():
                inside = segment[homes == window]
                for shown in np.array_split(inside, -(-len(inside) // SHOWN)):
                    self.loci.append((window, torch.as_tensor(shown, device=network.device)))
                    rows.append([shown[0], shown[-1], number, coded + len(shown) // 2])
                    coded += len(shown)
        parts = self.engine.ranks(lambda locus: self._encode(*locus).half(), self.loci)
        self.width, self._values = len(parts[0]), torch.cat(parts)
        table = torch.as_tensor(np.array(rows), device=network.device)
        self.first, self.last, self.segment, self.place = table.repeat_interleave(self.width, 0).T
        self.variance = torch.cat([part.float().var(1) for part in parts])
        self.carriers = torch.full_like(self.variance, 0.5)

    def products(self, weights: Tensor) -> Tensor:
        return torch.cat([part.float() @ weights.float() for part in self._values.split(1024)])

    def values(self, units: Tensor) -> Tensor:
        return self._values[units].float()

    def variants(self, unit: int) -> Tensor:
        return self.loci[unit // self.width][1]

    context = variants

    def without_each_variant(self, unit: int, distrusted: Tensor) -> Tensor:
        window, shown = self.loci[unit // self.width]
        return torch.stack(
            [self._encode(window, shown[shown != v])[unit % self.width] for v in shown]
        )

    def quality(self, unit: int) -> Tensor:
        window, shown = self.loci[unit // self.width]
        errors = self.network.errors(window).nan_to_num()[0].mean(0)
        return torch.stack([unsure_calls(self.engine.waves.inputs[shown]), errors])

    def haplotypes(self, units: Sequence[int]) -> tuple[Haplotype, ...]:
        return ()

    @torch.no_grad()
    def _encode(self, window: int, shown: Tensor) -> Tensor:
        """`[units, people]`, with mean 0 and variance 1 unless a unit is constant."""
        model, inputs = self.engine.model, self.engine.waves.window(window)[0].nan_to_num()
        visible = torch.zeros_like(inputs[0])
        visible[shown - self.network.windows[window].start] = 1
        learners, home = np.unique(self.engine.splits.scored.argmax(0), return_inverse=True)
        weights = model.stack.weights(model.layout.member(window, shown.new_tensor(learners)))
        codes = model.code_of(weights, (inputs * visible).expand(len(learners), -1, -1))[0]
        codes = codes.flatten(2).double()
        codes = (codes - codes.mean(1, keepdim=True)) / codes.std(1, keepdim=True).clamp(min=1e-4)
        held_out = shown.new_tensor(home == np.arange(len(learners))[:, None]).bool()[:, :, None]
        terms = pad(codes, (0, 1), value=1)
        seen = terms * ~held_out
        ridge = torch.eye(terms.shape[2]).to(terms)
        units = terms @ torch.linalg.solve(seen.mT @ seen + ridge, seen.mT @ codes[0])
        return (units * held_out).sum(0).T.float()
