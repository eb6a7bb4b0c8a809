"""Regression to the mean and an extra trend in treated groups: the numbers, the two results and the tipping points."""

import re
from dataclasses import astuple
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from benchmarks import parallel_trends as simulated
from metadid_core import DataError, check_model, classical_meta_analysis, compare_methods
from metadid_core.charts import paths_chart
from metadid_core.model import average_study, expected_regression
from metadid_core.results import live_fit, per_study
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.tipping import tipping_point, tipping_settings, why_no_tipping
from metadid_core.review import OutcomeAnalysis, Review, saved
from metadid_core.wording import departures
from tests.results.reading import Drawn, near
from tests.tables import fault, live

own_units = partial(live, scale="absolute")
SHARE = 1 - simulated.RHO


def picked(**settings):
    """Ten studies with no true effect, whose treated groups were picked for high scores."""
    return live(fault("regression_to_mean"), scale="smd", **settings)


def assert_close(found, expected, share_of_width=0.08):
    assert astuple(found) == pytest.approx(
        astuple(expected), abs=share_of_width * (expected.upper - expected.lower)
    )


@pytest.fixture(scope="module")
def every_design():
    return simulated.people(1, (20, 20, 20, 20), selection=0.8)


@pytest.mark.parametrize("share", [SHARE, 1])
def test_a_share_gives_the_meta_analysis_of_ancova_estimates_or_of_final_values(share):
    table, adjusted = simulated.with_adjusted_estimates(1, share)
    expected = classical_meta_analysis(own_units(adjusted)).effect
    found = own_units(table, regression_to_mean=share).estimate()
    assert found.value == pytest.approx(expected.value, abs=0.08 * (expected.upper - expected.lower))


def test_the_true_share_corrects_the_rows_of_every_design(every_design):
    fit = own_units(every_design, regression_to_mean=SHARE)
    assert fit.estimate().lower < simulated.EFFECT < fit.estimate().upper
    assert own_units(every_design).estimate().upper < simulated.EFFECT - 0.2
    for design in fit.design_counts:
        corrected = per_study.face_values_less_bias(fit)[fit.model.of_design(design)]
        assert corrected.mean() == pytest.approx(simulated.EFFECT, abs=0.1), design
    assert check_model(fit)[0]


@pytest.mark.parametrize("scale", ["absolute", "smd", "relative", "ratio_of_means"])
def test_change_scores_with_their_baselines_give_the_two_results_of_the_full_cells(scale):
    cells = fault("regression_to_mean").assign(rho=0.5)
    changes = cells.assign(design="did_change")
    for group in ("control", "treatment"):
        before, after = (changes[f"sd_{time}_{group}"] for time in ("pre", "post"))
        changes[f"sd_change_{group}"] = np.sqrt(before**2 + after**2 - before * after)
        changes[f"mean_change_{group}"] = changes[f"mean_post_{group}"] - changes[f"mean_pre_{group}"]
    changes = changes.drop(columns=changes.filter(like="_post_").columns)
    found, expected = (live(table, scale=scale).second_result for table in (changes, cells))
    assert_close(found.estimate(), expected.estimate(), 0.1)
    assert live(changes.assign(randomised="yes"), scale=scale).second_result is None


def test_a_reported_effect_borrows_the_imbalance_as_change_scores_do():
    table = simulated.people(1, (10, 10, 0, 0), selection=0.8)
    changes = table["design"] == "did_change"
    reported = table[changes][["study_id", "design"]].assign(
        effect=table["mean_change_treatment"] - table["mean_change_control"],
        effect_se=np.hypot(table["sd_change_treatment"], table["sd_change_control"])
        / table["n_control"] ** 0.5,
        effect_scale="absolute",
    )
    fits = [
        own_units(each, regression_to_mean=SHARE) for each in (table, reported.combine_first(table[~changes]))
    ]
    assert fits[1].estimate().value == pytest.approx(fits[0].estimate().value, abs=0.02)


def test_hot_spots_are_corrected_on_the_rate_ratio_scale():
    table = simulated.hot_spots(1)
    found = live(table, scale="rate_ratio", regression_to_mean=0.55).estimate()
    assert found.lower < simulated.LOG_RATE_RATIO < found.upper
    parallel = live(table, scale="rate_ratio")
    assert parallel.estimate().upper < simulated.LOG_RATE_RATIO and expected_regression(parallel.model) == 0.5


