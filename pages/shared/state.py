"""One visitor's session. This is the only module that touches Streamlit's session state.

The analysis is the single source of truth: widgets write to it, and every screen reads it, never a widget.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast
from uuid import uuid4

import streamlit as st

from metadid_core.model import Analysis
from metadid_core.review import OutcomeAnalysis, Review
from pages.shared.persistence.workspace import Workspace, settings_action

T = TypeVar("T")


def setdefault(name: str, make: Callable[[], T]) -> T:
    """Return the session's value of this name, first storing `make()` if there is none."""
    if name not in st.session_state:
        st.session_state[name] = make()
    return cast(T, st.session_state[name])


def set(name: str, value: object) -> None:
    """Store a value in the session, where it lasts across screens."""
    st.session_state[name] = value


def delete(name: str) -> None:
    """Remove a value from the session, if it is there."""
    st.session_state.pop(name, None)


def get(name: str) -> Any:
    """Return a stored value or a widget's current value, or None if there is none."""
    return st.session_state.get(name)


def visitor() -> str:
    """Return the random identifier of this session."""
    return setdefault("visitor", lambda: uuid4().hex)


def current_key(name: str) -> str:
    """Return the key for a widget that `renew` can reset, such as an uploader."""
    return f"{name}:{setdefault(f'renewals:{name}', int)}"


def renew(name: str) -> None:
    """Reset the widget that uses `current_key(name)`, by giving it a new key."""
    set(f"renewals:{name}", setdefault(f"renewals:{name}", int) + 1)


def workspace() -> Workspace:
    """Return this tab's open reviews and undo history."""
    return setdefault("workspace", Workspace.of)


def review() -> Review:
    """Return the open review, with all its outcomes."""
    return workspace().review


def work() -> OutcomeAnalysis:
    """Return the data, settings, scenarios and answers of the outcome in view."""
    return workspace().work


def analysis() -> Analysis:
    """Return the data and settings of the outcome in view."""
    return work().analysis


def change(new: OutcomeAnalysis, action: str) -> None:
    """Replace the work of the outcome in view, as one undoable step. `action` completes "Undo …"."""
    workspace().change(new, action)


def revise(new: Review, action: str) -> None:
    """Replace the whole review, as one undoable step. `action` completes "Undo …"."""
    workspace().revise(new, action)


def update(**settings: Any) -> None:
    """Change these settings of the outcome in view, as one undoable step."""
    new = work().with_settings(**settings)
    change(new, settings_action(work(), new))


def drafts() -> dict[str, Any]:
    """Return the input that has not yet been applied. The browser keeps it for a reload, so it must be JSON."""
    return setdefault("drafts", dict)


def drafted(key: str, default: Any, *, gradual: bool = False) -> dict[str, Any]:
    """Return the arguments that bind a widget to the draft called `key`, as `bind` does."""
    value = drafts().get(key, default)
    value = float(value) if type(value) is int else value  # JavaScript drops a float's ".0"
    return bind(key, value, partial(drafts().__setitem__, key), gradual=gradual)


def discard_drafts(prefix: str) -> None:
    """Delete every draft whose key starts with `prefix`."""
    for key in [key for key in drafts() if key.startswith(prefix)]:
        del drafts()[key]


def bind(key: str, value: T, write: Callable[[T], None], *, gradual: bool = False) -> dict[str, Any]:
    """Return the arguments that make a widget show `value` and hand any change to `write`.

    One rerun can cut another short, so the browser may miss any one message and report an old value as a
    change. So every run states the value, and a value that changed elsewhere gets a new widget.
    A `gradual` widget is typed in: it takes the value as its default, which never interrupts.
    Each outcome gets a new widget too, and a late change to another outcome's is dropped.
    """
    known: dict[str, tuple[int, Any, str]] = setdefault("widgets", dict)
    outcome = work().origin
    version, *last = known.get(key, (0, value, outcome))
    version += last != [value, outcome]
    known[key] = (version, value, outcome)
    name = f"{key}#{version}" if version else key

    def changed() -> None:
        """Pass the widget's new value to `write`, unless the event is out of date."""
        if work().origin != outcome:
            return
        new = st.session_state[name]
        if known[key][0] == version:
            known[key] = (version, new, outcome)
        elif new == value:
            return  # a widget that has been replaced, repeating what it was given
        write(new)

    if gradual:
        return {"key": name, "on_change": changed, "value": value}
    st.session_state[name] = value
    return {"key": name, "on_change": changed}
