"""The page and its figures, from made-up results of a chosen size."""

import numpy as np
import pandas as pd

from benchmarks.speed.harness import Case
from lightning_radfs.report.page import write_report
from lightning_radfs.results.run import Results
from lightning_radfs.results.selection import Selection


def made_up_results(variants, endpoints, hits=10, people=600):
    """Results with every part of a selection, and the first `hits` of each endpoint selected."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"person-{i:04}" for i in range(people)])
    status = pd.DataFrame(rng.random((people, len(endpoints))) < 0.1, ids, endpoints).astype(float)
    names = [*endpoints, "any"] if len(endpoints) > 1 else list(endpoints)
    index = np.arange(variants)
    genome = pd.DataFrame(
        {
            "variant": [f"rs{i + 1}" for i in index],
            "chrom": (1 + index * 22 // variants).astype(str),
            "pos": 1000 * (index + 1),
        }
    )
    parts = []
    for name in names:
        rows = genome.sample(frac=1, random_state=rng).assign(endpoint=name, selected=index < hits)
        p = np.sort(rng.random(variants)) * np.where(rows.selected, 1e-6, 1)
        odds = np.exp(rng.normal(0, 0.2 + rows.selected))
        rows = rows.assign(p_single=p, p_adjusted=np.minimum(p * variants, 1), odds_ratio=odds)
        parts.append(rows.assign(ci_low=odds / 1.5, ci_high=odds * 1.5, lead=rows.variant))
    table = pd.concat(parts, ignore_index=True).assign(
        evidence="single",
        effect_allele="A",
        other_allele="G",
        frequency_cases=0.3,
        frequency_controls=0.2,
        specificity="own",
        stability=0.9,
        test="single",
        neg_log10_p=lambda rows: -np.log10(rows.p_single),
        neg_log10_p_test=lambda rows: rows.neg_log10_p,
        genotypes_cases="30;24;6",
        genotypes_controls="345;173;22",
        imputation_r2=0.93,
    )
    loci = table.assign(start=table.pos, end=table.pos, name=table.variant)[table.selected]
    top = table.loc[table.selected, ["endpoint", "variant"]].groupby("endpoint").head(3)
    tested = {"p_adjusted": 1e-4, "p_interaction_adjusted": 0.01, "interaction": True}
    pairs = top.assign(kind="pair", partners="rs1", **tested)
    errors = pd.DataFrame({"case": np.arange(people) < 60, "error": rng.exponential(size=people)})
    limits = pd.DataFrame({"frequency": [0.05, 0.2, 0.4], "odds_ratio": [4.1, 2.7, 2.4]})
    limits = pd.DataFrame({"endpoint": names}).merge(limits, "cross")
    selection = Selection(
        table,
        pairs,
        top.merge(errors, "cross"),
        limits,
        "calibrated",
        "fwer",
        0.05,
        variants=list(genome.variant),
        loci=loci,
        endpoints=pd.DataFrame({"level": 0.05 / variants}, names),
    )
    history = [
        (epoch, split, metric, 1 / (1 + epoch))
        for epoch in range(25)
        for split in ("train", "held_out")
        for metric in ("loss", "accuracy", "auc")
    ]
    lost = [("person", "person-9999", "duplicate", "same genotypes as person-0001")]
    return Results(
        endpoints=status,
        n_features=variants,
        exclusions=pd.DataFrame(lost, columns=["kind", "id", "reason", "detail"]),
        seed=0,
        history=pd.DataFrame(history, columns=["epoch", "split", "metric", "value"]),
        samples=pd.DataFrame({"sample": ids}),
        selection=selection,
    )


def cases(scale, data, scratch):
    variants = 10_000 * scale
    results = made_up_results(variants, [f"y{k}" for k in range(1, 7)])
    size = f"{variants:,} variants, 6 endpoints"
    yield Case("report", size, python=lambda: write_report(results, scratch))
