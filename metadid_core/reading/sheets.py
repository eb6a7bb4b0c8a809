"""Find the table in a file: which sheet, which row is the header, and which rows are not data."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from metadid_core.reading import data_files, files
from metadid_core.reading.files import Grid
from metadid_core.reading.headers import analyse, familiar, is_individual, summary_name
from metadid_core.reading.reviews import cochrane, revman
from metadid_core.reading.reviews.review_table import Record, RevManReview, tabulate
from metadid_core.studies import DataError, Note, Problem, limits, listed, numbers, quote, squash

USE_TEMPLATE = "The template workbook on the dashboard's Data screen shows a layout that works."
#: The heading of the column that is made from the titles of a table's sections.
SECTION = "Section"
_EMPTY = Problem("There is nothing to read: the table is empty.", USE_TEMPLATE, code="empty")
_DITTO = ('"', "''", "“", "”", "„", "〃", '-"-')
_PLAIN = 4  # With this many familiar headings, a table is plainly one of studies.
_FOOTNOTE = re.compile(r"[*†‡#`]|(notes?|sources?|abbreviations?|legend|key|exported|generated)\b", re.I)
_UNIT = re.compile(r"\W*|[(\[]\D*[)\]]|[a-zµ/]{1,7}")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average|overall):?", re.I)
_POOLED = re.compile(
    r"((grand |sub-?)?totals?|overall|pooled|combined|summary|all (studies|trials)|(random|fixed|common).effects?)"
    r"( (effect|estimate|result|mean|model)s?)?:?( ?\(.*\))?|(heterogeneity:|test for (overall|subgroup)).*",
    re.I,
)


@dataclass(frozen=True)
class Region:
    """Where a table lies in its sheet, by the row numbers that a spreadsheet shows, if it is not found unaided.

    The headings take `heading_rows` rows from `first_row`, and may take none. A `transposed` sheet has
    a column for each study, and is turned before its rows are counted.
    """

    first_row: int | None = None
    heading_rows: int = 1
    last_row: int | None = None
    transposed: bool = False


@dataclass(frozen=True, eq=False)
class Sheet:
    """Text cells under the user's own, distinct headings, indexed by row number.

    `remarks` are the titles and footnotes around the table. `name` is the sheet's in its workbook.
    `rivalled` says that it was picked from several likely ones.
    A `standard` table is a review's, whose every column has a known meaning.
    """

    cells: pd.DataFrame
    notes: tuple[Note, ...] = ()
    remarks: tuple[str, ...] = ()
    name: str | None = None
    rivalled: bool = False
    standard: bool = False


def read_sheet(
    content: bytes | str, name: str | None = None, encoding: str | None = None, region: Region | None = None
) -> Sheet:
    """The table in a file's bytes or in pasted text. Of several sheets, the likeliest unless one is named."""
    limits.require_file_size(len(content))
    region = region or Region()
    if isinstance(content, str) or _is_text(content):
        return _in_grid(files.read_text(content, encoding), region)
    if revman.is_review(content):
        return _in_review(revman.from_file(content))
    if data_files.is_data_file(content):
        return _in_grid(data_files.read(content, encoding), region)
    if files.is_archive(content):
        return _in_archive(files.tables_in(content), name, encoding, region)
    return _in_workbook(files.Workbook(content), name, region)


def sheet_names(content: bytes | str) -> tuple[str, ...]:
    """A workbook's visible sheets, or the tables in a zip file; none for any other file."""
    if isinstance(content, str) or not files.is_workbook(content):
        return ()
    if not files.is_archive(content):
        return files.Workbook(content).visible
    members = files.tables_in(content)
    return () if _package(members) else tuple(_choices(members))


def has_encoding(content: bytes | str) -> bool:
    """Whether there is text in it that the wrong encoding would garble."""
    if isinstance(content, str) or len(content) > limits.MAX_FILE_BYTES:
        return False
    try:
        members = files.tables_in(content) if files.is_archive(content) else {"": content}
    except DataError:
        return False
    return not _package(members) and any(_is_text(part) and not part.isascii() for part in members.values())


def _is_text(content: bytes) -> bool:
    return not (files.is_workbook(content) or revman.is_review(content) or data_files.is_data_file(content))


