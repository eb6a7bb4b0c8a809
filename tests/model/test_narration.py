"""What is said beside a result: departures from the defaults, caveats, real units and the methods text."""

import numpy as np
import pytest

from metadid_core import lkj, normal
from metadid_core.model import disabled_reason, preset_priors, scale_conversion
from metadid_core.results import live_fit
from pages.shared.examples import EXAMPLES
from pages.shared.fit_sentences import extra_trend_sentence, trend_sentence, uncontrolled_weight_sentence
from tests.export.paragraphs import model_methods
from tests.tables import fault, literature, live, reference


def yardstick(fit):
    return scale_conversion.typical_yardstick(fit.model.studies, fit.settings)


def example(key, **settings):
    return live_fit(EXAMPLES[key].analysis.with_settings(**settings))


def test_every_kind_of_departure_is_named_beside_the_result_and_in_the_notes():
    assert example("mixed").departures is None
    priors = {"treatment_effect_mean": normal(0, 0.015), "lkj_eta": lkj(3)}
    fit = example("mixed", priors=priors, robust_heterogeneity=True, assumed_rho=0.2, exclude=["study_3"])
    assert fit.departures == (
        "Changed from the defaults. Allow outlying studies: Yes. Assumed pre-post correlation: 0.2 (not used here). "
        "Priors, as chosen: pooled effect Normal(0%, 1.5%); correlation of effect and trend LKJ(3). "
        "Studies left out: study_3."
    )
    assert fit.departures in fit.notes and fit.departures in str(fit)
    assert "Priors, sceptical: " in example("mixed", priors=preset_priors("sceptical", 0.25)).departures


def test_the_notes_name_every_study_that_is_left_out():
    fit = example("mixed", exclude=[f"study_{i}" for i in range(1, 11)])
    assert fit.departures.endswith("study_5 and 5 more.")
    assert any(note.endswith("study_9 and study_10.") for note in fit.notes)


def test_a_shift_says_which_way_beside_the_trend_itself():
    fit = example("recovery", pp_trend_shift=0.1, pp_trend_discrepancy=0)
    assert any("uncontrolled studies: 10% of baseline higher." in note for note in fit.notes)
    trend = -100 * fit.estimate("time_trend_mean").value
    assert (
        trend_sentence(fit)
        == f"Time trend: −{trend:.1f}% of baseline, and −{trend - 10:.1f}% in uncontrolled studies."
    )
    both_ways = literature((4, 0, 0, 4)).assign(direction=["higher", "lower"] * 4)
    assert "5% of baseline worse" in live(both_ways, pp_trend_shift=-0.05).departures


@pytest.mark.parametrize("setting", ["covariates", "multiplicative_covariates"])
def test_a_category_without_a_controlled_study_is_named(setting):
    table = fault("borrowing_subgroup")
    (caveat,) = live(table, **{setting: "setting"}).caveats
    assert caveat.startswith("Where setting is “home”, there is no controlled study.")
    assert not live(table.assign(setting=["home", *table["setting"][1:]]), **{setting: "setting"}).caveats


def test_a_number_that_parts_the_designs_is_named_too():
    table = fault("borrowing_subgroup")
    assert "“1”" in live(table.assign(home=np.arange(7) // 4), covariates="home").caveats[0]
    overlapping = table.assign(dose=[1, 2, 3, 4, 3, 5, 6])
    assert not live(overlapping, covariates="dose", trend_covariates=[]).caveats
    (caveat,) = live(overlapping, covariates="dose").caveats
    assert caveat.endswith("so their time trend is extrapolated.")


def test_real_units_start_from_a_true_baseline():
    fit = live(fault("mostly_post_only"))
    assert yardstick(fit) == pytest.approx(60, abs=0.2)
    assert fit.estimate().value * yardstick(fit) == pytest.approx(-6.2, abs=0.1)
    assert yardstick(live(fault("post_only").assign(randomised="yes"))) == 46


@pytest.mark.parametrize("scale", ["relative", "smd"])
def test_unlike_instruments_have_no_typical_baseline(scale):
    assert yardstick(example("training", scale=scale)) is None


def test_the_methods_say_how_the_model_differs_from_the_r_package():
    own, matched = (
        " ".join(model_methods(fit)) for fit in (example("recovery"), example("recovery", match_r=True))
    )
    assert "with these differences" in own and "counts as an estimate" in own and "are narrower" in own
    assert "The model is that of" not in own and "change-score" not in own
    assert "The model is that of the R package" in matched


def test_a_printed_fit_has_its_warnings_under_the_result():
    fit = live(fault("decimal_slip"))
    answer, warnings, _ = str(fit).split("\n\n")
    assert answer.splitlines()[0] == fit.sentence and len(answer.splitlines()) == 3
    assert list(fit.warnings)[-1] == "Unusual means" and "188.3" in warnings


def test_a_printed_fit_counts_the_warnings_of_one_kind_in_one_line():
    fit = live(
        literature((0, 0, 12, 0)).assign(n_control=2, n_treatment=2),
        scale="absolute",
        baseline_imbalance="fixed_zero",
    )
    assert [warning.code for warning in fit.warnings["Very small groups"]] == ["tiny_group"] * 12
    assert str(fit).count("Very small groups (12)") == 1 and "only 2 people" not in str(fit)
    assert fit.details.count("only 2 people") == 12


def test_controls_that_change_nothing_say_why():
    people = live(individual_data=reference("individual"))
    assert "both choices give the same result" in disabled_reason(
        "pp_likelihood", people.model.studies, people.settings
    )
    trials = live(fault("post_only").assign(randomised="yes"), scale="absolute")
    assert "can separate the effect" in disabled_reason("allow_no_did", trials.model.studies, trials.settings)


def test_a_new_study_that_could_fall_by_over_100_percent_gets_the_caution():
    fit = live(fault("near_floor_new_study"))
    assert fit.estimate("treatment_effect_new").lower < -1 < fit.estimate().lower
    assert fit.caveats[0].startswith("The prediction interval for a new study reaches past a fall of 100%")


@pytest.mark.parametrize("shift", [-0.05, -0.1, -0.2])
def test_an_extra_trend_that_costs_uncontrolled_studies_their_weight_says_so(shift):
    own, shifted = example("recovery"), example("recovery", pp_trend_shift=shift)
    before, after = (uncontrolled_weight_sentence(fit).split()[-4] for fit in (own, shifted))
    assert f"their share of the weight falls from {before} to {after}." in extra_trend_sentence(shifted)
    assert extra_trend_sentence(own) == extra_trend_sentence(example("recovery", pp_trend_shift=0.05)) == ""
