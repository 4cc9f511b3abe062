"""Checkpoints from URLs, kept in a cache under their hash."""

import hashlib
import os
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from lightning_radfs.errors import InputError

MAX_BYTES = 2_000_000_000
TIMEOUT_SECONDS = 60


def digest(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def download(url: str, sha256: str) -> Path:
    """The cached file with this SHA-256. Only a whole file with the right hash enters the cache."""
    if not url.lower().startswith(("https://", "http://")):
        raise InputError(f"Only http and https URLs are read, not {url}.")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lightning_radfs"
    path = cache / f"{sha256}.ckpt"
    if path.is_file() and digest(path) == sha256:
        return path
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        partial = Path(folder) / "partial"
        try:
            with urlopen(url, timeout=TIMEOUT_SECONDS) as response, partial.open("wb") as stream:
                size = response.length or 0
                while size <= MAX_BYTES and (chunk := response.read(2**20)):
                    stream.write(chunk)
                    size = max(size, stream.tell())
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(f"Could not download {url}: {error}") from None
        if size > MAX_BYTES:
            raise InputError(f"{url} is past the limit of {MAX_BYTES:,} bytes for a checkpoint.")
        if (found := digest(partial)) != sha256:
            raise InputError(f"{url} was discarded: its SHA-256 is {found}, not {sha256}.")
        partial.replace(path)
    return path
