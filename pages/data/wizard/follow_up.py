"""How long after baseline a row was measured, in weeks."""

import re
from collections.abc import Iterable

from metadid_core.reading.interview import Interview
from metadid_core.studies import numbers, words
from metadid_core.studies.numbers import quote

_WEEKS_IN = {"days": 1 / 7, "weeks": 1.0, "months": 365.25 / 12 / 7, "years": 365.25 / 7}
_UNITS = {
    "days": "days?|d",
    "weeks": "weeks?|wks?|w",
    "months": "months?|mths?|mos?",
    "years": "years?|yrs?|y",
}
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_SPELLED = "(in)?(days|weeks?|wks?|months?|years)"
_HEADING = re.compile(f"(followup|fu|time(point)?)(time|length|duration)?({_SPELLED})?|weeks?|months?")


def column_among(cells: dict[str, list[str]]) -> str | None:
    """The one that plainly gives the follow-up, of these headings with their distinct cells."""
    timed = [
        name
        for name, labels in cells.items()
        if _HEADING.fullmatch(words.squash(name)) and any(_length(label) for label in labels)
    ]
    return max(timed, key=lambda name: bool(_unit(name)), default=None)


def stated(label: str) -> float | None:
    """The weeks in a label that has its own unit, such as "3 months"."""
    length, unit = _length(label), _unit(label)
    return None if length is None or unit is None else round(length * _WEEKS_IN[unit], 2)


def in_weeks(labels: Iterable[str], column: str, interview: Interview) -> dict[str, float]:
    """Those of a column's labels that give a length of time. Bare numbers take the heading's unit, or the user's."""
    found = {}
    for label in labels:
        weeks = stated(label)
        if weeks is None and _NUMBER.fullmatch(label):
            unit = _unit(column) or _asked_unit(column, interview)
            weeks = stated(f"{label} {unit}") if unit else None
        if weeks:
            found[label] = weeks
    return found


def asked(label: str, interview: Interview) -> float | None:
    when = quote(label) if label else "a row that names no time"
    return interview.ask_factor(f"weeks:{label}", f"How many weeks after baseline is {when}?")


def _asked_unit(column: str, interview: Interview) -> str | None:
    if column == "follow_up":
        return "weeks"
    options = {unit: unit.title() for unit in _WEEKS_IN}
    return interview.ask(f"time unit:{column}", f"What do the numbers under {quote(column)} count?", options)


def _length(label: str) -> float | None:
    found = _NUMBER.findall(label)
    return numbers.as_decimal(found[0]) if len(found) == 1 else None


def _unit(text: str) -> str | None:
    parts = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    units = [unit for unit, pattern in _UNITS.items() if any(re.fullmatch(pattern, part) for part in parts)]
    return units[0] if len(units) == 1 else None
