"""What must not come back as a haplotype hit. The benchmarks run more cohorts, on real LD."""

import numpy as np
import pytest
import torch
from scipy.special import expit

from lightning_radfs.array_simulation import SNPS, simulate_array
from lightning_radfs.io.cohort import variant_table
from lightning_radfs.selection.evidence.haplotypes import Haplotypes
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.segments import ld_segments
from tests.selection.judging import analysis_of

PEOPLE = 800


def genotypes(seed, people=PEOPLE):
    """Without the simulation's own miscalled SNP."""
    calls = simulate_array(people, seed).genotypes.to_numpy(float)
    return np.delete(calls, np.s_[4 * SNPS : 5 * SNPS], axis=1)


def signals(dosages, y, **reading):
    analysis = analysis_of(dosages, y, **reading)
    rows, sites = (
        analysis.panel.genotypes,
        variant_table([f"v{j}" for j in range(dosages.shape[1])]),
    )
    code = HaplotypeCode(rows, sites, ld_segments(rows, sites))
    rule = Rule(alpha=0.01, evidence=(Haplotypes(),))
    return select_variants(analysis, rule, code=code)["y"].signals


def hits(*study, **reading):
    return [signal for signal in signals(*study, **reading) if signal.selected]


def test_miscalls_in_the_cases_are_named_as_artefacts():
    found = []
    for seed in range(3):
        rng, dosages, y = np.random.default_rng(seed), genotypes(seed), np.arange(PEOPLE) < 150
        for variant in (20, 2 * SNPS + 30):
            wrong = y & (rng.random(PEOPLE) < 0.6)
            dosages[wrong, variant] = np.where(dosages[wrong, variant] == 1, 0, 1)
        found += signals(dosages, y)
    assert sum(signal.details.get("demoted") == "artefact" for signal in found) >= 5
    assert not any(signal.selected for signal in found)


@pytest.mark.parametrize("fault", ["miscalled", "missing", "imputed"])
def test_a_batch_of_controls_that_was_typed_differently(fault):
    rng, dosages, y = np.random.default_rng(0), genotypes(0), np.arange(PEOPLE) < 300
    wrong = ~y[:, None] & (rng.random(dosages.shape) < 0.06)
    shrunk = 0.6 * dosages + 0.4 * dosages.mean(0)
    faults = {"miscalled": np.abs(dosages - 1), "missing": np.nan, "imputed": shrunk}
    assert not hits(np.where(wrong, faults[fault], dosages), y)


def test_relatives_who_share_their_risk_and_their_haplotypes():
    rng, family = np.random.default_rng(1), np.arange(PEOPLE) // 8
    dosages = genotypes(1)
    for region in np.split(dosages, 5, axis=1):
        region[:] = region[2 * family + rng.integers(2, size=PEOPLE)]
    y = rng.random(PEOPLE) < expit(rng.normal(-1.5, 2, PEOPLE)[family])
    assert not hits(dosages, y)


def test_tracts_of_ancestry_beside_a_strong_cause():
    rng, dosages = np.random.default_rng(2), genotypes(2)
    admixed = rng.random(PEOPLE) < 0.3
    for region in np.split(dosages, 5, axis=1):
        local = admixed & (rng.random(PEOPLE) < 0.6)
        region[local] = region[rng.integers(4, size=local.sum())]
    cause = np.corrcoef(admixed, dosages[:, :SNPS].T)[0, 1:].argmax()
    found = hits(dosages, rng.random(PEOPLE) < expit(1.5 * dosages[:, cause] - 3))
    assert {signal.lead // SNPS for signal in found} == {0}


def test_the_harmonic_mean_holds_its_level():
    dosages, rng = genotypes(3, 500), np.random.default_rng(3)
    rows, sites = torch.tensor(dosages.T).float(), variant_table(list(map(str, range(5 * SNPS))))
    code, rule = (
        HaplotypeCode(rows, sites, ld_segments(rows, sites)),
        Rule(0.2, False, (Haplotypes(),)),
    )
    false = 0
    for _ in range(40):
        analysis = analysis_of(dosages, rng.permutation(500) < 60)
        false += any(s.selected for s in select_variants(analysis, rule, code=code)["y"].signals)
    assert 1 <= false <= 13
