"""Remember the visitor's open lesson and the values of its controls, among the browser's drafts."""

from typing import TypeVar

from pydantic import ValidationError

from pages.learn.lessons import LESSONS
from pages.learn.lessons.guided_lessons import Simulator
from pages.learn.lessons.world import Controls
from pages.shared import state
from pages.shared.examples import Query, changed_fields, encode_query

C = TypeVar("C", bound=Controls)
_NAMES = {kind: name for name, kind in LESSONS.items()}


def current() -> Controls:
    """Return the controls of the open lesson."""
    return controls(LESSONS.get(state.drafts().get("lesson", ""), Simulator))


def controls(kind: type[C]) -> C:
    """Return a lesson's remembered controls, or its defaults."""
    try:
        return kind.model_validate(state.drafts().get(f"lesson:{_NAMES[kind]}", {}))
    except ValidationError:  # left by a release with other controls
        return kind()


def choose(kind: type[Controls]) -> None:
    """Make this lesson the open one."""
    state.drafts()["lesson"] = _NAMES[kind]


def open_lesson(wanted: Controls) -> None:
    """Open a lesson with the given control values."""
    choose(type(wanted))
    state.drafts()[f"lesson:{_NAMES[type(wanted)]}"] = wanted.model_dump(mode="json")


def change(kind: type[Controls], **changes: object) -> None:
    """Change some of a lesson's controls."""
    open_lesson(controls(kind).replace(**changes))


def lesson_query(controls: Controls) -> Query:
    """Return the query that opens a lesson with these values of its controls."""
    return encode_query(changed_fields(controls, type(controls)()) | {"lesson": _NAMES[type(controls)]})
