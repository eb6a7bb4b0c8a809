"""Choices that alter what a screen shows but not the analysis, and that a shared link reproduces.

A choice is stored as a checksum of its text. A link therefore never holds the name of a user's column or
category, and a choice that is no longer offered falls back to the default.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, TypeVar
from zlib import crc32

from pages.shared import state

T = TypeVar("T")
_PREFIX = "view."


def chosen(name: str, options: Iterable[T], default: T) -> T:
    """Return the option that was chosen under this name on the current screen, or else `default`."""
    checksum = as_query().get(_PREFIX + name)
    return next((option for option in options if _checksum(option) == checksum), default)


def choose(name: str, option: object) -> None:
    """Record a choice for the current screen."""
    as_query()[_PREFIX + name] = _checksum(option)


def bind(name: str, options: Iterable[T], default: T) -> dict[str, Any]:
    """Return the arguments that make a widget show the choice of this name, and record any change to it."""
    return state.bind(_PREFIX + name, chosen(name, options, default), partial(choose, name))


def as_query() -> dict[str, str]:
    """Return the current screen's choices, as parameters for a link."""
    return state.setdefault(f"{_PREFIX}{state.get('screen')}", dict)


def restore(query: Mapping[str, str]) -> None:
    """Replace the current screen's choices with those in a link."""
    as_query().clear()
    as_query().update({name: value for name, value in query.items() if name.startswith(_PREFIX)})


def _checksum(option: object) -> str:
    return f"{crc32(str(option).encode()):x}"
