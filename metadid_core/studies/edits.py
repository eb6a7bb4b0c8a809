"""Changes to a dataset, which keep each study's notes, samples and original entry with it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from metadid_core.studies import tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import NUMERIC
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.headers import summary_name
from metadid_core.studies.load import combine

#: New text by (row, column). A row or column that the table lacks is added; a row left blank is removed.
Changes = Mapping[tuple[int, str], str]


@dataclass(frozen=True)
class Edited:
    """`names` has the new name of each row that remains, by its number before the blank rows were removed."""

    data: Dataset
    names: Mapping[int, str]

    def follow(self, before: Dataset, studies: Iterable[str]) -> tuple[str, ...]:
        """The names that these studies now have."""
        wanted = set(studies)
        rows = (row for row, name in enumerate(check(before).ids) if name in wanted)
        return tuple(dict.fromkeys(self.names[row] for row in rows if row in self.names))


def edit(data: Dataset, changes: Changes) -> Edited:
    before = dict(enumerate(tables.records(data.table)))
    records = {row: dict(record) for row, record in before.items()}
    for (row, column), text in changes.items():
        records.setdefault(row, {})[column] = text.strip()
    records = {row: records[row] for row in sorted(records) if any(records[row].values())}
    table = tables.from_records(list(records.values()), data.table.columns)
    names = dict(zip(records, tables.names(table), strict=True))

    old_names = tables.names(data.table)
    renamed = {old_names[row]: name for row, name in names.items() if row in before}
    retyped = {
        names[row]
        for (row, column), text in changes.items()
        if row in names
        and row in before
        and column in NUMERIC
        and text.strip() != before[row].get(column, "")
    }
    notes = [_renamed(note, renamed) for note in data.notes if note.study is None or note.study in renamed]
    noted = {note.study for note in notes} | {renamed.get(sample.study) for sample in data.samples}
    notes += (
        Note(f"{name}: its numbers were then edited in the table.", name) for name in sorted(retyped & noted)
    )
    # Samples and entries that no longer give the row's numbers would misreport it.
    intact = {old: new for old, new in renamed.items() if new not in retyped}
    return Edited(
        Dataset(
            table,
            tuple(
                replace(sample, study=intact[sample.study])
                for sample in data.samples
                if sample.study in intact
            ),
            tuple(dict.fromkeys(notes)),
            tuple(
                replace(entry, study=intact[entry.study]) for entry in data.entries if entry.study in intact
            ),
            tuple(intact[name] for name in data.reduced if name in intact),
        ),
        names,
    )


def deletion(data: Dataset, rows: Iterable[int]) -> Changes:
    return {(row, column): "" for row in rows for column in data.table.columns}


def with_column(data: Dataset, name: str) -> Dataset:
    """Add an empty column, unless it is there. An everyday name for a standard column makes that one."""
    name = summary_name(name.strip()) or name.strip()
    return replace(data, table=tables.from_records(tables.records(data.table), (*data.table.columns, name)))


def with_study(data: Dataset, study: Dataset, instead_of: str | None = None) -> Dataset:
    """Add a study from the form, or put it in the place of another, whose own columns it keeps."""
    names = tables.names(data.table)
    if instead_of not in names:
        return combine([data, study])
    row = names.index(instead_of)
    joined = tables.records(tables.join([data.table, study.table]))
    typed = joined.pop()
    joined[row] = {
        name: typed[name] if name in (*NUMERIC, *study.table.columns) else cell
        for name, cell in joined[row].items()
    }
    if "randomised" in joined[row]:
        joined[row]["randomised"] = typed["randomised"]
    others = edit(data, deletion(data, [row])).data
    table = tables.from_records(joined, data.table.columns)
    return replace(
        others, table=table, notes=(*others.notes, *study.notes), entries=(*others.entries, *study.entries)
    )


def _renamed(note: Note, names: Mapping[str, str]) -> Note:
    if note.study is None:
        return note
    name = names[note.study]
    return Note(
        name + note.text.removeprefix(note.study) if note.text.startswith(note.study) else note.text, name
    )
