"""The class that a new kind of evidence extends."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from torch import Tensor

from lightning_radfs.options import Configured
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.locus_test import LocusTest
from lightning_radfs.selection.scan import Scan


class Evidence(Configured, ABC):
    """A kind of evidence. It only proposes hypotheses; the selection tests and corrects them.

    The error rate holds for any subclass whose values for a variant come from that variant's own
    locus, as `scan.panel` and `scan.network` give it, and not from the labels. The labels may
    choose which variants to try. Several hypotheses for one variant are corrected for their number.

    Attributes:
        name: What the `evidence` column says.
        share: Its share of the error rate. None takes what the other kinds leave.
        needs_network: It is left out if the network may have trained on this study's people.
        shared_by_ld: Whether a true hit shows in its LD neighbours too, so that one that does not
            is an artefact.
        stray_partners: Whether a context's partners may include variants that have no part in it.
    """

    name: str
    share: float | None = 0.1
    needs_network = True
    shared_by_ld = False
    stray_partners = False

    @abstractmethod
    def propose(self, scan: Scan) -> Iterable[Hypotheses]:
        """Batches made by `scan.hypotheses(variants, values)`."""

    @property
    def learned(self) -> bool:
        """Whether the report credits the network for it."""
        return self.needs_network

    def applies(self, scan: Scan) -> bool:
        """Whether it takes its share. This must not depend on the labels."""
        return True

    def scale(self, scan: Scan) -> float:
        """How much of its share it takes on this panel, up to 1. The labels must not move it."""
        return 1.0

    def reserved(self, scan: Scan) -> float:
        """A further share, taken before all kinds divide the rest. The labels must not move it."""
        return 0.0

    def tests(self, scan: Scan, z: Tensor) -> Tensor | float:
        """How many variants a hypothesis with these scores is corrected for."""
        return scan.panel.size

    def note(self, scan: Scan) -> str:
        """A sentence for the report's methods, if there is something to say."""
        return ""


class GenotypeEvidence(Evidence):
    """Evidence under which near copies of a variant are one test."""

    needs_network = False
    shared_by_ld = True

    def tests(self, scan: Scan, z: Tensor) -> Tensor | float:
        return scan.effective.distinct


class ContextEvidence(GenotypeEvidence):
    """Evidence from a search among other variants, which covers less of a longer panel."""

    def scale(self, scan: Scan) -> float:
        return min(max(400 / scan.panel.size, 0.4), 1)


class LocusEvidence(Evidence):
    """Evidence about a locus that is not one variant. Its hits are rows of `loci.tsv`.

    It answers for its own p-values and their number. The selection gives it its share, retests it
    beside stronger hits elsewhere, and merges it with the variants' hits.
    """

    needs_network = False

    @abstractmethod
    def test_loci(self, scan: Scan) -> Iterable[LocusTest]:
        """Its tests. Those with a p-value over 1 / `tests` may be left out."""

    def propose(self, scan: Scan) -> Iterable[Hypotheses]:
        return ()
