"""What the reader of workbooks does not tell: how far a sheet reaches before it is built, and its percentages.

A spreadsheet keeps a typed "15%" as 0.15, and only the cell's format says so.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from defusedxml import ElementTree

_VALUED_CELL = re.compile(
    rb'<(?:\w+:)?c(?= )(?=[^<>]*? r="([A-Z]{1,3})(\d{1,7})")(?:(?=[^<>]*? s="(\d+)"))?[^<>]*(?<!/)>\s*<(?!/)'
)
_BUILT_IN_PERCENTS = {"9", "10"}
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class Survey:
    """A sheet's last row and column with a value, and its percentages as blocks of rows and columns from 0.

    `merges` has the first and last cell of each merged block, in an ods file only.
    """

    height: int = 0
    width: int = 0
    filled: int = 0
    percents: list[tuple[range, range]] = field(default_factory=list)
    merges: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)

    @property
    def empty(self) -> int:
        """Return the number of cells within the sheet's extent that are not counted as filled."""
        return self.height * self.width - self.filled


def survey(archive: ZipFile) -> dict[str, Survey]:
    """Each sheet of an xlsx or ods file, by name."""
    if "content.xml" in archive.namelist():
        return dict(_open_document(archive))
    styles = _percent_styles(archive)
    return {name: _excel_sheet(archive, path, styles) for name, path in _excel_paths(archive)}


def survey_old_excel(content: bytes) -> dict[str, Survey]:
    """Each sheet of an xls file, by name."""
    import xlrd

    surveys = {}
    try:
        book = xlrd.open_workbook(
            file_contents=content,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
            logfile=io.StringIO(),
        )
        formats = {key for key, form in book.format_map.items() if _is_percent(form.format_str or "")}
        for name in book.sheet_names():
            found = surveys[name] = Survey()
            for row, cells in enumerate(book.sheet_by_name(name).get_rows()):
                for column, cell in enumerate(cells):
                    if cell.value != "":
                        found.height, found.width = row + 1, max(found.width, column + 1)
                        found.filled += 1
                        if book.xf_list[cell.xf_index].format_key in formats:
                            found.percents.append((range(row, row + 1), range(column, column + 1)))
            book.unload_sheet(name)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, AssertionError) as error:
        raise ValueError("not a sound xls file") from error
    return surveys


def _is_percent(number_format: str) -> bool:
    """A quoted or escaped % is only printed, and does not scale the number."""
    return "%" in re.sub(r'"[^"]*"|[\\_].', "", number_format)


def _excel_paths(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Yield the name of each sheet of an xlsx file, with the path of its XML in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        for key, link in sheet.items():
            if key.endswith("}id"):
                yield sheet.get("name", ""), "xl/" + targets[link].removeprefix("/").removeprefix("xl/")


def _percent_styles(archive: ZipFile) -> set[bytes]:
    """Return the indices of the cell styles in an xlsx file that display numbers as percentages."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = _BUILT_IN_PERCENTS | {
        form.get("numFmtId")
        for form in styles.iterfind("{*}numFmts/{*}numFmt")
        if _is_percent(form.get("formatCode", ""))
    }
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % at for at, style in used if style.get("numFmtId") in formats}


def _excel_sheet(archive: ZipFile, path: str, percent_styles: set[bytes]) -> Survey:
    """From the cells themselves: the size that a sheet declares counts cells that are only coloured."""
    found, rest = Survey(), b""
    with archive.open(path) as sheet:
        while block := sheet.read(4_000_000):
            rows, _, rest = (rest + block).rpartition(b"row>")
            cells = _VALUED_CELL.findall(rows)
            found.filled += len(cells)
            found.height = max([found.height, *map(int, {row for _, row, _ in cells})])
            found.width = max([found.width, *map(_column, {letters for letters, _, _ in cells})])
            found.percents += (
                (range(int(row) - 1, int(row)), range(_column(letters) - 1, _column(letters)))
                for letters, row, style in cells
                if style in percent_styles
            )
    return found


@cache
def _column(letters: bytes) -> int:
    """Convert a spreadsheet column's letters to its number, counting from 1."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _open_document(archive: ZipFile) -> Iterator[tuple[str, Survey]]:
    """Yield the name of each sheet of an ods file, with its extent, percentage cells and vertical merges."""
    found, rows = Survey(), range(0)
    with archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table":
                yield element.get(f"{_TABLE}name", ""), found
                found, rows = Survey(), range(0)
            elif element.tag == f"{_TABLE}table-row":
                rows, columns = _next(rows, element, "rows"), range(0)
                for cell in element:
                    columns = _next(columns, cell, "columns")
                    if kind := cell.get(_VALUE_TYPE):
                        found.height, found.width = rows.stop, max(found.width, columns.stop)
                        found.filled += 1  # Repeats cost no room in the file, so they count as empty.
                        found.percents += [(rows, columns)] if kind == "percentage" else []
                        if (down := int(cell.get(f"{_TABLE}number-rows-spanned", 1)) - 1) > 0:
                            found.merges.append(
                                ((rows.start, columns.start), (rows.start + down, columns.start))
                            )
                element.clear()


def _next(previous: range, element: Element, what: str) -> range:
    """Return the rows or columns that an ods element covers after `previous`, counting its repeats."""
    return range(previous.stop, previous.stop + int(element.get(f"{_TABLE}number-{what}-repeated", 1)))
