"""The user's answers about a sheet, and the rows that they select."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from metadid_core.studies import numbers
from metadid_core.studies.columns import GROUPS, TIMES
from metadid_core.studies.study import Group, Time

Layout = Literal["comparison", "arm", "time", "effect", "person", "observation"]
Spread = Literal["sd", "se"]

LAYOUTS: dict[Layout, tuple[str, str]] = {
    "comparison": ("A comparison", "The treatment and control results are side by side."),
    "arm": ("One arm", "Treatment and control are on separate rows, with before and after side by side."),
    "time": ("One arm at one time", "Before and after are on separate rows too."),
    "effect": ("A reported effect", "An estimate with its standard error, and no group means."),
    "person": ("One person", "Each person's own values, with before and after side by side."),
    "observation": ("One person at one time", "Each person's own values, one to a row."),
}
INDIVIDUAL: tuple[Layout, ...] = ("person", "observation")
STATISTICS = ("n", "mean", "sd", "se")


class Slot(NamedTuple):
    """A part that a column can play. The time or group is None where the row itself says which."""

    statistic: str
    time: Time | None = None
    group: Group | None = None


@dataclass(frozen=True)
class Plan:
    layout: Layout = "comparison"
    #: Filter: the values to keep in each column, and (column, text) pairs that drop a row.
    keep: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    drop: tuple[tuple[str, str], ...] = ()
    #: Map: the columns that identify a study, and one to name it by if they are only codes.
    study: tuple[str, ...] = ()
    label: str | None = None
    arm: str | None = None
    group: str | None = None
    groups: Mapping[str, Group] = field(default_factory=dict)
    time: str | None = None
    times: Mapping[str, Time] = field(default_factory=dict)
    columns: Mapping[Slot, str] = field(default_factory=dict)
    direction: str | None = None
    randomised: str | None = None
    extras: tuple[str, ...] = ()
    #: What the second number in "12.3 (4.5)" is, and the decimal mark where the sheet does not show it.
    spread: Spread | None = None
    decimal: str | None = None
    #: Repeats: whether a study's arms merge, and the rows preferred where one arm has several.
    merge: bool = True
    chosen: frozenset[int] = frozenset()


def slots(layout: Layout) -> tuple[Slot, ...]:
    """Every part that a column can play in this layout."""
    if layout == "effect":
        return Slot("effect"), Slot("effect_se"), Slot("effect_variance")
    if layout == "person":
        return Slot("subject_id"), Slot("pre"), Slot("post")
    if layout == "observation":
        return Slot("subject_id"), Slot("value")
    groups = GROUPS if layout == "comparison" else (None,)
    times = (None,) if layout == "time" else TIMES
    cells = [Slot(statistic, time, group) for group in groups for time in times for statistic in STATISTICS]
    return (*cells, *(Slot("rho", None, group) for group in groups))


def filtered(cells: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    wanted = pd.Series(True, index=cells.index)
    for column, values in plan.keep.items():
        if values:
            wanted &= cells[column].isin(values)
    for column, text in plan.drop:
        if re.fullmatch("[0-9]+", text):  # Dropping code 12 must not drop 112.
            wanted &= ~cells[column].str.contains(f"(?:^|[^0-9]){text}(?:$|[^0-9])")
        elif text:
            wanted &= ~cells[column].str.contains(text, case=False, regex=False)
    return cells[wanted]


def filled(column: "pd.Series[str]", most: int = 2_000) -> list[str]:
    """The distinct cells that say something, in order of appearance."""
    return [cell for cell in column.unique()[:most] if not numbers.is_missing(cell)]


def tally(column: "pd.Series[str]", most: int = 2_000) -> dict[str, int]:
    """The number of rows with each value, commonest first."""
    return {str(cell): int(count) for cell, count in column.value_counts().head(most).items() if cell}
