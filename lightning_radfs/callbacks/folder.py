"""Write a run's folder, and the checkpoints from which a killed run resumes."""

import os
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer

from lightning_radfs.callbacks.optional import optional
from lightning_radfs.io.tsv import write_table
from lightning_radfs.options import with_conclusions
from lightning_radfs.report import folder
from lightning_radfs.report.summary_statistics import write_summary_statistics
from lightning_radfs.risk.score_file import write_scores

RESUME_FILE = "last.ckpt"


class RunFolder(Callback):
    """Put this after the stages whose results it should write.

    Args:
        out: The folder. Results already in it move to `previous_1`, `previous_2` and so on.
        config: The text of `config.yaml`.
        checkpoint_seconds: Save `last.ckpt` after an epoch once this long has passed since the
            last save. The finished run removes it.
    """

    def __init__(self, out: str | Path, config: str = "", checkpoint_seconds: float = 30) -> None:
        self.out, self.config, self.checkpoint_seconds = Path(out), config, checkpoint_seconds
        self.previous: Path | None = None
        self._saved = time.monotonic()
        self._lists: dict[str, str] = {}
        folder.check_folder(self.out)

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        data = getattr(trainer, "datamodule", None)
        self.config, lists = with_conclusions(self.config, data, self.out)
        self._lists |= lists
        # Find out now, not after training, if the folder cannot be written.
        with self._staging(trainer):
            self._saved = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self._saved >= self.checkpoint_seconds):
            with self._staging(trainer) as staged:
                trainer.save_checkpoint(staged / RESUME_FILE, weights_only=False)
                if trainer.is_global_zero:
                    (staged / RESUME_FILE).replace(self.out / RESUME_FILE)
            self._saved = time.monotonic()

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.finish()
        with self._staging(trainer) as staged:
            trainer.save_checkpoint(staged / "model.ckpt", weights_only=False)
            if selection := pl_module.results.selection:
                path = staged / "selection.tsv" if trainer.is_global_zero else Path(os.devnull)
                write_table(selection.table, path, pl_module.spread)
            if trainer.is_global_zero:
                self._write(pl_module.results, staged)

    def _write(self, results: Any, staged: Path) -> None:
        (staged / "config.yaml").write_bytes((folder.CONFIG_HEADER + self.config).encode())
        for name, text in self._lists.items():
            (staged / name).write_bytes(text.encode())
        folder.write_tables(results, staged)
        if results.selection:
            with optional("writing the summary statistics", results), folder.whole(staged) as part:
                write_summary_statistics(results, results.selection, part / "summary_statistics")
        if results.risk:
            with optional("writing the risk score", results), folder.whole(staged) as part:
                write_scores(results.risk, part)
        with optional("the report", results), folder.whole(staged) as part:
            from lightning_radfs.report.page import write_report

            write_report(results, part)
        self.previous = folder.publish(staged, self.out)
        (self.out / RESUME_FILE).unlink(missing_ok=True)

    def _staging(self, trainer: Trainer) -> Any:
        """All ranks take part in a checkpoint, but only the first writes anything."""
        return folder.staging(self.out) if trainer.is_global_zero else nullcontext(self.out)
