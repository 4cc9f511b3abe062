import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import lightning_radfs as radfs
from lightning_radfs.api.rank import pretrain
from lightning_radfs.cli.fit import main


def quick(*sources, **options):
    return radfs.rank(*sources, **{"half_samples": 2} | options)


def test_planted_genes_lead_with_their_direction(expression, found):
    results = radfs.rank(*expression())
    table, summary = results.table, results.ranking.summary.iloc[0]
    assert found(table) == 10 and table["rank"].tolist() == list(range(1, 201))
    top = table[:10].set_index("feature").sort_index()
    assert top.direction.tolist() == ["up", "down"] * 5
    assert top.stability.min() > 0.8 > table.stability[10:].mean()
    assert summary.signal and summary.auc > 0.85
    assert top.selected.all() and 10 <= table.selected.sum() == summary.n_selected <= 12
    np.testing.assert_allclose(top.effect, [0.8, -0.8] * 5, atol=0.3)


def test_a_seed_repeats_and_another_agrees(expression):
    first, again, other = (quick(*expression(), seed=seed).table for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first, again)
    assert len(set(first.feature[:50]) & set(other.feature[:50])) >= 45


def test_random_labels_of_patients_give_no_signal_and_half_an_auc(expression):
    genes = expression(samples=40, shift=0)[0]
    random = np.random.default_rng(0)
    twice = np.repeat(genes.to_numpy(), 2, axis=0) + random.normal(0, 0.1, (80, 200))
    labels = np.repeat(random.permuted(np.tile(np.arange(40) % 2, (40, 1)), axis=1).T, 2, axis=0)
    results = quick(twice, labels, group=np.arange(80) // 2)
    summary = results.ranking.summary
    assert summary.auc.mean() == pytest.approx(0.5, abs=0.05) and summary.signal.sum() <= 5
    assert sum("NO SIGNAL" in note for note in results.ranking.notes) == (~summary.signal).sum()
    unnamed = quick(twice, labels[:, :12]).ranking
    assert unnamed.summary.auc.mean() < 0.6 and unnamed.summary.signal.sum() <= 2
    assert any("80 samples count as 40 patients" in note for note in unnamed.notes)


def test_extremes_find_a_signal_that_few_cases_carry(expression, found):
    genes, labels = expression(samples=200, genes=400, shift=0)
    carriers = (np.arange(200) % 8 == 1)[:, None]
    genes.iloc[:, :10] += 1.0 * carriers
    auto, everyone = (quick(genes, labels, seeds=seeds) for seeds in ("auto", 1.0))
    assert found(auto.table) == 10 > found(everyone.table)
    assert auto.ranking.summary.case_seeds[0] < 50


def test_unlabelled_samples_help(expression, found):
    gains = []
    for seed in range(4):
        genes, labels = expression(seed, samples=14, shift=1.3)
        helped = quick(genes, labels, unlabelled=expression(9, samples=200, shift=0)[0])
        gains.append(found(helped.table) - found(quick(genes, labels).table))
    assert np.mean(gains) > 0


def test_a_pretrained_model_is_aligned_by_name_and_unit(expression, found, tmp_path):
    cohorts = [expression(seed, samples=100, shift=0)[0] + seed for seed in (7, 8)]
    trained = pretrain(cohorts, out=tmp_path / "vae.ckpt")
    genes, labels = expression(samples=16, shift=1.5)
    plain = quick(genes, labels, pretrained=trained).table
    moved = quick(genes.iloc[:, ::-1] * 3 - 20, labels, pretrained=tmp_path / "vae.ckpt").table
    np.testing.assert_allclose(moved.weight[:20], plain.weight[:20], atol=0.01)
    partly = genes.iloc[:, :150].assign(novel=genes.G199)
    assert found(quick(partly, labels, pretrained=trained, frozen=True).table) >= 8
    assert b"S001" not in (tmp_path / "vae.ckpt").read_bytes()
    with pytest.raises(radfs.InputError, match="Only 0"):
        quick(genes.add_prefix("x"), labels, pretrained=trained)


def test_a_confounding_batch_is_no_signal_once_it_is_a_covariate(expression):
    genes, batch = expression(shift=3)
    labels = batch.where(np.random.default_rng(0).random(80) > 0.2, 1 - batch)
    sheet = pd.DataFrame({"ill": labels, "batch": batch.map({0: "a", 1: "b"})})
    assert quick(genes, sheet).table.signal.all()
    assert not quick(genes, sheet, covariates="batch").table.signal.any()
    assert not quick(genes, labels, covariates=sheet[["batch"]][::-1]).table.signal.any()
    with pytest.raises(radfs.InputError, match="determine"):
        quick(genes, sheet.assign(ill=batch), covariates="batch")


@pytest.mark.parametrize("likelihood", ["gaussian", "negative_binomial"])
def test_deeper_sequencing_of_cases_is_no_signal(likelihood, found):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    rates = random.lognormal(4, 1, 200) * random.gamma(10, 0.1, (60, 200)) * (1 + labels[:, None])
    counts = pd.DataFrame(random.poisson(rates)).add_prefix("G")
    assert not quick(counts, labels, model=radfs.VAE(likelihood=likelihood)).table.signal.any()
    counts.iloc[:, :10] *= 1 + labels[:, None]
    assert found(quick(counts, labels, model=radfs.VAE(likelihood=likelihood)).table) == 10


def test_values_missing_in_cases_are_no_signal(expression):
    genes, labels = expression(shift=0)
    genes.iloc[1:60:2, :10] = np.nan
    table = quick(genes, labels).table
    assert not table.signal.any() and table.weight.notna().all()


def test_pseudo_samples_are_balanced_and_scatter_round_their_seeds(expression):
    genes, labels = expression()
    labels[40:] = 0

    def drawn(**options):
        return quick(genes, labels, seeds=0.1, draws=3, export=True, **options).ranking

    still = drawn(variance=0.0)
    assert still.pseudo_samples.case.value_counts().tolist() == [18, 18]
    assert still.latent.kind.value_counts().to_dict() == {"sample": 72, "pseudo": 36, "seed": 8}

    def distance(ranking):
        values = ranking.pseudo_samples[genes.columns].to_numpy()
        return np.abs(values[:, None] - genes.to_numpy()).mean(2).min(1).mean()

    assert distance(still) < 1e-4 < distance(drawn(variance=0.01)) < distance(drawn(variance=1.0))
    assert distance(drawn(variance=0.0, residuals=False)) > 0.1


def test_the_command_ranks_and_its_checkpoint_classifies(expression, found, tmp_path):
    genes, labels = expression(shift=2)
    genes.T.to_csv(tmp_path / "genes.tsv", sep="\t")
    labels.to_csv(tmp_path / "labels.csv")
    files = [f"--data.features={tmp_path}/genes.tsv", f"--data.labels={tmp_path}/labels.csv"]
    main(["--config", "configs/eps.yaml", *files, "--eps.export=true", f"--out={tmp_path}/out"])
    table = pd.read_csv(tmp_path / "out" / "ranking.tsv", sep="\t")
    assert found(table) == 10
    assert table.feature.tolist() == quick(genes, labels).table.feature.tolist()
    assert (tmp_path / "out" / "pseudo_samples.tsv").is_file()
    assert "S001" not in (tmp_path / "out" / "report.html").read_text()
    new, truth = expression(1, shift=2)
    assert roc_auc_score(truth, radfs.classify(tmp_path / "out", new.iloc[:, :0:-1]).ill) > 0.95


def test_the_published_config_runs(expression, tmp_path):
    genes, labels = expression(genes=30, shift=6)
    genes.join(labels).to_csv(tmp_path / "genes.csv")
    files = [
        f"--data.features={tmp_path}/genes.csv",
        "--data.endpoints=ill",
        f"--out={tmp_path}/out",
    ]
    shorter = ["--eps.latent_regression.epochs=20", "--eps.final_regression.epochs=5"]
    main(["--config", "configs/eps_published.yaml", *files, *shorter])
    summary = pd.read_csv(tmp_path / "out" / "ranking_summary.tsv", sep="\t").iloc[0]
    assert (summary.case_seeds, summary.control_seeds) == (1, 1)
    assert summary.signal and summary.auc > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "needs labels"),
        ({"seeds": 1.5}, "seeds is"),
        ({"draws": 0}, "draws"),
        ({"distribution": "cauchy"}, "distribution"),
        ({"final_regression": {"optimizer": "newton"}}, "optimizer"),
        ({"group": np.arange(80) % 6}, "from 3 patients"),
        ({"model": radfs.VAE(folds=5)}, "trains on everyone"),
        ({"draws": 10**9, "export": True}, "lower draws"),
    ],
)
def test_mistakes_are_named(expression, options, message):
    genes, labels = expression()
    with pytest.raises(radfs.InputError, match=message):
        radfs.rank(genes, **{"labels": labels} | options)


