"""Tables of text: accessing and joining them, parsing their numbers, and giving each row an id and labels."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from metadid_core.studies import numbers
from metadid_core.studies.columns import ALL_COUNTS, EVENTS, NUMERIC, ROW_LABELS, STANDARD
from metadid_core.studies.dataset import Table
from metadid_core.studies.numbers import Ambiguous, DecimalStyle, Reading
from metadid_core.studies.words import one_spelling, vocabulary

#: The unit of time that each word means.
TIME_UNITS: dict[str, str] = vocabulary(
    {
        "hours": "h, hr, hrs, hour, hours",
        "days": "d, day, days",
        "weeks": "w, wk, wks, week, weeks",
        "months": "m, mo, mos, mth, mths, month, months",
        "years": "y, yr, yrs, year, years",
    }
)
# So that 3 months are 13 weeks, and 12 months a year.
_WEEKS = {"hours": 1 / 168, "days": 1 / 7, "weeks": 1, "months": 52 / 12, "years": 52}
_COUNTS = (*ALL_COUNTS, *EVENTS)
_DURATION = re.compile(r"(?P<count>[-−]?[\d.,]+)[ -]?(?P<unit>[a-z]+)\.?")
_OCCASION = re.compile(r"(?P<unit>[a-z]{2,}) ?(?P<count>[\d.,]+)")


class RowLabel(NamedTuple):
    """A row's arm, measure and follow-up as they are displayed. A part that is not given is blank."""

    arm: str = ""
    measure: str = ""
    follow_up: str = ""


_UNSTATED = RowLabel("arm not stated", "measure not stated", "follow-up not stated")


@lru_cache(maxsize=4_000)
def weeks(cell: str) -> float | None:
    """Parse a follow-up time such as "12", "6 months" or "Week 8" into weeks.

    Returns NaN for a blank cell, and None for text that is not a length of time.
    """
    text = " ".join(cell[:100].casefold().split())
    if not (found := _DURATION.fullmatch(text) or _OCCASION.fullmatch(text)):
        return None if numbers.parse(cell) is None or "%" in cell else numbers.as_decimal(cell)
    if found["unit"] not in TIME_UNITS or numbers.parse(found["count"]) is None:
        return None
    return round(numbers.as_decimal(found["count"]) * _WEEKS[TIME_UNITS[found["unit"]]], 6)


def normalise_labels(column: str, cells: Sequence[str]) -> list[str]:
    """Normalise an arm, measure or follow-up column, so that cells with one meaning have the same text."""
    if column == "follow_up":
        labels = {cell: _time(cell) for cell in set(cells)}
    else:  # Sorted, so that the spelling that stands does not depend on the order of the rows.
        given = (cell for cell in set(cells) if cell.casefold() == "none" or not numbers.is_missing(cell))
        labels = {cell: " ".join(word.split()) for cell, word in one_spelling(sorted(given)).items()}
    return [labels.get(cell, "") for cell in cells]


def distinguishing_labels(labels: Sequence[RowLabel]) -> list[str]:
    """Describe each row of one study by the label parts that vary between its rows, as in "CBT, 12 weeks"."""
    varying = [at for at, part in enumerate(zip(*labels, strict=True)) if len(set(part)) > 1]
    return [", ".join(label[at] or _UNSTATED[at] for at in varying) for label in labels]


def _time(cell: str) -> str:
    """Format a follow-up time in weeks. Text that is not a length of time is returned unchanged."""
    if (length := weeks(cell)) is None:
        return cell
    return "" if math.isnan(length) else f"{length:.4g} week{'s' * (length != 1)}"


def by_column(table: Table) -> dict[str, list[str]]:
    """Return a table's cells by column name, without surrounding spaces."""
    return {
        name.strip(): [row[at].strip() if at < len(row) else "" for row in table.rows]
        for at, name in enumerate(table.columns)
    }


def from_columns(columns: Mapping[str, Sequence[str]]) -> Table:
    """Build a table from columns of equal length."""
    return Table(tuple(columns), tuple(zip(*columns.values(), strict=True)))


def from_records(records: Sequence[Mapping[str, str]], first: Iterable[str] = ()) -> Table:
    """Build a table from one mapping per row. Its columns are `first`, then any other that a row fills."""
    others = (name for record in records for name, cell in record.items() if cell)
    columns = tuple(dict.fromkeys([*first, *others]))
    return Table(columns, tuple(tuple(record.get(name, "") for name in columns) for record in records))


def records(table: Table) -> list[dict[str, str]]:
    """Return a table's rows, each as a mapping from column name to text."""
    return [dict(zip(table.columns, row, strict=False)) for row in table.rows]


def labels_of(record: Mapping[str, str]) -> tuple[str, ...]:
    """Return a row's study name, arm, measure and follow-up, normalised for comparison."""
    return tuple(canonical(record.get(name, "")) for name in ("study_id", *ROW_LABELS))


def column(table: Table, name: str) -> list[str]:
    """Return the cells of one column, or blanks if the table has no such column."""
    at = {heading.strip(): at for at, heading in enumerate(table.columns)}.get(name)
    return [row[at].strip() if at is not None and at < len(row) else "" for row in table.rows]


