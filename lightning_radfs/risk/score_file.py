"""`risk_score.json`: scores as plain, versioned data that names no person."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs import __version__
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import open_text
from lightning_radfs.io.tsv import write_table
from lightning_radfs.results.risk import VARIANT_FIELDS, Risk, Score
from lightning_radfs.results.risk_model import OUTPUTS, RiskModel
from lightning_radfs.risk.pgs_catalog import write_pgs
from lightning_radfs.stats.haplotypes.haplotype import Haplotype

NAME, FORMAT, VERSION = "risk_score.json", "lightning_radfs risk score", 2
VERSION_1 = {"kind": "binary", "meaning": ""}  # what its scores all were


def write_scores(risk: Risk, folder: Path) -> None:
    """Write a run's scores, their terms, their performance and any PGS Catalog files."""
    if len(risk.performance):
        write_table(risk.performance, folder / "risk_performance.tsv")
    if risk.scores:
        save_scores(risk.scores.values(), folder / NAME)
        write_table(risk.terms, folder / "risk_terms.tsv")
        write_pgs(risk.scores.values(), risk.genome_build, folder / "pgs")


def save_scores(scores: Iterable[Score], path: Path) -> None:
    """Write a score file."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    document = header | {"scores": [_to_plain(score) for score in scores]}
    path.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def load_scores(path: str | Path) -> list[Score]:
    """Read a score file, or that of a run's folder."""
    path = Path(path)
    if path.is_dir() and not (path := path / NAME).exists():
        raise InputError(f"{path.parent} has no {NAME}; a run writes one if it selects variants.")
    with open_text(path) as stream:
        text = stream.read()
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise KeyError(FORMAT)
        if document["version"] <= VERSION:
            added = VERSION_1 if document["version"] == 1 else {}
            first, *others = (_from_plain(plain | added) for plain in document["scores"])
            return [first, *others]
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged, or is not a {NAME} written by radfs fit.") from None
    raise InputError(f"{path} has format version {document['version']}: upgrade lightning_radfs.")


def _to_plain(score: Score) -> dict[str, Any]:
    model, names = score.model, list(score.variants.variant)
    variants = score.variants.assign(
        weight=model.allele_weights, genotype_frequencies=model.frequencies.tolist()
    )
    return {
        "endpoint": score.endpoint,
        "kind": score.kind,
        "meaning": score.meaning,
        "method": score.method,
        "n_cases": score.n_cases,
        "n_controls": score.n_controls,
        "intercept": model.intercept,
        "covariates": dict(zip(score.covariates, model.covariate_weights.tolist(), strict=True)),
        "levels": score.levels,
        "scales": score.scales,
        "haplotypes": [each.to_plain() for each in score.haplotypes],
        "variants": variants.to_dict("records"),
        "itemsets": [
            {"weight": weight, "genotypes": {names[variant]: group for variant, group in itemset}}
            for itemset, weight in zip(model.itemsets, model.itemset_weights.tolist(), strict=True)
        ],
    }


def _from_plain(plain: dict[str, Any]) -> Score:
    variants = pd.DataFrame(plain["variants"])
    names = list(variants["variant"])
    model = RiskModel(
        float(plain["intercept"]),
        np.array(list(dict(plain["covariates"]).values()), float),
        np.array(list(variants["genotype_frequencies"]), float),
        variants["weight"].to_numpy(float),
        [
            tuple(
                (names.index(name), tuple(group)) for name, group in dict(each["genotypes"]).items()
            )
            for each in plain["itemsets"]
        ],
        np.array([each["weight"] for each in plain["itemsets"]], float),
    )
    # A person with no calls touches every stored number, so any damage shows here.
    nobody = np.full((1, len(names)), np.nan), np.zeros((1, len(model.covariate_weights)))
    if not np.isfinite(OUTPUTS[plain["kind"]][1](model.log_odds(*nobody))).all():
        raise ValueError("a weight is not a number")
    haplotypes = [Haplotype.from_plain(each) for each in plain.get("haplotypes", [])]
    if {each.name for each in haplotypes} - set(names):
        raise ValueError("a haplotype has no weight")
    return Score(
        **{
            key: plain[key]
            for key in ("endpoint", "kind", "meaning", "method", "n_cases", "n_controls")
        },
        variants=variants[VARIANT_FIELDS],
        covariates=list(plain["covariates"]),
        levels=dict(plain["levels"]),
        model=model,
        scales={n: [float(m), float(sd)] for n, (m, sd) in dict(plain.get("scales", {})).items()},
        haplotypes=haplotypes,
    )
