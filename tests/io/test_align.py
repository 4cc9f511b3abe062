from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lightning_radfs.errors import InputError
from lightning_radfs.io.align import align
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genotypes import read_genotypes

DOSAGES = np.array([0, 0, 0, 0.5, 1, np.nan] * 10)


def table(*variants):
    """Each as `name pos effect other`."""
    rows = [variant.replace("?", "").split(" ") for variant in variants]
    frame = pd.DataFrame(rows, columns=["variant", "pos", "effect_allele", "other_allele"])
    return frame.astype({"pos": int}).assign(chrom="1")


def cohort(*variants, swapped=()):
    rows = [2 - DOSAGES if n in swapped else DOSAGES for n in range(len(variants))]
    return Cohort.from_dosages(np.array(rows), range(60), table(*variants), 3)


def test_names_positions_swaps_and_strands():
    wanted = table(*(f"{name} {n} A G" for n, name in enumerate("abcdefg", 1)))
    new = cohort("d 4 C T", "c 3 T C", "b 2 G A", "a 9 A G", "1:5 5 A G", "f 6 A C", swapped=(0, 2))
    aligned = align(new, wanted)
    statuses = "matched swapped strand strand_swapped matched mismatch absent"
    assert " ".join(aligned.table["status"]) == statuses
    assert_array_equal(aligned.cohort.dosages(), [DOSAGES] * 5 + [DOSAGES * np.nan] * 2)
    assert "1 were absent ('g')." in aligned.notes


def test_the_right_allele_of_a_multiallelic_site():
    aligned = align(cohort("a:C 1 C A", "a:G 1 G A", swapped=[0]), table("a 1 G A"))
    assert_array_equal(aligned.cohort.dosages(), [DOSAGES])


@pytest.mark.parametrize(
    ("others", "frequency", "status"),
    [
        (["A G", "A G"], np.nan, "swapped"),
        (["T C", "T C"], np.nan, "strand"),
        (["A G", "T C"], np.nan, "ambiguous"),
        (["A G", "T C"], 0.5, "ambiguous"),
        (["A G", "T C"], 0.15, "strand"),
        (["A G", "T C"], 0.85, "swapped"),
        (["A G", "A G"], 0.15, "ambiguous"),
    ],
)
def test_palindromic_variants(others, frequency, status):
    wanted = table("a 1 A G", "b 2 A G", "c 3 A T").assign(frequency=frequency)
    aligned = align(cohort(f"a 1 {others[0]}", f"b 2 {others[1]}", "c 3 T A"), wanted)
    assert aligned.table["status"][2] == status
    expected = {"swapped": 2 - DOSAGES, "strand": DOSAGES, "ambiguous": DOSAGES * np.nan}
    assert_array_equal(aligned.cohort.dosages()[2], expected[status])


def test_a_table_without_alleles_is_checked_by_frequency():
    wanted = table("a 1 A G", "b 2 A G").assign(frequency=0.15)
    aligned = align(cohort("a 0 ? ?", "b 0 ? ?", swapped=[1]), wanted)
    assert list(aligned.table["status"]) == ["matched", "ambiguous"]


def test_poor_overlap_is_refused():
    with pytest.raises(InputError, match=r"Only 1 of the 3 .*2 were absent \('b', 'c'"):
        align(cohort("a 1 A G"), table("a 1 A G", "b 2 A G", "c 3 A G"))


@pytest.mark.parametrize(
    ("given", "frequency", "status"),
    [
        ("rs2 5 A AT", 0.85, "conflict"),
        ("rs1 5 A AT", np.nan, "swapped"),
        ("1:5:AT:A 5 A AT", np.nan, "ambiguous"),
        ("1:5:AT:A 5 A AT", 0.15, "ambiguous"),
        ("1:5:AT:A 5 A AT", 0.85, "swapped"),
        ("1:5:A:AT 5 AT A", 0.15, "matched"),
        ("1:5:A:AT 5 AT A", 0.85, "ambiguous"),
    ],
)
def test_an_insertion_is_not_a_deletion(given, frequency, status):
    wanted = table("rs1 5 AT A", "b 9 A G").assign(frequency=frequency)
    assert align(cohort(given, "b 9 A G"), wanted).table["status"][0] == status


def test_another_rsid_at_the_same_position_is_named_and_left_out():
    wanted = table("rs1 1 A G", "rs2 2 A G")
    aligned = align(cohort("rs7;rs1 1 A G", "rs9 2 A G"), wanted)
    assert list(aligned.table["status"]) == ["matched", "conflict"]
    with pytest.raises(InputError, match="2 had another rsID"):
        align(cohort("rs8 1 A G", "rs9 2 A G"), wanted)


def test_on_another_build_only_ids_match():
    wanted = table("rs1 10 A G", "rs2 20 A G", "rs3 30 A G")
    aligned = align(cohort("rs1 110 A G", "rs2 120 A G", "1:30 30 A G"), wanted)
    assert list(aligned.table["status"]) == ["matched", "matched", "other_build"]
    assert "another genome build" in aligned.notes[-1]
    with pytest.raises(InputError, match="none of the 3 .* another genome build"):
        read_genotypes(cohort("1:110 110 A G"), wanted)


def test_a_record_that_failed_a_filter_is_left_out():
    given = replace(cohort("a 1 A G", "b 2 A G"), failed={"b": "LowQual"})
    aligned = align(given, table("a 1 A G", "b 2 A G"))
    assert_array_equal(aligned.cohort.dosages(), [DOSAGES, DOSAGES * np.nan])


def test_a_few_people_show_that_a_whole_table_counts_the_other_alleles():
    wanted = table("a 1 A G", "b 2 A G", "c 3 A G").assign(frequency=0.25)
    names = "a 0 ? ?", "b 0 ? ?", "c 0 ? ?"
    assert align(cohort(*names).take(people=slice(12)), wanted).found.all()
    with pytest.raises(InputError, match="3 could count either allele"):
        align(cohort(*names, swapped=range(3)).take(people=slice(12)), wanted)
