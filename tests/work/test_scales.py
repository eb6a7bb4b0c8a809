"""Whatever has units is converted when the scale changes, or else is asked about. The studies are invented."""

import json

import pytest

from metadid_core import cauchy, normal, set_priors
from metadid_core.model import Scenario, with_requested_settings
from metadid_core.results import live_fit
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.review import OutcomeAnalysis, Review, edits, saved
from metadid_core.wording import departures
from pages.findings.outcomes_table import finding
from pages.shared.examples import EXAMPLES
from tests.problems import refused
from tests.tables import DATA

PAIN, BASELINE = OutcomeAnalysis.answered(EXAMPLES["recovery"].analysis), 59.9
OWN = PAIN.with_settings(
    priors=set_priors(
        treatment_effect_mean=normal(-0.01, 0.02), time_trend_sd=cauchy(0.1), rho_mean=normal(1, 2)
    ),
    threshold=0.05,
    pp_trend_shift=-0.02,
)
# Its studies use unlike instruments, so they have no typical SD.
TRAINING = OutcomeAnalysis.answered(EXAMPLES["training"].analysis).with_settings(threshold=0.2)
KNEE = (DATA / "faults" / "knee_analysis.json").read_bytes()


def test_a_narrow_prior_is_still_narrow_in_own_units():
    work = PAIN.with_settings(priors=set_priors(treatment_effect_mean=normal(0, 0.02))).with_scale("absolute")
    effect = live_fit(work.analysis).estimate()
    assert effect.lower < 0 < effect.upper
    assert departures.converted_sentence(work.conversions, work.settings).endswith(
        "median baseline: the prior for the pooled effect, from Normal(0%, 2%) to Normal(0, 1.198) points."
    )


@pytest.mark.parametrize(
    "route",
    [
        lambda work: work.with_settings(scale="absolute").settings,
        lambda work: work.with_measure("absolute").settings,
        lambda work: work.with_scale("smd").with_scale("absolute").settings,
        lambda work: (
            with_requested_settings(
                work.analysis, {"scale": "absolute", "baseline_imbalance": "estimated"}
            ).settings
        ),
    ],
    ids=["Assumptions", "Data", "by way of SDs", "command line"],
)
def test_every_value_with_units_is_converted_by_every_route(route):
    settings = route(OWN)
    effect, spread = settings.priors.treatment_effect_mean, settings.priors.time_trend_sd
    found = (effect.mean, effect.sd, spread.scale, settings.threshold, settings.pp_trend_shift)
    assert found == pytest.approx([BASELINE * x for x in (-0.01, 0.02, 0.1, 0.05, -0.02)])
    assert settings.priors.rho_mean == normal(1, 2)


def test_going_back_restores_the_values_exactly_and_converts_any_new_one():
    away = OWN.with_scale("absolute")
    assert away.with_scale("smd").with_scale("relative") == OWN
    back = away.with_settings(threshold=6).with_scale("relative")
    assert back.settings == OWN.settings.replace(threshold=6 * (1 / BASELINE))
    assert [each.name for each in back.conversions] == ["threshold"]


def test_a_conversion_is_told_until_that_value_is_changed_and_is_saved():
    work = OWN.with_scale("absolute").with_settings(interval=0.9, threshold=2).with_preset("vague")
    assert [each.name for each in work.conversions] == ["pp_trend_shift"]
    assert saved.loads(saved.dumps(Review.of(OWN.with_scale("smd")))).work == OWN.with_scale("smd")


def test_a_discarded_preset_does_not_return():
    own = PAIN.with_preset("sceptical").with_scale("absolute").with_settings(priors=OWN.settings.priors)
    assert own.with_scale("relative").settings.priors.chosen().keys() == OWN.settings.priors.chosen().keys()


@pytest.mark.parametrize("scale", ["relative", "smd"])
def test_the_stated_threshold_is_the_one_that_is_tested(scale):
    verdict = overview(live_fit(saved.loads(KNEE).work.with_scale(scale).analysis)).verdict
    assert "lowers Pain by more than" in verdict and "but not in" in verdict


def test_without_a_typical_sd_there_is_no_result_until_the_user_answers():
    work = TRAINING.with_scale("absolute")
    assert work.questions == ["units"] and not finding(work).fit
    assert departures.unconverted_sentence(work.conversions).endswith(
        "the smallest effect that matters, 0.2 SDs."
    )
    assert work.with_scale("smd") == TRAINING
    assert work.without_unconverted().questions == work.with_settings(threshold=0).questions == []
    with refused("cannot_convert", "threshold"):
        with_requested_settings(TRAINING.analysis, {"scale": "absolute"})


def test_two_named_instruments_have_no_common_unit():
    names = {(row, "measure"): "VAS" if row else "NRS" for row in range(12)}
    work = OWN.with_data(edits.edit(OWN.analysis.data, names).data)
    assert "units" in work.with_scale("smd").questions


def test_loading_a_scenario_on_another_scale_converts_the_threshold():
    loaded = OWN.with_scenario(Scenario("Points", PAIN.settings.replace(scale="absolute")))
    assert loaded.settings.threshold == pytest.approx(0.05 * BASELINE)
    assert (loaded.settings.priors.chosen(), loaded.settings.pp_trend_shift) == ({}, 0)


def test_a_scenario_is_converted_for_the_comparison_or_says_why_not():
    kept = Scenario("Mine", OWN.settings)
    found = fit_scenarios(live_fit(PAIN.with_scale("absolute").analysis), [kept])
    assert found.fits[kept].estimate() == live_fit(OWN.with_scale("absolute").analysis).estimate()
    assert "“Mine” was kept on another scale" in found.verdict
    kept = Scenario("Points", TRAINING.settings.replace(scale="absolute", pp_trend_shift=2))
    assert "no common baseline or SD" in fit_scenarios(live_fit(TRAINING.analysis), [kept]).fits[kept].reason


def test_what_version_2_left_on_another_scale_is_still_there():
    document = json.loads(KNEE)
    document["settings"]["threshold"], document["unanswered"] = 0, ["threshold"]
    document["other_scales"][0] |= {"threshold": 0.05, "pp_trend_shift": 0.1}
    work = saved.loads(json.dumps(document).encode()).work
    assert (work.settings.threshold, work.questions) == (pytest.approx(0.05 * 61), [])
    assert (work.scenarios[-1].settings.scale, work.scenarios[-1].settings.pp_trend_shift) == (
        "relative",
        0.1,
    )


def test_opening_version_2_names_a_second_threshold_that_is_no_longer_kept():
    review = saved.loads((DATA / "saved" / "version-2.json").read_bytes())
    assert (
        sum("the value of 0.2 which you had set on “Standardised”" in text for text in review.corrections)
        == 1
    )
