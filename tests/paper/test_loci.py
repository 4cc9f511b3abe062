import numpy as np
import pandas as pd
import pytest

import lightning_radfs as radfs
from benchmarks.two_cohorts import COMMON, EACH, GENES, PAIR, PROTECTIVE, SITES, UNEVEN, study
from lightning_radfs.io.cohort import Cohort


def hits(results):
    return results.loci[results.loci.selected].set_index("lead")


def test_a_gene_is_a_locus_and_its_rarest_variants_count(run):
    folder, results = run
    gene = hits(results).loc["GENE2"]
    assert (gene.evidence, gene.chrom, gene.nearest_genes) == ("gene", "2", "GENE2")
    carried = study(1)[0].dosages()[EACH + COMMON : 2 * EACH]
    assert 0 < carried[0].sum() < 3
    assert gene.rare_variants == len(carried)
    assert gene.carriers_cases + gene.carriers_controls == carried.any(0).sum()
    tests = pd.read_table(folder / "gene_tests.tsv")
    assert (len(tests), list(tests.name[tests.selected])) == (len(GENES), ["GENE2"])


def test_a_lead_has_its_gene_counts_and_credible_set(run):
    folder, results = run
    lead, (genotypes, phenotypes) = hits(results).loc[PROTECTIVE], study(1)
    assert (lead.nearest_genes, lead.gene_distance, lead.signals) == ("GENE1", 18_000, 1)
    counts = np.bincount(genotypes.codes[0, phenotypes.y == 1])
    assert results.table.set_index("variant").genotypes_cases[PROTECTIVE] == ";".join(
        map(str, counts)
    )
    sets = pd.read_table(folder / "credible_sets.tsv")
    assert list(sets.variant[sets.lead == PROTECTIVE]) == [PROTECTIVE]


def test_an_effect_in_one_centre_is_heterogeneous(run):
    loci = hits(run[1])
    uneven = loci[loci.chrom == SITES.chrom[SITES.variant == UNEVEN].item()].iloc[0]
    assert (uneven.heterogeneity_by, uneven.p_heterogeneity < 1e-4) == ("centre", True)
    assert loci.p_heterogeneity[PROTECTIVE] > 0.01


def test_each_row_names_the_test_behind_its_adjusted_p(run):
    table = run[1].table.set_index("variant")
    assert (table.test[PAIR] == "pair").all()
    assert (table.neg_log10_p_test[PAIR] > table.neg_log10_p[PAIR] + 10).all()
    assert (10**-table.neg_log10_p_test <= table.p_adjusted).all()


def test_conditioning_removes_a_signal_and_its_shadow(run):
    assert run[1].table.set_index("variant").neg_log10_p["rs1"] > 6
    results = radfs.select(*study(1), ["y"], ["age"], epochs=0, condition=["1:1000"])
    table = results.table.set_index("variant")
    assert table.neg_log10_p["rs1"] < 2
    assert np.isnan(table.beta[PROTECTIVE])
    assert "1" not in set(hits(results).chrom)
    assert "2:20000-20005" in hits(results).index  # Without genes, a window finds the rare ones.
    for name, why in (("rs999", "not in the genotypes"), ("rs12", "low minor allele count")):
        with pytest.raises(radfs.InputError, match=why):
            radfs.select(*study(1), ["y"], condition=name)


def test_poor_samples_among_the_cases_make_no_gene_a_hit():
    genotypes, phenotypes = study(5, strength=0)
    phenotypes["y"] = np.arange(len(phenotypes)) < 40
    calls = genotypes.dosages()
    calls[:, :20] = np.fmax(calls[:, :20], np.random.default_rng(0).random((len(calls), 20)) < 0.1)
    poor = Cohort.from_dosages(calls, genotypes.samples, SITES)
    results = radfs.select(poor, phenotypes, ["y"], epochs=0, data={"genes": GENES})
    tests = results.selection.gene_tests
    assert (tests.neg_log10_p_without_load > 4).sum() > 10
    assert not tests.selected.any()
