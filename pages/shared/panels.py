"""Pieces of layout that several screens use."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.model import Analysis, Estimate, simulation
from metadid_core.results import Fit
from metadid_core.studies import DataWarning, check
from metadid_core.wording import Units
from pages.shared import state
from pages.shared.examples import example_of
from pages.shared.slider.live_view import LiveView
from pages.shared.text import plain

ON_THE_DATA_SCREEN = 20
OF_ONE_KIND = 5  # warnings about the data that are listed beside a result


def show_warnings(fit: Fit) -> None:
    """Show a closed panel that counts the fit's warnings by kind and lists them, except those dismissed."""
    dismissed, groups = state.work().dismissed, {}
    for kind, found in fit.warnings.items():
        if kept := [each for each in found if isinstance(each, str) or each.key not in dismissed]:
            groups[kind] = kept
    if not groups:
        return
    counts = " · ".join(f"{kind} ({len(found):,})" for kind, found in groups.items())
    with st.expander(f":orange[**Warnings:**] {plain(counts)}", icon=":material/warning:", key="warnings"):
        for kind, found in groups.items():
            st.markdown(f"**{plain(kind)}**")
            for caveat in (each for each in found if isinstance(each, str)):
                st.warning(plain(caveat))
            _list([each for each in found if isinstance(each, DataWarning)], OF_ONE_KIND, kind)


def show_data_warnings() -> None:
    """List the first warnings about the data that the user has not dismissed."""
    if kept := state.work().data_warnings:
        with st.container(key="data_warnings", gap="xsmall"):
            _list(kept, ON_THE_DATA_SCREEN, "all", "**Check your data.** ")


def _list(found: Sequence[DataWarning], most: int, key: str, lead: str = "") -> None:
    """List the first `most` warnings, each with a Dismiss button, and count the rest."""
    for hint in found[:most]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f":material/lightbulb: {lead}{plain(str(hint))}", width="stretch")
            st.button("Dismiss", key=f"dismiss:{hash(hint)}", on_click=_dismiss, args=([hint],))
    if len(found) > most:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(f"And {len(found) - most:,} more, which will appear as you correct or dismiss these.")
            st.button(f"Dismiss all {len(found):,}", key=f"dismiss:{key}", on_click=_dismiss, args=(found,))


def _dismiss(found: Sequence[DataWarning]) -> None:
    """Mark these data warnings as dismissed, as one undoable step."""
    work = state.work()
    dismissed = tuple(dict.fromkeys([*work.dismissed, *(hint.key for hint in found)]))
    action = "dismissing a warning" if len(found) == 1 else "dismissing warnings"
    state.change(replace(work, dismissed=dismissed), action)


def data_name(analysis: Analysis) -> str:
    """Return a label that says whether the data are an example, simulated or the user's own."""
    if example := example_of(analysis.data):
        return f"{'Simulated example' if example.simulated else 'Example'}: {example.title}"
    simulated = [simulation.is_simulated(name) for name in check(analysis.data).ids]
    if any(simulated):
        return "Simulated sample" if all(simulated) else "Your data, with simulated studies"
    return "Your data"


def headline(fit: Fit) -> None:
    """Show the headline, the settings that were changed, and a closed panel of warnings."""
    with st.container(key="headline"):  # one element, so that a new line rebuilds nothing below
        heading, *results = fit.headline
        st.subheader(plain(heading), anchor=False)
        for text in results:
            st.markdown(plain(text))
        if fit.departures:
            st.info(plain(fit.departures), icon=":material/tune:")
        show_warnings(fit)


def words(picture: LiveView, key: str, write: Callable[[str], object] = st.markdown) -> None:
    """Show the paragraphs that update while a slider is dragged."""
    if texts := picture.paragraphs[key]:
        with st.container(key=key):
            for text in texts:
                write(plain(text))


def margin_and_body(key: str) -> Sequence[DeltaGenerator]:
    """Return a narrow column for controls and a wide one for a chart."""
    return st.container(key=f"margin_{key}").columns([1, 3], gap="large")


def card(title: str, value: str, detail: str, explanation: str | None = None) -> None:
    """Show one number in a bordered card. Several cards in a horizontal container wrap on a narrow window."""
    title, value, detail = map(plain, (title, value, detail))
    st.metric(title, value, detail, delta_color="off", delta_arrow="off", help=explanation, border=True)


def estimate_texts(title: str, estimate: Estimate, units: Units) -> tuple[str, str, str]:
    """Return the title, value and detail of a card that shows an estimate and its interval."""
    return title, units.center(estimate), f"{units.level_name} {units.range(estimate)}"


def lazy_tabs(screen: str, contents: Mapping[str, Callable[[], object]]) -> None:
    """Show tabs, computing only the open one. The choice is remembered across visits to other screens."""
    titles = list(contents)
    tabs = st.tabs(titles, **as_tabs(screen, titles))
    for tab, show in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                show()


def as_tabs(screen: str, titles: Sequence[str]) -> dict[str, Any]:
    """Return the arguments that bind a widget to a screen's open tab, which shared links record."""
    current = next((title for title in titles if _in_a_link(title) == chosen_tab(screen)), titles[0])
    return state.bind(f"tabs:{screen}", current, partial(open_tab, screen))


def open_tab(screen: str, title: str) -> None:
    """Make the tab with this title the open one on a screen."""
    state.set(f"open_tab:{screen}", _in_a_link(title))


def chosen_tab(screen: str) -> str:
    """Return a screen's open tab as it is written in links, or "" if none has been chosen."""
    return state.get(f"open_tab:{screen}") or ""


def _in_a_link(title: str) -> str:
    """Return a tab's title as it is written in links, such as "forest-plot"."""
    return "-".join(re.findall(r"\w+", title.lower()))


def verdict(passed: bool | None, sentence: str) -> None:
    """Show a sentence as a success, as a warning or, if `passed` is None, as information."""
    if passed is None:
        st.info(plain(sentence), icon=":material/help:")
    elif passed:
        st.success(plain(sentence), icon=":material/check_circle:")
    else:
        st.warning(plain(sentence), icon=":material/warning:")


def results_views() -> None:
    """Show links between the results of one outcome and the table of all, if the review has several."""
    if state.review().several:
        with st.container(horizontal=True, gap="xsmall", key="results_views"):
            st.page_link("pages/results/screen.py", label="This outcome", icon=":material/target:")
            st.page_link("pages/findings/screen.py", label="All outcomes", icon=":material/table_rows:")
