"""`haplotypes.json`: the haplotypes of a run's hits, as plain data that describes no one person."""

import json
from collections.abc import Iterable
from pathlib import Path

from lightning_radfs.errors import InputError
from lightning_radfs.stats.haplotypes.haplotype import Haplotype

NAME, FORMAT, VERSION = "haplotypes.json", "lightning_radfs haplotypes", 1


def write_haplotypes(haplotypes: Iterable[Haplotype], folder: Path) -> None:
    """Write the file, unless there are none."""
    if plain := [each.to_plain() for each in haplotypes]:
        document = {"format": FORMAT, "version": VERSION, "haplotypes": plain}
        (folder / NAME).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def read_haplotypes_of(folder: Path) -> dict[str, Haplotype]:
    """A run's haplotypes, by the names in the `haplotype_name` column of its `loci.tsv`."""
    if not (path := folder / NAME).exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if document["version"] <= VERSION:
            return {each.name: each for each in map(Haplotype.from_plain, document["haplotypes"])}
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by radfs fit.") from None
    raise InputError(f"{path} has format version {document['version']}: upgrade lightning_radfs.")
