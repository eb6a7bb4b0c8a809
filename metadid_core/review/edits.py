"""Edit a dataset, and record the user's answers about randomisation and the direction of benefit in it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from metadid_core.importing import combine
from metadid_core.model import Settings, grouping
from metadid_core.reading import headers, unit_columns
from metadid_core.studies import (
    GROUPS,
    NUMERIC,
    ROW_LABELS,
    Comparison,
    Dataset,
    Note,
    Time,
    check,
    columns,
    numbers,
    percents,
    rename_rows,
    tables,
    words,
)

#: New text by (row, column). A row or column that the table lacks is added; a row left blank is removed.
Changes = Mapping[tuple[int, str], str]
_RETYPED = "its numbers were then edited in the table."
# The times whose SDs can replace a missing one, best first. SDs before and after are usually similar.
_LIKE: dict[str, tuple[Time, ...]] = {"pre": ("pre", "post"), "post": ("post", "pre"), "change": ("change",)}


@dataclass(frozen=True)
class Edited:
    """An edited dataset. `names` maps each remaining row's number before the edit to its new id."""

    data: Dataset
    names: Mapping[int, str]
    followed: Changes = field(default_factory=dict)  # further cells that changed with those that were edited

    def moved(self, before: Sequence[str] | Mapping[int, str]) -> dict[str, str]:
        """Map old row ids to new ones, given the old ids by row number. Deleted rows are omitted."""
        rows = before.items() if isinstance(before, Mapping) else enumerate(before)
        return {name: self.names[row] for row, name in rows if row in self.names}


def edit(data: Dataset, changes: Changes) -> Edited:
    """Apply cell changes to a dataset. A row whose numbers change loses its individual-level samples."""
    before = dict(enumerate(tables.records(data.table)))
    records = {row: dict(record) for row, record in before.items()}
    for (row, column), text in changes.items():
        record = records.setdefault(row, {})
        # An SD that is typed over is no longer a borrowed one.
        marks = record.get(columns.BORROWED, "").split()
        if column in marks and text.strip() != record.get(column):
            others = " ".join(mark for mark in marks if mark != column)
            record[columns.BORROWED] = changes.get((row, columns.BORROWED), others)
        record[column] = text.strip()
    records = {row: records[row] for row in sorted(records) if any(records[row].values())}
    table = tables.from_records(list(records.values()), data.table.columns)
    names = dict(zip(records, tables.names(table), strict=True))

    old_names = tables.names(data.table)
    moved = {old_names[row]: name for row, name in names.items() if row in before}
    numeric = (cell for cell in changes if cell[1] in NUMERIC and cell[0] in names and cell[0] in before)
    retyped = {names[row] for row, at in numeric if changes[row, at].strip() != before[row].get(at, "")}
    kept = rename_rows(data, moved)
    noted = {note.study for note in kept.notes} | set(kept.reduced)
    new_notes = (Note(f"{name}: {_RETYPED}", name) for name in sorted(retyped & noted))
    notes = tuple(dict.fromkeys([*kept.notes, *new_notes]))
    # People's values that no longer give the row's numbers would misreport it.
    samples = tuple(sample for sample in kept.samples if sample.study not in retyped)
    reduced = tuple(name for name in kept.reduced if name not in retyped)
    return Edited(Dataset(table, samples, notes, kept.entries, reduced), names)


def edit_with_copies(data: Dataset, changes: Changes) -> Edited:
    """Apply a user's edit, and repeat it in the other rows that share the edited group.

    Otherwise a shared control group would no longer be recognised, and its people would be counted twice.
    """
    followed = {cell: text for cell, text in _copies(data, changes) if cell not in changes}
    return replace(edit(data, {**changes, **followed}), followed=followed)


def _copies(data: Dataset, changes: Changes) -> Iterator[tuple[tuple[int, str], str]]:
    """Yield the same change for each cell in another row that holds the same statistic of the same people."""
    checked, records = check(data), tables.records(data.table)
    numbered = {name: row for row, name in enumerate(checked.ids)}
    studies = {numbered[study.id]: at for at, study in enumerate(checked.studies)}

    def cell(row: int, column: str) -> str:
        return records[row].get(column, "").strip()

    changed = {
        (r, c): text for (r, c), text in changes.items() if r in studies and text.strip() != cell(r, c)
    }
    # A row that gets another name, arm, measure or follow-up is being replaced, not corrected.
    replaced = {row for row, column in changed if column in ("study_id", *ROW_LABELS)}
    ties = cache(lambda: grouping.group_rows(checked.studies, Settings()))
    for (row, column), text in changed.items():
        group = column.rpartition("_")[2]
        if row in replaced or column not in NUMERIC or group not in GROUPS or not text.strip():
            continue
        at, people = studies[row], ties().people[:, GROUPS.index(group)]
        same = (people == people[at]) & (ties().measure == ties().measure[at])
        same &= (ties().time == ties().time[at]) | ("_pre_" in column)
        for other in (checked.studies[place] for place in same.nonzero()[0]):
            copy = numbered[other.id]
            equal = repr(numbers.parse(cell(copy, column))) == repr(numbers.parse(cell(row, column)))
            if equal and copy not in replaced and getattr(other, group).n > 0:
                yield (copy, column), text


