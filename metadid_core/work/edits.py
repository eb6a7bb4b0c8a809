"""Changes to a dataset, which keep each study's notes, samples and original entry with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from metadid_core.reading.headers import label_name, summary_name, time_unit
from metadid_core.reading.load import combine
from metadid_core.studies import tables
from metadid_core.studies.columns import BORROWED, NUMERIC
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.renaming import renamed

#: New text by (row, column). A row or column that the table lacks is added; a row left blank is removed.
Changes = Mapping[tuple[int, str], str]

_RETYPED = "its numbers were then edited in the table."


@dataclass(frozen=True)
class Edited:
    """`names` has the new name of each row that remains, by its number before the blank rows were removed."""

    data: Dataset
    names: Mapping[int, str]

    def moved(self, before: Sequence[str] | Mapping[int, str]) -> dict[str, str]:
        """Each remaining row's new name by its old one, given the old ones by row."""
        rows = before.items() if isinstance(before, Mapping) else enumerate(before)
        return {name: self.names[row] for row, name in rows if row in self.names}


def edit(data: Dataset, changes: Changes) -> Edited:
    before = dict(enumerate(tables.records(data.table)))
    records = {row: dict(record) for row, record in before.items()}
    for (row, column), text in changes.items():
        record = records.setdefault(row, {})
        # An SD that is typed over is no longer a borrowed one.
        if column in (marks := record.get(BORROWED, "").split()) and text.strip() != record.get(column):
            record[BORROWED] = changes.get(
                (row, BORROWED), " ".join(mark for mark in marks if mark != column)
            )
        record[column] = text.strip()
    records = {row: records[row] for row in sorted(records) if any(records[row].values())}
    table = tables.from_records(list(records.values()), data.table.columns)
    names = dict(zip(records, tables.names(table), strict=True))

    old_names = tables.names(data.table)
    moved = {old_names[row]: name for row, name in names.items() if row in before}
    retyped = {
        names[row]
        for (row, column), text in changes.items()
        if row in names
        and row in before
        and column in NUMERIC
        and text.strip() != before[row].get(column, "")
    }
    kept = renamed(data, moved)
    noted = {note.study for note in kept.notes} | set(kept.reduced)
    notes = (Note(f"{name}: {_RETYPED}", name) for name in sorted(retyped & noted))
    # People's values that no longer give the row's numbers would misreport it.
    return Edited(
        replace(
            kept,
            table=table,
            samples=tuple(sample for sample in kept.samples if sample.study not in retyped),
            notes=tuple(dict.fromkeys([*kept.notes, *notes])),
            reduced=tuple(name for name in kept.reduced if name not in retyped),
        ),
        names,
    )


def deletion(data: Dataset, rows: Iterable[int]) -> Changes:
    return {(row, column): "" for row in rows for column in data.table.columns}


def with_column(data: Dataset, name: str) -> Dataset:
    """Add an empty column, unless it is there. An everyday name for a standard column makes that one."""
    name = name.strip()
    label = label_name(name) if time_unit(name) in (None, "weeks") else None
    name = summary_name(name) or label or name
    return replace(data, table=tables.from_records(tables.records(data.table), (*data.table.columns, name)))


def appended(data: Dataset, more: Dataset) -> Edited:
    """With further studies at the end. `names` has those of the new rows. Raises DataError past the limit."""
    if not data.table.rows:
        return Edited(more, dict(enumerate(tables.names(more.table))))
    whole = combine([data, more])
    return Edited(whole, dict(enumerate(tables.names(whole.table)[len(data.table.rows) :])))


def with_story(data: Dataset, name: str, story: Dataset, *, retyped: bool) -> Dataset:
    """With the notes and entry of a one-study dataset in place of those of this study."""
    story = renamed(story, dict.fromkeys(tables.names(story.table), name))
    notes = [*(note for note in data.notes if note.study != name), *story.notes]
    if retyped and story.notes:
        notes.append(Note(f"{name}: {_RETYPED}", name))
    entries = (*(entry for entry in data.entries if entry.study != name), *story.entries)
    return replace(data, notes=tuple(notes), entries=entries)
