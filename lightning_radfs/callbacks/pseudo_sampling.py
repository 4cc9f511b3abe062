"""The stage that ranks features."""

import math
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.vae import VAE
from lightning_radfs.ranking.labelled import patients_of, require_patients
from lightning_radfs.ranking.method import rank_endpoint
from lightning_radfs.ranking.options import Sampling
from lightning_radfs.ranking.regression import Solver
from lightning_radfs.ranking.samples import Embedding
from lightning_radfs.ranking.tables import joined

MAX_VALUES = 100_000_000
# Time grows with the square of the smaller of the labelled samples and the features.
MAX_SHORTER_SIDE = 5_000


class ExtremePseudoSampling(Stage):
    """Rank the features of each endpoint by a regression on pseudo-samples drawn round seeds.

    Args:
        seeds: `auto` takes the samples whose held-out score sides with their label. A count, or a
            share such as 0.5, takes those furthest from the latent classifier's boundary on each
            side; 1.0 takes all.
        draws: Pseudo-samples for each seed of the larger side; the other side gets as many in all.
        variance: Of the latent noise round a seed.
        distribution: Of that noise: normal, uniform or laplace.
        residuals: Give each pseudo-sample what the decoder missed of its seed.
        latent_regression: How the latent classifier is fitted.
        final_regression: How the features' weights are fitted.
        top: How many features the held-out AUC and the stability are about; at most a fifth.
        half_samples: Random halves of the patients that are ranked again, for the stability.
        alpha: The false discovery rate among the selected features, and the chance that labels
            with no signal are said to have one.
        export: Keep the pseudo-samples. With residuals, they are close copies of real samples.
        enabled: Whether the stage runs.
    """

    provides = "ranking"

    def __init__(
        self,
        seeds: Literal["auto"] | int | float = "auto",
        draws: int = 4,
        variance: float = 1.0,
        distribution: str = "normal",
        residuals: bool = True,
        latent_regression: Solver = Solver(),  # noqa: B008
        final_regression: Solver = Solver(),  # noqa: B008
        top: int = 50,
        half_samples: int = 20,
        alpha: float = 0.05,
        export: bool = False,
        enabled: bool = True,
    ) -> None:
        super().__init__(enabled)
        latent, final = (
            Solver(**how) if isinstance(how, dict) else how
            for how in (latent_regression, final_regression)
        )
        seeds = seeds.item() if isinstance(seeds, np.generic) else seeds
        self.sampling = Sampling(
            seeds,
            draws,
            variance,
            distribution,
            residuals,
            latent,
            final,
            top,
            half_samples,
            alpha,
            export,
        )
        self.classifier: dict[str, list[float]] = {}

    @property
    def needs(self) -> Needs:
        # Learners that train on controls alone would carry the labels into every held-out score.
        return Needs(everyone_trains=True)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Refuse what cannot be ranked before any time goes to training."""
        super().setup(trainer, pl_module, stage)
        data = trainer.datamodule  # type: ignore[attr-defined]
        if not (self.enabled and stage == "fit" and hasattr(data, "study")):
            return
        endpoints, features = data.endpoints, len(data.features)
        if endpoints.shape[1] == 0:
            raise InputError("Ranking needs labels: give labels, or name the endpoints' columns.")
        labelled = int(endpoints.count().max())
        if len(endpoints) * features > MAX_VALUES or min(labelled, features) > MAX_SHORTER_SIDE:
            raise InputError(
                f"{len(endpoints):,} samples by {features:,} features are past ranking's limits: "
                f"{MAX_VALUES:,} values, and {MAX_SHORTER_SIDE:,} on the shorter side."
            )
        for name, labels in endpoints.items():
            known = labels.notna().to_numpy()
            require_patients(name, labels.to_numpy()[known] == 1, patients_of(data.study)[known])

    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        data: Any = trainer.datamodule  # type: ignore[attr-defined]
        if not (pl_module.layout.origin["blind"] or pl_module.frozen):
            raise InputError("Ranking needs a model whose training did not depend on labels.")
        seed = pl_module.engine.seed

        def rank(endpoint: str) -> Any:
            with torch.autocast(pl_module.device.type, enabled=False):
                embedding = _embed(pl_module, data.inputs(pl_module.device)[:].T)
                return rank_endpoint(embedding, data.study, endpoint, self.sampling, seed)

        ranking = joined(pl_module.spread(rank, list(data.endpoints.columns)))
        self.classifier = {name: row.tolist() for name, row in ranking.classifier.iterrows()}
        pl_module.results.ranking = ranking

    def state_dict(self) -> dict[str, Any]:
        """The latent classifier, so that a checkpoint can classify new samples."""
        return {"classifier": self.classifier} if self.classifier else {}


def _embed(model: Autoencoder, values: Tensor) -> Embedding:
    layout, vae = model.layout, isinstance(model, VAE)
    logged = vae and layout.counts

    def scale(values: Tensor) -> Tensor:
        return (model.transform(values) - layout.centre).div_(layout.scale)

    def unscale(scaled: Tensor) -> Tensor:
        values = scaled * layout.scale + layout.centre
        if model.categories:
            return values.clamp(0, model.categories - 1)
        return values.expm1().clamp(min=0) if logged else values

    return Embedding(
        names=np.array(layout.features["name"], object),
        values=values,
        latent=model.encode(values),
        scale=scale,
        unscale=unscale,
        unit=layout.scale / (math.log(2) if logged else 1),
        decode=lambda codes: scale(model.decode(codes)),
        noise=model.noise_variance() if isinstance(model, VAE) else None,
        pretrained=model.transfer is not None,
    )
