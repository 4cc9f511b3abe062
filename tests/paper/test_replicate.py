import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lightning_radfs as radfs
from benchmarks.two_cohorts import PAIR, PROTECTIVE, SITES, study
from lightning_radfs.array_simulation import simulate_array
from lightning_radfs.cli.main import main


@pytest.fixture(scope="module")
def again(run):
    return radfs.replicate(run[0], *study(2))


def test_true_hits_of_every_kind_replicate(again):
    table = again.table.set_index("name")
    assert table.replicated[[PROTECTIVE, "GENE2", *PAIR]].all()
    assert set(table.replicated[table.kind == "interaction"]) == {True}
    assert table.beta[PROTECTIVE] == pytest.approx(0.7, abs=0.25)
    (score,) = again.performance.itertuples()
    assert 0.6 < score.auc_low < score.auc < score.auc_high < 0.85
    assert not any("WARNING" in note for note in again.notes)


def test_the_opposite_direction_is_no_replication(run):
    table = radfs.replicate(run[0], *study(3, strength=-1)).table
    assert table.z.median() < -5
    assert not table.replicated.any()


def test_a_null_variant_does_not_replicate_through_its_partner(run):
    genotypes, phenotypes = study(4, strength=0)
    phenotypes["y"] = (genotypes.dosages()[18] == 2) | (np.arange(len(phenotypes)) % 9 == 0)
    table = radfs.replicate(run[0], genotypes, phenotypes).table
    assert not table.replicated[(table.name == PAIR[1]) | (table.kind == "interaction")].any()


def test_the_command_aligns_a_file_with_other_alleles_names_and_columns(
    run, again, tmp_path, capsys
):
    genotypes, phenotypes = study(2)
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="GT">']
    lines += [f"##contig=<ID=chr{chrom}>" for chrom in SITES.chrom.unique()]
    lines.append(
        "\t".join(
            [
                *["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"],
                *genotypes.samples,
            ]
        )
    )
    for site, calls in zip(SITES.itertuples(), genotypes.codes, strict=True):
        front = f"chr{site.chrom} {site.pos} . C T . . . GT".split()  # Other strand, and swapped.
        lines.append("\t".join([*front, *np.array(["1/1", "0/1", "0/0"])[calls]]))
    (tmp_path / "new.vcf").write_text("\n".join(lines) + "\n")
    phenotypes.rename(columns={"y": "fibrosis"}).to_csv(tmp_path / "new.csv")
    files = ["--genotypes", tmp_path / "new.vcf", "--phenotypes", tmp_path / "new.csv"]
    command = [*map(str, ["replicate", run[0], *files, "--out", tmp_path / "out"])]
    with pytest.raises(SystemExit):
        main(command)
    assert "--endpoints" in capsys.readouterr().err
    main([*command, "--endpoints", "fibrosis"])
    assert f"y, variant {PROTECTIVE}: replicated" in capsys.readouterr().out
    table = pd.read_table(tmp_path / "out" / "replication.tsv")
    np.testing.assert_allclose(table.z, again.table.z, atol=0.01)
    with pytest.raises(SystemExit):
        main([*command, "--endpoints", "fibrosis"])
    assert "choose another --out" in capsys.readouterr().err


def test_too_little_overlap_is_refused_and_a_little_loss_is_named(run):
    genotypes, phenotypes = study(2)
    with pytest.raises(radfs.InputError, match="hits can be tested"):
        radfs.replicate(run[0], genotypes.take(slice(30, None)), phenotypes)
    table = radfs.replicate(run[0], genotypes.take(slice(1, None)), phenotypes).table
    (lost,) = table[table.z.isna()].itertuples()
    assert (lost.name, lost.replicated, "absent" in lost.note) == (PROTECTIVE, False, True)


def test_on_another_build_a_gene_is_found_by_its_variants(run, again):
    genotypes, phenotypes = study(2)
    moved = replace(genotypes, variants=genotypes.variants.assign(pos=SITES.pos + 18_000))
    table = radfs.replicate(run[0], moved, phenotypes).table
    np.testing.assert_allclose(table.z, again.table.z, atol=0.4)


def test_the_same_people_are_pointed_out(run):
    assert "1,500 people have an ID" in " ".join(radfs.replicate(run[0], *study(1)).notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [(('"version": 1', '"version": 2'), "upgrade"), (("sum", "x"), "damaged")],
)
def test_a_file_of_hits_that_cannot_be_read(run, tmp_path, change, message):
    with pytest.raises(radfs.InputError, match="no hits.json"):
        radfs.replicate(tmp_path, None)
    path = shutil.copy(run[0] / "hits.json", tmp_path / "hits.json")
    path.write_text(path.read_text().replace(*change))
    with pytest.raises(radfs.InputError, match=message):
        radfs.replicate(tmp_path, None)


def test_a_haplotype_is_shown_and_found_again_with_some_variants_absent(tmp_path):
    both = simulate_array(3000)
    first, second = ((both.genotypes[half::2], both.phenotypes[half::2]) for half in (0, 1))
    for _, sheet in (first, second):
        sheet.insert(1, "centre", np.resize(["Bari", "Ghent"], len(sheet)))
    loci = radfs.select(*first, ["toxicity"], ["centre"], out=tmp_path).loci
    assert loci.p_heterogeneity[loci.selected & (loci.evidence == "haplotype")].item() > 0.01
    page = " ".join((tmp_path / "report.html").read_text(encoding="utf-8").split())
    assert "1 haplotype are associated with toxicity" in page and "no typed variant" in page
    assert (
        "An autoencoder supplied the evidence named haplotype, which was the strongest at 1" in page
    )
    table = radfs.replicate(
        tmp_path, second[0].drop(columns=second[0].columns[::10]), second[1]
    ).table
    assert table.replicated[table.kind == "haplotype"].tolist() == [True]
    shuffled = second[1].assign(toxicity=second[1].toxicity.to_numpy()[::-1])
    table = radfs.replicate(tmp_path, second[0], shuffled).table
    assert not table.replicated[table.kind == "haplotype"].any()


@pytest.mark.parametrize("modifier", ["dose", "arm"])
def test_an_effect_that_changes_with_a_covariate_replicates_as_such(modifier, tmp_path):
    def cohort(seed, slope):
        rng = np.random.default_rng(seed)
        genotypes = pd.DataFrame(rng.binomial(2, 0.4, (400, 4)), columns=[*"abcd"])
        dose = rng.normal(size=400)
        y = rng.normal(size=400) + dose + slope * dose * (genotypes.a - 0.8)
        sheet = pd.DataFrame({"y": y, "dose": 60 + dose, "arm": np.where(dose > 0, "high", "low")})
        return genotypes.rename(index="p{}".format), sheet.rename(index="p{}".format)

    options = {"modifier": modifier, "trainer": {"max_epochs": 0}, "out": tmp_path / "run"}
    radfs.select(*cohort(0, 0.8), ["continuous(y)"], [modifier], **options)
    same, opposite = (radfs.replicate(tmp_path / "run", *cohort(1, s)).table for s in (0.8, -0.8))
    assert same.name[same.replicated].tolist() == ["a"]
    assert opposite.z.max() < -4
    with pytest.raises(radfs.InputError, match="hits can be tested"):
        radfs.replicate(tmp_path / "run", *cohort(1, 0.8), covariates=[])
