"""The model in a plain Trainer, with Lightning's own callbacks and tools."""

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer, callbacks
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner
from torch.nn.functional import cross_entropy

import lightning_radfs as radfs
from lightning_radfs import DenoisingSparseAE, InputError, KSDeltaSelection, RiskScoring
from lightning_radfs.callbacks.history import TrainingHistory
from lightning_radfs.data.study import QC
from lightning_radfs.models.likelihoods import CrossEntropy
from lightning_radfs.zoo.prediction import predict
from tests.engine.parts import Lenient, assert_learned, linked

pytestmark = pytest.mark.filterwarnings("ignore:.*LeafSpec", "ignore:The number of training")
WAVES = {"window": 8, "wave_size": 4, "warm_start": False}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cohort(seed=0):
    return radfs.GenotypeDataModule(*linked(seed=seed), qc=QC(enabled=False))


def plain(*given, **options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = quiet | {"max_epochs": 3, "accelerator": "cpu"} | options
    return Trainer(callbacks=list(given), **options)


def fit(model, *given, **options):
    plain(*given, **options).fit(model, cohort())
    return model


def flat(model):
    return torch.cat([tensor.detach().flatten(1) for tensor in model.parameters()], 1)


def test_every_epoch_is_logged_with_the_true_learning_rate():
    logger = CSVLogger("logs")
    fit(DenoisingSparseAE(**WAVES), callbacks.LearningRateMonitor(), logger=logger, max_epochs=6)
    logged = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    for split in ("train", "val", "held_out"):
        for metric, sign in {"loss": -1, "accuracy": 1, "auc": 1}.items():
            curve = logged[f"{split}_{metric}"].dropna()
            assert len(curve) == 6 and sign * (curve.iloc[-1] - curve.iloc[0]) > 0
    rates = logged["lr-Adam"].dropna()
    assert rates.iloc[0] == pytest.approx(0.003) and 0 < rates.iloc[-1] < 0.002


def test_train_loss_is_the_error_of_all_members():
    model = fit(
        DenoisingSparseAE(**WAVES, folds=2, masking=0, noise=0, penalty=0, learning_rate=1e-9)
    )
    # Every training person fits in the sample that `train_clean_loss` is measured on.
    logged = model.trainer.callback_metrics
    assert logged["train_loss"].item() == pytest.approx(
        logged["train_clean_loss"].item(), rel=0.005
    )


def test_the_cross_entropy_is_torchs():
    random = torch.Generator().manual_seed(0)
    logits = torch.randn(40, 3, 7, generator=random).mul(2).requires_grad_()
    calls = torch.randint(-1, 3, (40, 7), generator=random)
    ours = CrossEntropy.apply(logits, torch.where(calls < 0, torch.nan, calls), 0.1)
    theirs = 0.1 * cross_entropy(logits, calls, ignore_index=-1, reduction="sum")
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, logits) for loss in (ours, theirs)))


def test_the_loss_and_optimiser_that_lightning_sees_do_the_training():
    class Still(DenoisingSparseAE):
        def training_step(self, batch, batch_idx):
            return 0 * super().training_step(batch, batch_idx)

    class Scheduled(DenoisingSparseAE):
        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), 0.01)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0)]

    start = flat(fit(DenoisingSparseAE(**WAVES), max_epochs=0))
    assert torch.equal(flat(fit(Still(**WAVES))), start)
    once = flat(fit(Scheduled(**WAVES), max_epochs=1))
    assert (once != start).any(1).all() and torch.equal(flat(fit(Scheduled(**WAVES))), once)


@pytest.mark.parametrize(("algorithm", "norm"), [("norm", 2), ("value", np.inf)])
def test_each_member_is_clipped_on_its_own(algorithm, norm):
    class OneStep(DenoisingSparseAE):
        def make_optimizer(self, parameters):
            return torch.optim.SGD(parameters, 1)

    options = {"gradient_clip_val": 0.01, "gradient_clip_algorithm": algorithm}
    before, after = (fit(OneStep(batch_size=999), max_epochs=n, **options) for n in (0, 1))
    moved = (flat(after) - flat(before)).norm(norm, dim=1)
    torch.testing.assert_close(moved, torch.full((5,), 0.01))


def test_early_stopping_and_the_best_checkpoint():
    best = callbacks.ModelCheckpoint("best", monitor="val_loss")
    stop = callbacks.EarlyStopping("val_loss", patience=1, min_delta=0.01)
    model = DenoisingSparseAE(**WAVES)
    fit(model, best, stop, KSDeltaSelection(), max_epochs=200, enable_checkpointing=True)
    assert 3 < model.current_epoch < 100 and len(model.results.table)
    assert_learned(model)
    loaded = DenoisingSparseAE.load_from_checkpoint(best.best_model_path)
    for (found,) in (
        model.trainer.validate(model, cohort(), ckpt_path="best"),
        plain().validate(loaded, cohort()),
        plain().validate(DenoisingSparseAE(**WAVES), cohort(), ckpt_path=best.best_model_path),
    ):
        assert found["val_loss"] == pytest.approx(best.best_model_score.item(), rel=1e-4)
    loaded.seed = 1
    with pytest.raises(InputError, match="folds cannot be found"):
        plain().validate(loaded, cohort())


