"""Tables in which no study measures a trend or an imbalance that others need."""

import pandas as pd
import pytest

from metadid_core.model import PRESETS, preset_priors
from tests.export.paragraphs import model_methods
from tests.tables import assert_same_posterior, borrowing, fault, literature, live

REPORTED = {"study_id": "R", "design": "did", "effect": -0.15, "effect_se": 0.2, "effect_scale": "relative"}


def with_reported(table):
    return pd.concat([table, pd.DataFrame([REPORTED])], ignore_index=True)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_priors_decide_nothing_impossible_for_post_only_studies(preset):
    fit = live(fault("post_only"), allow_no_did=True, priors=preset_priors(preset, 0.25))
    effect = fit.estimate()
    assert -0.6 < effect.lower < effect.value < 0 < effect.upper
    assert "priors drive" in fit.caveats[0]


@pytest.mark.parametrize(
    "table",
    [
        literature((0, 0, 6, 0)),
        literature((0, 0, 0, 6)),
        literature((0, 0, 6, 3)),
        literature((0, 0, 6, 3)).assign(randomised="yes"),
        with_reported(fault("post_only")),
        with_reported(fault("post_only").assign(randomised="yes")),
    ],
)
def test_no_mix_without_a_measured_trend_falls_by_more_than_all(table):
    effect = live(table, allow_no_did=True).estimate()
    assert effect.lower > -1 and -0.35 < effect.value < -0.1


def test_randomised_post_only_trials_are_percentages_of_the_control_mean():
    fit = live(fault("post_only").assign(randomised="yes"))
    assert -0.21 < fit.estimate().lower < fit.estimate().upper < -0.11
    assert "by 16.2% of the control mean" in fit.sentence
    assert fit.units.axis() == "Effect (% of the control mean)"
    assert not fit.caveats
    for text in (fit.details, " ".join(model_methods(fit))):
        assert "percentage of the control mean" in text
        assert "parallel" not in text and "of baseline" not in text and "over time" not in text


@pytest.mark.parametrize(
    ("table", "scale", "name"),
    [
        (literature((0, 0, 4, 3)), "relative", "% of the control mean"),
        (with_reported(literature((0, 0, 4, 0))), "relative", "% of baseline or control mean"),
        (literature((1, 0, 4, 0)), "relative", "% of baseline"),
        (literature((0, 0, 4, 0)), "smd", "SDs"),
    ],
)
def test_the_unit_is_that_of_the_studies_that_carry_the_effect(table, scale, name):
    assert live(table.assign(randomised="yes"), scale=scale).units.name == name


def test_a_trend_that_nobody_measured_is_left_to_its_prior():
    fit = live(with_reported(literature((0, 0, 0, 4))))
    said = " ".join(fit.assumptions)
    assert (
        "No study measures the time trend, so its prior decides" in said
        and "as the control groups did" not in said
    )
    assert "study_1, study_2, study_3 and study_4" in fit.caveats[0]


def test_an_interval_past_a_fall_of_all_is_called_impossible():
    fit = live(literature((0, 0, 0, 6), true_effect=-0.7), allow_no_did=True)
    assert fit.estimate().lower < -1 and "more than there is to lose" in fit.caveats[1]


@pytest.mark.parametrize("settings", [{"baseline_imbalance": "fixed_zero"}, {"allow_no_did": True}])
def test_the_engines_agree_on_post_only_studies(settings, stan):
    table = fault("post_only")
    assert_same_posterior(live(table, **settings), borrowing(table, iter_sampling=3000, **settings))
