"""Convert a study that was typed into the form to a row of the table, and correct or extend it later."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from metadid_core.importing import conversions
from metadid_core.review import edits
from metadid_core.studies import (
    DESIGNS,
    NUMERIC,
    ROW_LABELS,
    TIME_LABELS,
    Arm,
    Cell,
    Comparison,
    DataError,
    Dataset,
    Design,
    Entry,
    Given,
    Group,
    Note,
    Problem,
    Time,
    TypedArm,
    TypedCell,
    check,
    columns,
    numbers,
    percents,
    rows,
    tables,
    words,
)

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
    "risk": ("Events", "Total"),
    "rate": ("Events", "Exposure"),
}
#: The ways to report events. One of them holds for every time, and each time has its own denominator.
COUNT_LABELS: dict[Given, str] = {"risk": "People with an event", "rate": "Events and exposure"}
#: The fields of an entry that are cells of the table.
DETAILS = (*ROW_LABELS, *columns.CLUSTERING)
_TESTS = {"t": conversions.sd_from_t, "p": conversions.sd_from_p}
_ANSWERS = {True: "yes", False: "no", None: ""}
_IN_ORDER = ("Min", "Q1", "Lower", "Mean", "Median", "Upper", "Q3", "Max")


def groups_of(design: Design) -> tuple[Group, ...]:
    """Return the groups that a design has."""
    return tuple(dict.fromkeys(group for group, _ in DESIGNS[design].cells))


def times_of(design: Design) -> tuple[Time, ...]:
    """Return the form's columns. A change-score study may add its baseline, for percentage changes."""
    times = tuple(dict.fromkeys(time for _, time in DESIGNS[design].cells))
    return ("pre", *times) if DESIGNS[design].has_change_scores else times


def is_optional(design: Design, time: Time) -> bool:
    """Return whether this column of the form may be left blank, as the baseline of a change-score study may."""
    return DESIGNS[design].has_change_scores and time == "pre"


def givens_of(time: Time) -> list[Given]:
    """Return the ways in which a paper may report this time. A t or p value applies only to a change."""
    return [given for given in GIVEN_LABELS if time == "change" or given not in _TESTS]


def count_given(entry: Entry) -> Given | None:
    """Return how an entry reports its events, or None if it has means."""
    return next((cell.given for arm in entry.arms for cell in arm.cells if cell.given in COUNT_LABELS), None)


def count_given_of(study: Comparison) -> Given | None:
    """Return how a row of the table reports its events, or None if it has none."""
    if not study.has_events:
        return None
    return "risk" if study.treatment.n > 0 and not study.treatment.post.exposure > 0 else "rate"


