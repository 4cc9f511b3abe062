"""The `radfs` command. It imports only the subcommand that it runs."""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from lightning_radfs import __version__
from lightning_radfs.errors import InputError

COMMANDS = {
    "fit": "train the ensemble, then select variants or rank features",
    "check": "read a study and show its quality control, without training",
    "score": "apply a saved risk score to a new cohort",
    "replicate": "test a run's hits and risk scores in another cohort",
    "zoo": "list, describe or retrain the pretrained models",
    "pretrain": "learn to impute and denoise from a reference panel",
    "predict": "impute, denoise and score new samples with a trained model",
    "simulate": "write a simulated cohort with a known answer",
}
OUT_OF_MEMORY = (
    "Out of memory. Use a machine or GPU with more, or read fewer variants with "
    "--data.reading.variants or --data.reading.region."
)


def main(argv: list[str] | None = None) -> None:
    """Run a subcommand, and report a user's mistake in one line."""
    command, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command == "--version":
        print(f"radfs {__version__}")
    elif command in ("-h", "--help"):
        print("usage: radfs COMMAND [options]\n\ncommands:")
        print(*(f"  {name:11}{job}" for name, job in COMMANDS.items()), sep="\n")
        print("\nTry: radfs fit --config configs/demo.yaml\nMore: radfs COMMAND --help")
    elif command not in COMMANDS:
        _fail(f"There is no command {command!r}; use one of {', '.join(COMMANDS)}.", 2)
    else:
        try:
            _load(command).main(rest)
        except InputError as error:
            _fail(str(error), 2)
        except OSError as error:
            _fail(str(error), 1)
        except (MemoryError, RuntimeError) as error:
            # torch reports it as a RuntimeError, in these words for a GPU and for the CPU.
            words = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
            if not isinstance(error, MemoryError) and not any(w in str(error) for w in words):
                raise
            _fail(OUT_OF_MEMORY, 1)
        except KeyboardInterrupt:
            _fail("Interrupted.", 130)


def _load(command: str) -> ModuleType:
    """Import a subcommand. Collecting garbage among torch's modules would add over a second."""
    gc.disable()
    try:
        return import_module(f"lightning_radfs.cli.{command}")
    finally:
        gc.freeze()
        gc.enable()


def _fail(message: str, status: int) -> NoReturn:
    print(f"radfs: error: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(status)
