"""Files and DataFrames in, a Dataset out, and back."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from metadid_core.reading import files, headers, individual
from metadid_core.reading.confirming import unconfirmed
from metadid_core.reading.interview import Interview
from metadid_core.reading.long_columns import bulk_style, read_values
from metadid_core.reading.sheets import (
    USE_TEMPLATE,
    Sheet,
    distinct,
    is_total,
    read_sheet,
    renamed,
    without_totals,
)
from metadid_core.reading.unclear import labels, settle_rows
from metadid_core.reading.unclear.headings import settle_headings
from metadid_core.reading.unclear.outcomes import plain_column
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import limits, numbers, percents, renaming, tables, words
from metadid_core.studies.checks import thousands
from metadid_core.studies.columns import (
    ESTIMATES,
    INDIVIDUAL,
    MEANS,
    MEASURES,
    NUMERIC,
    OUTCOME,
    ROW_LABELS,
    STANDARD,
    as_covariate,
)
from metadid_core.studies.dataset import Dataset, Note, Table
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import Ambiguous, Style, quote
from metadid_core.studies.problems import DataError, Problem

StrPath = str | PathLike[str]
# The headings that raise no question, and those of which a table needs one.
_PLAIN, _RESULTS = frozenset(STANDARD) - {"direction"}, frozenset({*MEANS, "effect"})


def read_table(path: StrPath, sheet: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    """Read a summary or individual table from text, a workbook, a zip, or a file of RevMan, Stata or SPSS.

    Headings become the standard column names and study names stay as typed. A column holds numbers where
    they can all be read; a cell that cannot is kept as text, for `meta_did` to report. `encoding` is for a
    text file in neither Unicode nor Windows-1252, such as "cp1250".
    """
    found = _open(path, sheet, encoding)
    if holds_people(found.cells):
        frame, notes = _individual_frame(found.cells), found.notes
    else:
        # What is unclear about the rows is left to `meta_did`, so that they can be filtered first.
        interview = Interview()
        data = _summary(Rows(settle_headings(found.cells, interview)))
        data = _with_notes(data, (*found.notes, *interview.notes))
        interview.require_replies()
        columns = tables.by_column(data.table)
        frame, notes = to_frame(data), (*data.notes, *thousands(columns, tables.read_numbers(columns)))
    frame.attrs["notes"] = [note.text for note in notes]
    return frame


def to_dataset(
    summary_data: pd.DataFrame | None = None, individual_data: pd.DataFrame | None = None
) -> Dataset:
    """Take the user's DataFrames, whose cells may be numbers or text."""
    given = [(summary_data, False), (individual_data, True)]
    if summary_data is None and individual_data is None:
        raise DataError([Problem("There are no data.", "Give summary_data, individual_data or both.")])
    return _gather(partial(_from_frame, frame, people=people) for frame, people in given if frame is not None)


def load_files(paths: Iterable[StrPath], sheet: str | None = None, encoding: str | None = None) -> Dataset:
    """The studies of all these files, each a summary or an individual table."""
    return _gather(partial(_from_path, path, sheet, encoding) for path in paths)


def from_sheet(sheet: Sheet) -> Dataset:
    """A sheet whose headings are understood as they stand. Any other needs the wizard."""
    return _with_notes(_unasked(sheet.cells, people=holds_people(sheet.cells)), sheet.notes)


def from_rows(rows: Rows, interview: Interview, *, people: bool) -> Dataset:
    """The studies in rows whose headings are understood as they stand."""
    if people:
        cells = rows.cells.rename(columns=rows.names)
        if OUTCOME in rows.names.values():
            return _reduced_by_outcome(cells, interview)
        return individual.reduce(_named_people(cells), interview)
    return _summary(labels.settle(rows, labels.found(rows.cells, list(rows.cells.columns)), interview))


def _reduced_by_outcome(cells: pd.DataFrame, interview: Interview) -> Dataset:
    """A row for each study under each outcome."""
    named, parts = _named_people(cells.drop(columns=OUTCOME)), []
    outcomes = cells[OUTCOME].astype("str").fillna("")
    for outcome, own in named.groupby(outcomes.map(words.one_spelling(outcomes.unique())), sort=False):
        part = individual.reduce(own.reset_index(drop=True), interview)
        records = [record | {OUTCOME: str(outcome)} for record in tables.records(part.table)]
        parts.append(replace(part, table=tables.from_records(records, part.table.columns)))
    return combine(parts)


