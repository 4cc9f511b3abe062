import math

import numpy as np
import pytest
import torch
from torch import nn

import lightning_radfs as radfs
from lightning_radfs import DenoisingSparseAE, InputError
from lightning_radfs.api.run import run
from lightning_radfs.callbacks.history import TrainingHistory
from lightning_radfs.data.study import Reading
from tests.engine.parts import Convolutional, Dropping, Normalised, Recurrent, fitted, linked

PLAIN = {"masking": 0, "noise": 0, "decay": False, "batch_size": 32, "folds": 3, "penalty": 0.05}


def squared_error(**options):
    return DenoisingSparseAE(denoising=False, **options)


def flat(model):
    return torch.cat([tensor.flatten() for tensor in model.stack.parameters()])


@pytest.mark.parametrize(
    "make", [DenoisingSparseAE, squared_error, Convolutional, Normalised, Recurrent]
)
def test_a_stacked_learner_equals_the_network_trained_alone(make):
    genotypes, phenotypes = linked()
    genotypes.iloc[::7, 2] = np.nan
    stacked, learner = fitted(make(**PLAIN), genotypes, phenotypes, epochs=3), 1
    alone = fitted(make(**PLAIN), genotypes, phenotypes, epochs=0).network(0, learner).train()

    calls = torch.tensor(genotypes.to_numpy(np.float32))
    inputs = (calls - calls.nanmean(0)).nan_to_num()
    optimizer = torch.optim.Adam(alone.parameters(), stacked.learning_rate)
    for epoch in range(3):
        order = torch.from_numpy(stacked.engine.draw(0, learner, epoch)[0])
        for rows in order.tensor_split(math.ceil(len(order) / 32)):
            code = alone["encoder"](inputs[rows])
            output = alone["decoder"](code).view(len(rows), -1, 12)
            if stacked.categorical:
                classes = calls[rows].nan_to_num(-100).long()
                error = nn.functional.cross_entropy(output, classes, reduction="sum")
            else:
                error = (output[:, 0] - inputs[rows])[~calls[rows].isnan()].square().sum()
            optimizer.zero_grad()
            ((error + 0.05 * code.abs().sum()) / len(rows)).backward()
            optimizer.step()

    expected = alone.state_dict()
    torch.testing.assert_close(
        stacked.network(0, learner).state_dict(), expected, atol=2e-4, rtol=0
    )
    other = stacked.network(0, 0).state_dict()
    assert not all(torch.allclose(other[name], expected[name], atol=1e-2) for name in expected)


