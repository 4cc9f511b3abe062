"""Each reader beside its library's bare loop, and a whole study with quality control."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from bgen import BgenReader
from cyvcf2 import VCF
from pgenlib import PgenReader

from benchmarks.speed.harness import Case, radfs, run
from lightning_radfs.data.study import load_study
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables import read_table

PEOPLE = 2000


def bare_vcf(path: Path, field: str) -> object:
    sites, rows = [], []
    for record in VCF(path, gts012=True):
        sites.append((record.ID, record.CHROM, record.POS, record.REF, record.ALT))
        rows.append(record.gt_types.copy() if field == "GT" else record.format(field))
    return sites, np.array(rows)


def bare_plink(path: Path, dosages: bool = False) -> object:
    if path.suffix == ".bed":
        sites = pd.read_csv(path.with_suffix(".bim"), sep="\t", header=None)
    else:
        sites = pd.read_csv(path.with_suffix(".pvar"), sep="\t", comment="#", header=None)
    values = np.empty((len(sites), PEOPLE), np.float32 if dosages else np.int8)
    with PgenReader(os.fsencode(path), raw_sample_ct=PEOPLE) as reader:
        (reader.read_dosages_range if dosages else reader.read_range)(0, len(sites), values)
    return sites, values


def bare_bgen(path: Path) -> object:
    with BgenReader(str(path), delay_parsing=True) as reader:
        records = [((v.rsid, v.chrom, v.pos, v.alleles), v.alt_dosage) for v in reader]
    return records, np.array([dosages for _, dosages in records])


def bare_gen(path: Path) -> object:
    return np.loadtxt(path, np.float32, usecols=range(5, 5 + 3 * PEOPLE))


def bare_excel(path: Path) -> object:
    sheet = openpyxl.load_workbook(path, read_only=True, data_only=True).active
    return pd.DataFrame(sheet.iter_rows(values_only=True))


def cases(scale: int, data: Path, scratch: Path) -> Iterator[Case]:
    def simulate(name: str, variants: int, *options: str) -> Path:
        dummy = ["--dummy", PEOPLE, variants, 0.01, "acgt", *options, "--seed", 1]
        run("plink2", *dummy, "--make-pgen", "--out", scratch / name)
        return scratch / name

    def export(source: Path, suffix: str, *options: str) -> Path:
        run("plink2", "--pfile", source, *options, "--out", source)
        return source.with_suffix(suffix)

    def case(name: str, path: Path, variants: int, peer: partial, library: str) -> Case:
        command = partial(radfs, "check", "--data.genotypes", path)
        size = f"{PEOPLE:,} × {variants:,}"
        return Case(f"read {name}", size, partial(read_genotypes, path), command, peer, library)

    few, many = 2000 * scale, 20_000 * scale
    calls, dosages = simulate("calls", few), simulate("dosages", few, "dosage-freq=0.5")
    for name, source, suffix, field, options in [
        ("VCF calls", calls, ".vcf.gz", "GT", ["vcf", "bgz"]),
        ("BCF calls", calls, ".bcf", "GT", ["bcf"]),
        ("VCF dosages", dosages, ".vcf.gz", "DS", ["vcf", "bgz", "vcf-dosage=DS-force"]),
    ]:
        path = export(source, suffix, "--export", *options)
        yield case(name, path, few, partial(bare_vcf, path, field), "cyvcf2")
    path = export(dosages, ".bgen", "--export", "bgen-1.2", "bits=8")
    yield case("BGEN", path, few, partial(bare_bgen, path), "bgen")
    path = export(dosages, ".gen", "--export", "oxford")
    yield case("Oxford gen", path, few, partial(bare_gen, path), "numpy.loadtxt")
    path = export(calls, ".raw", "--export", "A")
    yield case("PLINK raw", path, few, partial(pd.read_csv, path, sep="\t"), "pandas")
    path = simulate("imputed", many, "dosage-freq=0.5").with_suffix(".pgen")
    yield case("pgen dosages", path, many, partial(bare_plink, path, True), "Pgenlib")
    genome = simulate("genome", many)
    for path in (genome.with_suffix(".pgen"), export(genome, ".bed", "--make-bed")):
        yield case(f"{path.suffix[1:]} calls", path, many, partial(bare_plink, path), "Pgenlib")
    yield Case("study with QC, bed", f"{PEOPLE:,} × {many:,}", partial(load_study, path))

    random = np.random.default_rng(0)
    panel = pd.DataFrame(random.binomial(2, 0.3, (1000 * scale, 200))).add_prefix("rs")
    study = partial(load_study, panel, random.random(len(panel)) < 0.1)
    yield Case("study with QC, DataFrame", f"{len(panel):,} × 200", study)
    path, sheet = scratch / "panel.xlsx", panel.iloc[:, :50]
    sheet.to_excel(path)
    read, peer = partial(read_table, path), partial(bare_excel, path)
    yield Case("read Excel", f"{len(sheet):,} × 50", read, None, peer, "openpyxl")
    path, wide = scratch / "wide.csv", pd.DataFrame(random.normal(8, 2, (300, 4000 * scale)))
    wide.round(2).add_prefix("g").to_csv(path)
    read, peer = partial(read_table, path), partial(pd.read_csv, path)
    yield Case("read a wide table", f"300 × {wide.shape[1]:,}", read, None, peer, "pandas")
