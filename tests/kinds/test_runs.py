import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

import lightning_radfs as radfs
from lightning_radfs.data.study import load_study
from lightning_radfs.errors import InputError
from lightning_radfs.risk.new_cohort import apply_scores
from lightning_radfs.risk.score_file import load_scores
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.evidence import find_evidence
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule

SPECS = ["graded(grade)", "continuous(score)|before", "time(months,event)", "oedema"]


def cohort(seed, people=800, variants=30):
    """v0 acts on the grade, v1 on the score, v2 on the time, and v3 on oedema at a high dose."""
    rng, ids = np.random.default_rng(seed), [f"P{i}" for i in range(people)]
    calls = pd.DataFrame(rng.binomial(2, 0.3, (people, variants)), ids).add_prefix("v")
    dose, before = rng.choice([50, 60, 70], people), rng.normal(20, 3, people)
    onset, end = rng.exponential(30 * np.exp(-0.7 * calls.v2)), rng.uniform(2, 40, people)
    table = {
        "grade": np.digitize(1.0 * calls.v0 + rng.logistic(size=people), [0.5, 2, 3.5]),
        "score": 2 * calls.v1 + before + 0.2 * dose + rng.normal(0, 2, people),
        "months": np.minimum(onset, end),
        "event": (onset <= end) * 1,
        "oedema": (rng.random(people) < expit((calls.v3 - 0.6) * (dose - 60) / 7 - 1)) * 1,
        "centre": rng.choice(["Bari", "Ghent"], people),
    }
    return calls, pd.DataFrame(table | {"dose": dose, "before": before}, ids)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("kinds") / "run"
    options = {"epochs": 0, "out": out, "risk": {"cv_folds": 2}, "modifier": "dose"}
    return radfs.select(*cohort(0), SPECS, ["dose", "centre"], **options), out


def test_each_kind_finds_its_variant_with_an_effect_on_its_own_scale(run):
    hits = run[0].table.query("selected").set_index("endpoint")
    truth = {
        "grade": ("v0", "odds_ratio", np.e),
        "score": ("v1", "beta", 2),
        "event": ("v2", "hazard_ratio", np.exp(0.7)),
    }
    for name, (variant, column, effect) in truth.items():
        hit = hits.loc[name]
        assert (hit.variant, hit.specificity) == (variant, "own")
        assert hit.ci_low < min(effect, hit[column]) and max(effect, hit[column]) < hit.ci_high
        assert hit[["odds_ratio", "hazard_ratio"]].drop(column, errors="ignore").isna().all()
    assert {"v0", "v1", "v2"} <= set(hits.variant["any"])


def test_an_effect_that_turns_with_the_dose_is_found_and_no_other_is_said_to(run):
    results, out = run
    hit = results.table.query("p_adjusted < 0.001 and endpoint == 'oedema'")
    assert hit[["variant", "evidence"]].values.tolist() == [["v3", "gxe"]]
    table = pd.read_table(out / "gxe.tsv").query(
        "endpoint != 'any' and p_interaction_adjusted < 0.01"
    )
    assert table[["endpoint", "variant"]].values.tolist() == [["oedema", "v3"]]
    assert table.effect_band_1.item() < 0.5 and table.effect_band_3.item() > 2
    with pytest.raises(InputError, match="among the covariates"):
        radfs.select(*cohort(0), ["oedema"], modifier="dose", epochs=0)


def test_the_page_names_each_scale(run):
    page = (run[1] / "report.html").read_text()
    for words in "hazard ratio", "Outcomes by genotype", "Concordance (95% CI)", "Efron":
        assert words in page
    assert "Share at each grade" in (run[1] / "figures/outcomes.svg").read_text()


def test_scores_are_measured_and_calibrated_on_their_own_scales(run):
    measured = run[0].risk.performance.set_index("endpoint")
    assert (measured.concordance_low[["grade", "score", "event"]] > 0.53).all()
    assert measured.r2.notna().sum() == 1 and measured.r2_covariates.score < measured.r2.score
    scores, (calls, table) = load_scores(run[1]), cohort(1, people=3000)
    scored = apply_scores(scores, calls, table)[0].groupby("endpoint")
    grade, score, event = (scored.get_group(name) for name in ("grade", "score", "event"))
    assert grade.risk.mean() == pytest.approx((table.grade >= 3).mean(), abs=0.02)
    assert (score.predicted.to_numpy() - table.score).pow(2).mean() < 4.4
    horizon = float(run[0].risk.scores["event"].meaning.split()[-1])
    np.testing.assert_allclose(
        event.risk, -np.expm1(-horizon / 30 * np.exp(0.7 * calls.v2)), atol=0.1
    )


def test_a_score_takes_a_new_dose_and_a_new_centre(run):
    score, (calls, table) = run[0].risk.scores["score"], cohort(1)

    def predicted(**changed):
        return apply_scores([score], calls, table.assign(**changed))[0].predicted

    np.testing.assert_allclose(
        predicted(dose=52.5), (3 * predicted(dose=50) + predicted(dose=60)) / 4
    )
    both = predicted(centre="Bari") + predicted(centre="Ghent")
    np.testing.assert_allclose(predicted(centre="Leeds"), both / 2)
    with pytest.raises(InputError, match="units"):
        predicted(dose=6000)


def test_a_recessive_effect_with_no_additive_trace_is_found_on_a_long_panel():
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.15, (600, 4000))
    y = rng.standard_normal(600) + np.array([0, -0.3, 2.2])[calls[:, 7]]
    study = load_study(calls, y, ["continuous(phenotype)"])
    rule = Rule(evidence=find_evidence(["single", "recessive"]))
    genotypes = torch.from_numpy(study.cohort.dosages())
    found = select_variants(analyse(study, genotypes, False), rule)["phenotype"]
    assert found.evidence[found.selected].tolist() == ["recessive"]
    assert found.selected[7] and found.p_single[7] > 0.01
