import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer

import lightning_radfs as radfs
from lightning_radfs import AnomalyScoring, DenoisingSparseAE, KSDeltaSelection
from lightning_radfs.api.run import run
from lightning_radfs.data.genotypes import DeviceCohort
from lightning_radfs.ensemble import splits
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.stats.windows import ld_windows
from tests.engine import parts
from tests.engine.parts import fitted, linked


def test_nobody_is_scored_by_a_learner_that_trained_on_them():
    genotypes, phenotypes = linked()
    phenotypes = phenotypes.astype(float)
    phenotypes.iloc[:3, 0] = np.nan
    model = fitted(DenoisingSparseAE(learners=9, folds=3, window=8), genotypes, phenotypes)
    plan, controls = model.engine.splits, (phenotypes.max(axis=1) == 0).to_numpy()
    total = torch.zeros(genotypes.shape)
    for learner, scored in enumerate(plan.scored):
        seen = model.engine.draw(0, learner, epoch=0)[0]
        assert set(seen) == set(np.flatnonzero(controls & ~scored))
        total[scored] += model.anomaly(genotypes[scored], learner)
    assert (plan.scored.sum(0) == 3).all()
    errors = [model.reconstruction.errors(w)[0] for w in range(len(model.layout.windows))]
    torch.testing.assert_close(torch.cat(errors).T, total / 3)


def test_held_out_probabilities_dosages_and_codes_equal_the_learners_own():
    genotypes, phenotypes = linked()
    genotypes["v9"] = 2 - genotypes["v9"]
    model = fitted(DenoisingSparseAE(layers=[5], folds=3, window=8), genotypes, phenotypes)
    span, network = model.layout.windows[1], model.reconstruction
    visible = torch.ones(2, span.stop - span.start, dtype=torch.bool)
    visible[1, 9 - span.start] = False
    for mask, given in enumerate([genotypes, genotypes.assign(v9=np.nan)]):
        for learner, scored in enumerate(model.engine.splits.scored):
            torch.testing.assert_close(
                network.probabilities(1, visible)[mask].permute(2, 1, 0)[scored],
                model.probabilities(given[scored], learner)[..., span],
            )
            expected = network.expected(1, visible)[mask].T[scored]
            torch.testing.assert_close(expected, model(given[scored], learner)[:, span])
            codes = network.codes(1, visible)[mask].T[scored]
            torch.testing.assert_close(codes, model.encode(given[scored], learner)[:, 5:10])


def test_a_network_that_memorises_noise_gives_cases_no_higher_scores():
    random = np.random.default_rng(0)
    genotypes, phenotypes = linked(people=80, blocks=100, size=1)
    phenotypes = pd.DataFrame({"a": random.permutation(80) % 2}, genotypes.index)
    model = DenoisingSparseAE(masking=0, noise=0, folds=2)
    samples = fitted(model, genotypes, phenotypes, 60, [AnomalyScoring()]).results.samples
    means = samples.groupby("status").anomaly_score.mean()
    assert model.anomaly(genotypes[model.engine.splits.train[0]]).mean() < 0.1 * means.control
    assert means.case == pytest.approx(means.control, rel=0.1)


@pytest.mark.parametrize("option", [{"group": "set"}, {"covariates": ["set"]}])
def test_folds_keep_families_and_matched_sets_together(option):
    genotypes, phenotypes = linked()
    sets = np.random.default_rng(0).permutation(120) // 3
    table = phenotypes.assign(set=[f"set{number}" for number in sets])
    data = radfs.GenotypeDataModule(genotypes, table, ["a"], **option)
    model = DenoisingSparseAE(learners=10)
    run(model, data, [], epochs=0)
    plan = model.engine.splits
    for train, scored in zip(plan.train, plan.scored, strict=True):
        assert scored.sum() == 24
        assert not set(sets[scored]) & set(sets[train])


def test_folds_ignore_the_labels():
    one, other = (splits.cross_fitted(np.arange(50) % k > 0, 5, 2, seed=3) for k in (2, 7))
    assert (one.scored == other.scored).all()


@pytest.mark.parametrize(
    "make",
    [
        DenoisingSparseAE,
        radfs.VAE,
        parts.Convolutional,
        parts.Normalised,
        parts.BatchStatistics,
        parts.Dropping,
        parts.Recurrent,
    ],
)
def test_a_hidden_variant_has_no_path_to_any_output(make):
    model = fitted(make(), *linked())
    visible = torch.ones(2, 12, dtype=torch.bool)
    visible[0, 9] = False
    before = model.reconstruction.errors(0, visible)
    inputs, _ = model.engine.waves.window(0)
    inputs[:, 9] = torch.linspace(-1, 1, len(inputs))
    after = model.reconstruction.errors(0, visible)
    assert torch.equal(before[0], after[0])
    assert not torch.equal(before[1], after[1])


