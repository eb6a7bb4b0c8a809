"""What surrounds every screen: the menu, the page's style, and the toolbar with Undo, Redo and the open review."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import streamlit as st
from altair.utils.schemapi import disable_debug_mode
from threadpoolctl import threadpool_limits

from metadid_core.engines import toolchain
from metadid_core.results import live_fit
from metadid_core.review import CORRECTED, ForestChoices, Review
from metadid_core.wording import departures
from pages.data import grid
from pages.results.forest.chart import SCREEN_ROWS, forest_pages
from pages.shared import panels, state
from pages.shared.examples import DEFAULT_EXAMPLE
from pages.shared.persistence import autosave
from pages.shared.persistence.workspace import Step
from pages.shared.slider.widget import drawn
from pages.shared.text import plain
from pages.shell import opening_links

HERE = Path(__file__).parent
SCREENS = (
    "data",
    "assumptions",
    "priors",
    "results",
    "compare",
    "sensitivity",
    "checks",
    "learn",
    "export",
    "glossary",
)


def run() -> None:
    """Draw the page: the menu, the toolbar and the chosen screen."""
    st.set_page_config("metadid", HERE / "logo.svg", layout="wide")
    st.logo(HERE / "logo.svg")
    st.html(HERE / "style.css")
    st.html(HERE.parent / "shared" / "slider" / "slider.css")
    toolchain.prepare_in_background()
    screen = st.navigation(state.setdefault("screens", _screens), position="top")
    if autosave.restored():
        opening_links.follow(screen.url_path or "results")
        autosave.keep()
        _toolbar()
        screen.run()
        drawn()


def prepare() -> None:
    """Set the server's process-wide options, once, before any visitor arrives."""
    threadpool_limits(1)  # the matrices are small, so more threads only compete with other users' fits
    disable_debug_mode()  # or Altair validates every piece of every chart as it is made


def fit_first_example() -> None:
    """Fit the opening example and lay out its forest plot, so that the first visitor finds both cached."""
    forest_pages(live_fit(DEFAULT_EXAMPLE.analysis), ForestChoices(), SCREEN_ROWS, False)


def _screens() -> list[st.Page]:
    """Return the pages of the menu, followed by those that are reached only by links."""

    def page(folder: str, title: str, path: str, **options: Any) -> st.Page:
        return st.Page(f"pages/{folder}/screen.py", title=title, url_path=path, **options)

    def go_home() -> None:
        st.switch_page(home, query_params=st.query_params.to_dict())

    # The default screen has no address but "/", so a second entry answers at "/results".
    home = page("results", "Results", "home", default=True)
    alias = st.Page(go_home, title="Results", url_path="results", visibility="hidden")
    menu = [home if name == "results" else page(name, name.capitalize(), name) for name in SCREENS]
    return [*menu, alias, page("findings", "All outcomes", "findings", visibility="hidden")]


def _toolbar() -> None:
    """Show the toolbar, and any notices about saving, links and converted settings."""
    workspace = state.workspace()
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        if workspace.review.several:
            _switcher(workspace.review)
        _button("Undo", workspace.history.back, workspace.undo)
        _button("Redo", workspace.history.forward, workspace.redo)
        title = f"{workspace.title} (not kept)" if autosave.is_off() else workspace.title
        st.caption(plain(title), text_alignment="right")
        if st.button("Outcomes", icon=":material/edit:", type="tertiary", key="edit_outcomes"):
            panels.open_tab("findings", "Edit outcomes")
            st.switch_page("pages/findings/screen.py")
        key = state.current_key("reviews")
        with st.popover("My reviews", icon=":material/folder_open:", type="tertiary", key=key):
            autosave.reviews()
    with st.container(key="notices"):  # always there, so that a notice does not rebuild the screen below it
        autosave.warnings()
        opening_links.show_damage()
        _corrections(workspace.review, f"corrections read:{workspace.identity}")
        if converted := departures.converted_sentence(workspace.work.conversions, workspace.work.settings):
            st.info(plain(converted), icon=":material/swap_horiz:")


def _corrections(review: Review, key: str) -> None:
    """List the corrections made to an older saved analysis, until the user confirms having read them."""
    if review.corrections and not state.get(key):
        st.info("\n- ".join([CORRECTED, *map(plain, review.corrections)]), icon=":material/update:")
        st.button("I have read this", on_click=state.set, args=(key, True))


def _switcher(review: Review) -> None:
    """Show the box that chooses the outcome in view."""

    def turn(name: str) -> None:
        grid.apply_waiting_edits()
        if name in (names := state.review().names):
            state.workspace().turn_to(names.index(name))

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False, key="switcher"):
        st.caption("Outcome", width="content")
        bound = state.bind("outcome in view", review.names[review.current], turn)
        st.selectbox("Outcome in view", review.names, label_visibility="collapsed", **bound)


def _button(verb: str, steps: Sequence[Step], move: Callable[[], None]) -> None:
    """Show the Undo or Redo button, disabled if there are no `steps`."""
    st.button(
        # style.css leaves the action to screen readers.
        f"{verb} *{plain(steps[-1].action)}*" if steps else verb,
        help=plain(f"{verb} {steps[-1].action}") if steps else f"Nothing to {verb.lower()}",
        icon=f":material/{verb.lower()}:",
        type="tertiary",
        disabled=not steps,
        on_click=move,
        key=verb.lower(),
        wrap=False,
    )
