"""Lesson 1, in which the user hides some of a study's four means."""

from collections.abc import Collection
from functools import partial

import streamlit as st

from metadid_core.studies.columns import GROUPS, TIME_LABELS
from metadid_core.studies.study import DESIGNS, OBSERVED_CELLS
from pages.data.looks import design_label
from pages.learn import parts, progress
from pages.learn.charts import cells_chart
from pages.learn.lessons.cells import EFFECT, IMBALANCE, PARTS, TREND, TRUTH, Cell, Cells, readings, total
from pages.shared import drawing

QUANTITIES = (EFFECT, TREND, IMBALANCE)


def show(lesson: Cells) -> None:
    """Show the grid of four means, and what can be calculated from those in view."""
    st.subheader("Each study design reports some of these four means", anchor=False)
    left, right = parts.halves()
    with left:
        st.markdown(
            f"In this made-up study, treatment adds **{TRUTH[EFFECT]}** (the effect), time alone adds "
            f"**{TRUTH[TREND]}** (the trend), and the treatment group begins **{TRUTH[IMBALANCE]}** higher (the "
            "imbalance). A reader sees only the means. **Click a cell to hide it.**"
        )
        _grid(lesson)
        parts.notice(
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
    found = readings(quantity, seen)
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
    found = readings(quantity, seen)
    if not found:
        return ":gray[unknown]"
    others = " and ".join(found[0].mixed_with)
    return f":orange[mixed with {others}]" if others else ":green[known]"
