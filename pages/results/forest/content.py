"""The content of the forest plot, line by line, before it is laid out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Literal

import numpy as np

from metadid_core.charts import style
from metadid_core.engines import NEW_STUDY, FitError
from metadid_core.model import HALF_ADDED, Analysis, Estimate, EventScale, half_is_added, regression
from metadid_core.results import Fit, absolute_effects, per_study, risk_of_bias, study_results, subgroups
from metadid_core.results.sensitivity.subsets import columns as sortable_columns
from metadid_core.review import DESIGN, ForestChoices
from metadid_core.studies import TIME_LABELS, Cell, Comparison, DataError, Design, Group, Time, check, columns
from metadid_core.wording import Units, decimals, departures, joined, rounded, uninformative_sentences
from pages.shared.fit_sentences import pooled_meaning

ARMS: tuple[Group, ...] = ("treatment", "control")
REACH = 0.3  # how far face values may stretch the axis, as a share of what most studies need
Kind = Literal["group", "study", "row", "part", "subtotal", "difference", "pooled", "prediction"]
#: The footnote for a subgroup that borrows, by whether it depends wholly on other subgroups. Each starts with its mark.
_BORROWS = {
    False: "† Some studies in this subgroup are corrected with what other studies measured.",
    True: "‡ Some studies in this subgroup are corrected for a bias that only other subgroups measured.",
}
EQUAL = "Counts are events, over exposures that are taken to be equal."
_Sorter = Callable[[Sequence[per_study.StudyResult]], list[list[per_study.StudyResult]]]


@dataclass(frozen=True, eq=False)
class ForestColumn:
    """A text column of the forest plot, with the functions that fill its cells for rows and for totals."""

    title: tuple[str, ...]  # its lines
    of_row: Callable[[per_study.StudyResult], str]
    of_total: Callable[[Sequence[per_study.StudyResult], Estimate], str] = lambda *_: (
        ""
    )  # from its rows and effect
    over: str = ""  # a heading that it shares with its neighbours
    side: Literal["before", "after"] = "before"  # of the plot
    is_text: bool = False  # set to the left, and wrapped


def text_columns(analysis: Analysis, choices: ForestChoices, units: Units) -> Iterator[ForestColumn]:
    """Yield the columns that the user chose, except for the corrected effect and the weight."""
    yield from (_own_column(analysis, name) for name in choices.own_columns)
    places = _places(analysis.studies) if "means" in choices.shown else 0
    scale = analysis.settings.analysis_scale
    for arm in ARMS:
        over = arm.capitalize()
        if "n" in choices.shown and isinstance(scale, EventScale):
            yield from (_events_column(analysis, scale, arm, time) for time in ("pre", "post"))
        elif "n" in choices.shown:
            yield ForestColumn(("n",), partial(_row_size, arm), partial(_total_size, arm), over)
        for time in columns.TIMES if "means" in choices.shown else ():
            title = (f"{TIME_LABELS[time].capitalize()} (SD)",)
            yield ForestColumn(title, partial(_mean_and_sd, arm, time, places), over=over)
    if "face_value" in choices.shown:
        heading = _titled("At face value", units)
        yield ForestColumn(heading, lambda result: estimate_text(result.face_value, units), side="after")


def corrected_column(units: Units, *, of_rows: bool) -> ForestColumn:
    """Return the column of corrected effects. It always has the totals, and has the rows if `of_rows`."""
    return ForestColumn(
        _titled("Model's estimate" if of_rows else "Pooled", units),
        lambda result: estimate_text(result.corrected, units) * of_rows,
        lambda _, effect: estimate_text(effect, units),
        side="after",
    )


WEIGHT = ForestColumn(
    ("Weight",),
    lambda result: _weight_text(result.weight),
    lambda results, _: _weight_text(sum(result.weight for result in results)),
    side="after",
)


def _events_column(analysis: Analysis, scale: EventScale, arm: Group, time: Time) -> ForestColumn:
    """Return the column of one cell's events, each over its number of people or its exposure."""

    def text(results: Sequence[per_study.StudyResult]) -> str:
        """Format the rows' total events over their total sample size or exposure."""
        counts = per_study.count_events([result.study for result in results], arm, time, scale) or ()
        return "/".join(f"{round(count, 2):,.12g}" for count in counts if count >= 0)

    timed = any(row.traits.has_baseline for row in analysis.studies)
    title = TIME_LABELS[time].capitalize() if timed else "Events"
    return ForestColumn((title,), lambda result: text([result]), lambda rows, _: text(rows), arm.capitalize())


