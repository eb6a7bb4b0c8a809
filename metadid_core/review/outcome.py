"""One outcome of a review: its analysis, and the user's answers, scenarios and display choices."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from metadid_core.importing import ImportMapping
from metadid_core.model import (
    ASSUMPTION_CONTROLS,
    Analysis,
    Preset,
    Scenario,
    Settings,
    distributions,
    preset_of,
    scale_conversion,
)
from metadid_core.review import edits
from metadid_core.studies import DISPLAYS, Dataset, DataWarning, Direction, ScaleName, check, tables

Shown = Literal["n", "means", "face_value", "corrected", "weight", "risk"]
Order = Literal["table", "name", "face_value", "corrected", "weight", "column"]
DESIGN = "design"
Question = Literal["scale", "benefit", "randomised", "units"]
Better = Literal["higher", "lower", "neither", "mixed"]


@dataclass(frozen=True)
class AxisRange:
    """The limits of the effect axis, in the displayed units of `scale`. A limit of None is automatic."""

    scale: ScaleName
    low: distributions.Real | None = None
    high: distributions.Real | None = None

    @property
    def positions(self) -> list[float | None]:
        """Where a chart places the two ends. On a log axis, an end that is not positive has NaN."""
        display = DISPLAYS[self.scale]
        ends = (self.low, self.high)
        return [display.inverse(end) if display.log_axis and end is not None else end for end in ends]


@dataclass(frozen=True)
class ForestChoices:
    """The forest plot's columns, order, grouping and axis. A column that the table lacks is ignored."""

    shown: tuple[Shown, ...] = ("n", "face_value", "corrected", "weight", "risk")
    own_columns: tuple[str, ...] = ()
    order: Order = "table"
    order_column: str = ""
    descending: bool = False
    group_by: str | None = DESIGN
    cut: distributions.Real | None = None  # where a column of many numbers is cut in two
    subtotals: bool = True
    axis: AxisRange | None = None
    left_label: str = ""  # blank for the one that follows from the direction of benefit
    right_label: str = ""


@dataclass(frozen=True)
class Imported:
    """One outcome's rows as they were imported. `name` is the sheet's name for it, and `origin` the review's."""

    name: str
    origin: str
    data: Dataset
    left_out: tuple[str, ...] = ()  # for their problems


@dataclass(frozen=True)
class Source:
    """An imported file or pasted table, with a name that is unique in its review. `file` is empty if not kept."""

    name: str
    mapping: ImportMapping
    file: str = ""
    pasted: bool = False
    outcomes: tuple[Imported, ...] = ()


@dataclass(frozen=True)
class SourceRow:
    """Links the row with id `row` to its `position` among the rows that `source` gave to its outcome."""

    row: str
    source: str
    position: int


