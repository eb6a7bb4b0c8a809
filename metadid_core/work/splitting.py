"""One table with a column for the outcome, as a table for each outcome."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from metadid_core.studies import numbers, tables
from metadid_core.studies.columns import OUTCOME, USUAL
from metadid_core.studies.dataset import Dataset, Table
from metadid_core.studies.lists import under
from metadid_core.studies.renaming import rename_rows

UNNAMED = "Unnamed outcome"


@dataclass(frozen=True)
class OutcomeRows:
    """One outcome's rows from a larger table.

    `name` is empty if the table names no outcome. `ids` maps row ids in the whole table to those in `data`.
    """

    name: str
    data: Dataset
    ids: dict[str, str]

    def among(self, ids: Collection[str]) -> list[str]:
        """Translate row ids of the whole table into this part's ids, omitting the rows of other outcomes."""
        return [own for whole, own in self.ids.items() if whole in ids]


def outcome_key(name: str) -> str:
    """Normalise an outcome's name, so that names which differ only in case or spaces are equal."""
    return "".join(tables.canonical(name).casefold().split())


def rows_by_outcome(table: Table) -> dict[str, list[int]]:
    """Return the row numbers of each outcome, under the first spelling of its name.

    Rows without an outcome join the only named outcome. If several are named, those rows form another.
    """
    cells = tables.by_column(table).get(OUTCOME, ())
    names: dict[str, str] = {}
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(cells):
        if any(map(str.strip, table.rows[row])):
            name = UNNAMED if numbers.is_missing(cell) else tables.canonical(cell)
            rows.setdefault(names.setdefault(outcome_key(name), name), []).append(row)
    if len(named := [name for name in rows if name != UNNAMED]) < 2:
        return {name: list(range(len(cells))) for name in named}
    return rows


def split(data: Dataset) -> list[OutcomeRows]:
    """Split a dataset by its outcome column into one or more parts.

    Notes, samples and entries go with their rows. A note about the whole sheet goes to every part.
    """
    ids = tables.names(data.table)
    if not (outcomes := rows_by_outcome(data.table)):
        return [OutcomeRows("", data, dict(zip(ids, ids, strict=True)))]
    settled, parts = tables.with_unambiguous_numbers(data.table), []
    for name, rows in outcomes.items():
        typed, plain = _rows(data.table, rows), _rows(settled, rows)
        # "1,250" may have had its meaning from another outcome's rows.
        table = typed if tables.with_unambiguous_numbers(typed) == plain else plain
        own = dict(zip((ids[row] for row in rows), tables.names(table), strict=True))
        kept, others = rename_rows(data, own), tuple(set(map(under, outcomes)) - {under(name)})
        notes = tuple(note for note in kept.notes if not note.text.startswith(others))
        parts.append(OutcomeRows(name, replace(kept, table=table, notes=notes), own))
    return parts


def _rows(table: Table, rows: Sequence[int]) -> Table:
    """Select rows, dropping the outcome column and the optional columns that only other rows fill."""
    columns = tables.by_column(Table(table.columns, tuple(table.rows[row] for row in rows)))
    whole = len(rows) == len(table.rows)
    return tables.from_columns(
        {
            name: cells
            for name, cells in columns.items()
            if name != OUTCOME and (whole or name in USUAL or any(cells))
        }
    )
