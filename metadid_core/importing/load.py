"""Files and DataFrames in, a Dataset out, and back. This is the import of the API and the command line."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype
from pydantic_core import to_json

from metadid_core.importing.apply import NO_RESULTS, apply_mapping
from metadid_core.importing.headings import is_numeric
from metadid_core.importing.mapping import EFFECTS, Assignment, ImportMapping, ImportResult, Layout
from metadid_core.importing.people import bulk_style, read_values
from metadid_core.importing.propose import propose_mapping
from metadid_core.reading import (
    USE_TEMPLATE,
    Sheet,
    distinct,
    files,
    headers,
    is_total,
    read_sheet,
    without_totals,
)
from metadid_core.studies import (
    MEANS,
    MEASURES,
    NUMERIC,
    OUTCOME,
    ROW_LABELS,
    STANDARD,
    DataError,
    Dataset,
    Note,
    Problem,
    Table,
    columns,
    dataset,
    limits,
    numbers,
    percents,
    quote,
    tables,
    thousands_note,
)

T = TypeVar("T")
StrPath = str | PathLike[str]
MappingSource = ImportMapping | Mapping[str, Any] | StrPath

_USE_A_MAPPING = Problem(
    "This table cannot be read without a mapping.",
    "Run `metadid map FILE > mapping.json`, correct that file, and give it as --mapping or as "
    "read_table(FILE, mapping=...). Or import the table in the dashboard, which can save the mapping.",
    code="needs_mapping",
)
_RESULT_COLUMNS = frozenset({*MEANS, *columns.EVENTS, *EFFECTS})
#: These only change what some rows mean, so a program may deal with them after `read_table`.
_ROW_FLAGS = ("include", "direction", "value_kind", "spread_type", "effect_scale", "outcome", "covariate")


def read_table(
    path: StrPath, sheet: str | None = None, encoding: str | None = None, mapping: MappingSource | None = None
) -> pd.DataFrame:
    """Read a table of studies from text, a workbook, a zip, or a file of RevMan, Stata or SPSS.

    Parameters
    ----------
    path : str or path
        The file.
    sheet : str, optional
        The sheet of a workbook, or the table in a zip file. By default it is the likeliest.
    encoding : str, optional
        For a text file in neither Unicode nor Windows-1252, such as "cp1250".
    mapping : ImportMapping, dict or path, optional
        What the file's columns mean: an `ImportMapping`, its JSON file, or the same as a dictionary.
        Without one, the proposed mapping is used if nothing in it is unconfirmed.

    Returns
    -------
    pandas.DataFrame
        The table under the standard column names. A column holds numbers where they can all be read, and a cell
        that cannot is kept as text, for `meta_did` to report. People's own values under known headings stay
        one row each, unless a mapping is given.

    Raises
    ------
    DataError
        If the file cannot be read, or its meaning is in doubt.
    """
    stated = None if mapping is None else as_mapping(mapping)
    found = open_sheet(path, sheet, encoding, stated)
    proposal = stated or propose_mapping(found, by_convention=True)
    if stated is None and proposal.layout == "person" and headers.is_individual(list(found.cells.columns)):
        frame = _individual_frame(found.cells, proposal)
        frame.attrs["notes"] = [note.text for note in found.notes]
        return frame
    deferred = stated is None and proposal.layout in ("comparison", "effect")
    proposal = _leaving_rows_for_later(proposal) if deferred else proposal
    data = _imported(found, proposal, stated=stated is not None)
    columns = tables.by_column(data.table)
    frame = to_frame(data)
    notes = (*data.notes, *thousands_note(columns, tables.read_numbers(columns)))
    frame.attrs["notes"] = [note.text for note in notes]
    if not deferred:  # Every column has had its role, so `meta_did` must not guess again.
        frame.attrs["covariates"] = [name for name in columns if name not in STANDARD]
        frame.attrs["individual"] = list(data.reduced)
    return frame


def _leaving_rows_for_later(mapping: ImportMapping) -> ImportMapping:
    """A doubtful flag stays a plain column, so that a program can filter by it. `meta_did` then doubts it again."""
    needed = ("spread_type",) if mapping.having("spread") else ()
    columns = (
        Assignment(column=each.column, role="covariate")
        if each.column and each.unconfirmed and each.role in _ROW_FLAGS and each.role not in needed
        else each
        for each in mapping.columns
    )
    return mapping.replace(columns=tuple(columns), choices={**mapping.choices, "blank_controls": "later"})


def to_dataset(
    summary_data: pd.DataFrame | None = None, individual_data: pd.DataFrame | None = None
) -> Dataset:
    """Take the user's DataFrames, whose cells may be numbers or text."""
    frames = ((summary_data, False), (individual_data, True))
    if not (given := [(frame, people) for frame, people in frames if frame is not None]):
        raise DataError.of("no_data", "There are no data.", "Give summary_data, individual_data or both.")
    return _gather(lambda each: _from_frame(*each), given)


