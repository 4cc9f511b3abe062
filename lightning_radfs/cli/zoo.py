"""`radfs zoo`: list, describe and retrain the shipped models."""

from argparse import ArgumentParser
from pathlib import Path

from lightning_radfs.errors import InputError
from lightning_radfs.pretrained.catalogue import card, enter, entries, locate


def main(argv: list[str]) -> None:
    """Only `retrain` imports torch."""
    parser = ArgumentParser(prog="radfs zoo", description=__doc__)
    actions = parser.add_subparsers(dest="action")
    actions.add_parser("list", help="List the models.")
    actions.add_parser("show", help="Print a model's card.").add_argument("name")
    retrain = actions.add_parser("retrain", help="Train and measure models again.")
    retrain.add_argument("names", nargs="*", help="By default, all.")
    retrain.add_argument("--data", type=Path, required=True, help="The folder of public data.")
    retrain.add_argument("--out", type=Path, required=True, help="A folder for the new files.")
    options = parser.parse_args(argv)
    if options.action == "show":
        print(card(options.name), f"Checkpoint: {locate(options.name)}", sep="\n")
    elif options.action == "retrain":
        _retrain(options.names, options.data, options.out)
    else:
        for name, entry in entries().items():
            size = f"{entry['features']:6,} features {entry['bytes'] / 1e6:5.1f} MB"
            print(f"{name:20}{entry['model']:19}{size}  {entry['summary']}")


def _retrain(names: list[str], data: Path, out: Path) -> None:
    from lightning_radfs.zoo.checkpoints import check_free, save_model
    from lightning_radfs.zoo.recipes import RECIPES

    paths = {name: out / f"{name}.ckpt" for name in names or RECIPES}
    for name, path in paths.items():
        if name not in RECIPES:
            raise InputError(f"The zoo has no model {name!r}. It has: {', '.join(RECIPES)}.")
        check_free(path)
    for name, path in paths.items():
        model, described = RECIPES[name](data)
        enter(out, name, save_model(model, described, path))
        print(f"Wrote {path} and its card.\n{described.benefit}\n")
