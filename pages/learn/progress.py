"""Which lesson a visitor has open, and where they left each one's controls. Both are drafts."""

from typing import TypeVar

from pydantic import ValidationError

from pages.learn.lessons import LESSONS, Simulator
from pages.learn.lessons.lesson import Controls
from pages.shared import state

C = TypeVar("C", bound=Controls)

_NAMES = {kind: name for name, kind in LESSONS.items()}


def current() -> Controls:
    return controls(LESSONS.get(state.drafts().get("lesson", ""), Simulator))


def controls(kind: type[C]) -> C:
    try:
        return kind.model_validate(state.drafts().get(f"lesson:{_NAMES[kind]}", {}))
    except ValidationError:  # left by a release with other controls
        return kind()


def choose(kind: type[Controls]) -> None:
    state.drafts()["lesson"] = _NAMES[kind]


def open_lesson(wanted: Controls) -> None:
    choose(type(wanted))
    state.drafts()[f"lesson:{_NAMES[type(wanted)]}"] = wanted.model_dump(mode="json")


def change(kind: type[Controls], **changes: object) -> None:
    open_lesson(controls(kind).replace(**changes))