def _named_people(cells: pd.DataFrame) -> pd.DataFrame:
    """Beside times and values, a column "Follow-up" holds no values after treatment."""
    long = {"time", "value"} <= set(map(headers.individual_name, map(str, cells.columns)))
    return _renamed(
        cells,
        lambda name: (
            None if long and headers.label_name(name) == "follow_up" else headers.individual_name(name)
        ),
    )


def holds_people(cells: pd.DataFrame) -> bool:
    """A cell such as "12.3 (4.5)" sums up a group, whatever its heading."""
    values = [name for name in cells.columns if headers.individual_name(name) in ("value", "pre", "post")]
    sample = [cell for name in values for cell in cells[name].head(files.HEAD_ROWS) if cell]
    paired = sum(bool(numbers.split_pair(cell)) for cell in sample)
    return headers.is_individual(list(cells.columns)) and 2 * paired <= len(sample)


def unread_results(columns: Iterable[str]) -> list[str]:
    """The user's own columns whose headings name a mean, SD or SE at some time."""
    parts = {name: headers.analyse(name) for name in columns if name not in NUMERIC}
    return [
        name
        for name, part in parts.items()
        if (part.time or part.group) and {"mean", "sd", "se"} & set(part.statistics)
    ]


def to_frame(data: Dataset) -> pd.DataFrame:
    """The table with numbers as numbers, and whatever is not one as it was typed."""
    columns = tables.by_column(data.table)
    readings = tables.read_numbers(columns)
    frame = pd.DataFrame(columns, dtype="str")
    # Rewriting the other numbers would change the evidence on one that is still in doubt.
    if any(isinstance(cell, Ambiguous) for name in NUMERIC for cell in readings.get(name, ())):
        return frame
    signs_matter = percents.matter(columns)
    several = [bool(place.part_of) for place in tables.places(data.table)]
    for name, column in readings.items():
        # Among a study's several rows, a blank takes the value of the others, and "NA" does not.
        says_na = name not in (*NUMERIC, *ROW_LABELS) and any(
            part and cell and tables.is_blank(reading)
            for part, cell, reading in zip(several, columns[name], column, strict=True)
        )
        if signs_matter and name in NUMERIC and any(map(percents.marked, columns[name])):
            frame[name] = pd.Series(list(map(_keeping_percent, column, columns[name])), dtype=object)
        elif name not in NUMERIC and "?" in columns[name] and all(map(tables.is_blank, column)):
            continue  # with no number beside them, ? and - can be judgements of risk
        elif all(isinstance(cell, float) for cell in column) and not says_na:
            values = pd.Series(column, dtype=float)
            whole = name not in MEASURES and ((values % 1 == 0) & (values.abs() < 2**53)).all()
            frame[name] = values.astype(int) if whole else values
        elif name in NUMERIC or any(isinstance(cell, float) and not tables.is_blank(cell) for cell in column):
            pairs = zip(column, columns[name], strict=True)
            keep = name not in NUMERIC
            frame[name] = pd.Series(
                [r if isinstance(r, float) and not (keep and tables.is_blank(r)) else t for r, t in pairs],
                dtype=object,
            )
    return frame


def _keeping_percent(reading: numbers.Reading, cell: str) -> float | str:
    if not isinstance(reading, float):
        return cell
    return numbers.write_plainly(reading) + "%" if percents.marked(cell) else reading


def combine(parts: Sequence[Dataset]) -> Dataset:
    """The studies of several datasets. Rows with one name are then one study's, and what is theirs follows them."""
    if sum(len(part.table.rows) for part in parts) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    if len(parts) == 1:
        return replace(parts[0], notes=tuple(dict.fromkeys(parts[0].notes)))
    table = tables.join([part.table for part in parts])
    names = iter(tables.names(table))
    parts = [renaming.renamed(part, {old: next(names) for old in tables.names(part.table)}) for part in parts]
    return Dataset(
        table,
        tuple(sample for part in parts for sample in part.samples),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        tuple(entry for part in parts for entry in part.entries),
        tuple(name for part in parts for name in part.reduced),
    )


def _gather(loaders: Iterable[Callable[[], Dataset]]) -> Dataset:
    parts, problems = [], list[Problem]()
    for load in loaders:
        try:
            parts.append(load())
        except DataError as error:
            problems += error.problems
    if problems:
        raise DataError(problems)
    return combine(parts)


