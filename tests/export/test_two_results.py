"""A conclusion that depends on regression to the mean, in the report and the script."""

from metadid_core.review import Review
from pages.export.document import Paragraph
from pages.export.outcome_results import findings_table
from pages.export.report import report
from pages.export.subject import ExportedOutcome, findings_of
from tests.export.test_script import assert_repeats
from tests.tables import fault, live


def test_the_report_leads_with_both_results_and_says_what_was_tested():
    fit = live(fault("regression_to_mean"), scale="smd", selection_ruled_out=True)
    texts = [block.text for block in report(ExportedOutcome(fit)).blocks if isinstance(block, Paragraph)]
    assert texts[:3] == fit.headline
    for words in (
        "The analysis assumes parallel trends",
        "We judged that the treated groups were not picked for their baseline values.",
        "and the result if 50% of the difference between the groups at baseline would have disappeared",
        "We varied the extra trend in treated groups and regression to the mean",
        "the pooled effect is then 0.08 baseline SDs",
        "would be lost if 30% of the difference",
    ):
        assert words in " ".join(texts)


def test_the_summary_of_findings_gives_both_results():
    subject = ExportedOutcome(live(fault("regression_to_mean"), scale="smd"))
    cell = findings_table(findings_of(subject, Review.of(subject.work))).iloc[0, 2]
    assert cell.startswith("−0.40 (") and "With regression to the mean: 0.08 (" in cell


def test_the_script_repeats_both_settings():
    assert_repeats(
        live(fault("regression_to_mean"), scale="smd", regression_to_mean=0.4, treated_trend_shift=0.1)
    )
