"""The user's data as an immutable value: what the grid shows and the saved file keeps."""

from dataclasses import dataclass

from metadid_core.studies.study import Group, Time


@dataclass(frozen=True)
class Table:
    """Text as it was typed, so that nothing is lost before it is checked."""

    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Sample:
    """One cell of an individual-level study, thinned to evenly spaced quantiles for the predictive checks."""

    study: str
    group: Group
    time: Time
    quantiles: tuple[float, ...]


@dataclass(frozen=True)
class Note:
    """An assumption, conversion or exclusion in a sentence. It is dropped when its `study` is left out."""

    text: str
    study: str | None = None


@dataclass(frozen=True)
class Dataset:
    """One row a study, under the standard column names. Individual data are already reduced to such rows."""

    table: Table = Table()
    samples: tuple[Sample, ...] = ()
    notes: tuple[Note, ...] = ()
