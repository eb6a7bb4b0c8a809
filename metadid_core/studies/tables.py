"""Read the numbers of a text table, and join tables."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from metadid_core.studies import numbers
from metadid_core.studies.columns import COUNTS, NUMERIC, STANDARD
from metadid_core.studies.dataset import Table
from metadid_core.studies.numbers import Reading, Style


def by_column(table: Table) -> dict[str, list[str]]:
    return {
        name.strip(): [row[at].strip() if at < len(row) else "" for row in table.rows]
        for at, name in enumerate(table.columns)
    }


def from_columns(columns: Mapping[str, Sequence[str]]) -> Table:
    return Table(tuple(columns), tuple(zip(*columns.values(), strict=True)))


def from_records(records: Sequence[Mapping[str, str]], first: Iterable[str] = ()) -> Table:
    """The columns are `first`, then any other that a record fills."""
    others = (name for record in records for name, cell in record.items() if cell)
    columns = tuple(dict.fromkeys([*first, *others]))
    return Table(columns, tuple(tuple(record.get(name, "") for name in columns) for record in records))


def records(table: Table) -> list[dict[str, str]]:
    return [dict(zip(table.columns, row, strict=False)) for row in table.rows]


def typed_names(table: Table) -> list[str]:
    return [record.get("study_id", "").strip() for record in records(table)]


def names(table: Table) -> tuple[str, ...]:
    """A name for each row that no other has. One without a name, or with an earlier row's, adds its number."""
    found: dict[str, str] = {}
    for row, typed in enumerate(typed_names(table), 1):
        name = typed or f"Row {row}"
        while canonical(name) in found:
            name += f" (row {row})"
        found[canonical(name)] = name
    return tuple(found.values())


def rows_called(table: Table, typed: Iterable[str]) -> list[str]:
    """The rows that these names mean to someone who reads the table, where several may share one."""
    typed = list(typed)
    wanted = set(typed)
    pairs = zip(names(table), typed_names(table), strict=True)
    return list(dict.fromkeys([*typed, *(name for name, text in pairs if text in wanted)]))


def canonical(name: str) -> str:
    """Names that look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_numbers(columns: Mapping[str, Sequence[str]]) -> dict[str, list[Reading]]:
    """The readings of the standard numeric columns and of the user's own columns."""
    numeric = {name: cells for name, cells in columns.items() if name in NUMERIC}
    style = numbers.style_of(numeric, COUNTS)
    readings = {
        name: numbers.read_column(cells, style, count=name in COUNTS) for name, cells in numeric.items()
    }
    # A column of the user's own may hold lists such as "1,2", so it has no say in how the others are read.
    for name, cells in columns.items():
        if name not in STANDARD:
            readings[name] = numbers.read_column(cells, style + Style.of(cells))
    return readings


def is_blank(reading: Reading) -> bool:
    return isinstance(reading, float) and math.isnan(reading)


def for_display(table: Table) -> dict[str, list[str]]:
    columns = by_column(table)
    return columns | {
        name: list(map(numbers.shortened, columns[name])) for name in NUMERIC if name in columns
    }


def settled(table: Table) -> Table:
    """The table with its numbers written so that rows in another style can join it and change no value."""
    columns = by_column(table)
    for name, readings in read_numbers(columns).items():
        if name in NUMERIC or None not in readings:
            columns[name] = [
                numbers.write_plainly(reading) + "%" * cell.endswith("%")
                if isinstance(reading, float) and {".", ","} & set(cell)
                else cell
                for cell, reading in zip(columns[name], readings, strict=True)
            ]
    return from_columns(columns)


def join(tables: Sequence[Table]) -> Table:
    """One table with the rows of all. Each is read in its own style, should they differ."""
    if len(tables) == 1:
        return tables[0]
    columns = [name for table in tables for name in table.columns]
    joined = from_records([record for table in tables for record in records(table)], columns)
    apart = from_records([record for table in tables for record in records(settled(table))], columns)
    return joined if settled(joined) == apart else apart
