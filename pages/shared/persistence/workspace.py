"""One tab's reviews, and the records of them that the browser should keep.

A record is never written over. Each change makes a new one, which replaces only the record that this tab
opened and those that it wrote since. So if two tabs change one review, both versions remain.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, TypedDict
from uuid import uuid4

from metadid_core.model import label, prior_label
from metadid_core.review import OutcomeAnalysis, Review
from metadid_core.studies import Dataset, count_of, tables
from pages.shared.examples import DEFAULT_EXAMPLE, example_of
from pages.shared.persistence.storage import ReviewFile, pack_data, pack_settings, unpack_review, write_file

MOST_STEPS = 500
# Table cells that the history may hold, so that editing a huge table cannot fill the server's memory.
MOST_CELLS = 2_000_000
PREFIX = "metadid:work:"
TITLE_LENGTH = 80
# A run can be cut short before the browser has its record, so the next review's runs send it again.
REVIEWS_SENT = 2
_serial = count()


@dataclass(frozen=True)
class Snapshot:
    """The state of one review at one point in the history."""

    opening: str  # the key of the review among those that this tab has opened
    review: Review


@dataclass(frozen=True)
class Step:
    """An entry in the undo or redo stack: its label, the state that it restores, and the drag that made it."""

    action: str  # completes "Undo …" and "Redo …"
    to: Snapshot
    gesture: int | None = None


@dataclass
class History:
    """The current state, with the undo stack `back` and the redo stack `forward`."""

    now: Snapshot
    back: list[Step] = field(default_factory=list)
    forward: list[Step] = field(default_factory=list)
    _gesture: int | None = None

    @contextmanager
    def as_one_step(self, gesture: int) -> Iterator[None]:
        """Merge any change made in this context with the previous step, if both belong to the same drag."""
        self._gesture = gesture
        try:
            yield
        finally:
            self._gesture = None

    def take(self, action: str, snapshot: Snapshot) -> None:
        """Make `snapshot` the current state as a new step, and drop the oldest steps if the history is too large."""
        if snapshot != self.now and self._gesture and self.back and self.back[-1].gesture == self._gesture:
            self.now = self.back.pop().to
        if snapshot == self.now:
            return
        self.back.append(Step(action, self.now, self._gesture))
        self.now, self.forward = snapshot, []
        while len(self.back) > MOST_STEPS or (len(self.back) > 1 and self._cells() > MOST_CELLS):
            del self.back[0]

    def move(self, source: list[Step], destination: list[Step]) -> None:
        """Undo or redo: restore the last step of one stack, and put the present state on the other."""
        if source:
            step = source.pop()
            destination.append(Step(step.action, self.now))
            self.now = step.to

    def _cells(self) -> int:
        """Count the table cells that the undo stack holds."""
        # Steps that leave the table alone share it.
        tables = {id(data.table): data.table for step in self.back for data in step.to.review.datasets}
        return sum(len(table.rows) * len(table.columns) for table in tables.values())


def settings_action(before: OutcomeAnalysis, after: OutcomeAnalysis) -> str:
    """Describe a change of settings, in words that complete "Undo …"."""
    changed = [name for name, value in after.settings if value != getattr(before.settings, name)]
    priors = [name for name, prior in after.settings.priors if prior != getattr(before.settings.priors, name)]
    if "scale" in changed:
        return "changing the scale"
    if changed == ["priors"]:
        return f"changing the prior “{prior_label(priors[0])}”" if len(priors) == 1 else "changing the priors"
    if not changed:
        return "the answer"
    return "changing " + " and ".join(f"“{label(name)}”" for name in changed)


class StoredReview(TypedDict):
    """One version of a review as the browser stores it, with its data and settings compressed."""

    slot: str  # its key in the browser's storage
    review: str
    title: str
    summary: str
    time: float  # milliseconds since 1970
    data: str
    settings: str


class Write(TypedDict):
    """An instruction to the browser to store a record and delete the records that it supersedes."""

    record: StoredReview
    replaces: str  # the slot of the record that was opened
    series: str  # the prefix of the slots that this tab has written since


@dataclass
class _OpenReview:
    """A review that this tab has opened, with its latest record and saved file."""

    identity: str
    review: Review  # as in `record`
    listed: bool  # in "My reviews"; an example is not listed until it is changed
    opened_from: str = ""
    record: StoredReview | None = None
    file: ReviewFile | None = None


@dataclass
class Workspace:
    """The reviews that one tab has opened, and their shared undo history. Every change to the work goes through
    it.
    """

    history: History
    _openings: dict[str, _OpenReview]
    _writes: dict[str, Write] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Mapping[str, Any] | None = None, *, listed: bool = True) -> "Workspace":
        """Start from a browser's record, or else from the default example. Raises `DataError` for a damaged
        record.
        """
        opening = _open_record(record, listed) if record else _open_example()
        key = uuid4().hex
        return cls(History(Snapshot(key, opening.review)), {key: opening})

    @property
    def work(self) -> OutcomeAnalysis:
        """The work of the outcome in view."""
        return self.history.now.review.work

    @property
    def review(self) -> Review:
        """The open review, under its present title, which Undo does not change."""
        return replace(self.history.now.review, title=self.title)

    @property
    def identity(self) -> str:
        """The open review's identifier, which stays the same through edits and reloads."""
        return self._opening.identity

    @property
    def place(self) -> str:
        """An identifier of this outcome of this review, for keying state that must not pass to another outcome."""
        return f"{self.identity}:{self.work.origin!r}"

    @property
    def title(self) -> str:
        return self._opening.review.title

    @property
    def listed(self) -> bool:
        """Whether the review appears in "My reviews". An unchanged example does not."""
        return self._opening.listed

    @property
    def record(self) -> StoredReview:
        """The browser record of the current work."""
        self._opening.record = self._opening.record or _make_record(self.history.now.opening, self._opening)
        return self._opening.record

    @property
    def writes(self) -> list[Write]:
        """The latest write of each recently changed review. The browser carries out each write once."""
        return list(self._writes.values())

    def change(self, work: OutcomeAnalysis, action: str) -> None:
        """Replace the work of the outcome in view, as one undoable step. `action` completes "Undo …"."""
        where = f" ({self.work.settings.outcome})" if self.review.several else ""
        self.revise(self.review.with_work(work), action + where)

    def revise(self, review: Review, action: str) -> None:
        """Replace the whole review, as one undoable step. `action` completes "Undo …"."""
        self.history.take(action, Snapshot(self.history.now.opening, review))
        self._write_if_changed()

    def turn_to(self, place: int) -> None:
        """Bring the outcome at this index into view, without adding an undo step or writing a record."""
        self.history.now = Snapshot(self.history.now.opening, self.review.at(place))

    def begin(self, review: Review, title: str, action: str, *, listed: bool = True) -> None:
        """Open `review` as a new review, leaving the present one stored as it is."""
        self._open(_OpenReview(uuid4().hex, replace(review, title=title[:TITLE_LENGTH]), listed), action)
        if listed:
            self.write()

    def reopen(self, record: Mapping[str, Any]) -> None:
        """Open the review in a browser's record, as one undoable step. Raises `DataError` for a damaged record."""
        key = self._key_of_slot(record.get("slot"))
        opening = self._openings[key] if key else _open_record(record, True)
        self._open(opening, f"reopening “{opening.review.title}”", key)

    def undo(self) -> None:
        self.history.move(self.history.back, self.history.forward)
        self._write_if_changed()

    def redo(self) -> None:
        self.history.move(self.history.forward, self.history.back)
        self._write_if_changed()

    def renamed(self, slot: str, title: str) -> None:
        """Update the title of the review in this storage slot, after the browser has renamed it."""
        if key := self._key_of_slot(slot):
            opening = self._openings[key]
            assert opening.record
            opening.review = replace(opening.review, title=title[:TITLE_LENGTH])
            opening.record["title"] = opening.review.title

    def deleted(self, slot: str) -> None:
        """Forget the record in this slot, after the browser has deleted it. Undo restores the review and its
        record.
        """
        if key := self._key_of_slot(slot):
            opening = self._openings[key]
            opening.record = None
            self._writes.pop(key, None)
            if opening is self._opening:
                self._open(_open_example(), f"deleting “{opening.review.title}”")

    def write(self) -> None:
        """Make a new record of the current review, and queue it for the browser to store."""
        key, opening = self.history.now.opening, self._opening
        before, now = opening.review, self.review
        unchanged = before.datasets == now.datasets and before.sources == now.sources
        data = opening.record["data"] if opening.record and unchanged else None
        opening.review, opening.listed = self.review, True
        opening.record = _make_record(key, opening, data)
        self._writes.pop(key, None)
        series = f"{PREFIX}{key}:"
        self._writes[key] = Write(record=opening.record, replaces=opening.opened_from, series=series)
        self._writes = dict(list(self._writes.items())[-REVIEWS_SENT:])

    def write_files(self, folder: Path) -> None:
        """Bring the file of each review that this tab has opened up to date. Raises `OSError`."""
        for each in self._openings.values():
            if each.listed and each.record:
                each.file = write_file(folder, each.identity, each.review, each.file)

    @property
    def _opening(self) -> _OpenReview:
        """Return the open-review entry for the current point in the history."""
        return self._openings[self.history.now.opening]

    def _write_if_changed(self) -> None:
        """Queue the review for storage if it has changed, or if it is listed but has no record."""
        opening = self._opening
        if self.review != opening.review or (opening.listed and not opening.record):
            self.write()

    def _open(self, opening: _OpenReview, action: str, key: str | None = None) -> None:
        """Switch to this review as one undoable step, and forget the reviews that Undo can no longer reach."""
        key = key or uuid4().hex
        self.history.take(action, Snapshot(key, opening.review))
        reachable = {step.to.opening for step in self.history.back}
        self._openings = {k: kept for k, kept in self._openings.items() if k in reachable} | {key: opening}

    def _key_of_slot(self, slot: object) -> str | None:
        """Return the key of the open review whose record is in this storage slot, if there is one."""
        return next((k for k, o in self._openings.items() if o.record and o.record["slot"] == slot), None)


