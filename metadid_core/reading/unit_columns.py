"""The column of a table that gives each row's unit."""

from collections.abc import Mapping, Sequence

from metadid_core.studies import UNITS, Comparison, Table, numbers, tables


def column_of(columns: Mapping[str, Sequence[str]]) -> str | None:
    """The one headed as the unit, unless it counts units."""
    headed = (name for name in columns if UNITS.fullmatch(name))
    return next((name for name in headed if None in map(numbers.parse, columns[name])), None)


def spelling(unit: str) -> str:
    """Alike for "µU/mL" and "uU / ml"; empty where no unit is given."""
    plain = "".join(unit.casefold().split()).replace("μ", "u")
    return "" if numbers.is_missing(unit) else plain.removesuffix("s") or plain


def among(studies: Sequence[Comparison]) -> list[str]:
    """The different units that these rows give."""
    found: dict[str, str] = {}
    for study in studies:
        for name, cell in study.extras.items():
            if isinstance(cell, str) and UNITS.fullmatch(name) and spelling(cell):
                found.setdefault(spelling(cell), cell)
    return list(found.values())


def by_row(table: Table) -> Sequence[str]:
    """Return each row's unit of measurement, or empty strings if the table has no unit column."""
    columns = tables.by_column(table)
    return columns[name] if (name := column_of(columns)) else [""] * len(table.rows)


def shared(table: Table) -> str:
    """The unit that every row gives, if there is one."""
    cells = by_row(table)
    return cells[0] if len(set(map(spelling, cells))) == 1 and spelling(cells[0]) else ""
