"""Results: the pooled effect, and the studies behind it."""

import streamlit as st

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.model.conversion import typical_yardstick, yardsticks
from metadid_core.wording.units import Units, chance
from pages.results import tabs, welcome
from pages.results.headline import (
    chance_of_benefit,
    extra_trend_sentence,
    in_real_units,
    pooled_meaning,
)
from pages.shared import controls, drawing, panels, state
from pages.shared.fitting import require_fit
from pages.shared.text import plain


def real_units(by_measure: dict[str, list[float]]) -> None:
    """Those of one instrument, at first the one that most rows use."""
    measure, *others = measures = sorted(by_measure, key=lambda name: -len(by_measure[name]))
    if others:
        measure = st.selectbox(
            "Instrument for real units",
            measures,
            format_func=lambda name: name or "Not named",
            **state.drafted(f"instrument:{state.desk().place}:{sorted(measures)}", measure),
        )
    known, what = by_measure[measure], units.yardstick.removeprefix("the ")
    typical = typical_yardstick(fit.model.studies, fit.settings, measure)
    yardstick = st.number_input(
        f"In real units, at {'an' if what == 'SD' else 'a'} {what} of",
        min_value=0.0,
        step=float(f"{(typical or min(known)) / 10:.1g}"),
        format="%g",
        placeholder="Type your own",
        help=f"It starts at the studies' median {what}." if typical else None,
        **state.drafted(
            f"baseline:{state.desk().place}:{what}:{units.unit}:{measure}",
            typical and float(f"{typical:.3g}"),
            gradual=True,
        ),
    )
    if yardstick is None:
        st.caption(f"The studies' values run from {min(known):.3g} to {max(known):.3g}, so none is typical.")
    else:
        text = Units("absolute", units.unit, units.level).full(in_real_units(effect, yardstick))
        st.markdown(plain(f"{measure}: {text}" if others and measure else text))


with st.container(key="greeting"):  # always there, so that closing it rebuilds nothing below
    welcome.show()
fit = require_fit()
units, effect, benefit = fit.units, fit.estimate(), chance_of_benefit(fit)
panels.headline(fit)
st.caption(plain(" ".join(filter(None, [pooled_meaning(fit), *fit.assumptions, extra_trend_sentence(fit)]))))

new, spread = fit.estimate("treatment_effect_new"), fit.heterogeneity
with st.container(horizontal=True, key="cards"):
    panels.estimate_card(
        "Pooled effect", effect, units, "The mean effect across studies, μθ: its posterior median."
    )
    panels.card(
        benefit.label,
        chance(benefit.probability),
        f"{chance(chance_of_benefit(fit, 'treatment_effect_new').probability)} in a new study",
        "The posterior probability that the pooled effect passes the smallest effect that matters.",
    )
    panels.card(
        "Effect in a new study",
        units.range(new),
        f"{units.level_name}, a prediction",
        "Where the true effect of one more such study would lie, given how much effects differ.",
    )
    panels.estimate_card(
        "Spread between studies", spread, units.for_spread(), "Heterogeneity: the SD of true effects, τ."
    )

left, right = panels.margin_and_body("posterior")
with left:
    controls.interval_level()
    controls.threshold(fit)
    if known := yardsticks(fit.model.studies, fit.settings):
        real_units(known)
with right:
    markers = [("Smallest that matters", benefit.boundary)] if benefit.boundary else []
    window = Window.around(fit.marginal(), include=[0])
    curves = [Curve("Pooled effect", fit.marginal())]
    title = f"{units.axis()}, with the {units.level_name} shaded"
    drawing.chart(density_chart(curves, units, window, title=title, markers=markers, height=210), "posterior")

tabs.show(fit)
