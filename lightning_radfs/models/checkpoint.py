"""What a checkpoint holds, and what it may not."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from lightning_radfs.ensemble.layout import EnsembleLayout
from lightning_radfs.errors import InputError

FORMAT = 2
LAYOUT_KEY = "layout._extra_state"
UNGROUPED = (
    "The networks were resumed on the folds of their checkpoint, which was written before folds "
    "kept families and matched sets together."
)


def stamp(checkpoint: dict[str, Any], model: str, options: Mapping[str, Any]) -> None:
    """Add the format and the class, and take out whatever could name a path or some code."""
    checkpoint["radfs_format"] = FORMAT
    checkpoint["radfs_model"] = model
    checkpoint["hyper_parameters"] = plain_options(options)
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
    upgrade(checkpoint)
    return checkpoint


def restored(kind: Any, checkpoint: dict[str, Any], **options: Any) -> Any:
    """The model of a checkpoint's contents. Its options stay plain values."""
    try:
        model = kind(**(checkpoint["hyper_parameters"] | options))
        model.on_load_checkpoint(checkpoint)
        model.load_state_dict(checkpoint["state_dict"])
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"The checkpoint is damaged, or does not fit {kind.__name__}: {reason}"
        ) from None
    return model.eval()


def upgrade(checkpoint: Any) -> None:
    """Bring a checkpoint to this release's format in place, or refuse it."""
    if not isinstance(checkpoint, dict) or LAYOUT_KEY not in checkpoint.get("state_dict", {}):
        raise InputError("This is not a lightning_radfs checkpoint.")
    if checkpoint.get("radfs_format") not in range(1, FORMAT + 1):
        raise InputError(
            f"This checkpoint has format {checkpoint.get('radfs_format')} and this release reads "
            f"up to {FORMAT}; upgrade lightning_radfs."
        )
    if checkpoint["radfs_format"] == 1:
        _from_format_1(checkpoint)
        checkpoint["radfs_format"] = 2


def _from_format_1(checkpoint: dict[str, Any]) -> None:
    """It had an optimiser for each wave, beside one for a `clock` that counted the steps."""
    checkpoint["state_dict"].pop("clock", None)
    layout = checkpoint["state_dict"][LAYOUT_KEY]
    layout["counts"] = "typical_count" in layout["features"]
    if job := checkpoint.get("radfs_job"):
        waves, loop = job.pop("optimizers"), checkpoint["loops"]["fit_loop"]
        job["ungrouped"] = True  # Its folds could part a family.
        job["moments"] = {wave: saved["state"] for wave, saved in waves.items()}
        checkpoint["optimizer_states"] = [waves[0] | {"state": {}}]
        progress = loop["epoch_loop.automatic_optimization.optim_progress"]
        progress["optimizer"]["step"] = loop["epoch_loop.manual_optimization.optim_step_progress"]


def check_resumable(
    checkpoint: dict[str, Any], model: str, options: Mapping[str, Any], layout: EnsembleLayout
) -> None:
    """Refuse to resume with another model, options, cohort or seed."""
    if checkpoint["radfs_model"] != model:
        raise InputError(f"The checkpoint holds a {checkpoint['radfs_model']}, not a {model}.")
    saved = checkpoint["hyper_parameters"]
    for name, value in plain_options(options).items():
        if name != "seed" and saved.get(name, value) != value:
            raise InputError(
                f"The checkpoint was trained with {name}={saved[name]}, not {value}; "
                "resume with the options of that run."
            )
    if checkpoint["state_dict"][LAYOUT_KEY] != layout.get_extra_state():
        raise InputError(
            "The checkpoint was trained on other people, families, variants or endpoints, or with "
            "another seed or selection method; resume with the options of that run."
        )
    if "radfs_job" not in checkpoint:
        raise InputError("The checkpoint holds only weights, so its training cannot be resumed.")


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The hyper-parameters as plain values, which load without running any code."""
    options = {name: value for name, value in options.items() if not name.startswith("_")}
    return json.loads(json.dumps(options, default=_plain))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(
        f"A model's options must be numbers, text or lists of them, not {type(value).__name__}."
    )
