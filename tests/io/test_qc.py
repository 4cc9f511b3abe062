from dataclasses import replace

import allel
import numpy as np
import pandas as pd
import pytest

from lightning_radfs.data.qc import duplicates
from lightning_radfs.data.qc.duplicates import find_duplicates
from lightning_radfs.data.qc.hardy_weinberg import exact_p
from lightning_radfs.data.qc.tally import People, tally
from lightning_radfs.data.study import QC, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.genotypes import read_genotypes


def reasons(*arguments, **options):
    return load_study(*arguments, **options).exclusions.set_index("id")["reason"].to_dict()


def test_each_filter_lists_what_it_drops(panel):
    genotypes, sheet = panel
    genotypes.iloc[:90, 0] = genotypes.iloc[7, 50:] = np.nan
    genotypes["rs1"], genotypes["rs2"] = 1, np.arange(300) < 2
    genotypes["rs3"] = np.arange(300) % 30 > 0
    genotypes["rs4"] = np.arange(300) < 4
    genotypes.loc["P299"] = genotypes.loc["P298"]
    cohort = read_genotypes(genotypes)
    cohort.variants.loc[5, "r2"] = 0.2
    assert reasons(cohort, sheet) == {
        "P007": "low call rate",
        "P299": "duplicate",
        "rs0": "low call rate",
        "rs1": "no variation",
        "rs2": "low minor allele count",
        "rs3": "Hardy-Weinberg in controls",
        "rs5": "low imputation R2",
    }
    assert reasons(cohort, sheet, qc=QC(min_maf=0.01))["rs4"] == "low minor allele frequency"
    assert reasons(cohort, sheet, qc=QC(enabled=False)) == {}


def test_losing_every_variant_names_the_cause(panel):
    with pytest.raises(InputError, match="120 for no variation"):
        load_study(panel[0] * 0)


def test_exact_hardy_weinberg_matches_enumeration():
    # Four people with three rare alleles: one heterozygote in 24 of 56 arrangements, three in 32.
    assert exact_p(2, 1, 1) == pytest.approx(24 / 56)
    assert exact_p(1, 3, 0) == pytest.approx(1)


def test_hardy_weinberg_spares_true_signal():
    calls = np.random.default_rng(0).binomial(2, 0.5, (2000, 30))
    recessive = calls[:, 0] == 2
    calls[recessive, 1] = 2
    assert reasons(calls, recessive) == {}