def _in_grid(grid: Grid, region: Region) -> Sheet:
    """Extract the table from a region of a grid, recognising RevMan and Cochrane exports."""
    if region.transposed:
        limits.require_shape(*grid.cells.T.shape)
        grid = files.grid_of(grid.cells.T.to_numpy().tolist())
    if region.last_row:
        grid = replace(grid, cells=grid.cells.loc[: region.last_row])
    if region.first_row:
        return _stated_table(grid, region.first_row, region.heading_rows, to_the_end=bool(region.last_row))
    _require_one_table(grid)
    for at, row in enumerate(_head(grid)):
        for program in (revman, cochrane):
            if program.is_export(set(map(squash, row))):
                _require_aligned(grid, grid.cells.iloc[at + 1 :], int(grid.cells.index[at]))
                return _in_review(program.from_export(_records(grid, program.HEADINGS, at)))
    return _find_table(grid)


def _require_one_table(grid: Grid) -> None:
    """Raise `DataError` if the grid has Covidence's layout of one sheet for each study."""
    labels = set(map(squash, grid.cells.iloc[: 10 * files.HEAD_ROWS, :2].to_numpy().ravel().tolist()))
    marks = {"agreed", "consensus", "reviewer1", "studyidentification", "sponsorshipsource"}
    if {"methods", "outcomes"} <= labels and marks & labels:
        cause = "This is Covidence's layout of one sheet for each study, which is not supported."
        remedy = (
            "Export the agreed data from Covidence to RevMan or as one CSV table, and import that. "
            "Or copy each study's results into the template workbook."
        )
        raise DataError.of("sheet_per_study", cause, remedy)


def _stated_table(grid: Grid, first_row: int, heading_rows: int, *, to_the_end: bool) -> Sheet:
    """The rows below the headings, down to the footnotes or `to_the_end`. A column without a heading is numbered."""
    start = first_row + heading_rows
    header, body = grid.cells.loc[first_row : start - 1], grid.cells.loc[start:]
    body = body.loc[(body != "").any(axis=1), (body != "").any()]
    if body.empty:
        raise DataError.of("no_rows", "There are no rows below the headings.", "Check the row numbers.")
    *upper, lowest = header.to_numpy().tolist() or [[""] * header.shape[1]]
    joined, _ = _with_upper_rows(lowest, upper, known=len(upper))
    headings = [joined[int(at)] or f"Column {int(at) + 1}" for at in body.columns]
    end = len(body) if to_the_end else _end_of_rows(body)
    return _tidied(body.iloc[:end], headings, outside=body.iloc[end:])


def _in_review(review: RevManReview) -> Sheet:
    """Convert a review to a sheet with the standard columns."""
    return Sheet(*tabulate(review), standard=True)


def _records(grid: Grid, known: Collection[str], header: int = 0) -> list[Record]:
    """The rows of a file that a program wrote, less blank lines, remarks and repeats of the header."""
    if len(grid.cells) > limits.MAX_SUMMARY_ROWS:
        raise DataError([limits.too_many("rows", limits.MAX_SUMMARY_ROWS, "Export fewer comparisons.")])
    headings, *rows = grid.cells.iloc[header:].to_numpy().tolist() or [[]]
    keys = [squash(heading) if squash(heading) in known else heading for heading in headings]
    return [
        defaultdict(str, zip(keys, row, strict=True))
        for row in rows
        if sum(map(bool, row)) > 1 and row != headings
    ]


def _in_workbook(book: files.Workbook, name: str | None, region: Region) -> Sheet:
    """Read the named sheet of a workbook, or else the visible sheet that most resembles a table of studies."""
    if name is not None:
        return replace(_in_grid(book.read(name), region), name=name)
    grids = {sheet: book.read(sheet) for sheet in book.visible}
    merits = {
        sheet: (min(max(map(_headings_in, _head(grid)), default=0), _PLAIN), not grid.cells.empty)
        for sheet, grid in grids.items()
    }
    rivals = list(merits.values()).count((_PLAIN, True))
    if not merits:
        raise DataError([_EMPTY])
    name = max(merits, key=merits.__getitem__)
    table = _in_grid(grids[name], region)
    return _chosen(table, name, rivals, f"The workbook has {rivals} sheets with tables")