def _open(path: StrPath, sheet: str | None = None, encoding: str | None = None) -> Sheet:
    file = Path(path)
    try:
        limits.require_file_size(file.stat().st_size)
        content = file.read_bytes()
    except OSError as error:
        cause = f"{quote(file.name or str(file))} cannot be opened: {error.strerror}."
        raise DataError([Problem(cause, "Check the file's name and folder.")]) from error
    return unconfirmed(read_sheet(content, sheet, encoding))


def _from_path(path: StrPath, sheet: str | None, encoding: str | None) -> Dataset:
    return from_sheet(_open(path, sheet, encoding))


def _from_frame(frame: pd.DataFrame, *, people: bool) -> Dataset:
    if not isinstance(frame, pd.DataFrame):
        cause = f"The data must be a pandas DataFrame, not {type(frame).__name__}."
        raise DataError([Problem(cause, "Use read_table to read a file.")])
    notes = tuple(Note(str(text)) for text in frame.attrs.get("notes", ()))
    covariates = frame.attrs.get("covariates", ())
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    headings = distinct([str(name).strip() for name in frame.columns.tolist()])
    if people or headers.is_individual(headings):
        frame = frame.set_axis(headings, axis=1).dropna(how="all")
        return _with_notes(_unasked(frame, covariates, people=True), notes)
    typed = frame.to_numpy(object)
    blank = pd.isna(typed)
    typed = np.where(blank, "", typed)[~blank.all(axis=1)]
    if len(typed) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    text = list(files.as_text(typed.tolist()))
    if _is_plain(headings, text):
        data = Dataset(Table(tuple(headings), _filled(text)))
    else:
        # As one block of objects, which pandas handles several times faster than columns of its own text type.
        cells = pd.DataFrame(text, columns=pd.Index(headings, dtype=object), dtype=object)
        cells, totals = without_totals(cells)
        data = _with_notes(_unasked(cells, covariates, people=False), totals)
    return replace(data, notes=(*notes, *data.notes), reduced=tuple(frame.attrs.get("individual", ())))


