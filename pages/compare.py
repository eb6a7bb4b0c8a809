"""Compare: the pooled model beside the naive one and ordinary meta-analysis."""

import streamlit as st

from metadid_core.charts.comparison import METHOD_COLOURS, design_weight_chart, gap_chart, hedges_chart
from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.intervals import interval_chart
from metadid_core.charts.style import NAIVE_COLOUR
from metadid_core.engines.posterior import FitError
from metadid_core.results.back_transform import back_transform
from metadid_core.results.comparison import NAIVE_MODEL, POOLED_MODEL, compare, gap_sentence
from metadid_core.results.wording import Units
from metadid_core.studies.problems import DataError
from pages.shared import drawing, panels
from pages.shared.fitting import require_fit
from pages.shared.text import plain

fit = require_fit()
units = fit.units
try:
    comparison = compare(fit)
except FitError as error:
    st.error(plain(f"The naive model could not be fitted. {error}"))
    st.stop()

st.subheader(plain(gap_sentence(comparison)), anchor=False)
left, right = panels.margin_and_body("posterior")
with left:
    panels.estimate_card(POOLED_MODEL, fit.estimate(), units)
    st.caption(
        "Corrects post-only and uncontrolled studies for what they did not measure, as your assumptions say."
    )
    panels.estimate_card(NAIVE_MODEL, comparison.naive.estimate(), units)
    st.caption("Takes those studies at face value: no time trend, no baseline imbalance.")
with right:
    curves = [Curve(POOLED_MODEL, fit.draws()), Curve(NAIVE_MODEL, comparison.naive.draws(), NAIVE_COLOUR)]
    window = Window.around(*(curve.draws for curve in curves))
    title = f"{units.axis()}, with the {units.level_name} shaded"
    drawing.chart(density_chart(curves, units, window, title=title), "posterior")


def methods() -> None:
    drawing.chart(interval_chart(comparison.estimates, units, METHOD_COLOURS), "methods")
    st.caption(
        "Ordinary meta-analysis pools every study's face value by inverse variance, and its interval is a "
        "confidence interval. The models shown for comparison are fitted by the live engine."
    )


def gap() -> None:
    drawing.chart(gap_chart(comparison), "gap")
    st.caption(
        "The bars lead from the pooled estimate to the naive one. Each is how far the estimate moves when that "
        "correction is dropped, averaged over dropping it first and dropping it second."
    )


def weights() -> None:
    drawing.chart(design_weight_chart(comparison), "weights")
    st.caption(
        "A controlled before-after study subtracts two noisy changes, so weighting by precision alone can favour "
        "the designs that are most open to bias. The pooled model charges them for what they did not measure."
    )


def hedges() -> None:
    try:
        back = back_transform(fit)
    except (DataError, FitError):
        st.info(
            "This needs every study's means and SDs, so that it can be put both in SDs and in its own units."
        )
        return
    standard = Units("smd", level=units.level)
    st.markdown(
        f"An ordinary meta-analysis gives Hedges' g = **{standard.center(back.g)}** ({units.level_name} "
        f"{standard.range(back.g)}). What that is in real units depends on the SD that you multiply it by."
    )
    drawing.chart(hedges_chart(back, units), "hedges")
    st.caption("Real units mean something only if every study used the same instrument.")


panels.lazy_tabs(
    "compare",
    {
        "Other methods": methods,
        "Where the gap comes from": gap,
        "Weight of each design": weights,
        "Hedges' g in real units": hedges,
    },
)
