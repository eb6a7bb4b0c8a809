"""The files that a review's rows came from, as it keeps them so that each can be imported again."""

from dataclasses import dataclass

from metadid_core.importing.mapping import ImportMapping
from metadid_core.studies.dataset import Dataset


@dataclass(frozen=True)
class Imported:
    """One outcome's rows as they came in, under the sheet's `name`, to the outcome known by `origin`."""

    name: str
    origin: str
    data: Dataset
    left_out: tuple[str, ...] = ()  # for their problems


@dataclass(frozen=True)
class Source:
    """One file or paste, under a name that no other of its review has. `file` is empty where it was not kept."""

    name: str
    mapping: ImportMapping
    file: str = ""
    pasted: bool = False
    outcomes: tuple[Imported, ...] = ()


@dataclass(frozen=True)
class SourceRow:
    """Where a row of an outcome's table came from: its `position` among the rows that this source gave it."""

    row: str
    source: str
    position: int
