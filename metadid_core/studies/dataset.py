"""The user's data as an immutable value: what the grid shows and the saved file keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from metadid_core.studies.study import Design, Group, Time

#: How a paper reports the middle and spread of a group's values, or its events.
Given = Literal["sd", "se", "ci", "quartiles", "range", "five", "t", "p", "risk", "rate"]


@dataclass(frozen=True)
class Table:
    """A table of text exactly as it was typed, so that nothing is lost before validation."""

    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Sample:
    """Evenly spaced quantiles of one group's individual scores at one time, for the predictive checks."""

    study: str
    group: Group
    time: Time
    quantiles: tuple[float, ...]


@dataclass(frozen=True)
class Note:
    """A sentence that records an assumption, conversion or exclusion. It is hidden if its `study` is left out."""

    text: str
    study: str | None = None


@dataclass(frozen=True)
class TypedCell:
    """One group's statistics at one time, as typed into the form. `values` follow `entry.FIELDS[given]`."""

    time: Time
    given: Given
    values: tuple[str, ...]


@dataclass(frozen=True)
class TypedArm:
    """One group's sample size, statistics and correlation, as typed into the form."""

    group: Group
    n: str
    cells: tuple[TypedCell, ...]
    rho: str = ""
    n_pre: str = ""  # where it differs from `n`, which is then the number after treatment


@dataclass(frozen=True)
class Entry:
    """A row as it was typed into the form, before any conversion.

    `level` is the level of its confidence intervals. In a dataset, `study` is the row's id. The fields from
    `arm` onwards are copied to the table's columns of the same names.
    """

    study: str
    design: Design
    arms: tuple[TypedArm, ...]
    level: float = 0.95
    randomised: bool | None = None
    arm: str = ""
    measure: str = ""
    follow_up: str = ""
    clusters_control: str = ""
    clusters_treatment: str = ""
    icc: str = ""
    crossover: bool = False
    same_people: bool | None = None


@dataclass(frozen=True)
class Dataset:
    """A table with one row for each comparison, and the notes, form entries and samples of its rows.

    The table uses the standard column names. Individual-level data have already been summarised.
    """

    table: Table = Table()
    # These are participants' own scores, so no file is ever written with them. Older files hold them.
    samples: Annotated[tuple[Sample, ...], Field(exclude=True)] = ()
    notes: tuple[Note, ...] = ()
    entries: tuple[Entry, ...] = ()
    reduced: tuple[str, ...] = ()  # the rows that summarise individual-level data, with or without samples

    def __post_init__(self) -> None:
        reduced = dict.fromkeys([*self.reduced, *(sample.study for sample in self.samples)])
        object.__setattr__(self, "reduced", tuple(reduced))


def rename_rows(data: Dataset, names: Mapping[str, str]) -> Dataset:
    """Rename the rows that a dataset's notes, samples and entries refer to.

    `names` maps old row ids to new ones. Items whose row is not in `names` are dropped.
    """
    notes = (note for note in data.notes if note.study is None or note.study in names)
    return replace(
        data,
        samples=tuple(replace(s, study=names[s.study]) for s in data.samples if s.study in names),
        notes=tuple(_rename_note(note, names) for note in notes),
        entries=tuple(replace(e, study=names[e.study]) for e in data.entries if e.study in names),
        reduced=tuple(names[name] for name in data.reduced if name in names),
    )


def _rename_note(note: Note, names: Mapping[str, str]) -> Note:
    """Return a note with its row's new id, both in `study` and at the start of its text."""
    if note.study is None:
        return note
    name = names[note.study]
    text = name + note.text.removeprefix(note.study) if note.text.startswith(note.study) else note.text
    return Note(text, name)