def load_files(
    paths: Iterable[StrPath],
    sheet: str | None = None,
    encoding: str | None = None,
    mapping: ImportMapping | None = None,
) -> Dataset:
    """The studies of all these files, each read with the mapping or else with the one proposed for it."""
    return _gather(lambda path: from_sheet(open_sheet(path, sheet, encoding, mapping), mapping), paths)


def from_sheet(sheet: Sheet, mapping: ImportMapping | None = None) -> Dataset:
    """The studies in a sheet. Raises `DataError` if anything is unconfirmed or unsettled."""
    return _imported(sheet, mapping or propose_mapping(sheet, by_convention=True), stated=mapping is not None)


def as_mapping(source: MappingSource) -> ImportMapping:
    """A mapping from its JSON file or from a dictionary. Raises `DataError` if it is not valid."""
    if isinstance(source, ImportMapping):
        return source
    return ImportMapping.from_json(to_json(source) if isinstance(source, Mapping) else read_file(source))


def open_sheet(
    path: StrPath, sheet: str | None = None, encoding: str | None = None, mapping: ImportMapping | None = None
) -> Sheet:
    """The table in a file. A sheet or an encoding that is named here overrules the mapping's."""
    mapping = mapping or ImportMapping()
    return read_sheet(read_file(path), sheet or mapping.sheet, encoding or mapping.encoding, mapping.region)


