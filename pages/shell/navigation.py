"""What surrounds every screen: the menu and the page's style."""

from pathlib import Path

import streamlit as st
from altair.utils.schemapi import disable_debug_mode
from threadpoolctl import threadpool_limits

from metadid_core.engines import toolchain
from metadid_core.results.fit import live_fit
from metadid_core.review.outcome import ForestChoices
from pages.results.forest.chart import SCREEN_ROWS, forest_pages
from pages.shared import state
from pages.shared.examples import DEFAULT_EXAMPLE
from pages.shared.persistence import autosave
from pages.shared.slider.widget import drawn
from pages.shell import opening_links, toolbar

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
        toolbar.show()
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
    screens = {
        name: st.Page(f"pages/{name}/screen.py", title=name.capitalize(), url_path=name) for name in SCREENS
    }
    # The default screen has no address but "/", so a second entry answers at "/results".
    screens["results"] = home = st.Page(
        "pages/results/screen.py", title="Results", url_path="home", default=True
    )
    alias = st.Page(
        lambda: st.switch_page(home, query_params=st.query_params.to_dict()),
        title="Results",
        url_path="results",
        visibility="hidden",
    )
    all_outcomes = st.Page(
        "pages/findings/screen.py", title="All outcomes", url_path="findings", visibility="hidden"
    )
    return [*screens.values(), alias, all_outcomes]
