import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import lightning_radfs as radfs
from lightning_radfs.api.run import run
from lightning_radfs.models.likelihoods import LIKELIHOODS


def fitted(model, genes, epochs=10):
    run(model, radfs.ExpressionDataModule(genes), [], epochs=epochs)
    return model


def as_counts(genes, seed=0):
    random = np.random.default_rng(seed)
    rates = 2 ** (genes - 2) * random.uniform(0.4, 2.5, (len(genes), 1))
    return pd.DataFrame(random.poisson(rates), *genes.axes)


def test_errors_are_negative_log_likelihoods():
    output = torch.tensor([[0.3, 11.0], [-1.0, -4.0]])
    counts, shares = torch.tensor([2.0, 61_000]), torch.tensor([1.0, 0.0])
    mean, noise = output.double().numpy()
    size = np.exp(-noise)
    for name, target, expected in [
        ("gaussian", shares, stats.norm.logpdf(shares, mean, np.exp(noise / 2))),
        ("bernoulli", shares, stats.bernoulli.logpmf(shares, stats.logistic.cdf(mean))),
        (
            "negative_binomial",
            counts,
            stats.nbinom.logpmf(counts, size, size / (size + np.exp(mean))),
        ),
    ]:
        np.testing.assert_allclose(LIKELIHOODS[name].error(output, target), -expected, rtol=1e-5)


def test_the_penalty_is_the_kl_divergence():
    code = torch.tensor([[[0.5, -1.0, -2.0, 0.3]]])
    posterior = torch.distributions.Normal(code[..., :2], (code[..., 2:] / 2).exp())
    expected = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    torch.testing.assert_close(radfs.VAE().latent(code)[1], expected.sum(-1))


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli", "negative_binomial"])
@pytest.mark.parametrize("layers", [[8], [32, 8]])
def test_new_samples_are_reconstructed_in_their_units(expression, tmp_path, likelihood, layers):
    genes, new = (expression(seed, samples=120, genes=60)[0] for seed in (0, 1))
    truth, unit = new, np.asarray
    if likelihood == "negative_binomial":
        genes, new, unit = as_counts(genes), as_counts(new), np.log2
    genes = genes.mask(np.random.default_rng(0).random(genes.shape) < 0.02)
    model = radfs.VAE(layers, "tanh", likelihood, folds=1, learning_rate=0.01, penalty=0.1)
    fitted(model, genes, 80 if len(layers) > 1 else 10).trainer.save_checkpoint(tmp_path / "m.ckpt")
    loaded = radfs.VAE.load_from_checkpoint(tmp_path / "m.ckpt")
    torch.testing.assert_close(loaded(new), model(new))
    missed = truth - unit(loaded(new).numpy())
    if likelihood == "negative_binomial":
        missed = missed.sub(missed.mean(axis=1), axis=0)
    else:
        assert missed.mean().abs().max() < 0.5
    assert missed.var().mean() < 0.3 * truth.var().mean()


def test_reconstruction_probability_flags_a_value_that_breaks_the_pattern(expression):
    model = fitted(radfs.VAE([8], folds=1), expression(samples=150)[0])
    new = expression(1)[0]
    new.iloc[4, 17] += 4
    errors = model.anomaly(new)
    assert int(errors.argmax()) == 4 * 200 + 17
    torch.testing.assert_close(model.anomaly(new[4:6]), errors[4:6], atol=1e-3, rtol=1e-3)


def test_scaling_is_optional(expression):
    genes = expression()[0]
    scaled, raw = (fitted(radfs.VAE(folds=1, scale=scale), genes) for scale in (True, False))
    np.testing.assert_allclose(scaled.layout.scale, genes.std(ddof=0), rtol=1e-4)
    assert (raw.layout.scale == 1).all() and (raw.layout.centre == 0).all()
    assert (genes - raw(genes).numpy()).std().mean() < 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "negative_binomial"}, "needs counts"),
        ({"likelihood": "categorical"}, "for genotypes"),
        ({"likelihood": "bernoulli", "scale": False}, "from 0 to 1"),
        ({"likelihood": "poisson"}, "Unknown likelihood"),
        ({"layers": []}, "latent dimension"),
    ],
)
def test_a_likelihood_must_suit_the_data(expression, options, message):
    with pytest.raises(radfs.InputError, match=message):
        fitted(radfs.VAE(folds=1, **options), expression()[0])


@pytest.fixture(scope="module")
def genotypes():
    random = np.random.default_rng(0)
    calls = pd.DataFrame(random.binomial(2, 0.3, (300, 30)), columns=[f"rs{n}" for n in range(30)])
    calls["rs8"] = 2 - calls["rs8"]
    calls.index = [f"P{n}" for n in calls.index]
    risks = {"itch": calls.rs3, "rash": 2 - calls.rs8}
    return calls, pd.DataFrame(risks).mul(0.3).add(0.05).gt(random.random((300, 2))).astype(int)


def test_it_selects_variants(genotypes):
    results = radfs.select(*genotypes, model=radfs.VAE([16, 4]), epochs=3)
    hits = results.table.query("selected and endpoint in ('itch', 'rash')")
    assert set(zip(hits.endpoint, hits.variant, strict=True)) == {("itch", "rs3"), ("rash", "rs8")}
    assert results.samples.anomaly_score.notna().all()


@pytest.mark.parametrize("window", [None, 12])
def test_it_ranks_variants_for_each_endpoint(genotypes, window):
    model = radfs.VAE([16, 4], window=window)
    results = radfs.rank(radfs.GenotypeDataModule(*genotypes), model=model, epochs=3, export=True)
    best = results.table.query("rank == 1")[["endpoint", "feature", "direction", "signal"]]
    assert best.to_numpy().tolist() == [["itch", "rs3", "up", True], ["rash", "rs8", "down", True]]
    drawn = results.ranking.pseudo_samples
    assert drawn.rs8.between(0, 2).all() and drawn.rs8.mean() > 1.1
    risk = radfs.classify(model, genotypes[0].iloc[:, ::-1])
    np.testing.assert_allclose(risk.mean(), genotypes[1].mean(), atol=0.01)
