"""The partners behind hits, and whether they truly interact."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.selection.hypotheses import Association
from lightning_radfs.selection.rule import Rule
from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.missing import centred


def interactions(
    scan: Scan,
    rule: Rule,
    hits: list[Association],
    passing: list[Association],
    evidence: np.ndarray,
    p_adjusted: np.ndarray,
) -> list[dict[str, Any]]:
    """A row for each hit's best context of each kind, from the `passing` tests, weakest first."""
    if not hits:
        return []
    variants = torch.cat([hit.hypothesis.variant for hit in hits])
    leads = set(scan.panel.leads(variants).tolist())
    stray = {kind.name for kind in rule.evidence if kind.stray_partners}
    tested = cache(lambda members: interaction_p(scan, variants.new_tensor(members)))
    best = {(found.variant, found.evidence): found for found in passing}.values()
    rows = []
    for found in sorted(best, key=lambda found: (found.log_adjusted, found.variant)):
        hypothesis, decisive = found.hypothesis, evidence[found.variant] == found.evidence
        partners = hypothesis.partners[hypothesis.partners >= 0]
        if found.evidence in stray:
            partners = partners[torch.isin(partners, variants)]
        selected = p_adjusted[found.variant] <= rule.alpha
        if not (selected and len(partners) and (decisive or found.variant in leads)):
            continue
        p, adjusted = tested(tuple(sorted([found.variant, *partners.tolist()])))
        # A strong variant passes in any partner's strata; that alone is not worth a row.
        if decisive or found.evidence in stray or adjusted <= rule.alpha:
            inside = ~hypothesis.values[0].isnan().all(0)
            row = {
                "variant": found.variant,
                "kind": found.evidence,
                "partners": partners.tolist(),
                "p_adjusted": max(math.exp(min(found.log_adjusted, 0)), p_adjusted[found.variant]),
                "p_interaction": p,
                "p_interaction_adjusted": adjusted,
                "n_cases": int((inside & scan.null.cases).sum()),
                "n_controls": int((inside & scan.null.controls).sum()),
            }
            rows.append(row)
    return rows


def interaction_p(scan: Scan, variants: Tensor) -> tuple[float, float]:
    """The p-value of the interaction itself, and that corrected for every set of its size.

    Null hypothesis: the variants' genotypes add on the scale of the endpoint's model, each with
    free effects for one and two copies. A pair or triple is tested by each product of its carrier,
    heterozygote and homozygote codes; a longer pattern by carrying all of it. Variants of one
    locus count once, since their product may only tag an untyped cause; NaN if one locus is left.
    """
    sets = math.log(math.comb(scan.panel.size, len(variants)))
    if len(variants := scan.panel.one_for_each_locus(variants)) < 2:
        return math.nan, math.nan
    calls = scan.panel.calls(variants)
    codes = centred(torch.stack([calls.clamp(max=1), 1 - (calls - 1).abs(), (calls - 1).relu()], 1))
    codes = codes[:, : 1 if scan.panel.categories == 2 else 3]
    if len(variants) > 3:
        products = calls.clamp(max=1).prod(0, keepdim=True)
    else:
        products = torch.stack([torch.stack(each).prod(0) for each in itertools.product(*codes)])
    products = products.masked_fill(calls.isnan().any(0), torch.nan)
    additive = scan.null.given(codes[:, :2].flatten(0, 1).T)
    each = scan.hypotheses(
        variants[:1].expand(len(products)), products, len(products), null=additive
    )
    log_p = each.log_p(scan.test(each)).min().item()
    return math.exp(min(log_p, 0)), math.exp(min(log_p + sets, 0))
