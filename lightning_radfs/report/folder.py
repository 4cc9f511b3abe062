"""A run's folder: written whole or not at all, and never over earlier results."""

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lightning_radfs.errors import InputError
from lightning_radfs.io.tsv import write_table
from lightning_radfs.results.haplotypes import write_haplotypes
from lightning_radfs.results.run import Results

CONFIG_HEADER = "# A lightning_radfs run. Repeat it with: radfs fit --config THIS_FILE\n"

# config.yaml marks a folder as a run's, so it is the first to come and the last to go.
ENTRIES = (
    "config.yaml",
    "model.ckpt",
    "loci.tsv",
    "haplotypes.json",
    "selection.tsv",
    "interactions.tsv",
    "gene_tests.tsv",
    "credible_sets.tsv",
    "heterogeneity.tsv",
    "summary_statistics",
    "hits.json",
    "gxe.tsv",
    "samples.tsv",
    "relatives.tsv",
    "exclusions.tsv",
    "history.tsv",
    "ranking.tsv",
    "ranking_summary.tsv",
    "pseudo_samples.tsv",
    "risk_score.json",
    "risk_terms.tsv",
    "risk_performance.tsv",
    "pgs",
    "figures",
    "report.html",
)


def write_tables(results: Results, folder: Path) -> None:
    """Write the tables of the stages that ran, but for `selection.tsv`, which all ranks share."""
    tables = {"samples": results.samples, "exclusions": results.exclusions}
    tables["history"] = results.history
    if selection := results.selection:
        write_haplotypes(selection.haplotypes.values(), folder)
        tables |= {"loci": selection.loci, "interactions": selection.interactions}
        for name in ("relatives", "gene_tests", "credible_sets", "heterogeneity", "gxe"):
            tables[name] = getattr(selection, name)
        if selection.claims:
            selection.claims.write(folder)
    if ranking := results.ranking:
        tables |= {"ranking": ranking.table, "ranking_summary": ranking.summary}
        tables["pseudo_samples"] = ranking.pseudo_samples
    for name, table in tables.items():
        if table is not None and len(table.columns):
            write_table(table, folder / f"{name}.tsv")


def check_folder(out: Path) -> None:
    """Refuse a place that is no folder, or where a run's files would replace someone else's."""
    if not next(path for path in (out, *out.absolute().parents) if path.exists()).is_dir():
        raise InputError(f"The output folder {out} is, or lies inside, a file.")
    present, config = [name for name in ENTRIES if (out / name).exists()], out / "config.yaml"
    if present and not (
        config.is_file() and config.read_bytes().startswith(CONFIG_HEADER.encode())
    ):
        raise InputError(
            f"{out} holds a {present[0]} that is not from a radfs run; choose another folder."
        )


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """An empty folder inside `out`, removed afterwards with whatever was not published.

    It stays locked while in use, so one that is not locked was left by a killed run, and goes too.
    """
    out.mkdir(parents=True, exist_ok=True)
    for left in out.glob(".partial-????????"):
        with suppress(Timeout, OSError), FileLock(left / "lock", timeout=0):
            shutil.rmtree(left, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix=".partial-", dir=out))
    try:
        with FileLock(folder / "lock"):
            (folder / "files").mkdir(parents=True)
            yield folder / "files"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def whole(out: Path) -> Iterator[Path]:
    """A folder whose files move to `out` once all of them are written."""
    with staging(out) as folder:
        yield folder
        for path in list(folder.iterdir()):
            path.rename(out / path.name)


def publish(staged: Path, out: Path) -> Path | None:
    """Move finished files into `out`. Earlier results go to a folder, which is returned."""
    check_folder(out)
    previous = None
    if earlier := [name for name in ENTRIES if (out / name).exists()]:
        folders = (out / f"previous_{number}" for number in itertools.count(1))
        previous = next(folder for folder in folders if not folder.exists())
        previous.mkdir()
        for name in reversed(earlier):
            (out / name).rename(previous / name)
    for path in sorted(staged.iterdir(), key=lambda path: path.name != "config.yaml"):
        path.rename(out / path.name)
    return previous
