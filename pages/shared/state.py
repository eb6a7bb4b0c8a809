"""One visitor's work. This is the only module that touches Streamlit's session state.

The analysis is the truth: widgets write to it, and every screen reads it, never a widget.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast
from uuid import uuid4

import streamlit as st

from metadid_core.model.analysis import Analysis
from metadid_core.work.review import Review
from metadid_core.work.work import Work
from pages.shared.keeping.desk import Desk
from pages.shared.keeping.history import settings_action

T = TypeVar("T")


def recall(name: str, make: Callable[[], T]) -> T:
    """A value that this visitor keeps across screens, made on first use."""
    if name not in st.session_state:
        st.session_state[name] = make()
    return cast(T, st.session_state[name])


def remember(name: str, value: object) -> None:
    st.session_state[name] = value


def forget(name: str) -> None:
    st.session_state.pop(name, None)


def peek(name: str) -> Any:
    """A kept value or a widget's current one; None if there is none."""
    return st.session_state.get(name)


def visitor() -> str:
    return recall("visitor", lambda: uuid4().hex)


def current_key(name: str) -> str:
    """The key of a widget that `renew` puts back as it first was, such as an uploader."""
    return f"{name}:{recall(f'renewals:{name}', int)}"


def renew(name: str) -> None:
    remember(f"renewals:{name}", recall(f"renewals:{name}", int) + 1)


def desk() -> Desk:
    return recall("desk", Desk.of)


def review() -> Review:
    return desk().review


def work() -> Work:
    """The outcome in view."""
    return desk().work


def analysis() -> Analysis:
    return work().analysis


def change(new: Work, action: str) -> None:
    """Take a step. `action` completes "Undo …"."""
    desk().change(new, action)


def revise(new: Review, action: str) -> None:
    """Take a step that may reach several outcomes."""
    desk().revise(new, action)


def update(**settings: Any) -> None:
    new = work().with_settings(**settings)
    change(new, settings_action(work(), new))


def drafts() -> dict[str, Any]:
    """What is typed or chosen but is not yet work. The browser keeps it for a reload, so it must be JSON."""
    return recall("drafts", dict)


def drafted(key: str, default: Any, *, gradual: bool = False) -> dict[str, Any]:
    """Arguments for a widget whose value is a draft."""
    value = drafts().get(key, default)
    value = float(value) if type(value) is int else value  # JavaScript drops a float's ".0"
    return bind(key, value, partial(drafts().__setitem__, key), gradual=gradual)


def discard_drafts(prefix: str) -> None:
    for key in [key for key in drafts() if key.startswith(prefix)]:
        del drafts()[key]


def bind(key: str, value: T, write: Callable[[T], None], *, gradual: bool = False) -> dict[str, Any]:
    """Arguments that make a widget show `value` and hand any change to `write`.

    One rerun can cut another short, so the browser may miss any one message and report an old value as a
    change. So every run states the value, and a value that changed elsewhere gets a new widget.
    A `gradual` widget is typed in: it takes the value as its default, which never interrupts.
    Each outcome gets a new widget too, and a late change to another outcome's is dropped.
    """
    known: dict[str, tuple[int, Any, str]] = recall("widgets", dict)
    outcome = work().origin
    version, *last = known.get(key, (0, value, outcome))
    version += last != [value, outcome]
    known[key] = (version, value, outcome)
    name = f"{key}#{version}" if version else key

    def changed() -> None:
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
