"""The share of causal loci found in patterns and epistasis, beside PLINK."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.selection import peers
from benchmarks.selection.cohorts import MORE, NINE
from benchmarks.selection.running import cohorts, hits, options, print_row, wanted
from lightning_radfs.selection.evidence import DEFAULT
from lightning_radfs.selection.rule import Rule


def main() -> None:
    args = options(__doc__, cohorts=30)
    rule = Rule(evidence=tuple(kind for kind in DEFAULT if kind.name != args.without))
    print_row("scenario", "radfs", "Firth", "BOOST")
    rows = {}
    for name in wanted(NINE | MORE, args) if args.rows else NINE:
        judged = []
        for _, cohort in cohorts(name, (NINE | MORE)[name], args, args.cohorts):
            with TemporaryDirectory() as scratch:
                theirs = [peer(cohort, Path(scratch)) for peer in (peers.firth, peers.boost)]
            judged.append([cohort.judge(found) for found in (hits(cohort, rule), *theirs)])
        rows[name] = judged
        print_row(name, *np.mean(judged, 0)[:, 0])
    print_row("mean", *np.mean(list(rows.values()), (0, 1))[:, 0])
    false = np.sum(list(rows.values()), (0, 1))[:, 1].astype(int)
    print_row(f"cohorts with a false hit, of {len(rows) * args.cohorts}", *false)


if __name__ == "__main__":
    main()
