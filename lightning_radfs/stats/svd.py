"""The singular value decomposition of a matrix with one short side."""

import torch
from torch import Tensor


def thin_svd(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Orthonormal `left` and orthogonal `right` with `rows = left @ right`, largest first.

    It goes through the smaller Gram matrix, so time is linear in the longer side.

    >>> thin_svd(torch.tensor([[0.0, 2, 0], [3, 0, 0]]))[1].abs()
    tensor([[3., 0., 0.],
            [0., 2., 0.]])
    """
    wide = len(rows) <= rows.shape[1]
    size, vectors = torch.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    vectors = vectors.flip(1)[:, : int((size > 1e-6 * size[-1]).sum())]
    if wide:
        return vectors, vectors.T @ rows
    left = rows @ vectors
    length = left.norm(dim=0)
    return left / length, (vectors * length).T
