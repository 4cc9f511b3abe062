"""The simulation of Mapelli 2022, and its two measures of a selection."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, owens_t

from lightning_radfs.errors import InputError


class Recovery(NamedTuple):
    """Feature-selection precision (NaN if nothing was selected) and correspondence."""

    fsp: float
    fsc: float


@dataclass(frozen=True)
class Simulation:
    """A simulated cohort, with people as the index, and the truth behind it.

    Attributes:
        dosages: The genotypes with noise added.
        genotypes: The true calls, 0 or 1.
        phenotypes: A column for each endpoint, and for a time to event also `NAME_months`.
        informative: Each endpoint's pattern.
        redundant: For each endpoint, the patterns of the endpoints correlated with it.
    """

    dosages: pd.DataFrame
    genotypes: pd.DataFrame
    phenotypes: pd.DataFrame
    informative: dict[str, list[str]]
    redundant: dict[str, list[str]]

    def recovery(self, selected: Iterable[str], endpoint: str = "union") -> Recovery:
        """FSP and FSC of the variants selected for an endpoint, for `any` or for `union`."""
        if endpoint in ("any", "union"):
            return recovery(selected, [v for found in self.informative.values() for v in found])
        return recovery(selected, self.informative[endpoint], self.redundant[endpoint])


def recovery(
    selected: Iterable[str], informative: Iterable[str], redundant: Iterable[str] = ()
) -> Recovery:
    """The share of a selection that is informative or redundant, and of the truth that is in it.

    >>> recovery(["a", "b", "c", "x"], informative=["a", "d"], redundant=["b", "c"])
    Recovery(fsp=0.75, fsc=0.5)
    """
    chosen, truth = set(selected), set(informative)
    return Recovery(
        len(chosen & (truth | set(redundant))) / len(chosen) if chosen else float("nan"),
        len(chosen & truth) / len(truth) if truth else float("nan"),
    )


def simulate(
    people: int = 1000,
    variants: int = 100,
    cases: int = 100,
    groups: Sequence[int] = (1,),
    correlation: float | Sequence[float] = 0.8,
    pattern_length: int | Sequence[int] = 20,
    co_occurrence: float | Sequence[float] = 0.7,
    frequency: float = 0.1,
    noise: float = 0.15,
    seed: int = 0,
    kinds: str | Sequence[str] = "binary",
) -> Simulation:
    """Simulate binary variants, correlated endpoints and a pattern for each endpoint.

    Args:
        people: The size of the cohort.
        variants: The number of variants.
        cases: How many people have at least one endpoint.
        groups: The sizes of the groups of correlated endpoints: [3, 2] gives five endpoints.
        correlation: The correlation between the 0/1 endpoints of a group; one, or one a group.
        pattern_length: The variants in a pattern, 0 for no signal; one, or one an endpoint.
        co_occurrence: The share of an endpoint's cases who carry its whole pattern; one, or one
            an endpoint.
        frequency: The share of people who carry a variant by chance.
        noise: The mean of the exponential noise, which moves a call towards the other class.
        seed: The seed of the random stream.
        kinds: How an endpoint is recorded: binary, graded (0-3), continuous or time; one, or one
            an endpoint. Its cases have the higher grades and values, and the earlier events.
    """
    count = sum(groups)
    correlations = _each(correlation, len(groups), "correlation", "group")
    lengths = _each(pattern_length, count, "pattern_length", "endpoint").astype(int)
    shares = _each(co_occurrence, count, "co_occurrence", "endpoint")
    recorded = _each(kinds, count, "kinds", "endpoint")
    if not set(recorded) <= RECORDS.keys():
        raise InputError(f"kinds must be among {', '.join(RECORDS)}")
    if not 0 < cases < people or min(groups, default=0) < 1:
        raise InputError("simulate needs 0 < cases < people, and at least one endpoint a group")
    if lengths.min() < 0 or lengths.sum() > variants:
        raise InputError(f"patterns of {lengths.tolist()} variants do not fit in {variants}")
    if not all(0 <= value <= 1 for value in (frequency, *correlations, *shares)) or noise < 0:
        raise InputError("frequency, correlation and co_occurrence lie in 0-1, and noise is >= 0")

    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(groups)), groups)
    status = _endpoints(rng, people, cases, group, correlations)
    calls = (rng.random((people, variants)) < frequency).astype(np.int8)
    patterns = np.split(rng.permutation(variants), np.cumsum(lengths))[:count]
    for affected, pattern, share in zip(status.T, patterns, shares, strict=True):
        carriers = rng.permutation(np.flatnonzero(affected))[: round(share * affected.sum())]
        calls[np.ix_(carriers, pattern)] = 1
    dosages = np.abs(calls - rng.exponential(noise, calls.shape).clip(max=1)).round(3)

    ids = pd.Index([f"P{i + 1:0{len(str(people))}}" for i in range(people)], name="id")
    names = np.array([f"v{j + 1:0{len(str(variants))}}" for j in range(variants)])
    endpoints = [f"y{k + 1}" for k in range(count)]
    informative = [names[np.sort(pattern)].tolist() for pattern in patterns]
    columns = {
        name + ending: column
        for name, kind, case in zip(endpoints, recorded, status.T, strict=True)
        for ending, column in RECORDS[kind](rng, case).items()
    }
    return Simulation(
        pd.DataFrame(dosages, ids, names),
        pd.DataFrame(calls, ids, names),
        pd.DataFrame(columns, ids),
        dict(zip(endpoints, informative, strict=True)),
        {
            name: [
                variant
                for other in np.flatnonzero(group == group[k])
                if other != k and correlations[group[k]] > 0
                for variant in informative[other]
            ]
            for k, name in enumerate(endpoints)
        },
    )


def demo_cohort() -> Simulation:
    """The demo: 600 people, 100 variants and three endpoints, two of them correlated."""
    return simulate(
        people=600,
        cases=110,
        groups=(2, 1),
        correlation=0.5,
        pattern_length=(5, 4, 4),
        co_occurrence=(0.7, 0.6, 0.7),
    )


def _times(rng: np.random.Generator, case: np.ndarray) -> dict[str, np.ndarray]:
    onset, end = rng.exponential(np.where(case, 12, 150)), rng.uniform(3, 60, len(case))
    return {"": (onset <= end).astype(np.int8), "_months": np.minimum(onset, end).round(1)}


# From who is a case to an endpoint's columns, by the ending of their names.
RECORDS: dict[str, Callable[[np.random.Generator, np.ndarray], dict[str, np.ndarray]]] = {
    "binary": lambda rng, case: {"": case.astype(np.int8)},
    "graded": lambda rng, case: {"": np.digitize(rng.logistic(3.5 * case), [0.5, 2.5, 4.5])},
    "continuous": lambda rng, case: {"": rng.lognormal(3 + 0.8 * case, 0.4).round(1)},
    "time": _times,
}


def _each(value: Any, count: int, name: str, unit: str) -> np.ndarray:
    values = np.atleast_1d(value)
    if len(values) not in (1, count):
        raise InputError(f"{name} takes one value, or one for each {unit} ({count})")
    return np.broadcast_to(values, count)


def _endpoints(
    rng: np.random.Generator, people: int, cases: int, group: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """Threshold a Gaussian copula so that exactly `cases` people have an endpoint."""
    common = rng.standard_normal((people, len(correlations)))[:, group]
    own = rng.standard_normal((people, len(group)))
    latent = np.linspace(0, 1, 1001)
    threshold = -ndtri(cases / people)
    # The latent correlation that gives a binary one depends on the threshold, and the reverse.
    for _ in range(4):
        discordant = 2 * owens_t(threshold, np.sqrt((1 - latent) / (1 + latent)))
        binary = 1 - discordant / (ndtr(threshold) * ndtr(-threshold))
        rho = np.interp(correlations, binary, latent)[group]
        liability = np.sqrt(rho) * common + np.sqrt(1 - rho) * own
        threshold = np.sort(liability.max(axis=1))[-cases]
    return liability >= threshold
