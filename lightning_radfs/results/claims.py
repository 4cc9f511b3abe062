"""`hits.json`: what a run claims, in a form that another cohort can test. It names no person."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import open_text

NAME, FORMAT, VERSION = "hits.json", "lightning_radfs hits", 1
SITE_FIELDS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "frequency"]


@dataclass(frozen=True)
class Claim:
    """A function of genotypes that should be higher in people with a worse outcome.

    Attributes:
        kind: `variant`, `interaction`, `haplotype` or `gene`.
        form: How `weights` make the function.
            `sum`: one for each variant's dosage, or each haplotype's copies.
            `cells`: one for each joint genotype of the variants.
            `product`: three for each variant, by genotype; a person's are multiplied.
            `burden`: one for each rare variant, and a last one for any other in the `spans`.
            `bands`: the variant's effect in each of the `bands` of the `modifier`.
        variants: By name. A `variant` claim is about the first; the others are its context.
        spans: A gene's chromosome, start and end, once for each of its parts.
        modifier: The covariate along which the effect changes.
        bands: The median of each of its bands, or their levels if those are text.
    """

    endpoint: str
    kind: str
    name: str
    form: str
    variants: list[str]
    weights: list[float]
    spans: list[list[Any]] = field(default_factory=list)
    modifier: str = ""
    bands: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        count = len(self.variants)
        sizes = {"sum": count, "cells": 3**count, "product": 3 * count, "burden": count + 1}
        sizes["bands"] = len(self.bands)
        if np.isfinite(self.weights).sum() != sizes[self.form] or not count:
            raise ValueError("The weights do not fit the variants.")


@dataclass(frozen=True)
class Claims:
    """A run's claims, and how it tested them.

    Attributes:
        endpoints: Each endpoint's name, and the rule that gave it.
        covariates: Their names.
        levels: Those of them that have levels.
        condition: The variants that every test was adjusted for.
        categories: The number of genotype classes.
        sites: `SITE_FIELDS` of the variants named, and of some more that show strand and build.
    """

    claims: list[Claim]
    endpoints: dict[str, str]
    covariates: list[str]
    levels: list[str]
    condition: list[str]
    categories: int
    alpha: float
    sites: pd.DataFrame

    def write(self, folder: Path) -> None:
        """Write the file."""
        parts = {"claims": [*map(asdict, self.claims)], "sites": self.sites.to_dict("list")}
        document = {"format": FORMAT, "version": VERSION, **vars(self), **parts}
        (folder / NAME).write_text(json.dumps(document) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The claims of a run's folder."""
        if not (path := folder / NAME).is_file():
            raise InputError(
                f"{folder} has no {NAME}. A run writes one if it has hits. If this one is from "
                "version 0.1.0, repeat it with radfs fit --config."
            )
        with open_text(path) as stream:
            text = stream.read()
        try:
            plain = dict(json.loads(text))
            if plain.pop("format") == FORMAT and plain.pop("version") > VERSION:
                raise InputError(f"{path} has a newer format: upgrade lightning_radfs.")
            plain["claims"] = [Claim(**claim) for claim in plain["claims"]]
            return cls(**plain | {"sites": pd.DataFrame(plain["sites"])[SITE_FIELDS]})
        except InputError:
            raise
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{path} is damaged, or was not written by radfs fit.") from None
