"""A study typed from a paper becomes a row of the table, with a note for each conversion."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from metadid_core.importing import conversions
from metadid_core.importing.conversions import FEWEST_FOR_MEDIAN, FiveNumbers
from metadid_core.review import edits
from metadid_core.studies import numbers, percents, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.columns import CLUSTERING, NUMERIC, ROW_LABELS, TIME_LABELS, TIMES, describe
from metadid_core.studies.dataset import Dataset, Entry, Given, Note, TypedArm, TypedCell
from metadid_core.studies.numbers import DecimalStyle
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.rows import out_of_range
from metadid_core.studies.study import OBSERVED_CELLS, Arm, Cell, Design, Group, Time

GIVEN_LABELS: dict[Given, str] = {
    "sd": "Mean and SD",
    "se": "Mean and SE",
    "ci": "Mean and confidence interval",
    "quartiles": "Median and quartiles",
    "range": "Median and range",
    "five": "Median, quartiles and range",
    "t": "Mean and its paired t",
    "p": "Mean and its exact p",
}
FIELDS: dict[Given, tuple[str, ...]] = {
    "sd": ("Mean", "SD"),
    "se": ("Mean", "SE"),
    "ci": ("Mean", "Lower", "Upper"),
    "quartiles": ("Median", "Q1", "Q3"),
    "range": ("Median", "Min", "Max"),
    "five": ("Median", "Q1", "Q3", "Min", "Max"),
    "t": ("Mean", "t"),
    "p": ("Mean", "p"),
}
#: The fields of an entry that are cells of the table.
DETAILS = (*ROW_LABELS, *CLUSTERING)
_TESTS = {"t": conversions.sd_from_t, "p": conversions.sd_from_p}
_ANSWERS = {True: "yes", False: "no", None: ""}
_IN_ORDER = ("Min", "Q1", "Lower", "Mean", "Median", "Upper", "Q3", "Max")


def groups_of(design: Design) -> tuple[Group, ...]:
    return tuple(dict.fromkeys(group for group, _ in OBSERVED_CELLS[design]))


def times_of(design: Design) -> tuple[Time, ...]:
    """The form's columns. A change-score study may add its baseline, which the relative scale divides by."""
    times = tuple(dict.fromkeys(time for _, time in OBSERVED_CELLS[design]))
    return ("pre", *times) if design == "did_change" else times


def givens_of(time: Time) -> list[Given]:
    """Only a change is tested against zero."""
    return [given for given in GIVEN_LABELS if time == "change" or given not in _TESTS]


def convert(entry: Entry) -> Dataset:
    """A dataset of this one study. Raises DataError with everything that is wrong in the entry."""
    reader = _Reader(entry, DecimalStyle.of(_texts(entry)))
    if not entry.study:
        reader.fault("name", "The study has no name.", "Type one, such as its first author and year.")
    arms = {group: list(reader.arms(group)) for group in groups_of(entry.design)}
    clustering = {
        name: reader.number(getattr(entry, name), describe(name), needed=False) for name in CLUSTERING
    }
    if reader.problems:
        raise DataError(reader.problems)

    record = {
        "study_id": entry.study,
        **{name: getattr(entry, name).strip() for name in ROW_LABELS},
        "design": entry.design,
        "randomised": _ANSWERS[entry.randomised],
        "same_people": _ANSWERS[entry.same_people],
    }
    for group, parts in arms.items():
        record |= arm_record(group, conversions.merge_arms(parts))
        if len(parts) > 1:
            reader.note(merged_text(group, parts))
        else:
            record |= _typed_means(entry, group, parts[0])
    record |= {name: numbers.write_unambiguously(value) for name, value in clustering.items()}
    record["crossover"] = "yes" * entry.crossover
    data = Dataset(tables.from_records([record]), notes=tuple(reader.notes), entries=(entry,))
    if faults := [fault for fault in check(data).faults if fault.column in (*DETAILS, "same_people")]:
        raise DataError([Problem(f.cause, f.remedy, column=describe(f.column or "")) for f in faults])
    return data


def arm_record(group: Group, arm: Arm) -> dict[str, str]:
    """An arm's cells in the table. Twelve figures hide the noise of the arithmetic and nothing else."""
    values = {f"n_{group}": arm.n, f"n_pre_{group}": arm.n_pre}
    for time, cell in (("pre", arm.pre), ("post", arm.post), ("change", arm.change)):
        values |= {f"mean_{time}_{group}": cell.mean, f"sd_{time}_{group}": cell.sd}
    values[f"rho_{group}"] = arm.rho
    return {name: numbers.write_unambiguously(float(f"{value:.12g}")) for name, value in values.items()}


def _typed_means(entry: Entry, group: Group, arm: Arm) -> dict[str, str]:
    """Unrounded, since rows are known to share a control by its equal means."""
    cells = (cell for typed in entry.arms if typed.group == group for cell in typed.cells)
    return {
        f"mean_{cell.time}_{group}": numbers.write_unambiguously(getattr(arm, cell.time).mean)
        for cell in cells
        if "Mean" in FIELDS[cell.given]
    }