def test_members_do_not_depend_on_their_company():
    cohort = linked(blocks=8)
    options = {"window": 8, "folds": 2}
    together = fitted(DenoisingSparseAE(penalty=[0.01, 1.0], **options), *cohort)
    apart = fitted(DenoisingSparseAE(penalty=0.01, wave_size=1, **options), *cohort)
    assert len(together.engine.waves.members) == 1 < len(apart.engine.waves.members)
    for name, weights in apart.stack.weights().items():
        torch.testing.assert_close(together.stack.weights()[name][::2], weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("make", [DenoisingSparseAE, Dropping])
def test_a_seed_repeats_a_run_and_leaves_the_global_stream_alone(make):
    state = torch.get_rng_state()
    first = flat(fitted(make(), *linked(), seed=1))
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(3)
    assert torch.equal(first, flat(fitted(make(), *linked(), seed=1)))
    assert not torch.equal(first, flat(fitted(make(), *linked(), seed=2)))


def test_dropout_differs_between_members_and_is_off_in_scoring():
    model = fitted(Dropping(), *linked())
    twins, inputs = model.stack.weights(torch.tensor([0, 0])), torch.ones(2, 5, 12)
    assert torch.equal(*model.eval().reconstruct(twins, inputs)[0])
    assert not torch.equal(*model.train().reconstruct(twins, inputs)[0])


def test_true_calls_are_the_target_when_given():
    calls, phenotypes = linked(people=300)
    noise = np.random.default_rng(1).normal(0, 0.45, calls.shape)
    dosages = (calls + noise + 0.3).clip(0, 2)

    def mistakes(truth):
        model = fitted(DenoisingSparseAE(folds=2), dosages, phenotypes, 25, truth=truth)
        return (model.probabilities(dosages).argmax(1).numpy() != calls).mean(axis=None)

    assert mistakes(calls) < 0.6 * mistakes(None)


def test_five_categories():
    genotypes, phenotypes = linked()
    data = radfs.GenotypeDataModule(2 * genotypes, phenotypes, reading=Reading(categories=5))
    model = DenoisingSparseAE()
    run(model, data, [], epochs=30)
    chances = model.probabilities(2 * genotypes)
    assert chances.shape == (120, 5, 12)
    assert (chances.argmax(1).numpy() == 2 * genotypes).mean(axis=None) > 0.9


def test_held_out_controls_choose_the_penalty_and_the_curves_follow_it():
    cohort = linked(people=200)
    grid, single = (
        fitted(DenoisingSparseAE(penalty=penalty), *cohort, 10, [TrainingHistory(points=5)])
        for penalty in ([50.0, 0.001, 5.0], 0.001)
    )
    assert "penalty 0.001, chosen on held-out controls" in grid.results.notes[-1]
    errors = grid.reconstruction.errors(0), single.reconstruction.errors(0)
    torch.testing.assert_close(*errors, atol=1e-3, rtol=0)
    np.testing.assert_allclose(grid.results.history.value, single.results.history.value, atol=1e-2)


@pytest.mark.parametrize("make", [DenoisingSparseAE, squared_error])
def test_curves_equal_the_metrics_of_all_members(make):
    from sklearn.metrics import roc_auc_score

    genotypes, phenotypes = linked(people=300)
    genotypes.iloc[::9, 1] = np.nan
    model = fitted(
        make(warm_start=False, window=8, wave_size=4), genotypes, phenotypes, 4, [TrainingHistory()]
    )
    history = model.results.history.set_index(["split", "metric", "epoch"]).value
    assert len(history) == 2 * 3 * 4
    assert history["train", "loss", 4] < history["train", "loss", 1]

    errors, right, areas = [], [], []
    for learner, held_out in enumerate(model.engine.splits.validation):
        people = genotypes[held_out].to_numpy()
        known = ~np.isnan(people)
        if model.categorical:
            chances = model.probabilities(people, learner)
            guess, carrier = chances.argmax(1), 1 - chances[:, 0]
        else:
            guess, carrier = model(people, learner).round().clamp(0, 2), model(people, learner)
        errors += model.anomaly(people, learner)[known].tolist()
        right += (guess.numpy() == people)[known].tolist()
        areas += [roc_auc_score(people[k, j] > 0, carrier[k, j]) for j, k in enumerate(known.T)]
    expected = {"loss": np.mean(errors), "accuracy": np.mean(right), "auc": np.mean(areas)}
    for metric, value in expected.items():
        assert history["held_out", metric, 4] == pytest.approx(float(value), abs=1e-3)


class Misshapen(radfs.Autoencoder):
    def build(self, features, outputs):
        return nn.Linear(features, 4), nn.Linear(4, features)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Misshapen, r"must give \[outputs, features\] = \[3, 12\]"),
        (lambda: DenoisingSparseAE(layers=[10**5, 10**5]), "weights; the limit is"),
        (lambda: DenoisingSparseAE(layers=[500, 500], learners=9000), "weights; the limit is"),
        (lambda: DenoisingSparseAE(learners=10**9), "learners; the limit is"),
        (lambda: DenoisingSparseAE(folds=1, penalty=[0.1, 1]), "needs held-out people"),
        (lambda: DenoisingSparseAE(folds=500), "too few for 500 folds"),
        (lambda: DenoisingSparseAE(learning_rate=1e30), "diverged"),
        (lambda: DenoisingSparseAE(masking=2), "masking must be from 0 to 1"),
        (lambda: Convolutional(channels=nn.ReLU()), "must be numbers, text or lists"),
    ],
)
@pytest.mark.filterwarnings("ignore:Attribute 'channels'")
def test_impossible_models_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        fitted(make(), *linked())
