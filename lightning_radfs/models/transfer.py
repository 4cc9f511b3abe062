"""Start a fit from a trained model whose features may be fewer, more or in another order."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from lightning_radfs.ensemble.layout import EnsembleLayout
from lightning_radfs.ensemble.plan import MIN_OVERLAP, cohort_digest
from lightning_radfs.ensemble.protocols import Data
from lightning_radfs.errors import InputError
from lightning_radfs.models.architecture import Architecture
from lightning_radfs.stats.haplotypes.reference import MatchedPanel

MIN_DENSITY = 0.2  # of the variants of the trained windows that a study reaches


def begin(
    data: Data,
    frozen: bool,
    source: Architecture | None = None,
    columns: np.ndarray | None = None,
    swapped: np.ndarray | None = None,
) -> tuple["Transfer | None", MatchedPanel | None, list[str]]:
    """What a fit takes from a trained model: its weights and its panel, if any; and the notes.

    Weights are of no use to a study that holds few of their variants, as an array does. It takes
    only the panel. By default the DataModule finds the `columns` and `swapped` of `Transfer`.
    """
    if source is None:
        return None, None, []
    if source.categories != data.categories:
        raise InputError(
            f"The trained model has {source.categories} genotype classes (0 is continuous) "
            f"and these data have {data.categories}."
        )
    trained, reference = source.layout, source.reference
    notes: list[str] = []
    if columns is None or swapped is None:
        columns, swapped, notes = data.locate(trained.table)
    ends, found = np.array([window.stop for window in trained.windows]), columns[columns >= 0]
    reached = np.diff(ends, prepend=0)[np.unique(np.searchsorted(ends, found, side="right"))]
    enough = len(found) >= MIN_OVERLAP * min(ends[-1], len(columns))
    dense = len(found) >= MIN_DENSITY * reached.sum()
    if reference is not None and len(found) and not (frozen or (enough and dense)):
        opening = "The pretrained model gave its reference panel; the network was trained afresh."
        panel = MatchedPanel(reference, trained.table, columns, swapped)
        return None, panel, [" ".join([opening, *notes])]
    if not enough:
        raise InputError(
            f"Only {len(found)} of these {len(columns)} features can be placed among the trained "
            f"model's {ends[-1]}; check their names, alleles and genome build."
            + " Without --frozen, its panel serves any subset."
            * bool(reference and len(found))
        )
    start = Transfer(source, data, columns, swapped)
    notes = [f"Started from a trained {type(source).__name__}.", *notes, *start.notes]
    place = start.columns, start.swapped
    matched = None if reference is None else MatchedPanel(reference, trained.table, *place)
    return start, matched, [" ".join(notes)]


class Transfer:
    """Which trained weights belong to which features of new data.

    New windows follow the trained ones. A weight that belongs to a feature moves with it; a
    feature that the trained model lacks starts with no effect on the others.

    Args:
        source: The trained model.
        data: The new data.
        columns: For each new feature, its position in the trained model or -1.
        swapped: The new features that count the trained model's other allele.
    """

    def __init__(
        self, source: Architecture, data: Data, columns: np.ndarray, swapped: np.ndarray
    ) -> None:
        self.source, self.exact, trained = source, False, source.layout
        self.notes: list[str] = []
        ends = [window.stop for window in trained.windows]
        if (order := _gathered(columns, ends)) is not None:
            data.reorder(order)
            columns, swapped = columns[order], swapped[order]
            self.notes.append("The variants were put in its order.")
        self.columns, self.swapped, self.people = columns.copy(), swapped, len(data.endpoints)
        self.windows, self.homes = _follow(self.columns, ends, trained.width)
        self.same_people = not trained.origin["blind"] and (
            trained.origin["cohort"] == cohort_digest(data.inputs(torch.device("cpu")))
        )

    @property
    def may_know_controls(self) -> bool:
        """Whether the start may have trained on some of these controls, and not on the cases.

        A reference panel may too: its people often serve as controls.
        """
        return not self.exact

    def adopt(self, layout: EnsembleLayout) -> None:
        """Read the shared features as the trained model did."""
        trained, same = self.source.layout, self.source.layout.origin
        self.exact = same == layout.origin and trained.features == layout.features
        found = np.flatnonzero(self.columns >= 0)
        of_controls = not (self.exact or same["blind"])
        if of_controls and (self.same_people or self._overlaps(layout, found)):
            raise InputError(
                "This model was trained on the controls of this very cohort, or of mostly the same "
                "people, so it cannot score them fairly; resume it with ckpt_path, or train afresh."
            )
        for name in ("flipped", "centre", "scale"):
            mine = getattr(layout, name)
            mine[found] = getattr(trained, name)[self.columns[found]].to(mine)
        layout.flipped[found] ^= torch.from_numpy(self.swapped[found]).to(layout.flipped)
        layout.layers = trained.layers
        layout.origin["blind"] &= same["blind"]

    def _overlaps(self, layout: EnsembleLayout, found: np.ndarray) -> bool:
        """Whether the allele frequencies agree far better than those of other people would."""
        if not layout.categories or len(found) < 10:
            return False
        top = layout.categories - 1
        mine = layout.mean.cpu().numpy()[found] / top
        theirs = self.source.layout.mean.cpu().numpy()[self.columns[found]] / top
        gaps = np.where(self.swapped[found], 1 - mine, mine) - theirs
        # Between independent samples this is 1 or more; with four fifths shared, about a quarter.
        return np.nansum(gaps**2) * top * self.people < 0.25 * np.nansum(mine * (1 - mine))

    def fill(self, network: nn.Module, window: int, learner: int) -> None:
        """Overwrite a new network of a window with the trained weights that apply to it."""
        home, span = self.homes[window], self.windows[window]
        if home < 0:
            return
        # Only the very same fit may keep its learners apart: each knows which people it saw.
        trained = self.source.network(home, learner if self.exact else 0).state_dict()
        width = self.source.layout.width
        wider = self.source.new_network(width + 1).state_dict()
        new = np.flatnonzero(self.columns[span] >= 0)
        old = self.columns[span][new] - self.source.layout.windows[home].start
        for name, tensor in network.state_dict().items():
            if name not in trained or trained[name].ndim != tensor.ndim:
                raise InputError(f"The trained model has another architecture: it lacks {name}.")
            if not _move(trained[name].to(tensor), tensor, wider[name].shape, width, old, new):
                raise InputError(f"The trained model has another architecture: {name} differs.")


def _move(
    trained: torch.Tensor,
    tensor: torch.Tensor,
    wider: torch.Size,
    width: int,
    old: np.ndarray,
    new: np.ndarray,
) -> bool:
    """Copy `trained` into `tensor`, feature by feature along the axes that grow with the width."""
    axes = [axis for axis, size in enumerate(trained.shape) if size != wider[axis]]
    if not axes or (trained.shape == tensor.shape and np.array_equal(old, new) and len(axes) > 1):
        return trained.shape == tensor.shape and tensor.copy_(trained) is not None
    source, target = trained.movedim(axes[0], 0), tensor.movedim(axes[0], 0)
    copies, rest = divmod(len(source), width)
    if rest or len(target) % copies or source.shape[1:] != target.shape[1:]:
        return trained.shape == tensor.shape and tensor.copy_(trained) is not None
    if tensor.ndim > 1:
        tensor.zero_()
    target.unflatten(0, (copies, -1))[:, new] = source.unflatten(0, (copies, -1))[:, old]
    return True


def _gathered(columns: np.ndarray, ends: list[int]) -> np.ndarray | None:
    """An order that brings each trained window's features together, if they are apart."""
    homes = np.searchsorted(ends, columns[columns >= 0], side="right")
    if np.count_nonzero(np.diff(homes)) < max(len(set(homes)), 1):
        return None
    # A feature that the trained model lacks stays behind its neighbour.
    return (
        pd.Series(columns).where(columns >= 0).ffill().fillna(-1).to_numpy().argsort(kind="stable")
    )


def _follow(columns: np.ndarray, ends: list[int], width: int) -> tuple[list[slice], list[int]]:
    """Windows of the new features, and the trained window behind each (-1 for none).

    A window ends where the features move on to another trained window, or at twice the trained
    width.
    """
    homes = np.where(columns >= 0, np.searchsorted(ends, columns, side="right"), -1)
    windows, behind, start, home = [], [], 0, -1
    for index, here in enumerate(homes.tolist()):
        if index - start == 2 * width or (here != home and min(here, home) >= 0):
            windows.append(slice(start, index))
            behind.append(home)
            start, home = index, -1
        home = here if here >= 0 else home
    return [*windows, slice(start, len(columns))], [*behind, home]
