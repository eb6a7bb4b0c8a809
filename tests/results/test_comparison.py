import numpy as np
import pytest

from metadid_core import lkj, normal, read_table
from metadid_core.engines import FitError
from metadid_core.model import NAIVE
from metadid_core.results import ORDINARY, compare_methods, live_fit, per_study
from metadid_core.results.classical import reml
from metadid_core.results.method_comparison import CHANGES, FINAL_VALUES
from metadid_core.results.sensitivity.overview import naive_refit
from metadid_core.wording import departures
from pages.compare.comparison_view import gap_sentence
from pages.learn.lessons.guided_lessons import back_transform
from pages.shared.examples import EXAMPLES
from tests.results.reading import numbers
from tests.tables import DATA, FULL_TRUST, literature, live

BORROWED = {"baseline_imbalance": "estimated"}
# metafor's REML mean differences and 95% intervals.
METAFOR = {
    "stowe2010_parkinson": (-1.19, -1.44, -0.93),
    "older_adults_timed_up_and_go": (-0.59, -0.83, -0.35),
    "older_adults_sit_to_stand": (2.85, 1.98, 3.71),
    "trowman2007_calcium": (-0.22, -1.01, 0.56),
    "wang2005_hypertension": (-10.09, -11.87, -8.32),
    "metapsy_gad_pswq": (-8.97, -11.35, -6.60),
    "metapsy_depression_phq9": (-3.05, -3.52, -2.58),
    "hiit_vo2max_change_only": (1.32, 0.81, 1.83),
}


@pytest.mark.parametrize("name", METAFOR)
def test_ordinary_meta_analysis_matches_metafor(name, shared):
    found = compare_methods(live(read_table(shared / "real" / f"{name}.csv"), scale="absolute")).estimates[
        ORDINARY
    ]
    assert (found.value, found.lower, found.upper) == pytest.approx(METAFOR[name], abs=0.01)


def test_reml_with_equal_errors_has_a_closed_form():
    values = np.array([1.0, 4.0, 2.0, 9.0])
    assert reml(values, np.ones(4)).tau ** 2 == pytest.approx(values.var(ddof=1) - 1)
    assert reml(values, np.full(4, 10.0)).tau == pytest.approx(0, abs=1e-4)


def test_the_trend_misleads_the_naive_model_in_the_small_example():
    comparison = compare_methods(live_fit(EXAMPLES["recovery"].analysis))
    pooled, naive = (
        comparison.estimates[departures.POOLED_MODEL],
        comparison.estimates[departures.NAIVE_MODEL],
    )
    assert naive.upper < pooled.lower < -0.05 < pooled.upper
    assert sum(comparison.gap.values()) == pytest.approx(naive.value - pooled.value)
    assert comparison.gap[departures.TIME_TREND] / sum(comparison.gap.values()) > 0.9
    # The controlled studies have one figure, which is their subtotal in the forest plot.
    assert list(comparison.estimates) == [departures.POOLED_MODEL, departures.NAIVE_MODEL, ORDINARY]


def test_a_gap_made_by_imbalance_is_put_down_to_it():
    gap = compare_methods(
        live(literature((6, 0, 18, 0), true_imbalance=0.2), scale="absolute", **BORROWED)
    ).gap
    assert list(gap) == [departures.IMBALANCE]
    assert gap[departures.IMBALANCE] > 0.1


def test_when_the_two_agree_it_says_why():
    assert "no study here needs a correction" in gap_sentence(compare_methods(live(literature((6, 0, 0, 0)))))
    assert "the same, because the assumptions allow no time trend" in gap_sentence(
        compare_methods(live(literature((4, 0, 0, 3)), time_trend="fixed_zero"))
    )


def back_pain(**settings):
    return live_fit(EXAMPLES["recovery"].analysis.with_settings(**settings))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"design_effects": True}, "−16.3% from counting the time trend"),
        ({"design_effects": True, **NAIVE}, "All of the difference comes from assuming that all designs"),
        ({"time_trend": "fixed_zero"}, "the assumptions allow no time trend"),
        ({"pp_trend_shift": 0.1}, "time trend (including the extra trend)"),
    ],
)
def test_naive_is_face_value_whatever_is_assumed_and_the_reason_is_the_real_one(settings, reason):
    fit = back_pain(**FULL_TRUST, **settings)
    comparison = compare_methods(fit)
    assert (
        comparison.estimates[departures.NAIVE_MODEL]
        == back_pain(**FULL_TRUST, **NAIVE).estimate()
        == naive_refit(fit).effect
    )
    assert comparison.estimates[departures.NAIVE_MODEL].value == pytest.approx(-0.23, abs=0.005)
    assert (departures.OFFSETS in comparison.gap) == fit.settings.design_effects
    assert reason in gap_sentence(comparison)