@pytest.mark.parametrize("scale", ["absolute", "relative", "smd", "ratio_of_means"])
def test_an_extra_trend_comes_off_the_effect_and_leaves_the_checks_as_they_were(scale):
    table = simulated.people(1, (6, 0, 4, 4))
    plain, shifted = (live(table, scale=scale, treated_trend_shift=shift) for shift in (0, 0.05))
    assert np.subtract(astuple(plain.estimate()), astuple(shifted.estimate())) == pytest.approx(
        0.05, abs=0.003
    )
    moved = per_study.face_values_less_bias(plain) - per_study.face_values_less_bias(shifted)
    assert moved == pytest.approx(0.05, abs=0.003)
    assert check_model(shifted)[0] == check_model(plain)[0]


def test_with_mixed_directions_a_positive_extra_trend_is_an_improvement():
    table = simulated.people(1).assign(direction=["higher", "lower", "lower"] * 5)
    plain, shifted = (own_units(table, treated_trend_shift=shift).estimate().value for shift in (0, 0.1))
    assert plain - shifted == pytest.approx(0.1, abs=0.005)


def test_neither_setting_touches_a_randomised_study(every_design):
    table = every_design[::4].query("design != 'pp'").assign(randomised="yes")
    fit = own_units(table, regression_to_mean=1, treated_trend_shift=0.5)
    assert fit.estimate() == own_units(table).estimate() and not fit.second_result
    assert fit.departures.count("(not used here)") == 2
    assert "Every study is randomised" in why_no_tipping(fit, "treated_trend_shift")
    assert tipping_settings(own_units(every_design[::4].assign(randomised="yes"))) == ["pp_trend_shift"]


@pytest.mark.parametrize("share", [-0.1, 50])
def test_a_share_outside_zero_to_one_is_refused(share):
    with pytest.raises(DataError, match="regression_to_mean"):
        picked(regression_to_mean=share)


def test_compare_divides_the_naive_gap_between_the_two_settings():
    gap = compare_methods(picked(regression_to_mean=0.5, treated_trend_shift=0.05)).gap
    assert gap == pytest.approx(
        {departures.REGRESSION: -0.5 * 0.97, departures.TREATED_TREND: 0.05}, abs=0.01
    )


def test_picked_groups_give_two_results_and_the_answer_decides_which_leads():
    unsettled, yes, no = picked(), picked(regression_to_mean=0.5), picked(selection_ruled_out=True)
    heading, first, second = unsettled.headline
    assert "the data cannot choose" in heading and str(unsettled).startswith("\n".join(unsettled.headline))
    assert "parallel trends" in first and "lowered the outcome by 0.40 baseline SDs" in first
    assert "regression to the mean" in second and "the result is unclear" in second
    assert unsettled.to_dict()["second_result"] == {"regression_to_mean": 0.5, **vars(yes.estimate())}
    assert (yes.headline[0], no.headline[0]) == (yes.sentence, unsettled.sentence)
    assert "by 0.40" in yes.headline[2] and "by 0.08" in no.headline[2]
    assert all("cannot choose" in fit.headline[2] for fit in (yes, no))


def test_there_is_one_result_if_both_give_one_conclusion():
    fit = own_units(simulated.people(1, true_effect=-1, selection=0.8))
    assert fit.headline == [fit.sentence] and fit.to_dict()["second_result"] is None
    strict = live_fit(fit.analysis.with_settings(threshold=1.1))
    assert "reaches the smallest that matters (1.1 outcome units)" in strict.headline[2]
    assert "smallest" not in picked(threshold=0.2).headline[2]


def test_neither_result_is_called_parallel_trends_if_there_is_an_extra_trend():
    _, first, second = picked(treated_trend_shift=0.02).headline
    assert "(parallel trends), apart from the extra trend" in first and "Both results include" in second


def test_no_second_fit_is_made_unless_the_groups_start_apart_in_one_direction(monkeypatch):
    monkeypatch.setattr(
        import_module("metadid_core.results.fit"), "variant", lambda *_, **__: pytest.fail("fitted")
    )
    assert own_units(simulated.people(1, sigma_imbalance=0.5)).second_result is None
    assert live(fault("regression_to_mean").assign(randomised="yes"), scale="smd").second_result is None


