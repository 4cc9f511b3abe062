from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import lightning_radfs as radfs
from lightning_radfs.api.rank import pretrain
from lightning_radfs.ranking.blocks import LabelBlocks
from lightning_radfs.ranking.contrast import Contrast
from lightning_radfs.ranking.labelled import Comparison
from lightning_radfs.ranking.moderation import moderate
from lightning_radfs.ranking.samples import Samples
from lightning_radfs.ranking.significance import significance

FROZEN = Path(__file__).parent / "limma"
PLANTED = {f"G{n}" for n in range(10)}


def contrast(values, case, patient=None, covariates=()):
    values, count = torch.tensor(np.array(values), dtype=torch.float32), len(case)
    basis = torch.tensor(np.linalg.qr(np.column_stack([np.ones(count), *covariates])).Q)
    patient = np.arange(count) if patient is None else np.array(patient)
    blocks = LabelBlocks(np.array(case) == 1, patient, np.zeros(count, int))
    samples = Samples(values, values, values, basis, blocks)
    comparison = Comparison(samples, values[:0], ~values.isnan(), values[0], False, [])
    return Contrast(comparison, torch.ones(values.shape[1]))


def selected(*sources, **options):
    table = radfs.rank(*sources, half_samples=2, **options).table
    return set(table.feature[table.selected])


def test_moderated_variances_are_limmas():
    limma = pd.read_csv(FROZEN / "limma.csv")
    variance, df = moderate(limma.variance.to_numpy(), 14)
    np.testing.assert_allclose(variance, limma.moderated, rtol=1e-4)
    assert df == pytest.approx(limma.df[0], rel=1e-4)


@pytest.mark.parametrize("design", ["plain", "dose", "paired"])
def test_the_plain_test_is_limmas(design):
    table, limma = pd.read_csv(FROZEN / "genes.csv"), pd.read_csv(FROZEN / "limma.csv")
    patient = table.pair - 1 if design == "paired" else None
    covariates = [table.dose] if design == "dose" else []
    tests = contrast(table.iloc[:, 3:], table.case, patient, covariates).plain()
    np.testing.assert_allclose(tests.effect, limma[f"effect.{design}"], atol=1e-4)
    np.testing.assert_allclose(
        abs(tests.z), stats.norm.isf(limma[f"p.{design}"] / 2), rtol=2e-3, atol=1e-4
    )


def test_rank_gives_limmas_q_values():
    table, limma = pd.read_csv(FROZEN / "genes.csv"), pd.read_csv(FROZEN / "limma.csv")
    found = radfs.rank(table.iloc[:, 3:], table.case, half_samples=2).table.set_index("feature")
    np.testing.assert_allclose(found.q_plain[table.columns[3:]], limma.q, rtol=0.01)


@pytest.mark.parametrize("cases", [30, 6])
def test_p_values_of_skewed_correlated_noise_keep_their_level(cases):
    random, p = np.random.default_rng(cases), []
    for _ in range(25):
        logs = random.normal(size=(60, 4)) @ random.normal(0, 0.4, (4, 400))
        values = np.exp(logs + random.normal(0, 0.7, (60, 400)))
        p.append(significance(contrast(values, np.arange(60) < cases)).p_value)
    assert 0.025 < np.mean(np.array(p) < 0.05) < 0.056 and np.mean(np.array(p) < 0.001) < 0.0016


def test_a_hidden_batch_gives_the_plain_test_false_genes_and_this_one_few(expression):
    genes, labels = expression(genes=600, shift=1.0)
    random = np.random.default_rng(1)
    batch = random.random(80) < np.where(labels, 0.75, 0.25)
    tests = significance(contrast(genes + np.outer(batch, random.normal(0, 2, 600)), labels))
    assert tests.adjusted and (tests.q_value[:10] <= 0.05).all()
    assert (tests.q_value[10:] <= 0.05).sum() <= 2 and (tests.q_plain[10:] <= 0.05).sum() > 50


def test_a_module_is_found_and_its_unchanged_neighbours_are_not(expression):
    genes, labels = expression(genes=600, shift=0)
    genes.iloc[:, :60] += np.random.default_rng(1).normal(size=(80, 1))
    genes.iloc[:, :30] += 1.5 * labels.to_numpy()[:, None]
    found = significance(contrast(genes, labels)).q_value <= 0.05
    assert found[:30].all() and found[30:].sum() <= 3


def test_two_tissues_get_the_plain_test(expression):
    genes, labels = expression(shift=0)
    random = np.random.default_rng(1)
    purity = labels + random.normal(0, 0.15, 80)
    tests = significance(contrast(genes + np.outer(purity, random.normal(0, 3, 200)), labels))
    assert not tests.adjusted and (tests.q_value == tests.q_plain).all()
    assert (tests.q_value <= 0.05).sum() > 100


def test_constant_and_copied_features_are_harmless(expression):
    genes, labels = expression()
    tests = significance(contrast(genes.assign(flat=3.0, copy=genes.G50), labels))
    assert tests.p_value[-2] == 1 and tests.p_value[-1] == pytest.approx(tests.p_value[50])
    assert (tests.q_value[:10] <= 0.05).all()


def test_the_test_ignores_seeds_and_penalty(expression):
    default, other = (
        radfs.rank(*expression(), half_samples=2, **options).table.set_index("feature").q_value
        for options in ({}, {"seeds": 0.2, "final_regression": {"penalty": 3.0}})
    )
    pd.testing.assert_series_equal(default.sort_index(), other.sort_index())


def test_counts_that_rise_in_cases_do_not_make_the_others_fall():
    random, case = np.random.default_rng(0), np.arange(100) % 2
    rates = random.lognormal(5, 1, 200) * random.gamma(20, 0.05, (100, 200))
    rates[:, :30] *= 1 + case[:, None]
    counts = pd.DataFrame(random.poisson(rates * (1 + 3 * case[:, None]))).add_prefix("G")
    table = radfs.rank(counts, case, half_samples=2).table.set_index("feature").loc[counts.columns]
    assert table.selected[:30].all() and table.selected[30:].sum() <= 4
    assert table.effect[:30].mean() == pytest.approx(1, abs=0.1)


def test_unlabelled_samples_and_a_pretrained_model_find_more(expression):
    other = expression(9, samples=200, shift=0)[0]
    helps = [{}, {"unlabelled": other}, {"pretrained": pretrain([other])}]
    cohorts = [expression(seed, samples=12, shift=1.5) for seed in range(4)]
    alone, *helped = (sum(len(selected(*c, **how) & PLANTED) for c in cohorts) for how in helps)
    assert min(helped) > alone + 4


@pytest.mark.parametrize("extra", ["copy", "unlabelled"])
def test_a_direction_without_noise_gives_no_false_genes(expression, extra):
    genes, labels = expression(genes=2000)
    genes *= np.random.default_rng(1).lognormal(0, 0.7, 2000)
    genes.iloc[12] = genes.iloc[10]
    found = selected(genes, labels[:40] if extra == "unlabelled" else labels)
    assert len(found & PLANTED) >= 7 and len(found - PLANTED) <= 2
