import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import lightning_radfs as radfs
from lightning_radfs.cli.main import main
from lightning_radfs.io.genotypes import read_genotypes

COHORT = radfs.simulate(300, 30, 70, (2,), 0.5, 4, 0.8)


def select(**options):
    return radfs.select(COHORT.dosages, COHORT.phenotypes, epochs=3, **options)


def chosen(table, endpoint):
    return set(table.query("selected and endpoint == @endpoint").variant)


@pytest.fixture(scope="module")
def default():
    return select()


def test_table_covers_every_endpoint_and_variant(default):
    table = default.table
    assert table.groupby("endpoint", sort=False).size().to_dict() == dict.fromkeys(
        ["y1", "y2", "any", "union"], 30
    )
    assert (table.selected == (table.p_adjusted <= 0.05)).all()
    assert chosen(table, "union") == chosen(table, "y1") | chosen(table, "y2")
    assert COHORT.recovery(chosen(table, "any"), "any") == (1, 1)
    y1 = table[table.endpoint == "y1"].set_index("variant")
    cases = COHORT.phenotypes.y1 == 1
    assert set(y1.n_cases) == {cases.sum()}
    np.testing.assert_allclose(y1.frequency_cases, COHORT.dosages[cases].mean()[y1.index], 0, 1e-3)
    own = y1.loc[COHORT.informative["y1"]]
    assert ((own.ci_low > 1) & (own.ci_low < own.odds_ratio) & (own.odds_ratio < own.ci_high)).all()
    assert "own" in set(own.specificity) <= {"own", "undetermined"}
    assert table[["ks_statistic", "delta", "odds_ratio"]].notna().all().all()


def test_delta_only_narrows(default):
    narrowed = select(delta=0.5).table
    full = default.table.query("selected and endpoint == 'y1'")
    assert chosen(narrowed, "y1") == set(full.variant[full.delta >= full.delta.median()])


@pytest.mark.parametrize("method", ["ks", "combined"])
def test_published_rules_are_pooled_ks_with_bonferroni(method):
    model = radfs.DenoisingSparseAE(learners=3)
    result = select(method=method, model=model)
    cases, controls = (part.numpy() for part in model.reconstruction.pooled(0, "y1"))
    assert cases.shape == controls.shape == (30, 3 * COHORT.phenotypes.y1.sum())
    passed = ks_2samp(cases, controls, axis=1).pvalue < 0.05 / 30
    gap = cases.mean(1) - controls.mean(1)
    if method == "combined":
        passed &= gap >= np.median(gap[passed])
    assert passed.any()
    assert chosen(result.table, "y1") == set(COHORT.dosages.columns[passed])
    assert "NOT CALIBRATED" in result.selection.notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "lasso"},
        {"alpha": 5},
        {"evidence": ["magic"]},
        {"evidence": []},
        {"delta": 0.5, "error_rate": "fdr"},
        {"univariate": True},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(radfs.InputError):
        radfs.KSDeltaSelection(**options)


def test_a_model_of_a_studys_controls_gives_no_ks_evidence(tmp_path):
    select(out=tmp_path)
    other = radfs.simulate(300, 30, 70, (2,), 0.5, 4, 0.8, seed=1)
    inputs = other.dosages, other.phenotypes
    assert (radfs.select(*inputs, epochs=1, evidence=["ks"]).table.evidence == "ks").any()
    started = radfs.select(*inputs, epochs=1, evidence=["ks"], pretrained=tmp_path)
    assert (started.table.p_adjusted == 1).all()
    assert "Evidence from the network was not used" in " ".join(started.selection.notes)


def test_one_variant_and_few_people_suffice():
    y = pd.Series(np.arange(40) < 15, name="y")
    result = radfs.select(pd.DataFrame({"a": 2 * y}), y, epochs=1)
    assert result.table.selected.tolist() == [True]


def test_a_planted_locus_is_found_in_imputed_dosages(public_data):
    folder = public_data / "imputed_chr20"
    truth, path = read_genotypes(folder / "truth.vcf.gz"), folder / "minimac4.dose.vcf.gz"
    typed = truth.variants.variant.isin((folder / "typed_ids.txt").read_text().split())
    causal = np.flatnonzero(typed & (np.abs(truth.dosages().mean(1) - 0.6) < 0.1))[5]
    risk = np.array([0.05, 0.5, 0.9])[truth.dosages()[causal].astype(int)]
    y = pd.Series(np.random.default_rng(0).random(len(risk)) < risk, truth.samples, name="y")
    hits = radfs.select(path, y, epochs=1).table.query("selected")
    assert truth.variants.variant[causal] in set(hits.variant)
    assert (hits.pos - truth.variants.pos[causal]).abs().max() < 200_000
    assert hits.lead.iloc[0] == hits.variant.iloc[0]


def test_a_plain_scan_gives_the_single_tests_without_a_network(default, tmp_path):
    COHORT.dosages.join(COHORT.phenotypes).to_csv(tmp_path / "study.csv")
    files = ["--data.genotypes", str(tmp_path / "study.csv"), "--out", str(tmp_path / "out")]
    main(["fit", "--config", "configs/scan.yaml", *files, "--data.endpoints", "[y1,y2]"])
    table, key = pd.read_table(tmp_path / "out" / "selection.tsv"), ["endpoint", "variant"]
    both = table.merge(default.table, on=key)
    np.testing.assert_allclose(both.p_single_x, both.p_single_y, rtol=1e-6)
    assert set(table.evidence) == {"single"}
    assert table.ks_statistic.isna().all()
