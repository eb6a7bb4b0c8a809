"""The findings say what the other screens say, and a review is exported as one."""

import io
import runpy
import zipfile

import pandas as pd
import pytest

from metadid_core import meta_did_naive
from metadid_core.importing import load_files, to_dataset
from metadid_core.model import Analysis
from metadid_core.results import live_fit, per_study
from metadid_core.results.sensitivity.overview import overview
from metadid_core.review import OutcomeAnalysis, Review, saved
from metadid_core.studies import Arm, Cell, Comparison, ReportedEffect
from pages.export import bundles
from pages.export.document import Report
from pages.export.outcome_results import findings_table
from pages.export.subject import ExportedOutcome
from pages.findings import outcomes_table
from pages.findings.outcomes_table import finding
from tests.tables import answered_review, review_table

TABLE = review_table()
BEGUN = Review.from_data(to_dataset(TABLE))
REVIEW = answered_review(BEGUN)


def test_each_row_agrees_with_the_fit_and_with_the_sensitivity_overview():
    findings = list(map(finding, REVIEW.outcomes))
    assert [found.claim.holds for found in findings[::2]] == [True, False]
    for found in findings:
        rows = TABLE[TABLE.outcome == found.name]
        assert (found.studies, found.people.count) == (8, rows.n_treatment.sum() + rows.n_control.sum())
        assert found.naive.value == pytest.approx(
            meta_did_naive(rows, engine="live").estimate().value, abs=0.002
        )
        shown, tested = overview(live_fit(found.work.analysis)), found.robustness()
        against = tested.tried - tested.holding if found.claim.holds else tested.holding
        assert (f"{against} of {tested.tried}" if against else f"all {tested.tried}") in shown.sentences()[0]
        assert ("holds in the main analysis" in shown.verdict) == found.claim.holds
        assert all(topic in shown.verdict for topic in tested.depends_on)


def test_an_outcome_without_a_result_or_a_conclusion_says_why():
    assert "measure to use, which way is better and which studies" in finding(BEGUN.work).obstacle
    assert finding(REVIEW.with_outcome("Sleep").work).obstacle == "It has no studies yet."
    faulty = OutcomeAnalysis.answered(Analysis(to_dataset(TABLE[:8].assign(sd_post_treatment=-1))))
    assert "No result" in outcomes_table.row(finding(faulty))
    unstated = finding(REVIEW.work.with_better("neither"))
    assert (bool(unstated.pooled), unstated.claim, unstated.robustness()) == (True, None, None)


def test_each_row_names_its_level_where_levels_differ():
    found = [finding(REVIEW.work.with_settings(interval=level)) for level in (0.8, 0.95)]
    effects = findings_table(found)["Effect (interval)"]
    for each, effect, level in zip(found, effects, ("80% ", "95% "), strict=True):
        assert f"({level}" in outcomes_table.row(each, "later", name_level=True)
        assert f", {level}" in effect
        assert f"({level}" not in outcomes_table.row(each, "later")


def test_a_unit_stays_text():
    work = REVIEW.work.with_measure("absolute").with_settings(unit="<img src=x>")
    assert "&lt;img src=x&gt;" in outcomes_table.row(finding(work), "later")


def test_people_count_once():
    def row(name, treated, control, mean=5.0, **more):
        arms = Arm(control, post=Cell(mean, 1)), Arm(treated, post=Cell(4, 1))
        return Comparison(f"{name} {more}", "rct", *arms, part_of=name, **more)

    def count(*rows):
        return str(per_study.count_participants(rows))

    assert count(row("A", 20, 30, follow_up=4), row("A", 18, 25, 6, follow_up=8)) == "50"
    assert count(row("A", 20, 30, arm="low"), row("A", 21, 30, arm="high")) == "71"
    assert count(row("A low", 20, 30), row("A high", 21, 30)) == "71"
    assert count(row("A", 20, 30), row("B", 20, 30, 6)) == "100"
    assert count(row("A", 20, 20, crossover=True)) == "20"
    assert (
        count(row("A", 20, 30), Comparison("B", "rct", reported=ReportedEffect(1, 1, "smd"))) == "at least 50"
    )


def test_the_zip_holds_the_whole_review(tmp_path, monkeypatch):
    # The report and the figures have their own tests, and are slow.
    monkeypatch.setattr(bundles, "figures", lambda _: [])
    monkeypatch.setattr(bundles, "report", lambda *_, **__: Report("", "", []))
    review = REVIEW.without([1]).with_outcome("Sleep").at(1)
    review = review.with_work(review.work.with_measure("absolute").with_settings(outcome="../Mood: 1"))
    fits = {work.settings.outcome: live_fit(work.analysis) for work in review.outcomes[:2]}
    subject = ExportedOutcome(fits["../Mood: 1"], review.work)
    zipfile.ZipFile(io.BytesIO(bundles.archive(subject, review))).extractall(tmp_path)

    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["01-Outcome-1", "02-Mood-1"]
    assert saved.loads((tmp_path / "analysis.json").read_bytes()).datasets == review.datasets
    table = pd.read_csv(tmp_path / "findings.csv")
    assert list(table["Outcome"]) == review.names
    assert list(table["Pooled"][:2]) == pytest.approx(
        [f.units.display.effect(f.estimate().value) for f in fits.values()]
    )
    again = Review.from_data(load_files([tmp_path / "data.csv"]))
    assert again.names == list(fits)
    assert [
        live_fit(Analysis(d, f.settings)).estimate()
        for d, f in zip(again.datasets, fits.values(), strict=True)
    ] == [fit.estimate() for fit in fits.values()]
    repeated = runpy.run_path(str(tmp_path / "analysis.py"))["fits"]
    assert {name: fit.estimate() for name, fit in repeated.items()} == {
        n: f.estimate() for n, f in fits.items()
    }
