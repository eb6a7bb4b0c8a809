"""The forest plot on the Results screen, with its options."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.engines import memo
from metadid_core.model import label, regression
from metadid_core.results import Fit, risk_of_bias, subgroups
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.review import DESIGN, AxisRange, ForestChoices, Order, Shown
from metadid_core.studies import check
from metadid_core.wording import joined
from pages.results.forest.chart import SCREEN_ROWS, ForestPage, forest_pages
from pages.results.forest.content import default_sides
from pages.shared import controls, drawing, state
from pages.shared.persistence import autosave
from pages.shared.text import plain

SHOWN: dict[Shown, str] = {
    "n": "Participants",
    "means": "Means and SDs",
    "face_value": "At face value",
    "corrected": "Model's estimate",
    "weight": "Weight",
    "risk": "Risk of bias",
}
SHOWN_FOR_EVENTS = {
    name: "Events" if name == "n" else text for name, text in SHOWN.items() if name != "means"
}
ORDERS: dict[Order, str] = {
    "table": "As in the table",
    "name": "Name",
    "face_value": "Effect at face value",
    "corrected": "Model's estimate",
    "weight": "Weight",
    "column": "A column",
}


def show(fit: Fit) -> None:
    """Show the forest plot, with its options and caption."""
    # The threshold's slider is on this screen, and does not change the plot.
    fit = without_threshold(fit)
    choices = state.work().forest
    # Columns that the user chose are shown on a phone too, where they scroll.
    phone = autosave.on_a_phone() and choices.shown == ForestChoices().shown and not choices.own_columns
    pages = forest_pages(fit, choices, SCREEN_ROWS, phone)
    expander = st.expander("Columns, order, groups, axis and risk of bias", key="forest", on_change="rerun")
    if expander.open:
        with expander:
            _options(fit, pages[0])
    number = st.pagination(len(pages), key=f"forest_page:{len(pages)}") if len(pages) > 1 else 1
    drawing.chart(_spec(pages[number - 1]), "phone_forest" if phone else "forest")
    st.caption(
        pages[0].caption
        + " The totals are on the last page." * (len(pages) > 1)
        + " A wider window, or a download, has the other columns." * phone
    )


def without_threshold(fit: Fit) -> Fit:
    """Return the fit without its threshold and its chosen risk, so that changing those reuses cached plots."""
    return replace(
        fit, analysis=fit.analysis.with_settings(threshold=0, control_risk=None, control_rate=None)
    )


def choose_groups(fit: Fit) -> None:
    """Show the choice of subgroups, which the forest plot, the Subgroups tab and the report share."""
    choices, offered = state.work().forest, subgroups.category_columns(fit)
    current = subgroups.grouping_column(fit, choices)
    bound = state.bind("forest:group_by", current or "", lambda new: _change(group_by=new or None, cut=None))
    st.selectbox("Group by", ["", *offered], format_func=lambda name: name or "Nothing", width=240, **bound)
    if current and (cut := subgroups.cut_in_use(fit, current, choices.cut)) is not None:
        cuts = columns(fit)[current].cuts
        st.selectbox(
            "Split in two at", cuts, format_func=regression.as_level, width=140, **_bound("cut", cut)
        )


@memo(16)
def _spec(page: ForestPage) -> drawing.Spec:
    """Return the Vega-Lite specification of one page of the forest plot."""
    return drawing.spec(page.chart())


def _options(fit: Fit, page: ForestPage) -> None:
    """Show the controls for the plot's columns, groups, order, axis and risk of bias."""
    choices, own = state.work().forest, [DESIGN, *check(fit.analysis.data).extra_columns]
    with _row():
        names = SHOWN_FOR_EVENTS if fit.units.display.of_events else SHOWN
        bound = _bound("shown", [name for name in choices.shown if name in names], tuple)
        st.pills("Columns", names, selection_mode="multi", format_func=names.__getitem__, wrap=True, **bound)
        bound = _bound("own_columns", [name for name in choices.own_columns if name in own], tuple)
        st.multiselect("Your own columns", own, placeholder="None", width=320, **bound)
    with _row():
        choose_groups(fit)
        ungrouped = not subgroups.grouping_column(fit, choices)
        st.toggle("Subtotals", disabled=ungrouped, **_bound("subtotals", choices.subtotals))
        bound = _bound("order", choices.order)
        st.selectbox("Order by", ORDERS, format_func=ORDERS.__getitem__, width=200, **bound)
        if choices.order == "column":
            offered = list(columns(fit))
            chosen = choices.order_column if choices.order_column in offered else None
            bound = _bound("order_column", chosen, lambda name: name or "")
            st.selectbox("Which column", offered, width=200, **bound)
        st.toggle("Descending", **_bound("descending", choices.descending))
    _axis(fit, page)
    _risk_of_bias(fit)
    reset = partial(_change, **vars(ForestChoices()))
    st.button("Back to the default plot", disabled=choices == ForestChoices(), on_click=reset)