def convert(entry: Entry) -> Dataset:
    """Return a one-row dataset, with a note for each conversion. Raises `DataError` with every problem."""
    texts = [text for arm in entry.arms for cell in arm.cells for text in cell.values]
    reader = _Reader(entry, numbers.DecimalStyle.of([*texts, entry.icc, *(arm.rho for arm in entry.arms)]))
    if not entry.study:
        reader.fault(
            "missing_name", "name", "The study has no name.", "Type one, such as its first author and year."
        )
    arms = {group: list(reader.arms(group)) for group in groups_of(entry.design)}
    clustering = {
        c: reader.number(getattr(entry, c), columns.describe(c), needed=False) for c in columns.CLUSTERING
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
        record |= _arm_record(entry, group, parts)
        if len(parts) > 1:
            sizes = " + ".join(f"{arm.n:.10g}" for arm in parts if arm.n > 0)
            reader.note(f"{len(parts)} {group} arms{f' (n = {sizes})' * bool(sizes)} were merged into one.")
    record |= {name: numbers.write_unambiguously(value) for name, value in clustering.items()}
    record["crossover"] = "yes" * entry.crossover
    data = Dataset(tables.from_records([record]), notes=tuple(reader.notes), entries=(entry,))
    if faults := [
        fault for fault in check(data).faults if fault.column in (*DETAILS, "same_people", *columns.EXPOSURES)
    ]:
        raise DataError(
            Problem(f.cause, f.remedy, column=columns.describe(f.column or ""), code=f.code) for f in faults
        )
    return data


def _arm_record(entry: Entry, group: Group, parts: list[Arm]) -> dict[str, str]:
    """Merge a group's arms, and return its cells of the table, rounded to hide floating-point noise."""
    arm = conversions.merge_arms(parts)
    values = {f"n_{group}": arm.n, f"n_pre_{group}": arm.n_pre}
    for time, cell in (("pre", arm.pre), ("post", arm.post), ("change", arm.change)):
        values |= {f"mean_{time}_{group}": cell.mean, f"sd_{time}_{group}": cell.sd}
        values |= {f"events_{time}_{group}": cell.events, f"exposure_{time}_{group}": cell.exposure}
    values[f"rho_{group}"] = arm.rho
    values = {name: float(f"{value:.12g}") for name, value in values.items()}
    # A typed mean is not rounded, because a shared control group is recognised by its equal means.
    cells = (cell for typed in _single_arms(entry) if typed.group == group for cell in typed.cells)
    times = (cell.time for cell in cells if "Mean" in FIELDS[cell.given])
    values |= {f"mean_{time}_{group}": getattr(parts[0], time).mean for time in times}
    return {name: numbers.write_unambiguously(value) for name, value in values.items()}


@dataclass
class _Reader:
    """Parses an entry's text into numbers, and collects its problems and notes."""

    entry: Entry
    style: numbers.DecimalStyle
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def fault(self, code: str, place: str, cause: str, remedy: str) -> None:
        """Record a problem with the box that `place` describes."""
        self.problems.append(Problem(cause, remedy, column=place, code=code))

    def note(self, text: str) -> None:
        """Record a note about a conversion."""
        self.notes.append(Note(f"{self.entry.study}: {text}", self.entry.study))

    def arms(self, group: Group) -> Iterator[Arm]:
        """Yield each arm that was typed for a group."""
        typed = [arm for arm in self.entry.arms if arm.group == group]
        if not typed:
            self.fault("missing_value", group, "The design needs this group.", "Type its results.")
        for number, arm in enumerate(typed, 1):
            yield self._arm(arm, f"{group} arm {number}" if len(typed) > 1 else group)

    def _arm(self, arm: TypedArm, place: str) -> Arm:
        """Parse one arm. `place` names it in messages."""
        if count_given(self.entry):
            return self._counts(arm, place)
        n = self.number(arm.n, f"{place}, n", like=f"n_{arm.group}")
        n_pre = self.number(arm.n_pre, f"{place}, n before", like=f"n_pre_{arm.group}", needed=False)
        sizes = Arm(n, n_pre=n_pre)
        cells = {
            cell.time: self._cell(cell, sizes.size(cell.time), f"{place}, {TIME_LABELS[cell.time]}")
            for cell in arm.cells
        }
        rho = self.number(arm.rho, f"{place}, correlation", like="rho", needed=False)
        pre, post, change = (cells.get(time, Cell()) for time in columns.TIMES)
        return Arm(n, pre, post, change, rho, n_pre=n_pre)

    def _counts(self, arm: TypedArm, place: str) -> Arm:
        """Parse an arm of events. Exposures may be left blank, if they are all equal."""
        cells, totals = {}, {}
        for cell in arm.cells:
            where, likes = f"{place}, {TIME_LABELS[cell.time]}", _cell_columns(cell, arm.group)
            events, total = (
                self.number(text, f"{where}, {name}", like=like, needed=name != "Exposure", may_be_one=True)
                for name, text, like in zip(FIELDS[cell.given], cell.values, likes, strict=True)
            )
            if cell.given == "rate":
                cells[cell.time] = Cell(events=events, exposure=total)
                continue
            cells[cell.time], totals[cell.time] = Cell(events=events), total
            if events > total:
                cause = f"There are more events ({events:g}) than people ({total:g})."
                self.fault(
                    "more_events_than_people",
                    where,
                    cause,
                    "Correct them, or type them as events and exposure.",
                )
        pre, post = (cells.get(time, Cell()) for time in ("pre", "post"))
        return Arm(totals.get("post", math.nan), pre, post, n_pre=totals.get("pre", math.nan))

    def number(
        self, text: str, place: str, *, like: str = "", needed: bool = True, may_be_one: bool = False
    ) -> float:
        """Parse a value that must be valid in the column `like`. Otherwise record a problem and return NaN."""
        if percents.has_percent_sign(text.strip()):
            remedy = "If the outcome is measured in %, omit the sign. Type a percent change in the table."
            self.fault(
                "percent_sign",
                place,
                f"{numbers.quote(text)} may be a percent change or a value in %.",
                remedy,
            )
        (reading,) = numbers.read_column([text], self.style, count=like.startswith(("n_", "events_")))
        if not isinstance(reading, float):
            self.fault("not_a_number", place, *numbers.explain(text, reading))
        elif math.isnan(reading):
            if needed:
                self.fault("missing_value", place, "This is missing.", "Type the value.")
        elif (fault := rows.out_of_range(like, reading)) and not (may_be_one and reading == 1):
            self.fault("out_of_range", place, *fault)
        else:
            return reading
        return math.nan

    def _cell(self, cell: TypedCell, n: float, place: str) -> Cell:
        """Parse one group's statistics at one time, and convert them to a mean and an SD."""
        optional = is_optional(self.entry.design, cell.time)
        if cell.given == "p" and (p := cell.values[1].strip()) and math.isnan(numbers.as_decimal(p)):
            remedy = (
                "Type the exact p value, such as 0.013. An SD cannot be worked out from “< 0.05” or “ns”."
            )
            self.fault("inexact_p", f"{place}, p", f"{numbers.quote(p)} is not an exact p.", remedy)
            return Cell()
        values = {}
        for name, text in zip(FIELDS[cell.given], cell.values, strict=True):
            like = "effect_se" if name in ("SD", "SE") else ""
            values[name] = self.number(text, f"{place}, {name}", like=like, needed=not optional)
        if cell.given == "sd":
            return Cell(values["Mean"], values["SD"])
        if any(map(math.isnan, (n, *values.values()))):
            if optional and "Median" in values and any(cell.values) and not all(cell.values):
                self.fault(
                    "missing_value",
                    place,
                    "A median needs its spread to be converted.",
                    "Type all of these, or none.",
                )
            return Cell(values.get("Mean", math.nan))
        if fault := _unconvertible(values, n):
            self.fault("out_of_range", place, *fault)
            return Cell()
        try:
            result, method = self._converted(cell.given, values, n)
        except ValueError as error:
            self.fault(
                "cannot_convert",
                place,
                str(error),
                "Check it against the paper, or ask the authors for the SD.",
            )
            return Cell()
        typed = ", ".join(f"{key.lower() if key.istitle() else key} {x:.10g}" for key, x in values.items())
        became = f"mean {result.mean:.4g} and SD {result.sd:.4g}"
        self.note(f"{place}, reported as {typed}, became {became}, {method}")
        return result

    def _converted(self, given: Given, values: dict[str, float], n: float) -> tuple[Cell, str]:
        """Return the mean and SD that these statistics imply, and the words that describe the method."""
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
        spread = (values.get(name, math.nan) for name in ("Min", "Q1", "Q3", "Max"))
        five = conversions.FiveNumbers(n, values["Median"], *spread)
        method = f"by the estimates of Luo and of {'Shi' if given == 'five' else 'Wan'}."
        if five.skewed():
            method += " The values look skewed, so these estimates are rough."
        return Cell(five.mean(), five.sd()), method


def _unconvertible(values: Mapping[str, float], n: float) -> tuple[str, str] | None:
    """Return the cause and the remedy if these statistics of `n` people cannot give a mean and an SD."""
    order = [name for name in _IN_ORDER if name in values]
    ordered, fewest = [values[name] for name in order], conversions.FEWEST_FOR_MEDIAN
    if len(order) > 1 and (ordered != sorted(ordered) or ordered[0] == ordered[-1]):
        return "These are out of order, or all equal.", f"They should rise: {', '.join(order)}."
    if "Median" in values and n < fewest:
        cause = f"A median of fewer than {fewest} people says too little about their mean and SD."
        return cause, "Ask the authors for the values."
    return None


def up_to_date(data: Dataset, entry: Entry) -> Entry:
    """Return the entry with any later edits in the table, for the boxes that correspond to a cell."""
    edited, record = _edited(data, entry), row_called(data, entry.study)

    def cell(old: TypedCell, group: Group) -> TypedCell:
        """Return the cell with any edited values in place of the old ones."""
        new = [edited.get(column, old.values[at]) for at, column in enumerate(_cell_columns(old, group))]
        return replace(old, values=(*new, *old.values[len(new) :]))

    def arm(old: TypedArm) -> TypedArm:
        """Return the arm with any edits to its sample sizes, correlation and cells applied."""
        n, rho = edited.get(f"n_{old.group}", old.n), edited.get(f"rho_{old.group}", old.rho)
        n_pre = edited.get(f"n_pre_{old.group}", old.n_pre)
        return TypedArm(old.group, n, tuple(cell(each, old.group) for each in old.cells), rho, n_pre)

    arms = tuple(arm(old) if old in _single_arms(entry) else old for old in entry.arms)
    return replace(with_details(entry, record), arms=arms)


def with_details(entry: Entry, record: Mapping[str, str]) -> Entry:
    """Copy a row's name, labels and allocation details into an entry."""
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
    """Return the table's edits that the form has no box for, such as an SD where an SE was typed."""
    shown = set(columns.CLUSTERING)
    for arm in _single_arms(entry):
        shown |= {f"n_{arm.group}", f"n_pre_{arm.group}", f"rho_{arm.group}"}
        shown |= {column for cell in arm.cells for column in _cell_columns(cell, arm.group)}
    return {column: text for column, text in _edited(data, entry).items() if column not in shown}


def corrected(data: Dataset, old: Entry, new: Entry) -> edits.Edited:
    """Replace the cells of a row that differ between two entries. Raises `DataError` for an invalid entry."""
    typed, row = convert(new), tables.names(data.table).index(old.study)
    (before,), (after,) = tables.records(convert(old).table), tables.records(typed.table)
    kept = {c: text for c, text in edits_beyond(data, old).items() if before.get(c, "") == after.get(c, "")}
    # In one style, so that the form's decimal points cannot change how the table's numbers are read.
    joined = tables.join([data.table, typed.table])
    settled = replace(data, table=tables.from_records(tables.records(joined)[:-1], data.table.columns))
    changes = dict.fromkeys(before, "") | after
    edited = edits.edit_with_copies(settled, {(row, c): text for c, text in changes.items() if c not in kept})
    noted = edits.with_notes_from(edited.data, edited.names[row], typed, retyped=bool(kept))
    return replace(edited, data=noted)


def _cell_columns(cell: TypedCell, group: Group) -> list[str]:
    """Return the table's columns that hold a typed cell's first values without conversion."""
    if cell.given == "risk":
        return [f"events_{cell.time}_{group}", f"n_pre_{group}" if cell.time == "pre" else f"n_{group}"]
    parts = {"sd": ("mean", "sd"), "se": ("mean",), "rate": ("events", "exposure")}.get(cell.given, ())
    return [f"{part}_{cell.time}_{group}" for part in parts]


def _single_arms(entry: Entry) -> list[TypedArm]:
    """Return the arms that are not merged with another arm of their group."""
    counts = Counter(arm.group for arm in entry.arms)
    return [arm for arm in entry.arms if counts[arm.group] == 1]


def _edited(data: Dataset, entry: Entry) -> dict[str, str]:
    """Return the table's current text for each number that differs from the entry's."""
    (typed,), now = tables.records(convert(entry).table), row_called(data, entry.study)
    cells = ((column, now.get(column, ""), typed.get(column, "")) for column in NUMERIC)
    return {column: new for column, new, old in cells if repr(numbers.parse(new)) != repr(numbers.parse(old))}


def row_called(data: Dataset, name: str) -> dict[str, str]:
    """Return the cells of the row with this id."""
    return tables.records(data.table)[tables.names(data.table).index(name)]


Kind = Literal["arm", "measure", "follow_up"]
KIND_LABELS: dict[Kind, str] = {"arm": "arm", "measure": "measure", "follow_up": "follow-up"}


@dataclass(frozen=True)
class AdditionalRow:
    """Adds another arm, measure or follow-up (`kind`) to the study that has the row `source`."""

    data: Dataset
    source: Comparison
    kind: Kind

    @cached_property
    def unlabelled(self) -> bool:
        """Whether the source row does not yet name its own arm, measure or follow-up."""
        return not getattr(self.source, self.kind)

    def start(self) -> Entry:
        """Return an entry filled with what the new row shares with the source.

        Another arm shares the control group, another measure the sample sizes, and another follow-up the
        baseline.
        """
        row = self._as_in_the_table()
        if self.kind == "arm":
            row = self._as_typed() or row
            controls = tuple(arm for arm in row.arms if arm.group == "control")
            return replace(row, arm="", arms=controls, clusters_treatment="")
        if self.kind == "measure":
            sizes = tuple(TypedArm(arm.group, arm.n, (), n_pre=arm.n_pre) for arm in row.arms)
            return replace(row, measure="", arms=sizes, icc="")
        # Not the sizes after treatment, since people drop out.
        baselines = (
            TypedArm(arm.group, "", tuple(cell for cell in arm.cells if cell.time == "pre"), n_pre=arm.n_pre)
            for arm in row.arms
        )
        return replace(row, follow_up="", arms=tuple(baselines))

    def added(self, entry: Entry, source_label: str = "") -> edits.Edited:
        """Append the entry, and give `source_label` to the study's unlabelled rows. Raises `DataError`."""
        word, data, name = KIND_LABELS[self.kind], self.data, tables.canonical(self.source.name)
        if not getattr(entry, self.kind).strip() or (self.unlabelled and not source_label.strip()):
            cause = f"Each {word} of a study needs its own label."
            raise DataError.of("missing_label", cause, f"Label both the new {word} and the one in the table.")
        new, records = convert(entry), tables.records(data.table)
        labels: edits.Changes = {
            (row, self.kind): source_label
            for row, record in enumerate(records)
            if self.unlabelled
            and tables.canonical(record.get("study_id", "")) == name
            and numbers.is_missing(record.get(self.kind, ""))
        }
        if self.kind != "measure":
            new = self._with_marks(new)
        labelled = edits.edit(data, labels).data
        require_new(labelled, entry)
        grown = edits.appended(labelled, new).data
        return edits.Edited(grown, dict(enumerate(tables.names(grown.table))))

    def _with_marks(self, added: Dataset) -> Dataset:
        """Copy the source's direction of benefit to the new row, and mark copied SDs that were borrowed."""
        (new,), old = tables.records(added.table), row_called(self.data, self.source.id)
        sds = {c: [numbers.as_decimal(row.get(c, "")) for row in (new, old)] for c in self.source.borrowed}
        copied = [column for column, pair in sds.items() if math.isclose(*pair)]
        if copied and columns.AS_CV in old[columns.BORROWED].split():
            copied.insert(0, columns.AS_CV)
        marks = {(0, "direction"): self.source.direction or "", (0, columns.BORROWED): " ".join(copied)}
        return edits.edit(added, marks).data

    def _as_typed(self) -> Entry | None:
        """Return the source's form entry, if it still matches the table. It has the paper's own statistics."""
        entry = next((entry for entry in self.data.entries if entry.study == self.source.id), None)
        if entry is None or entry.design != self.source.design or edits_beyond(self.data, entry):
            return None
        return up_to_date(self.data, entry)

    def _as_in_the_table(self) -> Entry:
        """Return the source as an entry of means and SDs."""
        design = self.source.design
        entry = Entry("", design, tuple(map(self._arm, groups_of(design))))
        return with_details(entry, row_called(self.data, self.source.id))

    def _arm(self, group: Group) -> TypedArm:
        """Return one of the source's groups as the text of the form's boxes."""
        arm, write = getattr(self.source, group), numbers.write_unambiguously
        given, cells = count_given_of(self.source) or "sd", []
        for time in times_of(self.source.design):
            cell = arm.cell(time)
            total = arm.size(time) if given == "risk" else cell.exposure
            pair = (cell.events, total) if self.source.has_events else (cell.mean, cell.sd)
            cells.append(TypedCell(time, given, tuple(map(write, pair))))
        return TypedArm(group, write(arm.n), tuple(cells), write(arm.rho), write(arm.n_pre))


def require_new(data: Dataset, entry: Entry, but: str | None = None) -> None:
    """Raise `DataError` if a row other than `but` has the entry's name, arm, measure and follow-up."""
    table = tables.join([data.table, convert(entry).table])
    names = map(tables.canonical, tables.typed_names(table))
    *rows, new = zip(names, (place.label for place in tables.row_identities(table)), strict=True)
    if any(row == new and name != but for row, name in zip(rows, tables.names(data.table), strict=True)):
        cause = "The table already has this study, with the same arm, measure and follow-up."
        remedy = "If it is another study, give it another name. Otherwise say which arm, measure or follow-up it is."
        raise DataError.of("duplicate_row", cause, remedy)
