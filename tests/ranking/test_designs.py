import numpy as np
import pandas as pd
import pytest
import torch

import lightning_radfs as radfs
from benchmarks.ranking_error_rate import null_run
from lightning_radfs.ranking.blocks import LabelBlocks, stratify
from lightning_radfs.ranking.repeats import with_repeats


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_folds_keep_patients_whole_and_share_out_the_cases(random):
    case = np.arange(100) < 10
    folds = LabelBlocks(case, np.arange(100) // 2, np.zeros(100, int)).folds(5, random)
    assert (folds[::2] == folds[1::2]).all() and np.bincount(folds[case]).tolist() == [2] * 5


def test_folds_keep_matched_sets_whole(random):
    folds = LabelBlocks(np.arange(60) % 3 == 0, np.arange(60), np.arange(60) // 3).folds(5, random)
    assert not np.ptp(folds.reshape(20, 3), axis=1).any() and np.ptp(np.bincount(folds)) == 0


def test_shuffles_respect_pairs_patients_and_batches(random):
    order = random.permutation(40)
    case = np.array([1, 0] * 10 + [1, 1] * 4 + [0, 0] * 6) == 1
    batch = np.isin(np.arange(40) // 2, [10, 11, 12, 19]) * 1
    blocks = LabelBlocks(case[order], (np.arange(40) // 2)[order], batch[order])
    labels = (blocks.shuffled(500, random) + blocks.chance[blocks.unit])[:, order.argsort()].round()
    first, second = labels[:, ::2], labels[:, 1::2]
    assert (first != second)[:, :10].all() and (first == second)[:, 10:].all()
    assert (labels[:, batch == 1].sum(1) == 6).all()
    chances = [0.5] * 10 + [0.75] * 3 + [1 / 6] * 6 + [0.75]
    np.testing.assert_allclose(first.mean(0), chances, atol=0.08)


def test_only_the_extra_samples_of_one_side_are_left_out():
    patient = np.repeat(np.arange(8), [3, 3, 3, 3, 1, 1, 2, 2])
    kept = LabelBlocks(patient < 4, patient, 0 * patient).evenly_sampled()
    sizes = np.bincount(patient[kept])
    assert sorted(sizes[:4]) == sorted(sizes[4:]) == [1, 1, 2, 2]
    assert LabelBlocks(patient % 2 == 0, patient, 0 * patient).evenly_sampled().all()


def test_covariates_are_crossed_only_while_labels_are_left_to_shuffle(random):
    case, factors = np.arange(40) < 20, pd.DataFrame(random.integers(4, size=(40, 4)))
    factors[3] = (np.arange(40) + 3) // 20 % 2
    basis = np.linalg.qr(np.c_[np.ones(40), factors[3]]).Q
    blocks = stratify(case, np.arange(40), factors, factors[[]], basis)
    assert factors[3].groupby(blocks.stratum).nunique().max() == 1
    assert blocks.stratum.max() < 10


@pytest.mark.parametrize(("patients", "each"), [(30, 3), (40, 2), (12, 8), (80, 1)])
def test_repeated_samples_are_noticed(expression, random, patients, each):
    patient = np.arange(patients * each) // each
    values = expression(samples=len(patient), genes=1000, shift=0)[0].to_numpy()
    values = values + random.normal(0, 0.5, (patients, 1000))[patient]
    found = with_repeats(torch.tensor(values).float(), np.arange(len(patient)))
    assert not np.ptp(found.reshape(patients, each), axis=1).any()
    assert len(set(found)) >= patients - 3 * (each > 1)


def test_one_repeat_is_noticed_and_a_few_distinct_cases_are_not_merged(expression, random):
    values = expression(genes=1000, shift=0)[0].to_numpy(copy=True)
    values[:6] += random.normal(0, 1, 1000)
    values[11] = values[10] + random.normal(0, 0.3, 1000)
    found = with_repeats(torch.tensor(values).float(), np.arange(80))
    assert found[10] == found[11] and len(set(found)) == 79


def test_too_few_patients_behind_many_samples_are_refused(expression, random):
    values = np.repeat(expression(samples=8, shift=0)[0].to_numpy(), 3, axis=0)
    with pytest.raises(radfs.InputError, match="from 4 patients, counting very similar"):
        radfs.rank(values + random.normal(0, 0.1, values.shape), np.arange(24) < 12)


@pytest.mark.parametrize(
    "name", ["declared_batch", "deeper_cases", "few_cases_sparse_counts", "age_with_a_typo"]
)
def test_a_design_that_fools_a_plain_analysis_gives_nothing(name):
    runs = pd.DataFrame([null_run(name, seed) for seed in range(8)])
    assert runs.signal.sum() <= 2 and (runs.n_selected > 0).sum() <= 2
    assert runs.auc.mean() == pytest.approx(0.5, abs=0.12)
