"""Apply a mapping to a sheet. Nothing here guesses, or knows what any heading means."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.importing import people, row_selection, summaries
from metadid_core.importing.mapping import (
    BOTH_SIZES,
    EFFECTS,
    RESULTS,
    ROLES,
    TOTALS,
    Assignment,
    ImportMapping,
    ImportResult,
)
from metadid_core.importing.summaries import PairedRows
from metadid_core.reading import Sheet
from metadid_core.studies import (
    OUTCOME,
    ROW_LABELS,
    STANDARD,
    USUAL,
    DataError,
    Dataset,
    Note,
    Problem,
    Sample,
    Table,
    check,
    limits,
    listed,
    percents,
    quote,
    tables,
)

NO_RESULTS = Problem(
    "No column has the role of a mean, a number of events, a reported effect or a person's value.",
    "Choose one of these roles for each column that holds results.",
    code="no_results",
)


def apply_mapping(sheet: Sheet, mapping: ImportMapping) -> ImportResult:
    """Turn a sheet into a table of studies, as a mapping says.

    The rows are selected, reshaped to a record for each arm, converted, and paired into comparisons.

    Parameters
    ----------
    sheet
        The cells, from `read_sheet`.
    mapping
        What the sheet's columns and values mean. Unconfirmed assignments are applied like any other.

    Returns
    -------
    ImportResult
        The table, with the problems that stand in its way and an account of every row that is not in it.
    """
    result = ImportResult(mapping, warnings=[note.text for note in sheet.notes])
    result.problems += _structural_problems(sheet.cells, mapping)
    if result.problems:
        return result
    whole = row_selection.filled_down(row_selection.corrected(sheet.cells, result), mapping)
    cells = row_selection.selected(whole, result)
    if cells.empty:
        result.problems = result.problems or [
            Problem("No rows are left.", "Leave fewer of them out.", code="no_rows_left")
        ]
        return result
    about = row_selection.row_labels(cells, mapping)
    try:
        if mapping.layout == "person":
            found = people.comparisons(cells, about, result)
        elif len(cells) > limits.MAX_SUMMARY_ROWS:
            remedy = "If each row is one person, choose that layout."
            raise DataError([limits.too_many("rows of summaries", limits.MAX_SUMMARY_ROWS, remedy)])
        else:
            found = [(comparison, []) for comparison in summaries.comparisons(whole, cells, about, result)]
        if len(found) > limits.MAX_STUDIES:
            raise DataError([limits.TOO_MANY_STUDIES])
    except DataError as error:
        result.problems += error.problems
        return result
    if not (found or result.problems):
        result.problems.append(
            Problem("No row belongs to a treated arm.", "Say which arms were treated.", code="no_treated_arm")
        )
    result.warnings = list(dict.fromkeys(result.warnings))
    table = _with_change_units(_table([comparison for comparison, _ in found], mapping), result)
    result.origins = [(sorted(comparison.rows), comparison.notes) for comparison, _ in found]
    result.data = _dataset(table, found, [*_notes(sheet.cells, mapping), *result.notes], result)
    return result


def _structural_problems(cells: pd.DataFrame, mapping: ImportMapping) -> Iterator[Problem]:
    """The faults of the mapping itself, which stop any row from being read."""
    named = {each.column for each in mapping.columns if each.column and each.role != "ignored"}
    if absent := sorted((named | {*mapping.keep, *mapping.drop}) - set(cells.columns)):
        remedy = "Correct the headings in the mapping, or make a new one."
        yield Problem(
            f"The sheet has no column {listed(list(map(quote, absent)))}.", remedy, code="no_such_column"
        )
    results = [each for each in mapping.columns if ROLES[each.role].kind != "label"]
    if misplaced := [each for each in results if (each.role == "value") != (mapping.layout == "person")]:
        cause = "People's own values cannot be mixed with summaries of groups."
        remedy = "Change the layout, or this column's role."
        yield Problem(cause, remedy, column=misplaced[0].column, code="people_and_summaries")
    elif not mapping.having(*RESULTS, *EFFECTS, "value"):
        yield NO_RESULTS
    means = mapping.having(*RESULTS, "value")
    for each in mapping.having("group", "time"):
        if each.column and means and all(getattr(mean, each.role) for mean in means):
            cause = f"This gives each row's {each.role}, but every column of results has a {each.role} of its own."
            remedy = f"Let the results take their row's {each.role}, or change this role."
            yield Problem(cause, remedy, column=each.column, code="role_given_twice")
    for each in mapping.having("effect"):
        if each.group == "control" or each.time not in (None, "fall"):
            remedy = 'Remove its group and time. If it is control minus treated, give it the time "fall".'
            yield Problem(
                "An effect is of a whole comparison.", remedy, column=each.column, code="effect_of_one_group"
            )
    if any(each.group for each in results) and not any(each.column for each in mapping.having("group")):
        of_both_groups = (*TOTALS, "rho", "clusters", *BOTH_SIZES)
        for each in results:
            if not each.group and ROLES[each.role].kind == "statistic" and each.role not in of_both_groups:
                cause = "No group has been chosen for this column."
                yield Problem(cause, "Choose treated or control.", column=each.column, code="no_group")


def _table(comparisons: Sequence[PairedRows], mapping: ImportMapping) -> Table:
    """Build the table of studies, with one row for each comparison.

    A sheet that uses the standard names keeps its columns and their order, and any other gets the usual order.
    Unless a column names the arms, the groups' labels do so, provided that the treated groups' labels differ.
    """
    records = [comparison.cells for comparison in comparisons]
    if not mapping.having("arm") and len({row_selection.key_of(record["arm"]) for record in records}) == 1:
        records = [record | {"arm": ""} for record in records]
    kept = row_selection.kept_columns(mapping)
    as_typed = [kept.get(each.column or "") or _standard_name(each) for each in mapping.columns]
    if mapping.layout == "person":
        first = [name for name in USUAL if name == "design" or any(name in record for record in records)]
    elif "study_id" in (each.column for each in mapping.columns) and not mapping.having("group", "time"):
        first = [name for name in as_typed if name]
    else:
        usual = ("study_id", OUTCOME, *ROW_LABELS, *STANDARD, *kept.values())
        first = [name for name in usual if any(record.get(name) for record in records)]
    return tables.from_records(records, ["study_id"] * ("study_id" not in first) + first)


def _standard_name(each: Assignment) -> str | None:
    """Return the standard column name for an assignment's role, time and group, or None if there is none."""
    name = "study_id" if each.role == "study" else "_".join(filter(None, (each.role, each.time, each.group)))
    return name if name in (*STANDARD, *ROW_LABELS, OUTCOME) else None


