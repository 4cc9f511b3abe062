import numpy as np
import pytest

from lightning_radfs.cli.main import main

BLOCKS, WIDTH = 4, 10
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def write_panel(path, people, seed, order=None, swapped=(), turned=(), bar="|"):
    """A VCF of people from one population with strong LD. Returns their ALT counts."""
    pools = np.random.default_rng(0).random((BLOCKS, WIDTH, 6)) < 0.4
    pools[..., :2] = True, False
    random = np.random.default_rng(seed)
    haplotypes = np.vstack([pool[:, random.integers(6, size=(people, 2))] for pool in pools]) * 1
    names = "\t".join(f"person{seed}x{n}" for n in range(people))
    lines = [
        "##fileformat=VCFv4.2",
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}",
    ]
    for at in range(len(haplotypes)) if order is None else order:
        alleles, calls = ("G\tA", 1 - haplotypes[at]) if at in swapped else ("A\tG", haplotypes[at])
        alleles = alleles.translate(COMPLEMENT) if at in turned else alleles
        text = "\t".join(f"{a}{bar}{b}" for a, b in calls)
        lines.append(f"1\t{100 * at + 1}\trs{at}\t{alleles}\t.\t.\t.\tGT\t{text}")
    path.write_text("\n".join(lines) + "\n")
    return haplotypes.sum(axis=2).T


@pytest.fixture(scope="session")
def panel():
    return write_panel


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Made by `radfs pretrain`, from all but the last variant of a phased panel."""
    folder = tmp_path_factory.mktemp("pretrained")
    write_panel(folder / "panel.vcf", 200, seed=1, order=range(40))
    (folder / "list.txt").write_text("\n".join(f"rs{n}" for n in range(39)))
    words = ["--genotypes", folder / "panel.vcf", "--variants", folder / "list.txt", "--epochs", 12]
    words += ["--model.layers", "[64]", "--build", "GRCh38", "--out", folder / "mine.ckpt"]
    main(["pretrain", *map(str, words)])
    return folder / "mine.ckpt"