def test_the_answer_is_saved_and_the_extra_trend_is_converted_with_the_scale():
    work = OutcomeAnalysis.answered(picked(selection_ruled_out=True, treated_trend_shift=0.1).analysis)
    assert saved.loads(saved.dumps(Review.of(work))).work.settings == work.settings
    assert work.with_scale("absolute").settings.treated_trend_shift == pytest.approx(0.82, abs=0.02)


def test_the_overview_says_that_the_conclusion_depends_on_regression_to_the_mean():
    assert (
        "but not in 1 of 9 alternatives. The conclusion depends on regression to the mean."
        in overview(picked()).verdict
    )
    labels = [
        refit.label for refit in overview(picked(regression_to_mean=0.5, treated_trend_shift=0.1)).refits
    ]
    assert labels[1:3] == ["No regression to the mean", "No extra trend in treated groups"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("treated_trend_shift", "ended 0.28 baseline SDs lower"),
        ("regression_to_mean", "if 30% of the difference"),
    ],
)
def test_a_direct_fit_at_a_tipping_point_just_touches_no_effect(setting, words):
    found = tipping_point(picked(conclusion="lower"), setting=setting)
    assert picked(**{setting: found.point}).estimate().upper == pytest.approx(0, abs=0.004)
    assert picked(**{setting: found.first_past()}).estimate().upper > 0
    assert words in found.verdict and "control groups ended 0.03 baseline SDs higher" in found.verdict


def test_each_tipping_point_counts_the_other_setting():
    """The interval reaches no effect when treated groups end 0.28 SDs below parallel trends, for whatever reasons."""
    fit = picked(conclusion="lower", regression_to_mean=0.1, treated_trend_shift=0.2)
    share, shift = (
        tipping_point(fit, setting=name) for name in ("regression_to_mean", "treated_trend_shift")
    )
    assert re.search(
        r"ended 0\.(2[89]|30) baseline SDs lower than parallel trends predict, counting", share.verdict
    )
    assert shift.point == pytest.approx(-0.28 + 0.1 * 0.97, abs=0.015)
    assert "lower than parallel trends and regression to the mean predict" in shift.verdict


def test_the_drawing_keeps_the_observed_paths_and_moves_only_the_untreated_one():
    table = fault("regression_to_mean")
    start, control, treated, end = table.filter(like="mean_").mean()
    fit = own_units(table, regression_to_mean=0.25, treated_trend_shift=1)
    study = average_study(fit.model, fit.medians)
    untreated = control - start + 0.75 * (treated - start) + 1
    assert astuple(study) == pytest.approx(
        [treated - start, control - start, untreated, end - start], abs=0.15
    )
    drawn = Drawn(paths_chart(study, fit.units))
    assert drawn.read(drawn.layers("rule")[0], "y", "y2").ravel().tolist() == near(
        [study.untreated, study.treated]
    )


@pytest.mark.parametrize("settings", [{}, {"regression_to_mean": 0.5, "treated_trend_shift": -8}])
def test_randomised_studies_do_not_move_the_observed_path_in_the_drawing(settings):
    table = fault("regression_to_mean")
    start, _, _, end = table[:5].filter(like="mean_").mean()
    table.loc[5:, "randomised"] = "yes"
    table.loc[5:, "mean_pre_treatment"] -= 8
    table.loc[5:, "mean_post_treatment"] -= 16
    fit = own_units(table, **settings)
    assert average_study(fit.model, fit.medians).treated == pytest.approx(end - start, abs=0.4)


@pytest.mark.parametrize("bias", [{"regression_to_mean": SHARE}, {"treated_trend_shift": 0.2}])
def test_a_study_without_a_control_group_has_the_bias_even_if_it_is_marked_as_randomised(bias):
    table = simulated.people(1, (6, 0, 0, 6), selection=0.8).assign(randomised="no")
    marked = table.assign(randomised=np.where(table["design"] == "pp", "yes", "no"))
    fit = own_units(marked, **bias)
    assert fit.estimate() == own_units(table, **bias).estimate()
    assert any("uncontrolled or not marked as randomised" in text for text in fit.assumptions)


def test_an_uncontrolled_row_of_a_randomised_trial_stays_randomised():
    table = simulated.people(1, (4, 0, 0, 2)).assign(randomised="yes", arm=list("aaaabb"))
    table["study_id"] = list("ABCDAE")
    fit = own_units(table, treated_trend_shift=0.2)
    assert fit.model.blocks.offsets[:, 0].tolist() == [0, 0, 0, 0, 0, 0.2]
