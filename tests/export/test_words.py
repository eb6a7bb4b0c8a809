"""The report's sentences are true of the data at hand, and agree with each other."""

import re
from dataclasses import replace

import pytest

from metadid_core import normal
from metadid_core.model import GAP, Analysis, Estimate, Settings
from metadid_core.results import funnel, live_fit, moderators, per_study, subgroup_effects
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.sweeps import knobs
from metadid_core.studies import check
from metadid_core.wording import units as words
from pages.compare.comparison_view import ordinary_sentence
from pages.export.document import Paragraph
from pages.export.methods import methods
from pages.export.outcome_results import _left_out, excluded
from pages.export.report import report
from pages.export.subject import ExportedOutcome
from tests.export.paragraphs import model_methods
from tests.studies.samples import RCT, dataset
from tests.tables import literature, live


def test_a_limit_at_the_threshold_has_one_value():
    effect, settings = Estimate(2.9, -0.001, 5.9), Settings(scale="absolute")
    units = replace(words.Units.of(settings), tested=words.Tested(effect, 0))
    assert units.brief(effect) == "2.9 (−0.001 to 5.9)"
    assert "0.001 lower to 5.9 higher" in words.effect_sentence(effect, settings, False, units)
    fit = live(literature((4, 0, 0, 0)))
    near = live(literature((4, 0, 0, 0)), threshold=abs(fit.estimate().upper) + 1e-5)
    assert near.units.range(near.estimate()) != fit.units.range(fit.estimate())
    assert overview(near).table().iloc[0, 2] == near.units.range(near.estimate())


def test_post_only_studies_have_no_trend_to_share_and_nothing_corrected():
    table = literature((0, 0, 6, 0)).assign(randomised="yes", setting=["home", "clinic"] * 3)
    fit = live(table, scale="absolute")
    assert "trend" not in subgroup_effects(fit, "setting").model_sentence()
    assert (
        not funnel(fit).corrected_for and "uncorrected results" in methods(fit, ())["Small-study effects"][0]
    )
    assert "In randomised studies" in " ".join(fit.assumptions)
    assert "time trend" not in " ".join(overview(fit).definitions())


def test_a_borrowed_baseline_is_told_and_the_alternatives_are_defined():
    fit = live(literature((4, 2, 0, 2)))
    assert "For 2 studies of change scores, that was borrowed" in model_methods(fit)[0]
    assert "the baseline mean from" in subgroup_effects(fit, "design").groups[1].borrows
    text = " ".join(overview(fit).definitions())
    assert (
        "“Sceptical priors, which expect little effect” (% of baseline): " in text
        and "may differ a lot”: their average time trend" in text
    )


def test_what_is_left_out_is_counted_in_studies_and_rows():
    table = literature((7, 0, 0, 0)).assign(study_id=list("aabbcde"), follow_up=[4, 8, 4, 8, 4, 4, 4])
    ids = [row.id for row in live(table).model.studies]
    assert _left_out(live(table, exclude=ids[:3])) == "1 study and 1 row of an included study"


def test_an_incomplete_row_that_repeats_a_name_is_not_a_study_that_was_left_out():
    complete = [f"{name},20,{mean},2,21,8.5,3," for name, mean in (("A", 10), ("B", 11), ("C", 12))]
    empty = ["A,,,,,,,", "D,,,,,,,", "D,,,,,,,", "E,,,,,,,Low", "E,,,,,,,High"]
    data = dataset("\n".join([f"{RCT},arm", "B,,,,,,,", *complete, *empty]))
    incomplete = [problem.study for problem in check(data).faults]
    fit = live_fit(
        Analysis(data, Settings(scale="absolute", exclude=incomplete, baseline_imbalance="fixed_zero"))
    )
    assert (_left_out(fit), fit.analysis.left_out, fit.study_count) == (
        "2 studies",
        ["D", "E"],
        "3 of 5 studies",
    )
    assert excluded(fit, {})["Study"].tolist() == ["D", "E (Low)", "E (High)"]


@pytest.mark.parametrize("shift", [0, -0.3])
def test_a_comparison_with_the_control_groups_trend_says_if_it_leaves_out_the_extra_trend(shift):
    fit = live(literature((4, 0, 0, 4)), pp_trend_shift=shift, pp_trend_discrepancy=0.03)
    found = overview(fit)
    texts = [
        list(moderators.trend_sentences(fit))[-1][0],
        words.quantity_label(fit.model, GAP),
        next(refit.label for refit in found.refits if refit.changes == {"pp_trend_discrepancy": 0}),
        next(text for text in found.definitions() if "same average" in text).partition("”")[2],
        next(knob.note for knob in knobs(fit).values() if "same average" in knob.note),
    ]
    assert [", apart from the assumed extra trend" in text for text in texts] == [bool(shift)] * 5


def test_heterogeneity_says_when_it_includes_differences_within_studies():
    table = literature((6, 0, 0, 0))
    single, several = live(table), live(table.assign(study_id=list("aabbcd"), arm=list("xyxyxx")))
    assert per_study.heterogeneity_text(single).startswith("SD between studies")
    assert per_study.heterogeneity_text(several).startswith("SD within and between studies")
    assert "within and between" in methods(several, ())["Heterogeneity and subgroups"][0]
    assert ["averages each study's rows" in ordinary_sentence(f) for f in (single, several)] == [False, True]
    assert "Judged only by how far the estimate moves, “" in leave_one_out(single).verdict


def test_a_prior_that_the_studies_contradict_is_a_caveat():
    table = literature((6, 0, 0, 0))
    fair, far = (live(table, priors={"treatment_effect_mean": normal(mean, 0.005)}) for mean in (-0.2, 0.25))
    assert live(table).caveats == fair.caveats == []
    (caveat,) = far.warnings["A prior that the studies contradict"]
    assert "the prior expects 24.0% to 26.0%, but the studies give −" in caveat


def test_the_report_on_subgroups_does_not_address_its_author():
    table = literature((6, 0, 0, 4)).assign(setting=["home", "clinic"] * 5)
    fit = live(table, covariates=["setting"], priors={"treatment_effect_mean": normal(0, 0.3)})
    text = " ".join(b.text for b in report(ExportedOutcome(fit)).blocks if isinstance(b, Paragraph))
    assert "The chosen prior on the pooled effect" in text and not re.search(r"\b[Yy]our?\b", text)
    assert "studies take the time trend from the subgroup's own control groups" in text
