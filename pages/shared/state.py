"""One visitor's work. This is the only module that touches Streamlit's session state.

The analysis is the truth: widgets write to it, and every screen reads it, never a widget.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar, cast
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


def bind(key: str, value: T, write: Callable[[T], None]) -> dict[str, Any]:
    """Arguments that make a widget show `value` and hand any change to `write`."""
    shown = _widgets().shown
    _widgets().drawing[key] = value
    # Setting it needlessly would pull a slider from under the hand that is dragging it.
    if key not in shown or key not in st.session_state or not shown[key] == st.session_state[key] == value:
        st.session_state[key] = value

    def changed() -> None:
        shown, new = _widgets().shown, st.session_state[key]
        if key not in shown or shown[key] != new:  # or else the browser only repeats what it had before
            shown[key] = new
            write(new)

    return {"key": key, "on_change": changed}


def begin_run(screen: str) -> None:
    widgets = _widgets()
    remember("widgets", _Widgets(screen, widgets.shown if screen == widgets.screen else {}))


def end_run() -> None:
    _widgets().shown = _widgets().drawing


def stop() -> NoReturn:
    """End the screen here. Use it in place of `st.stop`."""
    end_run()
    st.stop()


_Step = tuple[str, Analysis, tuple[Scenario, ...]]


@dataclass
class _Widgets:
    """The values of bound widgets. One rerun can cut another short, so only a finished one is known to be shown."""

    screen: str = ""
    shown: dict[str, Any] = field(default_factory=dict)
    drawing: dict[str, Any] = field(default_factory=dict)


def _widgets() -> _Widgets:
    return recall("widgets", _Widgets)


def _history() -> list[_Step]:
    return recall("history", list)


def _cells(history: Sequence[_Step]) -> int:
    return sum(len(step.data.table.rows) * len(step.data.table.columns) for _, step, _ in history)