def merged_text(group: Group, arms: list[Arm]) -> str:
    sizes = " + ".join(f"{arm.n:.10g}" for arm in arms)
    return f"{len(arms)} {group} arms (n = {sizes}) were merged into one."


def _texts(entry: Entry) -> Iterator[str]:
    yield entry.icc
    for arm in entry.arms:
        yield arm.rho
        yield from (value for cell in arm.cells for value in cell.values)


def _is_number(text: str) -> bool:
    return numbers.parse(text) is not None and not numbers.is_missing(text)


@dataclass
class _Reader:
    entry: Entry
    style: DecimalStyle
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def fault(self, place: str, cause: str, remedy: str) -> None:
        self.problems.append(Problem(cause, remedy, column=place))

    def note(self, text: str) -> None:
        self.notes.append(Note(f"{self.entry.study}: {text}", self.entry.study))

    def arms(self, group: Group) -> Iterator[Arm]:
        typed = [arm for arm in self.entry.arms if arm.group == group]
        if not typed:
            self.fault(group, "The design needs this group.", "Type its results.")
        for number, arm in enumerate(typed, 1):
            yield self._arm(arm, f"{group} arm {number}" if len(typed) > 1 else group)

    def _arm(self, arm: TypedArm, place: str) -> Arm:
        n = self.number(arm.n, f"{place}, n", like=f"n_{arm.group}")
        n_pre = self.number(arm.n_pre, f"{place}, n before", like=f"n_pre_{arm.group}", needed=False)
        sizes = Arm(n, n_pre=n_pre)
        cells = {
            cell.time: self._cell(cell, sizes.size(cell.time), f"{place}, {TIME_LABELS[cell.time]}")
            for cell in arm.cells
        }
        rho = self.number(arm.rho, f"{place}, correlation", like="rho", needed=False)
        pre, post, change = (cells.get(time, Cell()) for time in TIMES)
        return Arm(n, pre, post, change, rho, n_pre=n_pre)

    def number(self, text: str, place: str, *, like: str = "", needed: bool = True) -> float:
        """NaN, with the problem noted, unless the text is a sound value for a column `like` this one."""
        if percents.has_percent_sign(text.strip()):
            remedy = (
                "Type the number alone if the outcome is measured in %. A percent change goes in the table."
            )
            self.fault(place, f"{numbers.quote(text)} may be a percent change or a value in %.", remedy)
        (reading,) = numbers.read_column([text], self.style, count=like.startswith("n_"))
        if not isinstance(reading, float):
            self.fault(place, *numbers.explain(text, reading))
        elif math.isnan(reading):
            if needed:
                self.fault(place, "This is missing.", "Type the value.")
        elif fault := out_of_range(like, reading):
            self.fault(place, *fault)
        else:
            return reading
        return math.nan

    def _cell(self, cell: TypedCell, n: float, place: str) -> Cell:
        optional = self.entry.design == "did_change" and cell.time == "pre"
        if cell.given == "p" and (p := cell.values[1].strip()) and not _is_number(p):
            remedy = "Type the p itself, such as 0.013. A bound, or “ns”, fits SDs of very different sizes."
            self.fault(f"{place}, p", f"{numbers.quote(p)} is not an exact p.", remedy)
            return Cell()
        values = {
            name: self.number(
                text,
                f"{place}, {name}",
                like="effect_se" if name in ("SD", "SE") else "",
                needed=not optional,
            )
            for name, text in zip(FIELDS[cell.given], cell.values, strict=True)
        }
        if cell.given == "sd":
            return Cell(values["Mean"], values["SD"])
        if any(map(math.isnan, (n, *values.values()))):
            if optional and "Median" in values and any(cell.values) and not all(cell.values):
                self.fault(place, "A median needs its spread to be converted.", "Type all of these, or none.")
            return Cell(values.get("Mean", math.nan))
        order = [name for name in _IN_ORDER if name in values]
        ordered = [values[name] for name in order]
        if len(order) > 1 and (ordered != sorted(ordered) or ordered[0] == ordered[-1]):
            self.fault(
                place, "These are out of order, or all equal.", f"They should rise: {', '.join(order)}."
            )
            return Cell()
        if "Median" in values and n < FEWEST_FOR_MEDIAN:
            cause = (
                f"A median of fewer than {FEWEST_FOR_MEDIAN} people says too little about their mean and SD."
            )
            self.fault(place, cause, "Ask the authors for the values.")
            return Cell()
        try:
            result, method = self._converted(cell.given, values, n)
        except ValueError as error:
            self.fault(place, str(error), "Check it against the paper, or ask the authors for the SD.")
            return Cell()
        typed = ", ".join(
            f"{name.lower() if name.istitle() else name} {value:.10g}" for name, value in values.items()
        )
        self.note(
            f"{place}, reported as {typed}, became mean {result.mean:.4g} and SD {result.sd:.4g}, {method}"
        )
        return result

    def _converted(self, given: Given, values: dict[str, float], n: float) -> tuple[Cell, str]:
        if given == "se":
            return Cell(values["Mean"], conversions.sd_from_se(values["SE"], n)), "as SE × √n."
        if given in _TESTS:
            test = "paired t" if given == "t" else "exact two-sided p of the paired t"
            sd = _TESTS[given](values["Mean"], values[given], n)
            return Cell(values["Mean"], sd), f"from the {test} of the group's own change."
        if given == "ci":
            mean, lower, upper = values.values()
            method = f"from the {100 * self.entry.level:g}% confidence interval and Student's t."
            if abs(mean - (lower + upper) / 2) > 0.05 * (upper - lower):
                method += (
                    " The mean is not at the interval's centre: check for a typo or a transformed scale."
                )
            return Cell(mean, conversions.sd_from_interval(lower, upper, n, self.entry.level)), method
        five = FiveNumbers(
            n, values["Median"], *(values.get(name, math.nan) for name in ("Min", "Q1", "Q3", "Max"))
        )
        method = f"by the estimates of Luo and of {'Shi' if given == 'five' else 'Wan'}."
        if five.skewed():
            method += " The values look skewed, so these estimates are rough."
        return Cell(five.mean(), five.sd()), method


