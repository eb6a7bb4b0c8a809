"""Compare: the pooled model beside the naive one and ordinary meta-analysis."""

import streamlit as st

from metadid_core.engines import FitError
from metadid_core.results import compare_methods
from metadid_core.wording import departures
from pages.compare import comparison_view
from pages.data.fitting import require_fit
from pages.shared import drawing, glossary, panels
from pages.shared.fit_sentences import NAIVE
from pages.shared.text import plain

fit = require_fit()
try:
    comparison = compare_methods(fit)
except FitError:
    st.error("The naive model could not be fitted. Try a simpler model or narrower priors.")
    st.stop()

units, (answer, *reasons) = comparison.units, comparison_view.gap_sentences(comparison)
st.subheader(plain(answer), anchor=False)
st.markdown(plain(" ".join(reasons)))
terms = ("pooled effect", "naive effect", "time trend", "baseline imbalance")
st.caption("Glossary: " + " · ".join(map(glossary.link, terms)))
left, right = panels.margin_and_body("posterior")
with left:
    panels.card(*panels.estimate_texts(departures.POOLED_MODEL, fit.estimate(), units))
    st.caption(comparison_view.pooled_model_definition(fit))
    panels.card(*panels.estimate_texts(departures.NAIVE_MODEL, comparison.naive.estimate(), units))
    st.caption(NAIVE)
with right:
    drawing.chart(comparison_view.posteriors_chart(comparison), "posterior")


def methods() -> None:
    """Show each method's estimate."""
    drawing.chart(comparison_view.methods_chart(comparison), "methods")
    st.markdown(plain(comparison_view.ordinary_sentence(fit)))
    st.caption(comparison_view.methods_caption(fit))


def gap() -> None:
    """Show how the corrections add up to the gap between the two models."""
    if not comparison.gap:
        st.info("The two models are the same here, so there is no gap.")
        return
    drawing.chart(comparison_view.gap_chart(comparison), "gap")
    st.caption(comparison_view.GAP_CAPTION)


def weights() -> None:
    """Show the weight that each method gives to each design."""
    drawing.chart(comparison_view.design_weight_chart(comparison), "weights")
    st.caption(comparison_view.weights_caption(comparison))


tabs = {"Other methods": methods, "Where the gap comes from": gap, "Weight of each design": weights}
panels.lazy_tabs("compare", tabs)
