"""The layout and text of the four lessons."""

from collections.abc import Collection
from functools import partial

import streamlit as st

from metadid_core.studies.columns import GROUPS, TIME_LABELS
from metadid_core.studies.study import DESIGNS, OBSERVED_CELLS
from pages.data.looks import design_label
from pages.learn import lesson_widgets, progress
from pages.learn.lesson_charts import cells_chart, picture
from pages.learn.lessons.both_models import NOT_CONVERGED, UNITS
from pages.learn.lessons.cells import (
    EFFECT,
    IMBALANCE,
    PARTS,
    TREND,
    TRUTH,
    Cell,
    Cells,
    apparent_values,
    total,
)
from pages.learn.lessons.guided_lessons import (
    BOTH_SIDES,
    EACH,
    FALL_AN_HOUR,
    LOSERS_ONLY,
    TRUE_POINTS,
    WEAK,
    Hormone,
    Rescue,
    Weights,
)
from pages.shared import drawing

QUANTITIES = (EFFECT, TREND, IMBALANCE)


def hidden_cells(lesson: Cells) -> None:
    """Show the grid of four means, and what can be calculated from those in view."""
    st.subheader("Each study design reports some of these four means", anchor=False)
    left, right = lesson_widgets.halves()
    with left:
        st.markdown(
            f"In this made-up study, treatment adds **{TRUTH[EFFECT]}** (the effect), time alone adds "
            f"**{TRUTH[TREND]}** (the trend), and the treatment group begins **{TRUTH[IMBALANCE]}** higher (the "
            "imbalance). A reader sees only the means. **Click a cell to hide it.**"
        )
        _grid(lesson)
        lesson_widgets.notice(
            "Without the control group, the trend is mistaken for an effect of treatment. Without the means before "
            "treatment, the imbalance is. More participants would not help."
        )
    with right:
        chart, verdicts = st.columns(2, vertical_alignment="center")
        with chart:
            drawing.chart(cells_chart(lesson.seen), "cells")
        with verdicts, st.container(key="identified"):
            for quantity in QUANTITIES:
                st.markdown(f"**The {quantity}** {_verdict(quantity, lesson.seen)}")
        st.table(
            {"Design": [design_label(design) for design in DESIGNS]}
            | {
                quantity.capitalize(): [_brief(quantity, OBSERVED_CELLS[design]) for design in DESIGNS]
                for quantity in QUANTITIES
            },
            border="horizontal",
        )


def _grid(lesson: Cells) -> None:
    """Show a button for each of the four means, which hides or reveals it."""
    with st.container(key="cell_grid", gap="xsmall"):
        for group in GROUPS:
            with st.container(horizontal=True, gap="xsmall", wrap=False):
                for cell in (cell for cell in PARTS if cell[0] == group):
                    name, seen = "_".join(cell), cell in lesson.seen
                    mean = total(PARTS[cell]) if seen else "?"
                    st.button(
                        f"{group.capitalize()} {TIME_LABELS[cell[1]]} **{mean}**",
                        type="primary" if seen else "secondary",
                        width="stretch",
                        key=f"cell_{name}",
                        on_click=partial(progress.change, Cells, **{name: not seen}),
                    )


def _verdict(quantity: str, seen: Collection[Cell]) -> str:
    """Say whether a quantity can be calculated from the visible means, or what it is confounded with."""
    found = apparent_values(quantity, seen)
    if not found:
        return ":gray[:material/block: cannot be calculated.]"
    if not found[0].mixed_with:
        return f":green[:material/check_circle: can be calculated: **{found[0].value}**.]"
    mixtures = ", or ".join(
        f"like **{one.value}**, mixed with the {' and '.join(one.mixed_with)}".replace("-", "−")
        for one in found
    )
    return f":orange[:material/warning: looks {mixtures}.]"


def _brief(quantity: str, seen: Collection[Cell]) -> str:
    """Say in a few words whether a design identifies a quantity."""
    found = apparent_values(quantity, seen)
    if not found:
        return ":gray[unknown]"
    others = " and ".join(found[0].mixed_with)
    return f":orange[mixed with {others}]" if others else ":green[known]"


def trend(lesson: Hormone) -> None:
    """Show lesson 2, in which a time trend is mistaken for an effect."""
    _heading("A time trend can be mistaken for an effect", lesson)
    shown = picture(lesson)
    left, right = lesson_widgets.halves()
    with left:
        st.markdown(
            "Does losing a contest lower a hormone? In this simulation it **does nothing**: the level falls "
            f"by {FALL_AN_HOUR:.0%} an hour, in winners and losers alike. {LOSERS_ONLY} studies measure only "
            f"the losers, before and after. {BOTH_SIDES} also measure the winners, as controls."
        )
        lesson_widgets.slider(lesson, "hours", shown)
        drawing.moving_chart(shown, "hormone")
        lesson_widgets.notice(
            "The longer the wait, the larger the false effect that the naive model finds. The pooled model "
            "measures the fall in the winners, and subtracts it from every study."
        )
    with right:
        lesson_widgets.verdicts(shown)
        drawing.moving_chart(shown, "truth")


def weights(lesson: Weights) -> None:
    """Show lesson 3, on inverse-variance weights and standardised effects."""
    _heading("Usual weights and standardised effects can mislead", lesson)
    shown = picture(lesson)
    left, right = lesson_widgets.halves()
    with left:
        st.markdown(
            f"In this simulation, {EACH} studies of each design have equal group sizes and a true effect of "
            f"**{TRUE_POINTS:g} points**. Ordinary meta-analysis weights them by precision (inverse variance), and "
            "gives the effect in standard deviations (Hedges' g). To turn g into points, you must choose an SD."
        )
        lesson_widgets.slider(lesson, "rho", shown)
        lesson_widgets.notice(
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
    left, right = lesson_widgets.halves()
    with left:
        st.markdown(
            f"In this simulation, {WEAK.pp} uncontrolled and {WEAK.rct} post-only studies have a true "
            f"effect of **{UNITS.exact(WEAK.effect)}**. A trend of {UNITS.exact(WEAK.trend)} and an "
            f"imbalance of {UNITS.exact(WEAK.imbalance)} make it look far larger. Add studies that measure "
            "both groups before and after."
        )
        lesson_widgets.slider(lesson, "did", shown)
        lesson_widgets.notice(
            "With a few such studies, the pooled model can correct the others. Its interval is narrower than "
            "that of the added studies alone. The naive interval stays narrow but wrong."
        )
    with right:
        lesson_widgets.verdicts(shown)
        drawing.moving_chart(shown, "rescue")
        st.caption("A line that reaches the edge of the chart continues beyond it.")


def _heading(claim: str, lesson: Hormone | Weights | Rescue) -> None:
    """Show a lesson's title beside the New sample button."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(claim, anchor=False, width="stretch")
        lesson_widgets.new_sample(lesson)
