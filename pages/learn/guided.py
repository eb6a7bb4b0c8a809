"""Lessons 2 to 4: a few sentences, a slider and something to notice, beside the chart."""

import streamlit as st

from pages.learn import parts
from pages.learn.lessons.both_models import NOT_CONVERGED, UNITS
from pages.learn.lessons.hormone import BOTH_SIDES, FALL_AN_HOUR, LOSERS_ONLY, Hormone
from pages.learn.lessons.rescue import WEAK, Rescue
from pages.learn.lessons.weighting import EACH, TRUE_POINTS, Weights
from pages.learn.picture import picture
from pages.shared import drawing


def trend(lesson: Hormone) -> None:
    """Show lesson 2, in which a time trend is mistaken for an effect."""
    _heading("A time trend can be mistaken for an effect", lesson)
    shown = picture(lesson)
    left, right = parts.halves()
    with left:
        st.markdown(
            "Does losing a contest lower a hormone? In this simulation it **does nothing**: the level falls "
            f"by {FALL_AN_HOUR:.0%} an hour, in winners and losers alike. {LOSERS_ONLY} studies measure only "
            f"the losers, before and after. {BOTH_SIDES} also measure the winners, as controls."
        )
        parts.slider(lesson, "hours", shown)
        drawing.moving_chart(shown, "hormone")
        parts.notice(
            "The longer the wait, the larger the false effect that the naive model finds. The pooled model "
            "measures the fall in the winners, and subtracts it from every study."
        )
    with right:
        parts.verdicts(shown)
        drawing.moving_chart(shown, "truth")


def weights(lesson: Weights) -> None:
    """Show lesson 3, on inverse-variance weights and standardised effects."""
    _heading("Usual weights and standardised effects can mislead", lesson)
    shown = picture(lesson)
    left, right = parts.halves()
    with left:
        st.markdown(
            f"In this simulation, {EACH} studies of each design have equal group sizes and a true effect of "
            f"**{TRUE_POINTS:g} points**. Ordinary meta-analysis weights them by precision (inverse variance), and "
            "gives the effect in standard deviations (Hedges' g). To turn g into points, you must choose an SD."
        )
        parts.slider(lesson, "rho", shown)
        parts.notice(
            "An uncontrolled study looks more precise, so it gets about twice the weight of a controlled "
            "before-after study. Near a correlation of 0.9, the choice of SD can double the effect in points."
        )
    with right:
        if not shown.charts:
            st.info(NOT_CONVERGED)
        for key in shown.charts:
            drawing.moving_chart(shown, key)


def rescue(lesson: Rescue) -> None:
    """Show lesson 4, in which controlled before-after studies correct biased ones."""
    _heading("A few controlled before-after studies can correct the rest", lesson)
    shown = picture(lesson)
    left, right = parts.halves()
    with left:
        st.markdown(
            f"In this simulation, {WEAK.pp} uncontrolled and {WEAK.rct} post-only studies have a true "
            f"effect of **{UNITS.exact(WEAK.effect)}**. A trend of {UNITS.exact(WEAK.trend)} and an "
            f"imbalance of {UNITS.exact(WEAK.imbalance)} make it look far larger. Add studies that measure "
            "both groups before and after."
        )
        parts.slider(lesson, "did", shown)
        parts.notice(
            "With a few such studies, the pooled model can correct the others. Its interval is narrower than "
            "that of the added studies alone. The naive interval stays narrow but wrong."
        )
    with right:
        parts.verdicts(shown)
        drawing.moving_chart(shown, "rescue")
        st.caption("A line that reaches the edge of the chart continues beyond it.")


def _heading(claim: str, lesson: Hormone | Weights | Rescue) -> None:
    """Show a lesson's title beside the New sample button."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(claim, anchor=False, width="stretch")
        parts.new_sample(lesson)
