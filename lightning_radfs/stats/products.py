"""How torch multiplies float32 matrices: at full precision, and by its faster CPU library."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

CPU = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
CUDA = torch.backends.cuda.matmul


@contextmanager
def full_precision() -> Iterator[None]:
    """Suspend `torch.set_float32_matmul_precision`, which Lightning urges on users of a GPU."""
    with _precision(CPU, "ieee"), _precision(CUDA, "ieee"):
        yield


@contextmanager
def fast_products() -> Iterator[None]:
    """Send products to oneDNN for a while, where that loses no precision.

    On AMD processors MKL leaves AVX-512 unused, and oneDNN is twice as fast. It compiles a kernel
    for each shape, so use this only round products whose shapes repeat. torch's one way to oneDNN
    is to permit bfloat16, which only a processor with matrix units takes up.
    """
    with _precision(CPU, "bf16" if _keeps_float32() else CPU.fp32_precision):
        yield


@contextmanager
def _precision(backend: Any, least: str) -> Iterator[None]:
    before, backend.fp32_precision = backend.fp32_precision, least
    try:
        yield
    finally:
        backend.fp32_precision = before


@cache
def _keeps_float32() -> bool:
    # Older versions of torch cannot tell.
    features = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    if not features.get("avx512_bf16") or features.get("amx_bf16"):
        return False
    values = torch.full((2, 256, 256), 1 + 2**-20, device="cpu", dtype=torch.float32)
    identity = torch.eye(256).to(values).repeat(2, 1, 1)
    with _precision(CPU, "bf16"), torch.autocast("cpu", enabled=False):
        return torch.equal(values @ identity, values)
