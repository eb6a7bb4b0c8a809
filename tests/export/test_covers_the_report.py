"""The script, the tables and the Methods cover what the report's Results state."""

import io
import sys

import docx
import pytest
from docx.oxml.ns import qn

from metadid_core.results import compare_methods, live_fit, model_i_squared
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.review import saved
from pages.export.datasheets import SHEETS
from pages.export.document import Report, to_word
from pages.export.methods import methods
from pages.export.outcome_results import included
from pages.export.script import script
from pages.export.subject import ExportedOutcome
from tests.tables import DATA


@pytest.fixture(scope="module")
def knee():
    """Grouped by Setting, with risk-of-bias judgements and scenarios."""
    work = saved.loads((DATA / "faults" / "knee_analysis.json").read_bytes()).work
    return ExportedOutcome(live_fit(work.analysis), work)


def test_the_script_prints_the_same_further_results(knee, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "utf-8"))
    exec(script(knee), {"__name__": "__main__"})
    out.seek(0)
    printed, fit = out.read(), knee.fit
    for found in (*knee.subgroupings, overview(fit), fit_scenarios(fit, knee.work.scenarios)):
        assert found.table().to_string(index=False) in printed
    assert str(model_i_squared(fit)) in printed and str(compare_methods(fit).gap) in printed


def test_the_tables_have_the_subgroups_and_the_further_statistics(knee):
    groups = SHEETS["Subgroups"].make(knee).set_index("Subgroup")
    assert groups["Median"].to_dict() == pytest.approx({"Community": -4.0, "Hospital": -9.0}, abs=0.15)
    assert groups.loc["Hospital", "Difference"] == pytest.approx(-5.0, abs=0.15)
    values = SHEETS["Statistics"].make(knee).set_index("Quantity")["Value"]
    assert values["I²"] == pytest.approx(100 * model_i_squared(knee.fit).value)
    assert values["Naive model"] - values["Pooled model"] == pytest.approx(
        values["Naive minus pooled: time trend"]
    )
    analyses = SHEETS["Sensitivity"].make(knee)["Analysis"]
    assert analyses.str.startswith("Scenario: ").sum() == len(knee.work.scenarios)
    assert {f"Without {study.name}" for study in knee.fit.model.studies} <= set(analyses)


def test_the_methods_name_the_subgroups_only_if_there_are_any(knee):
    heading = "Heterogeneity and subgroups"
    assert "Setting" in methods(knee.fit, (), ["Setting"])[heading][-1]
    assert "subgroup" not in " ".join(methods(knee.fit, ())[heading])


def test_a_column_that_repeats_the_unit_is_not_printed(knee):
    assert list(included(knee.fit).columns[3:]) == ["Setting", "Year", "Risk of bias"]


def test_word_has_one_font_for_every_script():
    fonts = docx.Document(io.BytesIO(to_word(Report("Nguyễn", "", [])))).styles["Normal"].element.rPr.rFonts
    assert {fonts.get(qn(f"w:{kind}")) for kind in ("ascii", "hAnsi", "eastAsia", "cs")} == {"Arial"}
