import math
import re
from dataclasses import replace

import pytest

from metadid_core import cauchy, normal, set_priors, simulate_review
from metadid_core.charts.sensitivity import sweep_chart
from metadid_core.model import label
from metadid_core.results.sensitivity.refits import NotFitted
from metadid_core.results.sensitivity.sweeps import knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point, why_no_tipping
from tests.sensitivity.helpers import assert_same, literature, reworded
from tests.tables import FULL_TRUST, live, reference

SPREAD = {"treatment_effect_sd": cauchy(0.1)}


@pytest.mark.parametrize(
    ("name", "priors"),
    [
        ("Pooled effect: prior width (SD)", lambda x: {"treatment_effect_mean": normal(0, x)}),
        ("Baseline imbalance: prior centre", lambda x: {"baseline_difference_mean": normal(x, 0.5)}),
        ("Heterogeneity of time trends: prior width", lambda x: {"time_trend_sd": cauchy(x)}),
    ],
)
def test_a_prior_sweep_equals_direct_fits_and_keeps_the_other_priors(name, priors):
    frame = literature(8, 4, 4)
    fit = live(frame, priors=set_priors(**SPREAD))
    found = sweep(fit, knobs(fit)[name])
    assert found.knob.current in found.values.values()
    for refit, value in list(found.values.items())[::5]:
        assert_same(refit.effect, live(frame, seed=2, priors=set_priors(**SPREAD, **priors(value))))


def test_a_sweep_says_where_the_conclusion_holds():
    fit = live(literature(6, 0, 0))
    found = sweep(fit, knobs(fit)["Pooled effect: prior width (SD)"])
    first = next(refit.label for refit in found.refits if refit.effect.upper < 0)
    assert first != found.refits[0].label
    assert f"from {first} to {found.refits[-1].label} of baseline." in found.verdict


def test_a_ratio_priors_width_is_swept_as_the_factor_that_spans_its_95_percent_range():
    fit = live(literature(6, 0, 0), scale="ratio_of_means")
    found = sweep(fit, knobs(fit)["Pooled effect: prior width (factor)"])
    sds = {refit.label: sd for refit, sd in found.values.items()}
    assert sds["2"] == pytest.approx(0.35365, abs=1e-5)  # log(2) / 1.96
    assert sds["134"] == found.knob.current == 2.5
    assert "to 1,000." in found.verdict


def test_a_ratios_tipping_point_is_compared_with_a_percentage_that_goes_the_same_way():
    found = tipping_point(live(literature(6, 0, 14), scale="ratio_of_means"), setting="treated_trend_shift")
    assert found.point < 0
    said = re.search(r"largest difference is equivalent to ending ([\d.]+)% lower", found.verdict)
    assert float(said[1]) == pytest.approx(100 - 100 * math.exp(-abs(found.seen).max()), abs=0.5)


def test_the_correlation_is_swept_only_where_some_are_missing():
    frame, name = reference("missing_rho"), "Assumed pre-post correlation"
    assert name not in knobs(live(reference("readme_mixed")))
    fit = live(frame)
    found = sweep(fit, knobs(fit)[name])
    assert found.knob.current is None
    for refit, rho in list(found.values.items())[::6]:
        assert_same(refit.effect, live(frame, seed=2, hierarchical_rho=False, assumed_rho=rho))


def with_planted_trend(frame, size):
    uncontrolled = frame["design"] == "pp"
    drifted = frame.copy()
    drifted.loc[uncontrolled, "mean_post_treatment"] += size * frame.loc[uncontrolled, "mean_pre_treatment"]
    return drifted


def test_a_planted_trend_difference_is_undone_by_the_matching_shift():
    clean = literature(20, 0, 30, true_effect=0)
    truth, fit = live(clean), live(with_planted_trend(clean, -0.15))
    assert fit.estimate().upper < 0 < truth.estimate().upper
    assert_same(reworded(fit, pp_trend_shift=-0.15).estimate(), truth)
    assert -0.15 < tipping_point(fit).point < 0


@pytest.mark.parametrize("threshold", [0.12, 0.15])
def test_the_value_past_the_tipping_point_is_near_it_and_gives_the_other_verdict(threshold):
    found = tipping_point(live(literature(6, 0, 14), threshold=threshold))
    shift = found.first_past()
    assert shift == pytest.approx(found.point, rel=0.15)
    assert (reworded(found.fit, pp_trend_shift=shift).estimate().upper < -threshold) != found.claim.holds


@pytest.mark.parametrize("share", [0.93, 0.97, 0.99])
def test_the_value_past_a_small_tipping_point_is_rounded_like_the_point(share):
    fit = live(literature(6, 0, 14))
    found = tipping_point(reworded(fit, threshold=-share * fit.estimate().upper))
    printed = float(re.search(r"would have ended ([\d.]+)%", found.verdict)[1])
    offered = found.in_words(found.first_past()).split("%")[0]
    assert float(offered) >= printed and len(offered.partition(".")[2]) <= 1


