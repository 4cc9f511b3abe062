"""What a speed module gives the runner.

Each module defines `cases(scale, data, scratch)`, a generator of `Case`. `scale` is 1 for the
usual size and 10 for ten times that, `data` is the folder of public data and `scratch` an empty
folder. Set-up goes before the `yield`, or in a cached function, and is not timed.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

Job = Callable[[], object]


@dataclass(frozen=True)
class Case:
    """One feature at one size: through Python, through the command, and by its fastest peer."""

    name: str
    size: str
    python: Job | None = None
    command: Job | None = None
    peer: Job | None = None
    peer_name: str = ""


def run(*words: object) -> None:
    """Run a program quietly, and show its output if it fails."""
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words[0]} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")


def radfs(*words: object) -> None:
    """Run the `radfs` command in a new process."""
    run(sys.executable, "-m", "lightning_radfs", *words)
