"""How many cohorts give a false discovery, in each of the conditions that tempt one."""

import lightning_radfs as radfs
from benchmarks.selection.nulls import CONDITIONS
from benchmarks.selection.running import cohorts, options, print_row, ranked, select, wanted

# Rows beyond the default settings: a condition, the model's options and those of the run.
VARIANTS = {
    "untrained network": ("strong pattern beside noise", {"warm_start": False}, {"epochs": 0}),
    "no signal, 25 learners": ("no signal", {"learners": 25}, {}),
    "strong pattern, 25 learners": ("strong pattern beside noise", {"learners": 25}, {}),
}


def main() -> None:
    args = options(__doc__, cohorts=200)
    rows = {name: (name, {}, {}) for name in CONDITIONS} | VARIANTS
    print_row("condition", f"cohorts with a false hit, of {args.cohorts}")
    total = 0
    for name in (names := wanted(rows, args)):
        condition, model, settings = rows[name]
        false = 0
        for seed, cohort in cohorts(condition, CONDITIONS[condition], args):
            table = select(cohort, seed, model=radfs.DenoisingSparseAE(**model), **settings)
            false += cohort.judge(ranked(table, cohort))[1]
        print_row(name, false)
        total += false
    print_row("all", f"{total / len(names) / args.cohorts:.1%}")


if __name__ == "__main__":
    main()
