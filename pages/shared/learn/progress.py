"""Which lesson a visitor has open, and where they left each one's controls."""

from typing import TypeVar

from metadid_core.learn import Simulator
from metadid_core.learn.controls import Controls
from pages.shared import state

C = TypeVar("C", bound=Controls)


def current() -> Controls:
    return controls(state.recall("lesson", lambda: Simulator))


def controls(kind: type[C]) -> C:
    return state.recall(f"lesson:{kind.__name__}", kind)


def choose(kind: type[Controls]) -> None:
    state.remember("lesson", kind)


def open_lesson(wanted: Controls) -> None:
    choose(type(wanted))
    state.remember(f"lesson:{type(wanted).__name__}", wanted)


def change(kind: type[Controls], **changes: object) -> None:
    open_lesson(controls(kind).replace(**changes))