def test_the_parts_of_the_gap_add_up_as_printed():
    comparison = compare_methods(back_pain(scale="absolute"))
    size, trend, imbalance = numbers(gap_sentence(comparison))
    total = -size
    pooled, naive = (
        numbers(comparison.units.center(comparison.estimates[m]))[0]
        for m in (departures.POOLED_MODEL, departures.NAIVE_MODEL)
    )
    assert trend + imbalance == total == naive - pooled
    assert float(total) == pytest.approx(-9.9, abs=0.2)


def test_a_gap_that_cannot_be_split_is_given_whole(monkeypatch):
    def fails(*_, **__):
        raise FitError("It did not converge.")

    monkeypatch.setattr("metadid_core.results.method_comparison.variant", fails)
    assert "comes from ignoring the time trend and baseline imbalance together" in gap_sentence(
        compare_methods(back_pain())
    )


def test_arms_that_start_apart_explain_why_final_values_and_changes_differ():
    table = read_table(DATA / "faults" / "imbalance.csv")
    comparison = compare_methods(live(table, scale="absolute", unit="points"))
    assert comparison.estimates[FINAL_VALUES].value == pytest.approx(0, abs=1e-9)
    assert comparison.estimates[CHANGES].value == pytest.approx(-5)
    told = "final values give 0.0 and change scores give −5.0, because the treated groups began 5.0 points higher"
    assert told in gap_sentence(comparison)
    assert FINAL_VALUES not in compare_methods(back_pain()).estimates


def test_an_agreement_that_the_priors_force_is_put_down_to_them():
    tight = {"treatment_effect_mean": normal(0, 0.015)}
    comparison = compare_methods(live_fit(EXAMPLES["mixed"].analysis.with_settings(priors=tight)))
    assert "The chosen priors pull the naive model away from the ordinary estimate of −35" in gap_sentence(
        comparison
    )


def test_a_bias_that_no_study_measures_is_said_to_lean_on_the_priors():
    fit = live(literature((0, 3, 8, 0)), scale="absolute", **BORROWED)
    assert "No study measures the baseline imbalance" in gap_sentence(compare_methods(fit))


@pytest.mark.parametrize("scale", ["absolute", "relative"])
def test_a_weight_is_how_far_the_pooled_effect_moves_with_the_study(scale):
    table = literature((12, 4, 10, 10), sigma_effect=0.06, sigma_imbalance=0.03)
    # Weights are defined with the spreads and their correlation held still.
    spreads = {"treatment_effect_sd": 0.06, "time_trend_sd": 0.03, "baseline_difference_sd": 0.03}
    priors = {name: normal(sd, 1e-4) for name, sd in spreads.items()} | {"lkj_eta": lkj(1e4, lean=1e4)}
    settings = {"scale": scale, "priors": priors}
    weights = per_study.study_weights(live(table, **settings))
    assert weights.sum() == pytest.approx(1)
    for design in ("did", "rct", "pp"):
        rows = table["design"] == design
        up, down = (
            live(table.assign(mean_post_treatment=table["mean_post_treatment"] + step * rows), **settings)
            for step in (0.01, -0.01)
        )
        assert (up.draws().mean() - down.draws().mean()) / 0.02 == pytest.approx(
            weights[rows].sum(), abs=0.02
        )


def test_g_times_the_true_sd_is_the_direct_estimate_when_there_is_no_bias():
    back = back_transform(live(literature((20, 0, 0, 0), rho=0.8), scale="absolute"))
    assert back.g.value == pytest.approx(-0.8, abs=0.1)
    median = next(value for name, value in back.by_sd.items() if "median baseline" in name)
    assert median.value == pytest.approx(back.direct.value, abs=0.01)
