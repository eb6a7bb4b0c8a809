"""Compare: the pooled model beside the naive one and ordinary meta-analysis."""

import streamlit as st

from metadid_core.engines.posterior import FitError
from metadid_core.results.sensitivity.refit import NotFitted
from metadid_core.studies.problems import DataError
from metadid_core.wording.corrections import NAIVE_MODEL, POOLED_MODEL
from metadid_core.wording.units import Units
from pages.compare import captions
from pages.compare.back_transform import back_transform
from pages.compare.charts import design_weight_chart, gap_chart, hedges_chart, methods_chart, posteriors_chart
from pages.compare.comparison import compare
from pages.compare.sentences import gap_sentences, ordinary_sentence
from pages.shared import drawing, panels
from pages.shared.captions import NAIVE
from pages.shared.fitting import require_fit
from pages.shared.text import plain

fit = require_fit()
try:
    comparison = compare(fit)
except FitError:
    st.error("The naive model could not be fitted. Try a simpler model or narrower priors.")
    st.stop()

units, (answer, *reasons) = comparison.units, gap_sentences(comparison)
st.subheader(plain(answer), anchor=False)
st.markdown(plain(" ".join(reasons)))
left, right = panels.margin_and_body("posterior")
with left:
    panels.estimate_card(POOLED_MODEL, fit.estimate(), units)
    st.caption(captions.pooled(fit))
    panels.estimate_card(NAIVE_MODEL, comparison.naive.estimate(), units)
    st.caption(NAIVE)
with right:
    drawing.chart(posteriors_chart(comparison), "posterior")


def methods() -> None:
    drawing.chart(methods_chart(comparison), "methods")
    st.markdown(plain(ordinary_sentence(fit)))
    st.caption(captions.methods(fit))


def gap() -> None:
    if not comparison.gap:
        st.info("The two models are the same here, so there is no gap.")
        return
    drawing.chart(gap_chart(comparison), "gap")
    st.caption(captions.gap(fit))


def weights() -> None:
    drawing.chart(design_weight_chart(comparison), "weights")
    st.caption(captions.weights(comparison))


def hedges() -> None:
    try:
        back = back_transform(fit)
    except (DataError, FitError) as error:
        reason = NotFitted.of(error).reason
        st.info(
            plain(f"This needs a fit both in SDs and in the outcome's own units, and one fails. {reason}")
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
