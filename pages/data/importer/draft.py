"""A file with its mapping so far, what that gives, and the ways in which the page can change it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from metadid_core.importing import (
    EFFECTS,
    RESULTS,
    ROLES,
    SAMPLE,
    UNKNOWN,
    Assignment,
    Correction,
    ImportMapping,
    ImportResult,
    Layout,
    apply_mapping,
    guess_values,
    headings,
    propose,
    row_selection,
)
from metadid_core.reading import Sheet, has_encoding, read_sheet, sheet_names
from metadid_core.review import OutcomeRows, split
from metadid_core.studies import (
    DISPLAYS,
    STANDARD,
    Arm,
    CheckedTable,
    Comparison,
    DataError,
    DesignTraits,
    Problem,
    ReportedEffect,
    by_study,
    check,
    find_warnings,
    tables,
)

UNUSED = ("ignored", "covariate")
_OF_AN_EFFECT = ("effect_scale", "design")
_DIFFERENCES = ("absolute", "smd", "relative", "percent")


@dataclass(frozen=True, eq=False)
class File:
    """A file as it was read. Its `sheet` is empty if it is `unreadable`."""

    content: bytes | str
    sheets: tuple[str, ...]
    sheet: Sheet
    unreadable: tuple[Problem, ...] = ()

    @classmethod
    def read(cls, content: bytes | str, mapping: ImportMapping) -> Self:
        """Read the sheet that the mapping names, recording any problems instead of raising `DataError`."""
        sheets: tuple[str, ...] = ()
        try:
            sheets = sheet_names(content)
            name = mapping.sheet if mapping.sheet in sheets else None
            return cls(content, sheets, read_sheet(content, name, mapping.encoding, mapping.region))
        except DataError as error:
            return cls(content, sheets, Sheet(pd.DataFrame(), name=mapping.sheet), error.problems)

    @cached_property
    def has_encoding(self) -> bool:
        """Whether the encoding could matter."""
        return has_encoding(self.content)

    @cached_property
    def distinct(self) -> dict[str, list[str]]:
        """Each column's first few distinct cells."""
        head = self.sheet.cells.head(SAMPLE)
        return {name: head[name].unique()[:5].tolist() for name in head.columns}

    def is_notable(self, column: str) -> bool:
        """Whether an unused column could be a flag or a result, going by its shape."""
        cells = self.distinct[column]
        result = any(cells) and headings.read_heading(column).role in ("mean", "sd", "se")
        return result or 1 < len(cells) <= 3


