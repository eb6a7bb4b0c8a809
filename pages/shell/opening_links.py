"""Opens the lesson, or the example with its settings, that the address's query string names."""

import json
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.engines import FitError
from metadid_core.model import Analysis, Settings
from metadid_core.results import live_fit
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.review import DESIGN, ForestChoices, OutcomeAnalysis, Review
from metadid_core.studies import DataError, check
from pages.learn import progress
from pages.learn.lessons import LESSONS
from pages.learn.lessons.world import Controls
from pages.shared import links, panels, state
from pages.shared.examples import EXAMPLES, TAB, TYPED_SETTINGS, Example, Query
from pages.shared.persistence.workspace import title_of

_FIELDS = {*Settings.model_fields, *(name for kind in LESSONS.values() for name in kind.model_fields)}
_NAMES = {"lesson", "example", TAB, *_FIELDS}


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
        return LESSONS[name].model_validate(values) if kind == "lesson" else _analysis(EXAMPLES[name], values)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise DamagedLink("One of its settings is unknown or out of range.") from error


def _is_ours(name: str) -> bool:
    """Return whether a parameter is ours or a misspelling of one, since ignoring that would change the result."""
    return bool(get_close_matches(name, _NAMES, 1, cutoff=0.85))


def _analysis(example: Example, values: dict[str, Any]) -> Analysis:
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


def follow(screen: str) -> None:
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
        progress.open_lesson(found)


def _read_grouping(query: Query, analysis: Analysis) -> ForestChoices:
    """Return the subgroups that a link asks for. A column or a cut point that the example lacks is ignored."""
    if (name := query.get("group_by", DESIGN)) == "":
        return ForestChoices(group_by=None)
    with suppress(DataError, FitError):
        if name != DESIGN and (column := columns(live_fit(analysis)).get(name)):
            cuts = {str(cut): cut for cut in column.cuts}
            return ForestChoices(group_by=name, cut=cuts.get(query.get("cut", "")))
    return ForestChoices()


def show_damage() -> None:
    """Say why a link could not be opened, until the user dismisses the message."""
    if cause := state.get("damaged link"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text = f"This link is damaged, so nothing was changed. {cause} Ask for the link again."
            st.warning(text, icon=":material/link_off:")
            st.button("Dismiss", on_click=partial(state.delete, "damaged link"), key="link:dismiss")
