"""The columns that say a row's arm, measure and follow-up, under whatever heading."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading import headers
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import numbers
from metadid_core.studies.labels import weeks


def found(cells: pd.DataFrame, own: Sequence[str]) -> dict[str, str]:
    """The heading of each, by its standard name. A column that has that very name keeps it."""
    headings: dict[str, str] = {}
    for heading in own:
        name = headers.label_name(heading)
        if not name or (heading != name and name in cells.columns):
            continue
        # With no rows to tell apart, it only describes the studies.
        if heading == name or (name == "follow_up" and _gives_times(cells[heading])) or _repeats(cells):
            headings.setdefault(name, heading)
    return headings


def _repeats(cells: pd.DataFrame) -> bool:
    """Whether some study has several rows."""
    studies = [name for name in cells.columns if headers.summary_name(name) == "study_id"]
    return bool(studies) and bool(cells.duplicated(studies).any())


def settle(rows: Rows, headings: Mapping[str, str], interview: Interview) -> Rows:
    for name, heading in headings.items():
        if heading == name or heading in rows.names or name in rows.names.values():
            continue
        rows = rows.naming(heading, name)
        if name == "follow_up":
            rows = _with_unit(rows, heading, interview)
    return rows


def _with_unit(rows: Rows, heading: str, interview: Interview) -> Rows:
    """The heading's unit moves into the cells, since the heading goes."""
    column, unit = rows.cells[heading].astype("str").fillna(""), headers.time_unit(heading)
    bare = [
        cell for cell in column.unique() if not numbers.is_missing(cell) and numbers.parse(cell) is not None
    ]
    if bare and unit is None:
        interview.note(f"The column {heading} names no unit, and was read as weeks.")
    if unit in (None, "weeks"):
        return rows
    column = column.mask(column.isin(bare), column + f" {unit}")
    return replace(rows, cells=rows.cells.assign(**{heading: column}))


def _gives_times(column: pd.Series) -> bool:
    """Rather than words such as "short" or "yes"."""
    return any(weeks(cell) is not None for cell in column.dropna().astype("str").unique())
