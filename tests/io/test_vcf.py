import gzip

import numpy as np
import pytest
from cyvcf2 import VCF, Writer
from numpy.testing import assert_allclose, assert_array_equal

from lightning_radfs.errors import InputError
from lightning_radfs.io import codes
from lightning_radfs.io.genotypes import read_genotypes

nan = np.nan


@pytest.mark.parametrize("number", ["1", "A", None])
def test_each_call_comes_from_its_best_field(vcf, number):
    declared = f'##FORMAT=<ID=DS,Number={number},Type=Float,Description="">\n'
    path = vcf(
        "1 1 a A G GT:GP:DS 0/1:0,1,0:0.9 ./.:.:1.75 0/0:0.9,0.1,0:.",
        "1 2 b A G GT:GP 0/1:0.1,0.8,0.1 1/1:0,0.25,0.75 ./.:0,0,0",
        "1 3 c A G GT 0|1 1|1 0|0",
        "1 4 d A G GT:DS 0/1:. 1/1:. 0/0:.",
        "1 5 e A G GP 0,99,99 99,0,99 99,3.0103,3.0103",
        header=declared if number else "",
    )
    expected = [[0.9, 1.75, 0.1], [1, 1.75, nan], [1, 2, 0], [1, 2, 0], [0, 1, 1.5]]
    assert_allclose(read_genotypes(path).dosages(), expected, atol=1e-4)


def test_a_partly_missing_call_is_missing(vcf):
    cohort = read_genotypes(vcf("1 1 a A G GT ./. ./1 0/. . 0/1"))
    assert_array_equal(cohort.dosages(), [[nan, nan, nan, nan, 1]])


def test_haploid_calls_count_as_homozygous(vcf):
    cohort = read_genotypes(
        vcf(
            "X 1 a A G GT 1 0 0/1",
            "X 2 b A G GT:DS 1:0.9 0:0 0/1:0.9",
            "X 3 c A G GP 0.1,0.9 1,0 0,1,0",
            "Y 4 d A G GT 1 0 .",
            "1 5 e A G GT 0/1/1 0/0 0/1",
        )
    )
    expected = [[2, 0, 1], [1.8, 0, 0.9], [1.8, 0, 1], [2, 0, nan], [nan, 0, 1]]
    assert_allclose(cohort.dosages(), expected, atol=1e-4)
    assert {"a", "b", "d"} <= cohort.haploid


def test_polyploid_calls_need_their_categories(vcf):
    cohort = read_genotypes(vcf("1 1 a A G GT 0/1/1/1 0/0/0/0"), categories=5)
    assert_array_equal(cohort.dosages(), [[3, 0]])


def test_alternate_alleles_are_never_pooled(vcf):
    cohort = read_genotypes(
        vcf(
            "1 1 a A G,T GT 1/2 2/2 0/1",
            "1 2 b A G,T GP 0,0,0,0,1,0 0,0,0,0,0,1 0,1,0,0,0,0",
            "1 3 c A G,T DS 1,1 0,2 1,0",
            "1 4 d A G,T GT:DS 1/2:2 2/2:2 0/1:1",
        )
    )
    assert_array_equal(cohort.dosages(), [[1, 0, 1], [1, 2, 0]] * 4)
    assert list(cohort.variants["variant"][:2]) == ["a:G", "a:T"]


def test_every_variant_gets_a_unique_name(vcf):
    sites = ["chr1 5 . A G", "chr1 5 . A G", "X 7 rs1 A G", "scaffold_7 9 rs1 C T"]
    path = vcf(*(f"{site} GT 0/1" for site in sites), header="##source=Université\n")
    variants = read_genotypes(path).variants
    assert list(variants["variant"]) == ["chr1:5:A:G", "chr1:5:A:G#2", "rs1:G", "rs1:T"]
    assert list(variants["chrom"]) == ["chr1", "chr1", "X", "scaffold_7"]


