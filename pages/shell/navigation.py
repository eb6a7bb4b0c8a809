"""What surrounds every screen: the menu, the toolbar, and opening the lesson or example that a link names."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from altair.utils.schemapi import disable_debug_mode
from threadpoolctl import threadpool_limits

from metadid_core.engines import FitError, toolchain
from metadid_core.model import Analysis, Settings
from metadid_core.results import live_fit
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.review import CORRECTED, DESIGN, ForestChoices, OutcomeAnalysis, Review
from metadid_core.studies import DataError, check
from metadid_core.wording import departures
from pages.data import grid
from pages.learn import lesson_tabs
from pages.learn.lessons import LESSONS
from pages.learn.lessons.world import Controls
from pages.results.forest.chart import SCREEN_ROWS, forest_pages
from pages.shared import links, panels, state
from pages.shared.examples import DEFAULT_EXAMPLE, EXAMPLES, TAB, TYPED_SETTINGS, Example, Query
from pages.shared.persistence import autosave
from pages.shared.persistence.workspace import Step, title_of
from pages.shared.slider.widget import drawn
from pages.shared.text import plain

_FIELDS = {*Settings.model_fields, *(name for kind in LESSONS.values() for name in kind.model_fields)}
_NAMES = {"lesson", "example", TAB, *_FIELDS}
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


class DamagedLink(ValueError):
    """A link that cannot be read. The message never quotes the link, because anyone may have written it."""


def is_link(query: Query) -> bool:
    """Return whether any parameter of the query is meant for the dashboard."""
    return not query.keys().isdisjoint(_NAMES)


def read_link(query: Query) -> Controls | Analysis:
    """Return the lesson controls or the analysis that a query describes. Raises `DamagedLink`."""
    rest = {name: text for name, text in query.items() if name != TAB and _is_ours(name)}
    kind = "lesson" if "lesson" in rest else "example"
    name = rest.pop(kind, None)
    if name is None:
        raise DamagedLink("Its end is missing.")
    if name not in (LESSONS if kind == "lesson" else EXAMPLES):
        raise DamagedLink(f"This dashboard has no such {kind}.")
    try:
        values = {key: _decoded(text) for key, text in rest.items()}
        return (
            LESSONS[name].model_validate(values)
            if kind == "lesson"
            else _linked_analysis(EXAMPLES[name], values)
        )
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise DamagedLink("One of its settings is unknown or out of range.") from error


def _is_ours(name: str) -> bool:
    """Return whether a parameter is ours or a misspelling of one, since ignoring that would change the result."""
    return bool(get_close_matches(name, _NAMES, 1, cutoff=0.85))


def _linked_analysis(example: Example, values: dict[str, Any]) -> Analysis:
    """Apply a link's settings to an example, refusing free text and unknown columns."""
    checked = check(example.analysis.data)
    names = dict(enumerate(checked.ids, 1))
    values["exclude"] = [names[row] for row in values.get("exclude", ())]
    analysis = example.analysis.with_settings(**values)
    columns = {*analysis.settings.effect_columns, *analysis.settings.trend_columns}
    if values.keys() & TYPED_SETTINGS or not columns <= set(checked.extra_columns):
        raise ValueError("The link has words of its own.")
    return analysis


def _decoded(text: str) -> Any:
    """Decode a parameter: a bare word is a string, and anything else is JSON."""
    return text if text.isidentifier() and text not in ("true", "false", "null") else json.loads(text)


def _follow_link(screen: str) -> None:
    """Open the address's link, once. An example opens as a review of its own."""
    state.set("screen", screen)
    if not is_link(query := st.query_params.to_dict()):
        return
    st.query_params.clear()  # or a reload would open it again
    try:
        found = read_link(query)
    except DamagedLink as error:
        state.set("damaged link", str(error))
        return
    panels.open_tab(screen, query.get(TAB, ""))
    links.restore_views(query)
    if isinstance(found, Analysis):
        work = replace(OutcomeAnalysis.answered(found), forest=_read_grouping(query, found))
        state.workspace().begin(Review.of(work), title_of(found.data), "opening the link", listed=False)
    else:
        lesson_tabs.open_lesson(found)


def _read_grouping(query: Query, analysis: Analysis) -> ForestChoices:
    """Return the subgroups that a link asks for. A column or a cut point that the example lacks is ignored."""
    if (name := query.get("group_by", DESIGN)) == "":
        return ForestChoices(group_by=None)
    with suppress(DataError, FitError):
        if name != DESIGN and (column := columns(live_fit(analysis)).get(name)):
            cuts = {str(cut): cut for cut in column.cuts}
            return ForestChoices(group_by=name, cut=cuts.get(query.get("cut", "")))
    return ForestChoices()


def _show_damaged_link() -> None:
    """Say why a link could not be opened, until the user dismisses the message."""
    if cause := state.get("damaged link"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text = f"This link is damaged, so nothing was changed. {cause} Ask for the link again."
            st.warning(text, icon=":material/link_off:")
            st.button("Dismiss", on_click=partial(state.delete, "damaged link"), key="link:dismiss")


def run() -> None:
    """Draw the page: the menu, the toolbar and the chosen screen."""
    st.set_page_config("metadid", HERE / "logo.svg", layout="wide")
    st.logo(HERE / "logo.svg")
    st.html(HERE / "style.css")
    st.html(HERE.parent / "shared" / "slider" / "slider.css")
    toolchain.prepare_in_background()
    screen = st.navigation(state.setdefault("screens", _screens), position="top")
    if autosave.restored():
        _follow_link(screen.url_path or "results")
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
        _show_damaged_link()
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
        """Apply pending table edits, then switch to the outcome with this name."""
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
