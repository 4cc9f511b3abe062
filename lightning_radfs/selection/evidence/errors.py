"""Evidence from the ensemble's reconstruction errors. It is valid for any network.

An ordinary error depends on every variant that enters the encoder, so it only screens. What is
tested comes from a second pass, with part of the input hidden.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import GenotypeEvidence
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan, strongest
from lightning_radfs.stats.missing import centred

KS_CANDIDATES, ANOMALY_CANDIDATES = 24, 12
ERROR_TAILS = (1 / 16, 1 / 32, 1 / 64, 1 / 128)
ANOMALY_TAILS = (1 / 4, 1 / 16)


class RaisedErrors(GenotypeEvidence):
    """Whether its LD neighbours predict a variant worse in the cases.

    The statistic adds up the one-sided KS gaps at four upper quantiles of the error. The network
    sees those neighbours and nothing else, so no other locus can spill over. Only people with all
    of them called take part, and each person's overall error is a covariate: gaps and poor
    genotyping raise errors too.
    """

    name, share, needs_network, shared_by_ld = "ks", 0.14, True, False

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        screen = scan.network.summary.screen
        variants = strongest(screen.clamp(min=0), KS_CANDIDATES)
        if len(variants := variants[screen[variants] > 1]):
            errors = scan.network.errors(variants).masked_fill(~scan.null.known, torch.nan)
            grade = torch.stack([_upper(errors, tail) for tail in ERROR_TAILS]).sum(0).float()
            grade = grade.masked_fill(errors.isnan(), torch.nan)
            null = scan.null.given(scan.network.summary.quality[:, None])
            yield scan.hypotheses(variants, grade, null=null, one_sided=True)


class Anomalies(GenotypeEvidence):
    """A variant among the people whom its window fits worst, with it and its LD hidden."""

    name, share, needs_network = "anomaly", 0.01, True

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        panel, candidates = scan.panel, strongest(scan.z, ANOMALY_CANDIDATES)
        for window, span, variant in scan.network.windows(candidates[scan.z[candidates].abs() > 2]):
            visible = panel.correlation(variant, span) <= panel.chance
            errors = centred(scan.network.ensemble.errors(window, visible))
            total = (errors * visible[:, :, None]).sum(1).masked_fill(~scan.null.known, torch.nan)
            for tail in ANOMALY_TAILS:
                values = panel.minor(variant).where(_upper(total, tail), torch.nan)
                yield scan.hypotheses(variant, values, len(ANOMALY_TAILS))


def _upper(rows: Tensor, tail: float) -> Tensor:
    return rows > rows.nanquantile(1 - tail, dim=1, keepdim=True)