def deletion(data: Dataset, rows: Iterable[int]) -> Changes:
    """Return the changes that delete these rows, by blanking all their cells."""
    return {(row, column): "" for row in rows for column in data.table.columns}


def with_column(data: Dataset, name: str) -> Dataset:
    """Add an empty column if it is absent. A synonym of a standard column adds the standard column."""
    name = name.strip()
    label = headers.label_name(name) if headers.time_unit(name) in (None, "weeks") else None
    name = headers.summary_name(name) or label or name
    return replace(data, table=tables.from_records(tables.records(data.table), (*data.table.columns, name)))


def appended(data: Dataset, more: Dataset) -> Edited:
    """Append the rows of `more`. The result's `names` covers only those. Raises `DataError` past the limit."""
    if not data.table.rows:
        return Edited(more, dict(enumerate(tables.names(more.table))))
    whole = combine([data, more])
    return Edited(whole, dict(enumerate(tables.names(whole.table)[len(data.table.rows) :])))


def with_notes_from(data: Dataset, name: str, story: Dataset, *, retyped: bool) -> Dataset:
    """Replace the notes and form entry of the row `name` with those of the one-row dataset `story`.

    `retyped` adds a note that the row's numbers were edited afterwards.
    """
    story = rename_rows(story, dict.fromkeys(tables.names(story.table), name))
    notes = [*(note for note in data.notes if note.study != name), *story.notes]
    if retyped and story.notes:
        notes.append(Note(f"{name}: {_RETYPED}", name))
    entries = (*(entry for entry in data.entries if entry.study != name), *story.entries)
    return replace(data, notes=tuple(notes), entries=entries)


def allocations(data: Dataset) -> dict[str, bool | None]:
    """Return, by row id, whether each row with a control group was randomised (None if unstated).

    An incomplete row counts once it has a control group's number, since until then it may prove uncontrolled.
    """
    checked = check(data)
    control = [cells for name, cells in checked.cells.items() if name.endswith("_control")]
    controlled = {name: any(cells[row] for cells in control) for row, name in enumerate(checked.ids)}
    controlled |= {study.id: study.traits.has_control for study in checked.studies}
    cells = _column(data, "randomised").items()
    return {name: words.YES_NO.get(words.squash(cell)) for name, cell in cells if controlled[name]}


def allocations_by_study(datasets: Iterable[Dataset]) -> dict[str, bool | None]:
    """Return, by study name, whether each study was randomised (None unless all its rows agree)."""
    found: dict[str, bool | None] = {}
    for data in datasets:
        studies = tables.study_names(data.table)
        for row, answer in allocations(data).items():
            found[studies[row]] = answer if found.get(studies[row], answer) == answer else None
    return found


def stated_allocations(datasets: Iterable[Dataset]) -> dict[str, str]:
    """Return "yes" or "no" for randomised, by study name, where the rows that state it agree."""
    said: dict[str, set[bool]] = {}
    for data in datasets:
        for study, answer in _typed_allocations(data):
            if answer is not None:
                said.setdefault(study, set()).add(answer)
    return {study: "yes" if True in given else "no" for study, given in said.items() if len(given) == 1}


def with_allocations(data: Dataset, randomised: Mapping[str, str]) -> Dataset:
    """Write "yes" or "no" under randomised in every controlled row of the named studies.

    A cell that already has that meaning keeps its text.
    """
    changes = {
        (row, "randomised"): randomised[study]
        for row, (study, answer) in enumerate(_typed_allocations(data))
        if study in randomised and answer != (randomised[study] == "yes")
    }
    if changes:
        ids, controlled = check(data).ids, allocations(data)
        changes = {cell: text for cell, text in changes.items() if ids[cell[0]] in controlled}
    return edit(data, changes).data if changes else data


def _typed_allocations(data: Dataset) -> Iterator[tuple[str, bool | None]]:
    """Return each row's study name, and what its own cell under randomised says."""
    answers = (words.YES_NO.get(words.squash(cell)) for cell in tables.column(data.table, "randomised"))
    return zip(tables.study_names(data.table).values(), answers, strict=True)


