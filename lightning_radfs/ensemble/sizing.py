"""How large a network a cohort gets by default, and how large a job may be."""

from dataclasses import dataclass

from lightning_radfs.errors import InputError

MAX_FEATURES = 2_000_000
MAX_PEOPLE = 200_000
MAX_LEARNERS = 10_000
MAX_LEARNER_PEOPLE = 100_000_000
MAX_WEIGHTS = 500_000_000  # 6 GB with Adam's two moments


@dataclass(frozen=True)
class Size:
    """The defaults for cohorts of up to `variants` variants."""

    variants: int
    window: int
    layers: tuple[int, ...]
    folds: int
    epochs: int
    haplotypes: int


SIZES = (
    Size(256, 256, (90, 50), 5, 20, 32),
    Size(2_000, 128, (90, 50), 5, 15, 32),
    Size(20_000, 96, (48,), 3, 8, 24),
    Size(200_000, 64, (24,), 2, 4, 16),
    Size(MAX_FEATURES, 64, (16,), 2, 2, 12),
)


def size_for(features: int) -> Size:
    """The defaults for this many variants.

    >>> size_for(122).layers, size_for(100_000).layers
    ((90, 50), (24,))
    """
    check_limit("variants or features", features, MAX_FEATURES, "Analyse a region or a list.")
    return next(size for size in SIZES if features <= size.variants)


def check_limit(what: str, count: int, limit: int, advice: str) -> None:
    """Refuse a job that is past a size limit."""
    if count > limit:
        raise InputError(f"This job has {count:,} {what}; the limit is {limit:,}. {advice}")


def check_learners(learners: int, people: int) -> None:
    """Refuse more learners than the tables of who trains each can hold."""
    most = min(MAX_LEARNERS, MAX_LEARNER_PEOPLE // max(people, 1))
    check_limit("learners", learners, most, "Lower learners or folds.")


def check_weights(count: int) -> None:
    """Refuse an ensemble with too many weights."""
    check_limit("weights", count, MAX_WEIGHTS, "Use fewer learners, penalties or smaller layers.")
