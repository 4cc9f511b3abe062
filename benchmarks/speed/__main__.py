"""Time every feature through Python and through the command, beside its peer, in one run."""

import pkgutil
import time
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.harness import Job

REPEATED_BELOW = 10


def seconds(job: Job | None) -> float | None:
    """One run of a slow job; the better of two for a quick one, whose first pays for imports."""
    times: list[float] = []
    while job and len(times) < 2 and sum(times) < REPEATED_BELOW:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times, default=None)


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    areas = [module.name for module in modules if module.name not in ("__main__", "harness")]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--areas", nargs="+", choices=areas, default=areas)
    args = parser.parse_args()
    print("| feature | size | Python, s | command, s | peer | peer, s | peer ÷ ours |")
    print("| --- | --- | ---: | ---: | --- | ---: | ---: |")
    for area in args.areas:
        module = import_module(f"benchmarks.speed.{area}")
        for scale in args.scales:
            with TemporaryDirectory() as scratch:
                for case in module.cases(scale, args.data, Path(scratch)):
                    python, command, peer = map(seconds, (case.python, case.command, case.peer))
                    ratio = peer and peer / (python or command)
                    shown = [
                        "" if n is None else f"{n:.3g}" for n in (python, command, peer, ratio)
                    ]
                    cells = [case.name, case.size, *shown[:2], case.peer_name, *shown[2:]]
                    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