def _with_change_units(table: Table, result: ImportResult) -> Table:
    """One decision serves for all the rows whose changes in % could mean either thing."""
    if not any(
        percents.has_percent_sign(cell) for name in percents.CHANGES for cell in tables.column(table, name)
    ):
        return table
    unclear = {fault.row: fault for fault in check(Dataset(table)).faults if fault.column == "change_unit"}
    unit = result.choice("percent_changes", next(iter(unclear.values())).cause) if unclear else ""
    if unit in ("", "later"):
        return table
    records = tables.records(table)
    for row in unclear:
        records[row or 0]["change_unit"] = unit
    return tables.from_records(records, table.columns)


def _notes(cells: pd.DataFrame, mapping: ImportMapping) -> Iterator[str]:
    """Sentences on how the mapping read the sheet, and on the columns that it did not use."""
    yield from (each.note for each in mapping.columns if each.note)
    if not mapping.having("study") and mapping.layout != "person":
        yield "No column names the studies, so they were numbered in the table's order."
    for each in (
        mapping.having("spread_type", "value_kind", "direction") if mapping.layout != "person" else ()
    ):
        for cell, meaning in (each.values or {}).items():
            if meaning not in ("sd", "post") and (wording := ROLES[each.role].meanings.get(meaning)):
                yield f"Where {quote(each.column or '')} is {row_selection.shown(cell)}, this was read as: {wording}."
    used = {
        *mapping.keep,
        *mapping.drop,
        *(each.column for each in mapping.columns if each.role != "ignored"),
    }
    if unused := [quote(name) for name in cells.columns if name not in used]:
        yield f"These columns were not used: {listed(unused, most=12)}."


def _dataset(
    table: Table,
    found: Sequence[tuple[PairedRows, list[Sample]]],
    general: Sequence[str],
    result: ImportResult,
) -> Dataset:
    """Assemble the imported table, the participants' samples and the import's notes into a dataset."""
    notes = [Note(text) for text in (*result.warnings, *general, *result.exclusions())]
    samples: list[Sample] = []
    for name, (comparison, own) in zip(tables.names(table), found, strict=True):
        notes += (Note(f"{name}: {text}", name) for text in comparison.notes)
        samples += (replace(sample, study=name) for sample in own)
    reduced = tables.names(table) if result.mapping.layout == "person" else ()
    return Dataset(table, tuple(samples), tuple(dict.fromkeys(notes)), reduced=reduced)
