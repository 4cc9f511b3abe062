"""The two-haplotype code, against the true phase."""

import numpy as np
import pandas as pd
import pytest
import torch

from lightning_radfs.array_simulation import simulate_array
from lightning_radfs.io.cohort import Cohort, variant_table
from lightning_radfs.io.genotypes.haplotypes import read_phase
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.haplotypes.segments import ld_segments

PEOPLE = 600


def phased(variants, seed=0):
    """`[variants, people, 2]` from twelve haplotypes, the rarest at 1.5%."""
    rng, shares = np.random.default_rng(seed), 0.78 ** np.arange(12)
    pool = rng.random((variants, 12)) < 0.4
    return pool[:, rng.choice(12, (PEOPLE, 2), p=shares / shares.sum())].astype(np.float32)


def sites(count, **columns):
    return variant_table(pd.DataFrame({"variant": [f"v{at}" for at in range(count)], **columns}))


def learned(dosages, **options):
    dosages = torch.tensor(dosages).float()
    return HaplotypeCode(dosages, sites(len(dosages)), [np.arange(len(dosages))], **options)


def agreement(code, phase):
    """The share of carriers' counts that equal those of the true haplotypes."""
    right = total = 0
    for unit in range(len(code.first)):
        window, alleles = phase[code.variants(unit)], code.haplotypes([unit])[0].units[0]
        true = (window == alleles[:, None, None]).all(0).sum(1)
        found = code.values(torch.tensor([unit]))[0].numpy()
        either = (true > 0) | (found > 0)
        right, total = right + (true == found)[either].sum(), total + either.sum()
    return right / total


@pytest.mark.parametrize("variants", [8, 21, 64, 100])
def test_units_count_the_true_haplotypes_in_windows_of_each_width(variants):
    phase = phased(variants)
    code = learned(phase.sum(2))
    assert agreement(code, phase) > 0.96
    assert int((code.last - code.first).max()) + 1 == min(variants, 64)
    assert (int(code.first.min()), int(code.last.max())) == (0, variants - 1)
    values, weights = code.values(torch.arange(len(code.first))), torch.rand(PEOPLE)
    torch.testing.assert_close(code.products(weights), values @ weights)
    torch.testing.assert_close(code.variance, values.var(1, correction=0))


def test_missing_calls_and_dosages_are_read_through():
    rng, phase = np.random.default_rng(1), phased(40)
    dosages = (phase.sum(2) + rng.normal(0, 0.2, (40, PEOPLE))).clip(0, 2)
    dosages[rng.random(dosages.shape) < 0.03] = np.nan
    dosages[:, 0] = np.nan
    code = learned(dosages)
    assert agreement(code, phase) > 0.93
    assert code.values(torch.arange(len(code.first)))[:, 0].isnan().all()


def test_a_given_phase_is_exact_where_the_calls_are_ambiguous():
    phase = (np.random.default_rng(2).random((8, PEOPLE, 2)) < 0.25).astype(np.float32)
    assert agreement(learned(phase.sum(2)), phase) < 0.8
    given = torch.tensor(phase).flatten(1).byte()
    assert agreement(learned(phase.sum(2), phase=given), phase) == 1


def test_the_phase_of_a_vcf_is_read_only_if_it_is_real(tmp_path):
    phase = phased(10).astype(int)
    table = sites(10, chrom="1", pos=range(1, 11), effect_allele="G", other_allele="A")
    people = [f"P{at}" for at in range(PEOPLE)]
    cohort, head = Cohort.from_dosages(phase.sum(2), people, table), simulate_array(10).vcf()

    def read(alleles, bar):
        lines = [*head.splitlines()[:2], "\t".join([*head.splitlines()[2].split()[:9], *people])]
        for at, row in enumerate(alleles):
            calls = "\t".join(f"{a}{bar}{b}" for a, b in row)
            lines.append(f"1\t{at + 1}\tv{at}\tA\tG\t.\t.\t.\tGT\t{calls}")
        (tmp_path / "g.vcf").write_text("\n".join(lines) + "\n")
        return read_phase(tmp_path / "g.vcf", cohort)

    assert (read(phase, "|") == phase.reshape(10, -1)).all()
    assert read(phase, "/") is None
    assert read(np.sort(phase), "|") is None


def test_segments_end_with_ld_and_with_chromosomes():
    first, second = phased(30).sum(2), phased(20, 1).sum(2)
    noise = np.random.default_rng(3).binomial(2, 0.3, (40, PEOPLE))
    dosages = torch.tensor(np.vstack([first, noise, second])).float()
    segments = ld_segments(dosages, sites(90, chrom=["1"] * 80 + ["2"] * 10))
    assert [set(np.digitize(each, [30, 70, 80])) for each in segments] == [{0}, {2}, {3}]
    assert ld_segments(dosages[30:70], sites(40)) == []


def test_dense_data_keep_their_well_typed_variants():
    dosages = np.repeat(phased(30).sum(2), 10, axis=0)
    imputed = np.arange(300) % 10 != 4
    dosages[imputed] = 0.95 * dosages[imputed] + 0.02
    table = sites(300, chrom="1", pos=2500 + 250 * np.arange(300))
    kept = np.concatenate(ld_segments(torch.tensor(dosages), table))
    assert len(kept) > 25
    assert not imputed[kept].any()


def test_a_stored_haplotype_is_found_in_other_people():
    phase = phased(32)
    code = learned(phase[:, :400].sum(2))
    unit = int((code.carriers + (code.last - code.first < 31)).argmin())
    haplotype = Haplotype.from_plain(code.haplotypes([unit])[0].to_plain())
    true = (phase[:, 400:] == haplotype.units[0][:, None, None]).all(0).sum(1)
    dosages = phase[:, 400:].sum(2).T
    dosages[:, ::4] = dosages[0] = np.nan
    copies = haplotype.copies(dosages)
    assert np.isnan(copies[0])
    assert true.sum() > 2
    assert np.corrcoef(copies[1:], true[1:])[0, 1] > 0.95
    named = dict(allele.split("=") for allele in haplotype.alleles.split(";"))
    shown = haplotype.units[:, [int(name[1:]) for name in named]]
    assert (shown == [int(allele) for allele in named.values()]).all(1).tolist().count(True) == 1


def test_a_recombinant_that_resembles_a_stored_haplotype_is_no_copy_of_it():
    def switching(at):
        return (np.arange(16) >= at).astype(np.uint8)

    units = np.stack([switching(8), switching(0), switching(16)])
    haplotype = Haplotype("rare", sites(16), units, np.array([0.03, 0.4, 0.4]))
    carriers = [switching(8) + switching(0), switching(8) + 1 - switching(3), 2 * switching(8)]
    others = [switching(5) + switching(0), switching(11) + switching(16)]
    copies = haplotype.copies(np.array([*carriers, *others], float))
    assert copies.round().tolist() == [1, 1, 2, 0, 0]
    assert not haplotype.copies(2.0 * units[1:]).any()
