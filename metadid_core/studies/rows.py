"""Parse and validate one row of the table."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from typing import TypeVar

from metadid_core.studies import columns, events, numbers, percents, tables, words
from metadid_core.studies.columns import BORROWED, CLUSTERING, ESTIMATES, GROUPS, TIMES, describe, required
from metadid_core.studies.dataset import Note
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.numbers import Reading, quote
from metadid_core.studies.problems import Problem, listed
from metadid_core.studies.study import DESIGNS, Arm, Cell, Comparison, Design, Group, ReportedEffect
from metadid_core.studies.tables import RowIdentity

T = TypeVar("T")

NAN, _NOT_GIVEN = math.nan, Cell()
# Squares and products of larger or smaller values leave the range of a float.
LARGEST, SMALLEST = 1e50, 1e-50
_REQUIRED = {design: frozenset(required(design)) for design in DESIGNS}
_DESIGNS = "controlled before-after, change scores, post-only or uncontrolled before-after"
_SCALES = (
    "relative (a fraction of the baseline), absolute (a mean difference), smd (a standardised mean difference), "
    "odds ratio, risk ratio, rate ratio or ratio of means"
)
_UNITS = "percent, fraction or outcome (for the outcome's own units)"
_RESULTS = (
    *columns.ALL_COUNTS,
    *columns.MEASURES,
    *columns.EVENTS,
    *columns.EXPOSURES,
    *columns.CORRELATIONS,
)
_STATISTICS = ("mean", "sd", "events", "exposure")  # in the order of the fields of a Cell
_CELL_COLUMNS = {
    group: [[f"{name}_{time}_{group}" for name in _STATISTICS] for time in TIMES] for group in GROUPS
}
_CLUSTERS = tuple(f"clusters_{group}" for group in GROUPS)
_SD_FOR = {name: "sd" + name[2:] for name in columns.MEASURES if name.startswith("se_")}
_DERIVABLE = _SD_FOR | {f"n_post_{group}": f"n_{group}" for group in GROUPS}
# A few people can miss the baseline and come later. Many more than that suggest a fresh sample.
_MOST_GROWTH = 1.2
_POSITIVE = frozenset(
    {*_SD_FOR, *_SD_FOR.values(), "effect_se", "effect_variance", "trend_se", "imbalance_se"}
).union(columns.EXPOSURES, columns.RATIOS)


@lru_cache(maxsize=256)  # since most rows of a table fill the same columns
def possible_designs(given: frozenset[str]) -> tuple[Design, ...]:
    """Return the designs whose required columns are all in `given`, the most complete design first."""
    given = _with_derivable(_events_as_means(given))
    return tuple(design for design in DESIGNS if _REQUIRED[design] <= given)


def _events_as_means(given: frozenset[str]) -> frozenset[str]:
    """Let each count of events stand for its cell's n, mean and SD, so that one rule finds every row's design."""
    cells = (name.split("_")[1:] for name in given.intersection(columns.EVENTS))
    return given.union(
        *({f"n_{group}", f"mean_{time}_{group}", f"sd_{time}_{group}"} for time, group in cells)
    )


def _with_derivable(given: frozenset[str]) -> frozenset[str]:
    """Add the columns that can be derived from `given`: an SD from its SE, and n from n after treatment."""
    return given | {_DERIVABLE[name] for name in given & _DERIVABLE.keys()}


@lru_cache(maxsize=256)
def inferred_design(given: frozenset[str]) -> Design:
    """Infer a row's design from the names of its filled columns.

    A missing SD or n never causes a control group or baselines to be ignored. The fuller design is returned,
    so that the missing value is reported as a problem.
    """
    given, designs = _events_as_means(given), list(DESIGNS)
    if any(f"mean_{time}_control" in given for time in TIMES):
        designs.remove("pp")
    if all(name in given for name in _REQUIRED["did"] if name.startswith("mean_")):
        designs.remove("rct")
    # If no design is complete, use the nearest, so that its missing cells are reported.
    nearest = min(designs, key=lambda d: len(_REQUIRED[d] - given) - len(_REQUIRED[d] & given))
    return next((design for design in possible_designs(given) if design in designs), nearest)


@dataclass
class RowParser:
    """Parses one row of the table, and collects its problems and notes.

    `text` has every filled cell, and `readings` the parsed numeric ones. Three fields come from the whole
    table: `levels`, the columns suspected of missing-value `codes`, and the number of studies `sharing` this
    row's control group.
    """

    index: int
    place: RowIdentity
    text: Mapping[str, str]
    readings: Mapping[str, Reading]
    levels: percents.OutcomeLevels
    codes: Collection[str] = ()
    sharing: int = 1
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    inferred: bool = False
    from_se: bool = False

    @property
    def id(self) -> str:
        return self.place.id

    def add_problem(self, code: str, column: str | None, cause: str, remedy: str) -> None:
        """Record a problem with one of this row's cells, or with the whole row if `column` is None."""
        self.problems.append(Problem(cause, remedy, self.id, column, self.index, code=code))

    def add_note(self, text: str) -> None:
        """Record a note about how this row was interpreted."""
        self.notes.append(Note(f"{self.id}: {text}", self.id))

    def word(self, column: str, meanings: Mapping[str, T], choices: str) -> T | None:
        """Look up a cell's word in `meanings`. Returns None for a blank, and records a problem if it is unknown."""
        text = self.text.get(column, "")
        if not text or numbers.is_missing(text):
            return None
        if (meaning := meanings.get(words.squash(text))) is None:
            cause = f"{quote(text)} is not one of the choices for this column."
            self.add_problem("unknown_word", column, cause, f"Use {choices}.")
        return meaning

    def study(self, extras: Mapping[str, float | str | None], *, individual: bool) -> Comparison | None:
        """Return the row as a validated comparison, or None after recording the reasons in `problems`."""
        stated = self.word("design", words.DESIGN_WORDS, f"{_DESIGNS}, or leave it blank")
        randomised = self.word("randomised", words.YES_NO, "yes or no")
        crossover = bool(self.word("crossover", words.CROSSOVER_WORDS, "yes or no"))
        direction = self.word("direction", words.DIRECTION_WORDS, "higher or lower, whichever is better")
        unit = self.word("change_unit", percents.UNIT_WORDS, _UNITS)
        if self.word("values_confirmed", words.YES_NO, "yes or no"):
            self.codes = ()
        elif self.codes:
            likely = stated or next(iter(possible_designs(frozenset(self.readings))), None)
            # In the other designs a change serves only for the correlation, and an impossible one is ignored.
            if likely and not DESIGNS[likely].has_change_scores:
                self.codes = set(self.codes).difference(percents.CHANGES)
        values = self._values(_RESULTS)
        given = frozenset(self.readings).union(values).difference(CLUSTERING)
        possible = possible_designs(given)
        values |= self._clustering(values)

        reported = None
        if not given.isdisjoint(columns.EFFECTS) and (stated not in possible if stated else not possible):
            design, reported = stated, self._reported(stated)
            if (
                reported and reported.imbalance_se > 0
            ):  # so even a study of change scores has seen its baseline
                design = "did"
            values = {name: value for name, value in values.items() if name not in columns.EVENTS}
        elif not given.isdisjoint(columns.EVENTS):
            design = self._design_of_events(stated, given, possible)
        else:
            design = stated or self._infer(given)
            if design is not None:
                self._require_cells(design, given, possible)
            for fault in percents.level_faults(self.text) if self.levels.in_percent else ():
                self.add_problem("percent_level", *fault)
            if not self.problems:
                reported = self._relative_changes(design, unit, values)
        follow_up, borrowed = self._follow_up(), self._borrowed(values)
        if crossover and design and not DESIGNS[design].has_control:
            cause = "A crossover trial has a control period, and this row has none."
            remedy = "Type the control period's results, or clear this cell."
            self.add_problem("crossover_without_control", "crossover", cause, remedy)
        of_events = DISPLAYS[reported.scale].of_events if reported else not given.isdisjoint(columns.EVENTS)
        same_people = self._same_people(design, values, of_events=of_events)
        if self.problems or design is None:
            return None
        control, treatment = (self._arm(group, design, values, same_people=same_people) for group in GROUPS)
        return Comparison(
            self.id,
            design,
            control,
            treatment,
            reported,
            randomised=True if crossover and randomised is None else randomised,
            direction=direction,
            individual=individual,
            extras=extras,
            part_of=self.place.part_of,
            arm=self.place.label.arm,
            measure=self.place.label.measure,
            follow_up=follow_up,
            icc=values.get("icc"),
            crossover=crossover,
            same_people=same_people,
            borrowed=borrowed,
        )

    def _design_of_events(
        self, stated: Design | None, given: frozenset[str], possible: Sequence[Design]
    ) -> Design | None:
        """Return the design of a row of events, and record the problems of its counts."""
        if not (design := stated or self._infer(given)):
            return None
        design = "did" if DESIGNS[design].has_change_scores else design
        for fault in events.event_faults(design, self.text, self.readings):
            self.add_problem(*fault)
        if not self.problems:
            self._note_unused_cells(design, given, possible)
            if not given.isdisjoint(columns.EFFECTS):  # which may be an adjusted one that the user prefers
                self.add_note("its reported effect was not used, because it also gives numbers of events.")
        return design

    def _same_people(self, design: Design | None, values: Mapping[str, float], *, of_events: bool) -> bool:
        """Return whether the same people were measured before and after treatment.

        A blank means yes, but is a problem if a group is much larger after treatment than before. Events before
        and after are taken to be independent, as those of different people are, unless a correlation is given.
        """
        stated = self.word("same_people", words.YES_NO, "yes or no")
        if stated is False and any(values.get(name) for name in columns.CORRELATIONS):
            self.add_note("its correlation was not used, since different people were measured at each time.")
        if of_events and design and not DESIGNS[design].is_post_only:
            return stated is not False and not values.keys().isdisjoint(columns.CORRELATIONS)
        if design and DESIGNS[design].has_baseline and numbers.is_missing(self.text.get("same_people", "")):
            for group in GROUPS:
                before, after = _size(values, "pre", group), _size(values, "post", group)
                # A correlation of 0 already says that they were different people.
                uncorrelated = values.get(f"rho_{group}", values.get("rho")) == 0
                if after > _MOST_GROWTH * before and not uncorrelated:
                    cause = (
                        f"The {group} group has {before:g} people before and {after:g} after. "
                        "Were the same people measured at both times?"
                    )
                    remedy = "Type yes, or no if different people were measured each time."
                    self.add_problem("same_people_unclear", "same_people", cause, remedy)
                    break
        return stated is not False

    @property
    def _needs_no_own_sd(self) -> bool:
        """Whether the row counts events or borrows a coefficient of variation, so that a group may have an n of 1."""
        return self._borrows_cv or not self.readings.keys().isdisjoint(columns.EVENTS)

    @property
    def _borrows_cv(self) -> bool:
        """Whether the row's missing SDs were borrowed as a coefficient of variation."""
        return columns.AS_CV in self.text.get(BORROWED, "").split()

    def _borrowed(self, values: Mapping[str, float]) -> tuple[str, ...]:
        """Return the SD columns that the row marks as imputed from other studies, and record a note about them."""
        text = self.text.get(BORROWED, "")
        if numbers.is_missing(text):
            return ()
        named = text.split()
        if not set(named) <= {*columns.SDS, columns.AS_CV}:
            remedy = "List the columns, as in sd_post_control sd_post_treatment, or leave it blank."
            self.add_problem(
                "unknown_borrowed_sd", BORROWED, f"{quote(text)} does not name columns of SDs.", remedy
            )
        borrowed = tuple(name for name in columns.SDS if name in named and name in values)
        if borrowed:
            which = listed([f"{describe(name)} ({values[name]:.4g})" for name in borrowed])
            source = "other studies, as a coefficient of variation" if self._borrows_cv else "similar studies"
            self.add_note(f"its {which} {'were' if borrowed[1:] else 'was'} borrowed from {source}.")
        return borrowed

    def _follow_up(self) -> float | None:
        """Return the follow-up time in weeks, or None if the row gives none."""
        if not self.place.label.follow_up:
            return None
        weeks = tables.weeks(text := self.text["follow_up"])
        remedy = "Type the weeks from baseline, such as 12, or a time with its unit, such as 6 months."
        if weeks is None:
            self.add_problem("not_a_time", "follow_up", f"{quote(text)} is not a length of time.", remedy)
        elif weeks <= 0:
            cause = f"The follow-up time must be more than zero, but it is {quote(text)}."
            self.add_problem("out_of_range", "follow_up", cause, remedy)
        elif fault := out_of_range("follow_up", weeks):
            self.add_problem("out_of_range", "follow_up", *fault)
        return weeks

    def _clustering(self, sizes: Mapping[str, float]) -> dict[str, float]:
        """Return the row's numbers of clusters and its ICC, checked against the sample `sizes`."""
        if self.readings.keys().isdisjoint(CLUSTERING) or not (values := self._values(CLUSTERING)):
            return {}
        for group in GROUPS:
            clusters, n = values.get(f"clusters_{group}", NAN), sizes.get(f"n_{group}", NAN)
            if clusters > 0 and f"n_{group}" not in _with_derivable(frozenset(self.readings)):
                cause = "The number of people is needed to adjust for clusters."
                remedy = "Type it, or clear the number of clusters if the standard error is already adjusted for them."
                self.add_problem("missing_value", f"n_{group}", cause, remedy)
            elif clusters > n:
                cause = f"There are more clusters ({clusters:g}) than people ({n:g})."
                remedy = "Type the number of clusters here, and the number of people under n."
                self.add_problem("too_many_clusters", f"clusters_{group}", cause, remedy)
        if "icc" in values and self.readings.keys().isdisjoint(_CLUSTERS):
            cause = "The intracluster correlation (ICC) cannot be used without the number of clusters."
            remedy = "Type each group's number of clusters, or clear the ICC."
            self.add_problem("icc_without_clusters", "icc", cause, remedy)
        return values

    def _values(self, names: tuple[str, ...]) -> dict[str, float]:
        """Return the valid numbers in these columns, with SDs derived from SEs, and record problems for the rest."""
        values = {}
        for column in filter(self.readings.__contains__, names):
            reading = self.readings[column]
            if not isinstance(reading, float):
                self.add_problem("not_a_number", column, *numbers.explain(self.text[column], reading))
            elif reading == 1 and column in columns.ALL_COUNTS and self._needs_no_own_sd:
                values[column] = reading
            elif fault := out_of_range(column, reading):
                self.add_problem("out_of_range", column, *fault)
            elif column in self.codes:
                cause = numbers.code_message(quote(self.text[column]))
                self.add_problem("missing_value_code", column, cause, numbers.MISSING_CODE_REMEDY)
            else:
                values[column] = reading
        for group in GROUPS:
            if after := values.get(f"n_post_{group}"):
                values.setdefault(f"n_{group}", after)
        for se in values.keys() & _SD_FOR.keys():
            if _SD_FOR[se] not in values and (n := _size(values, *se.split("_")[1:])) > 0:
                values[_SD_FOR[se]] = values[se] * math.sqrt(n)
                self.from_se = True
        return values

    def _relative_changes(
        self, design: Design | None, stated: percents.Unit | None, values: dict[str, float]
    ) -> ReportedEffect | None:
        """Convert percent changes into a reported effect, if the design uses change scores.

        Changes that are not in the outcome's units are removed from `values`.
        """
        if values.keys().isdisjoint(percents.CHANGES):
            return None
        if (unit := stated or percents.change_unit(self.text, values, self.levels)) == "outcome":
            return None
        reported = None
        if not (design and DESIGNS[design].has_change_scores):
            self.add_note("its percent changes were not used, because it also gives the group means.")
        elif unit is None:
            changes = (self.text.get(name, "") for name in percents.CHANGES)
            example = next(filter(percents.has_percent_sign, changes))
            cause = (
                f"A change of {quote(example)} could be a percentage of the baseline, "
                "or points of an outcome that is measured in %."
            )
            remedy = "Say which in a column “Change unit”: percent, fraction (if 0.15 means 15%) or outcome."
            self.add_problem("change_unit_unclear", "change_unit", cause, remedy)
        else:
            sizes = {f"n_{group}": _size(values, "change", group) for group in GROUPS}
            reported = percents.as_reported(values | sizes, unit, self.sharing)
            self.add_note("its changes were read as percentages of the baseline.")
        for name in percents.CHANGES:
            values.pop(name, None)
        return reported

    def _infer(self, given: frozenset[str]) -> Design | None:
        """Infer the design of a row that states none. Returns None if that is impossible."""
        if self.problems and self.problems[0].column == "design":
            return None
        if not given:
            self.add_problem(
                "no_results", None, "This row has no results.", "Type its numbers, or leave the study out."
            )
            return None
        self.inferred = True
        return inferred_design(given)

    def _require_cells(self, design: Design, given: frozenset[str], possible: Sequence[Design]) -> None:
        """Record a problem for each cell that the design lacks, or a note if it leaves given results unused."""
        given = _with_derivable(given)
        if design not in possible:
            label = DESIGNS[design].label.lower()
            other = f", make its design “{DESIGNS[possible[0]].label}”" if possible else ""
            for column in required(design):
                if column not in given:
                    cause = f"This is missing, and the {label} design needs it."
                    self.add_problem(
                        "missing_value", column, cause, f"Type the value{other}, or leave the study out."
                    )
        else:
            self._note_unused_cells(design, given, possible)

    def _note_unused_cells(self, design: Design, given: frozenset[str], possible: Sequence[Design]) -> None:
        """Record a note if the row gives results that its design does not use."""
        label = DESIGNS[design].label.lower()
        if not DESIGNS[design].has_all_cells and DESIGNS[possible[0]].has_all_cells:
            self.add_note(
                f"analysed as {label}, as its design says, although it has results for both groups before and after."
            )
        elif self.inferred and DESIGNS[design].is_post_only:
            needed = required("did") if given.isdisjoint(columns.EVENTS) else columns.required_events("did")
            lacking = ", ".join(describe(name) for name in needed if name not in given)
            if any(name.startswith(("mean_pre", "events_pre")) for name in given):
                self.add_note(
                    f"analysed as {label}, because a controlled before-after study would also need: {lacking}."
                )

    def _reported(self, design: Design | None) -> ReportedEffect | None:
        """Parse a row that gives an effect and its standard error instead of group means."""
        values = self._values(ESTIMATES)
        scale = self.word("effect_scale", words.SCALE_WORDS, _SCALES)
        for fault in percents.effect_faults(self.text, values, scale):
            self.add_problem("percent_effect", *fault)
        for ratio_fault in events.ratio_faults(self.text, values, scale):
            self.add_problem(*ratio_fault)
        if scale and DISPLAYS[scale].is_percent:
            signed = [name for name in values if percents.has_percent_sign(self.text[name])]
            values |= {name: values[name] / 100 for name in signed}
        faulty = {problem.column for problem in self.problems}
        if "effect_variance" in values:
            values.setdefault("effect_se", math.sqrt(values["effect_variance"]))
        needed = "This is missing. It is needed when a study gives only its effect."
        if design is None and "design" not in faulty:
            self.add_problem("missing_value", "design", needed, f"Type {_DESIGNS}.")
        if scale is None and "effect_scale" not in faulty:
            self.add_problem("missing_value", "effect_scale", needed, f"Type {_SCALES}.")
        is_ratio = not self.readings.keys().isdisjoint(columns.RATIOS)
        for column in columns.RATIOS if is_ratio else ("effect", "effect_se"):
            if column not in values and not faulty & {column, "effect_variance"}:
                self.add_problem("missing_value", column, needed, "Type the value, or leave the study out.")
        if is_ratio and not self.problems:
            values |= events.on_log_scale(values)
        self._check_biases(design, values)
        if self.problems or scale is None:
            return None
        further = {name: values[name] for name in (*columns.BIASES, "off_centre") if name in values}
        return ReportedEffect(values["effect"], values["effect_se"], scale, from_arms=False, **further)

    def _check_biases(self, design: Design | None, values: Mapping[str, float]) -> None:
        """Check that a reported trend or imbalance suits the design and has a valid standard error."""
        for name, what in {
            "trend": "the control group's change",
            "imbalance": "the baseline imbalance",
        }.items():
            given = (pair := {name, f"{name}_se"}) & self.readings.keys()
            if given and design and not DESIGNS[design].has_control_change:
                cause = f"The {DESIGNS[design].label.lower()} design does not measure {what}."
                remedy = "Clear it and its SE, or correct the design."
                self.add_problem(f"{name}_not_observed", min(given), cause, remedy)
            elif len(given) == 1:
                cause = f"{what.capitalize()} and its standard error are needed together."
                self.add_problem("missing_value", min(pair - given), cause, "Type both, or clear both.")
            elif name == "trend" and values.get("trend_se", NAN) >= values.get("effect_se", NAN):
                cause = f"The standard error of {what} must be smaller than that of the effect."
                remedy = "Check both SEs, or clear that change and its SE."
                self.add_problem("trend_se_too_large", "trend_se", cause, remedy)

    def _arm(self, group: Group, design: Design, values: Mapping[str, float], *, same_people: bool) -> Arm:
        """Build one group's `Arm` from the row's validated numbers."""
        pre, post, change = (
            _NOT_GIVEN if values.keys().isdisjoint(names) else Cell(*map(values.get, names, repeat(NAN)))
            for names in _CELL_COLUMNS[group]
        )
        n = _size(values, "change" if DESIGNS[design].has_change_scores else "post", group)
        rho = values.get(f"rho_{group}", values.get("rho", NAN)) if same_people else 0.0
        clusters, n_pre = values.get(f"clusters_{group}", NAN), _size(values, "pre", group)
        is_observed = n > 0 or post.events >= 0 or not same_people
        rho, n_pre = rho if is_observed else NAN, NAN if n_pre == n else n_pre
        return Arm(n, pre, post, change, rho, clusters, n_pre)


