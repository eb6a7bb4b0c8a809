"""Lesson 1: hide cells of the 2 × 2."""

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
    st.subheader("Every design is a 2 × 2 with some cells hidden", anchor=False)
    left, right = parts.halves()
    with left:
        st.markdown(
            f"In this made-up study, treatment adds **{TRUTH[EFFECT]}** (the effect), everyone drifts up by "
            f"**{TRUTH[TREND]}** (the trend), and the treated start **{TRUTH[IMBALANCE]}** ahead (the "
            "imbalance). A reader sees only the means. **Click a cell to hide it.**"
        )
        _grid(lesson)
        parts.notice(
            "Hide the control row, and the trend passes for treatment. Hide the before column, and the "
            "imbalance does. No number of participants can mend either."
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
    found = readings(quantity, seen)
    if not found:
        return ":gray[:material/block: cannot be seen at all.]"
    if not found[0].mixed_with:
        return f":green[:material/check_circle: is identified: **{found[0].value}**.]"
    mixtures = ", or ".join(
        f"like **{one.value}**, mixed with the {' and '.join(one.mixed_with)}".replace("-", "−")
        for one in found
    )
    return f":orange[:material/warning: looks {mixtures}.]"


def _brief(quantity: str, seen: Collection[Cell]) -> str:
    found = readings(quantity, seen)
    if not found:
        return ":gray[not seen]"
    others = " and ".join(found[0].mixed_with)
    return f":orange[mixed with {others}]" if others else ":green[identified]"
