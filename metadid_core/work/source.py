"""The files that a review's rows came from, as it keeps them so that each can be imported again."""

from dataclasses import dataclass

from metadid_core.importing.mapping import ImportMapping
from metadid_core.studies.dataset import Dataset


@dataclass(frozen=True)
class Imported:
    """One outcome's rows as they were imported. `name` is the sheet's name for it, and `origin` the review's."""

    name: str
    origin: str
    data: Dataset
    left_out: tuple[str, ...] = ()  # for their problems


@dataclass(frozen=True)
class Source:
    """An imported file or pasted table, with a name that is unique in its review. `file` is empty if not kept."""

    name: str
    mapping: ImportMapping
    file: str = ""
    pasted: bool = False
    outcomes: tuple[Imported, ...] = ()


@dataclass(frozen=True)
class SourceRow:
    """Links the row with id `row` to its `position` among the rows that `source` gave to its outcome."""

    row: str
    source: str
    position: int
