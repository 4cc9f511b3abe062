"""Which variants or genes matter in a small, imbalanced case-control study.

Names load on first use, so that `radfs --version` and `radfs zoo list` never import torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "select": "api.select",
    "rank": "api.rank",
    "classify": "api.rank",
    "replicate": "api.replicate",
    "simulate": "simulation",
    "InputError": "errors",
    "Results": "results.run",
    "Autoencoder": "models.base",
    "DenoisingSparseAE": "models.denoising",
    "VAE": "models.vae",
    "GenotypeDataModule": "data.genotypes",
    "ExpressionDataModule": "data.expression",
    "Stage": "callbacks.stage",
    "AnomalyScoring": "callbacks.anomaly",
    "Evidence": "selection.evidence.base",
    "KSDeltaSelection": "callbacks.selection",
    "ExtremePseudoSampling": "callbacks.pseudo_sampling",
    "RiskScoring": "callbacks.risk",
    "InteractionScore": "risk.classifier",
}

__all__ = [*_HOMES, "zoo"]


def __getattr__(name: str) -> Any:
    if name == "zoo":
        return import_module(f"{__name__}.zoo")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
