"""The rows of a sheet as the replies leave them, and what the questions about them share."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metadid_core.reading.headers import analyse
from metadid_core.reading.interview import Interview
from metadid_core.studies import numbers, percents, words
from metadid_core.studies.columns import MEASURES
from metadid_core.studies.numbers import quote

SAMPLE = 2_000
LEAVE_OUT = {"out": "Something else: leave these rows out"}
_FLAG = re.compile(r"[-+−]?\d?(\.0)?|[a-z]|pos\w*|neg\w*|normal|↑|↓", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to analyse. In those that are `changes`, what stands as "after" is a change.

    In `falls`, a positive change is a fall. `spreads` has "sd" or "se" where that overrules the headings.
    `names` has the table's name for each column that was asked about.
    """

    cells: pd.DataFrame
    changes: frozenset[int] = frozenset()
    falls: frozenset[int] = frozenset()
    spreads: Mapping[int, str] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)

    def naming(self, column: str, name: str) -> "Rows":
        return replace(self, names={**self.names, column: name})

    def without(self, column: str, label: str, interview: Interview) -> "Rows":
        interview.note(f"The sheet's rows where {column} is {shown(label)} were left out.")
        return replace(self, cells=self.cells[self.cells[column] != label])

    def placed(self, named: pd.DataFrame) -> pd.DataFrame:
        """These cells, under the standard names, with each number in the column that the replies give it."""
        if not (self.changes or self.falls or self.spreads):
            return named
        changes, falls = (named.index.isin(list(rows)) for rows in (self.changes, self.falls))
        spreads = named.index.map(self.spreads.get)
        for name in MEASURES:
            if "_post_" in name:
                named = _moved(named, changes, name, name.replace("_post_", "_change_"))
        for name in MEASURES:
            statistic, cell = name.split("_", 1)
            if other := {"sd": "se", "se": "sd"}.get(statistic):
                named = _moved(named, spreads == other, name, f"{other}_{cell}")
            elif name in percents.CHANGES and name in named:
                named = named.assign(**{name: named[name].mask(falls, named[name].map(numbers.negated))})
        # A design that was stated for values after treatment is not that of changes.
        return named.assign(design=named["design"].mask(changes, "")) if "design" in named else named


def _moved(named: pd.DataFrame, these: "NDArray[np.bool_]", source: str, target: str) -> pd.DataFrame:
    """A cell is never moved onto one that is filled."""
    if source not in named or not these.any():
        return named
    there = named.get(target, pd.Series("", index=named.index, dtype="str"))
    moves = there.map(numbers.is_missing) & these
    return named.assign(**{target: there.mask(moves, named[source]), source: named[source].mask(moves, "")})


def rewritten(column: "pd.Series[str]", values: "pd.Series[float]") -> "pd.Series[str]":
    """The column with these numbers in its cells. Where there is none, the text stays as it was typed."""
    cells = [
        cell
        if math.isnan(value)
        else numbers.write_plainly(float(f"{value:.12g}")) + "%" * percents.marked(cell)
        for cell, value in zip(column, values, strict=True)
    ]
    return pd.Series(cells, index=column.index, dtype="str")


def is_percent(label: str) -> bool:
    return analyse(label).percent and set(analyse(label).rest) <= {"from", "vs", "to", "since"}


def is_flag(label: str) -> bool:
    return numbers.is_missing(label) or words.squash(label) in words.YES_NO or bool(_FLAG.fullmatch(label))


def shown(label: str) -> str:
    return quote(label) if label else "blank"
