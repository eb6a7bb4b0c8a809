"""Each chart is validated, which the screens skip for speed, and drawn; its marks are counted and read off its axes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from metadid_core import normal, pp_check_cdf, pp_check_effects
from metadid_core.charts import Curve, Window, density_chart
from metadid_core.charts.density import density
from metadid_core.engines import POOLED
from metadid_core.results import (
    compare_methods,
    funnel,
    model_verdict,
    moderators,
    per_study,
    predictive,
    study_results,
)
from pages.checks.check_charts import agreement_chart, funnel_chart, trace_chart
from pages.compare.comparison_view import design_weight_chart, gap_chart, methods_chart
from pages.results.charts import bubble_chart, trend_chart
from tests.results.reading import Drawn, ends, near, values
from tests.tables import live, reference

COLUMN = "dose.mg [a:b]"  # as a field name, each of these signs would empty the chart


@pytest.fixture(scope="module")
def fit():
    table = reference().rename(columns={"dose": COLUMN})
    return live(table, covariates=[COLUMN], baseline_imbalance="estimated")


def assert_intervals(chart, estimates, factor=100):
    """A labelled row for each estimate, from the top down."""
    drawn = Drawn(chart)
    (points,), lines = drawn.layers("symbol"), drawn.layers("rule")[0]
    assert drawn.read(points, "x") == near(values(estimates.values(), factor))
    assert drawn.read(lines, "x", "x2") == near(ends(estimates.values(), factor))
    assert [text for text in drawn.texts() if text in estimates] == list(estimates)
    assert (np.diff([point["y"] for point in points]) > 0).all()
    return drawn


def test_the_density_chart_shades_the_interval_and_places_its_marker(fit):
    truth, pooled = fit.estimate().lower, fit.estimate()
    curves = [Curve("x", fit.marginal())]
    drawn = Drawn(density_chart(curves, fit.units, prior=normal(), markers=[("Truth", truth)]))
    (shaded,), (curve, _) = drawn.layers("area"), drawn.layers("line")
    assert drawn.read([shaded[0], shaded[-1]], "x") == near([100 * pooled.lower, 100 * pooled.upper])
    peak = min(curve, key=lambda point: point["y"])
    assert drawn.read([peak], "x") == pytest.approx(100 * pooled.value, abs=50 * fit.draws().std())
    assert drawn.read(drawn.layers("rule")[-1], "x") == near([100 * truth])
    assert "Truth" in drawn.texts()


def test_each_method_has_its_interval(fit):
    comparison = compare_methods(fit)
    drawn = assert_intervals(methods_chart(comparison), comparison.estimates)
    assert set(map(comparison.units.brief, comparison.estimates.values())) <= set(drawn.texts())


def test_each_design_has_its_miss_beside_a_line_at_zero(fit):
    checks = model_verdict.design_checks(fit, predictive.replicated_effects(fit))
    misses = dict(
        zip(model_verdict.design_residual_texts(fit, checks), (c.residual for c in checks), strict=True)
    )
    drawn = assert_intervals(agreement_chart(fit, checks), misses)
    assert len(misses) == 4
    assert drawn.read(drawn.layers("rule")[-1], "x") == pytest.approx([0], abs=0.01)


def test_the_gap_leads_from_the_pooled_estimate_to_the_naive_one(fit):
    comparison = compare_methods(fit)
    drawn, start, end = Drawn(gap_chart(comparison)), fit.estimate().value, comparison.naive.estimate().value
    middle = start + comparison.gap["time trend"]
    assert drawn.read(drawn.layers("symbol")[0], "x") == near([100 * start, 100 * end])
    bars = np.sort(drawn.read(drawn.layers("rect")[0], "x", "x2"), axis=0)
    assert bars == near(100 * np.sort([[start, middle], [middle, end]], axis=0))
    assert {"Ignoring time trend", "Ignoring baseline imbalance"} <= set(drawn.texts())


def test_each_method_has_a_bar_as_long_as_each_designs_weight(fit):
    comparison = compare_methods(fit)
    drawn = Drawn(design_weight_chart(comparison))
    starts, stops = drawn.read(drawn.layers("rect")[0], "x", "x2")
    weights = [100 * weight for row in comparison.design_weights.values() for weight in row.values()]
    assert stops - starts == near(weights)
    assert np.isclose(starts, 0, atol=0.1).sum() == np.isclose(stops, 100, atol=0.1).sum() == 3


def test_each_control_arm_lies_at_its_change_before_the_band_of_the_trend(fit):
    changes = moderators.control_changes(fit)
    drawn, arms = Drawn(trend_chart(fit, changes)), [row.change for row in changes]
    assert len(arms) == fit.design_counts["did"] + fit.design_counts["did_change"]
    assert drawn.read(drawn.layers("symbol")[0], "y") == near(values(arms))
    assert drawn.read(drawn.layers("rule")[-1], "y", "y2") == near(ends(arms))
    assert drawn.read(drawn.layers("rect")[0], "y2", "y") == near(ends([fit.estimate("time_trend_mean")]))


def test_each_bubble_lies_at_its_covariate_and_its_effect(fit):
    drawn = Drawn(bubble_chart(fit, moderators.covariates(fit)[0]))
    (bubbles,) = drawn.layers("symbol")
    assert drawn.read(bubbles, "x") == near(reference()["dose"])
    assert drawn.read(bubbles, "y") == near(100 * per_study.face_values_less_bias(fit))
    assert COLUMN in drawn.texts()


def test_the_funnel_has_each_study_and_narrows_to_the_spread_between_them(fit):
    found = funnel(fit)
    drawn = Drawn(funnel_chart(found))
    (points,), edges = drawn.layers("symbol"), drawn.layers("line")
    assert drawn.read(points, "x") == near(100 * found.values)
    assert drawn.read(points, "y") == near(100 * found.errors)
    center, tau = (100 * fit.estimate(name).value for name in (POOLED, "treatment_effect_sd"))
    top = drawn.read([min(edge, key=lambda point: point["y"]) for edge in edges], "x")
    assert top == near(center + tau * norm.ppf([0.025, 0.975]))
    # Below its first corner, a contour follows the edge of the plot.
    corners = [sorted(contour, key=lambda point: point["y"])[1] for contour in drawn.layers("area")]
    z = drawn.read(corners, "x", "x2") / drawn.read(corners, "y")
    assert 2 * norm.sf(abs(z)) == pytest.approx(np.array([[0.01, 0.05, 0.1]] * 2), rel=0.02)


def test_each_designs_line_counts_its_observed_effects_within_its_band(fit):
    checks, results = predictive.effect_cdfs(fit, predictive.replicated_effects(fit)), study_results(fit)
    chart = pp_check_cdf(fit)
    assert len(checks) == len(chart.concat) == 4
    for panel, (design, check) in enumerate(checks.items()):
        drawn = Drawn(chart, panel)
        (line,), (band,) = drawn.layers("line"), drawn.layers("area")
        observed = np.array([row.face_value.value for row in results if row.study.design == design])
        assert drawn.read(line, "x") == near(100 * check.grid)
        assert drawn.read(line, "y") == near(100 * (observed <= check.grid[:, None]).mean(axis=1))
        assert np.sort(drawn.read(band, "y", "y2"), axis=0) == near(100 * check.band[1:])


def test_each_study_stands_on_its_prediction_and_those_outside_are_ringed(fit):
    checks = predictive.study_checks(fit, predictive.replicated_effects(fit))
    drawn = Drawn(pp_check_effects(fit))
    rings, points = drawn.layers("symbol")
    assert len(points) == len(fit.model.studies)
    assert drawn.read(points, "y") == near([100 * check.observed for check in checks])
    assert drawn.read(drawn.layers("rule")[0], "y", "y2") == near(ends(check.predicted for check in checks))
    outside = [point for point, check in zip(points, checks, strict=True) if not check.inside]
    assert [(ring["x"], ring["y"]) for ring in rings] == [(p["x"], p["y"]) for p in outside] != []


def test_the_trace_has_a_line_for_each_chain(fit):
    diagnostics = replace(fit.posterior.diagnostics, chains=4)
    drawn = Drawn(
        trace_chart(replace(fit, posterior=replace(fit.posterior, diagnostics=diagnostics)), POOLED)
    )
    for line, chain in zip(drawn.layers("line"), fit.draws().reshape(4, -1), strict=True):
        assert drawn.read(line, "y") == near(100 * chain[drawn.read(line, "x").round().astype(int) - 1])


def test_the_density_is_a_density():
    x, y = density(np.random.default_rng(1).standard_normal(4000), -5, 5)
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.02)
    assert y.max() == pytest.approx(0.399, abs=0.03)


def test_axes_hold_still_until_a_curve_would_leave_them():
    draws = np.random.default_rng(1).standard_normal(4000)
    window = Window.around(draws)
    assert window.stretched([Curve("near", draws + 0.7)]) == window
    assert window.stretched([Curve("far", draws + 9)]).high > 11
