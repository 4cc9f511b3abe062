import shutil
import subprocess

import allel
import numpy as np
import pandas as pd
import pgenlib
import pytest
from bgen import BgenWriter
from cyvcf2 import VCF, Writer
from numpy.testing import assert_allclose, assert_array_equal

from lightning_radfs.errors import InputError
from lightning_radfs.io.align import align
from lightning_radfs.io.genotypes import read_genotypes

nan = np.nan
PEOPLE = ["007", "1e5", "NA12878", "d", "e"]
CALLS = np.array([[0, 1, 2, 0, nan], [1, 0, 0, 0, 2], [0, 0, 1, 1, 0]])
SITES = [("1", 100, "rs1", "A", "G"), ("1", 200, "rs2", "C", "T"), ("2", 100, "rs3", "G", "T")]
FILES = ["c.vcf", "c.bcf", "c.bed", "c.pgen", "c.bgen", "c.gen", "c.raw", "letters.csv"]
POSITIONED = FILES[:6]
needs_plink2 = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")


def lines(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def folder(tmp_path, vcf, write):
    """One cohort in every format."""
    filled = np.nan_to_num(CALLS, nan=3).astype(int)
    gt = np.array(["0/0", "0/1", "1/1", "./."])[filled]
    records = [lines([[*site, "GT", *row]]) for site, row in zip(SITES, gt, strict=True)]
    contigs = "##contig=<ID=1>\n##contig=<ID=2>\n"
    source = VCF(vcf(*records, name="c.vcf", samples=PEOPLE, header=contigs))
    writer = Writer(tmp_path / "c.bcf", source, "wb")
    for record in source:
        writer.write_record(record)
    writer.close()

    write(lines(["f", person, 0, 0, 1, -9] for person in PEOPLE), "c.fam")
    write(lines([c, name, 0, pos, alt, ref] for c, pos, name, ref, alt in SITES), "c.bim")
    bits = np.pad(np.array([3, 2, 0, 1])[filled], [(0, 0), (0, 3)]).reshape(-1, 4)
    write(b"\x6c\x1b\x01" + bytes((bits @ [1, 4, 16, 64]).tolist()), "c.bed")

    write(lines([["#IID"], *zip(PEOPLE)]), "c.psam")
    write(lines([["#CHROM", "POS", "ID", "REF", "ALT"], *SITES]), "c.pvar")
    with pgenlib.PgenWriter(bytes(tmp_path / "c.pgen"), 5, 3, dosage_present=True) as pgen:
        pgen.append_dosages_batch(np.nan_to_num(CALLS, nan=-9).astype(np.float32))

    chances = np.vstack([np.eye(3), [nan] * 3])[filled]
    with BgenWriter(tmp_path / "c.bgen", 5, PEOPLE) as bgen:
        for (chrom, pos, name, *alleles), row in zip(SITES, chances, strict=True):
            bgen.add_variant(name, name, chrom, pos, alleles, row)
    write(lines([["ID_1", "ID_2"], [0, 0], *zip(PEOPLE, PEOPLE, strict=True)]), "c.sample")
    flat = np.nan_to_num(chances).reshape(3, -1)
    write(lines([s[0], s[2], s[1], *s[3:], *flat[n]] for n, s in enumerate(SITES)), "c.gen")

    header = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *(f"{s[2]}_{s[3]}" for s in SITES)]
    rows = [["f", person, 0, 0, 1, 1, *(2 - CALLS[:, n])] for n, person in enumerate(PEOPLE)]
    write(lines([header, *rows]), "c.raw")
    spelled = {s[2]: np.array([s[3] * 2, f"{s[3]}/{s[4]}", s[4] * 2, "--"]) for s in SITES}
    columns = {name: words[row] for (name, words), row in zip(spelled.items(), filled, strict=True)}
    pd.DataFrame(columns, PEOPLE).to_csv(tmp_path / "letters.csv")
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_dosages_for_the_named_allele(folder, name):
    cohort = read_genotypes(folder / name)
    assert list(cohort.samples) == PEOPLE
    assert list(cohort.variants["variant"]) == ["rs1", "rs2", "rs3"]
    counted = [site[3 if name == "c.raw" else 4] for site in SITES]
    assert list(cohort.variants["effect_allele"]) == counted
    assert_array_equal(cohort.dosages(), 2 - CALLS if name == "c.raw" else CALLS)
    aligned = align(cohort, read_genotypes(folder / "c.vcf").variants)
    assert_array_equal(aligned.cohort.dosages(), CALLS)


