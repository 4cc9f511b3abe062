"""How many cohorts give a false discovery, in each of the conditions that tempt one."""

from math import ceil

import numpy as np

from benchmarks.selection import (
    designs,
    families,
    haplotypes,
    kinds,
    miscalls,
    mixtures,
    nulls,
    panels,
    rare,
)
from benchmarks.selection.running import cohorts, hits, options, print_row, wanted

CONDITIONS = nulls.CONDITIONS | designs.CONDITIONS | families.CONDITIONS | miscalls.CONDITIONS
CONDITIONS |= kinds.CONDITIONS | rare.CONDITIONS | haplotypes.CONDITIONS | panels.CONDITIONS
CONDITIONS |= mixtures.CONDITIONS
# Slow rows get this share of the cohorts.
FEWER = {"2,000 variants": 0.5, "100,000 variants": 0.1}


def main() -> None:
    args = options(__doc__, cohorts=100)
    print_row("condition", "cohorts", "with a false hit", "causes found")
    total = np.zeros(2, int)
    for name in wanted(CONDITIONS, args):
        count = ceil(args.cohorts * next((FEWER[part] for part in FEWER if part in name), 1))
        drawn = cohorts(name, CONDITIONS[name], args, count)
        found, false = np.array([cohort.judge(hits(cohort)) for _, cohort in drawn]).T
        print_row(name, count, int(false.sum()), "" if np.isnan(found[0]) else found.mean())
        total += count, int(false.sum())
    print_row("all", *total, "")


if __name__ == "__main__":
    main()
