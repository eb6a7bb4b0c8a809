"""The order in which the grid shows a table, whose own order is the user's and stays."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from metadid_core.studies import tables
from metadid_core.studies.columns import CELL_COUNTS, ROW_LABELS
from metadid_core.studies.dataset import Table


@dataclass(frozen=True)
class Layout:
    """A study's rows follow its first, and what tells them apart follows its name."""

    rows: tuple[int, ...]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, spare: int, added: Collection[str] = ()) -> Self:
        """With `spare` blank rows at the end. Few tables need an n for each cell, so those are hidden while empty.

        One that the user has `added` is shown all the same.
        """
        studies = defaultdict(list)
        for row, place in enumerate(tables.row_identities(table)):
            studies[place.part_of or place.id].append(row)
        filled = (row for rows in studies.values() for row in rows)
        first = [name for name in ("study_id", *ROW_LABELS) if name in table.columns]
        hidden = {name for name in CELL_COUNTS if name not in added and not any(tables.column(table, name))}
        columns = tuple(name for name in dict.fromkeys([*first, *table.columns]) if name not in hidden)
        return cls((*filled, *range(len(table.rows), len(table.rows) + spare)), columns)
