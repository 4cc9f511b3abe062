"""What `any` has from one endpoint's own test is described as that endpoint's."""

import numpy as np
import pandas as pd
import pytest
import yaml

import lightning_radfs as radfs


def test_a_borrowed_hit_names_its_endpoint_and_is_followed_up_there(tmp_path):
    rng = np.random.default_rng(0)
    people = [f"p{at}" for at in range(400)]
    genotypes = pd.DataFrame(rng.binomial(2, 0.4, (400, 4)), people, [*"abcd"])
    sheet = pd.DataFrame(rng.normal(size=(400, 4)), people, ["up", "down", "idle", "start"])
    sheet["up"] += 0.8 * genotypes.a + 0.3 * genotypes.b
    sheet["down"] += -0.6 * genotypes.a + 0.3 * genotypes.b
    sheet["idle"] += 0.3 * genotypes.b
    endpoints = ["up|start", "down", "idle"]
    found = radfs.select(
        genotypes, sheet, endpoints, epochs=0, out=tmp_path, risk={"enabled": False}
    )

    loci = found.loci.query("selected and endpoint == 'any'").set_index("lead")
    assert loci.via.to_dict() == {"a": "up", "b": ""}
    assert loci.credible_set_sizes.tolist() == ["1", "1"]
    hits = found.table.query("selected and endpoint == 'any'")
    assert hits.via.tolist() == ["up", ""]
    assert [c.name for c in found.selection.claims.claims if c.endpoint == "any"] == ["b"]

    renamed = sheet.rename(columns={"up": "rise"})
    with pytest.raises(radfs.InputError, match="in order: up, down, idle"):
        radfs.replicate(tmp_path, genotypes, renamed, ["down", "rise", "idle"])

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "single, of up" in page
    assert "The endpoint up was adjusted for start." in page
    for name, own in (("up", ["start"]), ("down", [])):
        text = (tmp_path / "summary_statistics" / f"{name}.tsv.gz-meta.yaml").read_text()
        assert yaml.safe_load(text)["adjusted_covariates"] == own
