import os
import shutil
import subprocess
import sys

import pytest

from tests.engine.parts import ROOT, assert_finds_the_demo

# The installed script, made to say which copy of the package it runs.
SCRIPT = (
    "import runpy, sys, lightning_radfs; print(lightning_radfs.__file__); "
    "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
)


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh git repository, so that ignored files are left out."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("lightning_radfs", "configs", "zoo"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        call("git", *words, cwd=folder)
    return folder


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_runs_the_demo_elsewhere(kind, repository, tmp_path):
    source, site = f"git+{repository.as_uri()}", tmp_path / "site"
    if kind != "git":
        call(sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", tmp_path, cwd=repository)
        (source,) = tmp_path.iterdir()
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--no-cache-dir"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    words = [site / "bin" / "radfs", "fit", "--config", "configs/demo.yaml"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = call(sys.executable, "-c", SCRIPT, *words, cwd=tmp_path, env=environment)
    assert printed.startswith(str(site))
    assert_finds_the_demo(tmp_path / "radfs_results")