def _own_column(analysis: Analysis, name: str) -> ForestColumn:
    """Return the column of designs, or one of the user's. It is blank if the table no longer has it."""
    if name == DESIGN:
        return ForestColumn(("Design",), lambda result: result.study.traits.label, is_text=True)
    checked = check(analysis.data)
    cells = dict(zip(checked.ids, checked.cells[name], strict=True)) if name in checked.extra_columns else {}
    for row in analysis.studies:  # a cell stays as typed, unless it is a number with many digits
        if (short := regression.as_text(value := row.extras.get(name))) != regression.as_level(value):
            cells[row.id] = short
    return ForestColumn((name,), lambda result: cells.get(result.study.id, ""), is_text=True)


def estimate_text(estimate: Estimate, units: Units) -> str:
    """Format an estimate and its interval without per cent signs, which the column's heading has."""
    return units.brief(estimate).replace("%", "")


def row_details(row: Comparison) -> str:
    """Return the arm, measure and follow-up that tell a row from its study's other rows."""
    weeks = "" if row.follow_up is None else f"{regression.as_text(row.follow_up)}\N{NO-BREAK SPACE}wk"
    # An import can leave the study's name in the arm's, or the other way round.
    parts = (part.removeprefix(f"{row.name} ").lstrip("-–:, ") for part in (row.arm, row.measure, weeks))
    return ", ".join(part for part in parts if part and part != row.name and f"({part})" not in row.name)


def _titled(name: str, units: Units) -> tuple[str, str]:
    """Return the two lines of an estimate column's heading: its name and its interval level."""
    return name, f"{'% ' * units.display.is_percent}({units.level_name})"


def _weight_text(weight: float) -> str:
    return f"{rounded(100 * weight, 1)}%"


def _row_size(arm: Group, result: per_study.StudyResult) -> str:
    """Return an arm's sample size as text, or an empty string if the row has no such arm."""
    return _size(getattr(result.study, arm).n) if arm in dict(result.study.traits.cells) else ""


def _total_size(arm: Group, results: Sequence[per_study.StudyResult], _: Estimate) -> str:
    """Return the number of people in one group of a total, or "" if some study gives no size."""
    found = per_study.count_participants([result.study for result in results])
    return _size(found.treated if arm == "treatment" else found.controls) * found.complete


def _size(count: float) -> str:
    """Format a sample size, or return an empty string if it is not positive."""
    return f"{count:,.0f}" if count > 0 else ""


def _mean_and_sd(arm: Group, time: Time, places: int, result: per_study.StudyResult) -> str:
    """Format an arm's observed mean and SD at one time as "mean (SD)", or return "" if unobserved."""
    cell = _observed(result.study).get((arm, time))
    return f"{cell.mean:,.{places}f} ({cell.sd:,.{places}f})".replace("-", "−") if cell else ""


def _observed(row: Comparison) -> dict[tuple[Group, Time], Cell]:
    """Return the mean and SD of each group at each time that a row reports."""
    seen = row.traits.cells if row.has_means else ()
    return {(arm, time): getattr(getattr(row, arm), time) for arm, time in seen}


def _places(rows: Sequence[Comparison]) -> int:
    """Return the decimals for means and SDs: as many as were typed, up to three figures of the smallest SD."""
    given = [cell for row in rows for cell in _observed(row).values()]
    most = decimals(min((cell.sd for cell in given), default=0) / 10)
    values = {value for cell in given for value in (cell.mean, cell.sd)}
    return next((n for n in range(most) if all(round(value, n) == value for value in values)), most)


@dataclass(frozen=True, eq=False)
class Line:
    """One line of the plot. A "row" is a whole study; a "study" is the heading above several rows, each a "part"."""

    kind: Kind
    label: str
    cells: Mapping[ForestColumn, str] = field(default_factory=dict)
    result: per_study.StudyResult | None = None
    estimate: Estimate | None = None  # of a total or the prediction
    design: Design | None = None  # of a group that is one


@dataclass(frozen=True, eq=False)
class Forest:
    """Everything that a forest plot shows: its lines, columns, axis range, legend and footnotes."""

    lines: list[Line]
    columns: list[ForestColumn]
    risks: dict[str, dict[str, risk_of_bias.Risk | None]]  # by the column's name, then the row's id
    units: Units
    domain: tuple[float, float]  # in the axis's units
    pooled: Estimate
    sides: tuple[str, str]  # what each side of zero means
    designs: list[Design]  # for the key, unless the groups name them
    heaviest: float
    notes: list[str]


