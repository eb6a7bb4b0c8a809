"""An import in progress, and which of its steps have something to ask."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from metadid_core.reading.confirming import confirmed
from metadid_core.reading.interview import Interview
from metadid_core.reading.sheets import Sheet, has_encoding, read_sheet, sheet_names
from metadid_core.reading.unclear.outcomes import separating
from metadid_core.studies.columns import OUTCOME
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote
from metadid_core.studies.problems import DataError, Problem
from pages.data.wizard.build import Draft, build
from pages.data.wizard.groups import with_sides
from pages.data.wizard.guess import guess, unread_means
from pages.data.wizard.plan import Layout, Plan, filled, filled_down, filtered, key, named_columns, spare

Step = Literal["Sheet", "Layout", "Filter", "Columns", "Review"]
STEPS: tuple[Step, ...] = ("Sheet", "Layout", "Filter", "Columns", "Review")
_REPLIES = {"outcome": "each", "measure": "all"}


@dataclass(frozen=True)
class Answers:
    """All that the user has said. With the file's content, it gives the same import again.

    `replies` are to the questions, by key. There is no `plan` until the guessed one is changed.
    """

    sheet: str | None = None
    encoding: str | None = None
    replies: Mapping[str, str] = field(default_factory=dict)
    plan: Plan | None = None


@dataclass(frozen=True, eq=False)
class Import:
    """A file with the user's answers about it. `found` is its table as read, unless it is `unreadable`."""

    content: bytes | str
    answers: Answers
    sheets: tuple[str, ...]
    found: Sheet
    unreadable: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, content: bytes | str, answers: Answers | None = None) -> "Import":
        answers, sheets = answers or Answers(), tuple[str, ...]()
        try:
            sheets = sheet_names(content)
            return cls(content, answers, sheets, read_sheet(content, answers.sheet, answers.encoding))
        except DataError as error:
            return cls(content, answers, sheets, Sheet(pd.DataFrame(), name=answers.sheet), error.problems)

    @classmethod
    def corrected(cls, content: bytes | str, answers: Answers) -> "Import":
        """Another version of a file, with those of the answers that it can bear."""
        work = cls.of(content, answers)
        if answers.sheet and answers.sheet not in work.sheets:
            work = cls.of(content, replace(answers, sheet=None))
        if answers.plan and not named_columns(answers.plan) <= set(work.sheet.cells.columns):
            return replace(work, answers=replace(work.answers, plan=None))
        return work

    @cached_property
    def sheet(self) -> Sheet:
        """The table under the headings that the replies give it."""
        return replace(self.found, cells=confirmed(self.found, Interview(self.answers.replies)))

    @cached_property
    def guessed(self) -> Plan:
        return Plan() if self.unreadable else self._guess()

    def _guess(self, layout: Layout | None = None) -> Plan:
        plan = guess(self.sheet.cells, layout)
        if not self.sheet.standard:
            return plan
        plan = replace(plan, outcome=OUTCOME if OUTCOME in self.sheet.cells else None)
        return replace(plan, extras=tuple(name for name in spare(self.sheet.cells, plan) if name != plan.arm))

    @cached_property
    def plan(self) -> Plan:
        return with_sides(self.answers.plan or self.guessed, Interview(self.answers.replies))

    @cached_property
    def _outcome(self) -> tuple[Draft, Interview, tuple[Problem, ...]]:
        interview = Interview(self.answers.replies)
        if self.unreadable:
            return Draft(), interview, self.unreadable
        confirmed(self.found, interview)
        unchanged = replace(self.answers.plan or self.guessed, keep={}, drop=()) == self.guessed
        try:
            return build(self.sheet, self.plan, interview, guessed=unchanged), interview, ()
        except DataError as error:
            return Draft(), interview, error.problems

    @property
    def draft(self) -> Draft:
        return self._outcome[0]

    @property
    def interview(self) -> Interview:
        return self._outcome[1]

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Why the sheet can give no studies at all."""
        return self._outcome[2]

    @property
    def ready(self) -> bool:
        return not (self.problems or self.draft.obstacles or self.interview.unanswered)

    @cached_property
    def has_encoding(self) -> bool:
        """Whether the encoding could matter."""
        return has_encoding(self.content)

    @cached_property
    def first_values(self) -> dict[str, str]:
        """Each column's heading with how its cells begin, by which to know it in any language."""
        head = self.sheet.cells.head(200)
        values = {name: " | ".join(cell[:20] for cell in filled(head[name])[:3]) for name in head.columns}
        return {name: f"{name} · {cells or 'empty'}" for name, cells in values.items()}

    def accented(self, most: int = 6) -> list[str]:
        """Some of the cells that a wrong encoding would garble."""
        cells = [*self.found.cells.columns, *self.found.cells.head(2_000).to_numpy().ravel(order="F")]
        return [quote(cell) for cell in dict.fromkeys(cells) if not cell.isascii()][:most]

    def replying(self, question: str, reply: str | None) -> "Import":
        replies = {**self.answers.replies, question: reply or ""}
        new = replace(self, answers=replace(self.answers, replies=replies))
        # A plan names its columns, so it cannot outlast their headings.
        if not new.sheet.cells.columns.equals(self.sheet.cells.columns):
            return replace(new, answers=replace(new.answers, plan=None))
        return new

    def planned(self, plan: Plan) -> "Import":
        return replace(self, answers=replace(self.answers, plan=plan))

    def answered(self, **answers: Any) -> "Import":
        return self.planned(replace(self.plan, **answers))

    def column_for(self, role: str) -> str | None:
        """That of the "outcome" or the "measure", whether it was chosen or given in reply to a question."""
        replied = (
            name
            for name in spare(self.sheet.cells, self.plan)
            if self.answers.replies.get(f"outcome:{name}") == _REPLIES[role]
        )
        return getattr(self.plan, role) or next(replied, None)

    def with_column_for(self, role: str, column: str | None) -> "Import":
        """A column names outcomes or measures, and never both."""
        others = {other: None for other in _REPLIES if getattr(self.plan, other) == column}
        return self.replying(f"outcome:{self.column_for(role)}", None).answered(**others | {role: column})

    def keeping(self, at: int, column: str | None, values: Sequence[str]) -> "Import":
        """With this rule in place of the one numbered `at`. Without a column, that rule is removed."""
        rules = list(self.plan.keep.items())
        rules[at : at + 1] = [(column, tuple(values))] if column else []
        return self.answered(keep=dict(rules))

    def dropping(self, at: int, column: str | None, text: str) -> "Import":
        rules = list(self.plan.drop)
        rules[at : at + 1] = [(column, text.strip())] if column else []
        return self.answered(drop=tuple(rules))

    def laid_out(self, layout: Layout) -> "Import":
        """The columns are guessed afresh for another layout; the filter stays."""
        return self.planned(replace(self._guess(layout), keep=self.plan.keep, drop=self.plan.drop))

    @cached_property
    def rows(self) -> pd.DataFrame:
        return filtered(self.filled, self.plan)

    @cached_property
    def filled(self) -> pd.DataFrame:
        return filled_down(self.sheet.cells, self.plan)

    @cached_property
    def outcomes(self) -> list[str]:
        own = [name for name in spare(self.filled, self.plan) if name != self.plan.arm]
        return separating(self.filled, key(self.plan), own)

    def steps(self) -> Iterator[Step]:
        """The steps worth stopping at. The columns always are, since only the user can vouch for a guess."""
        draft = self.draft
        if len(self.sheets) > 1 or self.problems:
            yield "Sheet"
        if not (draft.studies or self.interview.unanswered):
            yield "Layout"
        if self.outcomes:
            yield "Filter"
        yield "Columns"
        yield "Review"

    def warnings(self) -> list[str]:
        found = list(self.draft.warnings)
        if self.plan.layout == "comparison" and (unread := unread_means(self.sheet.cells, self.plan)):
            found.append(f"More results stand under {listed(list(map(quote, unread)))}, and are not read.")
        return found
