"""One visitor's work. This is the only module that touches Streamlit's session state.

The analysis is the truth: widgets write to it, and every screen reads it, never a widget.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast
from uuid import uuid4

import streamlit as st

from metadid_core.examples import DEFAULT_EXAMPLE
from metadid_core.model.analysis import Analysis, Scenario

T = TypeVar("T")
UNDO_STEPS = 50
# Table cells that the history may hold, so that editing a huge table cannot fill the server's memory.
UNDO_CELLS = 2_000_000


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


def analysis() -> Analysis:
    return recall("analysis", lambda: DEFAULT_EXAMPLE.analysis)


def scenarios() -> tuple[Scenario, ...]:
    return recall("scenarios", tuple)


def set_scenarios(kept: Sequence[Scenario]) -> None:
    remember("scenarios", tuple(kept))


def update(**settings: Any) -> None:
    """Change settings. A new scale drops what was in the old one's units, so that can be undone."""
    if (scale := settings.pop("scale", None)) and scale != analysis().settings.scale:
        replace(analysis().with_scale(scale), "changing the scale")
    remember("analysis", analysis().with_settings(**settings))


def replace(new: Analysis, action: str, kept: Sequence[Scenario] | None = None) -> None:
    """Put another analysis, and perhaps other scenarios, in place. `action` completes "Undo …"."""
    kept = scenarios() if kept is None else kept
    if (new, tuple(kept)) == (analysis(), scenarios()):
        return
    history = _history()
    history.append((action, analysis(), scenarios()))
    while len(history) > UNDO_STEPS or (len(history) > 1 and _cells(history) > UNDO_CELLS):
        del history[0]
    remember("analysis", new)
    set_scenarios(kept)


def last_action() -> str | None:
    return _history()[-1][0] if _history() else None


def undo() -> None:
    if _history():
        _, previous, kept = _history().pop()
        remember("analysis", previous)
        set_scenarios(kept)


def bind(key: str, value: T, write: Callable[[T], None], *, gradual: bool = False) -> dict[str, Any]:
    """Arguments that make a widget show `value` and hand any change to `write`.

    One rerun can cut another short, so the browser may miss any one message and report an old value as a
    change. So every run states the value, and a value that changed elsewhere gets a new widget.
    A `gradual` widget is dragged or typed in: it takes the value as its default, which never interrupts.
    """
    known: dict[str, tuple[int, Any]] = recall("widgets", dict)
    version, last = known.get(key, (0, value))
    version += last != value
    known[key] = (version, value)
    name = f"{key}#{version}" if version else key

    def changed() -> None:
        if known[key][0] == version:
            known[key] = (version, st.session_state[name])
        write(st.session_state[name])

    if gradual:
        return {"key": name, "on_change": changed, "value": value}
    st.session_state[name] = value
    return {"key": name, "on_change": changed}


_Step = tuple[str, Analysis, tuple[Scenario, ...]]


def _history() -> list[_Step]:
    return recall("history", list)


def _cells(history: Sequence[_Step]) -> int:
    return sum(len(step.data.table.rows) * len(step.data.table.columns) for _, step, _ in history)