@dataclass(frozen=True, eq=False)
class Draft:
    """`spare` has the columns that began with no role, so that none moves on the page when it is given one."""

    file: File
    mapping: ImportMapping
    spare: frozenset[str | None] = frozenset()

    @classmethod
    def of(cls, content: bytes | str, mapping: ImportMapping | None = None) -> Self:
        """With the given mapping fitted to this file, or else with the proposed one."""
        file = File.read(content, mapping := mapping or ImportMapping())
        return cls._begun(file, mapping if file.unreadable else propose.updated_mapping(mapping, file.sheet))

    @classmethod
    def _begun(cls, file: File, mapping: ImportMapping) -> Self:
        """Create a draft, recording the columns that start with no role as `spare`."""
        used = {each.column for each in mapping.columns if each.role not in UNUSED}
        return cls(file, mapping, frozenset(each.column for each in mapping.columns) - used)

    @cached_property
    def result(self) -> ImportResult:
        """Return the result of applying the mapping to the sheet, or the reasons why the file is unreadable."""
        if self.file.unreadable:
            return ImportResult(self.mapping, problems=list(self.file.unreadable))
        return apply_mapping(self.file.sheet, self.mapping)

    @property
    def ready(self) -> bool:
        """Return whether the import has no problems and no unconfirmed guesses."""
        return not (self.result.problems or self.mapping.unconfirmed)

    @cached_property
    def parts(self) -> list[tuple[OutcomeRows, CheckedTable]]:
        """Each outcome is checked apart, as it will be analysed."""
        return [(part, check(part.data)) for part in split(self.result.data)]

    @property
    def studies(self) -> list[Comparison]:
        """Return the comparisons of all outcomes in the imported table."""
        return [study for _, checked in self.parts for study in checked.studies]

    @cached_property
    def faulty(self) -> list[str]:
        """The rows with problems, by their names in the whole table."""
        found = [(part, {problem.study for problem in checked.problems}) for part, checked in self.parts]
        return [name for part, studies in found for name, own in part.ids.items() if own in studies]

    @property
    def is_standard(self) -> bool:
        """Whether it is a table of our own, whose problems are there to be corrected."""
        results = [each.column for each in self.mapping.columns if ROLES[each.role].kind != "label"]
        return all(name in STANDARD for name in results)

    @cached_property
    def hints(self) -> list[str]:
        """Return warnings about suspicious numbers, prefixed by the outcome's name if there are several."""
        found = ((part.name, find_warnings(checked.studies, "absolute")) for part, checked in self.parts)
        return [f"{name} · " * (len(self.parts) > 1) + str(hint) for name, own in found for hint in own]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The sheet as the filters and the tables of values see it."""
        corrected = row_selection.corrected(self.file.sheet.cells, ImportResult(self.mapping))
        return row_selection.filled_down(corrected, self.mapping)

    def changed(self, **changes: Any) -> Self:
        """With these fields of the mapping."""
        return replace(self, mapping=self.mapping.replace(**changes))

    def confirmed(self, reason: str) -> Self:
        """With the guesses that have this reason accepted."""
        return replace(self, mapping=self.mapping.confirmed(reason))

    def read_again(self, **changes: Any) -> Self:
        """From another sheet, region or encoding. The roles stay only if the headings do."""
        mapping = self.mapping.replace(**changes)
        file = File.read(self.file.content, mapping)
        if file.sheet.cells.columns.equals(self.file.sheet.cells.columns) and not file.unreadable:
            return replace(self, file=file, mapping=propose.with_all_values(mapping, file.sheet.cells))
        where = ImportMapping(sheet=mapping.sheet, encoding=mapping.encoding, region=mapping.region)
        return self._begun(file, where if file.unreadable else propose.updated_mapping(where, file.sheet))

    def with_layout(self, layout: Layout) -> Self:
        """The roles are guessed afresh for another layout. The filters stay."""
        guess = propose.propose_mapping(self.file.sheet, layout)
        mapping = self.mapping.replace(layout=layout, columns=guess.columns, choices=guess.choices)
        return self._begun(self.file, mapping)

    def with_assignment(self, at: int, **changes: Any) -> Self:
        """Return a draft with these changes made to the column assignment at index `at`."""
        columns = list(self.mapping.columns)
        columns[at] = columns[at].replace(note="", **changes)
        return self._with_columns(columns)

    def with_role(self, at: int, role: str) -> Self:
        """What went with the old role is dropped, and what the new one needs is guessed."""
        old, meanings = self.mapping.columns[at], ROLES[role].meanings
        assert old.column is not None  # a detail that is the same in every row has no menu of roles
        new = Assignment(column=old.column, role=role, unconfirmed=old.unconfirmed)
        if ROLES[role].kind == "statistic":
            guess = replace(headings.read_heading(old.column), role=role)
            like = old if ROLES[old.role].kind == "statistic" else guess.assignment()
            new = new.replace(
                **like.model_dump(
                    include={"group", "time", "arm", "outcome", "follow_up", "position", "percent"}
                )
            )
        elif meanings:
            new = new.replace(values=guess_values(role, self.cells[old.column]))
        elif role == "study" and self.mapping.layout in ("arm", "arm_time"):
            new = new.replace(fill_down=True)
        columns = [*self.mapping.columns[:at], new, *self.mapping.columns[at + 1 :]]
        results = [each for each in columns if ROLES[each.role].kind == "statistic"]
        # Where all the results were given one group or time, each now takes its row's.
        if role in ("group", "time") and len({getattr(each, role) for each in results} - {None}) == 1:
            columns = [each.replace(**{role: None}, note="") if each in results else each for each in columns]
        # A kind of effect that was proposed for a difference must be chosen again for a ratio.
        if role == "effect_ratio":
            stale = [each for each in self.mapping.having("effect_scale") if each.value in _DIFFERENCES]
            columns = [each.replace(value=UNKNOWN) if each in stale else each for each in columns]
        # A sheet of effects alone must say what they are, so the page asks at once.
        roles = {each.role for each in columns}
        if role in EFFECTS and roles.isdisjoint(RESULTS):
            columns += [Assignment(role=name, value=UNKNOWN) for name in _OF_AN_EFFECT if name not in roles]
        # A column takes the place of a constant that stood in for it.
        return self._with_columns([each for each in columns if each.column or each.role != role])

    def with_meanings(self, at: int, meanings: dict[str, str]) -> Self:
        """Return a draft with these meanings given to the cell values of the column at index `at`."""
        return self.with_assignment(at, values={**(self.mapping.columns[at].values or {}), **meanings})

    def with_another(self, at: int) -> Self:
        """With a second assignment for the same column."""
        columns = list(self.mapping.columns)
        columns.insert(at + 1, Assignment(column=columns[at].column, role="covariate"))
        return self._with_columns(columns)

    def with_constant(self, role: str) -> Self:
        """Return a draft with a new assignment that gives this role the same value, yet to be chosen, in every row."""
        constant = Assignment(role=role, value=UNKNOWN if ROLES[role].meanings else "")
        return self._with_columns([*self.mapping.columns, constant])

    def without(self, at: int) -> Self:
        """Return a draft without the column assignment at index `at`."""
        return self._with_columns([*self.mapping.columns[:at], *self.mapping.columns[at + 1 :]])

    def swapped(self, field: str, one: str, other: str) -> Self:
        """With two groups, or two times, exchanged in every column."""
        turned = {one: other, other: one}
        columns = ((each, getattr(each, field)) for each in self.mapping.columns)
        return self._with_columns([each.replace(**{field: turned.get(old, old)}) for each, old in columns])

    def with_correction(self, row: int, column: str, text: str) -> Self:
        """With one cell read as this text, in place of any earlier correction of it."""
        mark = row_selection.fingerprint(self.file.sheet.cells.loc[[row]].to_numpy()[0].tolist())
        others = [e for e in self.mapping.corrections if (e.fingerprint, e.column) != (mark, column)]
        new = Correction(row=row, column=column, text=text, fingerprint=mark)
        return self.changed(corrections=(*others, new))._with_columns(self.mapping.columns)

    def _with_columns(self, columns: Sequence[Assignment]) -> Self:
        """Return a draft with these assignments, adding unconfirmed guesses for unmapped cell values."""
        new = self.changed(columns=tuple(columns))
        return new.changed(columns=propose.with_all_values(new.mapping, new.cells).columns)

    def tally(self) -> list[str]:
        """Markdown that accounts for the sheet's rows and for the table's."""
        total, out = len(self.file.sheet.cells), sum(map(len, self.result.left_out.values()))
        table, studies = self.result.data.table, len(by_study(self.studies))
        rows_used = f"**{total - out:,} of the sheet's {total:,} rows** are used."
        outcomes = f", in {len(self.parts):,} outcomes" if len(self.parts) > 1 else ""
        complete = f"{len(self.studies):,} of {len(table.rows):,}"
        if len(set(tables.typed_names(table))) == len(table.rows):
            return [rows_used, f"**Complete studies:** {complete}{outcomes}"]
        count = "1 study" if studies == 1 else f"{studies:,} studies"
        return [rows_used, f"**Complete rows:** {complete}, from {count}{outcomes}"]

    def examples(self) -> list[Comparison]:
        """The first study of each kind."""
        kinds: dict[object, Comparison] = {}
        for study in self.studies:
            kinds.setdefault((study.design, study.reported and study.reported.scale, study.direction), study)
        return list(kinds.values())[:4]


def sentence(study: Comparison) -> str:
    """A study said back in one line, so that a misreading can be seen before it is imported."""
    if study.reported:
        said = _reported(study.reported)
    else:
        describe = _counts if study.has_events else _arm
        control = f"control {describe(study.control, study.traits)}"
        said = f"treated {describe(study.treatment, study.traits)}, "
        said += control if study.traits.has_control else "no control group"
    return f"{study.id}: {said}" + (f"; {study.direction} is better" if study.direction else "")


def _arm(arm: Arm, traits: DesignTraits) -> str:
    """Describe an arm's change score, its post-treatment mean, or its means before and after treatment."""
    if traits.has_change_scores:
        return f"changed by {_number(arm.change.mean, '+')}"
    if traits.is_post_only:
        return f"ended at {_number(arm.post.mean)}"
    return f"{_number(arm.pre.mean)} → {_number(arm.post.mean)}"