def title_of(data: Dataset) -> str:
    """Suggest a title for a review that has no file to be named after."""
    if example := example_of(data):
        return example.title
    names = [name for name in tables.typed_names(data.table) if name]
    return f"{names[0]} and others" if len(set(names)) > 1 else "New review"


def _open_example() -> _OpenReview:
    """Return a newly opened review of the default example."""
    work = OutcomeAnalysis.answered(DEFAULT_EXAMPLE.analysis)
    return _OpenReview(uuid4().hex, Review((work,), title=DEFAULT_EXAMPLE.title), False)


def _open_record(found: Mapping[str, Any], listed: bool) -> _OpenReview:
    """Unpack a browser's record. An old record that has no identifier is identified by its slot."""
    data, settings, slot = (str(found.get(part)) for part in ("data", "settings", "slot"))
    review = replace(unpack_review(data, settings), title=str(found.get("title"))[:TITLE_LENGTH])
    opening = _OpenReview(str(found.get("review") or slot), review, listed, opened_from=slot)
    opening.record = _make_record("", opening)
    opening.record["slot"] = slot
    return opening


def _make_record(key: str, opening: _OpenReview, packed_data: str | None = None) -> StoredReview:
    """Make a record of the review in a new slot. Pass `packed_data` to avoid compressing unchanged data again."""
    review = opening.review
    studies = len({name for data in review.datasets for name in tables.typed_names(data.table)})
    outcomes = (
        f"{len(review.outcomes)} outcomes" if review.several else review.names[0].strip()[:TITLE_LENGTH]
    )
    return StoredReview(
        slot=f"{PREFIX}{key}:{next(_serial)}",
        review=opening.identity,
        title=review.title,
        summary=" · ".join(filter(None, [count_of(studies), outcomes])),
        time=1000 * time.time(),
        data=packed_data or pack_data(review),
        settings=pack_settings(review),
    )
