"""Pieces of layout that several screens use."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.model.analysis import Analysis
from metadid_core.model.estimate import Estimate
from metadid_core.model.simulate import is_simulated
from metadid_core.results.fit import Fit
from metadid_core.studies.checks import check
from metadid_core.wording.units import Units
from pages.shared import second_look, state
from pages.shared.examples import example_of
from pages.shared.slider.picture import Picture
from pages.shared.text import plain


def data_name(analysis: Analysis) -> str:
    if example := example_of(analysis.data):
        return f"{'Simulated example' if example.simulated else 'Example'}: {example.title}"
    simulated = [is_simulated(name) for name in check(analysis.data).ids]
    if any(simulated):
        return "Simulated sample" if all(simulated) else "Your data, with simulated studies"
    return "Your data"


def headline(fit: Fit) -> None:
    """The result in a sentence, what was changed to get it, and anything that limits how far it can be trusted."""
    with st.container(key="headline"):  # one element, so that a new line rebuilds nothing below
        st.subheader(plain(fit.sentence), anchor=False)
        if fit.departures:
            st.info(plain(fit.departures), icon=":material/tune:")
        second_look.show_grouped(fit)


def words(picture: Picture, key: str, write: Callable[[str], object] = st.markdown) -> None:
    """Paragraphs that follow a slider."""
    if texts := picture.paragraphs[key]:
        with st.container(key=key):
            for text in texts:
                write(plain(text))


def margin_and_body(key: str) -> Sequence[DeltaGenerator]:
    """A narrow column that always has room for a card or a control, and a wide one for a chart."""
    return st.container(key=f"margin_{key}").columns([1, 3], gap="large")


def card(title: str, value: str, detail: str, explanation: str | None = None) -> None:
    """One headline number. Put several in a horizontal container, and they wrap on a narrow window."""
    st.metric(
        plain(title),
        plain(value),
        plain(detail),
        delta_color="off",
        delta_arrow="off",
        help=explanation,
        border=True,
    )


def estimate_card(title: str, estimate: Estimate, units: Units, explanation: str | None = None) -> None:
    card(title, units.center(estimate), f"{units.level_name} {units.range(estimate)}", explanation)


def lazy_tabs(screen: str, contents: Mapping[str, Callable[[], object]]) -> None:
    """Tabs of which only the open one is computed. The choice outlasts a visit to another screen."""
    titles = list(contents)
    tabs = st.tabs(titles, **as_tabs(screen, titles))
    for tab, show in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                show()


def as_tabs(screen: str, titles: Sequence[str]) -> dict[str, Any]:
    """Arguments for the widget that chooses a screen's view, which a shared link then names."""
    current = next((title for title in titles if _in_a_link(title) == chosen_tab(screen)), titles[0])
    return state.bind(f"tabs:{screen}", current, partial(open_tab, screen))


def open_tab(screen: str, title: str) -> None:
    state.remember(f"open_tab:{screen}", _in_a_link(title))


def chosen_tab(screen: str) -> str:
    """As a link names it. Empty until one is chosen."""
    return state.peek(f"open_tab:{screen}") or ""


def _in_a_link(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))


def verdict(passed: bool | None, sentence: str) -> None:
    if passed is None:
        st.info(plain(sentence), icon=":material/help:")
    elif passed:
        st.success(plain(sentence), icon=":material/check_circle:")
    else:
        st.warning(plain(sentence), icon=":material/warning:")