def test_a_tipping_point_among_fits_that_failed_is_called_rough():
    found = tipping_point(live(literature(6, 0, 14), threshold=0.15))
    nearest = min(found.others, key=lambda refit: abs(found.others[refit] - found.point))
    others = {
        replace(refit, result=NotFitted("")) if refit is nearest else refit: shift
        for refit, shift in found.others.items()
    }
    assert "rough" not in found.verdict
    assert "That figure is approximate" in replace(found, others=others).verdict


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"threshold": 0.18}, "would be lost if"),
        ({"threshold": 0.1}, "would be lost if"),
        ({"threshold": 0.1, "pp_trend_shift": 0.05}, "would be lost if"),
        ({"threshold": 0.2}, "does not hold, but would if"),
    ],
)
def test_a_direct_fit_at_the_tipping_point_just_touches_the_threshold(settings, phrase):
    fit = live(literature(6, 0, 14), **FULL_TRUST, **settings)
    found = tipping_point(fit)
    direct = reworded(fit, pp_trend_shift=found.point, seed=2)
    assert direct.estimate().upper == pytest.approx(-fit.settings.threshold, abs=0.36 * direct.draws().std())
    assert phrase in found.verdict


def test_the_tipping_point_is_set_against_the_trends_seen():
    frame = literature(6, 0, 14)
    fit, controlled = live(frame, threshold=0.1), frame[frame["design"] == "did"]
    changes = controlled["mean_post_control"] / controlled["mean_pre_control"] - 1
    found = tipping_point(fit)
    assert found.seen == pytest.approx((changes - fit.estimate("time_trend_mean").value).to_numpy())
    assert "None of the 6 control groups differs from the average" in found.verdict


def test_with_mixed_directions_a_positive_shift_explains_away_an_improvement():
    frame = literature(12, 0, 12).assign(direction="lower")
    rising = literature(6, 0, 6, true_effect=0.2, seed=2).assign(direction="higher")
    frame = frame.set_index("study_id")
    frame.update(rising.assign(study_id=[*frame.index[:6], *frame.index[-6:]]).set_index("study_id"))
    fit = live(frame.reset_index())
    found = tipping_point(fit)
    assert fit.mixed_directions
    assert found.point > 0
    assert "better than expected from the control groups" in found.verdict
    direct = reworded(fit, pp_trend_shift=found.point, seed=2)
    assert direct.estimate().lower == pytest.approx(0, abs=0.36 * direct.draws().std())


def test_it_says_when_no_shift_would_do_it():
    found = tipping_point(live(literature(8, 0, 6), design_effects=True))
    assert found.point is None
    assert "uncontrolled studies, from −100% to 100% of baseline" in found.verdict
    assert "No included study is uncontrolled" in why_no_tipping(live(literature(4, 2, 0)))
    assert "no time trend to shift" in why_no_tipping(live(literature(4, 0, 2), time_trend="fixed_zero"))
    assert "No study measures a time trend" in why_no_tipping(live(literature(0, 0, 4), allow_no_did=True))
    assert why_no_tipping(live(literature(4, 0, 2))) is None


def test_under_another_engine_a_sweep_passes_through_the_analysis():
    fit, other = (live(literature(6, 0, 0), seed=seed) for seed in (1, 2))
    found = replace(sweep(fit, knobs(fit)["Pooled effect: prior centre"]), fit=other)
    assert [refit.effect for refit, value in found.values.items() if value == 0] == [other.estimate()]


def test_where_no_shift_can_be_fitted_none_is_said_to_be_harmless():
    found = tipping_point(live(literature(4, 0, 2)))
    failed = {replace(refit, result=NotFitted("")): shift for refit, shift in found.others.items()}
    assert "holds, but no shift can be fitted" in replace(found, others=failed).verdict


@pytest.mark.parametrize("name", ["pp_trend_discrepancy", "measure_correlation", "assumed_icc"])
def test_each_assumption_is_swept_only_where_it_matters_and_widens_the_interval(name):
    frame = simulate_review({"did": 5, "pp": 8}, measures=3, cluster_size=10, sigma_effect=0.02, seed=1)
    fit = live(frame.drop(columns="icc"))
    assert label(name) not in knobs(live(literature(6, 0, 0)))
    found = sweep(fit, knobs(fit)[label(name)])
    first, last = found.refits[0].effect, found.refits[-1].effect
    assert last == live(frame.drop(columns="icc"), **{name: max(found.knob.stops)}).estimate()
    assert last.upper - last.lower > first.upper - first.lower
    assert fit.estimate() in [refit.effect for refit in found.refits]
    sweep_chart(found).to_dict()
