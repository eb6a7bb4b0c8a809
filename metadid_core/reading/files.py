"""From the bytes of a file, a zip of files or pasted text, to a grid of text cells with no header yet."""

import csv
import datetime
import io
import itertools
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metadid_core import hooks
from metadid_core.reading.headers import familiar
from metadid_core.reading.survey import Survey, survey, survey_old_excel
from metadid_core.studies import DataError, limits, numbers

HEAD_ROWS = 60
SUFFIXES = ("csv", "tsv", "txt", "xlsx", "xlsm", "xls", "ods", "rm5", "dta", "sav", "zsav", "zip")
#: What a user may name, where a file is in none of the encodings that are recognised unaided.
ENCODINGS = {
    "utf_8": "Unicode (UTF-8)",
    "cp1252": "Western European (Windows-1252)",
    "mac_roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European (Windows-1250)",
    "iso8859_2": "Central European (ISO 8859-2)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
}
_SEPARATORS = "\t;,| "
_UNAIDED = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    ValueError,
    OverflowError,
)
_SAVE_AGAIN = "Save the table as CSV UTF-8 or as an Excel workbook (.xlsx), and try again."
_MOST_FILES = 200
_DEEPEST = 3
_UNPACK = "Unpack it, and use the file that holds the studies."


@dataclass(frozen=True, eq=False)
class Grid:
    """Trimmed text cells, indexed by the row numbers that a spreadsheet would show.

    `lengths` has the number of fields on each line of a text file, where a stray separator shifts cells.
    In a grid that is `headed`, the first row is known to be the header.
    """

    cells: pd.DataFrame
    lengths: npt.NDArray[np.int_] | None = None
    headed: bool = False


def is_workbook(content: bytes) -> bool:
    return content.startswith((ZIP, _OLD_EXCEL))


def read_text(content: bytes | str, encoding: str | None = None) -> Grid:
    """Parse delimited text into a grid of cells, detecting the separator and, unless given, the encoding."""
    text = content if isinstance(content, str) else _decode(content, encoding)
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if (
        "\0" in text
        or text.startswith(("%PDF", "{\\rtf"))
        or re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.I)
    ):
        raise DataError.of("not_a_table", "This is not a table of text or a workbook.", _SAVE_AGAIN)
    limits.require_shape(text.count("\n") - HEAD_ROWS, 1)
    declared = re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text, re.I)
    text = text[declared.end() :] if declared else text
    rows = _rows(text, declared[1] if declared and declared[1] in _SEPARATORS else _separator(text))
    try:
        return _grid(rows, ragged=True)
    except csv.Error as error:
        cause = "A cell is too long to be read, which happens when a quotation mark is never closed."
        raise DataError.of("unclosed_quote", cause, "Close or remove the quotation mark.") from error


class Workbook:
    """An xlsx, xls or ods file, whose sheets are read when asked for."""

    def __init__(self, content: bytes) -> None:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        try:
            self._surveys = _surveyed(content)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except DataError:
            raise
        except (CalamineError, *DAMAGE) as error:
            cause = "This file is damaged, protected by a password, or not a workbook."
            raise DataError.of("damaged_workbook", cause, _SAVE_AGAIN) from error
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = tuple(sheet.name for sheet in sheets)
        self.visible = tuple(sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)

    def read(self, name: str) -> Grid:
        """Read the named sheet as text, keeping percent formats and filling down vertically merged cells."""
        from python_calamine import CalamineError, CellError, MergedCellsNotSupported

        if name not in self.names:
            known = ", ".join(map(numbers.quote, self.names))
            raise DataError.of(
                "no_such_sheet", f"There is no sheet {numbers.quote(name)}.", f"Choose from {known}."
            )
        found = self._surveys.get(name, Survey())
        try:
            try:
                sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
                merges = sheet.merged_cell_ranges
            except MergedCellsNotSupported:
                sheet, merges = self._book.get_sheet_by_name(name, load_merged_cells=False), found.merges
            height, width = sheet.total_height, sheet.total_width
            limits.require_compact(name, height, width, height * width - found.filled)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        except CalamineError as error:
            raise DataError.of(
                "damaged_workbook", f"The sheet {numbers.quote(name)} is damaged.", _SAVE_AGAIN
            ) from error
        typed = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
        for down, across in found.percents:
            # A formula that was saved without its result has a format, but may lie beyond the last value.
            for row, column in itertools.product(down, across):
                if row >= len(typed) or column >= len(typed[row]):
                    continue
                if isinstance(share := typed[row][column], int | float):
                    typed[row][column] = numbers.write_unambiguously(float(f"{100 * share:.14g}")) + "%"
        # A cell merged downwards speaks for each of its rows. One merged sideways is a title or a heading.
        for (top, left), (bottom, _) in merges:
            for line in typed[top + 1 : bottom + 1]:
                line[left : left + 1] = typed[top][left : left + 1]
        return grid_of(typed)


