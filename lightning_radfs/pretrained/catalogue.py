"""The manifest of the shipped models, and the checked file behind a name, path or URL."""

import json
import re
from pathlib import Path
from typing import Any

from lightning_radfs.errors import InputError
from lightning_radfs.pretrained.download import digest, download
from lightning_radfs.shipped_files import shipped

MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1


def entries(folder: Path | None = None) -> dict[str, dict[str, Any]]:
    """Each model's `summary`, `model`, `features`, `bytes` and `sha256`, by name."""
    path = (folder or shipped("zoo")) / MANIFEST
    return json.loads(path.read_text("utf-8"))["models"] if path.exists() else {}


def enter(folder: Path, name: str, entry: dict[str, Any]) -> None:
    """Add a model to a folder's manifest, or replace it."""
    manifest = {"format": MANIFEST_FORMAT, "models": entries(folder) | {name: entry}}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2, sort_keys=True) + "\n", "utf-8")


def card(name: str) -> str:
    """A shipped model's card, in Markdown."""
    if name not in entries():
        raise InputError(f"The zoo has no model {name!r}. It has: {', '.join(entries())}.")
    return (shipped("zoo") / f"{name}.md").read_text("utf-8")


def locate(source: str | Path, sha256: str | None = None) -> Path:
    """The local checkpoint of a zoo name, path or URL, checked against every hash known for it."""
    hashes = [sha256.lower()] if sha256 else []
    if isinstance(source, str) and source in entries():
        path = shipped("zoo") / f"{source}.ckpt"
        hashes.append(entries()[source]["sha256"])
    elif isinstance(source, str) and "://" in source:
        url, *fragments = source.split("#sha256=")
        hashes += [fragment.lower() for fragment in fragments]
        if not hashes or not re.fullmatch("[0-9a-f]{64}", hashes[0]):
            raise InputError(f"A URL needs the 64 digits of its SHA-256: {url}#sha256=...")
        path = download(url, hashes[0])
    else:
        path = Path(source).expanduser()
        path = path / "model.ckpt" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor in the zoo ({', '.join(entries())}).")
    for expected in hashes:
        if (found := digest(path)) != expected:
            raise InputError(
                f"{path} is damaged or replaced: its SHA-256 is {found}, not {expected}."
            )
    return path
