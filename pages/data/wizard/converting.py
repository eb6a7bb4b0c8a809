"""Conversions of the table that a sheet gives, made within each of its outcomes."""

from dataclasses import replace

import pandas as pd

from metadid_core.reading import units
from metadid_core.reading.interview import Interview
from metadid_core.studies import tables
from metadid_core.studies.dataset import Dataset
from metadid_core.work.splitting import rows_by_outcome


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
