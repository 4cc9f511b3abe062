"""Pretrained models. Listing them imports neither torch nor Lightning."""

from pathlib import Path
from typing import TYPE_CHECKING

from lightning_radfs.pretrained.catalogue import card, entries, locate

if TYPE_CHECKING:
    from lightning_radfs.models.base import Autoencoder

__all__ = ["available", "card", "load", "locate"]


def available() -> list[str]:
    """The names of the shipped models."""
    return list(entries())


def load(source: str | Path, sha256: str | None = None) -> "Autoencoder":
    """A trained model, in eval mode. Nothing that the checkpoint names is imported or run.

    Args:
        source: A zoo name, a checkpoint, a folder that holds `model.ckpt`, or a URL.
        sha256: The checkpoint's SHA-256. A URL needs one, here or as `URL#sha256=...`.
    """
    from lightning_radfs.pretrained.loading import load_model

    return load_model(source, sha256)
