import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from lightning.pytorch.plugins import MixedPrecision

import lightning_radfs as radfs
from lightning_radfs.api.run import run
from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.ensemble.ranks import Ranks
from lightning_radfs.stats.products import fast_products
from tests.engine import parts
from tests.engine.parts import assert_finds_the_demo, command, weights

# Two windows and five waves, so that two ranks get unequal shares.
JOB = ["fit", "--data.genotypes=demo", "--model.window=64", "--model.wave_size=2"]
JOB += ["--trainer.max_epochs=6", "--trainer.accelerator=cpu", "--checkpoint_seconds=0"]
JOB += ["--model.warm_start=false"]
TWO = ["--trainer.devices=2", "--trainer.strategy=ddp"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def cold():
    """From random weights: the warm start has a low error before any step."""
    return radfs.DenoisingSparseAE(warm_start=False)


def die(epoch, rank=0):
    flag = "--trainer.callbacks"
    return [f"{flag}+=tests.engine.parts.Die", f"{flag}.epoch={epoch}", f"{flag}.rank={rank}"]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    model = radfs.DenoisingSparseAE(window=64, wave_size=2, warm_start=False)
    radfs.select("demo", model=model, epochs=6, out=out, trainer={"accelerator": "cpu"})
    assert len(model.engine.waves.members) == 5
    return out


def assert_loss_fell(out):
    loss = (
        pd.read_table(out / "history.tsv").query("split == 'held_out' and metric == 'loss'").value
    )
    assert loss.iloc[-1] < 0.9 * loss.iloc[0]


def assert_same_run(done, out, alone):
    assert done.returncode == 0, done.stderr
    assert_loss_fell(out)
    assert torch.equal(weights(out / "model.ckpt"), weights(alone / "model.ckpt"))
    for name in ("selection.tsv", "samples.tsv", "history.tsv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(at / name, sep="\t") for at in (out, alone)))
    assert done.stdout.count("Analysed") == 1
    assert not (out / "last.ckpt").exists()


def test_a_killed_run_resumes_on_two_processes(tmp_path, alone):
    assert command(*JOB, "--out=run", *die(2), cwd=tmp_path).returncode == -9
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["last.ckpt"]
    done = command(*JOB, *TWO, "--out=run", "--ckpt_path=run/last.ckpt", cwd=tmp_path)
    assert_same_run(done, tmp_path / "run", alone)
    assert_finds_the_demo(tmp_path / "run")


def test_a_lost_rank_is_an_error_and_one_process_can_finish(tmp_path, alone):
    out = tmp_path / "run"
    radfs.select(*parts.linked(), epochs=1, out=out)
    earlier = (out / "selection.tsv").read_bytes()
    done = command(*JOB, *TWO, "--out=run", *die(3, rank=1), cwd=tmp_path)
    assert done.returncode and "Traceback" not in done.stderr
    assert (out / "selection.tsv").read_bytes() == earlier
    done = command(*JOB, "--out=run", "--ckpt_path=run/last.ckpt", cwd=tmp_path)
    assert_same_run(done, out, alone)


@pytest.mark.parametrize(("strategy", "wave"), [("ddp", 2), ("ddp_spawn", 5)])
def test_two_processes_stop_early_where_one_does(strategy, wave, tmp_path):
    """With waves of five, the second process has nothing to train."""
    words = ["fit", "--data.genotypes=demo", "--model=tests.engine.parts.Normalised"]
    words += [f"--model.wave_size={wave}", "--trainer.accelerator=cpu", "--risk.enabled=false"]
    words += ["--trainer.gradient_clip_val=1", "--trainer.callbacks+=EarlyStopping"]
    words += ["--trainer.callbacks.monitor=val_loss", "--trainer.callbacks.min_delta=9"]
    two = ["--trainer.devices=2", f"--trainer.strategy={strategy}", "--out=two"]
    for done in (command(*words, *more, cwd=tmp_path) for more in (["--out=one"], two)):
        assert done.returncode == 0, done.stderr
    assert torch.equal(*(weights(tmp_path / name / "model.ckpt") for name in ("one", "two")))
    one, two = (pd.read_table(tmp_path / name / "history.tsv") for name in ("one", "two"))
    pd.testing.assert_frame_equal(one, two)
    assert two.epoch.max() == 4


def test_two_nodes_share_the_papers_rule_a_grid_and_cross_validation(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    words = [*JOB[:2], "--config=configs/thesis.yaml", "--model.learners=2", "--risk.cv_folds=2"]
    words += ["--trainer.max_epochs=2", "--trainer.accelerator=cpu"]

    def node(rank):
        variables = meeting | {"NODE_RANK": str(rank)}
        return command(*words, "--trainer.num_nodes=2", "--out=two", cwd=tmp_path, **variables)

    with ThreadPoolExecutor() as pool:
        runs = [*pool.map(node, [0, 1]), command(*words, "--out=one", cwd=tmp_path)]
    assert [done.returncode for done in runs] == [0, 0, 0], [done.stderr for done in runs]
    assert runs[0].stdout and not runs[1].stdout
    for name in ("selection.tsv", "risk_performance.tsv"):
        assert (tmp_path / "one" / name).read_text() == (tmp_path / "two" / name).read_text()


@pytest.mark.parametrize("clip", [None, 0.5])
def test_a_gradient_scaler_changes_nothing_but_rounding(clip):
    plugin = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=64))
    options = {"accelerator": "cpu", "gradient_clip_val": clip}
    scaled, plain = (
        parts.fitted(cold(), *parts.linked(), epochs=15, trainer=options | more)
        for more in ({"plugins": plugin}, {})
    )
    parts.assert_learned(scaled)
    assert (
        0 < (scaled.reconstruction.errors(0) - plain.reconstruction.errors(0)).abs().mean() < 0.005
    )


def test_a_gradient_scaler_accepts_a_model_with_nothing_to_train():
    trained = parts.fitted(cold(), *parts.linked(seed=1))
    plugin = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu"))
    options = {"plugins": plugin, "accelerator": "cpu"}
    frozen = parts.fitted(cold().start_from(trained, True), *parts.linked(), trainer=options)
    torch.testing.assert_close(frozen(parts.linked()[0]), trained(parts.linked()[0]))


def test_an_untrained_network_fails_the_check_of_learning():
    with pytest.raises(AssertionError):
        parts.assert_learned(parts.fitted(cold(), *parts.linked(), epochs=0))


def test_mixed_precision_learns_and_finds_the_demo():
    trainer = {"precision": "bf16-mixed", "accelerator": "cpu"}
    assert_finds_the_demo(radfs.select("demo", epochs=2, trainer=trainer).table)
    mixed, full = (parts.fitted(cold(), *parts.linked(), 15, trainer=on) for on in (trainer, {}))
    parts.assert_learned(mixed)
    errors = mixed.reconstruction.errors(0).cpu()
    assert errors.dtype == torch.float32
    assert 1e-5 < (errors - full.reconstruction.errors(0).cpu()).abs().mean() < 0.02


@pytest.mark.parametrize(("items", "size"), [(5, 2), (1, 3), (8, 4)])
def test_shares_cover_the_waves(items, size):
    shares = [Ranks(0, size, torch.device("cpu")).share(items, rank) for rank in range(size)]
    assert [item for share in shares for item in share] == list(range(items))
    assert len(shares[0]) == max(map(len, shares))


def test_every_feature_keeps_its_tensors_on_one_device():
    words = [sys.executable, "-m", "pytest", "-q", "tests/engine/on_mock_device.py"]
    done = subprocess.run(words, cwd=parts.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]


def test_fast_products_keep_float32_and_leave_torch_as_it_was():
    random = torch.Generator().manual_seed(0)
    left, right = torch.randn(2, 3, 200, 200, generator=random)
    before = torch.backends.mkldnn.matmul.fp32_precision
    with fast_products():
        product = left @ right
    assert (product - left.double() @ right.double()).abs().max() < 1e-3  # bfloat16 gives 0.1
    assert torch.backends.mkldnn.matmul.fp32_precision == before


def test_stages_keep_full_precision_when_torch_is_told_to_round():
    backends, seen = (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul), []

    class Multiply(Stage):
        def run(self, trainer, pl_module):
            values = torch.full((256, 256), 1 + 2**-20, device=pl_module.device)
            assert torch.equal(values @ torch.eye(256).to(values), values)
            seen.extend(backend.fp32_precision for backend in backends)

    torch.set_float32_matmul_precision("medium")
    try:
        run(radfs.DenoisingSparseAE(), radfs.GenotypeDataModule("demo"), [Multiply()], epochs=1)
        assert [backend.fp32_precision for backend in backends] == ["bf16", "tf32"]
    finally:
        torch.set_float32_matmul_precision("highest")
    assert seen == ["ieee", "ieee"]


@needs_gpu
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_a_gpu_finds_the_demo(precision):
    model, trainer = cold(), {"accelerator": "cuda", "precision": precision}
    assert_finds_the_demo(radfs.select("demo", model=model, trainer=trainer).table)
    assert model.reconstruction.errors(0).is_cuda
    parts.assert_learned(parts.fitted(cold(), *parts.linked(), 15, trainer=trainer))


@needs_gpu
@pytest.mark.parametrize("make", [parts.Convolutional, parts.Dropping, parts.Recurrent])
def test_any_architecture_trains_on_a_gpu(make):
    before, after = (
        parts.fitted(make(), *parts.linked(), epochs, trainer={"accelerator": "cuda"})
        for epochs in (0, 30)
    )
    assert after.reconstruction.errors(0).mean() < 0.9 * before.reconstruction.errors(0).mean()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")
def test_two_gpus_find_the_demo(tmp_path):
    done = command(*JOB, *TWO, "--trainer.accelerator=cuda", "--out=run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_loss_fell(tmp_path / "run")
    assert_finds_the_demo(tmp_path / "run")