def _counts(arm: Arm, traits: DesignTraits) -> str:
    """Describe a group's events at each time, as in "4 events in 50 people"."""
    said = []
    for time in dict.fromkeys(time for _, time in traits.cells):
        cell, n = arm.cell(time), arm.size(time)
        total = (
            f" in an exposure of {_number(cell.exposure)}"
            if cell.exposure > 0
            else f" in {_number(n)} people" * (n > 0)
        )
        said.append(f"{_number(cell.events)} event{'s' * (cell.events != 1)}{total}")
    return "had " + " → ".join(said)


def _reported(reported: ReportedEffect) -> str:
    """Describe a reported effect in words, on the scale on which it was reported."""
    effect, trend, se = reported.effect, reported.trend, reported.effect_se
    if (display := DISPLAYS[reported.scale]).log_axis:
        return f"{display.name} {_number(display.effect(effect))} (SE of its logarithm {_number(se)})"
    if not display.is_percent:
        unit = "SDs" if display.is_standardised else "in the outcome's units"
        return f"an effect of {_number(effect, '+')} {unit} (SE {_number(se)})"
    if reported.trend_se > 0:
        treated, control = (_number(100 * change, "+") for change in (effect + trend, trend))
        return f"treated changed by {treated}% of baseline, control by {control}%"
    return f"an effect of {_number(100 * effect, '+')}% of baseline (SE {_number(100 * se)}%)"


def _number(value: float, sign: str = "") -> str:
    """Format a number to five significant digits, or as a whole number from 10,000 upwards."""
    return (f"{value:{sign},.0f}" if abs(value) >= 1e4 else f"{value:{sign}.5g}").replace("-", "−")
