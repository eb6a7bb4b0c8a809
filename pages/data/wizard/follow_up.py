"""How long after baseline a row was measured, in weeks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from metadid_core.reading.headers import label_name, time_unit
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import labels, numbers, words
from metadid_core.studies.numbers import quote

_UNITS = {unit: unit.title() for unit in ("days", "weeks", "months", "years")}
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_HEADING = re.compile("time(point)?((in)?(days|weeks?|wks?|months?|years))?|weeks?|months?")


def column_among(cells: Mapping[str, Sequence[str]], *, repeats: bool) -> str | None:
    """The one that plainly gives the follow-up, of these headings with their distinct cells.

    A mere "Weeks" is taken for it only where a study's name `repeats`.
    """
    timed = [
        name
        for name, given in cells.items()
        if (label_name(name) == "follow_up" or (repeats and _HEADING.fullmatch(words.squash(name))))
        and any(_NUMBER.fullmatch(label) or stated(label) for label in given)
    ]
    return max(timed, key=lambda name: (label_name(name) is not None, bool(time_unit(name))), default=None)


def stated(label: str) -> float | None:
    """The weeks in a label that has its own unit, such as "3 months" or "Follow-up (week 8)"."""
    lengths, unit = _NUMBER.findall(label), time_unit(_NUMBER.sub(" ", label))
    return labels.weeks(f"{lengths[0]} {unit}") if unit and len(lengths) == 1 else None


def in_weeks(given: Iterable[str], column: str, interview: Interview) -> dict[str, float]:
    """Those of a column's labels that give a length of time. Bare numbers take the heading's unit, or the user's."""
    found = {}
    for label in given:
        unit = _unit(column, interview) if _NUMBER.fullmatch(label) else ""
        if weeks := stated(f"{label} {unit}"):
            found[label] = weeks
    return found


def named(rows: Rows, column: str | None, interview: Interview) -> Rows:
    """For a table that is taken as it stands: with this column as its follow-up, in weeks."""
    if column is None or "follow_up" in (*rows.cells.columns, *rows.names.values()):
        return rows
    weeks = in_weeks(rows.cells[column].unique(), column, interview)
    cells = rows.cells[column].replace({label: numbers.write_plainly(weeks[label]) for label in weeks})
    return replace(rows, cells=rows.cells.assign(**{column: cells})).naming(column, "follow_up")


def asked(label: str, interview: Interview) -> float | None:
    when = quote(label) if label else "a row that names no time"
    return interview.ask_factor(f"weeks:{label}", f"How many weeks after baseline is {when}?")


def _unit(column: str, interview: Interview) -> str:
    unit = "weeks" if column == "follow_up" else time_unit(column)
    question = f"What do the numbers under {quote(column)} count?"
    return unit or interview.ask(f"time unit:{column}", question, _UNITS) or ""