@dataclass(frozen=True)
class OutcomeAnalysis:
    """One outcome's analysis, with the user's answers, scenarios, dismissed warnings and forest plot options."""

    analysis: Analysis
    scenarios: tuple[Scenario, ...] = ()
    # The effect measure that was chosen for these data. The analysis may be trying another.
    measure: ScaleName | None = None
    # Settings that the user has not yet answered.
    unanswered: tuple[Literal["benefit"], ...] = ()
    stated: tuple[scale_conversion.Stated, ...] = ()  # what was set on other scales; see `conversions`
    dismissed: tuple[str, ...] = ()  # the `key` of each dismissed warning
    reasons: tuple[tuple[str, str], ...] = ()  # rows that were unticked, each with why
    origin: str = ""  # its name when it was imported, which still identifies it after a renaming
    forest: ForestChoices = field(default_factory=ForestChoices)
    source_rows: tuple[SourceRow, ...] = ()  # for each imported row, where it came from

    @classmethod
    def answered(cls, analysis: Analysis, scenarios: tuple[Scenario, ...] = ()) -> Self:
        """Wrap an analysis whose settings need no confirmation, such as an example."""
        return cls(analysis, scenarios, analysis.settings.scale)

    @classmethod
    def from_data(cls, data: Dataset, **settings: Any) -> Self:
        """Start an outcome from new data, with the effect measure and the direction of benefit still to be asked."""
        return cls(Analysis(data).with_settings(**settings), unanswered=("benefit",))

    @property
    def settings(self) -> Settings:
        return self.analysis.settings

    @property
    def questions(self) -> list[Question]:
        """The questions that the user must answer before a result is shown, because a guess could change it."""
        studies = self.analysis.studies
        open_: dict[Question, bool] = {
            "scale": not self.measure,
            "benefit": "benefit" in self.unanswered and not any(study.direction for study in studies),
            "randomised": any(row.randomised is None and row.traits.has_control for row in studies),
            "units": any(each.converted is None for each in self.conversions),
        }
        return [question for question, is_open in open_.items() if is_open]

    @property
    def data_warnings(self) -> list[DataWarning]:
        """The warnings about the data that the user has not dismissed."""
        return [each for each in self.analysis.data_warnings if each.key not in self.dismissed]

    @property
    def measures(self) -> list[ScaleName]:
        """The effect measures to offer: those for the kind of results in the table, and the chosen one."""
        studies = check(self.analysis.data).studies
        kinds = {
            DISPLAYS[row.reported.scale].of_events if row.reported else row.has_events for row in studies
        }
        chosen = self.measure and self.settings.scale
        return [
            name
            for name, display in DISPLAYS.items()
            if not kinds or display.of_events in kinds or name == chosen
        ]

    @property
    def conversions(self) -> list[scale_conversion.Stated]:
        """The values that the user set on another scale and has not changed since."""
        return [
            each for each in scale_conversion.as_stated(self.settings, self.stated) if each in self.stated
        ]

    @property
    def better(self) -> Better | None:
        """The direction of benefit, or None if it is unanswered. The table's column overrides the setting."""
        if ways := self._ways():
            return "mixed" if len(ways) > 1 else ways.pop()
        return None if "benefit" in self.unanswered else self.settings.benefit or "neither"

    def with_better(self, way: str) -> Self:
        """Set the direction of benefit, and update the table's direction column if that is in use."""
        work = self.with_settings(benefit=None if way == "neither" else way)
        if not self._ways():
            return work
        column = dict.fromkeys(check(self.analysis.data).ids, work.settings.benefit or "")
        return work.with_data(edits.with_answers(self.analysis.data, "direction", column))

    def with_settings(self, /, **changes: Any) -> Self:
        """Change settings, and mark the questions about those settings as answered."""
        work = self.with_scale(changes.pop("scale")) if "scale" in changes else self
        unanswered = tuple(name for name in work.unanswered if name not in changes)
        stated = tuple(each for each in work.stated if each.converted or each.setting not in changes)
        analysis = work.analysis.with_settings(**changes)
        return replace(work, analysis=analysis, unanswered=unanswered, stated=stated)

    def with_measure(self, scale: ScaleName) -> Self:
        """Switch to a scale, and record it as the effect measure that the user chose for these data."""
        return replace(self.with_scale(scale), measure=scale)

    def with_scale(self, scale: ScaleName) -> Self:
        """Switch scale and convert the settings that have units. Any that cannot be converted become a question."""
        work = replace(self, measure=self.measure or scale)
        if scale == self.settings.scale:
            return work
        analysis, stated = scale_conversion.on_scale(self.analysis, scale, self.stated)
        return replace(work, analysis=analysis, stated=stated)

    def in_new_unit(self, unit: str) -> Self:
        """Record that the data are now in `unit`. Values that were set in the old unit become a question."""
        if not self.settings.analysis_scale.has_unit:  # a percentage or a number of SDs is still right
            kept = (each for each in self.conversions if not each.has_unit or each.converted is None)
            stated = tuple(replace(each, scale=None) if each.has_unit else each for each in kept)
            return replace(self, stated=stated).with_settings(unit=unit)
        analysis = scale_conversion.without_amounts(self.analysis).with_settings(unit=unit)
        stated = tuple(
            replace(each, scale=None if each.has_unit else each.scale).converted_for(analysis)
            for each in scale_conversion.as_stated(self.settings, self.stated)
        )
        return replace(self, analysis=scale_conversion.with_converted(analysis, stated), stated=stated)

    def without_unconverted(self) -> Self:
        """Discard the values that could not be converted from another scale or unit."""
        return replace(self, stated=tuple(each for each in self.stated if each.converted is not None))

    def with_preset(self, preset: Preset) -> Self:
        """Replace all priors with those of a preset."""
        return replace(self, analysis=self.analysis.with_settings(priors=None).with_preset(preset))

    def with_default_assumptions(self) -> Self:
        """Reset the priors and assumptions, and return to the effect measure that the user chose."""
        home = self.with_scale(self.measure) if self.measure else self
        defaults = home.settings.reset(ASSUMPTION_CONTROLS)
        return replace(home, analysis=Analysis(home.analysis.data, defaults))

    def with_scenario(self, scenario: Scenario) -> Self:
        """Load a scenario's model settings, keeping the current conclusion, wording and engine settings."""
        loaded = self.with_settings(**scenario.settings.of_model())
        return replace(loaded, analysis=loaded.analysis.with_data(loaded.analysis.data))

    def leaving_out(self, names: Iterable[str]) -> Self:
        """Exclude the rows with these ids, as well as those that are already excluded."""
        return self.with_settings(exclude=[*self.settings.exclude, *names])

    def with_reason(self, names: Collection[str], reason: str) -> Self:
        """Record why the rows with these ids are left out. A blank reason removes the record."""
        given = dict(self.reasons) | dict.fromkeys(names, reason.strip())
        return replace(self, reasons=tuple((name, why) for name, why in given.items() if why))

    def with_data(self, data: Dataset, moved: Mapping[str, str] | None = None) -> Self:
        """Replace the dataset.

        If rows were renamed or deleted, `moved` maps old row ids to new ones. Exclusions and their reasons
        are updated to match, here and in the scenarios. A new measure needs its unit to be confirmed again.
        """
        names = {name: name for name in tables.names(self.analysis.data.table)} if moved is None else moved
        old, new = (set(tables.column(each.table, "measure")) for each in (self.analysis.data, data))

        def followed(settings: Settings) -> Settings:
            """Give the excluded rows their new ids, drop those of deleted rows, and ask again about units."""
            if settings.measures_share_unit and new - old - {""}:
                settings = settings.replace(measures_share_unit=False)
            return settings.replace(exclude=[names[name] for name in settings.exclude if name in names])

        analysis = Analysis(data, followed(self.settings)).with_data(data)
        if (preset := preset_of(self.settings.priors)) and analysis.unit != self.analysis.unit:
            analysis = analysis.with_preset(preset)
        scenarios = tuple(Scenario(kept.name, followed(kept.settings)) for kept in self.scenarios)
        reasons = tuple((names[name], why) for name, why in self.reasons if name in names)
        rows = tuple(replace(each, row=names[each.row]) for each in self.source_rows if each.row in names)
        return replace(self, analysis=analysis, scenarios=scenarios, reasons=reasons, source_rows=rows)

    def with_more(self, data: Dataset, leave_out: Collection[str] = ()) -> Self:
        """Append rows, and exclude those whose ids are in `leave_out`. Raises `DataError` past the limit."""
        added = edits.appended(self.analysis.data, data)
        names = added.moved(check(data).ids)
        # A study's first row has another name once it has a second.
        moved = dict(zip(check(self.analysis.data).ids, check(added.data).ids, strict=False))
        return self.with_data(added.data, moved).leaving_out(names[name] for name in leave_out)

    def _ways(self) -> set[Direction]:
        """Return the directions of benefit that the table's rows state."""
        return {study.direction for study in check(self.analysis.data).studies if study.direction}
