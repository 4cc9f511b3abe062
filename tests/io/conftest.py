import numpy as np
import pandas as pd
import pytest

VCF_HEADER = """##fileformat=VCFv4.3
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##INFO=<ID=R2,Number=1,Type=Float,Description="Imputation quality">
"""


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def vcf(write):
    """Records as `CHROM POS ID REF ALT FORMAT calls...`."""

    def vcf(*records, header="", name="cohort.vcf", samples=None):
        rows = [record.split() for record in records]
        samples = samples or [f"p{n}" for n in range(len(rows[0]) - 6)]
        columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
        lines = [columns + samples] + [[*row[:5], ".", ".", ".", *row[5:]] for row in rows]
        return write(VCF_HEADER + header + "".join("\t".join(x) + "\n" for x in lines), name)

    return vcf


@pytest.fixture
def panel():
    """300 people by 120 independent variants, and an endpoint with 60 cases."""
    random = np.random.default_rng(5)
    people = [f"P{n:03}" for n in range(300)]
    calls = random.binomial(2, random.uniform(0.15, 0.45, 120), (300, 120)).astype(float)
    genotypes = pd.DataFrame(calls, people, [f"rs{n}" for n in range(120)])
    return genotypes, pd.DataFrame({"tox": (np.arange(300) % 5 == 0) * 1.0}, people)