def _chosen(sheet: Sheet, name: str, rivals: int, among: str) -> Sheet:
    """Name the chosen sheet, and note that only this one was read if there were several candidates."""
    notes = (Note(f"{among}; only {quote(name)} was read."),) if rivals > 1 else ()
    return replace(sheet, notes=(*sheet.notes, *notes), name=name, rivalled=rivals > 1)


def _in_archive(
    members: Mapping[str, bytes], name: str | None, encoding: str | None, region: Region
) -> Sheet:
    """Read a zip file's Cochrane data package, or else its named table or the one most like a table of studies."""
    if package := _package(members):
        rows, settings, risks = (
            _records(files.read_text(package.get(ending, ""), encoding), cochrane.HEADINGS)
            for ending in (cochrane.ROWS, cochrane.SETTINGS, cochrane.RISKS)
        )
        return _in_review(cochrane.from_export(rows, settings, risks))
    choices = _choices(members)
    if name is not None and name not in choices:
        known = ", ".join(map(quote, choices))
        raise DataError.of("no_such_sheet", f"There is no table {quote(name)}.", f"Choose from {known}.")
    merits, problems = {}, []
    for label in choices if name is None else [name]:
        try:
            sheet = read_sheet(*choices[label], encoding, region)
        except DataError as error:
            problems += [
                replace(problem, cause=f"{quote(label)}: {problem.cause}") for problem in error.problems
            ]
            continue
        merits[label] = min(_headings_in(list(sheet.cells.columns)), _PLAIN)
        if max(merits, key=merits.__getitem__) == label:
            chosen, best = label, sheet
    if not merits:
        raise DataError(problems)
    rivals = list(merits.values()).count(_PLAIN)
    return _chosen(best, chosen, rivals, f"The zip file has {rivals} tables")


