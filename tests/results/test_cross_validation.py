import numpy as np
import pytest

from benchmarks.real_trials import hiding
from metadid_core import read_table, simulate_review
from metadid_core.model import TREND, typical_follow_up
from metadid_core.results import cross_validate_trend, live_fit
from pages.checks.cross_validation_view import borrowing_chart, borrowing_verdict, with_borrowing
from pages.shared.examples import EXAMPLES
from tests.tables import live


def review(did, pp=4, seed=1, **truth):
    return simulate_review({"did": did, "pp": pp}, seed=seed, **truth)


def from_a_refit(frame, fit, row):
    """The corrected estimate, by simulation from a fit of a table that never had the study."""
    others, study = live(frame[frame["study_id"] != row.study.name]), row.study
    trend = others.draws("time_trend_mean")
    if "follow_up_slope[trend]" in others.parameters:
        typical = typical_follow_up(others.model.studies, others.model.grouping)
        trend += others.draws("follow_up_slope[trend]") * np.log2(study.follow_up / typical)
    variance = fit.model.blocks.S[fit.model.studies.index(study), TREND, TREND]
    noise = np.random.default_rng(1).standard_normal((100, len(trend)))
    change = (study.treatment.post.mean - study.treatment.pre.mean) / study.control.pre.mean
    return change - trend - noise * np.sqrt(others.draws("time_trend_sd") ** 2 + variance)


def assert_like_refits(frame, count):
    fit = live(frame)
    hidden = sorted(cross_validate_trend(fit), key=lambda row: -abs(row.corrected.value - row.found))
    for row in hidden[:count]:  # those that miss most, which are the hardest to take out
        draws, own = from_a_refit(frame, fit, row), row.corrected
        expected = np.quantile(draws, [0.5, 0.025, 0.975])
        assert [own.value, own.lower, own.upper] == pytest.approx(expected, abs=0.04 * np.ptp(expected))


@pytest.mark.parametrize("did", [3, 8, 30])
def test_predictions_are_those_of_a_fit_without_the_study(did):
    assert_like_refits(review(did, arms=2, measures=2, weeks=(6, 12, 24), trend_per_doubling=-0.05), 3)


def test_so_they_are_in_a_real_review_whose_long_trials_lack_controls(shared):
    table = read_table(shared / "real" / "metapsy_gad_rows.csv")
    assert_like_refits(hiding(table, table["follow_up"] > 10), 3)


@pytest.mark.parametrize("did", [4, 30])
def test_a_studys_own_control_does_not_leak_into_its_prediction(did):
    frame = review(did, measures=3)
    moved, own = frame.copy(), frame["study_id"] == frame.loc[0, "study_id"]
    moved.loc[own, "mean_post_control"] += 0.5
    before, after = (cross_validate_trend(live(table))[0] for table in (frame, moved))
    assert after.found < before.found - 0.4
    assert after.face_value == pytest.approx(before.face_value)
    assert after.corrected.value == pytest.approx(before.corrected.value, abs=0.005)
    assert not after.held


def test_a_common_trend_is_worth_borrowing_and_the_intervals_hold():
    fit = live(frame := review(60, arms=2, measures=2))
    hidden = cross_validate_trend(fit)
    passed, verdict = borrowing_verdict(fit, hidden)
    assert (
        passed
        and verdict.startswith("Correcting for the time trend helps here. ")
        and "lower than it really did" in verdict
    )
    assert f"of {(frame['design'] == 'did').sum()} rows, from 60 studies" in verdict
    assert sum(row.weight for row in hidden) == pytest.approx(60)
    assert np.mean([row.held for row in hidden]) == pytest.approx(0.95, abs=0.04)
    borrowing_chart(fit, hidden).to_dict()


def test_without_a_trend_there_is_nothing_to_gain():
    fit = live(review(40, true_trend=0))
    assert borrowing_verdict(fit, cross_validate_trend(fit))[1].startswith(
        "Correcting for the time trend makes little difference"
    )


def test_the_extra_trend_of_uncontrolled_studies_is_not_given_to_controlled_ones():
    frame = review(30)
    plain, shifted = (
        cross_validate_trend(live(frame, pp_trend_discrepancy=100, pp_trend_shift=x))[0] for x in (0, 0.2)
    )
    assert vars(shifted.corrected) == pytest.approx(vars(plain.corrected), abs=0.01)
    assert plain.corrected.upper - plain.corrected.lower < 0.6


def test_too_few_controlled_studies_give_no_check_however_many_rows_they_have():
    assert cross_validate_trend(live(review(2, arms=3, measures=3))) == []
    assert cross_validate_trend(live(simulate_review({"rct": 5}, seed=1))) == []


def test_the_only_study_of_its_category_is_not_predicted():
    frame = review(6, 0).assign(control=["placebo"] + ["waiting"] * 5)
    fit = live(frame, trend_covariates=["control"])
    assert [row.study.id for row in cross_validate_trend(fit)] == frame["study_id"][1:].tolist()
    assert "A further 1 study" in borrowing_verdict(fit, cross_validate_trend(fit))[1]


def test_where_directions_are_mixed_better_is_up():
    frame = review(12, 0)
    frame["direction"] = ["lower"] * 6 + ["higher"] * 6
    hidden = cross_validate_trend(live(frame))
    assert all(row.face_value > 0 for row in hidden[:6]) and all(row.face_value < 0 for row in hidden[6:])
    assert np.mean([abs(row.corrected.value - row.found) for row in hidden]) < 0.1


def test_the_overall_verdict_fails_when_the_correction_fails_its_check():
    passed = (True, "The model predicts these studies well.")
    flag, text = with_borrowing(passed, live_fit(EXAMPLES["ptsd"].analysis))
    assert flag is False and text.startswith("The correction for the time trend failed its check")
    assert with_borrowing(passed, live_fit(EXAMPLES["training"].analysis)) == passed
