"""How many cohorts give a false discovery, in each of the conditions that tempt one."""

from math import ceil

import numpy as np

import lightning_radfs as radfs
from benchmarks.selection.nulls import CONDITIONS
from benchmarks.selection.running import cohorts, options, print_row, ranked, select, wanted

# Rows beyond the default settings: a condition, the model's options and those of the run.
VARIANTS = {
    "untrained network": ("strong pattern beside noise", {"warm_start": False}, {"epochs": 0}),
    "no signal, 25 learners": ("no signal", {"learners": 25}, {}),
    "strong pattern, 25 learners": ("strong pattern beside noise", {"learners": 25}, {}),
}
# Slow rows get this share of the cohorts.
FEWER = {"25 learners": 0.5, "1,000 variants": 0.3, "2,000 variants": 0.3, "100,000 variants": 0.1}


def main() -> None:
    args = options(__doc__, cohorts=200)
    rows = {name: (name, {}, {}) for name in CONDITIONS} | VARIANTS
    print_row("condition", "cohorts", "with a false hit")
    total = np.zeros(2, int)
    for name in wanted(rows, args):
        condition, model, settings = rows[name]
        count = ceil(args.cohorts * next((FEWER[part] for part in FEWER if part in name), 1))
        false = 0
        for seed, cohort in cohorts(condition, CONDITIONS[condition], args, count):
            table = select(cohort, seed, model=radfs.DenoisingSparseAE(**model), **settings)
            false += cohort.judge(ranked(table, cohort))[1]
        print_row(name, count, false)
        total += count, false
    print_row("all", *total)


if __name__ == "__main__":
    main()
