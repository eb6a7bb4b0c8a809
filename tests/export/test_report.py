import io
import json
import re
import zipfile

import docx
import lxml.html
import pytest

from metadid_core.results import fit_analysis as fit_with_its_engine
from metadid_core.results import live_fit
from metadid_core.results.sensitivity.overview import overview
from metadid_core.review import saved
from pages.export.bundles import archive
from pages.export.document import Paragraph, ReportPart
from pages.export.figures import figures
from pages.export.methods import methods
from pages.export.outcome_results import OutcomeResults
from pages.export.rendering import FORMATS
from pages.export.subject import ExportedOutcome
from pages.shared.examples import EXAMPLES
from tests.tables import literature, live

PNG, PDF = b"\x89PNG", b"%PDF"


@pytest.fixture(scope="module")
def files(odd):
    with zipfile.ZipFile(io.BytesIO(archive(odd))) as folder:
        return {name: folder.read(name) for name in folder.namelist()}


def test_the_zip_holds_everything(odd, files):
    assert saved.loads(files["analysis.json"]).work == odd.work
    assert json.loads(files["analysis.json"])["settings"]["engine"] == "live"
    assert {"analysis.py", "tables.xlsx", "tables/draws.csv", "tables/studies.csv"} <= files.keys()
    keys = [figure.key for figure in figures(odd) if figure.use != "request"]
    assert {"forest", "posterior", "sensitivity", "leave-one-out", "funnel", "covariate-1"} <= set(keys)
    for key in keys:
        assert [files[f"figures/{key}.{kind}"][:4] for kind in FORMATS] == [b"<svg", PNG, PDF]
        assert "95% intervals · 10 studies" in files[f"figures/{key}.svg"].decode()


def test_the_html_report_is_literal_and_self_contained(odd, files):
    page = lxml.html.fromstring(files["report.html"].decode())
    assert {study.id for study in odd.fit.model.studies} <= set(page.xpath("//td/text()"))
    assert "<img src=x>" in page.findtext(".//h1") and "{{ 7*7 }}" in page.findtext(".//h1")
    assert not page.xpath("//script | //link | //a | //i")
    assert {source.partition(",")[0] for source in page.xpath("//@src")} == {"data:image/svg+xml;base64"}
    assert odd.fit.units.full(odd.fit.estimate()) in page.text_content().replace("\N{NO-BREAK SPACE}", " ")


def test_the_word_report_says_what_the_html_one_does(odd, files):
    document = docx.Document(io.BytesIO(files["report.docx"]))
    page = lxml.html.fromstring(files["report.html"].decode())
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    assert cells == [cell.text_content() for cell in page.xpath("//th | //td")]
    assert set(overview(odd.fit).table()["Analysis"]) <= set(cells)
    assert len(document.inline_shapes) == len(page.xpath("//img")) >= 8
    headings = [p.text for p in document.paragraphs if p.style.name == "Heading 1"]
    assert headings == page.xpath("//h2/text()")
    assert "Results" in headings


def methods_of(fit):
    return " ".join(sentence for part in methods(fit, ()).values() for sentence in part)


def test_the_methods_leave_out_what_was_not_done():
    text = methods_of(live_fit(EXAMPLES["parkinson"].analysis.with_settings(interval=0.9)))
    for phrase in ("hours a day", "live engine", "90% credible interval", "Pareto k"):
        assert phrase in text
    for phrase in (
        "CmdStan",
        "Student",
        "pre-post correlation",
        "imbalance,",
        "allowed to depend on",
        "left out",
        "we chose",
    ):
        assert phrase not in text


def test_the_methods_tell_what_was_done(full):
    text = methods_of(full.fit)
    for phrase in (
        "Student-t",
        "individual data",
        "depend on dose (meta-regression, not centred)",
        "each category of setting",
        "assumed to be 0.6",
        "we chose were: pooled effect, Normal(−10%, 50%)",
        "random seed 42",
    ):
        assert phrase in text
    assert "Fisher" not in text  # that prior is set, but not in use


def test_a_stan_fit_is_described_as_one(stan):
    fit = fit_with_its_engine(EXAMPLES["training"].analysis)
    text = methods_of(fit)
    assert f"R-hat {fit.posterior.diagnostics.rhat:.3f}" in text and "Pareto" not in text
    assert re.search(r"CmdStan 2\.\d+\.\d+;", text)


@pytest.mark.parametrize("same_people", ["yes", "no"])
def test_the_report_says_who_is_counted_where_other_people_were_measured_before(same_people):
    table, results = literature((3, 0, 0, 0)).assign(same_people=same_people), ReportPart("", False)
    OutcomeResults(ExportedOutcome(live(table)), results, ReportPart("S", False), 2).studies()
    text = " ".join(block.text for block in results.blocks if isinstance(block, Paragraph))
    assert f"with {table['n_control'].sum() + table['n_treatment'].sum():,.0f} participants" in text
    assert ("counted after treatment" in text) == (same_people == "no")
