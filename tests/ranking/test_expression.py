import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lightning_radfs import ExpressionDataModule, InputError
from lightning_radfs.cli import check
from lightning_radfs.io import expression as reader


@pytest.fixture
def small(expression):
    return expression(samples=20, genes=30)


def load(*sources, **options):
    return ExpressionDataModule(*sources, **options).study


def assert_holds(study, genes, labels):
    assert list(study.features.name) == list(genes.columns)
    assert list(study.endpoints.index) == list(genes.index)
    np.testing.assert_allclose(study.values, genes, rtol=1e-6)
    np.testing.assert_array_equal(study.endpoints.iloc[:, 0], labels)


def write_h5ad(genes, path):
    with anndata.settings.override(allow_write_nullable_strings=True):  # The text of pandas 3.
        anndata.AnnData(sparse.csr_matrix(genes), genes[[]], genes.T[[]]).write_h5ad(path)


WRITERS = {
    "plain.csv": lambda genes, path: genes.to_csv(path),
    "turned.tsv.gz": lambda genes, path: genes.T.to_csv(path, sep="\t"),
    "r.tsv": lambda genes, path: genes.T.to_csv(path, sep="\t", index_label=False),
    "german.csv": lambda genes, path: genes.T.to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig"
    ),
    "annotated.tsv": lambda genes, path: genes.T.assign(Length=900, Chr="1", about="a b").to_csv(
        path, sep="\t", index_label="Geneid"
    ),
    "book.xlsx": lambda genes, path: genes.to_excel(path),
    "cells.h5ad": write_h5ad,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_study(small, tmp_path, name):
    genes, labels = small
    genes.iloc[3, 4] = np.nan
    WRITERS[name](genes, tmp_path / name)
    labels[::-1].map({1: "Case", 0: "control"}).to_csv(tmp_path / "labels.csv")
    assert_holds(load(tmp_path / name, tmp_path / "labels.csv"), genes, labels)


def test_tables_in_memory(small):
    genes, labels = small
    assert_holds(load(genes.T, labels[::-1]), genes, labels)
    assert_holds(load(genes.reset_index(), labels.reset_index()[::-1]), genes, labels)
    assert_holds(load(genes.join(labels), labels), genes, labels)
    assert_holds(load(genes, labels.to_numpy()), genes, labels)
    assert_holds(load(anndata.AnnData(genes, labels.to_frame()), endpoints="ill"), genes, labels)
    for given in (labels, list(labels)):
        study = load(genes.to_numpy().T, given, features_in="rows")
        np.testing.assert_allclose(study.values, genes, rtol=1e-6)
        np.testing.assert_array_equal(study.endpoints.iloc[:, 0], labels)


@pytest.mark.parametrize("turned", [False, True])
def test_labels_inside_the_table_are_not_features(small, tmp_path, turned):
    genes, labels = small
    table = genes.join(labels.map({1: "yes", 0: "no"})).assign(age=np.arange(20) + 40.5)
    (table.T if turned else table).to_csv(tmp_path / "all.csv")
    assert_holds(load(tmp_path / "all.csv", endpoints="ill"), genes, labels)


def test_numeric_names_stay_text(small, tmp_path):
    genes, labels = small
    genes.index = labels.index = pd.Index([f"00{n}" for n in range(20)], name="id")
    genes.columns = [str(7000 + n) for n in range(30)]
    genes.T.to_csv(tmp_path / "genes.csv")
    labels.to_csv(tmp_path / "labels.csv")
    assert_holds(load(tmp_path / "genes.csv", tmp_path / "labels.csv"), genes, labels)


def test_every_loss_is_listed(small):
    genes, labels = small
    genes["G1"], genes.iloc[:15, 2], genes.iloc[0] = 3.0, np.nan, np.nan
    labels["stranger"] = 1
    study = load(genes.rename(columns={"G4": "G3"}), labels.drop("S005"))
    assert dict(zip(study.exclusions.id, study.exclusions.reason, strict=True)) == {
        "stranger": "not in the features",
        "S000": "no values",
        "G2": "mostly missing",
        "G1": "constant",
    }
    assert list(study.features.name[:3]) == ["G0", "G3", "G3#2"]
    assert np.isnan(study.endpoints.ill["S005"])
    assert not any("S00" in note for note in study.notes)