def _is_plain(headings: list[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether it is one of our own tables already, with nothing to rename, set aside or ask about."""
    if not _PLAIN.issuperset(headings) or "study_id" not in headings or _RESULTS.isdisjoint(headings):
        return False
    names = headings.index("study_id")
    return not any(is_total(row[names]) for row in rows)


def _filled(rows: Iterable[Sequence[str]]) -> tuple[tuple[str, ...], ...]:
    """Those that are not blank, with no spaces around their cells."""
    return tuple(filter(any, (tuple(map(str.strip, row)) for row in rows)))


def _unasked(cells: pd.DataFrame, covariates: Collection[str] = (), *, people: bool) -> Dataset:
    """With nobody to ask, every question is a problem."""
    interview = Interview()
    cells = cells if people else settle_headings(cells, interview)
    named = _named_people(cells) if people else _renamed(cells, headers.summary_name)
    parts = dict(zip(cells.columns, named.columns, strict=True))
    known = {*STANDARD, *(INDIVIDUAL if people else ()), *covariates} - {"direction"}
    # Rows need no key here: a repeated name is a problem of its own.
    own = [name for name in parts if parts[name] not in known]
    # Beside people's values before and after, a column "Outcome" is no value but its name.
    labels = [name for name in parts if parts[name] == "value"] * (people and "post" in parts.values())
    outcome = plain_column(cells, [*own, *labels])
    rows = settle_rows(cells, (), [name for name in own if name != outcome], interview)
    rows = rows.naming(outcome, OUTCOME) if outcome else rows
    if not people:
        unread = [name for name in own if name not in rows.names]
        _ask_about_unread_arms(unread, interview, alone=set(MEANS).isdisjoint(named.columns))
    else:  # Several outcomes would show there as repeated values, which hides the cause.
        interview.require_replies()
    data = from_rows(rows, interview, people=people)
    interview.require_replies()
    return _with_notes(data, interview.notes)


def _ask_about_unread_arms(own: Sequence[str], interview: Interview, *, alone: bool) -> None:
    """They are `alone` in a table that has no other means."""
    for arm in headers.arms_among(own):
        columns = listed(list(map(quote, arm.values())))
        if alone:
            text = f"{columns} look like a group's results, but do not say whether it was treated."
            remedy = "Name them as in mean_post_treatment, or import the file in the dashboard, which asks."
        else:
            text = f"{columns} look like one more arm, which would be left out."
            remedy = "Give it a row of its own, with the same control, which then counts once."
        rename = (
            f"To leave it out, delete the columns, or rename one as in {quote(as_covariate(arm['mean']))}."
        )
        interview.ask(f"arm:{arm['mean']}", text, {}, f"{remedy} {rename}")


def _summary(found: Rows) -> Dataset:
    cells = renamed(found.cells, found.names)
    named = _renamed(cells, headers.summary_name)
    if _RESULTS.isdisjoint(named.columns):
        raise DataError([_unrecognised(cells)])
    if len(named) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    parts = {
        name: headers.analyse(heading) for heading, name in zip(cells.columns, named.columns, strict=True)
    }
    timeless = [
        heading
        for heading, name in zip(cells.columns, named.columns, strict=True)
        if name in MEASURES and not parts[name].time and not found.changes
    ]
    signed = [name for name in (*MEASURES, *ESTIMATES) if name in parts and parts[name].percent]
    named = found.placed(named.assign(**{name: named[name].map(percents.mark) for name in signed}))
    rows = _filled(named.to_numpy().tolist())
    columns, notes = list(named.columns), []
    if timeless:
        notes.append(
            Note(f"The columns {', '.join(timeless)} name no time, and were read as values after treatment.")
        )
    if unread := unread_results(columns):
        notes.append(
            Note(f"The columns {', '.join(unread)} look like results, but were not understood as such.")
        )
    notes += (
        Note(f"The column {heading} was read as the before-after correlation.")
        for heading, name in zip(cells.columns, columns, strict=False)
        if name == "rho" and not re.search("rho|ri|pre|before", heading, re.IGNORECASE)
    )
    if "study_id" not in columns and columns[0] not in STANDARD and _are_names([row[0] for row in rows]):
        notes.append(Note(f"The column {columns[0]} was taken to name the studies."))
        columns[0] = "study_id"
    if "study_id" not in columns:
        columns = ["study_id", *columns]
        rows = tuple((f"Study {at}", *row) for at, row in enumerate(rows, 1))
        notes.append(Note("No column names the studies, so they were numbered in the table's order."))
    return Dataset(Table(tuple(columns), rows), notes=tuple(notes))


def _are_names(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) > 2 and all(numbers.parse(cell) is None for cell in cells)


def _unrecognised(cells: pd.DataFrame) -> Problem:
    shown = ", ".join(map(quote, list(cells.columns)[:6])) + (", …" if cells.shape[1] > 6 else "")
    cause = (
        f"No column is recognised as a group's mean or as an effect. The headings are {shown or 'missing'}."
    )
    remedy = "Name them as in mean_post_control, or import the file in the dashboard, which asks."
    return Problem(cause, f"{remedy} {USE_TEMPLATE}")


def _renamed(frame: pd.DataFrame, name_for: Callable[[str], str | None]) -> pd.DataFrame:
    """Give each standard name to the heading with the best claim. The others keep their own."""
    claims = defaultdict(list)
    for heading in frame:
        if name := name_for(str(heading)):
            claims[name].append(str(heading))
    names, problems = {}, []
    for name, headings in claims.items():
        best, *others = sorted(headings, key=lambda heading: headers.rank(heading, name))
        names[best] = name
        for other in others:
            tied = name in NUMERIC and headers.rank(other, name) == headers.rank(best, name)
            repeat = tied or other == f"{best} (2)"
            if repeat and not frame[other].equals(frame[best]):
                cause = (
                    f"The columns {quote(best)} and {quote(other)} both claim to be this, and they differ."
                )
                problems.append(Problem(cause, "Remove or rename one of them.", column=name))
    if problems:
        raise DataError(problems)
    return renamed(frame, names)


def _individual_frame(cells: pd.DataFrame) -> pd.DataFrame:
    frame = _renamed(cells, headers.individual_name)
    measured = [name for name in ("value", "pre", "post") if name in frame]
    style = sum((bulk_style(frame[name]) for name in measured), Style())
    found = {name: read_values(frame[name], style) for name in measured}
    if any(unread.any() for _, unread in found.values()):
        return frame
    frame = frame.assign(**{name: values for name, (values, _) in found.items()})
    for name in frame.columns.difference([*INDIVIDUAL, "randomised", "direction"]):
        values, unread = read_values(frame[name], style + bulk_style(frame[name]))
        if not unread.any():
            frame[name] = values
    return frame


def _with_notes(data: Dataset, notes: Sequence[Note]) -> Dataset:
    return replace(data, notes=(*notes, *data.notes))
