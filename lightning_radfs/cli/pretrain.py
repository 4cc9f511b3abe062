"""`radfs pretrain`: a model that imputes and denoises, and its card, from a reference panel."""

import sys
from argparse import ArgumentError
from dataclasses import replace
from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.zoo.checkpoints import check_free, save_model
from lightning_radfs.zoo.pretraining import NETWORK, TRAINING, UNSTATED, pretrain

DEFAULT_MODEL = "lightning_radfs.DenoisingSparseAE"


def main(argv: list[str]) -> None:
    """Train, measure on held-out people, and write the checkpoint with its card."""
    sys.path.append(str(Path.cwd()))  # As in `radfs fit`, for --model my_package.MyAutoencoder.
    try:
        options = _parse(argv)
    except (ArgumentError, ValueError) as error:
        raise InputError(str(error)) from None
    out = Path(options.out)
    path = out if out.suffix == ".ckpt" else out / "model.ckpt"
    check_free(path)
    model, card = pretrain(
        options.genotypes,
        options.variants,
        options.region,
        model=options.model,
        epochs=options.epochs,
        held_out=options.held_out,
        seed=options.seed,
        impute=options.impute,
        quiet=False,
    )
    card = replace(card, build=options.build, credit=options.credit, licence=options.licence)
    entry = save_model(model, card, path)
    print(card.benefit, card.holds, f"Wrote {path} and {path.with_suffix('.md')}.", sep="\n")
    print(f"SHA-256: {entry['sha256']}")


def _parse(argv: list[str]) -> Namespace:
    parser = ArgumentParser(prog="radfs pretrain", description=__doc__, exit_on_error=False)
    add = parser.add_argument
    add("--genotypes", nargs="+", required=True, help="The panel: files, in any format.")
    add("--variants", type=list[str] | str | None, help="The study's variants: a file or list.")
    add("--region", help="Keep only chrom or chrom:start-end.")
    add("--out", required=True, help="A .ckpt file, or a folder for model.ckpt.")
    default = {"class_path": DEFAULT_MODEL, "init_args": NETWORK | TRAINING}
    add("--model", type=Autoencoder, default=default, help="The architecture and its options.")
    add("--epochs", type=int | None, help="By default, enough to see up to 150,000 people.")
    add("--impute", type=bool, default=True, help="Keep the panel's haplotypes, to impute from.")
    add("--held_out", type=float, default=0.1, help="The share of people to measure on.")
    add("--seed", type=int, default=0, help="Decides everything random.")
    for fact in ("build", "credit", "licence"):
        add(f"--{fact}", default=UNSTATED, help=f"The panel's {fact}, for the card.")
    return parser.instantiate(parser.parse_args(argv))
