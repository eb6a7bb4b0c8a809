"""The numbers in a sheet's mapped columns, read row by row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from metadid_core.reading.headers import analyse
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import numbers, percents
from metadid_core.studies.numbers import Ambiguous, Reading, Style
from pages.data.wizard.plan import TIMELESS, Plan, Slot


class Percentage(float):
    """A number that had a % sign, in its cell, its heading or its row's label."""


@dataclass
class Results:
    """For each row, its filled slots: a number, or the text where the cell is not one."""

    rows: dict[int, dict[Slot, float | str]] = field(default_factory=dict)
    style: Style = field(default_factory=Style)
    notes: dict[int, list[str]] = field(default_factory=dict)
    warnings: dict[int, list[str]] = field(default_factory=dict)


def read_results(sheet: pd.DataFrame, rows: Rows, plan: Plan, interview: Interview) -> Results:
    """Read these rows. The whole sheet, not just they, shows how its numbers are written."""
    results = Results({int(row): {} for row in rows.cells.index})
    texts: dict[Slot, dict[int, str]] = {slot: {} for slot in plan.columns}
    times = sheet[plan.time].to_list() if plan.time else [""] * len(sheet)
    spread = _spread(sheet.loc[rows.cells.index.difference(list(rows.spreads))], plan, interview)
    for slot, name in plan.columns.items():
        for row, cell, time in zip(sheet.index, sheet[name].to_list(), times, strict=True):
            if slot.statistic not in ("n", *TIMELESS) and (analyse(name).percent or analyse(time).percent):
                cell = percents.mark(cell)
            said = rows.spreads.get(row)
            if (second := said or spread) and slot.statistic == "mean" and (pair := numbers.split_pair(cell)):
                cell = pair[0]
                texts.setdefault(slot._replace(statistic=second), {}).setdefault(row, pair[1])
            if numbers.is_missing(cell):
                continue
            if said and slot.statistic in ("sd", "se") and slot.statistic != said:
                texts.setdefault(slot._replace(statistic=said), {}).setdefault(row, cell)
            else:
                texts[slot][row] = cell

    results.style = style = _style(texts)
    for slot, column in texts.items():
        readings = numbers.read_column(list(column.values()), style, count=slot.statistic == "n")
        for (row, cell), reading in zip(column.items(), readings, strict=True):
            if row not in results.rows:
                continue
            if isinstance(reading, Ambiguous):
                meanings = {mark: numbers.write_plainly(reading.given(mark)) for mark in ".,"}
                interview.ask("decimal", f"What does {numbers.quote(cell)} mean?", meanings)
            value = _decided(reading, interview)
            if value is None:
                results.rows[row][slot] = cell
            elif not math.isnan(value):
                results.rows[row][slot] = Percentage(value) if percents.marked(cell) else value
    return results


def _spread(rows: pd.DataFrame, plan: Plan, interview: Interview) -> str | None:
    """What the second number is in cells such as "12.3 (4.5)", if there are any."""
    cells = (cell for slot, name in plan.columns.items() if slot.statistic == "mean" for cell in rows[name])
    if not (pair := next(filter(numbers.split_pair, cells), None)):
        return plan.spread
    spread = plan.spread or interview.ask(
        "spread",
        f"In cells such as {numbers.quote(pair)}, what is the second number?",
        {"sd": "A standard deviation (SD)", "se": "A standard error (SE)"},
    )
    if spread:
        interview.note(f"Cells such as {numbers.quote(pair)} were read as a mean and its {spread.upper()}.")
    return spread


def read_described(cells: list[str], style: Style, interview: Interview) -> list[str]:
    """A study-level column, with its numbers rewritten as the results are, to keep their meaning."""
    readings = numbers.read_column(cells, style + Style.of(cells))
    values = (_decided(reading, interview) for reading in readings)
    return [
        numbers.write_plainly(value)
        if value is not None and not math.isnan(value) and {".", ","} & set(cell)
        else cell
        for cell, value in zip(cells, values, strict=True)
    ]


def _style(texts: Mapping[Slot, Mapping[int, str]]) -> Style:
    columns = {repr(slot): list(column.values()) for slot, column in texts.items()}
    return numbers.style_of(columns, (repr(slot) for slot in texts if slot.statistic == "n"))


def _decided(reading: Reading, interview: Interview) -> float | None:
    if not isinstance(reading, Ambiguous):
        return reading
    return reading.given(mark) if (mark := interview.replies.get("decimal")) else None