def grid_of(typed: Sequence[Sequence[object]], *, headed: bool = False) -> Grid:
    """Convert rows of typed values to a grid of text cells."""
    return Grid(_grid(as_text(typed), ragged=False).cells, headed=headed)


def as_text(rows: Sequence[Sequence[object]]) -> Iterator[list[str]]:
    """Typed cells as text. A cell that was a number can be read back in one way only."""
    texts = {cell for row in rows for cell in row if isinstance(cell, str) and not cell[:1].isalpha()}
    floats = (cell for row in rows for cell in row if isinstance(cell, float) and not cell.is_integer())
    # The padding of 1.125 to 1.1250 is ugly, and needless where the table plainly uses points.
    plain = not numbers.DecimalStyle.of(texts).commas and any(
        numbers.write(cell) == numbers.write_unambiguously(cell) != "" for cell in floats
    )
    write = numbers.write if plain else numbers.write_unambiguously
    writers: dict[type, Callable[[Any], str]] = {float: write, np.float64: write, str: str.strip, int: str}
    return ([writers.get(type(cell), _text)(cell) for cell in row] for row in rows)


def _text(cell: object) -> str:
    """Convert a cell to text, writing a date without its time if that is midnight."""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell).strip()


def _decode(content: bytes, encoding: str | None) -> str:
    """Decode bytes with the given encoding, or else with the best match among the usual encodings."""
    from charset_normalizer import from_bytes

    if encoding:
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            cause = f"This file cannot be read in the encoding {numbers.quote(encoding)}."
            raise DataError.of("wrong_encoding", cause, "Name another, such as cp1250 or utf-8.") from error
    # A table is too unlike prose for its look to tell one code page from another, or to rule one out.
    match = from_bytes(content, cp_isolation=_UNAIDED, threshold=1.0).best()
    if match is None:
        cause = "This is not a table of text in a usual encoding, or a workbook."
        raise DataError.of("not_a_table", cause, f"Name its encoding, if it is text. {_SAVE_AGAIN}")
    return str(match)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    """Split delimited text into rows of cells."""
    if separator == " ":  # A table that is lined up by eye mixes tabs with its spaces.
        text = text.replace("\t", " ")
    # A StringIO would hold four bytes for each letter.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(text: str) -> str:
    """The separator that reveals the most headings, or else gives rows of the steadiest length."""

    def merit(separator: str) -> tuple[int, int]:
        """Score a separator by the headings it reveals and by the number of rows that it gives the same length."""
        rows = list(itertools.islice(_rows(text[:100_000], separator), HEAD_ROWS))
        headings = max((sum(familiar(cell.strip()) for cell in row[:200]) for row in rows[:20]), default=0)
        steady = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return (headings if headings > 1 else 0), steady

    best = max(_SEPARATORS[:-1], key=merit)
    (headings, steady), (_, spaced) = merit(best), merit(" ")
    # Spaces also occur inside headings, so they separate only where nothing else does.
    return " " if spaced > (2 * steady if headings else steady) else best


