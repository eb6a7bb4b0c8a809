"""One tab's reviews, and the records of them that the browser should keep.

A record is never written over. Each change makes a new one, which replaces only the record that this tab
opened and those that it wrote since. So if two tabs change one review, both versions remain.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, TypedDict
from uuid import uuid4

from metadid_core.studies.dataset import Dataset
from metadid_core.studies.tables import names, typed_names
from metadid_core.wording.units import count_of
from metadid_core.work.review import Review
from metadid_core.work.work import Work
from pages.shared.examples import DEFAULT_EXAMPLE, example_of
from pages.shared.keeping.folder import ReviewFile, write_file
from pages.shared.keeping.history import History, Moment
from pages.shared.keeping.packed import pack_data, pack_settings, unpack_review

PREFIX = "metadid:work:"
TITLE_LENGTH = 80
# A run can be cut short before the browser has its record, so the next review's runs send it again.
REVIEWS_SENT = 2

_serial = count()


class Record(TypedDict):
    slot: str  # its place in the browser's storage
    review: str
    title: str
    summary: str
    time: float  # milliseconds since 1970
    data: str
    settings: str


class Write(TypedDict):
    record: Record
    replaces: str  # the slot of the record that was opened
    series: str  # how the slots that were written since begin


@dataclass
class _Opening:
    """A review from the moment that this tab opened it."""

    identity: str
    title: str
    review: Review  # as in `record`
    listed: bool  # an example is not, until something is done to it
    opened_from: str = ""
    record: Record | None = None
    file: ReviewFile | None = None


@dataclass
class Desk:
    history: History
    _openings: dict[str, _Opening]
    _writes: dict[str, Write] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Mapping[str, Any] | None = None, *, listed: bool = True) -> "Desk":
        """At a browser's record, or else at the first example. Raises `DataError` for a damaged record."""
        opening = _restored(record, listed) if record else _example()
        key = uuid4().hex
        return cls(History(Moment(key, opening.review)), {key: opening})

    @property
    def work(self) -> Work:
        """The outcome in view."""
        return self.review.work

    @property
    def review(self) -> Review:
        return self.history.now.review

    @property
    def identity(self) -> str:
        return self._opening.identity

    @property
    def place(self) -> str:
        """Names this outcome of this review, for the keys of what must not pass to another."""
        return f"{self.identity}:{self.work.origin!r}"

    @property
    def title(self) -> str:
        return self._opening.title

    @property
    def listed(self) -> bool:
        return self._opening.listed

    @property
    def record(self) -> Record:
        """Of the work as it is now."""
        self._opening.record = self._opening.record or _record(self.history.now.opening, self._opening)
        return self._opening.record

    @property
    def writes(self) -> list[Write]:
        """The latest records of the reviews that changed last. The browser carries out each once."""
        return list(self._writes.values())

    def change(self, work: Work, action: str) -> None:
        """Of the outcome in view."""
        where = f" ({self.work.settings.outcome})" if self.review.several else ""
        self.revise(self.review.with_work(work), action + where)

    def revise(self, review: Review, action: str) -> None:
        self.history.take(action, Moment(self.history.now.opening, review))
        self._keep()

    def turn_to(self, place: int) -> None:
        """Another outcome comes into view, which is no step and writes no record."""
        self.history.now = Moment(self.history.now.opening, self.review.at(place))

    def begin(self, review: Review, title: str, action: str, *, listed: bool = True) -> None:
        """Start another review. The present one stays as it is."""
        self._open(_Opening(uuid4().hex, title[:TITLE_LENGTH], review, listed), action)
        if listed:
            self.write()

    def reopen(self, record: Mapping[str, Any]) -> None:
        """Raises `DataError` for a damaged record."""
        key = self._holder(record.get("slot"))
        opening = self._openings[key] if key else _restored(record, True)
        self._open(opening, f"reopening “{opening.title}”", key)

    def undo(self) -> None:
        self.history.undo()
        self._keep()

    def redo(self) -> None:
        self.history.redo()
        self._keep()

    def renamed(self, slot: str, title: str) -> None:
        """The browser has given this record another title."""
        if key := self._holder(slot):
            opening = self._openings[key]
            assert opening.record
            opening.title = opening.record["title"] = title[:TITLE_LENGTH]

    def deleted(self, slot: str) -> None:
        """The browser has deleted this record. Undo can still reach the work, and then keeps it again."""
        if key := self._holder(slot):
            opening = self._openings[key]
            opening.record = None
            self._writes.pop(key, None)
            if opening is self._opening:
                self._open(_example(), f"deleting “{opening.title}”")

    def write(self) -> None:
        key, opening = self.history.now.opening, self._opening
        unchanged = (
            opening.review.datasets == self.review.datasets and opening.review.source == self.review.source
        )
        data = opening.record["data"] if opening.record and unchanged else None
        opening.review, opening.listed = self.review, True
        opening.record = _record(key, opening, data)
        self._writes.pop(key, None)
        self._writes[key] = Write(
            record=opening.record, replaces=opening.opened_from, series=f"{PREFIX}{key}:"
        )
        self._writes = dict(list(self._writes.items())[-REVIEWS_SENT:])

    def write_files(self, folder: Path) -> None:
        """Bring the file of each review that this tab has opened up to date. Raises `OSError`."""
        for opening in self._openings.values():
            if opening.listed and opening.record:
                opening.file = write_file(
                    folder, opening.identity, opening.title, opening.review, opening.file
                )

    @property
    def _opening(self) -> _Opening:
        return self._openings[self.history.now.opening]

    def _keep(self) -> None:
        opening = self._opening
        if self.review != opening.review or (opening.listed and not opening.record):
            self.write()

    def _open(self, opening: _Opening, action: str, key: str | None = None) -> None:
        key = key or uuid4().hex
        self.history.take(action, Moment(key, opening.review))
        reachable = {step.to.opening for step in self.history.back}
        self._openings = {k: kept for k, kept in self._openings.items() if k in reachable} | {key: opening}

    def _holder(self, slot: object) -> str | None:
        return next((k for k, o in self._openings.items() if o.record and o.record["slot"] == slot), None)


def title_of(data: Dataset) -> str:
    """For a review that has no file to be named after."""
    if example := example_of(data):
        return example.title
    return f"{first[0]} and others" if len(first := names(data.table)) > 1 else "New review"


def _example() -> _Opening:
    review = Review.of(Work.answered(DEFAULT_EXAMPLE.analysis))
    return _Opening(uuid4().hex, DEFAULT_EXAMPLE.title, review, False)


def _restored(found: Mapping[str, Any], listed: bool) -> _Opening:
    """A record from before reviews had identities goes by its slot."""
    data, settings, slot = (str(found.get(part)) for part in ("data", "settings", "slot"))
    review, title = unpack_review(data, settings), str(found.get("title"))[:TITLE_LENGTH]
    opening = _Opening(str(found.get("review") or slot), title, review, listed, opened_from=slot)
    opening.record = _record("", opening)
    opening.record["slot"] = slot
    return opening


def _record(key: str, opening: _Opening, packed_data: str | None = None) -> Record:
    review = opening.review
    studies = len({name for data in review.datasets for name in typed_names(data.table)})
    summary = [
        count_of(studies),
        f"{len(review.outcomes)} outcomes" if review.several else review.names[0].strip()[:TITLE_LENGTH],
    ]
    return Record(
        slot=f"{PREFIX}{key}:{next(_serial)}",
        review=opening.identity,
        title=opening.title,
        summary=" · ".join(filter(None, summary)),
        time=1000 * time.time(),
        data=packed_data or pack_data(review),
        settings=pack_settings(review),
    )
