"""From the bytes of a file, or pasted text, to a grid of text cells with no header yet."""

import csv
import datetime
import io
import itertools
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metadid_core.studies import limits, numbers
from metadid_core.studies.headers import familiar
from metadid_core.studies.problems import DataError, Problem

HEAD_ROWS = 60
_SEPARATORS = "\t;,| "
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SAVE_AGAIN = "Save the table as CSV UTF-8 or as an Excel workbook (.xlsx), and try again."


@dataclass(frozen=True, eq=False)
class Grid:
    """Trimmed text cells, indexed by the row numbers that a spreadsheet would show.

    `lengths` has the number of fields on each line of a text file, where a stray separator shifts cells.
    """

    cells: pd.DataFrame
    lengths: npt.NDArray[np.int_] | None = None


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def read_text(content: bytes | str) -> Grid:
    text = content if isinstance(content, str) else _decode(content)
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if (
        "\0" in text
        or text.startswith(("%PDF", "{\\rtf"))
        or re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.I)
    ):
        raise DataError([Problem("This is not a table of text or a workbook.", _SAVE_AGAIN)])
    limits.require_shape(text.count("\n") - HEAD_ROWS, 1)
    declared = re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text, re.I)
    text = text[declared.end() :] if declared else text
    rows = _rows(text, declared[1] if declared and declared[1] in _SEPARATORS else _separator(text))
    try:
        return _grid(rows, ragged=True)
    except csv.Error as error:
        cause = "A cell is too long to be read, which happens when a quotation mark is never closed."
        raise DataError([Problem(cause, "Close or remove the quotation mark.")]) from error


class Workbook:
    """An xlsx, xls or ods file, whose sheets are read when asked for."""

    def __init__(self, content: bytes) -> None:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        try:
            if content.startswith(_ZIP):
                _require_modest(zipfile.ZipFile(io.BytesIO(content)))
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            cause = "This file is damaged, protected by a password, or not a workbook."
            raise DataError([Problem(cause, _SAVE_AGAIN)]) from error
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = tuple(sheet.name for sheet in sheets)
        self.visible = tuple(sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)

    def read(self, name: str) -> Grid:
        from python_calamine import CalamineError, CellError

        if name not in self.names:
            known = ", ".join(map(numbers.quote, self.names))
            raise DataError([Problem(f"There is no sheet {numbers.quote(name)}.", f"Choose from {known}.")])
        try:
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=False)
            limits.require_cells(sheet.total_height, sheet.total_width)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        except CalamineError as error:
            raise DataError([Problem(f"The sheet {numbers.quote(name)} is damaged.", _SAVE_AGAIN)]) from error
        typed = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
        return _grid(as_text(typed), ragged=False)


def as_text(rows: Sequence[Sequence[object]]) -> Iterator[list[str]]:
    """Typed cells as text. A cell that was a number can be read back in one way only."""
    texts = {cell for row in rows for cell in row if isinstance(cell, str)}
    floats = (cell for row in rows for cell in row if isinstance(cell, float) and not cell.is_integer())
    # The padding of 1.125 to 1.1250 is ugly, and needless where the table plainly uses points.
    plain = not numbers.Style.of(texts).commas and any(
        numbers.write(cell) == numbers.write_plainly(cell) != "" for cell in floats
    )
    write = numbers.write if plain else numbers.write_plainly
    return ([write(cell) if isinstance(cell, float) else _text(cell) for cell in row] for row in rows)


def _text(cell: object) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _decode(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table is too unlike prose for its look to tell encodings apart: given a longer look or more
    # candidates, the library takes sound UTF-8 names for something else.
    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0, steps=1, chunk_size=16).best()
    if match is None:
        raise DataError([Problem("This is not a table of text or a workbook.", _SAVE_AGAIN)])
    return str(match)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _separator(text: str) -> str:
    """The separator that reveals the most headings, or else gives rows of the steadiest length."""

    def merit(separator: str) -> tuple[int, int]:
        rows = list(itertools.islice(_rows(text[:100_000], separator), HEAD_ROWS))
        headings = max((sum(familiar(cell.strip()) for cell in row[:200]) for row in rows[:20]), default=0)
        steady = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return (headings if headings > 1 else 0), steady

    best = max(_SEPARATORS[:-1], key=merit)
    # Spaces also occur inside headings, so they separate only where nothing else does.
    return best if merit(best)[0] or merit(best)[1] >= merit(" ")[1] else " "


def _grid(rows: Iterable[list[str]], *, ragged: bool) -> Grid:
    """Gather rows a block at a time, which keeps memory small and lets a limit stop the reading early."""
    lines = map(tuple, rows)  # The garbage collector stops tracking tuples of text, unlike lists.
    blocks: list[pd.DataFrame] = []
    lengths: list[int] = []
    width = 0
    while block := list(itertools.islice(lines, 20_000)):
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
    cells = pd.DataFrame({column: cells[column].str.strip() for column in cells})
    cells.index += 1
    return Grid(cells, np.array(lengths) if ragged else None)


def _require_modest(archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that would fill the memory, before any of it is unpacked."""
    limits.require_unpacked_size(sum(entry.file_size for entry in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', sheet.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                limits.require_cells(int(corner[2]), width)
