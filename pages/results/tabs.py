"""The tabs at the foot of the Results screen. Only the open tab is computed."""

from functools import partial
from typing import Any

import streamlit as st

from metadid_core.engines import FitError
from metadid_core.model import Value, extrapolation
from metadid_core.results import Fit, Subgroups, moderators, predictive, subgroup_effects, subgroups
from metadid_core.results.sensitivity.refits import NotFitted
from metadid_core.studies import DataError
from metadid_core.wording import caveats
from pages.results.charts import bubble_chart, difference_chart, subgroup_chart, trend_caption, trend_chart
from pages.results.forest import tab as forest
from pages.shared import controls, drawing, panels, state
from pages.shared.fit_sentences import parameter_table
from pages.shared.text import plain


def show(fit: Fit) -> None:
    """Show the tabs for the forest plot, subgroups, time trend, covariates and all estimates."""
    tabs = {"Forest plot": forest.show, "Subgroups": _subgroups, "Time trend": _trend}
    tabs |= {"Covariates": _covariates, "All estimates": _estimates}
    panels.lazy_tabs("results", {title: partial(tab, fit) for title, tab in tabs.items()})


def _estimates(fit: Fit) -> None:
    """Show the table of every parameter."""
    st.dataframe(parameter_table(fit), hide_index=True, height="content")


def _subgroups(fit: Fit) -> None:
    """Show the Subgroups tab: the choice of column, and each subgroup's effect."""
    fit, choices = forest.without_threshold(fit), state.work().forest
    left, right = panels.margin_and_body("subgroups")
    with left:
        forest.choose_groups(fit)
        st.caption("The forest plot and the report use the same groups. The pooled effect does not change.")
    with right:
        column = subgroups.grouping_column(fit, choices)
        try:
            found = subgroup_effects(fit, column, choices.cut) if column else None
        except (DataError, FitError) as error:
            st.warning(plain(f"These subgroups cannot be fitted. {NotFitted.of(error).reason}"))
            return
        if found:
            _show_subgroups(found, "chosen")
        elif column:
            st.info("Each of these categories has only one study, which is too few for a subgroup's effect.")
        else:
            st.info(
                "Choose a column of your table, such as setting or risk of bias, to compare its categories."
            )


def _trend(fit: Fit) -> None:
    """Show the Time trend tab: the control groups' changes and the mean trend."""
    if not (changes := moderators.control_changes(fit)):
        st.info(
            "The time trend is the change without treatment. No study here measures it in a control group."
        )
        return
    left, right = panels.margin_and_body("trend")
    with left:
        controls.setting("trend_covariates", explain=not fit.settings.trend_columns)
        if extrapolation.FOLLOW_UP in (columns := extrapolation.trend_columns(fit.model)):
            controls.setting("follow_up_slopes", explain=False)
        column = next(iter(columns), None)
        if len(columns) > 1:
            column = st.selectbox("Plot against", columns, format_func=caveats.column_title)
    with right:
        st.markdown(
            "  \n".join(f"**{plain(name)}:** {plain(size)}" for name, size in moderators.trend_sentences(fit))
        )
        drawing.chart(trend_chart(fit, changes, column), "trend")
        st.caption(plain(trend_caption(fit, changes, column)))


def _covariates(fit: Fit) -> None:
    """Show the Covariates tab: the meta-regression, and a prediction at chosen values."""
    left, right = panels.margin_and_body("covariates")
    covariates = moderators.covariates(fit)
    with left:
        controls.setting("covariates", explain=not covariates)
        controls.setting("multiplicative_covariates", explain=False)
        if covariates:
            st.markdown("**Predict the mean effect at**")
            values = {covariate.column: _ask(covariate) for covariate in covariates}
            panels.estimate_card("Predicted effect", moderators.predict(fit, values), fit.units)
    with right:
        for sentence in moderators.coefficient_sentences(fit):
            st.markdown(plain(sentence))
        if not covariates:
            st.info(
                "Choose a column of your table, such as dose or setting, to see whether it explains why effects differ."
            )
        for i, covariate in enumerate(covariates):
            st.markdown(f"#### {plain(covariate.heading)}")
            if covariate.values:
                drawing.chart(bubble_chart(fit, covariate), f"bubble_{i}")
                st.caption(
                    f"{predictive.counted(fit).capitalize()} corrected for time trend and baseline imbalance, "
                    f"and sized by weight. The band is the {fit.units.level_name} of the mean effect, "
                    "with any other covariate at its average."
                )
            elif found := subgroup_effects(fit, covariate.column):
                _show_subgroups(found, str(i))


def _show_subgroups(found: Subgroups, key: str) -> None:
    """Show the subgroups' effects and differences, as sentences and charts."""
    st.markdown(plain(" ".join(found.difference_sentences())))
    drawing.chart(subgroup_chart(found), f"subgroups_{key}")
    if found.differences:
        drawing.chart(difference_chart(found), f"differences_{key}")
    st.markdown(plain(" ".join([found.model_sentence(), *found.borrowing_sentences()])))


def _ask(covariate: moderators.Covariate) -> Value:
    """Ask for the value of a covariate at which to predict the effect, and return it."""
    title = plain(covariate.column)
    kept: dict[str, Any] = {"key": f"predict:{hash(covariate)}", "persist_state": "session"}
    if covariate.levels:
        return st.selectbox(title, covariate.levels, **kept)
    middle = sorted(covariate.values)[len(covariate.values) // 2]
    low, high = min(covariate.values), max(covariate.values)
    step = float(f"{(high - low) / 20:.1g}")
    least = min(low, 0.1) if covariate.column == caveats.WEEKS else None  # it has a logarithm
    value = st.number_input(title, least, value=middle, step=step, format="%g", **kept)
    if not low <= value <= high:
        st.caption(f"No study is outside {low:g} to {high:g}, so this is an extrapolation.")
    return value