def test_one_file_for_each_chromosome(vcf, tmp_path):
    vcf("10 1 b A G DS 0.5 2", name="chr10.vcf", samples=["y", "x"])
    vcf("2 1 a A G GT 0/1 ./.", name="chr2.vcf", samples=["x", "y"])
    cohort = read_genotypes(tmp_path / "chr*.vcf")
    assert list(cohort.variants["variant"]) == ["a", "b"]
    assert_array_equal(cohort.dosages(), [[1, nan], [2, 0.5]])
    other = vcf("3 1 c A G GT 0/1 0/0", samples=["x", "z"])
    with pytest.raises(InputError, match="same people.*'y', 'z'"):
        read_genotypes([tmp_path / "chr2.vcf", other])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("1 2 b A G DS 0.5 2.4", r"b \(1:2\) for p1 is 2.4, outside 0-2"),
        ("1 2 b A G GT 0/1", "cut off or malformed after 1:1"),
        ("1 2 b A G GT 0/1 0/2", "1:2 names an allele"),
    ],
)
def test_a_bad_record_is_refused_with_its_place(vcf, record, cause, capfd):
    with pytest.raises(InputError, match=cause):
        read_genotypes(vcf("1 1 a A G GT 0/1 0/0", record))
    assert capfd.readouterr().err == ""


def test_a_file_cut_anywhere_in_a_record_is_refused(vcf, write):
    whole = vcf("1 1 a A G GT 0/1 0/0", "1 2 b A G GT 0/1 1/1").read_bytes()
    assert read_genotypes(write(whole[:-1], "cut.vcf")).codes.shape == (2, 2)
    for end in range(whole.rindex(b"\n1\t2") + 2, len(whole) - 1):
        with pytest.raises(InputError, match="cut off"):
            read_genotypes(write(whole[:end], "cut.vcf"))


def test_empty_lines_are_skipped(vcf, write):
    text = vcf("1 1 a A G GT 0/1", "1 2 b A G GT 1/1").read_text().replace("0/1\n", "0/1\n\n")
    assert_array_equal(read_genotypes(write(text + "\n", "gaps.vcf")).dosages(), [[1], [2]])


def test_a_cut_compressed_file_is_refused(vcf, write, tmp_path):
    plain = vcf(*(f"1 {n} v{n} A G GT 0/1 0/0" for n in range(1, 4000)))
    source = VCF(plain)
    writer = Writer(tmp_path / "blocks.vcf.gz", source, "wz")
    for record in source:
        writer.write_record(record)
    writer.close()
    blocks, stream = (tmp_path / "blocks.vcf.gz").read_bytes(), gzip.compress(plain.read_bytes())
    for whole in (blocks, stream):
        assert len(read_genotypes(write(whole, "whole.vcf.gz")).variants) == 3999
        for lost in (28, 500, len(whole) // 2):
            with pytest.raises(InputError, match="cut off"):
                read_genotypes(write(whole[:-lost], "cut.vcf.gz"))


def test_a_cohort_past_the_limit_is_refused(vcf, monkeypatch):
    monkeypatch.setattr(codes, "MAX_CALLS", 3)
    path = vcf("1 1 a A G GT 0/1 0/0", "1 2 b A G GT 0/1 1/1")
    with pytest.raises(InputError, match="past the limit"):
        read_genotypes(path)
    assert len(read_genotypes(path, ["b"]).variants) == 1


def test_the_specifications_files_are_read_or_refused_for_their_true_cause(public_data):
    paths = sorted(public_data.glob("vcf_spec/*/passed/*.vcf"))
    assert paths
    for path in paths:
        rows = [line.split("\t") for line in path.read_text().splitlines() if line[:2] != "##"]
        formats = {field for row in rows[1:] if len(row) > 9 for field in row[8].split(":")}
        if formats & {"GT", "DS", "GP"}:
            assert list(read_genotypes(path).samples) == rows[0][9:]
            continue
        cause = "no samples" if len(rows[0]) < 10 else "no genotypes" if rows[1:] else "no variants"
        with pytest.raises(InputError, match=cause):
            read_genotypes(path)