def with_answers(data: Dataset, column: str, answers: Mapping[str, str]) -> Dataset:
    """Write `answers`, which maps row ids to text, into one column."""
    changes = {(row, column): answers[name] for row, name in enumerate(check(data).ids) if name in answers}
    return edit(data, changes).data if changes else data


def with_blanks_as(data: Dataset, column: str, answer: str, but: Collection[str] = ()) -> Dataset:
    """Write `answer` into a column's blank cells, except in the rows whose ids are in `but`."""
    blank = [name for name, cell in _column(data, column).items() if numbers.is_missing(cell)]
    return with_answers(data, column, {name: answer for name in blank if name not in but})


def taken_as_not_randomised(data: Dataset) -> Dataset:
    """Write "no" under randomised wherever a blank would make the dashboard ask."""
    uncontrolled = {study.id for study in check(data).studies if not study.traits.has_control}
    return with_blanks_as(data, "randomised", "no", but=uncontrolled)


def _column(data: Dataset, column: str) -> dict[str, str]:
    """Return a column's text by row id, for the rows that are not empty."""
    checked = check(data)
    rows = zip(checked.ids, checked.cells.get(column, [""] * len(checked.ids)), data.table.rows, strict=True)
    return {name: cell for name, cell, row in rows if any(map(str.strip, row))}


def borrowed_sds(data: Dataset, left_out: Collection[str] = (), *, as_cv: bool = False) -> Changes:
    """Return the edits that fill each missing SD from other studies, and mark it as borrowed.

    An SD is borrowed from studies of the same measure and unit. With `as_cv`, a coefficient of variation is
    borrowed from every study instead, since it has no unit, and is multiplied by the group's mean.
    """
    checked, records = check(data), tables.records(data.table)
    faults = (fault for fault in checked.faults if fault.study not in left_out)
    lacking = [
        (fault.row, fault.column) for fault in faults if fault.row is not None and fault.column in columns.SDS
    ]
    if not lacking:
        return {}
    cells = tables.by_column(data.table)
    unit, readings = unit_columns.column_of(cells) or "", tables.read_numbers(cells)
    kinds = [(words.squash(r.get("measure", "")), unit_columns.spelling(r.get(unit, ""))) for r in records]
    kind_of, similar = dict(zip(checked.ids, kinds, strict=True)), defaultdict(list)
    lenders = [study for study in checked.studies if study.id not in left_out and not study.reported]
    for study in lenders:
        similar[kind_of[study.id]].append(study)
    changes: dict[tuple[int, str], str] = {}
    for row, column in lacking:
        record, time, mean = records[row], column.split("_")[1], records[row].get("mean" + column[2:], "")
        stated = percents.UNIT_WORDS.get(words.squash(record.get("change_unit", "")))
        relative = stated != "outcome" if stated else percents.has_percent_sign(mean)
        in_percent = relative and column in percents.CHANGES
        if in_percent or numbers.is_missing(mean) or not numbers.is_missing(record.get(column, "")):
            continue
        # Only a coefficient of variation lets a group of one be used, so its cells are left for that.
        if not as_cv and any(readings[name][row] == 1 for name in readings.keys() & columns.ALL_COUNTS):
            continue
        level = readings["mean" + column[2:]][row] if as_cv else 1.0
        if not (isinstance(level, float) and level > 0) or (as_cv and time == "change"):
            continue
        pooled = (
            _pooled(lenders if as_cv else similar[kinds[row]], like, as_cv=as_cv) for like in _LIKE[time]
        )
        if spread := next(filter(None, pooled), None):
            changes[row, column] = numbers.write_unambiguously(float(f"{spread * level:.6g}"))
            marks = changes.get((row, columns.BORROWED), record.get(columns.BORROWED, "")).split()
            changes[row, columns.BORROWED] = " ".join(
                dict.fromkeys([*[columns.AS_CV] * as_cv, *marks, column])
            )
    return changes


def _pooled(studies: Iterable[Comparison], time: Time, *, as_cv: bool) -> float | None:
    """Return the pooled SD or coefficient of variation at one time.

    A shared arm counts once, and borrowed SDs are not used.
    """
    arms = {
        (study.name, group, n, cell.sd / cell.mean if as_cv else cell.sd)
        for study in studies
        for group in columns.GROUPS
        if (cell := study.group(group).cell(time)).sd > 0 and (n := study.group(group).size(time)) > 1
        if f"sd_{time}_{group}" not in study.borrowed and (cell.mean > 0 or not as_cv)
    }
    freedom = math.fsum(n - 1 for *_, n, _ in arms)
    return math.sqrt(math.fsum((n - 1) * spread**2 for *_, n, spread in arms) / freedom) if arms else None