def _size(values: Mapping[str, float], time: str, group: str) -> float:
    """Return a group's sample size at one time, or its overall n if that is not given.

    A change score needs a measurement after treatment, so its sample size is at most the n after.
    """
    if time == "change":
        return min(values.get(f"n_{group}", NAN), _size(values, "post", group))
    return values.get(f"n_{time}_{group}", values.get(f"n_{group}", NAN))


def out_of_range(column: str, value: float) -> tuple[str, str] | None:
    """Return the cause and the remedy if a value is impossible for its column, and otherwise None."""
    if abs(value) > LARGEST or 0 < abs(value) < SMALLEST:
        return f"{value:g} is too large or too small to calculate with.", "Check it, or use other units."
    if value < 2 and column in columns.ALL_COUNTS:
        return f"{value:g} is too few people for a group.", "Type the number of people analysed."
    if column in columns.EVENTS and (value < 0 or value % 1):
        cause = f"A number of events must be a whole number of at least 0, not {value:g}."
        return (
            cause,
            "Type the count itself. If this is a risk or a rate, multiply it by the people or the exposure.",
        )
    if column in _CLUSTERS and (value < 1 or value % 1):
        remedy = (
            "Type how many clusters the group has, or leave it blank if people were allocated individually."
        )
        return f"The number of clusters must be a whole number of at least 1, not {value:g}.", remedy
    if column == "icc" and not 0 <= value < 1:
        return f"An ICC must be at least 0 and below 1, not {value:g}.", "Correct it, or leave it blank."
    if column in _POSITIVE and value <= 0:
        return f"This must be above zero, not {value:g}.", "Check it against the paper."
    if column in columns.CORRELATIONS and not -1 < value < 1:
        return (
            f"A correlation must be above −1 and below 1, not {value:g}.",
            "Correct it, or leave it blank.",
        )
    return None
