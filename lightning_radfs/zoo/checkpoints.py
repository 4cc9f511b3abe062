"""A trained model to a checkpoint with its card."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.pretrained.download import digest

SUMMARIES = (
    "Weights, and each feature's name, mean and scaling. It holds no ID, genotype or other value "
    "of any one sample."
)


@dataclass(frozen=True)
class Card:
    """What someone needs to know before using a model. The longer parts are Markdown."""

    summary: str
    data: str
    credit: str
    licence: str
    build: str
    training: dict[str, Any]
    benefit: str
    limits: str
    holds: str = SUMMARIES


def check_free(path: Path) -> None:
    """Refuse, before any training, to replace a checkpoint or its card."""
    for taken in (path, path.with_suffix(".md")):
        if taken.exists():
            raise InputError(f"{taken} exists already; choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)


def save_model(model: Autoencoder, card: Card, path: Path) -> dict[str, Any]:
    """Write a just-trained model's weights and its card. Returns its manifest entry."""
    check_free(path)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        weights, text = Path(folder) / "model.ckpt", Path(folder) / "card.md"
        model.trainer.save_checkpoint(weights, weights_only=True)
        entry = {
            "summary": card.summary,
            "model": type(model).__name__,
            "features": len(model.layout.features["name"]),
            "bytes": weights.stat().st_size,
            "sha256": digest(weights),
        }
        text.write_text(_markdown(path.stem, card, model, entry), "utf-8")
        text.replace(path.with_suffix(".md"))
        weights.replace(path)
    return entry


def _markdown(name: str, card: Card, model: Autoencoder, entry: dict[str, Any]) -> str:
    layout = model.layout
    kind = f"in {layout.categories} classes" if layout.categories else "continuous"
    facts = {
        "data": card.data,
        "credit": card.credit,
        "licence": card.licence,
        "genome build": card.build,
        "features": f"{entry['features']:,}, {kind}: {examples(layout.features['name'])}",
        "model": f"{entry['model']}, {len(layout.windows)} window(s), {layout.learners} learner(s)",
        "SHA-256": entry["sha256"],
    }
    parts = [
        f"# {name}",
        card.summary,
        "\n".join(f"- **{key}:** {value}" for key, value in facts.items()),
        "## What it holds",
        card.holds,
        "## Measured benefit",
        card.benefit,
        "## Limits",
        card.limits,
        "## Training config",
        f"```yaml\n{yaml.safe_dump(card.training, default_flow_style=None, sort_keys=False)}```",
    ]
    return "\n\n".join(parts) + "\n"
