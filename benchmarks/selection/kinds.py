"""Null conditions for grades, measurements, times and their pool."""

from functools import partial

import numpy as np

from benchmarks.selection.cohorts import Scenario
from benchmarks.selection.families import sibs
from benchmarks.selection.nulls import independent, populations

SPECS = {
    "grades": ["graded(y)"],
    "a measurement": ["continuous(y)"],
    "a time": ["time(months,y)"],
    "all three pooled": ["graded(grade)", "continuous(score)", "time(months,event)"],
}


def recorded(rng, kind: str, effect: np.ndarray, share: float, spread=0.0) -> dict:
    """A `share` is above grade 0, or has the event. The measurement has heavy tails.

    `spread` is the log of the measurement's scale, and of the length of follow-up.
    """
    people = len(effect)
    latent = effect + rng.logistic(size=people)
    grade = np.digitize(latent, np.quantile(latent, 1 - share * np.array([1, 0.4, 0.1])))
    score = np.exp(effect / 2) + np.exp(spread) * np.abs(rng.standard_t(1.5, people))
    onset, end = rng.exponential(np.exp([-effect, spread + 0 * effect]))
    end *= np.quantile(onset / end, share)
    months, event = np.minimum(onset, end), onset <= end
    columns = {"grade": grade, "score": score, "months": months, "event": event}
    own = {"grades": "grade", "a measurement": "score", "a time": "event"}
    return columns | ({"y": columns[own[kind]]} if kind in own else {})


def small(rng):
    """150 people, of whom 15 have the event or a grade; half of the variants are rare."""
    calls = rng.binomial(
        2, np.r_[rng.uniform(0.01, 0.04, 50), rng.uniform(0.1, 0.5, 50)], (150, 100)
    )
    return calls, lambda: (rng.standard_normal(150), 0.1), {}, {}


def rare(rng):
    calls = rng.binomial(2, rng.uniform(0.003, 0.03, 100), (600, 100))
    return calls, lambda: (rng.standard_normal(600), 0.1), {}, {}


def centres(rng):
    """Risk, spread and follow-up differ by centre, and so do the allele frequencies."""
    home = rng.choice(3, 400, p=[0.6, 0.25, 0.15])
    columns = {"centre": np.array(["Bari", "Ghent", "Leeds"], object)[home]}
    calls = populations(rng, home, 60, 0.15)
    return calls, lambda: (0.7 * home, 0.3, home), columns, {"covariates": ["centre"]}


def dose(rng):
    """Risk steps along a skewed dose, which shortens the follow-up."""
    given = rng.lognormal(0, 0.7, 150)
    calls = rng.binomial(2, rng.uniform(0.02, 0.5, 60), (150, 60))
    return (
        calls,
        lambda: (2.0 * (given > 1.5), 0.1, -given),
        {"dose": given},
        {"covariates": ["dose"]},
    )


def relatives(rng):
    family = np.arange(300) // 6
    calls = sibs(rng, family, rng.uniform(0.03, 0.5, 100))
    options = {"data": {"group": "family"}}
    return calls, lambda: (rng.normal(0, 1.5, 50)[family], 0.25), {"family": family}, options


def matched(rng):
    """Sets of three share their risk and their ancestry."""
    sets = np.arange(240) // 3
    columns = {"set": np.char.add("s", sets.astype(str)).astype(object)}
    calls = populations(rng, sets, 60, 0.15)
    return calls, lambda: (rng.normal(0, 1.5, 80)[sets], 0.3), columns, {"covariates": ["set"]}


def condition(data, rng, design, kind: str):
    calls, risk, columns, options = design(rng)
    endpoint = "y" if len(SPECS[kind]) == 1 else "any"
    return independent(calls).labelled(
        lambda: recorded(rng, kind, *risk()) | columns,
        specs=SPECS[kind],
        endpoint=endpoint,
        **options,
    )


DESIGNS = {
    "150 people, 15 affected": small,
    "rare variants": rare,
    "unlike centres": centres,
    "a dose that censors": dose,
    "50 sibships": relatives,
    "80 matched sets": matched,
}
CONDITIONS: dict[str, Scenario] = {
    f"{kind}: {name}": partial(condition, design=design, kind=kind)
    for kind in SPECS
    for name, design in DESIGNS.items()
}
