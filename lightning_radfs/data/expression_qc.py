"""Quality control of continuous features, and whether they are counts."""

import numpy as np
import pandas as pd
from torch import Tensor

from lightning_radfs.data.qc.roster import Roster
from lightning_radfs.errors import InputError

MIN_OBSERVED = 0.5
# A typical sample's median feature is 0.7 robust SD from the centre, and a tumour's up to 2.
OFF_SCALE_SD = 8
# More samples than this may be the very cases, and fewer features may all be true markers.
MOST_OFF_SCALE, FEWEST_FEATURES = 4, 20


def on_scale(values: Tensor, roster: Roster) -> Tensor:
    """The roster's samples, without the few in other units, such as one that was never logged.

    One such sample would set the variance of every feature, and so hide any signal.
    """
    some = values[:, :: max(values.shape[1] // 1000, 1)]
    deviation = (some - some.nanmedian(0).values).abs()
    spread = 1.4826 * deviation.nanmedian(0).values
    scaled = deviation[:, spread > 0] / spread[spread > 0]
    if scaled.shape[1] < FEWEST_FEATURES:
        return values
    distance = scaled.nanmedian(1).values
    far = (distance > OFF_SCALE_SD) & (scaled.isfinite().sum(1) >= FEWEST_FEATURES)
    rows = far.nonzero()[:, 0].tolist()
    if len(rows) > MOST_OFF_SCALE:
        roster.notes.append(
            f"{len(rows):,} samples are far from the rest in most features, and were kept. Check "
            "that they are in the same units."
        )
    elif rows:
        places = np.flatnonzero(roster.kept)
        details = {places[at]: f"half its features are {distance[at]:,.0f} SD off" for at in rows}
        roster.drop(details, "on another scale")
        roster.notes.append(f"Dropped {len(rows)} sample(s) on another scale than the rest.")
        return values[~far]
    return values


def usable(values: Tensor, names: pd.Index, roster: Roster) -> tuple[Tensor, pd.DataFrame]:
    """Without empty samples, and features that are constant or mostly missing."""
    roster.drop_where(values.isnan().all(1).numpy(), "no values")
    values = values if roster.kept.all() else values[roster.kept]
    observed = ~values.isnan()
    sparse = (observed.sum(0) < MIN_OBSERVED * roster.kept.sum()).numpy()
    constant = ~(np.fmax.reduce(values.numpy()) > np.fmin.reduce(values.numpy())) & ~sparse
    for dropped, reason in ((sparse, "mostly missing"), (constant, "constant")):
        roster.exclusions += [("feature", name, reason, "") for name in names[dropped]]
        if dropped.any():
            roster.notes.append(f"Dropped {dropped.sum():,} feature(s): {reason}.")
    keep = ~(sparse | constant)
    if keep.sum() < 2:
        raise InputError("Fewer than two features vary and are known in half of the samples.")
    return values if keep.all() else values[:, keep], pd.DataFrame({"name": names[keep]})


def look_like_counts(values: Tensor) -> bool:
    """Whole numbers that are not grades, or a transcriptome's worth of unlogged abundances."""
    array = values.numpy()
    least, most = np.nanmin(array), np.nanmax(array)
    if least < 0 or most <= 20:
        return False
    abundant = array.shape[1] >= 1000 and np.nanmedian(np.fmax.reduce(array, axis=1)) > 1000
    return bool(abundant or not (array % 1 > 0).any())


def require_counts(values: Tensor) -> None:
    """Refuse values that cannot be counts."""
    if (values < 0).any():
        raise InputError("Counts cannot be negative. Are these values logged already?")
