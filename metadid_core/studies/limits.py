"""Limits on the size of input, which are checked before any expensive work starts."""

from dataclasses import replace

from metadid_core.studies.numbers import quote
from metadid_core.studies.problems import DataError, Problem

MAX_STUDIES = 5_000
MAX_STUDY_ROWS = 150  # they are fitted jointly, at a cost that grows with the cube of their number
MAX_SUMMARY_ROWS = 20 * MAX_STUDIES
MAX_INDIVIDUAL_ROWS = 2_000_000
MAX_FILE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 400_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000
MAX_EMPTY_CELLS = 2_000_000


def too_many(what: str, limit: int, remedy: str) -> Problem:
    """Return the problem for input that has more than `limit` of `what`."""
    return Problem(f"There are more than {limit:,} {what}, which is the limit.", remedy, code="over_limit")


TOO_MANY_STUDIES = too_many("studies", MAX_STUDIES, "Keep the rows of one outcome, or split the table.")
TOO_MANY_ROWS = too_many("rows", MAX_INDIVIDUAL_ROWS, "Summarise the largest studies as means and SDs.")


def too_many_study_rows(study: str, what: str) -> Problem:
    """Return the problem for a study that has too many rows to be fitted jointly."""
    problem = too_many(what, MAX_STUDY_ROWS, "Leave out the measures or follow-ups that matter least.")
    return replace(problem, study=study)


def require_file_size(size: int) -> None:
    """Raise `DataError` if a file of `size` bytes is over the limit."""
    if size > MAX_FILE_BYTES:
        cause = f"The file is {size / 1e6:,.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:.0f} MB."
        raise DataError.of(
            "over_limit", cause, "Remove the columns and sheets that the analysis does not need."
        )


def require_unpacked_size(size: int) -> None:
    """Raise `DataError` if an archive that unpacks to `size` bytes is over the limit."""
    if size > MAX_UNPACKED_BYTES:
        cause = (
            f"The file unpacks to {size / 1e6:,.0f} MB, and the limit is {MAX_UNPACKED_BYTES / 1e6:.0f} MB."
        )
        raise DataError.of("over_limit", cause, "Save the table that you need as CSV.")


def require_compact(sheet: str, rows: int, columns: int, empty: int) -> None:
    """Raise `DataError` if a sheet's used range has too many empty cells.

    A sheet is loaded as a full rectangle, so one distant cell can use as much memory as millions of values.
    """
    if empty > MAX_EMPTY_CELLS:
        cause = (
            f"The sheet {quote(sheet)} extends to row {rows:,} and column {columns:,}, "
            f"so it has more than {MAX_EMPTY_CELLS:,} empty cells."
        )
        remedy = "Delete stray cells far below or beside the table, or copy the table to a new workbook."
        raise DataError.of("over_limit", cause, remedy)


def require_shape(rows: int, columns: int) -> None:
    """Raise `DataError` if a table has too many rows, columns or cells."""
    if rows > MAX_INDIVIDUAL_ROWS:
        raise DataError([TOO_MANY_ROWS])
    if columns > MAX_COLUMNS:
        raise DataError([too_many("columns", MAX_COLUMNS, "Remove those that the analysis does not need.")])
    if rows * columns > MAX_CELLS:
        raise DataError([too_many("cells", MAX_CELLS, "Remove the columns that the analysis does not need.")])
