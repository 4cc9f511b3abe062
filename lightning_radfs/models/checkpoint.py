"""What a checkpoint holds, and what it may not."""

import json
import zipfile
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

import torch

from lightning_radfs.errors import InputError

if TYPE_CHECKING:
    from lightning_radfs.models.base import Autoencoder

FORMAT = 1
LAYOUT_KEY = "layout._extra_state"


def stamp(model: "Autoencoder", checkpoint: dict[str, Any]) -> None:
    """Add the format and the class, and take out whatever could name a path or some code."""
    checkpoint["radfs_format"] = FORMAT
    checkpoint["radfs_model"] = type(model).__name__
    checkpoint["hyper_parameters"] = _options(model)
    checkpoint.pop("datamodule_hyper_parameters", None)
    states = checkpoint.get("callbacks", {})
    for name in [name for name, state in states.items() if "dirpath" in state]:
        del states[name]


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A local checkpoint's plain contents, or one line on why there are none."""
    if not Path(path).is_file():
        raise InputError(f"There is no checkpoint file {path}.")
    try:
        # torch does not check the archive's checksums, and would load damaged weights.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, "cpu", weights_only=True, mmap=True)
    except (zipfile.BadZipFile, UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is damaged, or is not a lightning_radfs checkpoint.") from error
    check_format(checkpoint)
    return checkpoint


def check_format(checkpoint: object) -> None:
    """Refuse a file that this release cannot read."""
    if not isinstance(checkpoint, dict) or LAYOUT_KEY not in checkpoint.get("state_dict", {}):
        raise InputError("This is not a lightning_radfs checkpoint.")
    if checkpoint.get("radfs_format") not in range(1, FORMAT + 1):
        raise InputError(
            f"This checkpoint has format {checkpoint.get('radfs_format')} and this release reads "
            f"up to {FORMAT}; upgrade lightning_radfs."
        )


def check_resumable(model: "Autoencoder", checkpoint: dict[str, Any]) -> None:
    """Refuse to resume with another model, options, cohort or seed."""
    if checkpoint["radfs_model"] != type(model).__name__:
        raise InputError(
            f"The checkpoint holds a {checkpoint['radfs_model']}, not a {type(model).__name__}."
        )
    saved = checkpoint["hyper_parameters"]
    for name, value in _options(model).items():
        if name != "seed" and saved.get(name, value) != value:
            raise InputError(
                f"The checkpoint was trained with {name}={saved[name]}, not {value}; "
                "resume with the options of that run."
            )
    if checkpoint["state_dict"][LAYOUT_KEY] != model.layout.get_extra_state():
        raise InputError(
            "The checkpoint was trained on other people, variants or endpoints, or with another "
            "seed or selection method; resume with the options of that run."
        )
    if "radfs_job" not in checkpoint:
        raise InputError("The checkpoint holds only weights, so its training cannot be resumed.")


def _options(model: "Autoencoder") -> dict[str, Any]:
    """The hyper-parameters as plain values, which load without running any code."""
    options = {name: value for name, value in model.hparams.items() if not name.startswith("_")}
    return json.loads(json.dumps(options, default=_plain))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(
        f"A model's options must be numbers, text or lists of them, not {type(value).__name__}."
    )


def check_options(model: "Autoencoder") -> None:
    """Refuse, before training, options that a checkpoint could not hold."""
    _options(model)
