"""Starting a run from a trained model."""

import json
from pathlib import Path

from lightning_radfs import zoo
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.options import described


def starting_model(
    pretrained: Autoencoder | str | Path | None, frozen: bool, sha256: str | None = None
) -> Autoencoder | None:
    """The model that a run's `pretrained` option names, if it names one."""
    if pretrained is None and (frozen or sha256):
        raise InputError("frozen and sha256 need a pretrained model.")
    return zoo.load(pretrained, sha256) if isinstance(pretrained, str | Path) else pretrained


def as_option(model: Autoencoder) -> str:
    """A model's class and options as a value of `--model`, which later options override."""
    return json.dumps(described(model, dict(model.hparams)))