def _grid(rows: Iterable[list[str]], *, ragged: bool) -> Grid:
    """Gather rows a block at a time, which keeps memory small and lets a limit stop the reading early."""
    lines = map(tuple, rows)  # The garbage collector stops tracking tuples of text, unlike lists.
    blocks: list[pd.DataFrame] = []
    lengths: list[int] = []
    width = 0
    while block := list(itertools.islice(lines, 20_000)):
        hooks.between_steps()
        lengths += map(len, block)
        width = max(width, *map(len, block))
        limits.require_shape(len(lengths) - HEAD_ROWS, width)
        padded = pa.array(
            [line + ("",) * (width - len(line)) for line in block], pa.list_(pa.string(), width)
        )
        blocks.append(
            pd.DataFrame(
                {at: pd.array(pc.list_element(padded, at), "str") for at in range(width)}, range(len(block))
            )
        )
    if not width:
        return Grid(pd.DataFrame())
    cells = pd.concat(blocks, ignore_index=True).astype("str").fillna("")
    cells = pd.DataFrame({column: _as_typed(cells[column]) for column in cells})
    cells.index += 1
    return Grid(cells, np.array(lengths) if ragged else None)


def _as_typed(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Without outer spaces, or the apostrophe that an exported CSV puts before what looks like a formula."""
    if cells.str.startswith("'").any():
        cells = cells.str.replace(r"^'('*\s*[-+=@])", r"\1", regex=True)
    return cells.str.strip()


def _surveyed(content: bytes) -> dict[str, Survey]:
    """Refuse a workbook that would fill the memory, before any of it is built."""
    if content.startswith(ZIP):
        archive = zipfile.ZipFile(io.BytesIO(content))
        limits.require_unpacked_size(sum(entry.file_size for entry in archive.infolist()))
        surveys = survey(archive)
    else:
        surveys = survey_old_excel(content)
    empty = 0
    for name, sheet in sorted(surveys.items(), key=lambda named: named[1].empty):
        empty += sheet.empty
        limits.require_compact(name, sheet.height, sheet.width, empty)
    return surveys


def is_archive(content: bytes) -> bool:
    """A workbook is a zip file too. A damaged one of either kind is left for that reader to refuse."""
    try:
        names = ZipFile(io.BytesIO(content)).namelist() if content.startswith(ZIP) else None
    except DAMAGE:
        return False
    return names is not None and not {"xl/workbook.xml", "content.xml"} & set(names)


def tables_in(content: bytes) -> dict[str, bytes]:
    """By path. The limits are on all that is unpacked, at any depth."""
    found: dict[str, bytes] = {}
    unpacked = 0
    try:
        for count, (path, size, member) in enumerate(_members(content, _DEEPEST)):
            limits.require_unpacked_size(unpacked := unpacked + size)
            if count > _MOST_FILES:
                raise DataError([limits.too_many("tables in this zip file", _MOST_FILES, _UNPACK)])
            if member:
                found[path] = member
    except DataError:
        raise
    except DAMAGE as error:
        cause = "This zip file is damaged, protected by a password, or packed in an unusual way."
        raise DataError.of("damaged_zip", cause, _UNPACK) from error
    if not found:
        cause = "This file is packed as a zip, and holds no table."
        raise DataError.of("empty_zip", cause, f"These kinds of file are read: {', '.join(SUFFIXES)}.")
    return found


def _members(content: bytes, depth: int) -> Iterator[tuple[str, int, bytes]]:
    """Each file's path, the room that it takes, and its content, which is empty for a further archive."""
    archive = ZipFile(io.BytesIO(content))
    for entry in archive.infolist():
        path = PurePosixPath(entry.filename)
        if path.suffix[1:].casefold() not in SUFFIXES or path.name.startswith((".", "~$")):
            continue
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("Only these can be stopped at the size that they declare.")
        limits.require_file_size(entry.file_size)
        with archive.open(entry) as file:
            member = file.read(entry.file_size)
        if not is_archive(member):
            inner = ZipFile(io.BytesIO(member)).infolist() if member.startswith(ZIP) else []
            yield entry.filename, len(member) + sum(part.file_size for part in inner), member
        elif depth > 1:
            yield entry.filename, len(member), b""
            for name, size, nested in _members(member, depth - 1):
                yield f"{path}/{name}", size, nested
