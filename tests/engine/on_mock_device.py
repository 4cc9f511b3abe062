"""Each feature on `mock_device`. `test_devices.py` runs these tests in a process of their own."""

import numpy as np
import pandas as pd
import pytest
import torch

import lightning_radfs as radfs
from benchmarks import two_cohorts
from lightning_radfs.array_simulation import simulate_array
from tests.engine import mock_device, parts
from tests.engine.mock_device import DEVICE, trainer
from tests.haplotypes.test_runs import Own
from tests.kinds.test_runs import SPECS, cohort

PEOPLE = 401


@pytest.fixture(scope="module")
def study():
    """Enough variants for several windows and for ancestry, with gaps, a covariate and a pair."""
    random = np.random.default_rng(0)
    ids = [f"p{index}" for index in range(PEOPLE)]
    calls = pd.DataFrame(random.binomial(2, 0.45, (PEOPLE, 330)), ids).add_prefix("v")
    risks = {"a": 0.02 + 0.3 * calls.v3, "b": 0.02 + 0.7 * ((calls.v10 + calls.v300) % 2)}
    endpoints = pd.DataFrame({name: random.random(PEOPLE) < risk for name, risk in risks.items()})
    gaps = random.random(calls.shape) < 0.02
    return calls.mask(gaps), endpoints.assign(dose=random.normal(size=PEOPLE)), ["a", "b"], ["dose"]


def on_both(run):
    return run(trainer()), run({"accelerator": "cpu"})


def assert_same(tables, key, columns):
    pd.testing.assert_frame_equal(
        *(table.set_index(key).sort_index()[columns] for table in tables), rtol=0.01, atol=1e-3
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda remote: remote + torch.ones(3),
        lambda remote: torch.ones(3)[remote > 0],
        lambda remote: remote.numpy(),
        lambda remote: remote.normal_(generator=torch.Generator()),
    ],
)
def test_the_device_refuses_what_cuda_does(mistake):
    with pytest.raises(RuntimeError):
        mistake(torch.ones(3, device=DEVICE))


def test_selection_stays_on_the_device_and_agrees_with_the_cpu(study, tmp_path):
    mock_device.fetched.clear()
    found = on_both(lambda on: radfs.select(*study, epochs=1, trainer=on, out=tmp_path).table)
    assert set(found[0].query("selected").variant) == {"v3", "v10", "v300"}
    assert_same(found, ["endpoint", "variant"], ["selected", "p_single", "delta", "n_cases"])
    assert {"baddbmm", "_fused_adam_", "sort", "mm"} <= mock_device.operations
    # The few columns of a null model are fitted on the CPU; no block of genotypes goes there.
    assert not [size for size in mock_device.fetched if PEOPLE in size and size.numel() > 4000]


@pytest.mark.parametrize("covariates", [["dose"], ["dose", "set"]])
def test_grades_measurements_and_times(covariates):
    calls, table = cohort(0, people=300, variants=8)
    inputs = calls, table.assign(set=[f"s{at // 5}" for at in range(300)]), SPECS[:3], covariates
    found = on_both(lambda on: radfs.select(*inputs, epochs=0, trainer=on, modifier="dose").table)
    assert_same(found, ["endpoint", "variant"], ["selected", "p_single", "beta", "ci_low"])


def test_a_run_resumes_and_cross_validates(study, tmp_path):
    small = study[0].iloc[:, :8], study[1], "a"
    radfs.select(*small, epochs=1, trainer=trainer(), out=tmp_path)
    options = {"epochs": 2, "ckpt_path": tmp_path / "model.ckpt", "risk": {"cv_folds": 2}}
    found = on_both(lambda on: radfs.select(*small, trainer=on, **options).risk.performance)
    assert_same(found, "endpoint", ["auc"])


