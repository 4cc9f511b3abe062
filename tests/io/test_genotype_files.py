"""Genotype files as programs and people really write them."""

import shutil
import subprocess

import allel
import numpy as np
import pandas as pd
import pgenlib
import pytest
from bgen import BgenWriter
from numpy.testing import assert_allclose, assert_array_equal

from lightning_radfs.errors import InputError
from lightning_radfs.io.genotypes import read_genotypes

nan = np.nan
BED = b"\x6c\x1b\x01" + bytes([0b001011, 0b111000])
CALLS = [[0, 1, 2], [2, 1, 0]]
BIM = "1\trs1\t0\t100\tG\tA\n1\trs2\t0\t200\tT\tC\n"
FAM = "f a 0 0 1 1\nf b 0 0 2 2\nf c 0 0 0 -9\n"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def bed(write):
    def bed(bim=BIM, fam=FAM):
        write(bim, "c.bim"), write(fam, "c.fam")
        return read_genotypes(write(BED, "c.bed"))

    return bed


@pytest.fixture
def bgen(tmp_path):
    def bgen(ids=()):
        with BgenWriter(tmp_path / "c.bgen", 3, list(ids)) as file:
            file.add_variant("rs1", "rs1", "1", 100, ["A", "G"], np.eye(3))
        return tmp_path / "c.bgen"

    return bgen


@pytest.mark.parametrize(
    "sample",
    [
        "a\nb\nc\n",
        "ID_1\n0\na\nb\nc\n",
        "ID\na\nb\nc",
        "f a\nf b\ng c\n",
        "\ufeffID_1\tID_2 missing\r\n0 0 0\r\n\r\nf a 0\r\nf  b 0\r\ng c 0\r\n",
        "person missing sex\n0 0 D\na 0 1\nb 0 2\nc 0 NA\n",
    ],
)
def test_a_sample_list_loses_nobody(bgen, write, sample):
    write(sample, "c.sample")
    for path in bgen(), write("1 rs1 100 A G 1 0 0 0 1 0 0 0 1\n", "c.gen"):
        cohort = read_genotypes(path)
        assert list(cohort.samples) == list("abc")
        assert_array_equal(cohort.dosages(), CALLS[:1])


@pytest.mark.parametrize("inside", ["a b c", "f_a f_b g_c", "sample_0 sample_1 sample_2"])
def test_ids_inside_a_bgen_that_agree_with_its_sample_file(bgen, write, inside):
    write("ID_1 ID_2\n0 0\nf a\nf b\ng c\n", "c.sample")
    assert list(read_genotypes(bgen(inside.split())).samples) == list("abc")


@pytest.mark.parametrize(
    ("sample", "cause"),
    [("a\nc\nb", "person 2 is 'b' in the first and 'c'"), ("x\ny\nz", "of 3"), ("a\nb", "lists 2")],
)
def test_ids_inside_a_bgen_that_disagree(bgen, write, sample, cause):
    write(sample, "c.sample")
    with pytest.raises(InputError, match=cause):
        read_genotypes(bgen(list("abc")))


@pytest.mark.parametrize("mark", "|,;\"'")
def test_plink_text_is_split_on_white_space_alone(bed, mark):
    fam = f"f a{mark}1 0 0 1\t1\n  f\tb{mark}1  0 0 2 2 \r\n\nf NA 0 0 0 -9"
    cohort = bed("\n1\trs1\t0\t1e+02\tG\tA\n1 rs2  0\t200 T C\r\n", fam)
    assert list(cohort.samples) == [f"a{mark}1", f"b{mark}1", "NA"]
    assert list(cohort.variants["pos"]) == [100, 200]
    assert_array_equal(cohort.labels["SEX"], [1, 2, nan])
    assert_array_equal(cohort.dosages(), CALLS)


def test_a_tabbed_fam_may_have_spaces_in_its_ids(bed):
    fam = FAM.replace(" ", "\t").replace("f\t", "f 1\tP ")
    assert list(bed(fam=fam).samples) == ["P a", "P b", "P c"]


