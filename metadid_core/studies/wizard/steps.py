"""An import in progress, and which of its steps have something to ask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.numbers import quote
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.sheets import Sheet, read_sheet, sheet_names
from metadid_core.studies.wizard.arms import Repeat
from metadid_core.studies.wizard.build import Draft, as_it_stands, build
from metadid_core.studies.wizard.guess import guess, outcome_columns
from metadid_core.studies.wizard.plan import Layout, Plan, filtered

Step = Literal["Sheet", "Layout", "Filter", "Columns", "Repeats", "Review"]
STEPS: tuple[Step, ...] = ("Sheet", "Layout", "Filter", "Columns", "Repeats", "Review")


@dataclass(frozen=True, eq=False)
class Import:
    """`ready` is the sheet's studies if it needs no plan. `problems` say why it can give none at all."""

    content: bytes | str
    sheets: tuple[str, ...]
    sheet: Sheet
    plan: Plan
    ready: Dataset | None = None
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, content: bytes | str, name: str | None = None) -> "Import":
        sheets, sheet, ready = tuple[str, ...](), Sheet(pd.DataFrame(), name=name), None
        try:
            sheets = sheet_names(content)
            sheet = read_sheet(content, name)
            ready = as_it_stands(sheet)
            return cls(content, sheets, sheet, guess(sheet.cells), ready)
        except DataError as error:
            return cls(content, sheets, sheet, Plan(), ready, () if ready else error.problems)

    def answered(self, **answers: Any) -> "Import":
        return replace(self, plan=replace(self.plan, **answers))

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
        plan = guess(self.sheet.cells, layout)
        return replace(self, plan=replace(plan, keep=self.plan.keep, drop=self.plan.drop))

    @cached_property
    def draft(self) -> Draft:
        return Draft(obstacles=self.problems) if self.problems else build(self.sheet, self.plan)

    @cached_property
    def rows(self) -> pd.DataFrame:
        return filtered(self.sheet.cells, self.plan)

    @cached_property
    def outcomes(self) -> list[str]:
        return outcome_columns(self.sheet.cells, self.plan)

    def questions(self) -> Iterator[Step]:
        """The steps worth stopping at. The columns always are, since only the user can vouch for a guess."""
        draft = self.draft
        if len(self.sheets) > 1 or self.problems:
            yield "Sheet"
        if not (check(draft.data).studies or draft.pair or draft.doubt):
            yield "Layout"
        if self.outcomes or draft.repeats:
            yield "Filter"
        yield "Columns"
        if draft.repeats or draft.with_arms:
            yield "Repeats"
        yield "Review"

    def warnings(self) -> list[str]:
        mixed = [
            name
            for name in self.outcomes[:1]
            if len(self.plan.keep.get(name, ())) != 1 and self.rows[name].nunique() > 1
        ]
        text = "The rows differ in {}, so the studies may not measure one thing. The filter can choose."
        return [*(text.format(quote(name)) for name in mixed), *self.draft.warnings]

    def describe(self, repeat: Repeat) -> dict[int, str]:
        """Each of the rival rows by the cells in which they differ, words before numbers."""
        rows = self.sheet.cells.loc[list(repeat.rows)]
        mapped = set(self.plan.columns.values())
        differing = [
            name for name in rows.columns if rows[name].nunique() > 1 and rows[name].str.len().max() < 100
        ]
        differing.sort(key=lambda name: (name in mapped, not rows[name].str.contains("[A-Za-z]").all()))
        return {
            row: " · ".join(
                [
                    f"Row {row}",
                    *(f"{name}: {cell[:40]}" for name, cell in zip(differing[:3], cells, strict=True)),
                ]
            )
            for row, cells in zip(repeat.rows, rows[differing[:3]].to_numpy().tolist(), strict=True)
        }

    def choosing(self, repeat: Repeat, row: int) -> "Import":
        return self.answered(chosen=self.plan.chosen.difference(repeat.rows) | {row})
