"""Steps whose failure must not cost a run its finished selection."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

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


def shared(pl_module: Any, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Share work among the ranks. A failure in one is raised in all, so that none waits."""

    def attempt(item: Any) -> Any:
        try:
            return work(item)
        except Exception as error:
            return (
                RuntimeError(f"{type(error).__name__}: {error}")
                if pl_module.spread.size > 1
                else error
            )

    outcomes = pl_module.spread(attempt, items)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes
