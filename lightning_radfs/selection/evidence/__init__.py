"""The kinds of evidence, by name."""

from collections.abc import Iterable
from pkgutil import resolve_name

from lightning_radfs.errors import InputError
from lightning_radfs.selection.evidence.base import Evidence
from lightning_radfs.selection.evidence.errors import Anomalies, RaisedErrors
from lightning_radfs.selection.evidence.genes import RareVariants
from lightning_radfs.selection.evidence.genotypic import Genotypic
from lightning_radfs.selection.evidence.haplotypes import Haplotypes
from lightning_radfs.selection.evidence.inheritance import Dominant, Recessive
from lightning_radfs.selection.evidence.pairs import Pairs
from lightning_radfs.selection.evidence.patterns import Patterns
from lightning_radfs.selection.evidence.single import Single
from lightning_radfs.selection.evidence.triples import Triples

# A hit is put down to the first kind if that is enough for it, and else to its strongest.
DEFAULT = (
    Single(),
    Recessive(),
    Dominant(),
    Genotypic(),
    Patterns(),
    Pairs(),
    Triples(),
    Haplotypes(),
    RareVariants(),
)
OPTIONAL = (RaisedErrors(), Anomalies())


def find_evidence(wanted: Iterable[str | Evidence]) -> tuple[Evidence, ...]:
    """From names, "default", objects, and classes written as `my_package.MyEvidence`."""
    named: dict[str, list[Evidence]] = {kind.name: [kind] for kind in (*DEFAULT, *OPTIONAL)}
    named["default"] = list(DEFAULT)

    def one(item: str | Evidence) -> list[Evidence]:
        if isinstance(item, Evidence):
            return [item]
        if item in named:
            return named[item]
        try:
            found = resolve_name(item) if isinstance(item, str) else item
        except (ImportError, AttributeError, ValueError):
            found = None
        if isinstance(found, type) and issubclass(found, Evidence):
            return [found()]
        raise InputError(
            f"selection: evidence must be some of {', '.join(named)}, or a subclass of "
            f"radfs.Evidence; not {item!r}"
        )

    kinds = tuple(dict.fromkeys(kind for item in wanted for kind in one(item)))
    names = {getattr(kind, "name", "") for kind in kinds} - {""}
    shares = [kind.share for kind in kinds if kind.share is not None]
    if not kinds or len(names) < len(kinds):
        raise InputError("selection: give at least one kind of evidence, each with its own name")
    if min(shares, default=1) <= 0 or (sum(shares) >= 1 and len(shares) < len(kinds)):
        raise InputError("selection: the evidence's shares must be above 0, and add up to under 1")
    return kinds