@pytest.mark.parametrize(
    "text",
    [
        {"bim": BIM.replace("rs2", "rs 2")},
        {"bim": BIM.replace("\tG", "")},
        {"fam": FAM.replace(" b ", " b 2 ")},
        {"fam": FAM.replace(" ", ",")},
    ],
)
def test_plink_text_with_shifted_columns_is_refused(bed, text):
    with pytest.raises(InputError, match=r"c\.(bim|fam)"):
        bed(**text)


def test_a_negative_position_skips_its_variant(bed):
    cohort = bed(BIM.replace("100", "-100"))
    assert_array_equal(cohort.dosages(), CALLS[1:])
    assert "negative position" in cohort.notes[0]


def test_a_ped_file_is_refused_with_the_command_that_converts_it(write):
    with pytest.raises(InputError, match="plink --file .*c --make-bed"):
        read_genotypes(write("f a 0 0 1 1 A G\nf b 0 0 1 2 G G\n", "c.ped"))


def test_a_pvar_gives_filters_r2_and_pseudoautosomal_positions(write, tmp_path):
    write("#IID\na\nb\nc\n", "c.psam")
    sites = "PAR1 5 rs1 A G GENOTYPED ER2=0.2;R2=0.9\nX\t9000000 rs2 A G q10 DR2=0.1\n"
    write("##source=x\n#CHROM POS ID REF ALT FILTER INFO\n" + sites, "c.pvar")
    with pgenlib.PgenWriter(bytes(tmp_path / "c.pgen"), 3, 2) as pgen:
        pgen.append_biallelic_batch(np.array(CALLS, np.int8))
    cohort = read_genotypes(tmp_path / "c.pgen")
    assert (list(cohort.variants["r2"]), cohort.failed) == ([0.9, 0.1], {"rs2": "q10"})
    for asked in {"variants": ["X:5"]}, {"region": "chrX:1-100"}, {"region": "PAR1"}:
        assert_array_equal(read_genotypes(tmp_path / "c.pgen", **asked).dosages(), CALLS[:1])


def with_site_fields(path, *fields):
    text = path.read_text()
    for field in fields:
        text = text.replace("\t.\t.\tGT", f"\t{field}\tGT".replace(" ", "\t"), 1)
    path.write_text(text)
    return path


@needs("plink2")
def test_filters_and_r2_are_the_same_from_a_vcf_and_its_pgen(vcf, tmp_path):
    header = '##INFO=<ID=DR2,Number=A,Type=Float,Description="">\n'
    path = vcf("1 1 a A G GT 0/1", "1 2 b A G,T GT 1/2", "1 3 c A G GT 1/1", header=header)
    with_site_fields(path, "PASS;GENOTYPED R2=1", "LowQual DR2=0.75,0.25", "PASS .")
    subprocess.run(["plink2", "--vcf", path, "--make-pgen", "--out", tmp_path / "c"], check=True)
    for cohort in map(read_genotypes, (path, tmp_path / "c.pgen")):
        assert_array_equal(cohort.variants["r2"], [1, 0.75, 0.25, nan])
        assert cohort.failed == {"b:G": "LowQual", "b:T": "LowQual"}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (["GT:DS 0:0.4 0:0 0/1:1", "GT:DS 1:1 0:0 0/1:0.8"], [[0.8, 0, 1], [2, 0, 0.8]]),
        (["GT:DS 0:0.4 0:0 0/1:1", "GT:DS 1:2 0:0 0/1:0.8"], [[0.4, 0, 1], [2, 0, 0.8]]),
        (["GT:DS 0:0.8 0:0 0/1:1"], [[0.8, 0, 1]]),
        (["GT:DS 1:0.95 .:0.85 ./.:0.6", "GT:DS 1 .:0.2 0/1"], [[1.9, 1.7, 0.6], [2, 0.4, 1]]),
        (["GT:DS .:0.4 .:1.7 .:1"], [[0.4, 1.7, 1]]),
        (["DS:GP 1:0,1 0.9:0.1,0.9 1:0,1,0"], [[2, 1.8, 1]]),
    ],
)
def test_haploid_dosages_have_one_scale_in_a_file(vcf, records, expected):
    path = vcf(*(f"X {n} v{n} A G {record}" for n, record in enumerate(records, 1)))
    assert_allclose(read_genotypes(path).dosages(), expected, atol=1e-4)
    assert_allclose(read_genotypes(path, ["v1"]).dosages(), expected[:1], atol=1e-4)


