"""Steps whose failure must not cost a run its finished selection."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from lightning_radfs.results.run import Results


@contextmanager
def optional(step: str, results: Results) -> Iterator[None]:
    """Turn a failure into a warning and a note. The note omits the cause, which may hold an ID."""
    try:
        yield
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        logging.getLogger(__name__).warning(
            "radfs: warning: %s failed, but the other results are whole (%s).", step, cause
        )
        results.notes.append(f"Left out because it failed: {step}.")
