"""Correcting a typed study in the form, without losing what was edited in the table meanwhile."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from metadid_core.review import edits
from metadid_core.studies import numbers, tables, words
from metadid_core.studies.columns import CLUSTERING, NUMERIC
from metadid_core.studies.dataset import Dataset, Entry, TypedArm, TypedCell
from metadid_core.studies.study import Group
from pages.data.entry import DETAILS, convert


def up_to_date(data: Dataset, entry: Entry) -> Entry:
    """The entry with the table's edits in those of its fields that are simply cells of the table."""
    edited, record = _edited(data, entry), row_called(data, entry.study)

    def cell(old: TypedCell, group: Group) -> TypedCell:
        new = [edited.get(column, old.values[at]) for at, column in enumerate(_cell_columns(old, group))]
        return replace(old, values=(*new, *old.values[len(new) :]))

    def arm(old: TypedArm) -> TypedArm:
        n, rho = edited.get(f"n_{old.group}", old.n), edited.get(f"rho_{old.group}", old.rho)
        n_pre = edited.get(f"n_pre_{old.group}", old.n_pre)
        return TypedArm(old.group, n, tuple(cell(each, old.group) for each in old.cells), rho, n_pre)

    return replace(
        with_details(entry, record),
        arms=tuple(arm(old) if old in _single_arms(entry) else old for old in entry.arms),
    )


def with_details(entry: Entry, record: Mapping[str, str]) -> Entry:
    """With all that this row of the table says besides its design and results."""
    details: dict[str, Any] = {name: record.get(name, "") for name in DETAILS}
    return replace(
        entry,
        study=record.get("study_id", ""),
        randomised=words.YES_NO.get(words.squash(record.get("randomised", ""))),
        same_people=words.YES_NO.get(words.squash(record.get("same_people", ""))),
        crossover=words.CROSSOVER_WORDS.get(words.squash(record.get("crossover", "")), False),
        **details,
    )


def edits_beyond(data: Dataset, entry: Entry) -> dict[str, str]:
    """The table's edits that the form has no field for, such as an SD where an SE was typed."""
    shown = set(CLUSTERING)
    for arm in _single_arms(entry):
        shown |= {f"n_{arm.group}", f"n_pre_{arm.group}", f"rho_{arm.group}"}
        shown |= {column for cell in arm.cells for column in _cell_columns(cell, arm.group)}
    return {column: text for column, text in _edited(data, entry).items() if column not in shown}


def corrected(data: Dataset, old: Entry, new: Entry) -> edits.Edited:
    """The row takes every cell that the correction changes. Raises DataError for a faulty entry."""
    story, row = convert(new), tables.names(data.table).index(old.study)
    (before,), (after,) = tables.records(convert(old).table), tables.records(story.table)
    kept = {c: text for c, text in edits_beyond(data, old).items() if before.get(c, "") == after.get(c, "")}
    # In one style, so that the form's decimal points cannot change how the table's numbers are read.
    joined = tables.join([data.table, story.table])
    settled = replace(data, table=tables.from_records(tables.records(joined)[:-1], data.table.columns))
    changes = dict.fromkeys(before, "") | after
    edited = edits.edit_with_copies(settled, {(row, c): text for c, text in changes.items() if c not in kept})
    return replace(
        edited, data=edits.with_notes_from(edited.data, edited.names[row], story, retyped=bool(kept))
    )


def _cell_columns(cell: TypedCell, group: Group) -> list[str]:
    """The columns that take the cell's first values unconverted."""
    parts = {"sd": ("mean", "sd"), "se": ("mean",)}.get(cell.given, ())
    return [f"{part}_{cell.time}_{group}" for part in parts]


def _single_arms(entry: Entry) -> list[TypedArm]:
    counts = Counter(arm.group for arm in entry.arms)
    return [arm for arm in entry.arms if counts[arm.group] == 1]


def _edited(data: Dataset, entry: Entry) -> dict[str, str]:
    """The numbers that differ from what the entry gives, as the table now has them."""
    (typed,), now = tables.records(convert(entry).table), row_called(data, entry.study)
    return {
        column: now.get(column, "")
        for column in NUMERIC
        if repr(numbers.parse(now.get(column, ""))) != repr(numbers.parse(typed.get(column, "")))
    }


def row_called(data: Dataset, name: str) -> dict[str, str]:
    return tables.records(data.table)[tables.names(data.table).index(name)]
