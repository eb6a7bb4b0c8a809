"""Results: the pooled effect first, then how certain it is, then the studies behind it, in tabs."""

from functools import partial
from itertools import chain
from typing import Any

import streamlit as st

from metadid_core.charts import interval_chart, style
from metadid_core.engines import NEW_STUDY, FitError
from metadid_core.model import Value, extrapolation, find_problems, label, scale_conversion
from metadid_core.results import (
    Fit,
    Subgroups,
    absolute_effects,
    moderators,
    subgroup_effects,
    subgroups,
)
from metadid_core.results.sensitivity.overview import naive_refit
from metadid_core.results.sensitivity.refits import NotFitted
from metadid_core.studies import DataError
from metadid_core.wording import Units, caveats, chance, departures, joined, uninformative_sentences
from pages.data import sources
from pages.data.fitting import require_fit
from pages.learn import lesson_tabs
from pages.learn.lessons.guided_lessons import TwoByTwo
from pages.results import charts, selection
from pages.results.charts import bubble_chart, difference_chart, subgroup_chart, trend_caption, trend_chart
from pages.results.forest import tab as forest
from pages.shared import controls, drawing, fit_sentences, glossary, panels, state
from pages.shared.examples import DEFAULT_EXAMPLE
from pages.shared.fit_sentences import parameter_table
from pages.shared.slider.live_view import LiveView, Scene, headline
from pages.shared.text import plain

_CLOSED = "welcome closed"
WITH_REGRESSION, WITHOUT_REGRESSION = "Allowing for regression to the mean", "With no regression to the mean"


def show_tabs(fit: Fit) -> None:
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
            panels.card(
                *panels.estimate_texts("Predicted effect", moderators.predict(fit, values), fit.units)
            )
    with right:
        for sentence in moderators.coefficient_sentences(fit):
            st.markdown(plain(sentence))
        if not covariates:
            st.info("A covariate, such as dose, may explain why effects differ. None is in use.")
        for i, covariate in enumerate(covariates):
            st.markdown(f"#### {plain(covariate.heading)}")
            if covariate.values:
                drawing.chart(bubble_chart(fit, covariate), f"bubble_{i}")
                st.caption(charts.bubble_caption(fit))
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


def show_welcome() -> None:
    """Show the welcome panel, unless the visitor has closed it, has saved reviews or has opened other data."""
    # Asked once, or the first move of a control would pull the page from under the hand.
    newcomer = state.setdefault("newcomer", lambda: not state.workspace().listed)
    if not newcomer or state.drafts().get(_CLOSED) or state.analysis().data != DEFAULT_EXAMPLE.analysis.data:
        return
    with st.container(key="welcome", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.header("Welcome to metadid", anchor=False, width="stretch")
            close = partial(state.drafts().__setitem__, _CLOSED, True)
            st.button("Close", icon=":material/close:", type="tertiary", on_click=close)
        st.markdown(
            "Combine studies with and without control groups, without mistaking natural change for an effect of "
            f"treatment. Below is {'a simulated' if DEFAULT_EXAMPLE.simulated else 'an'} example to try."
        )
        with st.container(horizontal=True, gap="xsmall", key="ways_on"):
            if st.button("Use my own studies", icon=":material/upload_file:", type="primary"):
                sources.go_to(sources.UPLOAD)
            if st.button("Open an example", icon=":material/library_books:"):
                sources.go_to(sources.CHOOSE_EXAMPLE)
            if st.button("Take the lessons", icon=":material/school:"):
                lesson_tabs.choose_lesson(TwoByTwo)
                st.switch_page("pages/learn/screen.py")


def show_answer(fit: Fit) -> None:
    """Plot the pooled effect beside the naive one, define both, and say why they differ."""
    estimates, trial = {"Pooled effect": fit.estimate()}, naive_refit(fit)
    if other := fit.second_result:
        estimates[WITH_REGRESSION if other.settings.regression_to_mean else WITHOUT_REGRESSION] = (
            other.estimate()
        )
    pooled = f"The {glossary.link('pooled effect')} is the average effect of treatment"
    if trial and trial.effect:
        estimates["Naive effect"] = trial.effect
        corrected = [
            glossary.link(c) if c in glossary.TERMS else c for c in departures.corrections(fit.model)
        ]
        text = (
            f"{pooled}, corrected for {joined(corrected)}; the {glossary.link('naive effect')} takes every study "
            f"at face value, as ordinary meta-analysis does. {fit_sentences.why_naive_differs(fit, trial.effect)}"
        )
    else:
        estimates["Effect in a new study"] = fit.estimate(NEW_STUDY)
        text = (
            f"{pooled} across the studies. The {glossary.link('prediction interval')} shows where the "
            "true effect of a new, similar study would probably lie."
        )
    if fit.units.display.log_axis:
        text += f" The {glossary.link(fit.units.name)} is 1 if treatment has no effect."
    colours = {"Pooled effect": style.POOLED_COLOUR, "Naive effect": style.NAIVE_COLOUR}
    drawing.chart(interval_chart(estimates, fit.units, colours), "answer")
    st.container(key="explanation").markdown(text)


def offer_ratio_of_means(fit: Fit) -> None:
    """Offer the ratio of means if a percentage's interval passes −100%, and these studies can be pooled so."""
    if caveats.IMPOSSIBLE_FALL not in fit.warnings:
        return
    if not find_problems((other := state.work().with_measure("ratio_of_means")).analysis):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                "An interval includes a fall of more than 100%, which is impossible. "
                f"A {glossary.link('ratio of means')} avoids this.",
                width="content",
            )
            switch = partial(state.change, other, "changing to the ratio of means")
            st.button("Use the ratio of means", on_click=switch)


