"""Float32 matrix products by the faster of the two libraries that torch has for a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch


@contextmanager
def fast_products() -> Iterator[None]:
    """Send products to oneDNN for a while, where that loses no precision.

    On AMD processors MKL leaves AVX-512 unused, and oneDNN is twice as fast. It compiles a kernel
    for each shape, so use this only round products whose shapes repeat.
    """
    with _permitting_bfloat16(_keeps_float32()):
        yield


@contextmanager
def _permitting_bfloat16(permitted: bool) -> Iterator[None]:
    """torch's one way to oneDNN. Only a processor with matrix units takes up the permission."""
    setting = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = setting.fp32_precision
    setting.fp32_precision = "bf16" if permitted else before
    try:
        yield
    finally:
        setting.fp32_precision = before


@cache
def _keeps_float32() -> bool:
    features = torch.cpu.get_capabilities()
    if not features.get("avx512_bf16") or features.get("amx_bf16"):
        return False
    values = torch.full((2, 256, 256), 1 + 2**-20, device="cpu", dtype=torch.float32)
    identity = torch.eye(256).to(values).repeat(2, 1, 1)
    with _permitting_bfloat16(True), torch.autocast("cpu", enabled=False):
        return torch.equal(values @ identity, values)
