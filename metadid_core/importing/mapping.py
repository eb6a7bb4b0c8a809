"""The mapping: everything that must be said about a sheet to turn it into a table of studies."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError, field_validator, model_validator

from metadid_core.reading import Region
from metadid_core.studies import DESIGN_LABELS, DISPLAYS, DataError, Dataset, Group, Problem, listed, words

Layout = Literal["comparison", "arm", "arm_time", "effect", "person"]
LAYOUTS: Mapping[Layout, str] = {
    "comparison": "A comparison",
    "arm": "An arm",
    "arm_time": "An arm at one time",
    "effect": "A reported effect",
    "person": "A person",
}
GROUPS = {"treatment": "Treated", "control": "Control"}
TIMES = {
    "pre": "Before",
    "post": "After",
    "change": "Change (after − before)",
    "fall": "Fall (before − after)",
    "percent": "Percent change",
    "percent_fall": "Percent fall",
}
#: In any table of values, this meaning leaves the rows out.
LEAVE_OUT = "leave_out"
#: In a table of values, this stands for a meaning that the user has yet to give.
UNKNOWN = "?"
_YES_NO = {"yes": "Yes", "no": "No", "": "Not known"}
#: The roles that are columns of the table of studies, under the same name.
TABLE_LABELS = (
    *("design", "effect_scale", "randomised", "direction", "crossover", "same_people"),
    *("change_unit", "values_confirmed", "sd_borrowed"),
)
_LATER = {"later": "I will correct them in the table"}
_REAL_OR_MISSING = {"missing": "They mean that the value is missing", "real": "They are real values"}
#: Decisions that only some sheets call for, each with its options.
CHOICES: Mapping[str, Mapping[str, str]] = {
    "repeated_rows": {
        "measures": "Different measures of the same people",
        "arms": "Different arms of one trial",
        "studies": "Separate experiments, each with its own control",
        **_LATER,
    },
    "several_controls": {"merge": "Merge them into one control group"},
    "blank_controls": {
        "share": "They share their study's control",
        "uncontrolled": "They have no control",
        **_LATER,
    },
    "decimal_mark": {".": "The decimal mark is a point", ",": "The decimal mark is a comma", **_LATER},
    "percent_changes": {
        "percent": "Percentages of the baseline",
        "outcome": "Points of an outcome that is measured in %",
        "fraction": "Fractions of the baseline (0.15 is 15%)",
        **_LATER,
    },
    "proportions": {"convert": "Proportions of the group (0.25 is one person in four)", **_LATER},
    "words": {"missing": _REAL_OR_MISSING["missing"]},
    "codes": _REAL_OR_MISSING,
    "zeros": _REAL_OR_MISSING,
}
#: How a remedy begins that names a field of the mapping. The dashboard has a control for each of those.
IN_THE_MAPPING = "In the mapping,"


@dataclass(frozen=True)
class Role:
    """What a column can hold.

    A `statistic` is of one group at one time, an `estimate` is of a whole comparison, and a `label` says what a
    row is about. A label with `meanings` takes a table of its values. A change of unit multiplies a number
    by the factor raised to `power`.
    """

    label: str
    kind: Literal["statistic", "estimate", "label"] = "label"
    meanings: Mapping[str, str] = field(default_factory=dict)
    power: int = 0


#: The roles of cells such as "30/31", each with the order of its groups.
BOTH_SIZES = {"n_both": ("treatment", "control"), "n_both_reversed": ("control", "treatment")}
#: The roles that give a group's result, and those that give a whole comparison's.
RESULTS = ("mean", "mean_sd", "mean_se", "median", "quartiles", "events")
EFFECTS = ("effect", "effect_ratio")
#: The roles of a group's denominators. One that names no time serves every time.
TOTALS = ("n", "exposure")
RATIO_SCALES = [scale for scale, display in DISPLAYS.items() if display.log_axis]
ROLES: Mapping[str, Role] = {
    "ignored": Role("Not used"),
    "covariate": Role("Kept, as a covariate"),
    "study": Role("Study name"),
    "group": Role("Group: treated or control", meanings=GROUPS),
    "time": Role("Time: before or after", meanings=TIMES),
    "n": Role("Sample size (n)", "statistic"),
    "mean": Role("Mean", "statistic", power=1),
    "sd": Role("SD", "statistic", power=1),
    "se": Role("Standard error (SE)", "statistic", power=1),
    "events": Role("Number of events", "statistic"),
    "exposure": Role("Exposure, such as person-years", "statistic"),
    "value": Role("A person's value", "statistic", power=1),
    "person": Role("Participant ID"),
    "outcome": Role("Outcome (analysed apart)"),
    "measure": Role("Instrument (pooled)"),
    "arm": Role("Arm name"),
    "cohort": Role("Cohort or site (own control)"),
    "follow_up": Role("Length of follow-up"),
    "unit": Role("Unit of measurement"),
    "include": Role("Which rows to analyse", meanings={"include": "Analyse these rows"}),
    "direction": Role(
        "Which way is better",
        meanings={"higher": "Higher is better", "lower": "Lower is better", "": "Not known"},
    ),
    "randomised": Role("Randomised or not", meanings=_YES_NO),
    "spread_type": Role(
        "Kind of spread (SD, SE, quartiles or range)",
        meanings={"sd": "SD", "se": "Standard error", "variance": "Variance", "margin": "Half of a 95% CI"}
        | {"quartiles": "Median with quartiles", "range": "Median with range"},
    ),
    "level": Role(
        "Level of each row's CI", meanings={"90": "90%", "95": "95%", "99": "99%", "": "Not stated"}
    ),
    "statistic": Role(
        "Which statistic a row holds", meanings={"n": "n", "mean": "Mean", "sd": "SD", "se": "SE"}
    ),
    "value_kind": Role("Final values or changes", meanings={k: v for k, v in TIMES.items() if k != "pre"}),
    "mean_sd": Role("Mean (SD) in one cell", "statistic"),
    "mean_se": Role("Mean (SE) in one cell", "statistic"),
    "non_events": Role("Number without the event", "statistic"),
    "n_both": Role("Treated n/control n in one cell", "statistic"),
    "n_both_reversed": Role("Control n/treated n in one cell", "statistic"),
    "n_total": Role("Both groups' n added together", "estimate"),
    "spread": Role("SD or SE, by row", "statistic", power=1),
    "variance": Role("Variance", "statistic", power=2),
    "margin": Role("Half of a mean's CI", "statistic", power=1),
    "lower": Role("Lower limit of a mean's CI", "statistic", power=1),
    "upper": Role("Upper limit of a mean's CI", "statistic", power=1),
    "interval": Role("Both limits of a mean's CI", "statistic"),
    "t": Role("Paired t of the change", "statistic"),
    "p": Role("Exact p of the change", "statistic"),
    "median": Role("Median", "statistic", power=1),
    "q1": Role("First quartile", "statistic", power=1),
    "q3": Role("Third quartile", "statistic", power=1),
    "quartiles": Role("Both quartiles, or median (Q1 to Q3)", "statistic"),
    "minimum": Role("Minimum", "statistic", power=1),
    "maximum": Role("Maximum", "statistic", power=1),
    "rho": Role("Before-after correlation", "statistic"),
    "clusters": Role("Number of clusters", "statistic"),
    "icc": Role("Intracluster correlation (ICC)", "estimate"),
    "effect": Role("Reported effect", "estimate", power=1),
    "effect_se": Role("SE of the effect", "estimate", power=1),
    "effect_variance": Role("Variance of the effect", "estimate", power=2),
    "effect_lower": Role("Lower limit of the effect's CI", "estimate", power=1),
    "effect_upper": Role("Upper limit of the effect's CI", "estimate", power=1),
    "effect_interval": Role("Both limits of the effect's CI", "estimate"),
    "effect_ratio": Role("Reported ratio", "estimate"),
    "ratio_lower": Role("Lower limit of the ratio's CI", "estimate"),
    "ratio_upper": Role("Upper limit of the ratio's CI", "estimate"),
    "effect_p": Role("Exact p of the effect", "estimate"),
    "trend": Role("Control group's reported change", "estimate", power=1),
    "trend_se": Role("SE of that change", "estimate", power=1),
    "imbalance": Role("Reported difference at baseline", "estimate", power=1),
    "imbalance_se": Role("SE of that difference", "estimate", power=1),
    "effect_scale": Role(
        "Kind of reported effect",
        meanings={
            "absolute": "Mean difference",
            "smd": "Standardised mean difference",
            "relative": "Fraction of baseline (−0.1 is 10% lower)",
            "percent": "Percentage of baseline (−10 is 10% lower)",
            **{scale: DISPLAYS[scale].name.capitalize() for scale in RATIO_SCALES},
            **{f"log_{scale}": f"Log {DISPLAYS[scale].name}" for scale in RATIO_SCALES},
            "ratio": "Ratio of means, to be pooled as a percentage",
            "log_ratio": "Log ratio of means, to be pooled as a percentage",
            "": "No effect is reported",
        },
    ),
    "design": Role("Study design", meanings={**dict(DESIGN_LABELS.items()), "": "As its filled cells allow"}),
    "crossover": Role("Crossover (both periods) or not", meanings=_YES_NO),
    "same_people": Role("Same people before and after", meanings=_YES_NO),
    "percent_sign": Role("Changes in % or not", meanings=_YES_NO),
    "change_unit": Role("Unit of the changes"),
    "values_confirmed": Role("Values confirmed as real"),
    "sd_borrowed": Role("Borrowed SDs"),
}


class _Part(BaseModel, frozen=True, extra="forbid"):
    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class Assignment(_Part, frozen=True):
    """The role of one column, or a constant that stands in for a column that the sheet lacks.

    Attributes
    ----------
    column, role
        The heading, and a key of `ROLES`. A column may have several assignments.
    value
        The constant, where there is no column.
    values
        What each distinct cell means. Without it, the cells are taken as they are.
    group, time, arm, outcome, follow_up
        Whose numbers these are, and of when, where the row does not say. An effect whose time is "fall" is
        control minus treated, and has its sign reversed.
    position
        Which of the numbers in each cell is read, counting from 1, where a cell holds several.
    percent
        Whether the numbers are read as if each had a % sign.
    level
        The level of a confidence interval, in percent.
    time_unit
        What the bare numbers in a column of follow-ups count.
    fill_down
        Whether a blank cell continues the one above, within its study.
    note
        A sentence for the notes of the analysis.
    unconfirmed
        Why this is only a guess. A mapping cannot be used until it is empty.
    """

    column: str | None = None
    role: str
    value: str = ""
    values: dict[str, str] | None = None
    group: Group | None = None
    time: str | None = None
    arm: str = ""
    outcome: str = ""
    follow_up: str = ""
    position: PositiveInt | None = None
    percent: bool = False
    level: Literal[90, 95, 99] = 95
    time_unit: Literal["hours", "days", "weeks", "months", "years"] = "weeks"
    fill_down: bool = False
    note: str = ""
    unconfirmed: str = ""

    @field_validator("role")
    @classmethod
    def _current_role(cls, role: str) -> str:
        """Mappings that were saved before events could be analysed marked their columns as unsupported."""
        return "ignored" if role == "unsupported" else role

    @model_validator(mode="after")
    def _known_words(self) -> Self:
        """Check that the role and time are known, and that a role which needs a column has one."""
        if self.role not in ROLES:
            raise ValueError(f"the role must be one of {', '.join(ROLES)}")
        if self.time not in (None, *TIMES):
            raise ValueError(f"the time must be one of {', '.join(TIMES)}")
        if self.column is None and ROLES[self.role].kind != "label" and self.role not in ("n", "rho", "icc"):
            raise ValueError(f"the role {self.role} needs a column")
        return self


class UnitConversion(_Part, frozen=True):
    """The unit that one outcome's results are brought `to`, and what each other unit is multiplied by.

    Where `to` is empty, each row keeps its own unit.
    """

    to: str = ""
    factors: dict[str, PositiveFloat] = {}


class Correction(_Part, frozen=True):
    """New text for one cell, in the sheet's own units.

    With a `fingerprint` of its row's cells, it follows that row when the file is sorted, and lapses if the row changes.
    """

    row: int
    column: str
    text: str
    fingerprint: str = ""


class ImportMapping(_Part, frozen=True):
    """How one sheet becomes a table of studies. It is saved as JSON, and described in docs/mapping.md.

    Attributes
    ----------
    sheet, encoding, region
        Where the table is in its file. Each is found automatically unless it is given.
    layout
        What one row of the sheet is.
    columns
        The role of each column. A column that is not listed is not used.
    keep, drop
        Filters: by column, the values whose rows are kept, or left out.
    units
        By outcome, the conversion of its units. The key is empty if no column names the outcome.
    choices
        The decisions among `CHOICES` that this sheet calls for. An empty one has yet to be made.
    corrections
        Cells to be read differently from how they were typed.
    """

    version: Literal[1] = 1
    sheet: str | None = None
    encoding: str | None = None
    region: Region = Region()
    layout: Layout = "comparison"
    columns: tuple[Assignment, ...] = ()
    keep: dict[str, tuple[str, ...]] = {}
    drop: dict[str, tuple[str, ...]] = {}
    units: dict[str, UnitConversion] = {}
    choices: dict[str, str] = {}
    corrections: tuple[Correction, ...] = ()

    @model_validator(mode="after")
    def _known_choices(self) -> Self:
        """Check that every choice and its selected option are known."""
        for name, option in self.choices.items():
            if name not in CHOICES:
                raise ValueError(f"a choice must be one of {', '.join(CHOICES)}")
            if option and option not in CHOICES[name]:
                raise ValueError(f"the choice {name} must be one of {', '.join(CHOICES[name])}")
        return self

    def __hash__(self) -> int:
        return hash((self.layout, len(self.columns)))

    @classmethod
    def from_json(cls, content: str | bytes) -> Self:
        """Read a saved mapping. Raises `DataError` if it is not one."""
        text = (
            content if isinstance(content, str) else content.decode(json.detect_encoding(content), "replace")
        )
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}".removeprefix(": ")
            remedy = "Correct it, or start again from the output of `metadid map FILE`."
            raise DataError.of(
                "invalid_mapping", f"This is not a valid import mapping ({fault}).", remedy
            ) from None

    def to_json(self) -> str:
        """The text to save, which holds nothing about any one participant."""
        stated = self.shareable().model_dump_json(
            indent=1, exclude_defaults=True, exclude={"version", "layout"}
        )
        rest = "," + stated[1:] if stated != "{}" else "\n}"
        return f'{{\n "version": {self.version},\n "layout": "{self.layout}"{rest}'

    def having(self, *roles: str) -> list[Assignment]:
        """The assignments of these roles, in the mapping's order."""
        return [assignment for assignment in self.columns if assignment.role in roles]

    @property
    def unconfirmed(self) -> list[str]:
        """Each reason for doubt, once."""
        return list(dict.fromkeys(each.unconfirmed for each in self.columns if each.unconfirmed))

    def confirmed(self, reason: str | None = None) -> Self:
        """With the guesses that have this reason accepted, or else all of them."""
        columns = (e.replace(unconfirmed="") if reason in (None, e.unconfirmed) else e for e in self.columns)
        return self.replace(columns=tuple(columns))

    def shareable(self) -> Self:
        """Without anything that a file of people's own values says about one of them.

        A filter on such a column becomes an unconfirmed assignment, so that it cannot lapse unnoticed.
        """
        if self.layout != "person":
            return self
        about_studies = {each.column for each in self.having("study", "outcome", "measure", "group", "time")}

        def is_personal(column: str | None, cells: Any) -> bool:
            """Return whether a column's values may describe individual participants."""
            plain = all(not cell or words.squash(cell) in words.YES_NO for cell in cells)
            return column not in about_studies and not plain

        again = "Its values were not saved, since they may describe participants. Say again what they mean."
        columns = [
            each.replace(values={}, unconfirmed=again)
            if is_personal(each.column, each.values or ())
            else each
            for each in self.columns
        ]
        filters: dict[str, dict[str, tuple[str, ...]]] = {"keep": {}, "drop": {}}
        for name, kept in filters.items():
            for column, cells in getattr(self, name).items():
                if is_personal(column, cells):
                    columns.append(Assignment(column=column, role="include", values={}, unconfirmed=again))
                else:
                    kept[column] = cells
        for column in dict.fromkeys(correction.column for correction in self.corrections):
            lost = "Your corrections to participants' cells were not saved. Make them again, or in the file."
            columns = [each.replace(unconfirmed=lost) if each.column == column else each for each in columns]
        return self.replace(columns=tuple(columns), corrections=(), **filters)


