"""`radfs predict`: imputed and denoised values, latent codes and anomaly scores of new samples."""

import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from lightning_radfs import zoo
from lightning_radfs.api.rank import classify
from lightning_radfs.cli.reading import add_reading, reading_of
from lightning_radfs.errors import InputError
from lightning_radfs.io.tsv import write_table
from lightning_radfs.models.checkpoint import read_checkpoint
from lightning_radfs.report.folder import whole
from lightning_radfs.zoo.prediction import predict

TABLES = ("denoised", "latent", "anomaly", "classes", "alignment", "quality")


def main(argv: list[str]) -> None:
    """Write the tables, and print how the features were matched."""
    parser = ArgumentParser(prog="radfs predict", description=__doc__)
    add = parser.add_argument
    add("checkpoint", help="A zoo name, a checkpoint, a run's folder or a URL.")
    inputs = parser.add_mutually_exclusive_group(required=True)
    inputs.add_argument("--genotypes", nargs="+", help="Files, in any format.")
    inputs.add_argument("--features", help="An expression table or .h5ad file.")
    add("--out", type=Path, default=Path("radfs_predictions"), help="A folder for the tables.")
    add("--sha256", help="The checkpoint's hash, which a URL needs.")
    add("--model", help="The checkpoint's class if it is your own: my_package.MyAutoencoder.")
    add("--min_overlap", type=float, help="The share of variants that must be found.")
    add_reading(parser, clinical=False)
    options = parser.parse_args(argv)
    reading = reading_of(options).source()
    for name in TABLES:
        if (options.out / f"{name}.tsv").exists():
            raise InputError(f"{options.out} holds a {name}.tsv already; choose another --out.")
    if options.model:
        sys.path.append(str(Path.cwd()))
        try:
            import_module(options.model.rpartition(".")[0])
        except (ImportError, ValueError) as error:
            raise InputError(f"Could not import {options.model}: {error}") from None
    model = zoo.load(options.checkpoint, options.sha256)
    if bool(model.categories) != bool(options.genotypes):
        raise InputError(f"This model reads --{'genotypes' if model.categories else 'features'}.")
    source = options.genotypes or options.features
    found = predict(model, source, options.min_overlap, reading)
    tables = {"denoised": found.denoised, "latent": found.latent, "anomaly": found.anomaly}
    path = zoo.locate(options.checkpoint, options.sha256)
    if (
        read_checkpoint(path)
        .get("callbacks", {})
        .get("ExtremePseudoSampling", {})
        .get("classifier")
    ):
        tables["classes"] = classify(path, source, reading).rename_axis("sample")
    tables = {name: table.round(4).reset_index() for name, table in tables.items()}
    tables["alignment"] = found.alignment
    if found.quality is not None:
        tables["quality"] = found.quality.round(4)
    with whole(options.out) as folder:
        for name, table in tables.items():
            write_table(table, folder / f"{name}.tsv")
    written = ", ".join(f"{name}.tsv" for name in tables)
    print(*found.notes, sep="\n")
    print(f"Wrote {written} to {options.out}: {len(found.latent):,} samples.")