def _package(members: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of one Cochrane data package, by the ends of their names."""
    if sum(path.endswith(cochrane.ROWS) for path in members) != 1:
        return {}
    endings = (cochrane.ROWS, cochrane.SETTINGS, cochrane.RISKS)
    return {
        ending: content for path, content in members.items() for ending in endings if path.endswith(ending)
    }


def _choices(members: Mapping[str, bytes]) -> dict[str, tuple[bytes, str | None]]:
    """Each table's file, and its sheet if that is a workbook."""
    return {
        f"{path}: {sheet}" if sheet else path: (content, sheet)
        for path, content in members.items()
        for sheet in sheet_names(content) or [None]
    }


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


def _find_table(grid: Grid) -> Sheet:
    """The table under the row that looks most like a header, with a note on all the text around it."""
    filled = (grid.cells != "").sum(axis=1)
    grid = replace(grid, cells=grid.cells[filled > 0])
    if grid.cells.empty:
        raise DataError([_EMPTY])
    head = _head(grid)
    at = 0 if grid.headed else max(range(len(head)), key=lambda i: (_headings_in(head[i]), -i))
    if _headings_in(head[at]) < 2 and not grid.headed:
        at = max(range(len(head)), key=lambda i: (2 * sum(map(bool, head[i])) > len(head[i]), -i))
        if 2 * sum(map(_is_number, head[at])) > sum(map(bool, head[at])):
            cause = "There is no header: the first row holds numbers."
            raise DataError.of("no_header", cause, "Put a row of headings above the results, and include it.")
    top = at
    while not grid.headed and at + 1 < len(head) and _continues(head[at], head[at + 1]):
        at += 1
    headings, joined = _with_upper_rows(head[at], head[max(at - 2, 0) : at], known=at - top)
    body = grid.cells.iloc[at + 1 :]

    _require_aligned(grid, body, int(grid.cells.index[at]))
    repeats = _repeated_headers(body, head[at])
    # A bare repeat comes of joining files. One under its own title starts another section of the table.
    titles = [line for line in grid.cells.index[at:][repeats] if filled[line] == 1]
    body = body.drop(body.index[repeats])
    if units := _units(body):
        # Of all units, only a percentage changes how a number is read.
        headings = [f"{h} (%)" if h and "%" in unit else h for h, unit in zip(headings, units, strict=True)]
        body = body.iloc[1:]
    end = _end_of_rows(body)
    body, above, below = body.iloc[:end], grid.cells.iloc[: at - joined], body.iloc[end:]
    if titles:
        body, above = pd.concat([above.tail(1), body]), above.iloc[:-1]
    if body.empty:
        cause = "There is a header but no rows below it."
        raise DataError.of("no_rows", cause, "Copy the header and the rows together.")

    used, notes = (body != "").any().to_list(), []
    if not headings[0] and used[0] and "study_id" not in map(summary_name, headings):
        headings[0] = "study"  # R writes its row names under a blank heading.
    if unnamed := [i for i, heading in enumerate(headings) if not heading and used[i] and i > 0]:
        count = f"{len(unnamed)} columns hold data but have" if unnamed[1:] else "1 column holds data but has"
        notes.append(Note(f"{count} no heading, and so went unread."))
    named = [i for i, heading in enumerate(headings) if heading]
    sheet = _tidied(body.iloc[:, named], [headings[i] for i in named], pd.concat([above, below]), notes)
    if not titles:
        return sheet
    sections = sheet.cells[SECTION].unique().tolist() if SECTION in sheet.cells else []
    if len(sections) <= len(titles):
        raise _stacked("Their titles could not be used to tell them apart.")
    return replace(sheet, remarks=(*sheet.remarks, *sections))


def _tidied(
    body: pd.DataFrame, headings: Sequence[str], outside: pd.DataFrame, notes: Sequence[Note] = ()
) -> Sheet:
    """The sheet without section titles, ditto marks and totals, with a note on each and on the rows `outside`."""
    remarks = {number: " ".join(filter(None, row)) for number, row in outside.iterrows()}
    unread = [Note(f"Row {number}, {quote(text)}, was not read as data.") for number, text in remarks.items()]
    table = body.set_axis(distinct([" ".join(heading.split()) for heading in headings]), axis=1)
    table, sections = _with_sections(table[(table != "").any(axis=1)])
    dittos = table.isin(_DITTO)
    if marked := [quote(name) for name in table.columns[dittos.any()]]:
        table = table.mask(dittos, table.mask(dittos).ffill().fillna(table))
        notes = [*notes, Note(f"Each ditto mark under {listed(marked)} was read as the cell above it.")]
    table, totals = without_totals(table)
    return Sheet(table, (*unread, *notes, *sections, *totals), tuple(remarks.values()))


def _with_sections(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """If rows with only their first cell divide the table into sections, their titles become a column."""
    starts_with_title = (table.iloc[:1, 1:] == "").all(axis=None)
    if table.shape[1] < 3 or table.columns[0] == "study_id" or SECTION in table or not starts_with_title:
        return table, ()
    titles, is_title = table.iloc[:, 0], (table.iloc[:, 1:] == "").all(axis=1)
    if is_title.sum() < 2 or (titles[~is_title] == "").all():
        return table, ()
    said = listed([quote(title) for title in titles[is_title]], most=12)
    note = Note(f"The rows {said} were read as titles of the rows below them, in a new column, “{SECTION}”.")
    return table.assign(**{SECTION: titles.where(is_title).ffill()})[~is_title], (note,)


def is_total(name: str) -> bool:
    """Whether a row is named as a sum of studies."""
    return bool(_POOLED.fullmatch(name.strip()))


def without_totals(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Set such rows aside, wherever they stand."""
    column = next((name for name in table.columns if summary_name(name) == "study_id"), None)
    if column is None or is_individual(list(table.columns)):
        return table, ()
    names = table[column].unique().tolist()
    pooled = [name for name in names if is_total(name)]
    if not 0 < len(pooled) < len(names):
        return table, ()
    notes = (Note(f"{quote(name)} sums up other rows, and was not read as a study.") for name in pooled)
    return table[~table[column].isin(pooled)], tuple(notes)


def _head(grid: Grid) -> list[list[str]]:
    """Return the first rows of a grid, where headings are looked for."""
    rows: list[list[str]] = grid.cells.head(files.HEAD_ROWS).to_numpy().tolist()
    return rows


def _headings_in(row: Sequence[str]) -> int:
    """How much a row looks like a header: its familiar headings, less its numbers.

    Each single letter counts once, since a row of data may have many cells such as Y and N.
    """
    cells = [*(cell for cell in row if len(cell) > 1), *{cell for cell in row if len(cell) == 1}]
    return sum(map(familiar, cells)) - sum(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return numbers.parse(cell) is not None and not numbers.is_missing(cell)


def _continues(header: list[str], row: list[str]) -> bool:
    """Whether the row below a header is its lower part: it names no study, and heads the columns that it spans."""
    first, below = next(cells for cells in zip(header, row, strict=True) if cells[0])
    spanned = (row[at] for at in range(1, len(row)) if header[at] in ("", header[at - 1]))
    return below in ("", first) and any(spanned) and row != header and not any(map(_is_number, row))


def _with_upper_rows(header: list[str], above: list[list[str]], known: int) -> tuple[list[str], int]:
    """Join a header to the rows above it where they span its columns, as "Control" spans n, mean and SD.

    The nearest `known` rows do. Another does if it names groups or times, or if the header repeats itself
    without it. Also gives how many did.
    """
    for count, row in enumerate(reversed(above)):
        repeated = {cell for cell, times in Counter(header).items() if cell and times > 1}
        spans = [len(repeated) > 1 or analyse(cell).group or analyse(cell).time for cell in row if cell]
        if count >= known and sum(map(bool, spans)) < 2:
            return header, count
        joined, span = [], ""
        for upper, lower in zip(_at_block_starts(row, header), header, strict=True):
            span = upper or span
            # A heading that is merged downwards stands in each of its rows, and counts once.
            is_new = span and lower and not f"{lower} ".startswith(f"{span} ")
            spanned = is_new and (count < known or lower in repeated or analyse(lower).statistics)
            joined.append(f"{span} {lower}" if spanned else lower or upper)
        header = joined
    return header, len(above)


def _at_block_starts(labels: list[str], header: list[str]) -> list[str]:
    """Where the header repeats a block of columns with one label above each, move the labels to their left ends."""
    first = next((cell for cell in header if cell and header.count(cell) > 1), None)
    starts = [at for at, cell in enumerate(header) if cell == first]
    blocks = [slice(at, at + starts[1] - starts[0]) for at in starts]
    if any(header[own] != header[blocks[0]] or sum(map(bool, labels[own])) != 1 for own in blocks):
        return labels
    moved = list(labels)
    for own in blocks:
        moved[own] = sorted(labels[own], key=bool, reverse=True)
    return moved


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
            code="wrong_row_length",
        )
        for line, length in zip(body.index[shifted][:20], lengths[shifted], strict=False)
    ]
    if problems:
        raise DataError(problems)


def _repeated_headers(body: pd.DataFrame, header: list[str]) -> list[int]:
    """The positions of the rows that repeat the header. One that rewords a heading could change its meaning."""
    same = sum((body[column] == name).astype(int) for column, name in zip(body, header, strict=True) if name)
    repeats: list[int] = np.flatnonzero(2 * np.asarray(same) > max(sum(map(bool, header)), 2)).tolist()
    for number, row in body.iloc[repeats].iterrows():
        for first, own in zip(header, row, strict=True):
            if first and own and first.casefold().split() != own.casefold().split():
                raise _stacked(f"Row {number} has the heading {quote(own)} in place of {quote(first)}.")
    return repeats


def _stacked(reason: str) -> DataError:
    """Build the error for a sheet that holds several tables, one below another."""
    cause = f"This sheet holds several tables, one below another. {reason}"
    remedy = "Give them the same headings and a title each, or copy one table to a sheet of its own."
    return DataError.of("stacked_tables", cause, remedy)


def _units(body: pd.DataFrame) -> list[str]:
    """A rule of dashes, or a row of units such as "(kg)", directly under the header."""
    cells: list[str] = body.head(1).to_numpy().ravel().tolist()
    unnamed = bool(cells) and not any(map(str.isalnum, cells[0]))
    return cells if unnamed and all(map(_UNIT.fullmatch, cells)) else []


def _end_of_rows(body: pd.DataFrame) -> int:
    """How many rows come before the footnotes and totals. A bare study name counts, to be reported."""
    end = len(body)
    for at in range(len(body) - 1, max(len(body) - 30, 0), -1):
        first, *others = filter(None, body.iloc[at])
        detached = body.index[at] - body.index[at - 1] > 1
        if _TOTAL.fullmatch(first) or (len(others) < 2 and (detached or _FOOTNOTE.match(first))):
            end = at
        elif others:
            break
    return end
