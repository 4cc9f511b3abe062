"""PLINK 2's Firth regression and PLINK 1.9's BOOST on a simulated cohort."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.selection.cohorts import Cohort
from benchmarks.speed.harness import run

ALPHA = 0.05


def write_bed(dosages: np.ndarray, status: np.ndarray, stem: Path) -> None:
    """PLINK's binary files of rounded `[people, variants]` dosages, named v0, v1, ..."""
    people, variants = dosages.shape
    codes = np.zeros((variants, -(-people // 4) * 4), np.uint8)
    calls = np.nan_to_num(dosages.T, nan=3).round().astype(np.int8)
    codes[:, :people] = np.array([3, 2, 0, 1], np.uint8)[calls]
    packed = sum(codes[:, k::4] << (2 * k) for k in range(4))
    stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    bim = (f"1 v{j} 0 {1000 * (j + 1)} G A\n" for j in range(variants))
    stem.with_suffix(".bim").write_text("".join(bim))
    fam = (f"P{i} P{i} 0 0 0 {int(case) + 1}\n" for i, case in enumerate(status))
    stem.with_suffix(".fam").write_text("".join(fam))


def status(cohort: Cohort) -> np.ndarray:
    """The scored endpoint; for `any`, having at least one."""
    columns = cohort.endpoints if cohort.endpoint == "any" else [cohort.endpoint]
    return cohort.phenotypes[columns].max(axis=1).to_numpy()


def firth(cohort: Cohort, scratch: Path) -> np.ndarray:
    """What Firth regression on the dosages selects, by Bonferroni."""
    stem, size = scratch / "cohort", len(cohort.block)
    write_bed(cohort.dosages, status(cohort), stem)
    table = pd.DataFrame(cohort.dosages.T, index=cohort.genotypes.columns)
    table.insert(0, "other", "A")
    table.insert(0, "counted", "G")
    table.to_csv(stem.with_suffix(".dose"), sep=" ", header=False, na_rep="NA")
    common = ("--threads", 1, "--memory", 1000, "--out", stem)
    run(
        *("plink2", "--import-dosage", stem.with_suffix(".dose"), "noheader", "format=1"),
        *("--fam", stem.with_suffix(".fam"), "--glm", "firth", "allow-no-covars", *common),
    )
    return pd.read_table(f"{stem}.PHENO1.glm.firth")["P"].to_numpy() < ALPHA / size


def boost(cohort: Cohort, scratch: Path) -> np.ndarray:
    """What BOOST on the calls selects, by Bonferroni."""
    stem, size = scratch / "cohort", len(cohort.block)
    write_bed(cohort.dosages, status(cohort), stem)
    level = ALPHA / (size * (size - 1) / 2)
    run(
        *("plink1.9", "--bfile", stem, "--allow-no-sex", "--fast-epistasis", "boost"),
        *("--epi1", 1e-4, "--threads", 1, "--memory", 1000, "--out", stem),
    )
    pairs = pd.read_csv(f"{stem}.epi.cc", sep=r"\s+").query(f"P < {level}")
    return cohort.genotypes.columns.isin([*pairs.SNP1, *pairs.SNP2])
