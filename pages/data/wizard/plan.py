"""The user's answers about a sheet, and the rows that they select."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import pandas as pd
from pydantic import BeforeValidator, PlainSerializer

from metadid_core.reading.unclear.outcomes import describes_rows
from metadid_core.studies import numbers
from metadid_core.studies.columns import GROUPS, TIMES
from metadid_core.studies.study import Group, Time

Layout = Literal["comparison", "arm", "time", "effect", "person", "observation"]
Spread = Literal["sd", "se"]
Standing = Literal["lower", "upper", "both", "t", "p"]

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
TIMELESS = ("rho", "clusters")


class Slot(NamedTuple):
    """A part that a column can play. The time or group is None where the row itself says which."""

    statistic: str
    time: Time | None = None
    group: Group | None = None


class StandIn(NamedTuple):
    """A column from which the SD is derived where the column `mean` has none beside it."""

    mean: str
    kind: Standing
    column: str


# A key in JSON can only be text, so there the columns are a list of pairs.
Columns = Annotated[
    Mapping[Slot, str],
    PlainSerializer(lambda columns: list(columns.items())),
    BeforeValidator(
        lambda given: {tuple(slot): name for slot, name in given} if isinstance(given, list) else given
    ),
]


@dataclass(frozen=True)
class Plan:
    layout: Layout = "comparison"
    #: Filter: the values to keep in each column, and (column, text) pairs that drop a row.
    keep: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    drop: tuple[tuple[str, str], ...] = ()
    #: Map: the columns that identify a study, and one to name it by if they are only codes.
    study: tuple[str, ...] = ()
    label: str | None = None
    #: Each value of `outcome` is analysed apart. The next three tell a study's rows apart within one outcome.
    outcome: str | None = None
    arm: str | None = None
    measure: str | None = None
    follow_up: str | None = None
    group: str | None = None
    groups: Mapping[str, Group] = field(default_factory=dict)
    time: str | None = None
    times: Mapping[str, Time] = field(default_factory=dict)
    columns: Columns = field(default_factory=dict)
    stand_ins: tuple[StandIn, ...] = ()
    sides_known: bool = True  # False while it is a guess which of two sets of columns is the treated one
    direction: str | None = None
    randomised: str | None = None
    icc: str | None = None
    crossover: str | None = None
    extras: tuple[str, ...] = ()
    #: What the second number in "12.3 (4.5)" is, where the headings say.
    spread: Spread | None = None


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
    return (*cells, *(Slot(statistic, None, group) for statistic in TIMELESS for group in groups))


def swapped(plan: Plan) -> Plan:
    """The plan with the treatment and control columns exchanged."""
    other: dict[Group | None, Group | None] = {"control": "treatment", "treatment": "control", None: None}
    return replace(plan, columns={s._replace(group=other[s.group]): name for s, name in plan.columns.items()})


def key(plan: Plan) -> list[str]:
    """The columns that should tell a sheet's rows of summaries apart."""
    names = (
        () if plan.layout in INDIVIDUAL else (*plan.study, plan.arm, plan.group, plan.time, *_labels(plan))
    )
    return list(dict.fromkeys(name for name in names if name))


def _labels(plan: Plan) -> tuple[str | None, ...]:
    return plan.outcome, plan.measure, plan.follow_up


def spare(cells: pd.DataFrame, plan: Plan) -> list[str]:
    """The columns that the plan has no other use for."""
    used = _used(plan)
    return [name for name in cells.columns if name not in used]


def named_columns(plan: Plan) -> set[str]:
    """Those that a sheet must have for the plan to be carried out."""
    return {*_used(plan), *filter(None, [plan.arm]), *plan.extras, *plan.keep, *dict(plan.drop)}


def _used(plan: Plan) -> set[str]:
    roles = (plan.label, plan.group, plan.time, plan.direction, plan.randomised, plan.icc, plan.crossover)
    stand_ins = (part.column for part in plan.stand_ins)
    return {*plan.study, *plan.columns.values(), *stand_ins, *filter(None, (*roles, *_labels(plan)))}


def filled_down(cells: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """People write a study's name, or its outcome's or an arm's, once for all of its rows."""
    if not plan.study:
        return cells
    continues = (cells[list(plan.study)] == "").all(axis=1)
    cells = cells.copy()
    for name in filter(None, (*plan.study, plan.label)):
        cells[name] = cells[name].mask(continues & (cells[name] == "")).ffill().fillna("")
    if plan.layout in INDIVIDUAL:
        return cells
    within = list(plan.study)
    for name in filter(None, (plan.group, plan.arm) if plan.layout == "time" else ()):
        cells[name] = _continued(cells, name, within)
    # As with merged cells, a label does not run on past a change in one to its left.
    labels = {*_labels(plan), *filter(describes_rows, spare(cells, plan))}
    for name in filter(labels.__contains__, cells.columns):
        cells[name] = _continued(cells, name, within)
        within.append(name)
    return cells


def _continued(cells: pd.DataFrame, name: str, within: list[str]) -> "pd.Series[str]":
    return cells[name].mask(cells[name] == "").groupby([cells[key] for key in within]).ffill().fillna("")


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