def test_hardy_weinberg_is_only_for_outbred_diploid_variants(panel):
    genotypes, sheet = panel
    homozygous = (genotypes > 0) * 2
    assert reasons(homozygous, sheet) == reasons(homozygous // 2, sheet) == {}
    genotypes.iloc[:, :3] = homozygous.iloc[:, :3]
    cohort = replace(read_genotypes(genotypes), haploid=frozenset(["rs0"]))
    cohort.variants.loc[1, "chrom"] = "chrX"
    assert list(reasons(cohort, sheet)) == ["rs2"]


def test_a_short_panel_with_missing_calls_keeps_nearly_everything():
    random = np.random.default_rng(1)
    calls = random.binomial(2, random.uniform(0.05, 0.5, 20), (1600, 20)).astype(float)
    calls[random.random(calls.shape) < 0.1] = np.nan
    study = load_study(calls, random.random(1600) < 0.5)
    assert len(study.cohort.variants) == 20
    assert len(study.cohort.samples) >= 1590


def blocks(random, count, width, people, haplotypes=8):
    """Variants in LD: in each block, everyone carries two of a few haplotypes."""
    pools = random.random((count, width, haplotypes)) < 0.3
    draws = [pool[:, random.integers(haplotypes, size=(2, people))].sum(axis=1) for pool in pools]
    return np.vstack(draws)


@pytest.mark.parametrize(("noise", "missing"), [(0, 0), (0.2, 0), (0, 0.15)])
@pytest.mark.parametrize("kind", ["independent", "ld", "rare"])
def test_duplicates_are_found(kind, noise, missing):
    random = np.random.default_rng(2)
    calls = {
        "independent": random.binomial(2, 0.25, (100, 500)),
        "ld": blocks(random, 20, 10, 500),
        "rare": random.binomial(2, 0.04, (200, 500)),
    }[kind]
    calls = calls[:, [*range(500), 0, 1, 2, 2]]
    dosages = (calls + random.normal(0, noise, calls.shape)).clip(0, 2).astype(np.float32)
    dosages[random.random(calls.shape) < missing] = np.nan
    found = find_duplicates(dosages)
    assert len(found) == 4
    assert all((calls[:, copy] == calls[:, kept]).all() for copy, kept in found.items())


@pytest.mark.parametrize("seed", range(3))
def test_people_alike_by_chance_descent_or_pattern_are_kept(seed):
    random = np.random.default_rng(seed)
    pattern = random.binomial(2, 0.08, (100, 500))
    pattern[:10, :4] = 2
    parents = random.random((4, 300, 400)) < 0.3
    children = [
        np.where(random.random((2, 300, 400)) < 0.5, parents[:2], parents[2:]).sum(axis=0)
        for _ in range(2)
    ]
    for calls in [
        random.binomial(2, random.uniform(0.05, 0.5, (20, 1)), (20, 1600)),
        blocks(random, 1, 150, 500, haplotypes=30),
        random.binomial(1, 0.01, (200, 1000)),
        random.binomial(2, 0.3, (100, 300))[:, [*range(300), *[0] * 30]],
        np.hstack([children[0], children[1][:, :25]]),
        pattern,
    ]:
        assert find_duplicates(calls.astype(np.float32)) == {}


def test_duplicates_are_found_by_buckets_among_many_people(monkeypatch):
    monkeypatch.setattr(duplicates, "BUCKET", 100)
    random = np.random.default_rng(3)
    calls = random.binomial(2, 0.3, (150, 2000))[:, [*range(2000), *range(20)]]
    dosages = (calls + random.normal(0, 0.1, calls.shape)).astype(np.float32)
    assert find_duplicates(dosages) == {2000 + n: n for n in range(20)}


def test_public_panels_keep_their_people_and_variants(public_data):
    hiv = load_study(public_data / "hiv" / "MTPS_NRTI_mutations.csv.gz").cohort
    assert (hiv.codes.shape, hiv.categories) == ((228, 1246), 2)
    for row in pd.read_csv(public_data / "gametes" / "index.csv").itertuples():
        study = load_study(public_data / "gametes" / row.file, endpoints=["Class"])
        assert len(study.cohort.variants) == row.p
        assert len(study.cohort.samples) >= (0.995 if row.missing else 1) * row.n


def test_neighbouring_snps_of_unrelated_people_lose_nobody(public_data):
    cohort = read_genotypes(public_data / "1kg_eur_chr20" / "chr20_maf05.vcf.gz")
    frequencies = cohort.frequencies()
    common = cohort.dosages(np.flatnonzero(np.minimum(frequencies, 1 - frequencies) >= 0.05))
    for start in range(0, min(len(common) - 92, 92 * 45), 92):
        assert find_duplicates(common[start : start + 92]) == {}


def test_a_pair_that_agrees_within_one_ld_block_is_not_proven():
    random = np.random.default_rng(0)
    pair = np.array([[0, 500]])
    for calls, proven in (blocks(random, 1, 92, 500), False), (blocks(random, 23, 4, 500), True):
        assert duplicates._proven(calls[:, [*range(500), 0]].astype(float), pair)[0] == proven


def test_copies_with_a_conflicting_status_are_both_dropped(panel):
    genotypes, sheet = panel
    genotypes.loc["P001"] = genotypes.loc["P000"]
    dropped = load_study(genotypes, sheet).exclusions.set_index("id")
    assert dropped["reason"].to_dict() == dict.fromkeys(
        ["P000", "P001"], "duplicate with a conflicting status"
    )
    assert dropped["detail"]["P001"] == "same genotypes as P000; they differ in tox"


def test_a_failed_record_is_dropped_and_listed(panel):
    cohort = replace(read_genotypes(panel[0]), failed={"rs6": "LowQual"})
    listed = load_study(cohort, panel[1]).exclusions.to_numpy().tolist()
    assert listed == [["variant", "rs6", "failed FILTER", "LowQual"]]
    assert reasons(cohort, panel[1], qc=QC(drop_filtered=False)) == {}


@pytest.mark.parametrize("covariate", ["ancestry", "pc1"])
@pytest.mark.parametrize("differing", [1, 30])
def test_hardy_weinberg_allows_for_declared_ancestry(covariate, differing):
    random = np.random.default_rng(0)
    second = np.arange(1000) % 2
    frequencies = np.full((1000, 60), 0.4)
    frequencies[:, :differing] = 0.1 + 0.7 * second[:, None]
    calls = pd.DataFrame(random.binomial(2, frequencies)).add_prefix("rs")
    calls["rs59"] = 2 * (calls["rs59"] > 0)
    sheet = pd.DataFrame({"y": random.random(1000) < 0.2, "ancestry": np.where(second, "n", "s")})
    sheet["pc1"] = second + random.normal(0, 0.05, 1000)
    assert list(reasons(calls, sheet, ["y"])) == (["rs0", "rs59"] if differing == 1 else [])
    assert list(reasons(calls, sheet, ["y"], [covariate])) == ["rs59"]


def sexed(panel, on_x):
    """The first 180 people are male. Then come `on_x` variants on X, 3 on Y and the autosomal."""
    genotypes, random = panel[0].copy(), np.random.default_rng(0)
    genotypes.iloc[:180, : on_x + 3] = 2.0 * (random.random((180, on_x + 3)) < 0.3)
    genotypes.iloc[180:, on_x : on_x + 3] = np.nan
    cohort = read_genotypes(genotypes)
    cohort.variants["chrom"] = ["X"] * on_x + ["Y"] * 3 + ["1"] * (117 - on_x)
    cohort.variants["pos"] = 10_000_000 + np.arange(120)
    return cohort, np.where(np.arange(300) < 180, 1, 2)


def test_sex_comes_from_the_files_or_else_from_the_calls(panel):
    cohort, sex = sexed(panel, 60)
    without_y = np.r_[0:60, 63:120]
    for rows in slice(None), without_y, slice(60, None):
        study = load_study(cohort.take(rows), panel[1])
        assert (study.sex.tolist(), len(study.exclusions)) == (sex.tolist(), 0)
    few = cohort.take(np.r_[0:5, 63:120])
    assert not load_study(few, panel[1]).sex.any()
    males = frozenset(cohort.samples[:180])
    assert (load_study(replace(few, hemizygous=males), panel[1]).sex == sex).all()
    sex[0] = 2
    study = load_study(cohort, panel[1].assign(SEX=sex), ["tox"])
    assert (study.sex == sex).all()
    assert any("contradict the recorded sex of 1 " in note for note in study.notes)


def test_the_sex_chromosomes_are_checked_in_the_sex_that_shows_a_fault(panel):
    cohort, _ = sexed(panel, 60)
    cohort.codes[0, :60] = 1
    cohort.codes[1, 180:] = 2 * (np.arange(120) % 2)
    cohort.codes[2], cohort.codes[2, :2] = 0, 2
    cohort.codes[60, :60] = cohort.missing
    assert reasons(cohort, panel[1]) == {
        "rs0": "too few homozygous males on chrX",
        "rs1": "Hardy-Weinberg in controls",
        "rs2": "low minor allele count",
        "rs60": "low call rate",
    }


def test_genotype_counts_agree_with_scikit_allel():
    pairs = np.random.default_rng(0).choice([0, 1, -1], (30, 200, 2), p=[0.6, 0.38, 0.02])
    pairs[(pairs < 0).any(axis=2)] = -1
    calls, everyone = allel.GenotypeArray(pairs), np.ones(200, bool)
    counts = tally(read_genotypes(calls), everyone, People(everyone, np.zeros(200), pd.DataFrame()))
    assert (counts.called == calls.count_called(axis=1)).all()
    assert (counts.copies == calls.count_alleles()[:, 1]).all()
    assert (counts.controls[:, 1] == calls.count_het(axis=1)).all()
