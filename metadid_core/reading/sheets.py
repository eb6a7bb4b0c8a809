"""Find the table in a file: which sheet, which row is the header, and which rows are not data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metadid_core.reading import files
from metadid_core.reading.files import Grid
from metadid_core.reading.headers import analyse, familiar, is_individual, summary_name
from metadid_core.studies import limits, numbers
from metadid_core.studies.dataset import Note
from metadid_core.studies.numbers import quote
from metadid_core.studies.problems import DataError, Problem

USE_TEMPLATE = "The template workbook on the dashboard's Data screen shows a layout that works."
_FOOTNOTE = re.compile(r"[*†‡#`]|(notes?|sources?|abbreviations?|legend|key|exported|generated)\b", re.I)
_UNIT = re.compile(r"\W*|[(\[]\D*[)\]]|[a-zµ/]{1,7}")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average|overall):?", re.I)
_POOLED = re.compile(
    r"((grand |sub-?)?totals?|overall|pooled|combined|summary|all (studies|trials)|(random|fixed|common).effects?)"
    r"( (effect|estimate|result|mean|model)s?)?:?( ?\(.*\))?|(heterogeneity:|test for (overall|subgroup)).*",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Text cells under the user's own, distinct headings, indexed by row number.

    `name` is the sheet's in its workbook. `rivalled` says that it was picked from several likely ones.
    """

    cells: pd.DataFrame
    notes: tuple[Note, ...] = ()
    name: str | None = None
    rivalled: bool = False


def read_sheet(content: bytes | str, name: str | None = None, encoding: str | None = None) -> Sheet:
    """The table in a file's bytes or in pasted text. Of a workbook's sheets, the likeliest unless named."""
    limits.require_file_size(len(content))
    if isinstance(content, str) or not files.is_workbook(content):
        return Sheet(*_find_table(files.read_text(content, encoding)))
    book = files.Workbook(content)
    if name is not None:
        return Sheet(*_find_table(book.read(name)), name)

    chosen, grid, best, rivals = None, Grid(pd.DataFrame()), (-1, False), 0
    for candidate in book.visible:
        found = book.read(candidate)
        headings = max((_headings_in(row) for row in _head(found)), default=0)
        rivals += headings >= 4
        # Among sheets that are plainly tables of studies, the first is taken.
        if (merit := (min(headings, 4), not found.cells.empty)) > best:
            chosen, grid, best = candidate, found, merit
    cells, notes = _find_table(grid)
    if rivals > 1:
        notes += (
            Note(f"The workbook has {rivals} sheets with tables; only {quote(chosen or '')} was read."),
        )
    return Sheet(cells, notes, chosen, rivals > 1)


def sheet_names(content: bytes | str) -> tuple[str, ...]:
    """A workbook's visible sheets; none for text."""
    return (
        files.Workbook(content).visible if isinstance(content, bytes) and files.is_workbook(content) else ()
    )


def distinct(headings: Sequence[str]) -> list[str]:
    """Number the repeats of a heading."""
    taken: dict[str, None] = {}
    for heading in headings:
        name, repeat = heading, 1
        while name in taken:
            repeat += 1
            name = f"{heading} ({repeat})"
        taken[name] = None
    return list(taken)


def _find_table(grid: Grid) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    filled = (grid.cells != "").sum(axis=1)
    grid = Grid(grid.cells[filled > 0], grid.lengths)
    if grid.cells.empty:
        raise DataError([Problem("There is nothing to read: the table is empty.", USE_TEMPLATE)])
    head = _head(grid)
    at = max(range(len(head)), key=lambda i: (_headings_in(head[i]), -i))
    if _headings_in(head[at]) < 2:
        at = max(range(len(head)), key=lambda i: (2 * sum(map(bool, head[i])) > len(head[i]), -i))
        if 2 * sum(map(_is_number, head[at])) > sum(map(bool, head[at])):
            cause = "There is no header: the first row holds numbers."
            raise DataError([Problem(cause, "Put a row of headings above the results, and include it.")])
    headings = _with_upper_rows(head[at], head[max(at - 2, 0) : at])
    body = grid.cells.iloc[at + 1 :]

    _require_aligned(grid, body, int(grid.cells.index[at]))
    body = _without_repeated_headers(body, head[at], filled)
    if units := _units(body):
        # Of all units, only a percentage changes how a number is read.
        headings = [f"{h} (%)" if h and "%" in unit else h for h, unit in zip(headings, units, strict=True)]
        body = body.iloc[1:]
    body, notes = _without_footer(body, filled)
    if body.empty:
        raise DataError(
            [Problem("There is a header but no rows below it.", "Copy the header and the rows together.")]
        )

    used = (body != "").any().to_list()
    if not headings[0] and used[0] and "study_id" not in map(summary_name, headings):
        headings[0] = "study"  # R writes its row names under a blank heading.
    if unnamed := [i for i, heading in enumerate(headings) if not heading and used[i] and i > 0]:
        count = (
            "1 column holds data but has"
            if len(unnamed) == 1
            else f"{len(unnamed)} columns hold data but have"
        )
        notes += (Note(f"{count} no heading, and so went unread."),)
    named = [i for i, heading in enumerate(headings) if heading]
    table = body.iloc[:, named].set_axis(distinct([" ".join(headings[i].split()) for i in named]), axis=1)
    table, totals = without_totals(table[(table != "").any(axis=1)])
    return table, (*notes, *totals)


