"""What a study's design asks of the tests: whom to compare, and what to adjust for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch

from lightning_radfs.data.endpoints import Endpoint
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import coded_as
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.stats.covariates import winsorised
from lightning_radfs.stats.kinship import LARGEST_FAMILY
from lightning_radfs.stats.strata import split_strata

# A term for each of so many small levels would inflate the tests.
FEWEST_STRATA, SMALL_STRATUM = 8, 40


@dataclass(frozen=True)
class Design:
    """A study's covariates, as the tests take them.

    Attributes:
        covariates: With isolated extremes pulled in, and with sex if a sex chromosome is tested.
        strata: Each person's matched set or other small stratum, if there are any.
        outliers: People by covariates: whose value lies far from the rest.
        notes: What was done, in sentences without IDs.
    """

    covariates: pd.DataFrame
    strata: np.ndarray | None
    outliers: pd.DataFrame
    notes: list[str]

    @classmethod
    def of(cls, study: Study) -> Self:
        given, strata, notes = study.covariates, None, []
        levels = study.factors.nunique()
        if len(levels) and levels.max() >= max(FEWEST_STRATA, len(given) / SMALL_STRATUM):
            name = levels.idxmax()
            strata = split_strata(study.factors[name].to_numpy())
            given = given.loc[:, [not str(term).startswith(f"{name}=") for term in given]]
            notes.append(f"People were compared within the {levels.max():,} levels of {name}.")
        if len(set(study.sex)) > 1 and coded_as(study.cohort.variants, "X", "Y").any():
            given = given.assign(**{f"sex code {code}": study.sex == code for code in (1, 2)})
            notes.append("Sex joined the covariates, because a sex chromosome was tested.")
        if len(large := np.flatnonzero(np.bincount(study.families) > LARGEST_FAMILY)):
            given = given.assign(**{f"family code {k}": study.families == k for k in large})
            notes.append(
                f"{len(large):,} declared group(s) of over {LARGEST_FAMILY} people joined the "
                "covariates, being too large to take as families."
            )
        tamed, far = winsorised(torch.tensor(given.to_numpy(float)))
        outliers = pd.DataFrame(far.numpy(), given.index, given.columns)
        notes += [
            f"Covariate {name} has {count} value(s) far from the rest, which were pulled in so "
            "that no one person can drive a test. samples.tsv says whose; check them for "
            "typing errors."
            for name, count in outliers.sum().items()
            if count
        ]
        return cls(pd.DataFrame(tamed.numpy(), given.index, given.columns), strata, outliers, notes)

    def given(self, study: Study, variants: Sequence[str]) -> Self:
        """With these variants' dosages as covariates. A missing call takes the mean."""
        if not variants:
            return self
        rows = find_variants(study, variants)
        names = list(study.cohort.variants["variant"].iloc[rows])
        dosages = pd.DataFrame(study.cohort.dosages(rows).T, self.covariates.index, names)
        covariates = pd.concat([self.covariates, dosages.fillna(dosages.mean())], axis=1)
        note = f"Every test was conditioned on {', '.join(names)}."
        return replace(self, covariates=covariates, notes=[*self.notes, note])


def find_variants(study: Study, names: Sequence[str]) -> np.ndarray:
    """The places of variants that are given by name or as chrom:pos."""
    sites, rows = study.cohort.variants, []
    for name in dict.fromkeys(names):
        found = np.flatnonzero(sites["variant"] == name)
        found = found if len(found) else np.flatnonzero(Subset.of([name], None).mask(sites))
        if len(found) != 1:
            lost = study.exclusions.query("kind == 'variant' and id == @name")["reason"]
            why = "names several variants" if len(found) else "is not in the genotypes"
            why = f"was dropped for: {lost.iloc[0]}" if len(lost) else why
            raise InputError(f"Cannot condition on {name!r}, which {why}.")
        rows.append(found[0])
    return np.unique(rows)


def against_controls(endpoints: dict[str, Endpoint], notes: list[str]) -> dict[str, Endpoint]:
    """The endpoints, each without the cases of any other that excludes it.

    Among the non-cases of one subtype, the cases of another would lend it their variants.
    """
    tested = dict(endpoints)
    subtypes = {name: endpoint for name, endpoint in endpoints.items() if endpoint.subtype}
    for name, endpoint in subtypes.items():
        for other, rival in subtypes.items():
            known = ~np.isnan(endpoint.status + rival.status)
            ours, theirs = (known & (each.status == 1) for each in (endpoint, rival))
            expected = ours.sum() * theirs.sum() / max(known.sum(), 1)
            if expected >= 1 and (ours & theirs).sum() <= expected / 4:
                tested[name] = tested[name].without(theirs)
                notes.append(
                    f"{name} and {other} exclude each other, so the cases of {other} took "
                    f"no part in the tests of {name}."
                )
    return tested