@pytest.mark.filterwarnings("ignore:You're resuming from a checkpoint")
@pytest.mark.parametrize(
    "when", [{"every_n_train_steps": 4}, {"save_on_train_epoch_end": False}, {}]
)
def test_lightnings_checkpoints_resume_to_the_same_weights(when, tmp_path):
    saver = callbacks.ModelCheckpoint("all", "{step}", save_top_k=-1, **when)
    whole = fit(DenoisingSparseAE(**WAVES), saver, enable_checkpointing=True)
    resumed = DenoisingSparseAE(**WAVES)
    plain().fit(resumed, cohort(), ckpt_path=min((tmp_path / "all").iterdir()))
    assert torch.equal(flat(resumed), flat(whole))


def test_a_stop_waits_for_every_wave():
    class Stop(callbacks.Callback):
        def on_train_batch_end(self, trainer, *args):
            trainer.should_stop |= trainer.global_step == 1

    timed = fit(DenoisingSparseAE(**WAVES, decay=False), Stop())
    assert torch.equal(
        flat(timed), flat(fit(DenoisingSparseAE(**WAVES, decay=False), max_epochs=1))
    )


def test_fast_dev_run_goes_through_every_part():
    model = fit(DenoisingSparseAE(**WAVES), KSDeltaSelection(), fast_dev_run=True)
    assert model.global_step == 1 and len(model.results.table)
    assert {"train_loss", "val_loss"} <= set(model.trainer.callback_metrics)


@pytest.mark.parametrize("make", [DenoisingSparseAE, radfs.VAE])
def test_the_learning_rate_finder_sweeps_and_the_fit_takes_its_rate(make):
    trainer, model, data = plain(), make(window=8, wave_size=4, decay=False), cohort()
    found = Tuner(trainer).lr_find(model, datamodule=data, min_lr=1e-5, max_lr=10, num_training=60)
    assert max(found.results["lr"]) > 0.01
    assert found.results["loss"][-1] > 2 * min(found.results["loss"])
    trainer.fit(model, data)
    direct = fit(make(window=8, wave_size=4, decay=False, learning_rate=found.suggestion()))
    assert torch.equal(flat(model), flat(direct))


def test_test_scores_people_by_learners_that_did_not_see_them():
    model = fit(DenoisingSparseAE(**WAVES), radfs.AnomalyScoring())
    (own,) = model.trainer.test(model, cohort())
    assert own["test_loss"] == pytest.approx(model.results.samples.anomaly_score.mean(), rel=1e-4)
    (other,) = plain().test(model, cohort(1))
    errors = [model.anomaly(linked(seed=1)[0], learner).mean() for learner in range(5)]
    assert other["test_loss"] == pytest.approx(np.mean(errors), rel=1e-4)


def test_predict_aligns_a_cohort_to_a_zoo_model():
    model = radfs.zoo.load("demo")
    shape = 50, len(model.layout.mean)
    dosages = np.random.default_rng(0).uniform(0, model.categories - 1, shape).round(2)
    table = pd.DataFrame(dosages, columns=model.layout.features["name"]).iloc[:, :4:-1]
    (batch,) = plain().predict(model, radfs.GenotypeDataModule(table, qc=QC(enabled=False)))
    dosages[:, :5] = np.nan
    np.testing.assert_allclose(batch["latent"], model.encode(dosages), atol=1e-3)
    found = predict(model, table)
    np.testing.assert_allclose(batch["denoised"], found.denoised, atol=1e-4)
    np.testing.assert_allclose(batch["anomaly"], found.anomaly.anomaly_score, atol=1e-4)


def test_a_vae_validates_and_predicts_expression():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9))).add_prefix("g")
    model, trainer, data = radfs.VAE([2]), plain(), radfs.ExpressionDataModule(genes)
    trainer.fit(model, data)
    last = trainer.callback_metrics["val_loss"].item()
    assert trainer.validate(model, data) == [
        pytest.approx({"val_loss": last, "held_out_loss": last})
    ]
    torch.testing.assert_close(trainer.predict(model, data)[0]["latent"], model.encode(genes))


@pytest.mark.parametrize(
    "option",
    [
        {"limit_train_batches": 1},
        {"limit_train_batches": 0.0},
        {"overfit_batches": 1},
        {"limit_val_batches": 0.5},
        {"max_steps": 5},
        {"min_steps": 5},
        {"val_check_interval": 0.5},
        {"val_check_interval": "00:00:00:05"},
        {"accumulate_grad_batches": 2},
        {"overfit_batches": 1.0},
        {"sync_batchnorm": True},
    ],
)
def test_an_option_that_cannot_work_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        fit(DenoisingSparseAE(), **option)


