"""Conversions of the table that a sheet gives, made within each of its outcomes."""

import re
from dataclasses import replace

import pandas as pd

from metadid_core.reading import units
from metadid_core.reading.interview import Interview
from metadid_core.studies import numbers, tables
from metadid_core.studies.dataset import Dataset
from metadid_core.work import edits
from metadid_core.work.splitting import rows_by_outcome, split
from pages.data.lending import borrowed_sds

#: The key of the reply that asks for missing SDs to be borrowed.
BORROW = "borrow"
_DESIGN = re.compile(r"design|(study|trial).?type", re.IGNORECASE)
_CROSSOVER = re.compile(r"cross.?over", re.IGNORECASE)


def with_crossovers(data: Dataset, interview: Interview) -> Dataset:
    """A sheet's own word for a design may call a trial a crossover, although only its first period is given."""
    columns = tables.by_column(data.table)
    marks = columns.get("crossover", [""] * len(data.table.rows))
    changes = {}
    for name in filter(_DESIGN.search, columns):
        for row, label in enumerate(columns[name]):
            if marks[row] or not _CROSSOVER.search(label):
                continue
            changes[row, "crossover"] = (
                interview.ask(
                    f"crossover:{label}",
                    f"In the trials marked {numbers.quote(label)}, are the treated and the controls the same people?",
                    {"yes": "Yes: each person had both", "no": "No: only the first period is given"},
                )
                or ""
            )
    return replace(data, table=edits.edit(data, changes).data.table) if changes else data


def with_units(data: Dataset, interview: Interview) -> Dataset:
    if not (name := units.settled_column(data)):
        return data
    cells = pd.DataFrame(tables.by_column(tables.settled(data.table)), dtype="str")
    converted = cells.copy()
    for outcome, rows in (rows_by_outcome(data.table) or {"": list(cells.index)}).items():
        if cells[name][rows].nunique() > 1:
            converted.loc[rows] = units.in_one_unit(cells.loc[rows], name, interview, outcome)
    if converted.equals(cells):
        return data
    return replace(
        data, table=tables.from_columns({name: converted[name].to_list() for name in converted.columns})
    )


def borrowable(data: Dataset) -> edits.Changes:
    """The SDs that each outcome's studies can lend one another, by row of the whole table."""
    rows = {name: row for row, name in enumerate(tables.names(data.table))}
    changes: dict[tuple[int, str], str] = {}
    for part in split(data):
        whole = list(part.ids)
        changes |= {(rows[whole[row]], name): sd for (row, name), sd in borrowed_sds(part.data).items()}
    return changes


def with_borrowed(data: Dataset, interview: Interview) -> Dataset:
    if not (interview.replies.get(BORROW) and (changes := borrowable(data))):
        return data
    return replace(data, table=edits.edit(data, changes).data.table)
