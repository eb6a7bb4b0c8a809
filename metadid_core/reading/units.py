"""Rows in different units are brought to one, by factors that the user gives. None is ever guessed."""

from collections.abc import Mapping, Sequence

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.outcomes import under
from metadid_core.reading.unclear.rows import rewritten, shown
from metadid_core.studies import numbers, percents, tables, words
from metadid_core.studies.columns import ESTIMATES, MEASURES, describe
from metadid_core.studies.dataset import Dataset, Table
from metadid_core.studies.hints.splits import UNITS
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote
from metadid_core.studies.study import Study

_OWN = {"own": "Each its own: the effect will be standardised, or a percentage"}


def column_of(columns: Mapping[str, Sequence[str]]) -> str | None:
    """The one headed as the unit, unless it counts units."""
    headed = (name for name in columns if UNITS.fullmatch(name))
    return next((name for name in headed if None in map(numbers.parse, columns[name])), None)


def spelling(unit: str) -> str:
    """Alike for "µU/mL" and "uU / ml"; empty where no unit is given."""
    plain = "".join(unit.casefold().split()).replace("μ", "u")
    return "" if numbers.is_missing(unit) else plain.removesuffix("s") or plain


def among(studies: Sequence[Study]) -> list[str]:
    """The different units that these rows give."""
    found: dict[str, str] = {}
    for study in studies:
        for name, cell in study.extras.items():
            if isinstance(cell, str) and UNITS.fullmatch(name) and spelling(cell):
                found.setdefault(spelling(cell), cell)
    return list(found.values())


def by_row(table: Table) -> Sequence[str]:
    columns = tables.by_column(table)
    return columns[name] if (name := column_of(columns)) else [""] * len(table.rows)


def shared(table: Table) -> str:
    """The unit that every row gives, if there is one."""
    cells = by_row(table)
    return cells[0] if len(set(map(spelling, cells))) == 1 and spelling(cells[0]) else ""


def settled_column(data: Dataset) -> str | None:
    """The column whose units an import asks about. Each person's own values are never rewritten."""
    return None if data.samples else column_of(tables.by_column(data.table))


def in_one_unit(cells: pd.DataFrame, name: str, interview: Interview, outcome: str = "") -> pd.DataFrame:
    """These rows of one outcome, whose units are in the column `name`."""
    bound = _in_own_units(cells)
    spelt = cells[name].map(spelling)
    measured = cells[name][bound.any(axis=1)]
    labels: dict[str, str] = {
        str(unit): label for unit, label in measured.groupby(spelt, sort=False).first().items()
    }
    # A blank under "Unit" is one not given, but in a column of marks it is the unmarked kind.
    targets = {unit: label for unit, label in labels.items() if unit or not UNITS.fullmatch(name)}
    if len(targets) < 2:
        return cells
    key, of = (f"{outcome}:{name}", f" of {quote(outcome)}") if outcome else (name, "")
    counts = spelt[measured.index].value_counts()
    reply = interview.ask(
        f"unit:{key}",
        f"The rows{of} differ in unit. Which unit should the results be in?",
        {
            f"as {label}": f"{label or 'Blank'} ({counts[unit]:,} of {len(measured):,} rows)"
            for unit, label in targets.items()
        }
        | _OWN,
    )

    def note(text: str) -> None:
        interview.note(f"{under(outcome)} {text}" if outcome else text[0].upper() + text[1:])

    if reply in _OWN:
        note(f"the results were left in their own units: {listed(list(map(shown, labels.values())))}.")
    if reply is None or reply in _OWN:
        return cells
    target, cells = reply.removeprefix("as "), cells.copy()
    for unit, label in labels.items():
        text = f"By what number are values{of} in {shown(label)} multiplied to give {shown(target)}?"
        if label == target or not (factor := interview.ask_factor(f"factor:{key}:{target}:{label}", text)):
            continue
        these = (spelt == unit) & bound.any(axis=1)
        note(
            f"the results of {_names(cells[these])} were multiplied by {numbers.write_plainly(factor)}, "
            f"from {shown(label)} to {shown(target)}."
        )
        for column in bound.columns:
            values = cells[column].map(numbers.as_decimal).where(these & bound[column])
            if (unread := these & bound[column] & values.isna()).any():
                note(
                    f"the {describe(column)} of {_names(cells[unread])} is no number, and was not converted."
                )
            cells[column] = rewritten(cells[column], values * factor ** (1 + (column == "effect_variance")))
        spelt = spelt.mask(these, spelling(target))
    return cells.assign(**{name: cells[name].mask(spelt == spelling(target), target)})


def _names(cells: pd.DataFrame) -> str:
    return listed(list(cells["study_id"].unique()))


def _in_own_units(cells: pd.DataFrame) -> pd.DataFrame:
    """Which of the results' cells hold something in the outcome's units. The rest are free of them."""
    blank = pd.Series("", index=cells.index)
    scales = cells.get("effect_scale", blank).map(words.squash).map(words.SCALE_WORDS.get)
    shares = cells.get("change_unit", blank).map(words.squash).map(percents.UNIT_WORDS.get)
    bound = {}
    for column in cells.columns.intersection([*MEASURES, *ESTIMATES]):
        free = scales != "absolute" if column in ESTIMATES else blank != ""
        if column in percents.CHANGES:
            free = shares.isin(["percent", "fraction"]) | (cells[column].map(percents.marked) & shares.isna())
        bound[column] = ~free & ~cells[column].map(numbers.is_missing)
    return pd.DataFrame(bound, index=cells.index)
