"""The last import, as a review keeps it so that it can be run again."""

from dataclasses import dataclass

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
    """`file` and `answers` are text that only the import reads. `file` is empty where it was not kept."""

    name: str
    file: str
    pasted: bool
    answers: str
    outcomes: tuple[Imported, ...] = ()
