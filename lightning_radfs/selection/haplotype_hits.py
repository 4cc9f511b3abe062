"""What a reader needs to know of a haplotype hit: its carriers, its effect and its typed tag."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lightning_radfs.selection.scan import Scan
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.linear import unit_residuals

BESIDE = 32  # variants on each side of a window that may explain it
LEFT = 2.5  # a variant explains a hit if it leaves a score under this


@dataclass(frozen=True)
class Tag:
    """The typed variant that explains a haplotype's association or, if none does, its best tag."""

    variant: int
    r2: float
    explains: bool


def typed_tag(scan: Scan, values: Tensor, window: slice) -> Tag:
    """Among the variants of the haplotype's window, and those beside it that are linked to it."""
    variants = scan.panel.variants[max(window.start - BESIDE, 0) : window.stop + BESIDE]
    rows = torch.cat([values[None], scan.panel.genotypes[variants]])
    unit, z = unit_residuals(rows, scan.panel.design), scan.null.scores(rows).z.nan_to_num()
    r = unit[1:] @ unit[0]
    left = (z[0] - r * z[1:]).abs() / (1 - r.square()).clamp(min=0.01).sqrt()
    explains = (r.abs() > max(1.5 * scan.panel.chance, 0.2)) & (
        (left < LEFT) | (z[1:].abs() >= z[0].abs())
    )
    inside = (variants >= window.start) & (variants < window.stop)
    best = int((z[1:].abs() * explains if explains.any() else r.abs() + inside).argmax())
    return Tag(int(variants[best]), float(r[best]) ** 2, bool(explains[best]))


def describe(
    scan: Scan, values: Tensor, haplotypes: tuple[Haplotype, ...], tag: Tag
) -> dict[str, Any]:
    """Columns of `loci.tsv`. `explained_by` is a position, which the table turns into a name."""
    columns: dict[str, Any] = {
        "tag_r2": tag.r2,
        "explained_by": tag.variant if tag.explains else "",
    }
    if not haplotypes:
        return columns
    effect, low, high = scan.null.shown(scan.null.effects(values[None], interval=True))[0].tolist()
    return {
        "haplotype": " + ".join(each.alleles for each in haplotypes),
        "haplotype_name": " + ".join(each.name for each in haplotypes),
        "haplotype_frequency": float(values.nanmean()) / 2,
        "carriers_cases": int((values[scan.null.cases] > 0).sum()),
        "carriers_controls": int((values[scan.null.controls] > 0).sum()),
        "haplotype_effect": effect,
        "haplotype_low": low,
        "haplotype_high": high,
        **columns,
    }
