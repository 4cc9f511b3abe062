import re

from tests.report.test_page import figure_text


def test_the_page_has_what_a_reviewer_asks_for(run):
    folder, results = run
    page = (folder / "report.html").read_text(encoding="utf-8").split("<body>")[1]
    text, figures = " ".join(re.sub("<[^>]*>", " ", page).split()), figure_text(folder)
    assert "and 1 gene are associated with y." in text[:200]
    assert "rs0 (GENE1)" in text and "rare variants of GENE2" in text
    assert text.index("Associated loci") < text.index("The cohort")
    cases = results.endpoints.y.sum()
    assert f"People {cases:,.0f} {1500 - cases:,.0f} age, mean (SD) 6" in text
    lead = results.table.set_index("variant").loc["rs0"]
    assert lead.genotypes_cases.replace(";", " / ") in text
    for words in ("Positions are on GRCh38", "call rate under 80%", "(burden and SKAT)", "SuSiE"):
        assert words in text
    assert "ensemble of autoencoders was trained" not in text
    assert "λ = " in figures["qq"] and "threshold" in figures["manhattan"]
    assert "GENE1" in figures["regions"] and "ancestry" in figures
    hits = (folder / "hits.json").read_text()
    assert "person-" not in page + hits + "".join(figures.values())