def up_to_date(data: Dataset, entry: Entry) -> Entry:
    """The entry with the table's edits in those of its fields that are simply cells of the table."""
    edited, record = _edited(data, entry), row_called(data, entry.study)

    def cell(old: TypedCell, group: Group) -> TypedCell:
        new = [edited.get(column, old.values[at]) for at, column in enumerate(_cell_columns(old, group))]
        return replace(old, values=(*new, *old.values[len(new) :]))

    def arm(old: TypedArm) -> TypedArm:
        n, rho = edited.get(f"n_{old.group}", old.n), edited.get(f"rho_{old.group}", old.rho)
        n_pre = edited.get(f"n_pre_{old.group}", old.n_pre)
        return TypedArm(old.group, n, tuple(cell(each, old.group) for each in old.cells), rho, n_pre)

    return replace(
        with_details(entry, record),
        arms=tuple(arm(old) if old in _single_arms(entry) else old for old in entry.arms),
    )


def with_details(entry: Entry, record: Mapping[str, str]) -> Entry:
    """With all that this row of the table says besides its design and results."""
    details: dict[str, Any] = {name: record.get(name, "") for name in DETAILS}
    return replace(
        entry,
        study=record.get("study_id", ""),
        randomised=words.YES_NO.get(words.squash(record.get("randomised", ""))),
        same_people=words.YES_NO.get(words.squash(record.get("same_people", ""))),
        crossover=words.CROSSOVER_WORDS.get(words.squash(record.get("crossover", "")), False),
        **details,
    )


def edits_beyond(data: Dataset, entry: Entry) -> dict[str, str]:
    """The table's edits that the form has no field for, such as an SD where an SE was typed."""
    shown = set(CLUSTERING)
    for arm in _single_arms(entry):
        shown |= {f"n_{arm.group}", f"n_pre_{arm.group}", f"rho_{arm.group}"}
        shown |= {column for cell in arm.cells for column in _cell_columns(cell, arm.group)}
    return {column: text for column, text in _edited(data, entry).items() if column not in shown}


def corrected(data: Dataset, old: Entry, new: Entry) -> edits.Edited:
    """The row takes every cell that the correction changes. Raises DataError for a faulty entry."""
    story, row = convert(new), tables.names(data.table).index(old.study)
    (before,), (after,) = tables.records(convert(old).table), tables.records(story.table)
    kept = {c: text for c, text in edits_beyond(data, old).items() if before.get(c, "") == after.get(c, "")}
    # In one style, so that the form's decimal points cannot change how the table's numbers are read.
    joined = tables.join([data.table, story.table])
    settled = replace(data, table=tables.from_records(tables.records(joined)[:-1], data.table.columns))
    changes = dict.fromkeys(before, "") | after
    edited = edits.edit_with_copies(settled, {(row, c): text for c, text in changes.items() if c not in kept})
    return replace(
        edited, data=edits.with_notes_from(edited.data, edited.names[row], story, retyped=bool(kept))
    )


def _cell_columns(cell: TypedCell, group: Group) -> list[str]:
    """The columns that take the cell's first values unconverted."""
    parts = {"sd": ("mean", "sd"), "se": ("mean",)}.get(cell.given, ())
    return [f"{part}_{cell.time}_{group}" for part in parts]


def _single_arms(entry: Entry) -> list[TypedArm]:
    counts = Counter(arm.group for arm in entry.arms)
    return [arm for arm in entry.arms if counts[arm.group] == 1]


def _edited(data: Dataset, entry: Entry) -> dict[str, str]:
    """The numbers that differ from what the entry gives, as the table now has them."""
    (typed,), now = tables.records(convert(entry).table), row_called(data, entry.study)
    return {
        column: now.get(column, "")
        for column in NUMERIC
        if repr(numbers.parse(now.get(column, ""))) != repr(numbers.parse(typed.get(column, "")))
    }


def row_called(data: Dataset, name: str) -> dict[str, str]:
    return tables.records(data.table)[tables.names(data.table).index(name)]
