"""The undo history. Each step holds a whole snapshot, so Undo and Redo need know nothing about the change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from metadid_core.model.priors import prior_label
from metadid_core.model.settings import label
from metadid_core.review.outcome import OutcomeAnalysis
from metadid_core.review.review import Review

MOST_STEPS = 500
# Table cells that the history may hold, so that editing a huge table cannot fill the server's memory.
MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Snapshot:
    """The state of one review at one point in the history."""

    opening: str  # the key of the review among those that this tab has opened
    review: Review

    @property
    def work(self) -> OutcomeAnalysis:
        return self.review.work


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

    def undo(self) -> None:
        self._move(self.back, self.forward)

    def redo(self) -> None:
        self._move(self.forward, self.back)

    def _move(self, source: list[Step], destination: list[Step]) -> None:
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