def show_absolute_effect(fit: Fit) -> None:
    """Show the absolute effect and the number needed to treat, at a risk or rate that the user can change."""
    found, name = fit.absolute_effect, absolute_effects.control_setting(fit.settings)
    exposure, per = absolute_effects.exposure_name(fit.analysis), absolute_effects.PER
    typical, source = absolute_effects.typical_control(fit.analysis)

    def write(count: float | None) -> None:
        """Set the assumed control risk or rate from a number of events per `per` units."""
        state.update(**{name: count and count / per})

    st.markdown("#### How many events does that come to?", anchors=False)
    left, right = panels.margin_and_body("absolute")
    left.number_input(
        plain(f"{label(name)}, per 1,000 {exposure or 'people'}"),
        min_value=1e-12,  # a rate for each kilometre travelled can be minute
        max_value=None if exposure else per - 1e-3,
        step=float(f"{per * (typical or 0.1) / 10:.1g}"),
        format="%g",
        placeholder="Type your own",
        help="Type the value for the people or places that you care about."
        + (f" It starts at {source}, {per * typical:g}. Clear it to go back to that." if typical else ""),
        value=None,
        **state.bind(f"setting:{name}", float(f"{per * found.control:.12g}") if found else None, write),
    )
    if not found:
        right.info(
            "The studies do not show how common the event is without treatment, so type your own value."
        )
        return
    (change, changes), (needed, span), level = found.change_text(), found.needed_text(), fit.units.level_name
    with right:
        with st.container(horizontal=True):
            title = f"Events per 1,000 {exposure or 'people'}"
            panels.card(title, change, f"{level} {changes}", glossary.define("absolute effect"))
            span = "allows fewer events or more" if found.includes_no_effect else span
            panels.card(
                found.needed_name, needed, f"{level} {span}", glossary.define("number needed to treat")
            )
        st.markdown(plain(" ".join(fit.absolute_sentences)))


def show_notes(fit: Fit) -> None:
    """List the assumptions and notes in a closed panel, without the warnings that the headline already has."""
    meaning, extra_trend = fit_sentences.pooled_meaning(fit), fit_sentences.extra_trend_sentence(fit)
    notes = [meaning, *fit.assumptions, extra_trend, *fit.notes]
    warnings = {*fit.caveats, *fit.doubts, *uninformative_sentences(fit.analysis)}
    if shown := [note for note in dict.fromkeys(notes) if note and note not in warnings]:
        with st.expander(f"Assumptions and notes ({len(shown)})", key="notes"):
            st.markdown("\n".join(f"- {plain(note)}" for note in shown))