def test_a_lone_dot_on_an_autosome_is_not_haploid(vcf):
    assert_allclose(read_genotypes(vcf("1 1 a A G GT:DS .:0.5 0/1:1")).dosages(), [[0.5, 1]])


@needs("plink2")
def test_chrx_dosages_are_the_same_in_each_of_plinks_exports(write, tmp_path):
    dosages = np.array([[1.9, 1.5, 0.4, 1.1, 2], [0, 2, 0.6, 0.5, 1]], np.float32)
    write("#IID SEX\na 1\nb 1\nc 1\nd 2\ne 2\n", "c.psam")
    write("#CHROM POS ID REF ALT\nX 5000000 rs1 A G\nX 6000000 rs2 A G\n", "c.pvar")
    with pgenlib.PgenWriter(bytes(tmp_path / "c.pgen"), 5, 2, dosage_present=True) as pgen:
        pgen.append_dosages_batch(dosages)
    for name, export in ("vcf", "vcf vcf-dosage=DS"), ("bgen", "bgen-1.2 ref-first"):
        options = ["--pfile", tmp_path / "c", "--export", *export.split(), "--out", tmp_path / "e"]
        subprocess.run(["plink2", *options], check=True)
        cohort = read_genotypes(tmp_path / f"e.{name}")
        assert_allclose(cohort.dosages(), dosages, atol=1e-3)
        assert cohort.hemizygous >= {"a", "b"} and not cohort.hemizygous & {"d", "e"}


def test_scikit_allel_reads_haploid_calls_as_we_do(vcf):
    path = vcf("X 1 a A G GT 1 0 0/1 1/1", "1 2 b A G GT 0/. 0/1 ./. 1/1")
    array = allel.GenotypeArray(allel.read_vcf(str(path))["calldata/GT"])
    for source in path, array:
        assert_array_equal(read_genotypes(source).dosages(), [[2, 0, 1, 2], [nan, 1, nan, 2]])


def test_no_calls_among_probabilities_stay_missing(vcf):
    path = vcf(
        "1 1 a A G GT:GP 0/0:0,40,80 ./.:0,0,0 1/1:90,40,0",
        "1 2 b A G GT:GP 0/0:1,0,0 ./.:0.333,0.333,0.333 1/1:0,0,1",
        "1 3 c A G GP 0,40,80 0,0,0 90,40,0",
    )
    assert_allclose(read_genotypes(path).dosages(), [[0, nan, 2]] * 3, atol=1e-3)


@pytest.mark.parametrize(
    ("header", "dosage", "note"),
    [
        ("##bcftools_filterCommand=filter -S . -e 'FMT/GQ<20' in.vcf\n", nan, "are missing"),
        ("##bcftools_pluginCommand=plugin setGT in.vcf -- -t q -n .\n", nan, "are missing"),
        ("##source=PLINKv2.00\n", 0.5, "keep that dosage"),
    ],
)
def test_a_dosage_beside_a_missing_gt(vcf, header, dosage, note):
    cohort = read_genotypes(vcf("1 1 a A G GT:DS 0/0:0 ./.:0.5", header=header))
    assert_array_equal(cohort.dosages(), [[0, dosage]])
    assert note in cohort.notes[1]


