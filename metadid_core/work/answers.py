"""Read and write the table's answers about randomisation and the direction of benefit."""

from collections.abc import Collection, Iterable, Mapping

from metadid_core.studies import numbers, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.study import Comparison
from metadid_core.work import edits


def allocation_matters(study: Comparison) -> bool:
    """Return whether randomisation affects how a row is modelled, through baseline imbalance."""
    return study.traits.is_post_only or (study.traits.has_all_cells and not study.reported)


def unknown_allocation(study: Comparison) -> bool:
    """Return whether the user must still say if this row's study was randomised."""
    return study.randomised is None and allocation_matters(study)


def allocations(data: Dataset) -> dict[str, bool | None]:
    """Return, by row id, whether each row that may have a control group was randomised (None if unstated)."""
    uncontrolled = {study.id for study in check(data).studies if not study.traits.has_control}
    return {
        name: words.YES_NO.get(words.squash(cell))
        for name, cell in _column(data, "randomised").items()
        if name not in uncontrolled
    }


def allocations_by_study(datasets: Iterable[Dataset]) -> dict[str, bool | None]:
    """Return, by study name, whether each study was randomised (None unless all its rows agree)."""
    found: dict[str, bool | None] = {}
    for data in datasets:
        studies = study_names(data)
        for row, answer in allocations(data).items():
            found[studies[row]] = answer if found.get(studies[row], answer) == answer else None
    return found


def stated_allocations(datasets: Iterable[Dataset]) -> dict[str, str]:
    """Return "yes" or "no" for randomised, by study name, where the rows that state it agree."""
    said: dict[str, set[bool]] = {}
    for data in datasets:
        for study, cell in _allocation_cells(data):
            if (answer := words.YES_NO.get(words.squash(cell))) is not None:
                said.setdefault(study, set()).add(answer)
    return {study: "yes" if True in given else "no" for study, given in said.items() if len(given) == 1}


def with_allocations(data: Dataset, randomised: Mapping[str, str]) -> Dataset:
    """Write "yes" or "no" under randomised in every controlled row of the named studies.

    A cell that already has that meaning keeps its text.
    """
    changes = {
        (row, "randomised"): randomised[study]
        for row, (study, cell) in enumerate(_allocation_cells(data))
        if study in randomised and words.YES_NO.get(words.squash(cell)) != (randomised[study] == "yes")
    }
    if changes:
        ids, controlled = check(data).ids, allocations(data)
        changes = {cell: text for cell, text in changes.items() if ids[cell[0]] in controlled}
    return edits.edit(data, changes).data if changes else data


def study_names(data: Dataset) -> dict[str, str]:
    """Map each row id to its study's name, which identifies the study across outcomes."""
    return dict(zip(tables.names(data.table), (study for study, _ in _allocation_cells(data)), strict=True))


def _allocation_cells(data: Dataset) -> list[tuple[str, str]]:
    """Return each row's study name and the text of its cell under randomised."""
    return [
        (tables.canonical(record.get("study_id", "")), record.get("randomised", ""))
        for record in tables.records(data.table)
    ]


def with_answers(data: Dataset, column: str, answers: Mapping[str, str]) -> Dataset:
    """Write `answers`, which maps row ids to text, into one column."""
    changes = {(row, column): answers[name] for row, name in enumerate(check(data).ids) if name in answers}
    return edits.edit(data, changes).data if changes else data


def with_blanks_as(data: Dataset, column: str, answer: str, but: Collection[str] = ()) -> Dataset:
    """Write `answer` into a column's blank cells, except in the rows whose ids are in `but`."""
    blank = [name for name, cell in _column(data, column).items() if numbers.is_missing(cell)]
    return with_answers(data, column, {name: answer for name in blank if name not in but})


def taken_as_not_randomised(data: Dataset) -> Dataset:
    """Write "no" under randomised wherever a blank would make the dashboard ask."""
    irrelevant = {study.id for study in check(data).studies if not allocation_matters(study)}
    return with_blanks_as(data, "randomised", "no", but=irrelevant)


def _column(data: Dataset, column: str) -> dict[str, str]:
    """Return a column's text by row id, for the rows that are not empty."""
    checked = check(data)
    rows = zip(checked.ids, checked.cells.get(column, [""] * len(checked.ids)), data.table.rows, strict=True)
    return {name: cell for name, cell, row in rows if any(map(str.strip, row))}
