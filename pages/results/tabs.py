"""The lower half of the Results screen. Only the open tab is computed."""

import math
from dataclasses import replace

import streamlit as st

from metadid_core.engines.memo import memo
from metadid_core.model.regression import Value
from metadid_core.results.fit import Fit
from metadid_core.wording.notes import NO_NOTES
from metadid_core.wording.units import parameter_label
from pages.results import moderators
from pages.results.bubble import bubble_chart
from pages.results.control_changes import control_changes
from pages.results.forest import forest_chart, forest_domain
from pages.results.parameters import parameter_table
from pages.results.subgroups import Subgroups, subgroups
from pages.results.trend import trend_chart
from pages.shared import controls, drawing, panels
from pages.shared.study_results import study_results
from pages.shared.text import plain

FOREST_PAGE = 60


def show(fit: Fit) -> None:
    panels.lazy_tabs(
        "results",
        {
            "Forest plot": lambda: _forest(fit),
            "Time trend": lambda: _trend(fit),
            "Covariates": lambda: _covariates(fit),
            "All estimates": lambda: st.dataframe(parameter_table(fit), hide_index=True, height="content"),
            "Notes": lambda: _notes(fit),
        },
    )


def _forest(fit: Fit) -> None:
    count = math.ceil(len(fit.model.studies) / FOREST_PAGE)
    page = st.pagination(count, key=f"forest_page:{count}") if count > 1 else 1
    # The threshold's slider is on this screen, and does not change the plot.
    drawing.chart(
        _forest_page(replace(fit, analysis=fit.analysis.with_settings(threshold=0)), page), "forest"
    )
    st.caption(
        "The small 2 × 2 shows what a design observes: control above treatment, before left of after. "
        "A corrected estimate is the study's own effect without trend and imbalance, drawn towards the others "
        "as far as its precision allows. Its weight is how far the pooled effect moves with it."
    )


@memo(32)
def _forest_page(fit: Fit, page: int) -> drawing.Spec:
    results = study_results(fit)
    shown = results[(page - 1) * FOREST_PAGE : page * FOREST_PAGE]
    return drawing.spec(forest_chart(fit, shown, forest_domain(fit, results)))


def _trend(fit: Fit) -> None:
    if not (changes := control_changes(fit)):
        st.info("No included study measures change in a control arm. A controlled before-after study would.")
        return
    for name in fit.parameters:
        if name.startswith("time_trend_mean"):
            st.markdown(f"**{plain(parameter_label(name))}:** {plain(fit.units.full(fit.estimate(name)))}")
    drawing.chart(trend_chart(fit, changes), "trend")
    st.caption(
        f"Each point is a control arm's change without treatment, and the band is the mean trend; "
        f"all with {fit.units.level_name}s."
    )


def _covariates(fit: Fit) -> None:
    left, right = panels.margin_and_body("covariates")
    covariates = moderators.covariates(fit)
    with left:
        controls.setting("covariates", explain=bool(not covariates))
        controls.setting("multiplicative_covariates", explain=False)
        if covariates:
            st.markdown("**Predict the mean effect at**")
            predicted = moderators.predict(
                fit, {covariate.column: _ask(covariate) for covariate in covariates}
            )
            panels.estimate_card("Predicted effect", predicted, fit.units)
    with right:
        for sentence in moderators.coefficient_sentences(fit):
            st.markdown(plain(sentence))
        if not covariates:
            st.info(
                "Choose a column of your table, such as dose or setting, to see whether it explains why effects differ."
            )
        for i, covariate in enumerate(covariates):
            st.markdown(f"#### Effect by {plain(covariate.column)}")
            if covariate.values:
                drawing.chart(bubble_chart(fit, covariate, study_results(fit)), f"bubble_{i}")
                st.caption(
                    f"Studies without trend and imbalance, sized by weight. The band is the {fit.units.level_name} "
                    "of the mean effect, with any other covariate at its average."
                )
            elif found := subgroups(fit, covariate.column):
                _show_subgroups(found, str(i))


def _show_subgroups(found: Subgroups, key: str) -> None:
    st.markdown(plain(" ".join(found.difference_sentences())))
    drawing.chart(found.effect_chart(), f"subgroups_{key}")
    if found.differences:
        drawing.chart(found.difference_chart(), f"differences_{key}")
    st.markdown(plain(" ".join(found.model_sentences())))


def _ask(covariate: moderators.Covariate) -> Value:
    title, key = plain(covariate.column), f"predict:{hash(covariate)}"
    if covariate.levels:
        return st.selectbox(title, covariate.levels, key=key, persist_state="session")
    middle = sorted(covariate.values)[len(covariate.values) // 2]
    low, high = min(covariate.values), max(covariate.values)
    step = float(f"{(high - low) / 20:.1g}")
    value = st.number_input(title, value=middle, step=step, format="%g", key=key, persist_state="session")
    if not low <= value <= high:
        st.caption(f"No study is outside {low:g} to {high:g}, so this is an extrapolation.")
    return value


def _notes(fit: Fit) -> None:
    notes = [f"- {plain(note)}" for note in fit.notes]
    st.markdown("\n".join(notes) or NO_NOTES)