def forest(fit: Fit, choices: ForestChoices) -> Forest:
    """Build the content of the forest plot from a fit and the user's options."""
    units, results, column = fit.common_units, study_results(fit), subgroups.grouping_column(fit, choices)
    groups = subgroups.subgroup_rows(fit, column, choices.cut) if column else {}
    found, failure = None, []
    if column and choices.subtotals:
        try:
            found = subgroups.subgroup_effects(fit, column, choices.cut)
        except (DataError, FitError):
            failure = [
                f"There are no subtotals, since a model with {column} as a covariate cannot be fitted."
            ]

    if found and found.fit is not fit:  # a subtotal summarises the rows above it, so both come from one model
        within = zip(results, per_study.corrected_effects(found.fit), strict=True)
        results = [replace(result, corrected=effect) for result, effect in within]

    estimates = corrected_column(units, of_rows="corrected" in choices.shown)
    chosen = [each for each in text_columns(fit.analysis, choices, units) if any(map(each.of_row, results))]
    columns = [*chosen, estimates, *[WEIGHT] * ("weight" in choices.shown)]
    writer = _Writer(columns, estimates, units, _sorter(fit, choices))
    lines = [] if groups else list(writer.studies(results))
    for name, places in groups.items():
        lines += writer.group(column or "", name, [results[place] for place in places], found)
    new = fit.estimate(NEW_STUDY)
    size, prediction = subgroups.size_text(fit.model.studies), f"({units.range(new)})".replace("%", "")
    lines.append(writer.total("pooled", f"Pooled effect ({size})", results, fit.estimate()))
    lines.append(Line("prediction", "Prediction for a new study", {estimates: prediction}, estimate=new))
    ids = [study.id for study in fit.model.studies]
    judged = risk_of_bias.domains(fit.analysis) if "risk" in choices.shown else []
    designs = [design for design, count in fit.design_counts.items() if count]
    return Forest(
        lines=lines,
        columns=columns,
        risks={each.name: dict(zip(ids, each.risks, strict=True)) for each in judged if any(each.risks)},
        units=units,
        domain=_domain(fit, choices, lines),
        pooled=fit.estimate(),
        sides=(choices.left_label or default_sides(fit)[0], choices.right_label or default_sides(fit)[1]),
        designs=designs if len(designs) > 1 and column != DESIGN else [],
        heaviest=max(result.weight for result in results),
        notes=[*_notes(fit, found), *failure, *_event_notes(fit, choices)],
    )


def default_sides(fit: Fit) -> tuple[str, str]:
    """Return the default labels for the left and right of no effect."""
    if not fit.benefit:
        return "Lower with treatment", "Higher with treatment"
    good, bad = "Favours treatment", "Favours control"
    return (good, bad) if fit.benefit == "lower" else (bad, good)


@dataclass(frozen=True)
class _Writer:
    """Turns studies and totals into lines with the chosen columns."""

    columns: Sequence[ForestColumn]
    estimates: ForestColumn
    units: Units
    in_order: _Sorter

    def group(
        self,
        column: str,
        name: str,
        results: Sequence[per_study.StudyResult],
        found: subgroups.Subgroups | None,
    ) -> Iterator[Line]:
        """Yield a subgroup's heading, studies, subtotal and difference from the reference."""
        size = subgroups.size_text([result.study for result in results])
        title, design = (name, results[0].study.design) if column == DESIGN else (f"{column}: {name}", None)
        own = next((group for group in found.groups if group.name == name), None) if found else None
        yield Line("group", title if own else f"{title} ({size})", design=design)
        yield from self.studies(results)
        if not (found and own):
            return
        mark = f" {_BORROWS[own.depends_on_others][0]}" if own.borrows else ""
        yield self.total("subtotal", f"Subtotal ({size}){mark}", results, own.effect)
        for difference in found.from_reference:
            if difference.of == name:
                text = estimate_text(difference.effect, self.units)
                yield Line("difference", self.units.contrast_with(difference.against), {self.estimates: text})

    def studies(self, results: Sequence[per_study.StudyResult]) -> Iterator[Line]:
        """Yield the lines of these studies, in the chosen order."""
        for rows in self.in_order(results):
            name = rows[0].study.name
            if len(rows) == 1:
                details = row_details(rows[0].study)
                yield self._row("row", f"{name} · {details}" if details else name, rows[0])
            else:
                yield Line("study", name)
                yield from (self._row("part", row_details(row.study) or name, row) for row in rows)

    def total(
        self, kind: Kind, label: str, results: Sequence[per_study.StudyResult], effect: Estimate
    ) -> Line:
        """Return the line of a subtotal or of the pooled effect."""
        cells = {column: column.of_total(results, effect) for column in self.columns}
        return Line(kind, label, cells, estimate=effect)

    def _row(self, kind: Kind, label: str, result: per_study.StudyResult) -> Line:
        """Return the forest plot's line for one result, with the text of each column."""
        return Line(kind, label, {column: column.of_row(result) for column in self.columns}, result)


