"""A column may flag the studies whose scale runs the other way."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading import headers
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows, is_flag, shown
from metadid_core.studies import numbers, words
from metadid_core.studies.columns import as_covariate
from metadid_core.studies.numbers import quote

_DIRECTION = re.compile(
    r"revers|inver[ts]|flip|direction|better|worse|good|improve|benefi|increase|decrease|polarity|multipl[iy]|favou?r"
    r"|(?<![a-z])(sign|dir|rev)(?![a-z])",
    re.IGNORECASE,
)
_OF_SCORES = re.compile(r"\b(high|low)(er)? (score|value)", re.IGNORECASE)
_WAY = re.compile(
    rf"better|worse|revers|^(in|de)crease$|\b(high|low)(er)?\b.*(improv|good|bad)|{_OF_SCORES.pattern}",
    re.IGNORECASE,
)
_UP_OR_DOWN = re.compile(r"high|low|increas|decreas|better|worse|revers", re.IGNORECASE)
_WAYS = {"higher": "Higher is better", "lower": "Lower is better", "neither": "This column does not say"}


def settle(rows: Rows, own: Sequence[str], interview: Interview) -> Rows:
    if any(_states_direction(rows.cells, name) for name in rows.cells.columns):
        return rows
    for name in own:
        if name not in rows.names and _hints_direction(rows.cells[name]):
            rows = with_directions(rows, name, interview)
            if rows.names[name] == "direction":
                break
    return rows


def _states_direction(cells: pd.DataFrame, name: str) -> bool:
    return headers.summary_name(name) == "direction" and any(
        words.squash(str(label)) in words.DIRECTION_WORDS for label in cells[name].unique()
    )


def _hints_direction(column: "pd.Series[str]") -> bool:
    """A column with one value throughout turns no study against another, and is left alone."""
    labels = column.unique()
    if not 1 < len(labels) <= 6:
        return False
    if _DIRECTION.search(str(column.name)):
        return all(
            is_flag(label) or _UP_OR_DOWN.search(label) or words.squash(label) in words.DIRECTION_WORDS
            for label in labels
        )
    said = [label for label in labels if not numbers.is_missing(label)]
    if _OF_SCORES.search(str(column.name)):
        return all(is_flag(label) or numbers.parse(label) is None for label in said)
    return sum(bool(_WAY.search(label)) and len(label) <= 50 for label in said) > len(said) / 2


def with_directions(rows: Rows, name: str, interview: Interview) -> Rows:
    column = rows.cells[name]
    remedy = (
        "Give each study higher or lower in a column called direction. "
        f"If this column is about something else, rename it {quote(as_covariate(name))}."
    )
    ways = {}
    for label in sorted(column.unique(), key=numbers.is_missing):
        options = _WAYS | ({"neither": "It is not known"} if numbers.is_missing(label) else {})
        text = f"Where {quote(name)} is {shown(label)}, which way is better?"
        ways[label] = interview.ask(f"direction:{name}:{label}", text, options, remedy)
        if ways[label] == "neither" and not numbers.is_missing(label):
            return rows.naming(name, as_covariate(name))
    interview.note(f"Which way is better was taken from the column {name}.")
    directions = column.map({label: way if way in ("higher", "lower") else "" for label, way in ways.items()})
    return replace(rows, cells=rows.cells.assign(**{name: directions})).naming(name, "direction")
