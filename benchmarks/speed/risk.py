"""Fitting a risk score, and applying a saved one to a cohort's files."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.risk_cohorts import cohort
from benchmarks.speed.harness import Case, radfs, run
from lightning_radfs import InteractionScore
from lightning_radfs.data.study import load_study
from lightning_radfs.risk.new_cohort import apply_scores
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.risk.score_file import load_scores, save_scores
from lightning_radfs.risk.scores import fit_score


def cases(scale, data, scratch):
    calls, case, _ = cohort("genotype rules", 0, 1000 * scale)
    yield Case(
        "risk score, fit",
        f"{len(case):,} × {calls.shape[1]}",
        python=lambda: InteractionScore().fit(calls, case),
        peer=lambda: HistGradientBoostingClassifier().fit(calls, case),
        peer_name="gradient boosting",
    )

    people, variants, stem = 2000, 10_000 * scale, scratch / "cohort"
    run("plink2", "--dummy", people, variants, "acgt", "--seed", 0, "--make-bed", "--out", stem)
    bed, saved, out = f"{stem}.bed", scratch / "risk_score.json", scratch / "scores.tsv"
    study = load_study(bed, pd.Series(np.arange(people) % 2, [f"per{i}" for i in range(people)]))
    names = list(study.cohort.variants.variant[:: variants // 100])
    score = fit_score(study, "phenotype", names, Recipe("additive"))
    save_scores([score], saved)
    weights = score.variants[["variant", "effect_allele"]].assign(w=score.model.allele_weights)
    weights.to_csv(scratch / "weights.txt", sep="\t", header=False, index=False)

    def command():
        out.unlink(missing_ok=True)
        radfs("score", saved, "--genotypes", bed, "--out", out)

    yield Case(
        "risk score, apply",
        f"{len(names)} variants of {people:,} × {variants:,}",
        python=lambda: apply_scores(load_scores(saved), bed),
        command=command,
        peer=lambda: run(
            "plink2", "--bfile", stem, "--score", scratch / "weights.txt", "--out", stem
        ),
        peer_name="plink2 --score",
    )
