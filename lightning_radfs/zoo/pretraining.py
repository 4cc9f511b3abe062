"""A model that imputes and denoises genotypes, from a reference panel without phenotypes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_radfs.api.run import run
from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.pairings import PairingsDataModule
from lightning_radfs.data.study import QC
from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.denoising import DenoisingSparseAE
from lightning_radfs.options import plain
from lightning_radfs.zoo.checkpoints import SUMMARIES, Card
from lightning_radfs.zoo.measures import denoising, markdown
from lightning_radfs.zoo.panels import DividedPanel

NETWORK: dict[str, Any] = {"activation": "leaky_relu", "warm_start": False, "window": 128}
TRAINING: dict[str, Any] = {
    "folds": 1,
    "noise": 0.65,
    "masking": 0.5,
    "batch_size": 64,
    "learning_rate": 0.005,
}
FINE_TUNING_RATE = 5e-4
# An epoch over re-paired haplotypes, the people that a network sees in all, and its hidden units.
# The last two shrink in proportion on a panel of over `LONG` variants.
PAIRINGS, PEOPLE_SEEN, UNITS, LONG = 5000, 150_000, 160, 5000
MIN_UNITS, UNITS_BESIDE_PANEL = 4, 64  # With haplotypes kept, it is they that denoise.
UNSTATED = "not stated"
LIMITS = "- It knows the LD of the panel's populations, and gains less in others.\n"
IMPUTES = "- It imputes only the panel's variants. Those with few carriers there come out poorly."
NETWORK_ONLY = "- It holds no haplotypes to impute from, so it needs at least half of its variants."
HAPLOTYPES = (
    "The checkpoint holds the panel's {:,} haplotypes at every variant, beside the weights and "
    "each variant's name, position, alleles and mean. It holds no ID, and does not say which two "
    "haplotypes are one person's. Someone with a person's genotypes could still tell that they "
    "are in the panel, so share it only as you may share the panel itself."
)


def pretrain(
    panel: Any,
    variants: str | Path | Sequence[str] | None = None,
    region: str | None = None,
    *,
    model: Autoencoder | None = None,
    epochs: int | None = None,
    held_out: float = 0.1,
    impute: bool = True,
    seed: int = 0,
    quiet: bool = True,
    trainer: dict[str, Any] | None = None,
) -> tuple[Autoencoder, Card]:
    """Keep a panel's haplotypes, learn where they recombine, and train a network on their pairs.

    Args:
        panel: Anything that `read_genotypes` takes. Without positions it has no haplotypes, and
            only the network is trained, on its calls.
        variants: The variants to keep, as a list or a file.
        region: Keep only `chrom` or `chrom:start-end`.
        model: Trained in place; it needs `folds=1`. By default a `DenoisingSparseAE`.
        epochs: By default enough to see 150,000 people, and fewer on a long panel.
        held_out: The share of people kept out of the model, to measure the benefit on.
        impute: If false, the model keeps no haplotypes, and so no data of any one person.
        seed: Decides everything random.
        quiet: If false, show the progress bar and how the panel was read.
        trainer: Options for Lightning's Trainer.
    """
    model = DenoisingSparseAE(**(NETWORK | TRAINING)) if model is None else model
    if model.folds != 1 or not 0 <= held_out <= 0.5 or seed < 0:
        raise InputError("Pretraining needs folds=1, held_out from 0 to 0.5 and a seed from 0.")
    divided = DividedPanel.read(panel, variants, region, held_out, seed)
    if not quiet:
        print(*divided.notes, sep="\n")
    source, size = divided.training, min(LONG / len(divided.variants), 1)
    data: FeatureDataModule
    if isinstance(source, Cohort):
        data, reference, pairings = GenotypeDataModule(source, qc=QC(enabled=False)), None, 0
    else:
        pairings = max(min(PAIRINGS, round(PEOPLE_SEEN * size)), divided.people)
        data = PairingsDataModule(source, divided.variants, pairings, seed)
        reference = source if impute else None
    if isinstance(model, DenoisingSparseAE) and model.layers is None:
        units = UNITS_BESIDE_PANEL if reference else UNITS
        model.layers = model.hparams["layers"] = [max(round(units * size), MIN_UNITS)]
    if epochs is None:
        epochs = math.ceil(PEOPLE_SEEN * size / (pairings or divided.people))
    options = {"enable_progress_bar": not quiet} | (trainer or {})
    run(model, data, [], seed=seed, epochs=epochs, trainer=options)
    model.reference = reference

    training = {"model": plain(dict(model.hparams)), "epochs": epochs, "seed": seed}
    training["haplotype_pairings"] = pairings
    _set_options_for_a_study(model)
    does = "imputes and denoises" if reference else "denoises"
    return model, Card(
        f"A model that {does} the genotypes of {len(divided.variants):,} variants.",
        f"{divided.people:,} people of a reference panel",
        credit=UNSTATED,
        licence=UNSTATED,
        build=UNSTATED,
        training=training,
        benefit=_benefit(model, divided, seed),
        limits=LIMITS + (IMPUTES if reference else NETWORK_ONLY),
        holds=HAPLOTYPES.format(int(reference.count)) if reference else SUMMARIES,
    )


def _set_options_for_a_study(model: Autoencoder) -> None:
    """The checkpoint's options are those with which a study goes on from it."""
    dropped = list(TRAINING)
    if isinstance(model, DenoisingSparseAE) and model.reference and model.layers:
        # A study that takes only the panel should get the network that suits its own variants.
        model.layout.layers = list(model.layers)
        dropped += ["layers", "warm_start", "window"]
    dropped = [name for name in dropped if name in model.hparams]
    for name in dropped:
        del model.hparams[name]
    model.hparams["learning_rate"] = FINE_TUNING_RATE
    fresh = type(model)(**model.hparams)
    for name in dropped:
        setattr(model, name, getattr(fresh, name))


def _benefit(model: Autoencoder, panel: DividedPanel, seed: int) -> str:
    people, variants = panel.unseen.shape
    if not people:
        return "Not measured: nobody was held out."
    where = f", at {variants:,} variants in its middle" * (variants < len(panel.variants))
    table = markdown(denoising(model, panel.unseen, seed, panel.measured))
    return f"On {people:,} people of the panel who were left out of the model{where}:\n\n{table}"