def test_hidden_variants_are_predicted_from_their_neighbours():
    genotypes, phenotypes = linked(people=400, blocks=10, size=6)
    model = fitted(DenoisingSparseAE(), genotypes, phenotypes, epochs=None)
    one_a_block = (torch.arange(60) % 6 == 0)[None]
    errors = model.reconstruction.errors(0, one_a_block)[~one_a_block]
    frequencies = genotypes.apply(lambda calls: calls.value_counts(normalize=True))
    entropy = -(frequencies * np.log(frequencies)).sum().mean()
    assert errors.mean() < 0.75 * entropy


@pytest.mark.parametrize("noise", [0, 0.1])
def test_errors_do_not_depend_on_the_counted_allele(noise):
    genotypes, phenotypes = linked()
    genotypes += np.random.default_rng(0).normal(0, noise, genotypes.shape)
    genotypes = genotypes.clip(0, 2).round(2)
    genotypes["v0"] = np.resize([1, 0, 2], len(genotypes))  # both alleles equally common
    genotypes.iloc[5:9, 3] = np.nan
    swapped = genotypes.copy()
    swapped.iloc[:, ::3] = 2 - swapped.iloc[:, ::3]
    one, other = (fitted(DenoisingSparseAE(), g, phenotypes) for g in (genotypes, swapped))
    errors = one.reconstruction.errors(0)
    assert torch.equal(errors[0].isnan().T, torch.tensor(genotypes.isna().to_numpy()))
    torch.testing.assert_close(
        errors, other.reconstruction.errors(0), equal_nan=True, atol=2e-3, rtol=0
    )
    torch.testing.assert_close(one(genotypes)[:, 3], 2 - other(swapped)[:, 3], atol=2e-3, rtol=0)


@pytest.mark.parametrize("univariate", [False, True])
def test_the_papers_resampling(univariate):
    genotypes, phenotypes = linked()
    phenotypes["b"] = np.arange(120) % 2
    stage = KSDeltaSelection(method="ks", univariate=univariate)
    model = fitted(DenoisingSparseAE(learners=4), genotypes, phenotypes, stages=[stage])
    plan = model.engine.splits
    for name, labels in phenotypes.items():
        pool = ((labels if univariate else phenotypes.max(axis=1)) == 0).to_numpy()
        learners = np.flatnonzero(plan.groups == name)
        held_out, train = plan.validation[learners], plan.train[learners]
        assert ((held_out ^ train) == pool).all()
        assert (held_out.sum(1) == min(labels.sum(), pool.sum() // 2)).all()
        assert len(np.unique(held_out, axis=0)) == 4
        cases, controls = model.reconstruction.pooled(0, name)
        expected = [model.anomaly(genotypes[labels == 1], learner) for learner in learners]
        torch.testing.assert_close(cases.T, torch.cat(expected))
        expected = [model.anomaly(genotypes[plan.validation[at]], at) for at in learners]
        torch.testing.assert_close(controls.T, torch.cat(expected))


@pytest.mark.filterwarnings("ignore:.*LeafSpec")
def test_the_stages_work_in_a_plain_trainer(tmp_path):
    model, stages = DenoisingSparseAE(), [AnomalyScoring(), KSDeltaSelection()]
    trainer = Trainer(max_epochs=3, accelerator="cpu", callbacks=stages, default_root_dir=tmp_path)
    trainer.fit(model, radfs.GenotypeDataModule("demo"))
    parts.assert_finds_the_demo(model.results.table)
    scores = model.results.samples.groupby("status").anomaly_score.mean()
    assert scores.case > scores.control
    (saved,) = tmp_path.rglob("*.ckpt")
    assert str(tmp_path).encode() not in saved.read_bytes()


def test_windows_end_at_chromosomes_and_between_blocks():
    dosages = torch.tensor(linked(people=300, blocks=20, size=7)[0].to_numpy(np.float32)).T
    chromosomes = np.repeat(["1", "2", "3", "4"], [91, 14, 14, 21])
    windows = ld_windows(dosages, chromosomes, 32)
    assert [window.stop for window in windows] == [28, 56, 84, 105, 119, 140]
    assert [window.start for window in windows[1:]] == [window.stop for window in windows[:-1]]


@pytest.mark.parametrize("value", [1.0, 1.987])
def test_a_cohort_reads_the_same_on_a_device(value):
    cohort = Cohort.from_dosages(np.array([[0, value, np.nan], [2, 0, 1]]), list("abc"), ["x", "y"])
    source = DeviceCohort(cohort, torch.device("cpu"))
    np.testing.assert_array_equal(source[:], cohort.dosages())
    np.testing.assert_array_equal(source[torch.tensor([1, 0])], cohort.dosages()[::-1])