def test_the_papers_rule_and_a_grid_of_penalties():
    def run(on):
        model = radfs.DenoisingSparseAE(learners=2, penalty=[0, 0.1])
        return radfs.select(*parts.linked(), model=model, epochs=1, method="ks", trainer=on).table

    assert_same(on_both(run), ["endpoint", "variant"], ["delta"])


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli", "negative_binomial"])
def test_ranking(likelihood):
    random, labels = np.random.default_rng(0), np.arange(80) % 2
    counts = random.poisson(np.where(np.outer(labels, np.arange(40) < 3), 90, 30))
    features = pd.DataFrame(counts).add_prefix("g")
    model = radfs.VAE(likelihood=likelihood)
    table = radfs.rank(features, labels, model=model, epochs=1, trainer=trainer()).table
    assert set(table.feature[:3]) == {"g0", "g1", "g2"}


@pytest.mark.parametrize("make", [parts.Convolutional, parts.Normalised])
def test_an_architecture_starts_from_a_trained_one(make):
    trained = parts.fitted(make(folds=1), parts.linked(seed=1)[0], trainer=trainer())

    def errors(on):
        model = parts.fitted(make().start_from(trained), *parts.linked(), trainer=on)
        return model.reconstruction.errors(0)

    remote, local = on_both(errors)
    assert remote.device == DEVICE
    torch.testing.assert_close(remote.cpu(), local, atol=1e-3, rtol=0)


def test_a_network_learns_and_is_measured_on_the_device():
    model = radfs.DenoisingSparseAE(warm_start=False, folds=2, learning_rate=0.01)
    options = trainer() | {"gradient_clip_val": 1, "limit_val_batches": 1.0}
    options["inference_mode"] = False  # A tensor subclass, as the mock is, has no views in it.
    parts.fitted(model, *parts.linked(), epochs=15, trainer=options)
    parts.assert_learned(model)
    other = radfs.GenotypeDataModule(parts.linked(seed=1)[0].iloc[:, 1:])
    assert model.trainer.test(model, other, verbose=False)[0]["test_accuracy"] > 0.8
    assert model.trainer.predict(model, other)[0]["denoised"].shape == (120, 12)


def test_a_loaded_model_denoises():
    model = radfs.zoo.load("demo")
    values = np.zeros((4, len(model.layout.mean)))
    expected = model(values)
    torch.testing.assert_close(model.to(DEVICE)(values).cpu(), expected)


def test_a_reference_panel_imputes_and_denoises():
    model = radfs.zoo.load("1kg-chr20-denoiser")
    values = np.full((8, len(model.layout.mean)), np.nan, np.float32)
    pairs = model.reference.units(slice(40))[:, ::38].T.numpy()
    noise = np.random.default_rng(0).normal(0, 0.4, (8, 40))
    values[:, :40] = (pairs[:8] + pairs[8:] + noise).clip(0, 2)
    expected = model(values)
    assert not np.allclose(expected[:, :40], values[:, :40])
    torch.testing.assert_close(model.to(DEVICE)(values).cpu(), expected)


def test_haplotypes_are_learned_and_tested_on_the_device():
    array = simulate_array(900)
    calls = array.genotypes.iloc[:, 48:96]
    calls = calls.mask(np.random.default_rng(0).random(calls.shape) < 0.01)
    options = {"epochs": 1, "evidence": ["haplotype"]}
    runs = on_both(lambda on: radfs.select(calls, array.phenotypes, trainer=on, **options))
    assert runs[0].loci.selected.any()
    assert_same([run.loci for run in runs], "name", ["selected", "neg_log10_p"])
    assert_same([run.samples for run in runs], "sample", ["anomaly_score"])
    own = on_both(
        lambda on: radfs.select(calls, array.phenotypes, model=Own(), trainer=on, **options).loci
    )
    assert_same(own, "name", ["selected", "neg_log10_p"])


def test_genes_are_tested_and_loci_followed_up_on_the_device():
    inputs = *two_cohorts.study(1), ["y"], ["centre"]
    options = {"epochs": 0, "data": {"genes": two_cohorts.GENES}}
    runs = on_both(lambda on: radfs.select(*inputs, trainer=on, **options).selection)
    assert {claim.kind for claim in runs[0].claims.claims} == {"variant", "interaction", "gene"}
    assert len(runs[0].claims.claims) == len(runs[1].claims.claims)
    assert_same([run.loci for run in runs], "name", ["neg_log10_p", "signals", "p_heterogeneity"])