def read_file(path: StrPath) -> bytes:
    """Read a file's bytes, raising `DataError` if the file is too large or cannot be opened."""
    file = Path(path)
    try:
        limits.require_file_size(file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        cause = f"{quote(file.name or str(file))} cannot be opened: {error.strerror}."
        raise DataError.of("cannot_open", cause, "Check the file's name and folder.") from error


def why_no_results(sheet: Sheet) -> Problem | None:
    """Why no mapping is likely to find means in this sheet, if that is so."""
    sample = sheet.cells.head(files.HEAD_ROWS * 5).astype("str").fillna("")
    if not any(is_numeric(sample[name]) for name in sample.columns):
        cause = (
            "This sheet has no columns of results: the analysis needs each group's mean or number of events."
        )
        return Problem(cause, f"Choose another sheet, or add the numbers. {USE_TEMPLATE}", code="no_results")
    return None


def _imported(sheet: Sheet, mapping: ImportMapping, *, stated: bool) -> Dataset:
    """Apply a mapping, which the user `stated` or else was proposed, and raise `DataError` on any doubt."""
    result = apply_mapping(sheet, mapping)
    if NO_RESULTS in result.problems and not stated:
        shown = ", ".join(map(quote, sheet.cells.columns[:6])) + ", …" * (sheet.cells.shape[1] > 6)
        cause = (
            f"No column is recognised as a mean, events or an effect. The headings are {shown or 'missing'}."
        )
        unknown = [
            Problem(cause, f"Name them as in mean_post_control. {USE_TEMPLATE}", code="unknown_headings"),
            _USE_A_MAPPING,
        ]
        raise DataError([hopeless] if (hopeless := why_no_results(sheet)) else unknown)
    if problems := [*_doubts(mapping, stated=stated), *result.problems]:
        raise DataError([*problems, *[_USE_A_MAPPING] * (not stated and _mapping_would_help(result))])
    return result.data


def _mapping_would_help(result: ImportResult) -> bool:
    """Whether anything is wrong besides faulty cells and the table's size, which no mapping can correct."""
    at_fault = len(result.faulty_cells) + (limits.TOO_MANY_STUDIES in result.problems)
    return bool(result.mapping.unconfirmed) or len(result.problems) > at_fault


def _doubts(mapping: ImportMapping, *, stated: bool) -> Iterable[Problem]:
    """Yield one problem for each reason that an assignment in the mapping still needs confirming."""
    for reason in mapping.unconfirmed:
        first = next(each for each in mapping.columns if each.unconfirmed == reason)
        remedy = (
            'Check this in the mapping, and then delete its "unconfirmed".'
            if stated
            else "This needs confirming."
        )
        if not stated and first.column and first.role in (*_ROW_FLAGS, *EFFECTS, "rho"):
            remedy += f" If it is only a covariate, rename it {quote(columns.as_covariate(first.column))}."
        yield Problem(reason, remedy, column=first.column, code="unconfirmed")


def to_frame(data: Dataset) -> pd.DataFrame:
    """The table with numbers as numbers, and whatever is not one as it was typed."""
    columns = tables.by_column(data.table)
    readings = tables.read_numbers(columns)
    frame = pd.DataFrame(columns, dtype="str")
    # Rewriting the other numbers would change the evidence on one that is still in doubt.
    if any(isinstance(cell, numbers.Ambiguous) for name in NUMERIC for cell in readings.get(name, ())):
        return frame
    signs_matter = percents.signs_matter(columns)
    several = [bool(place.part_of) for place in tables.row_identities(data.table)]
    for name, column in readings.items():
        # Among a study's several rows, a blank takes the value of the others, and "NA" does not.
        says_na = name not in (*NUMERIC, *ROW_LABELS) and any(
            part and cell and tables.is_blank(reading)
            for part, cell, reading in zip(several, columns[name], column, strict=True)
        )
        if signs_matter and name in NUMERIC and any(map(percents.has_percent_sign, columns[name])):
            frame[name] = pd.Series(list(map(_keeping_percent, column, columns[name])), dtype=object)
        elif name not in NUMERIC and "?" in columns[name] and all(map(tables.is_blank, column)):
            continue  # with no number beside them, ? and - can be judgements of risk
        elif all(isinstance(cell, float) for cell in column) and not says_na:
            values = pd.Series(column, dtype=float)
            whole = name not in MEASURES and ((values % 1 == 0) & (values.abs() < 2**53)).all()
            frame[name] = values.astype(int) if whole else values
        elif name in NUMERIC or any(isinstance(cell, float) and not tables.is_blank(cell) for cell in column):
            pairs, keep = zip(column, columns[name], strict=True), name not in NUMERIC
            cells = [r if isinstance(r, float) and not (keep and tables.is_blank(r)) else t for r, t in pairs]
            frame[name] = pd.Series(cells, dtype=object)
    return frame


def _keeping_percent(reading: numbers.Reading, cell: str) -> float | str:
    """Return a cell's parsed number, or text if the cell has a percent sign or was not read as a number."""
    if not isinstance(reading, float):
        return cell
    return numbers.write_unambiguously(reading) + "%" if percents.has_percent_sign(cell) else reading


def combine(parts: Sequence[Dataset]) -> Dataset:
    """The studies of several datasets. Rows with one name are then one study's, and what is theirs follows them."""
    if sum(len(part.table.rows) for part in parts) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    if len(parts) == 1:
        return replace(parts[0], notes=tuple(dict.fromkeys(parts[0].notes)))
    table = tables.join([part.table for part in parts])
    names = iter(tables.names(table))
    parts = [dataset.rename_rows(own, {old: next(names) for old in tables.names(own.table)}) for own in parts]
    return Dataset(
        table,
        tuple(sample for part in parts for sample in part.samples),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        tuple(entry for part in parts for entry in part.entries),
        tuple(name for part in parts for name in part.reduced),
    )


def _gather(load: Callable[[T], Dataset], sources: Iterable[T]) -> Dataset:
    """Load every source and combine the datasets, or raise one `DataError` with the problems of all of them."""
    parts, problems = [], list[Problem]()
    for source in sources:
        try:
            parts.append(load(source))
        except DataError as error:
            problems += error.problems
    if problems:
        raise DataError(problems)
    return combine(parts)


def _from_frame(frame: pd.DataFrame, people: bool) -> Dataset:
    """The studies in one of the user's DataFrames, which may have been given as people's own values."""
    if not isinstance(frame, pd.DataFrame):
        cause = f"The data must be a pandas DataFrame, not {type(frame).__name__}."
        raise DataError.of("not_a_frame", cause, "Use read_table to read a file.")
    attributes = frame.attrs
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = distinct([str(name).strip() for name in frame.columns.tolist()])
    if (people and "individual" not in attributes) or headers.is_individual(names):
        cells = _people_as_cells(frame.set_axis(names, axis=1).dropna(how="all"))
        data = _from_cells(Sheet(cells), "person", attributes)
    else:
        typed = frame.to_numpy(object)
        blank = pd.isna(typed)
        typed = np.where(blank, "", typed)[~blank.all(axis=1)]
        if len(typed) > limits.MAX_SUMMARY_ROWS:
            raise DataError([limits.TOO_MANY_STUDIES])
        rows = tuple(filter(any, map(tuple, files.as_text(typed.tolist()))))
        table = Table(tuple(names), rows)
        if _needs_no_mapping(table, attributes.get("covariates")):
            data = Dataset(table)
        else:
            # As one block of objects, which pandas handles several times faster than columns of its own text type.
            cells = pd.DataFrame(rows, range(1, len(rows) + 1), pd.Index(names, dtype=object), dtype=object)
            data = _from_cells(Sheet(*without_totals(cells)), None, attributes)
    notes = (Note(str(text)) for text in attributes.get("notes", ()))
    reduced = (*data.reduced, *attributes.get("individual", ()))
    return replace(data, notes=(*notes, *data.notes), reduced=reduced)


def _from_cells(sheet: Sheet, layout: Layout | None, attributes: Mapping[Any, Any]) -> Dataset:
    """Import a sheet by its conventional column names, keeping the covariates that `attributes` lists."""
    if sheet.cells.empty:
        raise DataError.of("no_rows", "The table has no rows.", "Check how it was filtered.")
    mapping = propose_mapping(sheet, layout, by_convention=True)
    own = set(attributes.get("covariates", ())) - {*ROW_LABELS, OUTCOME}
    columns = (
        Assignment(column=e.column, role="covariate") if e.column in own else e for e in mapping.columns
    )
    return _imported(sheet, mapping.replace(columns=tuple(columns)), stated=False)


def _needs_no_mapping(table: Table, covariates: Sequence[str] | None) -> bool:
    """Whether it is a table of studies already. One that lists its covariates has been through an import."""
    names, columns = tables.typed_names(table), set(table.columns)
    if "study_id" not in columns or columns.isdisjoint(_RESULT_COLUMNS) or len(names) > limits.MAX_STUDIES:
        return False
    if covariates is not None:
        return columns <= {*STANDARD, *covariates}
    return columns <= set(STANDARD) - {"direction"} and not any(map(is_total, names))


def _people_as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Labels become text. Values stay numbers, since there may be millions."""
    columns: dict[str, Any] = {}
    for name in frame.columns:
        column = frame[name]
        if headers.individual_name(name) in ("value", "pre", "post") and is_numeric_dtype(column):
            columns[name] = column.to_numpy(dtype=float, na_value=np.nan)
            continue
        codes, cells = pd.factorize(column, use_na_sentinel=False)
        if isinstance(cells.dtype, pd.StringDtype) or is_integer_dtype(cells):
            texts = cells.astype("str").str.strip().fillna("")
        else:
            texts = pd.Index(next(files.as_text([cells.astype(object).fillna("").tolist()])), dtype="str")
        columns[name] = texts.array.take(codes)
    return pd.DataFrame(columns, index=frame.index if frame.index.is_unique else None)


def _individual_frame(cells: pd.DataFrame, mapping: ImportMapping) -> pd.DataFrame:
    """People's own values under the standard names, with numbers as numbers."""
    roles = ("study", "person", "group", "time", "value", "design", "randomised", "direction")
    names = {each.column: headers.individual_name(each.column or "") for each in mapping.having(*roles)}
    frame = cells.rename(columns={old: new for old, new in names.items() if new and new not in cells})
    measured = [name for name in ("value", "pre", "post") if name in frame]
    style = sum((bulk_style(frame[name]) for name in measured), numbers.DecimalStyle())
    found = {name: read_values(frame[name], style) for name in measured}
    if any(unread.any() for _, unread in found.values()):
        return frame
    frame = frame.assign(**{name: values for name, (values, _) in found.items()})
    for name in frame.columns.difference([*filter(None, names.values()), *measured]):
        values, unread = read_values(frame[name], style + bulk_style(frame[name]))
        if not unread.any():
            frame[name] = values
    return frame
