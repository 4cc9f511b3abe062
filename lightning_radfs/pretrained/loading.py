"""A model from its checkpoint, and a run's start from it."""

import json
from pathlib import Path
from typing import Any

from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.checkpoint import read_checkpoint, restored
from lightning_radfs.models.denoising import DenoisingSparseAE
from lightning_radfs.models.vae import VAE
from lightning_radfs.options import described
from lightning_radfs.pretrained.catalogue import locate


def load_model(source: str | Path, sha256: str | None = None) -> Autoencoder:
    """The class is one that is already imported, never one that the file asks for."""
    path = locate(source, sha256)
    checkpoint = read_checkpoint(path)
    name = checkpoint.get("radfs_model")
    known: list[Any] = [DenoisingSparseAE, VAE, *reversed(_subclasses(Autoencoder))]
    model_class = next((kind for kind in known if kind.__name__ == name), None)
    if model_class is None:
        raise InputError(
            f"{path} holds a {name!r}, which is not imported. If you trust that class, import "
            "it first, or name it with --model."
        )
    model = restored(model_class, checkpoint)
    model.source = str(source) + (f"#sha256={sha256}" if "://" in str(source) and sha256 else "")
    return model


def _subclasses(parent: Any) -> list[Any]:
    return [kind for child in parent.__subclasses__() for kind in (child, *_subclasses(child))]


def starting_model(
    pretrained: Autoencoder | str | Path | None, frozen: bool, sha256: str | None = None
) -> Autoencoder | None:
    """The model that a run's `pretrained` option names, if it names one."""
    if pretrained is None and (frozen or sha256):
        raise InputError("frozen and sha256 need a pretrained model.")
    return load_model(pretrained, sha256) if isinstance(pretrained, str | Path) else pretrained


def as_option(model: Autoencoder) -> str:
    """A model's class and options as a value of `--model`, which later options override."""
    return json.dumps(described(model, dict(model.hparams)))
