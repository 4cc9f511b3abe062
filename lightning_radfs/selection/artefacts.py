"""Telling a hit from a genotyping or imputation artefact, by its reconstruction errors.

A real association is shared by a variant's LD neighbours. A miscall that is commoner in the cases
lies wholly in the part of the variant that they cannot reconstruct.
"""

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel

PASSED, FAILED, UNCHECKED = "passed", "failed", "no neighbours"
REACH, WHOLE_PANEL = 64, 1024  # neighbours are sought this near, or anywhere in so short a panel
NEIGHBOURS = 12
MIN_R2 = 0.25
CONFIRMED, SHORTFALL, RAISED = 2.5, 2.5, 3.2  # normal scores


def check_artefact(panel: Panel, null: NullModel, variant: int) -> str:
    """Whether a hit is borne out by its reconstruction from its neighbours.

    It fails if the reconstruction is not itself associated, and cases and controls with the same
    genotype are reconstructed differently: towards the other genotypes, or with larger errors.
    """
    dosage = panel.minor(slice(variant, variant + 1))
    predicted = _reconstruction(panel, null.controls & ~dosage[0].isnan(), variant, dosage[0])
    if predicted is None:
        return UNCHECKED
    own, shared = null.z(torch.cat([dosage, predicted])).nan_to_num().tolist()
    if np.sign(own) * shared > CONFIRMED:
        return PASSED
    genotypes = centred(torch.cat([dosage, (dosage - 1).abs()]))
    errors = ((dosage - predicted).abs() - 0.25).clamp(0, 1)
    shift, raised = null.given(genotypes.T).z(torch.cat([predicted, errors])).nan_to_num().tolist()
    return FAILED if np.sign(own) * shift < -SHORTFALL or abs(raised) > RAISED else PASSED


def _reconstruction(panel: Panel, trained: Tensor, variant: int, dosage: Tensor) -> Tensor | None:
    """`[1, people]` by least squares on the `trained`, each held out of their own fit."""
    reach = panel.size if panel.size <= WHOLE_PANEL else REACH
    span = slice(max(variant - reach, 0), variant + reach + 1)
    values, count = panel.minor(span), int(trained.sum())
    unit = unit_residuals(values, panel.design)[:, trained]
    chosen = _best_predictors(unit, variant - span.start, min(NEIGHBOURS, count // 10))
    if not chosen:
        return None
    terms = torch.cat([centred(values[chosen]), torch.ones_like(dosage)[None]]).T.double()
    seen, target = terms[trained], dosage[trained].double()
    inverse = torch.linalg.inv(seen.T @ seen + 0.01 * torch.eye(terms.shape[1]).to(seen))
    predicted = terms @ (inverse @ (seen.T @ target))
    errors = (target - predicted[trained]) / (1 - ((seen @ inverse) * seen).sum(1)).clamp(min=0.05)
    if errors.square().mean() > (1 - MIN_R2) * target.var():
        return None
    predicted[trained] = target - errors
    gaps = dosage.isnan() | values[chosen[:2]].isnan().any(0)
    return predicted.float().masked_fill(gaps, torch.nan)[None]


def _best_predictors(rows: Tensor, target: int, most: int) -> list[int]:
    """Forward selection of the rows whose partial correlation with one is beyond chance."""
    rows, chosen = torch.nn.functional.normalize(centred(rows), dim=1, eps=1e-3), [target]
    for _ in range(most):
        length = rows.norm(dim=1)
        r = (rows @ rows[target]).abs() / (length * length[target].clamp(min=0.03)).clamp(min=1e-6)
        r = r.masked_fill(length < 0.1, 0).index_fill(0, rows.new_tensor(chosen).long(), 0)
        if r.max() < 4 / rows.shape[1] ** 0.5:
            break
        chosen.append(int(r.argmax()))
        step = rows[chosen[-1]] / length[chosen[-1]]
        rows = rows - (rows @ step)[:, None] * step
    return chosen[1:]
