"""A faulty cell that is merged or converted cannot be mended in the table afterwards, so it is asked for first."""

from collections.abc import Mapping, Sequence

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.studies import codes, numbers
from metadid_core.studies.numbers import quote
from metadid_core.studies.rows import out_of_range
from pages.data.wizard.arms import Assembly
from pages.data.wizard.plan import TIMELESS, Plan, Slot

Values = Mapping[int, Mapping[Slot, float | str]]


def corrected(
    cells: pd.DataFrame, studies: Sequence[Assembly], values: Values, plan: Plan, interview: Interview
) -> pd.DataFrame:
    """The sheet with what the user has typed. A reply that is no number leaves its question open."""
    suspects = set(codes.suspects([_numbers(study, values) for study in studies]))
    typed = {}
    for at, study in enumerate(studies):
        for row, slot in study.hidden:
            column = plan.columns.get(slot) or plan.columns[slot._replace(statistic="mean")]
            cell, value = str(cells.at[row, column]), values[row].get(slot)
            if value is None:
                cause = "This is missing."
            elif isinstance(value, str):
                cause = f"{quote(cell)} is not a number."
            elif fault := out_of_range(_like(slot), value):
                cause = fault[0]
            elif (at, (row, slot)) in suspects:
                cause = codes.looks_coded(quote(cell))
            else:
                continue
            text = f"{study.name}, row {row}, {quote(column)}: {cause} Type the cell as it should be, or NR."
            if reply := interview.ask(f"cell:{study.name}:{row}:{column}", text, {}):
                typed[row, column] = reply.strip()
    if typed:
        cells = cells.copy()
    for (row, column), reply in typed.items():
        interview.note(f"In row {row} of the sheet, {column} was corrected to {quote(reply)}.")
        cells.at[row, column] = reply
    return cells


def still_faulty(studies: Sequence[Assembly], values: Values) -> list[str]:
    """A sentence for each such cell that cannot be used even as it now stands."""
    return [
        f"{study.name}, row {row}: {quote(value if isinstance(value, str) else numbers.write(value))} cannot be used."
        for study in studies
        for row, slot in study.hidden
        if (value := values[row].get(slot)) is not None
        and (isinstance(value, str) or out_of_range(_like(slot), value))
    ]


def _like(slot: Slot) -> str:
    """A standard column that takes the same values."""
    return "n_treatment" if slot.statistic == "n" else f"{slot.statistic}_{slot.time or 'post'}_treatment"


def _numbers(study: Assembly, values: Values) -> dict[tuple[int, Slot], tuple[codes.Kind, float]]:
    return {
        (row, slot): (kind, value)
        for row in study.rows
        for slot, value in values[row].items()
        if isinstance(value, float)
        and slot.statistic not in TIMELESS
        and (kind := codes.kind_of(_like(slot)))
    }
