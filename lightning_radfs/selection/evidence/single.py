"""Each variant's dosage, among everyone."""

from torch import Tensor

from lightning_radfs.selection.evidence.base import GenotypeEvidence
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan


class Single(GenotypeEvidence):
    """The additive test, corrected for the number of tests that LD leaves."""

    name, share = "single", None

    def propose(self, scan: Scan) -> list[Hypotheses]:
        return scan.singles

    def tests(self, scan: Scan, z: Tensor) -> Tensor:
        return z.new_tensor(scan.effective(z[:, 0].nan_to_num().cpu().numpy()))
