"""A user's own kind of evidence, as docs/evidence.md writes it."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import lightning_radfs as radfs
from tests.frozen.runs import in_ld
from tests.selection.judging import hits, judge


def test_the_documented_example_finds_a_recombinant_haplotype(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "evidence.md").read_text()
    rng = np.random.default_rng(0)
    genotypes, y = in_ld(rng, 600, 20), (np.arange(600) < 120) * 1
    # Two of every five alleles are each common alone, but seldom part in the controls.
    genotypes.loc[:59, "v2"] = rng.permutation(genotypes.v2[:60].to_numpy())
    genotypes.loc[:59, "v3"] = rng.permutation(genotypes.v3[:60].to_numpy())
    names = {"genotypes": genotypes, "phenotypes": y}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    found = names["results"].table.query("selected")
    assert set(found.evidence) == {"surprise"}
    assert set(found.variant) & {"v2", "v3"}
    assert set(found.variant) <= {"v0", "v1", "v2", "v3", "v4"}


class Greedy(radfs.Evidence):
    """Fifty tries for each variant, none of them declared, and errors that spill over."""

    name, share = "greedy", 0.9

    def propose(self, scan):
        variants, generator = scan.panel.variants, torch.Generator().manual_seed(0)
        yield scan.hypotheses(variants, scan.network.errors(variants))
        for _ in range(50):
            yield scan.hypotheses(variants, torch.rand(len(variants), 300, generator=generator))


def test_the_error_rate_holds_for_evidence_that_tries_everything():
    false = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        dosages = rng.binomial(2, 0.3, (300, 10)).astype(float)
        found = hits(
            judge(dosages, rng.random(300) < 0.05 + 0.4 * dosages[:, 0], evidence=[Greedy])
        )
        assert 0 in found
        false += len(found) > 1
    assert false <= 3


class Shapes(radfs.Evidence):
    name = "shapes"

    def propose(self, scan):
        variants = scan.panel.variants[[1, 7]]
        chances, codes = scan.network.probabilities(variants), scan.network.codes(variants)
        torch.testing.assert_close(chances.sum(1), torch.ones(2, 200))
        assert (len(codes), codes.shape[2]) == (2, 200)
        yield scan.hypotheses(variants, codes[:, 0])


def test_a_class_is_named_by_its_path_and_reads_codes_and_probabilities():
    genotypes = in_ld(np.random.default_rng(1), 200, 10)
    y = (genotypes.v1 > 0).to_numpy() * 1
    table = radfs.select(genotypes, y, epochs=1, evidence=[f"{__name__}.Shapes"]).table
    assert table.set_index("variant").evidence["v1"] == "shapes"


def test_shares_past_the_whole_error_rate_are_refused():
    with pytest.raises(radfs.InputError, match="add up"):
        radfs.KSDeltaSelection(evidence=["default", Greedy()])