def _sorter(fit: Fit, choices: ForestChoices) -> _Sorter:
    """Return a function that groups rows by study and sorts the studies: numbers, then words, then blanks."""
    ids = [study.id for study in fit.model.studies]
    column = sortable_columns(fit).get(choices.order_column) if choices.order == "column" else None
    values = dict(zip(ids, column.cells if column else map(float, range(len(ids))), strict=True))

    def key(rows: Sequence[per_study.StudyResult]) -> float | str | None:
        """Return the value by which a study is sorted under the chosen order."""
        match choices.order:
            case "name":
                return rows[0].study.name
            case "face_value" | "corrected":
                return fmean(getattr(row, choices.order).value for row in rows)
            case "weight":
                return sum(row.weight for row in rows)
        return values[rows[0].study.id]

    def rank(rows: Sequence[per_study.StudyResult]) -> tuple[bool, float, str]:
        """Return a sort key that puts numbers before text and ignores case."""
        value = key(rows)
        return (True, 0, value.casefold()) if isinstance(value, str) else (False, value or 0, "")

    def in_order(results: Sequence[per_study.StudyResult]) -> list[list[per_study.StudyResult]]:
        """Group the results by study and sort the studies, with missing sort values last."""
        studies: dict[str, list[per_study.StudyResult]] = {}
        for result in results:
            studies.setdefault(result.study.name, []).append(result)
        ranked = sorted(studies.values(), key=rank, reverse=choices.descending)
        return sorted(ranked, key=lambda rows: key(rows) is None)

    return in_order


def _domain(fit: Fit, choices: ForestChoices, lines: Sequence[Line]) -> tuple[float, float]:
    """Return the axis's range: the user's, or one that covers every corrected interval and nearby face values."""
    results = [line.result for line in lines if line.result]
    needed = [fit.estimate(NEW_STUDY), *(result.corrected for result in results)]
    ends = [0.0, *(end for estimate in needed for end in (estimate.lower, estimate.upper))]
    # A whole design can lie far off at face value, which is the very thing to show.
    face_values = [result.face_value.value for result in results]
    ends += np.quantile(face_values, [0.1, 0.9], method="nearest").tolist()
    low, high = style.padded(ends, REACH)
    others = [*(result.face_value for result in results), *(line.estimate for line in lines if line.estimate)]
    ends += [x for other in others for x in (other.lower, other.value, other.upper) if low <= x <= high]
    low, high = style.padded((fit.units.display.position(end) for end in ends), 0.04)
    if (axis := choices.axis) and axis.scale == fit.settings.scale:
        start, end = axis.positions
        own = (low if start is None else start, high if end is None else end)
        if (high - low) / 1e6 < own[1] - own[0] < (high - low) * 1e6:
            return own
    return low, high


def _event_notes(fit: Fit, choices: ForestChoices) -> Iterator[str]:
    """Yield the footnotes on counts of events: what they are out of, and how zeros were handled."""
    if counted := [row for row in fit.model.studies if row.has_events]:
        total = absolute_effects.exposure_name(fit.analysis) or "people"
        given = any(row.treatment.at_risk("post") != 1 for row in counted)
        yield from [f"Counts are events/{total}." if given else EQUAL] * ("n" in choices.shown)
        yield from [HALF_ADDED] * half_is_added(counted, fit.settings)
    yield from uninformative_sentences(fit.analysis)


def _notes(fit: Fit, found: subgroups.Subgroups | None) -> Iterator[str]:
    """Yield the footnotes on the model, heterogeneity and subgroups."""
    settings, corrected = fit.settings, departures.corrections(fit.model)
    covariates, unmeasured = (
        list(settings.effect_columns),
        " where unmeasured" * bool(departures.biases(fit.model)),
    )
    model = [
        f"Bayesian random effects{' (Student-t)' * settings.robust_heterogeneity}",
        f"corrected for {joined(corrected)}{unmeasured}" if corrected else "",
        f"adjusted for {joined(covariates, len(covariates))}" if covariates else "",
    ]
    yield f"Model: {', '.join(filter(None, model))}. {pooled_meaning(fit) or ''}".strip()
    after = ", after correction" * bool(corrected)
    yield f"{'Residual heterogeneity' if covariates else 'Heterogeneity'}: {per_study.heterogeneity_text(fit)}{after}."
    if found:
        yield (
            f"Studies are grouped by {found.column}. {found.model_sentence(for_readers=True)} "
            "The model's estimate for each study is pulled towards the average of its subgroup."
        )
        for kind in sorted({group.depends_on_others for group in found.groups if group.borrows}):
            yield _BORROWS[kind]