def without_totals(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Set aside the rows that are named as a sum of studies, wherever they stand."""
    column = next((name for name in table.columns if summary_name(name) == "study_id"), None)
    if column is None or is_individual(list(table.columns)):
        return table, ()
    names = table[column].unique().tolist()
    pooled = [name for name in names if _POOLED.fullmatch(name.strip())]
    if not 0 < len(pooled) < len(names):
        return table, ()
    notes = (Note(f"{quote(name)} sums up other rows, and was not read as a study.") for name in pooled)
    return table[~table[column].isin(pooled)], tuple(notes)


def _head(grid: Grid) -> list[list[str]]:
    rows: list[list[str]] = grid.cells.head(files.HEAD_ROWS).to_numpy().tolist()
    return rows


def _headings_in(row: Sequence[str]) -> int:
    """How much a row looks like a header: its familiar headings, less its numbers."""
    return sum(map(familiar, row)) - sum(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return numbers.parse(cell) is not None and not numbers.is_missing(cell)


def _with_upper_rows(header: list[str], above: list[list[str]]) -> list[str]:
    """Join a header to the rows above it where they span its columns, as "Control" spans n, mean and SD."""
    for row in reversed(above):
        labels = [analyse(cell) for cell in row if cell]
        if sum(bool(label.group or label.time) for label in labels) < 2:
            break
        joined, span = [], ""
        for upper, lower in zip(row, header, strict=True):
            span = upper or span
            spanned = span and analyse(lower).statistics
            joined.append(f"{span} {lower}" if spanned else lower or upper)
        header = joined
    return header


def _require_aligned(grid: Grid, body: pd.DataFrame, header_row: int) -> None:
    """A separator inside an unquoted cell pushes the rest of its line under the wrong headings."""
    if grid.lengths is None or body.empty:
        return
    width = int(grid.lengths[header_row - 1])
    lengths = grid.lengths[body.index.to_numpy() - 1]
    spills = (body.iloc[:, width:] != "").any(axis=1).to_numpy()
    is_prose = (body != "").sum(axis=1).to_numpy() == 1
    shifted = (spills | (lengths > max(width, int(np.median(lengths))))) & ~is_prose
    problems = [
        Problem(
            f"Line {line} has {length} cells, but the header has {width}.",
            "Put quotation marks around names or numbers that contain the separator.",
        )
        for line, length in zip(body.index[shifted][:20], lengths[shifted], strict=False)
    ]
    if problems:
        raise DataError(problems)


def _without_repeated_headers(
    body: pd.DataFrame, header: list[str], filled: "pd.Series[int]"
) -> pd.DataFrame:
    """A bare repeat comes of joining files. One under its own title starts another table."""
    same = sum((body[column] == name).astype(int) for column, name in zip(body, header, strict=True) if name)
    repeats = np.flatnonzero(2 * np.asarray(same) > max(sum(map(bool, header)), 2))
    if any(at > 0 and filled[body.index[at - 1]] == 1 for at in repeats.tolist()):
        cause = f"This sheet holds {len(repeats) + 1} tables, one below another, each with its own header."
        raise DataError(
            [Problem(cause, f"Copy the table of one outcome to a sheet of its own. {USE_TEMPLATE}")]
        )
    return body.drop(body.index[repeats]) if len(repeats) else body


def _units(body: pd.DataFrame) -> list[str]:
    """A rule of dashes, or a row of units such as "(kg)", directly under the header."""
    cells: list[str] = body.head(1).to_numpy().ravel().tolist()
    unnamed = bool(cells) and not any(map(str.isalnum, cells[0]))
    return cells if unnamed and all(map(_UNIT.fullmatch, cells)) else []


def _without_footer(body: pd.DataFrame, filled: "pd.Series[int]") -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Set aside footnotes and totals below the table. A bare study name stays, to be reported."""
    notes: list[Note] = []
    end = len(body)
    for at in range(len(body) - 1, max(len(body) - 30, 0), -1):
        line = int(body.index[at])
        first = next(cell for cell in body.iloc[at] if cell)
        detached = line - int(body.index[at - 1]) > 1
        if _TOTAL.fullmatch(first) or (filled[line] <= 2 and (detached or _FOOTNOTE.match(first))):
            end = at
        elif filled[line] > 1:
            break
    for number, row in body.iloc[end:].iterrows():
        notes.append(
            Note(f"Row {number}, {quote(next(cell for cell in row if cell))}, was not read as data.")
        )
    return body.iloc[:end], tuple(notes)


def renamed(frame: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """With these headings replaced, and all of them distinct."""
    old = frame.columns.tolist()
    new = distinct([names.get(str(heading), str(heading)) for heading in old])
    return frame if new == old else frame.set_axis(new, axis=1)
