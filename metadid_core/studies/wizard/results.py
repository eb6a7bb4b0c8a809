"""The numbers in a sheet's mapped columns, read row by row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from metadid_core.studies import numbers
from metadid_core.studies.numbers import Ambiguous, Reading, Style
from metadid_core.studies.wizard.plan import Plan, Slot


@dataclass
class Results:
    """For each row, its filled slots: a number, or the text where the cell is not one.

    `pair` and `doubt` are examples of the cells that need the plan's `spread` and `decimal`.
    """

    rows: dict[int, dict[Slot, float | str]] = field(default_factory=dict)
    style: Style = field(default_factory=Style)
    pair: str | None = None
    doubt: str | None = None


def read_results(sheet: pd.DataFrame, rows: "pd.Index[int]", plan: Plan) -> Results:
    """Read these rows. The whole sheet, not just they, shows how its numbers are written."""
    results = Results({int(row): {} for row in rows})
    texts: dict[Slot, dict[int, str]] = {slot: {} for slot in plan.columns}
    for slot, name in plan.columns.items():
        for row, cell in zip(sheet.index, sheet[name].to_list(), strict=True):
            pair = numbers.split_pair(cell) if slot.statistic == "mean" else None
            if pair and row in results.rows:
                results.pair = results.pair or cell
            if pair and plan.spread:
                cell = pair[0]
                texts.setdefault(slot._replace(statistic=plan.spread), {}).setdefault(row, pair[1])
            if not numbers.is_missing(cell):
                texts[slot][row] = cell

    results.style = style = _style(texts)
    for slot, column in texts.items():
        readings = numbers.read_column(list(column.values()), style, count=slot.statistic == "n")
        for (row, cell), reading in zip(column.items(), readings, strict=True):
            if row not in results.rows:
                continue
            if isinstance(reading, Ambiguous):
                results.doubt = results.doubt or cell
            value = _decided(reading, plan.decimal)
            if value is None or not math.isnan(value):
                results.rows[row][slot] = cell if value is None else value
    return results


def read_described(cells: list[str], style: Style, plan: Plan) -> list[str]:
    """A study-level column, with its numbers rewritten as the results are, to keep their meaning."""
    readings = numbers.read_column(cells, style + Style.of(cells))
    values = (_decided(reading, plan.decimal) for reading in readings)
    return [
        numbers.write_plainly(value)
        if value is not None and not math.isnan(value) and {".", ","} & set(cell)
        else cell
        for cell, value in zip(cells, values, strict=True)
    ]


def _style(texts: Mapping[Slot, Mapping[int, str]]) -> Style:
    columns = {repr(slot): list(column.values()) for slot, column in texts.items()}
    return numbers.style_of(columns, (repr(slot) for slot in texts if slot.statistic == "n"))


def _decided(reading: Reading, decimal: str | None) -> float | None:
    if not isinstance(reading, Ambiguous):
        return reading
    return reading.given(decimal) if decimal else None