def test_a_pooled_dosage_of_a_split_site_is_not_used(vcf):
    path = vcf(
        "1 5 a A G GT:DS 0/1:1 0/0:1 0/0:2",
        "1 5 a A T GT:DS 0/0:1 0/1:1 1/1:2",
        "1 9 b A G GT:DS 0/0:0.5 0/1:1 1/1:2",
        "1 9 b A T GT:DS 0/0:0.25 0/0:0 0/0:0",
    )
    expected = [[1, 0, 0], [0, 1, 2], [0.5, 1, 2], [0.25, 0, 0]]
    assert_array_equal(read_genotypes(path).dosages(), expected)


def test_probabilities_that_do_not_add_up_are_the_same_in_gen_and_bgen(write, tmp_path):
    chances = np.array([[0, 0.5, 0], [0, 0, 0.4], [0, 0, 0]])
    write("a\nb\nc\n", "c.sample")
    with BgenWriter(tmp_path / "c.bgen", 3, [], compression=None, layout=1) as file:
        file.add_variant("rs1", "rs1", "1", 5, ["A", "G"], chances)
    gen = write("1 rs1 5 A G " + " ".join(map(str, chances.ravel())), "c.gen")
    for path in gen, tmp_path / "c.bgen":
        assert_allclose(read_genotypes(path).dosages(), [[1, 2, nan]], atol=1e-3)


def test_imputed_lines_of_a_gen_file_lie_on_its_one_chromosome(write):
    write("a\n", "c.sample")
    path = write("--- rs1 5 A G 0 1 0\n7 rs2 9 A G 0 0 1\n--- rs3 50 A G 1 0 0\n", "c.gen")
    assert list(read_genotypes(path, region="7:1-10").variants["variant"]) == ["rs1", "rs2"]
    assert list(read_genotypes(path, ["7:50"]).variants["variant"]) == ["rs3"]
    with pytest.raises(InputError, match="no variants"):
        read_genotypes(path, region="8")
    with pytest.raises(InputError, match="names no chromosome for 1 variants"):
        read_genotypes(write("--- rs1 5 A G 0 1 0\n", "c.gen"), region="7")


def test_a_dash_is_a_deletion_only_where_it_is_one_of_two_alleles():
    calls = {"rs1": ["A/A", "-/A", "-/-", "A/A"], "rs2": ["A/A", "A/G", "-/-", "-/A"]}
    cohort = read_genotypes(pd.DataFrame(calls, list("abcd")))
    assert_array_equal(cohort.dosages(), [[0, 1, 2, 0], [0, 1, nan, nan]])


@needs("bcftools")
@pytest.mark.parametrize("indexed", ["link.vcf.gz", "store.vcf.gz"])
def test_a_region_of_a_linked_file(vcf, tmp_path, indexed):
    plain = vcf("1 1 a A G GT 0/1", "1 9 b A G GT 1/1", header="##contig=<ID=1>\n")
    subprocess.run(["bcftools", "view", "-Oz", "-o", tmp_path / "store.vcf.gz", plain], check=True)
    (tmp_path / "link.vcf.gz").symlink_to("store.vcf.gz")
    subprocess.run(["bcftools", "index", tmp_path / indexed], check=True)
    assert read_genotypes(tmp_path / "link.vcf.gz", region="1:5-10").dosages().tolist() == [[2]]


def test_leading_phase_marks_are_read_or_named(vcf):
    path = vcf("1 1 a A G GT |0|1 /1/1")
    path.write_text(path.read_text().replace("VCFv4.3", "VCFv4.4"))
    try:
        assert read_genotypes(path).dosages().tolist() == [[1, 2]]
    except InputError as error:  # It depends on the htslib inside cyvcf2.
        assert "VCF 4.4" in str(error)


def test_variants_that_all_lack_an_id(vcf):
    cohort = read_genotypes(vcf("1 5 . A G GT 0/1", "1 6 . A G GT 0/1"))
    assert list(cohort.variants["variant"]) == ["1:5:A:G", "1:6:A:G"]
