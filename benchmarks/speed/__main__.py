"""Time every feature through Python and through the command, beside its peer, in one run."""

import pkgutil
import time
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.harness import Job

ROUNDS, ENOUGH_SECONDS = 5, 12


def seconds(*jobs: Job | None) -> list[float | None]:
    """Each job's best time. They take turns, so that a slow spell of the machine hits them all."""
    times: list[list[float]] = [[] for _ in jobs]
    while max(map(len, times)) < ROUNDS and max(map(sum, times)) < ENOUGH_SECONDS:
        for job, taken in zip(jobs, times, strict=True):
            if job:
                start = time.perf_counter()
                job()
                taken.append(time.perf_counter() - start)
    return [min(taken, default=None) for taken in times]


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    areas = [module.name for module in modules if module.name not in ("__main__", "harness")]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--areas", nargs="+", choices=areas, default=areas)
    parser.add_argument("--rows", nargs="+", help="only the rows whose names hold one of these")
    args = parser.parse_args()
    print("| feature | size | Python, s | command, s | peer | peer, s | peer ÷ ours |")
    print("| --- | --- | ---: | ---: | --- | ---: | ---: |")
    for area in args.areas:
        module = import_module(f"benchmarks.speed.{area}")
        for scale in args.scales:
            with TemporaryDirectory() as scratch:
                for case in module.cases(scale, args.data, Path(scratch)):
                    if args.rows and not any(part in case.name for part in args.rows):
                        continue
                    python, command, peer = seconds(case.python, case.command, case.peer)
                    ratio = peer and peer / (python or command)
                    shown = [
                        "" if n is None else f"{n:.3g}" for n in (python, command, peer, ratio)
                    ]
                    cells = [case.name, case.size, *shown[:2], case.peer_name, *shown[2:]]
                    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