def _axis(fit: Fit, page: ForestPage) -> None:
    """Show the controls for the axis's limits and labels."""
    choices, scale, domain = state.work().forest, fit.settings.scale, page.layout.forest.domain
    axis = choices.axis if choices.axis and choices.axis.scale == scale else AxisRange(scale)
    with _row():
        for end, title in (("low", "Axis from"), ("high", "Axis to")):

            def write(new: float | None, end: str = end) -> None:
                """Set one limit of the forest plot's axis, discarding limits set on another scale."""
                kept = state.work().forest.axis
                ends: dict[str, Any] = {end: new}
                _change(axis=replace(kept if kept and kept.scale == scale else AxisRange(scale), **ends))

            bound = state.bind(f"forest:{end}", getattr(axis, end), write)
            st.number_input(title, value=None, format="%g", placeholder="Automatic", width=150, **bound)
        for side, default in zip(("left", "right"), default_sides(fit), strict=True):
            bound = _bound(f"{side}_label", getattr(choices, f"{side}_label"), str.strip)
            title = f"Label {side} of {fit.units.null_name}"
            st.text_input(title, placeholder=default, max_chars=80, width=220, **bound)
    if any(end not in (None, drawn) for end, drawn in zip(axis.positions, domain, strict=True)):
        st.error(
            "These limits cannot be used. “Axis from” must be below “Axis to”, and both of a plausible size."
        )


def _risk_of_bias(fit: Fit) -> None:
    """Show the controls that choose the risk-of-bias columns and say what their values mean."""
    found = risk_of_bias.domains(fit.analysis)
    codes = {setting: getattr(fit.settings, setting) for setting in risk_of_bias.CODES.values()}
    unread = sorted({cell for domain in found for cell in domain.unread})

    def choose(setting: str, offered: list[str], chosen: list[str], width: int) -> None:
        """Show a multiple-choice menu for one of the forest plot's settings."""
        bound = controls.bound(setting, chosen)
        st.multiselect(label(setting), offered, placeholder="None", width=width, **bound)

    with _row():
        own = list(check(fit.analysis.data).extra_columns)
        choose("risk_of_bias", own, [domain.name for domain in found], 340)
        for setting, chosen in codes.items() if unread or any(codes.values()) else ():
            choose(setting, sorted({*unread, *chosen}), list(chosen), 225)
    if unread:
        request = "Say which risk of bias these values mean. Until then they count as not judged"
        st.warning(plain(f"{request}: {joined(unread, 8)}."))
    if found:
        names = " or ".join(f"“{domain.name}”" for domain in risk_of_bias.deciding_domains(found))
        st.caption(plain(f"Sensitivity tries the analysis without the studies at high risk in {names}."))


def _row() -> Any:
    """Return a container that lays out controls side by side."""
    return st.container(horizontal=True, vertical_alignment="bottom", gap="medium")


def _bound(name: str, value: object, read: Callable[[Any], object] = lambda new: new) -> dict[str, Any]:
    """Return the arguments that bind a widget to one field of `ForestChoices`."""
    return state.bind(f"forest:{name}", value, lambda new: _change(**{name: read(new)}))


def _change(**changes: Any) -> None:
    """Change the forest plot's options, as one undoable step."""
    work = state.work()
    state.change(replace(work, forest=replace(work.forest, **changes)), "changing the forest plot")
