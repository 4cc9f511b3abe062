"""`radfs fit`: a LightningCLI whose stages have flags of their own."""

import sys
from argparse import ArgumentError
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jsonargparse import ActionYesNo
from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

import lightning_radfs as radfs
from lightning_radfs.api.run import STAGES, assemble, fit, staged
from lightning_radfs.callbacks.folder import RunFolder
from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.callbacks.trainer import hushed, trainer_defaults
from lightning_radfs.cli.fit_config import cause_of, with_shipped_configs
from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.options import CONFIG_VERSION
from lightning_radfs.pretrained.loading import as_option, starting_model

DESCRIPTION = """Train the ensemble, then select variants or rank features. For example: radfs fit
--data.genotypes cohort.vcf.gz --data.phenotypes toxicity.csv --data.endpoints '[fibrosis,oedema]'
--data.covariates '[dose,centre]' --out results. For the options of the data and the model, run
radfs fit --data.help GenotypeDataModule or radfs fit --model.help DenoisingSparseAE."""


class FitCLI(LightningCLI):
    """Parses the options and builds the model, the data and the Trainer."""

    def __init__(self, argv: list[str]) -> None:
        super().__init__(
            Autoencoder,
            FeatureDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            trainer_defaults=trainer_defaults(),
            seed_everything_default=0,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={"prog": "radfs fit", "description": DESCRIPTION, "exit_on_error": False},
            args=argv,
            run=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        # Once imported, the shipped classes can be named without their package.
        for name in ("DenoisingSparseAE", "VAE", "GenotypeDataModule", "ExpressionDataModule"):
            getattr(radfs, name)
        for key, stage in STAGES.items():
            parser.add_lightning_class_args(stage, key)
        parser.set_defaults({"eps.enabled": False})
        add = parser.add_argument
        add("--stages", type=list[Stage], default=[], help="Stages of your own, run last.")
        add("--out", type=str, default="radfs_results", help="The folder for the run's files.")
        add("--ckpt_path", type=str | None, default=None, help="A checkpoint to resume from.")
        add("--pretrained", type=str | None, default=None, help="A zoo name, checkpoint or URL.")
        add("--sha256", type=str | None, default=None, help="Its hash, which a URL needs.")
        add(
            "--frozen",
            action=ActionYesNo,
            nargs="?",
            default=False,
            help="Do not train it further.",
        )
        add("--checkpoint_seconds", type=float, default=30.0, help="How often to save last.ckpt.")
        add("--config_version", type=int, default=CONFIG_VERSION, help="The config's format.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        args = with_shipped_configs(args)
        # As parser defaults, these classes would pass their default options on to any other class.
        classes = ["--model=DenoisingSparseAE", "--data=GenotypeDataModule"]
        self.config = parser.parse_args(
            classes + [a for a in args if not a.startswith("--print_config")]
        )
        self.start = starting_model(self.config.pretrained, self.config.frozen, self.config.sha256)
        if self.start is not None:
            args = ["--model", as_option(self.start), *args]
        if self.start is not None or any(a.startswith("--print_config") for a in args):
            self.config = parser.parse_args(classes + args)
        if self.config.config_version > CONFIG_VERSION:
            raise InputError("This config was written by a later release; upgrade lightning_radfs.")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        if self.start is not None:
            self.model.start_from(self.start, self.config.frozen)
        saved = self.config.clone()
        saved.ckpt_path = None
        text = self.parser.dump(saved, skip_none=False)
        folder = RunFolder(self.config.out, text, self.config.checkpoint_seconds)
        options, own = staged(dict(vars(self.config_init.trainer)), self.config_init.stages)
        stages = _in_order([self.config_init[key] for key in STAGES], own)
        return assemble(options, stages, folder, quiet=False)


def _in_order(shipped: list[Stage], own: list[Any]) -> list[Stage]:
    """The user's stages run last, but for shipped ones that require what one of them provides."""
    stages = [*shipped, *own]
    for stage in shipped:
        if givers := [each for each in own if each.enabled and each.provides in stage.requires]:
            stages.remove(stage)
            stages.insert(stages.index(givers[-1]) + 1, stage)
    return stages


def main(argv: list[str]) -> None:
    """Run `radfs fit` with these options."""
    # As under `python -m`, `--model my_package.MyAutoencoder` may lie in the current folder.
    sys.path.append(str(Path.cwd()))
    with hushed():
        with _as_input_error(ArgumentError, TypeError, ValueError, MisconfigurationException):
            cli = FitCLI(argv)
        try:
            with _as_input_error(MisconfigurationException):
                fit(cli.trainer, cli.model, cli.datamodule, cli.config.ckpt_path)
        except SIGTERMException as error:
            # Left alone, it would end the process with status 0, as if there were results.
            raise InterruptedError("Stopped by SIGTERM before the results were written.") from error
        except SystemExit as error:
            raise KeyboardInterrupt from error  # Lightning's way of passing on Ctrl-C
        except RuntimeError as error:
            if cli.trainer.world_size > 1 and any(w in str(error) for w in ("gloo", "NCCL")):
                raise ConnectionError(f"Lost contact with another process: {error}") from error
            raise


@contextmanager
def _as_input_error(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise InputError(cause_of(error)) from error
