import json

import numpy as np
import pytest

from metadid_core import cauchy, gamma, lkj, lognormal, normal
from metadid_core.model import Estimate, Settings, parameter_ranges, priors
from metadid_core.results import live_fit, moderators, subgroup_effects
from metadid_core.results.sensitivity.overview import naive_refit
from metadid_core.wording import Units, effect_sentence
from pages.shared.examples import DEFAULT_EXAMPLE, EXAMPLES
from pages.shared.fit_sentences import probability_of_benefit, why_naive_differs
from tests.results.reading import numbers
from tests.tables import literature, live, reference


@pytest.mark.parametrize(
    ("effect", "settings", "sentence"),
    [
        (
            (-0.3301, -0.3552, -0.3044),
            {},
            "Treatment lowered the outcome by 33.0% of baseline; 95% interval 30.4% to 35.5%.",
        ),
        (
            (1234.5, -210, 2650),
            {"scale": "absolute", "outcome": "income", "unit": "euros", "interval": 0.9},
            "The result is unclear. The best estimate is that treatment raised income by 1,234 euros; 90% interval "
            "210 lower to 2,650 higher.",
        ),
        (
            (0.1, -5.4, 5.5),
            {"scale": "absolute", "unit": "kg"},
            "Treatment made no clear difference to the outcome; 95% interval 5 kg lower to 6 higher.",
        ),
    ],
)
def test_the_sentence(effect, settings, sentence):
    settings = Settings(**settings)
    assert effect_sentence(Estimate(*effect), settings, False, Units.of(settings)) == sentence


def test_rounding_never_shows_minus_zero():
    assert Units("relative").number(-0.0001, 0.05) == "0.0%"


def test_the_json_names_only_the_parameters_in_use():
    result = json.loads(
        json.dumps(live(literature((0, 5, 0, 0)), scale="absolute", interval=0.9).to_dict(), allow_nan=False)
    )
    assert {name.removeprefix("treatment_") for name in result["parameters"]} == {
        "effect_mean",
        "effect_sd",
        "effect_new",
        "effect_trend_correlation",
        "time_trend_mean",
        "time_trend_sd",
    }
    pooled = result["parameters"]["treatment_effect_mean"]
    assert (pooled["lower"], pooled["upper"]) == pytest.approx((pooled["q05"], pooled["q95"]))
    assert result["studies"] == {"did": 0, "did_change": 5, "rct": 0, "pp": 0}
    assert result["diagnostics"]["ok"]


def test_a_new_study_varies_by_the_heterogeneity_too():
    fit = live(reference())
    expected = fit.draws().var() + np.mean(fit.draws("treatment_effect_sd") ** 2)
    assert fit.draws("treatment_effect_new").var() == pytest.approx(expected, rel=0.08)


def test_nothing_is_called_a_benefit_unasked():
    table = reference()
    assert probability_of_benefit(live(table)).label == "Probability of a fall"
    assert probability_of_benefit(live(table, benefit="higher")).probability < 0.01
    halfway = probability_of_benefit(live(table, benefit="lower", threshold=-live(table).estimate().value))
    assert halfway.label.startswith("Probability of benefit over 19")
    assert halfway.probability == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("center", [True, False])
def test_predictions_and_subgroups(center):
    x = {"dose": np.linspace(0, 4, 60) % 2.1, "home": np.arange(60) % 2}
    table = literature((20, 0, 20, 20), covariates=x, beta_cov=[-0.05, 0.1])
    table["setting"] = np.where(table["home"], "home", "clinic")
    fit = live(table, covariates=["dose", "setting"], center_covariates=center)
    assert moderators.predict(fit, {"dose": 2.0, "setting": "home"}).value == pytest.approx(-0.2, abs=0.04)
    found = subgroup_effects(fit, "setting")
    assert found.groups[0].effect.value == pytest.approx(-0.25, abs=0.03)
    doses = table.groupby("setting")["dose"].mean()
    adjusted, slope = (fit.estimate(f"beta_cov[{name}]").value for name in ("setting=home", "dose"))
    own = adjusted + slope * (doses["home"] - doses["clinic"])
    assert found.differences[0].effect.value == pytest.approx(own, rel=1e-5)
    assert "otherwise alike, the effect where setting is home" in moderators.coefficient_sentences(fit)[1]
    assert found.difference_sentences()[0] == "Subgroups are compared with “clinic”, the reference."


@pytest.mark.parametrize(
    ("prior", "parameter", "expected"),
    [
        (normal(1, 2), "treatment_effect_mean", (1, -2.92, 4.92)),
        (normal(0, 1), "time_trend_sd", (0.674, 0.0313, 2.241)),
        (cauchy(1), "time_trend_sd", (1, 0.0393, 25.45)),
        (gamma(1, 1), "nu", (2.693, 2.025, 5.689)),
        (lognormal(0, 1), "effect_multiplier[a=b]", (1, 0.1409, 7.1)),
        (lkj(1), "effect_trend_correlation", (0, -0.95, 0.95)),
    ],
)
def test_what_a_prior_allows(prior, parameter, expected):
    allowed = priors.prior_interval(prior, parameter, 0.95)
    assert (allowed.value, allowed.lower, allowed.upper) == pytest.approx(expected, rel=2e-3, abs=1e-9)


def test_the_ends_of_every_slider_still_fit():
    settings = {"covariates": ["dose"], "multiplicative_covariates": ["setting"], "correlated_effects": True}
    table = reference("missing_rho")
    model = live(table, **settings).model
    assert "nu" not in model.priors_in_use and "rho_sd" in model.priors_in_use
    for name, prior in model.priors_in_use.items():
        for dial in parameter_ranges.ranges_of(model, name):
            for value in (dial.values[0], dial.values[-1]):
                fit = live(table, priors={name: prior.model_copy(update={dial.field: value})}, **settings)
                assert fit.posterior.diagnostics.ess >= 1000


@pytest.mark.parametrize("scale", ["relative", "absolute", "smd"])
def test_a_wider_interval_keeps_its_decimals(scale):
    analysis = EXAMPLES["recovery"].analysis.with_settings(scale=scale)
    fits = [live_fit(analysis.with_settings(interval=level)) for level in (0.8, 0.99)]
    texts = [text for fit in fits for text in (fit.units.brief(fit.estimate()), fit.sentence.split(";")[0])]
    assert len({number.as_tuple().exponent for text in texts for number in numbers(text)}) == 1


def test_a_very_wide_interval_prints_no_digit_that_the_seed_would_move():
    assert Units("relative", coarsest=0.025).brief(Estimate(0.617, 0.298, 1.392)) == "62% (30% to 139%)"


def test_the_first_screen_names_only_the_causes_of_the_gap_that_matter():
    fit = live_fit(DEFAULT_EXAMPLE.analysis)
    sentence = why_naive_differs(fit, naive_refit(fit).effect)
    assert fit.design_counts["rct"]
    assert "without a control group" in sentence and "without a baseline" not in sentence
