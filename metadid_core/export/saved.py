"""The saved file: one JSON document with the data, every setting and the scenarios.

A change that an older file would not survive needs a new `VERSION`, and a sample in `tests/data/saved`.
"""

from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.settings import Settings
from metadid_core.studies import limits
from metadid_core.studies.dataset import Dataset, Table
from metadid_core.studies.problems import DataError, Problem

FORMAT, VERSION = "metadid analysis", 1
MAX_SCENARIOS = 1_000
_ANOTHER_COPY = "Open another copy of it, or import the table of studies again."


@dataclass(frozen=True)
class SavedWork:
    analysis: Analysis
    scenarios: tuple[Scenario, ...] = ()


class _File(BaseModel, extra="forbid", allow_inf_nan=False):
    format: str
    version: int
    settings: Settings
    scenarios: tuple[Scenario, ...]
    data: Dataset


def dumps(work: SavedWork) -> bytes:
    """Settings are written even when at their defaults, which a later release may change."""
    data, settings = work.analysis.data, work.analysis.settings
    file = _File(format=FORMAT, version=VERSION, settings=settings, scenarios=work.scenarios, data=data)
    return file.model_dump_json(indent=1).encode()


def loads(content: bytes) -> SavedWork:
    """Raises `DataError` for a file that is damaged, of another kind, too large or from a newer release."""
    limits.require_file_size(len(content))
    document = _document(content.removeprefix(b"\xef\xbb\xbf"))  # Notepad may add a byte-order mark
    try:
        file = _File.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        _damaged(f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg'].lower()}")
    _check_table(file.data.table)
    names = {scenario.name for scenario in file.scenarios}
    if len(names) < len(file.scenarios):
        _damaged("two scenarios have the same name")
    if len(names) > MAX_SCENARIOS:
        raise DataError([limits.too_many("scenarios", MAX_SCENARIOS, _ANOTHER_COPY)])
    return SavedWork(Analysis(file.data, file.settings), file.scenarios)


def _document(content: bytes) -> dict[str, Any]:
    try:
        document = from_json(content)
    except ValueError:
        if FORMAT.encode() in content[:200]:
            _damaged("it is cut short or garbled")
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        _refuse(
            "This is not an analysis saved by metadid.",
            "Choose a .json file from the Export screen. A table of studies is opened on the Data screen.",
        )
    version = document.get("version")
    if type(version) is not int or version < 1:
        _damaged("it has no version number")
    if version > VERSION:
        _refuse(
            f"This analysis was saved by a newer metadid (file version {version}; this one reads {VERSION}).",
            "Update metadid, and open it again.",
        )
    return document


def _check_table(table: Table) -> None:
    if len(table.rows) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    limits.require_shape(len(table.rows), len(table.columns))
    if len(set(table.columns)) < len(table.columns):
        _damaged("two columns have the same name")
    if any(len(row) != len(table.columns) for row in table.rows):
        _damaged("a row does not match the columns")


def _damaged(how: str) -> NoReturn:
    _refuse(f"This saved analysis is damaged ({how}).", _ANOTHER_COPY)


def _refuse(cause: str, remedy: str) -> NoReturn:
    raise DataError([Problem(cause, remedy)]) from None
