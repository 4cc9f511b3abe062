"""The run's own checks of whether its error rate can be promised."""

import numpy as np
from scipy.special import ndtri

from lightning_radfs.data.study import Study
from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.result import EndpointResult
from lightning_radfs.stats.ancestry import evenly
from lightning_radfs.stats.endpoints import UNION
from lightning_radfs.stats.ld import prune
from lightning_radfs.stats.panel import CLUMP_R, Panel

INFLATED = 1.15
FEWEST_IN_A_CENTRE = 10
CERTAIN = 0.98  # a fitted risk at which a case says next to nothing


def caveats(study: Study, analysis: Analysis, results: dict[str, EndpointResult]) -> list[str]:
    """What is wrong and what to supply, in sentences. None if the checks support the promise."""
    return [
        *_inflation(analysis.panel, results),
        *_relatedness(analysis),
        *(_cases_only(study, analysis) or _incomparable(study, analysis)),
    ]


def _inflation(panel: Panel, results: dict[str, EndpointResult]) -> list[str]:
    """Whether the variants that are not linked to a hit are stronger than chance allows."""
    factors, variants = {}, evenly(panel.variants, 2000)
    for name, result in results.items():
        squares = ndtri(result.p_single[variants.cpu().numpy()] / 2) ** 2
        if name == UNION or np.median(squares) / 0.455 < INFLATED:
            continue
        hits = evenly(panel.variants[result.order[: result.selected.sum()].tolist()], 200)
        far = variants[(panel.correlation(variants, hits) <= panel.chance).all(1)]
        apart = far[prune(panel.correlation(far, far) > CLUMP_R)].cpu().numpy()
        factor = np.median(ndtri(result.p_single[apart] / 2) ** 2) / 0.455 if len(apart) > 9 else 1
        if factor > max(INFLATED, np.exp(7 / max(len(apart), 1) ** 0.5)):  # 3 standard errors
            factors[name] = factor
    listed = ", ".join(f"λ = {factor:.2f} for {name}" for name, factor in factors.items())
    return [
        f"The tests are inflated ({listed}). Many weak causes would do that, but so would "
        "ancestry, relatives or batches: supply principal components, families and batches."
    ][: len(factors)]


def _relatedness(analysis: Analysis) -> list[str]:
    relatives = analysis.structure.relatives if analysis.structure else None
    if relatives is None:
        return ["Ancestry and relatedness were not checked: turn on --selection.structure."]
    if relatives.searched or relatives.declared.any():
        return []
    return [
        "These genotypes cannot show whether people are related or differ in ancestry. The error "
        "rate holds if neither is so; otherwise name close families with --data.group, and give "
        "ancestry as a covariate."
    ]


def _cases_only(study: Study, analysis: Analysis) -> list[str]:
    found = []
    for factor, levels in study.factors.items():
        for name in study.phenotypes:
            null = analysis.models[name].null
            cases, controls = (
                np.bincount(levels, mask.cpu().numpy()) for mask in (null.cases, null.controls)
            )
            if lost := int(cases[(cases >= FEWEST_IN_A_CENTRE) & (controls == 0)].sum()):
                found.append(
                    f"For {name}, {lost:,} cases are in a level of {factor} that has no controls, "
                    "so they could not be compared with anyone. Supply controls from there."
                )
    return found


def _incomparable(study: Study, analysis: Analysis) -> list[str]:
    """Whether the covariates, the strata or ancestry alone tell most cases from the controls."""
    nulls = {name: analysis.models[name].null.binary for name in study.phenotypes}
    return [
        f"For {name}, the covariates or ancestry alone tell {lost:,} of the cases from every "
        "control, so little was left to test. Supply controls who are like those cases."
        for name, null in nulls.items()
        if 2 * (lost := int((null.risk[null.cases] > CERTAIN).sum())) > null.cases.sum()
        and null.cases.sum() < 10 * null.controls.sum()
    ]
