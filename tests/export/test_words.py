"""The report's sentences are true of the data at hand, and agree with each other."""

from dataclasses import replace

from metadid_core.model import Analysis, Estimate, Settings
from metadid_core.results import funnel, live_fit, subgroup_effects
from metadid_core.results.sensitivity.overview import overview
from metadid_core.studies import check
from metadid_core.wording import units as words
from pages.export.methods import methods
from pages.export.outcome_results import _left_out, excluded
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
