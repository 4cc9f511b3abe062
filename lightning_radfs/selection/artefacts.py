"""Telling a hit from a genotyping or imputation artefact, by its reconstruction errors.

A real association is shared by a variant's LD neighbours. A miscall that is commoner in the cases
lies wholly in the part of the variant that they cannot reconstruct.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel

PASSED, FAILED, UNCHECKED = "passed", "failed", "no neighbours"
REACH, WHOLE_PANEL = 64, 1024  # neighbours are sought this near, or anywhere in so short a panel
NEIGHBOURS = 12
MIN_R2, CLOSE = 0.15, 0.7
NEARLY, GROSS = 0.75, 1.6
RARE = 0.03
CONFIRMED, ASSOCIATED, SHORTFALL, RAISED = 2.5, 3.3, 2.5, 3.2  # normal scores


def check_artefact(scan: Scan, found: Association, bar: float) -> str:
    """The check of a hit. A partner at its own locus must not be an artefact either."""
    hypothesis, panel = found.hypothesis, scan.panel
    partners = hypothesis.partners[hypothesis.partners >= 0]
    pairs = [torch.cat([hypothesis.variant, one]) for one in partners[:, None]]
    # A pattern's many partners are each checked as hits.
    local = [pair for pair in pairs if len(pairs) <= 2 and len(panel.one_for_each_locus(pair)) < 2]
    if local and (
        any(_check_calls(panel, scan.null, int(pair[1])) == FAILED for pair in local)
        or _rests_on_rare_combinations(scan, found, partners, bar)
    ):
        return FAILED
    return _check_calls(panel, scan.null, found.variant)


def _check_calls(panel: Panel, null: NullModel, variant: int) -> str:
    """Whether a variant is borne out by its reconstruction from its neighbours.

    It fails if neither they nor the reconstruction are associated, and cases and controls with the
    same genotype are reconstructed differently: towards other genotypes, or with larger errors.
    """
    dosage = panel.minor(slice(variant, variant + 1))
    called = ~dosage[0].isnan()
    rows, r2 = _reconstruction(panel, null.controls & called, variant, dosage[0])
    if MIN_R2 / 2 < r2 < CLOSE:
        # The controls may be the miscalled ones. They must still show some LD, for causes that
        # exclude each other predict each other in the cases.
        in_cases = _reconstruction(panel, null.cases & called, variant, dosage[0])
        rows, r2 = in_cases if in_cases[1] > r2 else (rows, r2)
    if r2 < MIN_R2:
        return UNCHECKED
    own, shared, *neighbours = null.z(torch.cat([dosage, rows])).nan_to_num().tolist()
    shared *= np.sign(own)
    if shared > max(NEARLY * abs(own), CONFIRMED):
        return PASSED
    genotypes = centred(torch.cat([dosage, (dosage - 1).abs()]))
    errors = ((dosage - rows[:1]).abs() - 0.25).clamp(0, 1)
    shift, raised = null.given(genotypes.T).z(torch.cat([rows[:1], errors])).nan_to_num().tolist()
    doubt = max(-np.sign(own) * shift / SHORTFALL, abs(raised) / RAISED)
    # An untyped cause may lie on just the haplotype that a rough reconstruction gets wrong. Gross
    # errors in a close one are not excused, for the neighbours may be miscalled too.
    confirmed = shared > CONFIRMED or max(map(abs, neighbours)) > ASSOCIATED
    gross = doubt > GROSS and r2 > CLOSE
    return FAILED if gross or (doubt > 1 and not confirmed) else PASSED


def _rests_on_rare_combinations(
    scan: Scan, found: Association, partners: Tensor, bar: float
) -> bool:
    """Whether a hit needs the rare joint genotypes with its partners that miscalls make."""
    hypothesis, panel = found.hypothesis, scan.panel
    calls = panel.calls(torch.cat([hypothesis.variant, partners])).nan_to_num(3).long()
    joint = torch.stack([call * 4**place for place, call in enumerate(calls)]).sum(0)
    rare = torch.bincount(joint)[joint] < RARE * panel.people
    without = replace(hypothesis, values=hypothesis.values.masked_fill(rare, torch.nan))
    return without.log_p(scan.test(without)).item() + math.log(found.tests) > bar


def _reconstruction(
    panel: Panel, trained: Tensor, variant: int, dosage: Tensor
) -> tuple[Tensor, float]:
    """The variant as predicted from neighbours, followed by those neighbours; and the fit's r².

    The fit is by least squares on the `trained`, each of whom is held out of their own.
    """
    reach = panel.size if panel.size <= WHOLE_PANEL else REACH
    span = slice(max(variant - reach, 0), variant + reach + 1)
    values, count = panel.minor(span), int(trained.sum())
    # Only variants in LD with it, or with those: an interaction also ties two in the controls.
    near = panel.correlation(span, slice(variant, variant + 1))[:, 0] > panel.chance
    near |= (panel.correlation(span, panel.variants[span][near]) > panel.chance).any(1)
    unit = unit_residuals(values, panel.design)[:, trained] * near[:, None]
    chosen = _best_predictors(unit, variant - span.start, min(NEIGHBOURS, count // 10))
    if not chosen or dosage[trained].var() < 0.01:
        return values[:0], 0.0
    terms = torch.cat([centred(values[chosen]), torch.ones_like(dosage)[None]]).T.double()
    seen, target = terms[trained], dosage[trained].double()
    inverse = torch.linalg.inv(seen.T @ seen + 0.01 * torch.eye(terms.shape[1]).to(seen))
    predicted = terms @ (inverse @ (seen.T @ target))
    errors = (target - predicted[trained]) / (1 - ((seen @ inverse) * seen).sum(1)).clamp(min=0.05)
    predicted[trained] = target - errors
    gaps = dosage.isnan() | values[chosen[:2]].isnan().any(0)
    rows = torch.cat([predicted.float().masked_fill(gaps, torch.nan)[None], values[chosen]])
    return rows, 1 - float(errors.square().mean() / target.var().clamp(min=1e-9))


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
