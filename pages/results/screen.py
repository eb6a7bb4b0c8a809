"""Results: the pooled effect first, then how certain it is, then the studies behind it."""

import streamlit as st

from metadid_core.charts.density import Curve, Window, density_chart, interval_chart
from metadid_core.charts.style import NAIVE_COLOUR, POOLED_COLOUR
from metadid_core.engines.posterior import NEW_STUDY
from metadid_core.model.scale_conversion import typical_yardstick, yardsticks
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import naive_refit
from metadid_core.wording.departures import corrections
from metadid_core.wording.units import Units, chance, joined
from pages.data.fitting import require_fit
from pages.results import tabs, welcome
from pages.shared import controls, drawing, fit_sentences, glossary, panels, state
from pages.shared.text import plain


def show_answer(fit: Fit) -> None:
    """Plot the pooled effect beside the naive one, define both, and say why they differ."""
    estimates, trial = {"Pooled effect": fit.estimate()}, naive_refit(fit)
    pooled = f"The {glossary.link('pooled effect')} is the average effect of treatment"
    if trial and trial.effect:
        estimates["Naive effect"] = trial.effect
        corrected = [
            glossary.link(name) if name in glossary.TERMS else name for name in corrections(fit.model)
        ]
        text = (
            f"{pooled}, corrected for {joined(corrected)}; the {glossary.link('naive effect')} takes every study "
            f"at face value, as ordinary meta-analysis does. {fit_sentences.why_naive_differs(fit, trial.effect)}"
        )
    else:
        estimates["Effect in a new study"] = fit.estimate(NEW_STUDY)
        text = (
            f"{pooled} across the studies. The {glossary.link('prediction interval')} below it shows where the "
            "true effect of a new, similar study would probably lie."
        )
    colours = {"Pooled effect": POOLED_COLOUR, "Naive effect": NAIVE_COLOUR}
    drawing.chart(interval_chart(estimates, fit.units, colours), "answer")
    st.container(key="explanation").markdown(text)


def show_notes(fit: Fit) -> None:
    """List the assumptions and notes in a closed panel, without the warnings that the headline already has."""
    notes = [
        fit_sentences.pooled_meaning(fit),
        *fit.assumptions,
        fit_sentences.extra_trend_sentence(fit),
        *fit.notes,
    ]
    warnings = {*fit.caveats, *fit.doubts}
    if shown := [note for note in dict.fromkeys(notes) if note and note not in warnings]:
        with st.expander(f"Assumptions and notes ({len(shown)})", key="notes"):
            st.markdown("\n".join(f"- {plain(note)}" for note in shown))


def show_certainty(fit: Fit) -> None:
    """Show the probability of benefit, the prediction interval, heterogeneity and the posterior curve."""
    units, benefit = fit.units, fit_sentences.probability_of_benefit(fit)
    st.markdown("#### How certain is the effect?", anchors=False)
    with st.container(horizontal=True, key="cards"):
        panels.estimate_card(
            "Pooled effect", fit.estimate(), units, glossary.define("pooled effect", "credible interval")
        )
        panels.card(
            benefit.label,
            chance(benefit.probability),
            f"{chance(fit_sentences.probability_of_benefit(fit, NEW_STUDY).probability)} in a new study",
            "The probability that the true average effect goes this way, by more than the smallest effect that "
            "matters. The second number is the same probability for one new, similar study.",
        )
        panels.card(
            "Effect in a new study",
            units.range(fit.estimate(NEW_STUDY)),
            units.level_name.replace("interval", "prediction interval"),
            glossary.define("prediction interval"),
        )
        panels.estimate_card(
            "Heterogeneity (SD)", fit.heterogeneity, units.for_spread(), glossary.define("heterogeneity")
        )
    left, right = panels.margin_and_body("posterior")
    with left:
        controls.interval_level()
        controls.threshold(fit)
        if known := yardsticks(fit.model.studies, fit.settings):
            show_real_units(fit, known)
    with right:
        markers = [("Smallest that matters", benefit.boundary)] if benefit.boundary else []
        window = Window.around(fit.marginal(), include=[0])
        curves = [Curve("Pooled effect", fit.marginal())]
        title = f"{units.axis()}, with the {units.level_name} shaded"
        chart = density_chart(curves, units, window, title=title, markers=markers, height=210)
        drawing.chart(chart, "posterior")
        st.caption("The higher the curve, the more probable that value of the pooled effect.")


def show_real_units(fit: Fit, by_measure: dict[str, list[float]]) -> None:
    """Convert the pooled effect to one instrument's units, at a baseline or SD that the user can change.

    `by_measure` holds the studies' baselines or SDs by instrument. The most used instrument is chosen at first.
    """
    units, place = fit.units, state.workspace().place
    measure, *others = measures = sorted(by_measure, key=lambda name: -len(by_measure[name]))
    if others:
        measure = st.selectbox(
            "Instrument for real units",
            measures,
            format_func=lambda name: name or "Not named",
            **state.drafted(f"instrument:{place}:{sorted(measures)}", measure),
        )
    known, what = by_measure[measure], units.yardstick.removeprefix("the ")
    typical = typical_yardstick(fit.model.studies, fit.settings, measure)
    yardstick = st.number_input(
        f"In real units, at {'an' if what == 'SD' else 'a'} {what} of",
        min_value=0.0,
        step=float(f"{(typical or min(known)) / 10:.1g}"),
        format="%g",
        placeholder="Type your own",
        help=f"Converts the pooled effect to the outcome's own units, for people with this {what}."
        + f" It starts at the studies' median {what}." * bool(typical),
        **state.drafted(
            f"baseline:{place}:{what}:{units.unit}:{measure}",
            typical and float(f"{typical:.3g}"),
            gradual=True,
        ),
    )
    if yardstick is None:
        st.caption(f"The studies' values run from {min(known):.3g} to {max(known):.3g}, so none is typical.")
    else:
        text = Units("absolute", units.unit, units.level).full(
            fit_sentences.in_real_units(fit.estimate(), yardstick)
        )
        st.markdown(plain(f"{measure}: {text}" if others and measure else text))


with st.container(key="greeting"):  # always there, so that closing the welcome rebuilds nothing below
    welcome.show()
    panels.results_views()
panels.open_tab("findings", "Summary")  # where the link to all outcomes leads from here
fit = require_fit()
panels.headline(fit)
show_answer(fit)
with st.container():
    show_notes(fit)
show_certainty(fit)
tabs.show(fit)
