"""The screens skip Altair's validation for speed, so it is done here, and each chart is really drawn."""

import numpy as np
import pytest
import vl_convert

from metadid_core import normal, pp_check_cdf, pp_check_effects
from metadid_core.charts.bubble import bubble_chart
from metadid_core.charts.checks import funnel_chart
from metadid_core.charts.comparison import design_weight_chart, gap_chart
from metadid_core.charts.density import Curve, Window, density, density_chart
from metadid_core.charts.forest import forest_domain
from metadid_core.charts.intervals import interval_chart
from metadid_core.charts.trend import trend_chart
from metadid_core.examples import EXAMPLES
from metadid_core.results.comparison import compare
from metadid_core.results.fit import live_fit
from metadid_core.results.funnel import funnel
from metadid_core.results.moderators import covariates
from metadid_core.results.studies import control_changes, study_results
from tests.tables import live, reference

COLUMN = "dose.mg [a:b]"  # as a field name, each of these signs would empty the chart
CHARTS = {
    "density": (
        lambda f: density_chart([Curve("x", f.draws())], f.units, prior=normal(), markers=[("Truth", -0.2)]),
        "Truth",
    ),
    "intervals": (lambda f: interval_chart(compare(f).estimates, f.units), "Naive model"),
    "gap": (lambda f: gap_chart(compare(f)), "+ time trend"),
    "weights": (lambda f: design_weight_chart(compare(f)), "Share of the weight (%)"),
    "trend": (lambda f: trend_chart(f, control_changes(f)), "Change (% of baseline)"),
    "bubble": (lambda f: bubble_chart(f, covariates(f)[0], study_results(f)), COLUMN),
    "funnel": (lambda f: funnel_chart(funnel(f)), "Standard error (% of baseline)"),
    "cdf": (pp_check_cdf, "Predicted (95% interval)"),
    "effects": (pp_check_effects, "Post-only"),
}


@pytest.mark.parametrize("name", CHARTS)
def test_chart_is_valid_and_draws(name):
    make, text = CHARTS[name]
    fit = live(reference().rename(columns={"dose": COLUMN}), covariates=[COLUMN])
    svg = vl_convert.vegalite_to_svg(make(fit).to_dict())
    assert f">{text}<" in svg
    assert "role-mark" in svg and "NaN" not in svg


def test_the_density_is_a_density():
    x, y = density(np.random.default_rng(1).standard_normal(4000), -5, 5)
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.02)
    assert y.max() == pytest.approx(0.399, abs=0.03)


def test_axes_hold_still_until_a_curve_would_leave_them():
    draws = np.random.default_rng(1).standard_normal(4000)
    window = Window.around(draws)
    assert window.stretched([Curve("near", draws + 0.7)]) == window
    assert window.stretched([Curve("far", draws + 9)]).high > 11


def test_the_forest_plot_shows_a_design_that_lies_far_off_at_face_value():
    fit = live_fit(EXAMPLES["recovery"].analysis)
    results = study_results(fit)
    low, high = forest_domain(fit, results)
    assert all(low < 100 * r.face_value.lower and 100 * r.face_value.upper < high for r in results)
