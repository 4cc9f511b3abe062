import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch

from lightning_radfs import DenoisingSparseAE, InputError, zoo
from lightning_radfs.pretrained import catalogue, download

LOADERS = [zoo.load, DenoisingSparseAE.load_from_checkpoint]


@pytest.fixture
def url(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=checkpoint.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{checkpoint.name}"
        server.shutdown()


def test_a_url_is_checked_and_cached(url, checkpoint, capsys):
    sha256 = catalogue.digest(checkpoint)
    for model in (zoo.load(url, sha256), zoo.load(f"{url}#sha256={sha256.upper()}")):
        assert torch.equal(model.layout.mean, zoo.load(checkpoint).layout.mean)
    assert capsys.readouterr().err.count("GET") == 1


def test_a_bad_download_leaves_nothing(url, checkpoint, tmp_path, monkeypatch):
    sha256 = catalogue.digest(checkpoint)
    for source, given, cause in [
        (url, None, "needs the 64 digits"),
        (url, "../" + sha256, "needs the 64 digits"),
        (url, "0" * 64, "discarded"),
        (url + "x", sha256, "404"),
        (checkpoint.as_uri(), sha256, "Only http"),
    ]:
        with pytest.raises(InputError, match=cause):
            zoo.load(source, given)
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit"):
        zoo.load(url, sha256)
    assert not list((tmp_path / "lightning_radfs").iterdir())


def test_a_wrong_name_or_hash(checkpoint):
    with pytest.raises(InputError, match="hiv-rt"):
        zoo.load("hiv")
    with pytest.raises(InputError, match="damaged or replaced"):
        zoo.load(checkpoint, "0" * 64)


@pytest.mark.parametrize("load", LOADERS)
def test_a_damaged_checkpoint_gets_one_line(checkpoint, tmp_path, load):
    whole = checkpoint.read_bytes()
    middle = len(whole) // 2
    flipped = (
        whole[:middle] + bytes(b ^ 1 for b in whole[middle : middle + 300]) + whole[middle + 300 :]
    )
    for content in (whole[:middle], flipped, b"id,rs1\n"):
        (tmp_path / "bad.ckpt").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            load(tmp_path / "bad.ckpt")


def altered(checkpoint, folder, **changes):
    torch.save(torch.load(checkpoint, weights_only=True) | changes, folder / "altered.ckpt")
    return folder / "altered.ckpt"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"radfs_format": 99}, "upgrade"),
        ({"hyper_parameters": {"layers": [7]}}, "does not fit"),
    ],
)
def test_a_checkpoint_that_does_not_fit(checkpoint, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        zoo.load(altered(checkpoint, tmp_path, **changes))


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("load", LOADERS)
def test_loading_never_runs_or_imports_what_a_checkpoint_names(
    checkpoint, tmp_path, monkeypatch, load
):
    (tmp_path / "planted.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(tmp_path)
    options = torch.load(checkpoint, weights_only=True)["hyper_parameters"]
    instantiator = {"_instantiator": "lightning.pytorch.cli.instantiate_module"}
    for changes in [
        {"extra": Touches(tmp_path / "touched")},
        {"hyper_parameters": options | {"_instantiator": "planted.Model"}},
        {"hyper_parameters": options | instantiator | {"_class_path": "planted.Model"}},
        {"hyper_parameters": options | instantiator | {"seed": {"class_path": "planted.Model"}}},
    ]:
        with pytest.raises(InputError):
            load(altered(checkpoint, tmp_path, **changes))
    with pytest.raises(InputError, match="not imported"):
        zoo.load(altered(checkpoint, tmp_path, radfs_model="planted.Model"))
    assert "planted" not in sys.modules
    assert not (tmp_path / "touched").exists()
