"""Lessons 2 to 4: a few sentences, a slider and something to notice, beside the chart."""

import streamlit as st

from pages.learn import parts
from pages.learn.lessons import Hormone, Rescue, Weights
from pages.learn.lessons.both_models import NOT_CONVERGED, UNITS
from pages.learn.lessons.hormone import BOTH_SIDES, FALL_AN_HOUR, LOSERS_ONLY
from pages.learn.lessons.rescue import WEAK
from pages.learn.lessons.weighting import EACH, TRUE_POINTS
from pages.learn.picture import picture
from pages.shared import drawing


def trend(lesson: Hormone) -> None:
    _heading("A time trend passes for treatment", lesson)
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
            "The longer the wait, the more the naive model blames on defeat. The pooled model learns the "
            "fall from the winners, takes it out of every study, and stays put."
        )
    with right:
        parts.verdicts(shown)
        drawing.moving_chart(shown, "truth")


def weights(lesson: Weights) -> None:
    _heading("Precision favours the weaker designs, and one g gives several answers", lesson)
    shown = picture(lesson)
    left, right = parts.halves()
    with left:
        st.markdown(
            f"In this simulation, {EACH} studies of each design have arms of one size and a true effect of "
            f"**{TRUE_POINTS:g} points**. Ordinary meta-analysis weights them by inverse variance, and pools "
            "them as Hedges' g, in SDs. To get points back, you must pick an SD."
        )
        parts.slider(lesson, "rho", shown)
        parts.notice(
            "An uncontrolled study gets about twice the weight of a controlled one, which subtracts "
            "two noisy changes. And near a correlation of 0.9, one g gives answers more than twofold apart."
        )
    with right:
        if not shown.charts:
            st.info(NOT_CONVERGED)
        for key in shown.charts:
            drawing.moving_chart(shown, key)


def rescue(lesson: Rescue) -> None:
    _heading("A few controlled before-after studies rescue the rest", lesson)
    shown = picture(lesson)
    left, right = parts.halves()
    with left:
        st.markdown(
            f"In this simulation, {WEAK.pp} uncontrolled and {WEAK.rct} post-only studies have a true "
            f"effect of **{UNITS.exact(WEAK.effect)}**. A trend of {UNITS.exact(WEAK.trend)} and an "
            f"imbalance of {UNITS.exact(WEAK.imbalance)} make it look far larger. Add studies that measure "
            "all four cells."
        )
        parts.slider(lesson, "did", shown)
        parts.notice(
            "The first few take the bias out of the pooled model, and its interval is narrower than theirs "
            "alone, because the weaker studies now count too. The naive model stays confident and wrong."
        )
    with right:
        parts.verdicts(shown)
        drawing.moving_chart(shown, "rescue")
        st.caption("A line that reaches the edge of the chart goes on beyond it.")


def _heading(claim: str, lesson: Hormone | Weights | Rescue) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(claim, anchor=False, width="stretch")
        parts.new_sample(lesson)