def certainty_cards(fit: Fit) -> dict[tuple[str, str, str], str]:
    """Return the title, value and detail of each card about certainty, with its explanation."""
    units, benefit = fit.units, fit_sentences.probability_of_benefit(fit)
    elsewhere = chance(fit_sentences.probability_of_benefit(fit, NEW_STUDY).probability)
    new, level = fit.estimate(NEW_STUDY), units.level_name.replace("interval", "prediction interval")
    pooled = panels.estimate_texts("Pooled effect", fit.estimate(), units)
    spread = panels.estimate_texts(units.heterogeneity, fit.heterogeneity, units.for_spread())
    return {
        pooled: glossary.define("pooled effect", "credible interval"),
        (benefit.label, chance(benefit.probability), f"{elsewhere} in a new, similar setting"): (
            "The probability that the true average effect goes this way, by more than the smallest effect that "
            "matters. The second number is the same probability for the true effect in one new, similar study."
        ),
        ("Effect in a new study", fit.common_units.range(new), level): glossary.define("prediction interval"),
        spread: glossary.define("heterogeneity"),
    }


def certainty_picture(fit: Fit) -> LiveView:
    """Return the texts and the curve that update while the smallest effect that matters is dragged."""
    title = f"{fit.units.axis()}, with the {fit.units.level_name} shaded"
    chart = charts.posterior_chart(fit, "Smallest that matters", title=title, height=210)
    return LiveView(
        {"headline": headline(fit), "cards": [*chain(*certainty_cards(fit))]}, {"posterior": chart}
    )


def show_certainty(fit: Fit) -> None:
    """Show the probability of benefit, the prediction interval, heterogeneity and the posterior curve."""
    scene = Scene.of_threshold(fit, certainty_picture)
    st.markdown("#### How certain is the effect?", anchors=False)
    with st.container(horizontal=True, key="cards"):
        for texts, explanation in certainty_cards(fit).items():
            panels.card(*texts, explanation)
    left, right = panels.margin_and_body("posterior")
    with left:
        controls.interval_level()
        controls.threshold(fit, scene)
        if known := scale_conversion.yardsticks(fit.model.studies, fit.settings):
            show_real_units(fit, known)
    with right:
        drawing.moving_chart(scene.picture, "posterior")
        st.caption("The higher the curve, the more probable that value of the pooled effect.")


def show_real_units(fit: Fit, by_measure: dict[str, list[float]]) -> None:
    """Convert the pooled effect to one instrument's units, at a baseline or SD that the user can change.

    `by_measure` holds the studies' baselines or SDs by instrument. The most used instrument is chosen at first.
    """
    units, place = fit.units, state.workspace().place
    measure, *others = measures = sorted(by_measure, key=lambda name: -len(by_measure[name]))
    if others:
        kept = state.drafted(f"instrument:{place}:{sorted(measures)}", measure)
        title = "Instrument for real units"
        measure = st.selectbox(title, measures, format_func=lambda name: name or "Not named", **kept)
    known, what = by_measure[measure], units.yardstick.removeprefix("the ")
    typical = scale_conversion.typical_yardstick(fit.model.studies, fit.settings, measure)
    key = f"baseline:{place}:{what}:{units.unit}:{measure}"
    yardstick = st.number_input(
        f"In real units, at {'an' if what == 'SD' else 'a'} {what} of",
        min_value=0.0,
        step=float(f"{(typical or min(known)) / 10:.1g}"),
        format="%g",
        placeholder="Type your own",
        help=f"Converts the pooled effect to the outcome's own units, for people with this {what}."
        + f" It starts at the studies' median {what}." * bool(typical),
        **state.drafted(key, typical and float(f"{typical:.3g}"), gradual=True),
    )
    if yardstick is None:
        st.caption(f"The studies' {what}s run from {min(known):.3g} to {max(known):.3g}, so type your own.")
    else:
        effect = fit_sentences.in_real_units(fit.estimate(), yardstick)
        text = Units("absolute", units.unit, units.level).full(effect)
        st.markdown(plain(f"{measure}: {text}" if others and measure else text))


with st.container(key="greeting"):  # always there, so that closing the welcome rebuilds nothing below
    show_welcome()
    panels.results_views()
panels.open_tab("findings", "Summary")  # where the link to all outcomes leads from here
fit = require_fit()
panels.headline(fit)
if fit.second_result:
    selection.ask(fit, fit.second_result)
show_answer(fit)
with st.container():
    offer_ratio_of_means(fit)
    for sentence in uninformative_sentences(fit.analysis):
        st.info(plain(sentence))
    if fit.units.display.of_events and not fit.mixed_directions:
        show_absolute_effect(fit)
    show_notes(fit)
show_certainty(fit)
show_tabs(fit)