def typed_names(table: Table) -> list[str]:
    """Return each row's study name as it was typed."""
    return column(table, "study_id")


class RowIdentity(NamedTuple):
    """A row's unique id and its label. `part_of` is the study's name if the study has several labelled rows."""

    id: str
    part_of: str
    label: RowLabel


@lru_cache(maxsize=16)
def row_identities(table: Table) -> tuple[RowIdentity, ...]:
    """Give each row a unique id: its study's name, plus the labels that distinguish it from the study's others.

    The row number is added if the id would still be a duplicate.
    """
    typed = typed_names(table)
    labels = list(map(RowLabel, *(normalise_labels(name, column(table, name)) for name in ROW_LABELS)))
    studies = defaultdict(list)
    for row, name in enumerate(typed):
        studies[canonical(name)].append(row)
    parts = {
        row: (f"{study} ({difference})", study)
        for study, rows in studies.items()
        if study and len(rows) > 1
        for row, difference in zip(rows, distinguishing_labels([labels[row] for row in rows]), strict=True)
        if difference
    }
    found: dict[str, RowIdentity] = {}
    for row, label in enumerate(labels):
        name, study = parts.get(row) or (typed[row] or f"Row {row + 1}", "")
        while canonical(name) in found:
            name += f" (row {row + 1})"
        found[canonical(name)] = RowIdentity(name, study, label)
    return tuple(found.values())


def names(table: Table) -> tuple[str, ...]:
    """Return each row's unique id, such as "Hoyer 2009 (PSWQ, 15 weeks)"."""
    return tuple(place.id for place in row_identities(table))


def study_names(table: Table) -> dict[str, str]:
    """Map each row id to its study's name, which identifies the study across rows and outcomes."""
    return dict(zip(names(table), map(canonical, typed_names(table)), strict=True))


def rows_called(table: Table, typed: Iterable[str]) -> list[str]:
    """Expand row ids and study names into row ids. An unknown name is returned unchanged.

    The first row of a repeated name has that name as its id, so it can also be called "Smith 2010 (row 3)".
    """
    meant = defaultdict(list)
    for number, (name, study) in enumerate(study_names(table).items(), 1):
        for called in {name, study, f"{name} (row {number})"}:
            meant[canonical(called)].append(name)
    return list(dict.fromkeys(row for name in typed for row in meant.get(canonical(name), [name])))


@lru_cache(maxsize=20_000)
def canonical(name: str) -> str:
    """Normalise the Unicode form and the spaces of a name, so that names which look alike are equal."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_numbers(columns: Mapping[str, Sequence[str]]) -> dict[str, list[Reading]]:
    """Parse the standard numeric columns and the user's own columns, resolving ambiguous decimal marks."""
    numeric = {name: cells for name, cells in columns.items() if name in NUMERIC}
    own = {name: cells for name, cells in columns.items() if name not in STANDARD}
    readings: dict[str, list[Reading]] = {
        name: list(map(weeks if name == "follow_up" else numbers.parse, cells))
        for name, cells in (numeric | own).items()
    }
    if unclear := [name for name, column in readings.items() if Ambiguous in map(type, column)]:
        style = numbers.style_of(numeric, _COUNTS)
        for name in unclear:
            # A column of the user's own may hold lists such as "1,2", so it has no say in how others are read.
            its = style + DecimalStyle.of(own[name]) if name in own else style
            readings[name] = numbers.read_column(columns[name], its, count=name in _COUNTS)
    return readings


def is_blank(reading: Reading) -> bool:
    """Return whether a parsed cell is a missing value."""
    return isinstance(reading, float) and math.isnan(reading)


def for_display(table: Table) -> dict[str, list[str]]:
    """Return a table's cells by column, with very long decimals rounded for display."""
    columns = by_column(table)
    return columns | {c: list(map(numbers.shortened, columns[c])) for c in NUMERIC if c in columns}


def with_unambiguous_numbers(table: Table) -> Table:
    """Rewrite a table's numbers unambiguously, so that adding rows with another decimal mark cannot alter them."""
    columns = by_column(table)
    for name, readings in read_numbers(columns).items():
        if name in NUMERIC or not (None in readings or name in ROW_LABELS):
            columns[name] = [
                numbers.write_unambiguously(reading) + "%" * cell.endswith("%")
                if isinstance(reading, float) and {".", ","} & set(cell)
                else cell
                for cell, reading in zip(columns[name], readings, strict=True)
            ]
    return from_columns(columns)


def join(tables: Sequence[Table]) -> Table:
    """Concatenate the rows of several tables. Numbers are rewritten only if joining would change their values."""
    if len(tables) == 1:
        return tables[0]
    columns = [name for table in tables for name in table.columns]
    joined = from_records([record for table in tables for record in records(table)], columns)
    settled = map(with_unambiguous_numbers, tables)
    apart = from_records([record for table in settled for record in records(table)], columns)
    return joined if with_unambiguous_numbers(joined) == apart else apart
