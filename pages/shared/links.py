"""Links to the present screen, and the choices of view that they reproduce.

A choice of view alters what a screen shows but not the analysis. It is stored as a checksum of its text, so a link
never holds the name of a user's column or category, and a choice that is no longer offered falls back to the default.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit
from zlib import crc32

import streamlit as st

from metadid_core.review import DESIGN
from pages.shared import panels, state
from pages.shared.examples import Query, example_query

T = TypeVar("T")
_PREFIX = "view."


def bind_view(name: str, options: Iterable[T], default: T) -> dict[str, Any]:
    """Return the arguments that make a widget show the choice of this name, and record any change to it."""
    key = _PREFIX + name
    chosen = next((option for option in options if _checksum(option) == _views().get(key)), default)
    return state.bind(key, chosen, lambda option: _views().update({key: _checksum(option)}))


def _views() -> dict[str, str]:
    """Return the current screen's choices, as parameters for a link."""
    return state.setdefault(f"{_PREFIX}{state.get('screen')}", dict)


def restore_views(query: Mapping[str, str]) -> None:
    """Replace the current screen's choices with those in a link."""
    _views().clear()
    _views().update({name: value for name, value in query.items() if name.startswith(_PREFIX)})


def _checksum(option: object) -> str:
    return f"{crc32(str(option).encode()):x}"


def share_analysis() -> None:
    """Show the Share button for the present screen and analysis."""
    query = example_query(state.analysis(), panels.chosen_tab(state.get("screen")))
    forest = state.work().forest
    if query is not None and (forest.group_by, forest.cut) != (DESIGN, None):
        cut = "" if forest.cut is None else str(forest.cut)
        query = {"group_by": forest.group_by or "", "cut": cut, **query}
    share(query, "this screen and tab, with this example and these settings")


def share(query: Query | None, opens: str) -> None:
    """Show the Share button, which is disabled without a query. `opens` completes "This link opens …"."""
    why_not = (
        "A link never contains your data, so only examples can be shared by link. "
        "To share your own analysis, save a file on the Export screen."
    )
    with st.popover(
        "Share",
        icon=":material/link:",
        type="tertiary",
        disabled=query is None,
        help=why_not if query is None else None,
        key="share",
    ):
        if query is not None:
            address = urlsplit(st.context.url or "")
            query = {**_views(), **query}
            st.markdown(f"This link opens {opens}.")
            st.code(address._replace(query=urlencode(query)).geturl(), language=None, wrap_lines=True)
            if address.hostname in ("localhost", "127.0.0.1"):
                st.caption("It works only on this computer, unless the dashboard is shared on a network.")
