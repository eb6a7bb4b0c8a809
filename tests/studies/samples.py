"""Small tables and shortcuts that the tests of this folder share."""

import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import settings

from metadid_core.importing.load import from_sheet
from metadid_core.reading import read_sheet
from metadid_core.studies import DataError, check
from tests.problems import refused

AWKWARD = Path(__file__).parents[1] / "data" / "awkward"
FAULTS = AWKWARD.with_name("faults")
CLEAN = (AWKWARD / "clean.csv").read_text("utf-8")
RCT = "study_id,n_control,mean_post_control,sd_post_control,n_treatment,mean_post_treatment,sd_post_treatment"

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def dataset(content, sheet=None):
    return from_sheet(read_sheet(content, sheet))


def checked(content):
    return check(dataset(content))


def studies(content):
    result = checked(content)
    assert not result.problems
    return result.studies


def same(one, other):
    """Equality that takes NaN to equal itself."""
    return repr(one) == repr(other)


def places(result):
    return [(problem.study, problem.column) for problem in result.problems]


def said(result):
    return " ".join(note.text for note in result.notes)


def refusal(content):
    with pytest.raises(DataError) as error:
        dataset(content)
    return str(error.value)


def assert_refused(content, code, *quoted, **place):
    with refused(code, *quoted, **place):
        dataset(content)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in members.items():
            archive.writestr(path, content)
    return buffer.getvalue()