def test_patients_and_copies_are_grouped(small):
    genes, labels = small
    patients = pd.Series([f"P{n // 2}" for n in range(20)], genes.index, name="Patient")
    pairs = np.arange(20) // 2
    np.testing.assert_array_equal(load(genes.join(patients), labels).groups, pairs)
    np.testing.assert_array_equal(load(genes, pd.concat([labels, patients], axis=1)).groups, pairs)
    assert len(set(load(genes, labels, group=pairs // 2).groups)) == 5
    genes.iloc[7] = genes.iloc[2]
    groups = load(genes, labels).groups
    assert groups[7] == groups[2] and len(set(groups)) == 19


def test_another_cohort_is_aligned_by_name_and_centred(small, expression):
    genes, labels = small
    other = expression(seed=1, samples=12, genes=30)[0]
    study = load(genes, labels, unlabelled=[(other.iloc[:, :0:-1] + 5).T])
    added = study.values[20:].numpy()
    assert np.isnan(added[:, 0]).all() and study.endpoints.ill[20:].isna().all()
    np.testing.assert_allclose(
        added[:, 1:], (other - other.mean() + genes.mean()).iloc[:, 1:], 1e-5
    )
    with pytest.raises(InputError, match="only 5 of the 30"):
        load(genes, labels, unlabelled=other.iloc[:, :5])


def test_mistakes_are_named(small, tmp_path, monkeypatch):
    genes, labels = small
    genes.T.to_csv(tmp_path / "unnamed.csv")
    (tmp_path / "false.h5ad").write_text("a,b\n1,2\n")
    worded = genes.astype(object)
    worded.iloc[2, 3] = "<0.1"
    for message, sources in {
        "rows or in columns": (tmp_path / "unnamed.csv", labels.to_numpy()),
        "not an AnnData": (tmp_path / "false.h5ad", labels),
        "No ID": (genes, labels.rename(lambda name: name + "x")),
        "repeated": (genes.rename(index={"S001": "S000"}), labels),
        "infinite": (genes.replace(genes.iloc[0, 0], -np.inf), labels),
        "'G3'.*'<0.1'": (worded, labels),
        "3 cases": (genes, labels * (np.arange(20) < 6)),
        "shape": (np.ones(20), labels),
    }.items():
        with pytest.raises(InputError, match=message):
            load(*sources)
    monkeypatch.setattr(reader, "MAX_VALUES", 500)
    with pytest.raises(InputError, match="past the limit"):
        load(genes, labels)


def test_totals_lengths_and_labels_are_neither_genes_nor_samples(small, tmp_path):
    genes, labels = small
    genes.index = labels.index = pd.Index([f"GeneKO_{n}" for n in range(20)])
    table = genes.assign(ALL=genes.sum(axis=1), RELAPSE=labels, library_size=1e6 + genes.G0 * 0)
    table["ALL"] += labels
    table = table.T.assign(bp_length=900, Total=1.0)
    table.assign(gene=table.index).to_csv(tmp_path / "genes.csv", index=False)
    study = load(tmp_path / "genes.csv", labels)
    assert_holds(study, genes, labels)
    assert all(name in str(study.notes) for name in ("ALL", "RELAPSE", "bp_length", "Total"))
    genes.T.assign(baseline=1.0).to_csv(tmp_path / "genes.csv")
    with pytest.raises(InputError, match="'baseline'.*not named like the other samples"):
        load(tmp_path / "genes.csv", labels)


def test_check_takes_an_expression_study(small, tmp_path, capsys):
    genes, labels = small
    genes.T.to_csv(tmp_path / "genes.csv")
    sheet = labels.to_frame().assign(batch=["a", "a", "b", "b"] * 5)
    sheet.rename(str.lower).to_csv(tmp_path / "labels.csv")
    files = f"--data.features={tmp_path}/genes.csv", f"--data.labels={tmp_path}/labels.csv"
    check.main([*files, "--config", "configs/eps.yaml", "--data.covariates", "batch"])
    shown = capsys.readouterr().out
    assert "20 samples and 30 features pass" in shown and "batch has 2 levels" in shown
    assert load(genes, sheet, covariates="batch").factors["batch"].tolist() == [0, 0, 1, 1] * 5