@pytest.mark.parametrize("name", FILES)
def test_a_variant_list(folder, name, write):
    cohort = read_genotypes(folder / name, write("rs3\r\nrs1\r\n\r\nrs9\r\n", "list.txt"))
    assert_array_equal(cohort.codes, read_genotypes(folder / name).codes[[0, 2]])
    assert "not found: 'rs9'" in cohort.notes[-1]


@pytest.mark.parametrize("name", POSITIONED)
def test_regions_and_positions(folder, name):
    assert_array_equal(read_genotypes(folder / name, region="chr1:150-1,000").dosages(), CALLS[1:2])
    assert_array_equal(read_genotypes(folder / name, ["chr2:100"]).dosages(), CALLS[2:])
    with pytest.raises(InputError, match="no variants among those asked for"):
        read_genotypes(folder / name, region="7")


@pytest.mark.parametrize("name", [*FILES[1:-1], "c.bim", "c.pvar"])
def test_a_cut_off_file_is_refused(folder, name, write):
    whole = (folder / name).read_bytes()
    write(whole[: -2 if name == "c.bed" else -7], name)
    with pytest.raises(InputError, match="cut off|malformed"):
        read_genotypes(folder / name)


@pytest.mark.parametrize("name", [*POSITIONED, "c.csv"])
def test_a_file_that_is_not_what_its_name_says(folder, name, write):
    write((folder / ("c.vcf" if name == "c.csv" else "letters.csv")).read_bytes(), name)
    with pytest.raises(InputError, match=name):
        read_genotypes(folder / name)


def test_companion_files(folder):
    (folder / "c.sample").unlink()
    assert list(read_genotypes(folder / "c.bgen").samples) == PEOPLE
    assert_array_equal(read_genotypes(folder / "c").dosages(), CALLS)
    with pytest.raises(InputError, match="needs c.sample"):
        read_genotypes(folder / "c.gen")


def test_phased_haploid_and_multiallelic_bgen(tmp_path):
    with BgenWriter(tmp_path / "c.bgen", 2, ["a", "b"]) as bgen:
        phased, mixed = np.array([[1.0, 0, 0, 1], [0, 1, 0, 1]]), np.array([1, 2], np.uint8)
        bgen.add_variant("", "v1", "1", 1, ["A", "G"], phased, phased=True)
        bgen.add_variant("", "v2", "X", 2, ["A", "G"], np.array([[0, 1, nan], [0, 1, 0]]), mixed)
        bgen.add_variant("", "v3", "1", 3, ["A", "G", "T"], np.eye(6)[[4, 5]])
        phased[0] = 0, 1, nan, nan
        bgen.add_variant("", "v4", "X", 4, ["A", "G"], phased, mixed, phased=True)
    dosages = read_genotypes(tmp_path / "c.bgen").dosages()
    assert_array_equal(dosages, [[1, 2], [2, 1], [1, 0], [1, 2], [2, 2]])


@needs_plink2
@pytest.mark.parametrize("bar", "/|")
def test_multiallelic_pgen(vcf, tmp_path, bar):
    records = ["1 1 a A G,T GT 1/2 2/2 0/1 ./.", "1 2 b A G GT 0/1 0/0 1/1 0/0"]
    path = vcf(*(record.replace("/", bar) for record in records), header="##contig=<ID=1>\n")
    subprocess.run(["plink2", "--vcf", path, "--make-pgen", "--out", tmp_path / "c"], check=True)
    assert_array_equal(read_genotypes(tmp_path / "c.pgen").codes, read_genotypes(path).codes)


@pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not installed")
def test_a_region_through_an_index(folder):
    subprocess.run(["bcftools", "index", folder / "c.bcf"], check=True)
    assert_array_equal(read_genotypes(folder / "c.bcf", region="chr2").dosages(), CALLS[2:])


@needs_plink2
def test_imputed_copies_agree_with_plink2(public_data, tmp_path):
    data = public_data / "imputed_chr20"
    command = ["plink2", "--pfile", data / "plink2", "--export", "A", "--out", tmp_path / "a"]
    subprocess.run(command, check=True)
    exported = pd.read_csv(tmp_path / "a.raw", sep="\t", index_col="IID").iloc[:, 5:]
    for name in [
        "minimac4.dose.vcf.gz",
        "plink2.pgen",
        "plink2_bgen12.bgen",
        "plink2_oxford.gen.gz",
    ]:
        cohort = read_genotypes(data / name)
        assert list(cohort.samples) == list(exported.index)
        same = cohort.variants["effect_allele"] == [column[-1] for column in exported]
        expected = np.where(same, exported, 2 - exported).T
        precision = 1e-3 + name.endswith(".bgen") / 255
        assert_allclose(cohort.dosages(), expected, atol=precision, err_msg=name)


def test_arrays():
    pairs = np.array([[0, 0], [0, 1], [1, 1], [-1, 1]])[np.nan_to_num(CALLS, nan=3).astype(int)]
    counts = np.nan_to_num(CALLS, nan=-1).astype(np.int8).T
    frame = pd.DataFrame(CALLS.T)
    for source in (CALLS.T, allel.GenotypeArray(pairs), counts, frame, frame.astype("Int64")):
        cohort = read_genotypes(source)
        assert_array_equal(cohort.dosages(), CALLS)
        assert list(cohort.samples) == list("01234")


def test_categories():
    assert read_genotypes(np.eye(3)).categories == 2
    assert read_genotypes(np.eye(3), categories=3).categories == 3
    assert read_genotypes(np.eye(3) * 3.5, categories=5).dosages().max() == 3.5
    for values in (np.eye(3) * 3, np.eye(3, dtype=int) * 2 - 1):
        with pytest.raises(InputError, match="outside 0-"):
            read_genotypes(values)


def test_label_columns_are_not_variants(write):
    path = write(
        "id,sex,rs1,rs2,rs3,rs4,weight,centre,tox2\n"
        "a,1,0.25,AG,0/1,0,81,north,1\nb,2,2,GG,./.,-9,64,south,0\nc,2,1,00,1/1,1,70,north,0\n"
    )
    cohort = read_genotypes(path, labels=["tox2>=1"])
    assert_array_equal(cohort.dosages(), [[0.25, 2, 1], [1, 0, nan], [1, nan, 2], [0, nan, 1]])
    assert list(cohort.labels) == ["sex", "weight", "centre", "tox2"]


@pytest.mark.parametrize(("cell", "cause"), [("3", "rs2 for c is 3"), ("l", "'rs2' holds 'l'")])
def test_a_bad_cell_is_refused_with_its_place(write, cell, cause):
    with pytest.raises(InputError, match=cause):
        read_genotypes(write(f"id,rs1,rs2\na,0,1\nb,2,0\nc,1,{cell}\n"))


def test_dosages_that_follow_many_whole_calls_keep_both():
    values = np.random.default_rng(0).integers(3, size=(2000, 400)).astype(float)
    values[5, 0] = values[7, 399] = np.nan
    values[3, 200] = 1.2345
    np.testing.assert_allclose(read_genotypes(values).dosages().T, values, atol=1e-6)
