"""What a run says while it works."""

import sys
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from lightning_radfs.callbacks.folder import RunFolder
from lightning_radfs.report.summary import summarise


class Progress(ProgressBar):
    """One bar for the whole of training, on standard error. A log file gets a line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self.shown = True
        self.bar: tqdm | None = None

    def enable(self) -> None:
        self.shown = True

    def disable(self) -> None:
        self.shown = False

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        rounds, epochs = int(trainer.num_training_batches), trainer.max_epochs or 0
        self.bar = tqdm(
            desc=f"Training {pl_module.layout.members:,} networks",
            total=rounds * epochs if epochs > 0 else None,
            initial=rounds * trainer.current_epoch,
            unit="wave",
            mininterval=0.2 if sys.stderr.isatty() else 30,
            disable=not self.shown,
        )

    def on_train_batch_end(self, *args: Any, **kwargs: Any) -> None:
        if self.bar is not None:
            self.bar.update()

    def on_train_end(self, *args: Any) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        self.on_train_end()


class Narrator(Callback):
    """Print how the input was read, then the answer. Put it last."""

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.is_global_zero and pl_module.results.notes:
            print(*pl_module.results.notes, sep="\n", flush=True)

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not trainer.is_global_zero:
            return
        print(f"\n{summarise(pl_module.results)}")
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, RunFolder):
                print(f"\nResults are in {callback.out}; open {callback.out / 'report.html'}.")
                if callback.previous:
                    print(f"The results that were there are now in {callback.previous}.")
