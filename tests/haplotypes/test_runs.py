"""Whole runs on an array that lacks a cause."""

import numpy as np
import pandas as pd
import pytest
from torch import nn

import lightning_radfs as radfs
from lightning_radfs.array_simulation import simulate_array
from lightning_radfs.results.haplotypes import read_haplotypes_of
from lightning_radfs.risk.new_cohort import apply_scores
from lightning_radfs.risk.score_file import load_scores

STUDY = 1500
QUICK = {"evidence": ["single", "haplotype"], "endpoints": "toxicity"}


@pytest.fixture(scope="module")
def cohort():
    return simulate_array(STUDY + 500)


@pytest.fixture(scope="module")
def run(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("array")
    (folder / "array.vcf").write_text(cohort.vcf())
    labelled = cohort.phenotypes[:STUDY]
    return radfs.select(
        folder / "array.vcf", labelled, epochs=2, out=folder / "run", **QUICK
    ), folder


def test_only_the_haplotype_finds_the_untyped_cause_and_nothing_finds_the_artefact(run, cohort):
    results, folder = run
    loci = pd.read_table(folder / "run" / "loci.tsv").query("selected").set_index("chrom")
    assert sorted(loci.index) == [2, 4]
    assert loci.evidence[4] == "single"
    hit = loci.loc[2]
    assert (hit.found_by, pd.isna(hit.explained_by)) == ("haplotype", True)
    assert hit.start < cohort.truth.pos[0] < hit.end
    assert hit.haplotype_low < 5 < hit.haplotype_high
    assert hit.haplotype_frequency == pytest.approx(0.03, abs=0.01)
    carriers = cohort.phenotypes.toxicity[:STUDY][cohort.untyped[:STUDY] > 0]
    assert hit.carriers_cases == pytest.approx(carriers.sum(), rel=0.25)
    assert hit.haplotype_name in read_haplotypes_of(folder / "run")
    assert "artefact" in set(results.loci.query("chrom == '5'").demoted)


def test_a_score_finds_its_haplotype_in_new_people_with_other_alleles(run, cohort):
    folder = run[1]
    swapped = cohort.vcf().replace("\tA\tG\t", "\tC\tT\t")
    swapped = swapped.replace("0/0", "x/x").replace("1/1", "0/0").replace("x/x", "1/1")
    (folder / "new.vcf").write_text(swapped)
    scores = load_scores(folder / "run")
    assert {each.variants.chrom[0] for each in scores[0].haplotypes} == {"2"}
    score = apply_scores(scores, folder / "new.vcf")[0].genetic_score[STUDY:]
    carriers = cohort.untyped[STUDY:] > 0
    assert score[carriers].mean() - score[~carriers].mean() > 0.8


@pytest.mark.parametrize("options", [{"epochs": 0}, {"epochs": 1, "haplotypes": False}])
def test_without_the_learned_code_the_gain_is_gone(cohort, options):
    model = radfs.DenoisingSparseAE(haplotypes=options.get("haplotypes", True))
    study = cohort.genotypes[:STUDY], cohort.phenotypes[:STUDY]
    loci = radfs.select(*study, model=model, epochs=options["epochs"], **QUICK).loci
    assert {lead[0] for lead in loci.query("selected").lead} == {"4"}


class Own(radfs.Autoencoder):
    def build(self, features, outputs):
        return nn.Sequential(nn.Linear(features, 24), nn.ReLU()), nn.Linear(24, outputs * features)


def test_a_users_architecture_has_its_code_tested(cohort):
    genotypes = cohort.genotypes.iloc[:, 96:240]
    options = QUICK | {"evidence": ["haplotype"], "epochs": 3}
    loci = radfs.select(genotypes, cohort.phenotypes, model=Own(), **options).loci.query("selected")
    assert [lead[0] for lead in loci.lead] == ["4"]
    assert loci.name.str.startswith("unit").all()
    shuffled = cohort.phenotypes.apply(np.random.default_rng(0).permutation)
    assert not radfs.select(genotypes, shuffled, model=Own(), **options).loci.selected.any()


def test_every_kind_of_endpoint_finds_the_untyped_cause(cohort):
    rng, people = np.random.default_rng(0), len(cohort.untyped)
    first, second = cohort.untyped + rng.standard_normal((2, people))
    onset, follow_up = rng.exponential(np.exp(-cohort.untyped)), rng.exponential(1, people)
    columns = {"grade": np.digitize(first, [0, 1, 2]), "score": 10 * second}
    columns |= {"months": np.minimum(onset, follow_up), "event": (onset < follow_up) * 1}
    options = QUICK | {"endpoints": ["graded(grade)", "continuous(score)", "time(months,event)"]}
    table = pd.DataFrame(columns, cohort.phenotypes.index)
    loci = radfs.select(cohort.genotypes.iloc[:, 48:144], table, epochs=1, **options).loci
    hits = loci.query("selected").set_index("endpoint").loc[["grade", "score", "event", "any"]]
    assert [lead[0] for lead in hits.lead] == ["2"] * 4
    assert set(hits.evidence) == {"haplotype"}
    assert hits.haplotype_effect["score"] == pytest.approx(10, abs=3)
    assert hits.haplotype_effect["event"] == pytest.approx(np.e, rel=0.35)