def test_tumours_are_told_from_normal_tissue(public_data):
    results = quick(public_data / "tcga" / "STAD.csv.gz", endpoints="tumour", pretrained="tcga-vae")
    assert results.ranking.summary.auc[0] > 0.9
    assert any("32 patients" in note for note in results.notes)


@pytest.mark.parametrize("slip", [lambda row: 1000 * row, np.exp])
def test_a_sample_in_other_units_does_not_hide_the_signal(expression, found, slip):
    table, labels = expression(genes=1000)
    table.iloc[0], table.iloc[3] = np.nan, slip(table.iloc[3])
    results = radfs.rank(table.clip(0), labels, half_samples=2)
    assert results.exclusions.set_index("reason").id["on another scale"] == "S003"
    assert found(results.table) >= 9
    assert results.ranking.summary.auc[0] > 0.95


def test_outliers_are_kept_if_asked_for_or_if_they_could_be_the_cases(expression):
    table, labels = expression()
    table.iloc[1] += 50
    assert radfs.ExpressionDataModule(table, labels, keep_outliers=True).study.exclusions.empty
    table.iloc[3:11:2] += 50
    study = radfs.ExpressionDataModule(table, labels).study
    assert study.exclusions.empty
    assert any(note.startswith("5 samples are far") for note in study.notes)
