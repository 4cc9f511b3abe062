import gzip

import numpy as np
import pandas as pd
import pytest

from lightning_radfs.data.rare import RareSets
from lightning_radfs.data.study import load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort, variant_table
from lightning_radfs.io.genes import read_genes

SITES = variant_table(
    pd.DataFrame({"variant": list("abcdef"), "chrom": list("111122")}).assign(
        pos=[99, 100, 200, 201, 100, 150], effect_allele="G", other_allele="A"
    )
)


def features(*rows):
    return "".join("{}\tsource\t{}\t{}\t{}\t.\t+\t.\t{}\n".format(*row) for row in rows)


FORMS = {
    "gencode.gtf": "#!genome-build GRCh38\n"
    + features(
        ("chr1", "gene", 100, 200, 'gene_id "E1"; gene_name "ATM"; level 2;'),
        ("chr1", "exon", 100, 120, 'gene_id "E1"; gene_name "ATM";'),
        ("chr2", "gene", 90, 150, 'gene_id "E2"; gene_name "XRCC1";'),
    ),
    "exons.gtf": features(
        ("1", "exon", 100, 110, 'gene_id "ATM"; transcript_id "t";'),
        ("1", "exon", 190, 200, 'gene_id "ATM"; transcript_id "t";'),
        ("2", "CDS", 90, 150, 'gene_id "XRCC1";'),
    ),
    "ensembl.gff3": "##gff-version 3\n"
    + features(
        ("1", "chromosome", 1, 999, "ID=chromosome:1"),
        ("1", "gene", 100, 200, "ID=gene:E1;Name=ATM;description=a%3B b"),
        ("1", "mRNA", 100, 200, "ID=t1;Parent=gene:E1;Name=ATM-201"),
        ("2", "ncRNA_gene", 90, 150, "ID=gene:E2;Name=XRCC%31"),
    )
    + "##FASTA\n>1\nACGT\n",
    "genes.bed": "track name=x\nchr1\t99\t200\tATM\t0\t+\r\nchr2 89 150 XRCC1\n",
    "exons.bed.gz": gzip.compress(b"1\t99\t100\tATM\n1\t150\t200\tATM\n2\t0\t150\tXRCC1\n"),
    "set_ids.txt": "ATM b\nATM c\nXRCC1 e\nXRCC1 f\nOTHER z\n",
    "list.csv": "effect,SNP,Gene\nlof,b,ATM\nlof,c,ATM\n,d,\nx,e,XRCC1\nx,f,XRCC1\n",
    "places.tsv": "chr1:100\tATM\n1:200:A:G\tATM\n1:201:A:T\tATM\n2:100_G/A\tXRCC1\nf\tXRCC1\n",
    "spans.csv": "chrom,start,end,gene\n1,100,200,ATM\n2,90,150,XRCC1\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_genes(write, name):
    genes = read_genes(write(FORMS[name], name), SITES)
    members = {gene: rows.tolist() for gene, rows in genes.members(SITES).items()}
    assert members == {"ATM": [1, 2], "XRCC1": [4, 5]}
    assert genes.near("chr1", 500, 500)[["gene", "distance"]].values.tolist() == [["ATM", 300]]


def test_genes_of_one_name_stay_apart(write):
    rows = [("1", "gene", a, a + 1, f'gene_id "E{a}"; gene_name "Y_RNA";') for a in (99, 200)]
    members = read_genes(write(features(*rows), "a.gtf"), SITES).members(SITES)
    assert list(members) == ["Y_RNA (E99)", "Y_RNA (E200)"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.bed", "NC_000001.11\t1\t500\tATM\n", "Name the chromosomes alike"),
        ("a.bed", "1\t500\t100\tATM\n", "line 1"),
        ("a.bed", b"\x6c\x1b\x01\xff\xfe", "not UTF-8"),
        ("a.gtf", "1 x gene 1 500 . + . gene_id A\n", "nine tab-separated"),
        ("a.gff3", "##gff-version 3\n", "no gene"),
        ("a.txt", "rs1 ATM\n", "names none of the variants"),
        ("a.txt", "a ATM lof\n", "headed 'gene'"),
    ],
)
def test_an_annotation_that_cannot_serve_is_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_genes(write(content, name), SITES)


def test_variants_too_rare_to_test_alone_count_in_windows():
    calls = np.zeros((6, 400), np.float32)
    calls[0, ::2], calls[1, 0], calls[2, 1:4], calls[4, 7] = 1, 1, 1, 1
    calls[3], calls[3, 5], calls[3, 6], calls[5, ::3] = 2, 1, np.nan, 1
    ids = [f"P{person}" for person in range(400)]
    status = pd.DataFrame({"y": np.arange(400) % 4 == 0}, ids)
    study = load_study(Cohort.from_dosages(calls, ids, SITES), status)
    assert list(study.too_rare.variants.variant) == ["b", "d", "e"]
    rare = RareSets.of([study.cohort, study.too_rare], None)
    assert rare.sets.values.tolist() == [["1:100-201", "1", 100, 201]]
    np.testing.assert_allclose(rare.burdens.toarray()[0, :8], [1, 1, 1, 1, 0, 1, 0, 0], atol=0.1)
