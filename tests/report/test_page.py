import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

from benchmarks.speed.report import made_up_results
from lightning_radfs.report.page import write_report
from lightning_radfs.report.scan_plots import manhattan
from lightning_radfs.results.run import Results

ODD_NAME = "<b>$x_{</b>&副"


def words(results, folder):
    """Write the report, and return its visible text."""
    write_report(results, folder)
    body = (folder / "report.html").read_text(encoding="utf-8").split("<body>")[1]
    return " ".join(re.sub("<[^>]*>", " ", body).split())


def figure_text(folder):
    return {
        path.stem: " ".join(ElementTree.parse(path).getroot().itertext())
        for path in (folder / "figures").iterdir()
    }


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    results = made_up_results(200, ["fibrosis", ODD_NAME])
    results.notes.append("A note on <script>document.title = 'changed'</script>.")
    return folder, words(results, folder), results


def test_it_opens_with_the_answer(report):
    _, text, results = report
    table = results.selection.table
    assert f"{table.variant[table.selected].nunique()} variants are associated with" in text[:150]
    cases = int(results.endpoints.fibrosis.sum())
    assert f"fibrosis {cases} {600 - cases} 10 loci: {table.variant[0]}, " in text
    assert "(seed 0)" in text


def test_figures_are_files_whose_labels_stay_text(report):
    texts = figure_text(report[0])
    expected = "flow overlap manhattan qq power forest variants_by_endpoint interactions errors"
    assert set(texts) == {*expected.split(), "training"}
    assert ODD_NAME in texts["manhattan"]
    assert "601 people in the input" in texts["flow"]
    assert "600 people analysed" in texts["flow"]


def test_nobody_is_named(report):
    folder = report[0]
    assert "person-" not in (folder / "report.html").read_text(encoding="utf-8")
    assert not any("person-" in text for text in figure_text(folder).values())


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_in_a_browser(report, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    alone = tmp_path / "report.html"
    shutil.copy(report[0] / "report.html", alone)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(alone.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert not problems
        assert ODD_NAME in page.title()
        assert ODD_NAME in page.inner_text("h1")
        assert page.locator("script").count() == 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 10
        assert min(widths) > 300
        for link in page.locator("nav a").all():
            assert page.locator(link.get_attribute("href")).count() == 1
        long = page.locator(".long").first
        assert long.evaluate("box => box.scrollHeight > box.clientHeight")
        page.emulate_media(media="print")
        assert long.evaluate("box => box.scrollHeight == box.clientHeight")
        page.emulate_media(media="screen")
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_nothing_found_says_what_could_have_been(tmp_path):
    text = words(made_up_results(50, ["oedema"], hits=0), tmp_path)
    assert "Nothing was found: no variant passed the threshold." in text[:150]
    assert "an odds ratio of 2.7 or more for each copy of an allele with a frequency of 20%" in text
    assert set(figure_text(tmp_path)) == {"flow", "manhattan", "qq", "power", "training"}


def test_the_published_rule_claims_no_association(tmp_path):
    results = made_up_results(50, ["oedema"])
    results.selection = replace(results.selection, method="ks")
    text = words(results, tmp_path)
    assert "not calibrated" in text[:300]
    assert "associated with" not in text
    assert "held to 5%" not in text


def test_a_clump_is_one_finding(tmp_path):
    results = made_up_results(50, ["oedema"])
    table = results.selection.table
    table["lead"] = table.variant[0]
    results.selection = replace(results.selection, loci=results.selection.loci[:1])
    assert f"1 locus, with 10 selected variants: {table.variant[0]}." in words(results, tmp_path)
    assert table.variant[1] not in figure_text(tmp_path)["forest"]


def test_extreme_and_absent_numbers(tmp_path):
    results = made_up_results(50, ["oedema"])
    table = results.selection.table
    table[["chrom", "pos", "effect_allele"]] = "", 0, ""
    table.loc[0, ["p_single", "p_adjusted", "ci_low", "ci_high"]] = 0, 0, 0, np.inf
    table.loc[1, ["p_single", "odds_ratio", "ci_low", "ci_high", "stability"]] = np.nan
    table.loc[0, ["neg_log10_p", "neg_log10_p_test"]] = 411.5
    table.loc[1, ["neg_log10_p", "neg_log10_p_test"]] = np.nan
    text = words(results, tmp_path)
    assert "3.2×10⁻⁴¹² single &lt;10⁻³⁰⁰" in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_without_a_map_variants_keep_the_order_of_the_file():
    selection = made_up_results(50, ["oedema"], hits=1).selection
    table = selection.table.assign(chrom="", pos=0)
    order = list(table.variant[::-1])
    (peak,) = manhattan({"oedema": table}, order, {}, selection.loci[:0]).axes[0].texts
    assert (peak.get_text(), peak.xy[0]) == (order[-1], 50)


def test_size_is_bounded(tmp_path):
    text = words(made_up_results(20_000, [f"y{k}" for k in range(10)], hits=3000), tmp_path)
    assert "These are 100 of 33,000" in text
    assert (tmp_path / "report.html").stat().st_size < 3e6


def test_the_same_results_give_the_same_page_whatever_the_users_style(report, tmp_path):
    with mpl.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        write_report(report[2], tmp_path)
        assert mpl.rcParams["axes.facecolor"] == "black"
    assert (tmp_path / "report.html").read_bytes() == (report[0] / "report.html").read_bytes()


def test_a_run_that_only_trained(tmp_path):
    assert "nothing was selected or ranked" in words(Results(n_features=3), tmp_path)
