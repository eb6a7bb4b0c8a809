"""What belongs to a row goes by the row's name, and must follow it to a new one."""

from collections.abc import Mapping
from dataclasses import replace

from metadid_core.studies.dataset import Dataset, Note


def rename_rows(data: Dataset, names: Mapping[str, str]) -> Dataset:
    """Rename the rows that a dataset's notes, samples and entries refer to.

    `names` maps old row ids to new ones. Items whose row is not in `names` are dropped.
    """
    return replace(
        data,
        samples=tuple(replace(s, study=names[s.study]) for s in data.samples if s.study in names),
        notes=tuple(
            _rename_note(note, names) for note in data.notes if note.study is None or note.study in names
        ),
        entries=tuple(replace(e, study=names[e.study]) for e in data.entries if e.study in names),
        reduced=tuple(names[name] for name in data.reduced if name in names),
    )


def _rename_note(note: Note, names: Mapping[str, str]) -> Note:
    """Return a note with its row's new id, both in `study` and at the start of its text."""
    if note.study is None:
        return note
    name = names[note.study]
    return Note(
        name + note.text.removeprefix(note.study) if note.text.startswith(note.study) else note.text, name
    )