@dataclass
class ImportResult:
    """The outcome of `apply_mapping`. Each step of the work adds to it.

    Attributes
    ----------
    data
        The table of studies with its notes. It is only a preview while there are `problems`.
    problems
        What the mapping leaves unsettled. Faults in one study's numbers are left to the table's checks.
    origins
        For each row of the table, the sheet's rows that it came from, and what was done to them.
    left_out
        By reason, the sheet's rows that reach no row of the table.
    findings
        For each of `CHOICES` that this sheet calls for, why it does.
    units
        By outcome, the units that its rows give.
    faulty_cells
        By row and column, the cells that must be corrected before they can be converted, with the cause.
    notes, warnings
        Sentences about the whole sheet. The warnings are shown before an import, and become notes too.
    """

    mapping: ImportMapping
    data: Dataset = field(default_factory=Dataset)
    problems: list[Problem] = field(default_factory=list)
    origins: list[tuple[list[int], list[str]]] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=dict)
    findings: dict[str, str] = field(default_factory=dict)
    units: dict[str, list[str]] = field(default_factory=dict)
    faulty_cells: dict[tuple[int, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def choice(self, name: str, finding: str) -> str:
        """The mapping's decision on something that was found. If it has none, that is a problem."""
        option = self.mapping.choices.get(name, "")
        if name not in self.findings and not option:
            options = " or ".join(f'"{option}"' for option in CHOICES[name] if option != "later")
            self.refuse(f"undecided_{name}", finding, f"{IN_THE_MAPPING} set choices.{name} to {options}.")
        self.findings.setdefault(name, finding)
        return option

    def leave_out(self, rows: Iterable[int], reason: str) -> None:
        """Record that these rows were excluded, and why."""
        if rows := list(rows):
            self.left_out.setdefault(reason, []).extend(rows)

    def refuse_cell(self, row: int, column: str, cause: str) -> None:
        """Record a problem with a cell, unless that cell already has one."""
        if (row, column) not in self.faulty_cells:
            self.faulty_cells[row, column] = cause
            remedy = f"{IN_THE_MAPPING} add a correction. Or correct the file."
            self.refuse("faulty_cell", f"Row {row}: {cause}", remedy, column=column)

    def refuse(
        self, code: str, cause: str, remedy: str, study: str | None = None, column: str | None = None
    ) -> None:
        """Add a problem, unless it has been found before."""
        if (problem := Problem(cause, remedy, study, column, code=code)) not in self.problems:
            self.problems.append(problem)

    def exclusions(self) -> list[str]:
        """A sentence for each reason why rows were left out. The rows of people are counted, and not named."""
        sentences = []
        for reason, rows in self.left_out.items():
            count = "1 row of the sheet was" if len(rows) == 1 else f"{len(rows):,} rows of the sheet were"
            which = listed([str(row) for row in sorted(rows)[:12]] + [""] * (len(rows) - 12), most=12)
            named = "" if self.mapping.layout == "person" else f" (row{'s' * (len(rows) > 1)} {which})"
            sentences.append(f"{count} left out{named}: {reason}.")
        return sentences
