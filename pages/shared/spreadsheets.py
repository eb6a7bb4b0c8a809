"""Writes tables as CSV and xlsx files in which no cell can become a formula."""

import csv
import io
import re
from collections.abc import Mapping

import pandas as pd
import xlsxwriter  # type: ignore[import-untyped]

# What a spreadsheet would evaluate on opening a CSV file. A signed number is only a number.
# Reading takes one apostrophe off such a cell again, so a cell that already has one needs another.
_FORMULA = re.compile(r"'+\s*[-+=@]|\s*(?:[=@]|[-+](?![\d.,]+(?:[eE][-+]?\d+)?\Z))")


def to_csv(table: pd.DataFrame) -> bytes:
    """Write a table as CSV, putting an apostrophe before any text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    # Quoted, since where the separator is a semicolon, one inside a name would begin a new cell.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in _rows(table)
    )
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents


def to_xlsx(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Write tables as an xlsx workbook with one sheet each, storing text exactly as typed."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        bold = workbook.add_format({"bold": True, "bottom": 1})
        for name, table in tables.items():
            sheet = workbook.add_worksheet(name)
            for at, row in enumerate(_rows(table)):
                for column, cell in enumerate(row):
                    # Not `write`, which takes "{=…}" for a formula whatever the workbook's options.
                    if not isinstance(cell, str):
                        sheet.write_number(at, column, cell)
                    elif cell:
                        sheet.write_string(at, column, cell, None if at else bold)
            sheet.freeze_panes(1, 1)
            sheet.autofit(420)
    return file.getvalue()


def _rows(table: pd.DataFrame) -> list[list[str | float]]:
    """Return a table's headings and rows as lists, with missing values as empty strings."""
    return [list(table.columns), *table.astype(object).where(table.notna(), "").to_numpy().tolist()]