@pytest.mark.parametrize(
    "callback",
    [
        callbacks.BatchSizeFinder(),
        callbacks.ModelPruning("l1_unstructured"),
        callbacks.StochasticWeightAveraging(0.01),
        callbacks.WeightAveraging(),
    ],
)
def test_a_callback_that_cannot_work_is_refused(callback):
    with pytest.raises(InputError, match=f"{type(callback).__name__} cannot apply"):
        fit(DenoisingSparseAE(), callback)


def test_a_monitor_needs_validation_to_run():
    best = callbacks.ModelCheckpoint(monitor="val_loss")
    with pytest.raises(InputError, match="limit_val_batches=0"):
        fit(DenoisingSparseAE(), best, limit_val_batches=0, enable_checkpointing=True)


def test_without_folds_val_loss_is_logged_and_held_out_if_it_is_monitored():
    model = fit(radfs.VAE([2], folds=1), TrainingHistory())
    logged = dict(model.trainer.callback_metrics)
    assert logged["val_loss"] == logged["train_clean_loss"] and "held_out_loss" not in logged
    assert set(model.results.history.split) == {"train"} and model.engine.splits.train.all()
    assert list(model.trainer.validate(model, cohort())[0])[0] == "val_loss"
    with pytest.raises(InputError, match="nobody can be scored fairly"):
        model.trainer.test(model, cohort())

    best = callbacks.ModelCheckpoint("best", monitor="val_loss")
    model = fit(radfs.VAE([2], folds=1), best, enable_checkpointing=True)
    splits = model.engine.splits
    assert splits.validation.sum() == 12 and (splits.validation != splits.train).all()
    (found,) = plain().validate(radfs.VAE.load_from_checkpoint(best.best_model_path), cohort())
    assert found["held_out_loss"] == pytest.approx(best.best_model_score.item(), rel=1e-4)


def test_a_ranking_stops_early_on_people_chosen_without_their_labels():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9))).add_prefix("g")
    models = radfs.VAE([2]), radfs.VAE([2])
    for model, labels in zip(models, (np.arange(40) % 2, np.arange(40) // 20), strict=True):
        stop = callbacks.EarlyStopping("val_loss", patience=0, min_delta=9)
        assert len(radfs.rank(genes, labels, model=model, trainer={"callbacks": stop}).table) == 9
        assert model.current_epoch == 2
    assert torch.equal(*map(flat, models))


def test_stages_that_exclude_each_other_are_refused():
    with pytest.raises(InputError, match="Lenient would replace the selection"):
        fit(DenoisingSparseAE(), KSDeltaSelection(), Lenient())
    with pytest.raises(InputError, match="separate fits"):
        fit(DenoisingSparseAE(), KSDeltaSelection("ks"), radfs.ExtremePseudoSampling())


def test_a_stage_may_have_a_constructor_of_its_own():
    class Say(radfs.Stage):
        def __init__(self, word):
            self.word = word

        def run(self, trainer, pl_module):
            pl_module.results.notes.append(self.word)

    assert fit(DenoisingSparseAE(), Say("done"), max_epochs=1).results.notes[-1] == "done"


@pytest.mark.parametrize("size", [1, 3])
def test_the_papers_learners_score_no_relative_of_those_they_trained_on(size):
    genotypes, phenotypes = linked()
    family = np.arange(120) // size
    data = radfs.GenotypeDataModule(
        genotypes, phenotypes.assign(family=family), ["a"], group="family", qc=QC(enabled=False)
    )
    model = DenoisingSparseAE()
    plain(KSDeltaSelection("ks"), max_epochs=1).fit(model, data)
    splits, is_case = model.engine.splits, phenotypes.a.to_numpy() == 1
    for train, scored, held_out in zip(splits.train, splits.scored, splits.validation, strict=True):
        assert not set(family[train]) & set(family[scored]) and scored[held_out].all()
        assert is_case.sum() <= held_out.sum() < is_case.sum() + size
    cases, controls = model.reconstruction.pooled(0, "a")
    assert cases.shape[1] == (splits.scored & is_case).sum() > 0
    assert controls.shape[1] == splits.validation.sum()


def test_stages_in_the_wrong_order_are_refused_and_leave_no_needs_behind():
    model = DenoisingSparseAE()
    with pytest.raises(InputError, match="Put RiskScoring after KSDeltaSelection"):
        fit(model, RiskScoring(), KSDeltaSelection())
    with pytest.raises(InputError, match="RiskScoring needs the selection"):
        fit(model, RiskScoring())
    assert fit(model, KSDeltaSelection(enabled=False), RiskScoring()).results.risk is None
    assert fit(model, KSDeltaSelection("combined"), max_epochs=1).n_learners == 30
    assert fit(model, max_epochs=1).n_learners == 5
