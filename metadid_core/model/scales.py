"""The scales on which effects are pooled. Code elsewhere asks a `Scale`, and never compares a scale's name."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from metadid_core.model.arrays import Floats
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.normalisation import (
    Standardiser,
    baseline,
    baseline_cell,
    baseline_loans,
    borrows_baseline,
    could_share_instrument,
    hedges_factor,
)
from metadid_core.studies import (
    DISPLAYS,
    Arm,
    Comparison,
    Display,
    Fix,
    Problem,
    ScaleName,
    Time,
    by_study,
    count_of,
    named_measures,
)

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


HALF_ADDED = (
    "Where nobody or everybody in a group had the event, 0.5 was added to that study's counts for its result at "
    "face value and for ordinary meta-analysis, but not for the pooled model."
)


class Fault(NamedTuple):
    """Why a row, or a whole table, cannot be put on a scale. `mend` is what the user could do to the row."""

    code: str
    study: str | None
    column: str | None
    cause: str
    mend: str = ""


class Scale:
    """What a scale decides. Unless a subclass says otherwise, cell means are used as they are."""

    label: str  # as an option
    phrase: str  # within a sentence, after "use" or "in"
    display: Display
    yardstick = ""  # what an effect is a multiple of, if anything
    divides_by_baseline = False
    standardises = False
    uses_exposure = False  # the scale of rates, whose counts are often overdispersed
    statistics = "means and SDs"  # what a row's cells must give

    @property
    def has_unit(self) -> bool:
        """Whether effects are in the outcome's own unit."""
        return self.display.has_unit

    def cell_estimate(
        self, study: Comparison, arm: Arm, time: Time, design_effect: float
    ) -> tuple[float, float]:
        """The value and standard error of one of the row's cells, before any divisor."""
        cell = arm.cell(time)
        return cell.mean, cell.sd / math.sqrt(arm.size(time) / design_effect)

    def is_informative(self, rows: Sequence[Comparison]) -> bool:
        """Whether these rows, which are one study's at one time, say anything about the effect."""
        return True

    def divisors(self, studies: Sequence[Comparison], settings: "Settings") -> list[float]:
        """What each row's cell estimates are divided by."""
        return [1.0] * len(studies)

    def yardsticks(
        self, studies: Sequence[Comparison], settings: "Settings"
    ) -> list[tuple[Comparison, float]]:
        """The rows that show what an effect of 1 comes to in the outcome's units, each with that amount."""
        return []

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        """The unit u of the default priors, so that a change of units only rescales the answer."""
        return 1.0

    def prior_widths(self, unit: float, match_r: bool) -> tuple[float, float, float, float]:
        """The default widths for the mean effect and trend, their SDs, the mean imbalance and its SD."""
        return 10 * unit, (5 if match_r else 0.5) * unit, 2 * unit, 0.4 * unit

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        """Why this row's cells cannot be put on the scale."""
        yield from ()

    def table_faults(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[Fault]:
        """Why rows cannot be put on the scale, where that depends on the other rows."""
        yield from ()

    def suits(self, studies: Sequence[Comparison], settings: "Settings") -> bool:
        """Whether to suggest this scale for a table that has no faults on it."""
        return True

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        """The sentences in a report's methods on how effects were worked out from the cells."""
        raise NotImplementedError


class Relative(Scale):
    """Differences in means as a fraction of the baseline."""

    label = phrase = "% of baseline"
    display = DISPLAYS["relative"]
    yardstick = "baseline"
    divides_by_baseline = True

    def divisors(self, studies: Sequence[Comparison], settings: "Settings") -> list[float]:
        """Each row's own baseline, or the one that it borrows."""
        lent: dict[str, float] = {}
        for loan in baseline_loans(studies, settings):
            lent |= dict.fromkeys((row.id for row in loan.borrowers), loan.value)
        return [1.0 if study.reported else lent.get(study.id, baseline(study)) for study in studies]

    def yardsticks(
        self, studies: Sequence[Comparison], settings: "Settings"
    ) -> list[tuple[Comparison, float]]:
        """The rows that give a positive baseline, each with that baseline."""
        borrowing = Borrowing(studies, settings)
        rows = (study for study in borrowing.informative or studies if not study.reported)
        # A control mean after treatment counts only where the effect is a percentage of it.
        measured = (row for row in rows if not row.traits.is_post_only or borrowing.of_control_mean(row))
        return [(row, baseline(row)) for row in measured if baseline(row) > 0]

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        return 0.25  # an SD of a quarter of the baseline, which is typical

    def prior_widths(self, unit: float, match_r: bool) -> tuple[float, float, float, float]:
        return 10.0, 5.0 if match_r else 0.25, 0.5, 0.1

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        """Refuse a baseline that is not clearly above zero."""
        if not borrows_baseline(study, settings) and (fault := _baseline_fault(study)):
            yield fault

    def table_faults(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[Fault]:
        """Refuse a change-score row that has no baseline and cannot borrow one."""
        for loan in baseline_loans(studies, settings):
            # A baseline that is refused itself must not cause a second problem in the studies that would borrow it.
            levels = [baseline(row) for row in _with_sound_baseline(loan.lenders)]
            measure = "" if settings.match_r else loan.borrowers[0].measure
            no_loan = _why_no_loan(levels, measure, named=any(study.measure for study in studies))
            for study in loan.borrowers:
                if math.isnan(baseline(study)) and no_loan:
                    cause = f"A percentage needs a baseline. This study gives none, and {no_loan}."
                    mend = f"type its {measure} baseline".replace("  ", " ")
                    yield Fault("no_baseline", study.id, "mean_pre_control", cause, mend)
                elif not levels:
                    cause = "R metadid takes its baseline from controlled before-after studies, and there are none."
                    yield Fault("no_baseline", study.id, "mean_pre_control", cause, "add such a study")

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        designs = [study.traits for study in studies if not study.reported]
        post_only, changes = [d.is_post_only for d in designs], [d.has_change_scores for d in designs]
        mean = "control mean" if all(post_only) else "baseline mean"
        borrowers = by_study(row for row in studies if borrows_baseline(row, settings))
        yield f"Each study's effect was divided by {'a' if borrowers else 'its'} {mean}."
        if borrowers:
            yield (
                f"For {count_of(len(borrowers))} of change scores, that was borrowed: the mean baseline "
                "of the controlled studies that used the same measure and reported one."
            )
        if any(post_only) and not all(post_only):
            yield "Post-only studies have no baseline, so the control mean after treatment was used instead."
        if settings.match_r or all(changes):
            yield "That mean was taken as exact."
        else:
            but = ", except in change-score studies" if any(changes) else ""
            yield f"We allowed for the sampling error of that mean (delta method){but}."


class Absolute(Scale):
    """Differences in means, in the outcome's own unit."""

    label, phrase = "Own units", "own units"
    display = DISPLAYS["absolute"]

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        """The median reported SD, or the typical size of the reported effects if there is none."""
        arms = [arm for study in studies for arm in (study.control, study.treatment)]
        sds = [cell.sd for arm in arms for cell in (arm.pre, arm.post, arm.change) if cell.sd > 0]
        sizes = [abs(r.effect) + r.effect_se for s in studies if (r := s.reported)]
        return float(np.median(sds or sizes or [1.0]))  # counts of events have neither, and are refused

    def suits(self, studies: Sequence[Comparison], settings: "Settings") -> bool:
        """Whether the studies seem to share their unit."""
        if len(named_measures(studies)) > 1 and not settings.measures_share_unit:
            return False
        levels = [baseline(study) for study in _with_sound_baseline(studies)]
        return not levels or could_share_instrument(levels)

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        yield f"Effects are differences in means, in {settings.unit.strip() or 'the units of the outcome'}."


class Standardised(Scale):
    """Differences in means over a pooled SD, with Hedges' small-sample correction."""

    label, phrase = "Standardised", "the standardised scale"
    display = DISPLAYS["smd"]
    yardstick = "SD"
    standardises = True

    def divisors(self, studies: Sequence[Comparison], settings: "Settings") -> list[float]:
        """Each row's standardising SD, divided by Hedges' factor."""
        standardiser = Standardiser(studies, settings)
        return [
            1.0 if s.reported else standardiser.sd(s) / hedges_factor(standardiser.df(s)) for s in studies
        ]

    def yardsticks(
        self, studies: Sequence[Comparison], settings: "Settings"
    ) -> list[tuple[Comparison, float]]:
        """The rows that give cells, each with its standardising SD."""
        standardiser = Standardiser(studies, settings)
        return [(study, standardiser.sd(study)) for study in studies if not study.reported]

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        standardiser = Standardiser(studies, settings)
        after = standardiser.time == "post"
        sd = "SD after treatment" if after else "baseline SD"
        yield f"Effects are standardised by the pooled {sd}, with a small-sample correction (Hedges, 1981)."
        post_only = any(study.traits.is_post_only and not study.reported for study in studies)
        if post_only and not after and not standardiser.converted:
            yield "Post-only studies were standardised by their pooled SD after treatment."


class RatioScale(Scale):
    """Ratios, which are pooled as differences between logarithms. No divisor is needed."""

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        return 1.0 if self.display.of_events else 0.25

    def prior_widths(self, unit: float, match_r: bool) -> tuple[float, float, float, float]:
        return 2.5, 0.25, 1.0, 0.25


class RatioOfMeans(RatioScale):
    """Differences in the logarithms of means."""

    label, phrase = "Ratio of means", "the ratio of means"
    display = DISPLAYS["ratio_of_means"]

    def cell_estimate(
        self, study: Comparison, arm: Arm, time: Time, design_effect: float
    ) -> tuple[float, float]:
        """The log mean, by the delta method. A change score gives the log of the mean after over that before."""
        mean, error = super().cell_estimate(study, arm, time, design_effect)
        if time == "change":
            return math.log1p(mean / arm.pre.mean), error / (arm.pre.mean + mean)
        return math.log(mean), error / mean

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        """Refuse a mean that is not positive, and a change score without its baseline."""
        for group, time in study.traits.cells:
            arm, column = study.group(group), f"mean_{time}_{group}"
            means = {column: arm.cell(time).mean}
            if time == "change":
                means = {f"mean_pre_{group}": arm.pre.mean, column: arm.pre.mean + arm.change.mean}
            column, mean = next((item for item in means.items() if not item[1] > 0), ("", 1.0))
            if math.isnan(mean):
                cause = "A change score gives a ratio only together with its group's mean before treatment."
                yield Fault("no_baseline", study.id, column, cause, "type that mean")
            elif column:
                cause = f"A ratio needs means above zero, but this gives a mean of {mean:g}."
                yield Fault("mean_not_positive", study.id, column, cause, "correct it")

    def suits(self, studies: Sequence[Comparison], settings: "Settings") -> bool:
        """Whether every baseline is clearly above zero."""
        return not any(_baseline_fault(study) for study in studies if study.has_means)

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        yield "Effects are ratios of means, and were pooled on the log scale (Hedges et al., 1999)."
        if any(study.traits.has_change_scores and study.has_means for study in studies):
            yield "A change score was turned into a ratio with its group's baseline mean, which was taken as exact."


class EventScale(RatioScale):
    """Ratios of risks, odds or rates. Unless a subclass says otherwise, each person has at most one event."""

    statistics = "numbers of events"
    distribution = "binomial"
    largest_value = math.inf  # of a cell

    def total(self, arm: Arm, time: Time) -> float:
        """The denominator of a cell's events."""
        return arm.size(time)

    def estimate(self, events: float, total: float) -> tuple[float, float]:
        """A cell's value and its variance in large samples."""
        raise NotImplementedError

    def risk(self, values: Floats) -> Floats:
        """The risk or the rate of cells with these true values."""
        return np.exp(values)

    def log_likelihood(self, values: Floats, events: Floats, totals: Floats) -> Floats:
        """The exact log likelihood of these true cell values, up to a constant."""
        raise NotImplementedError

    def counts(self, study: Comparison) -> list[tuple[float, float]]:
        """The events and the denominator of each cell that the row observes."""
        arms = ((study.group(group), time) for group, time in study.traits.cells)
        return [(arm.cell(time).events, self.total(arm, time)) for arm, time in arms]

    def needs_half(self, study: Comparison) -> bool:
        """Whether the large-sample formulas fail for some cell, because nobody or everybody had the event."""
        return any(events in (0, total) for events, total in self.counts(study))

    def cell_estimate(
        self, study: Comparison, arm: Arm, time: Time, design_effect: float
    ) -> tuple[float, float]:
        """The usual estimate, with 0.5 added if need be. It is shown to readers, and starts the exact calculation."""
        half = 0.5 * self.needs_half(study)
        total = self.total(arm, time) + 2 * half * (self.distribution == "binomial")
        value, variance = self.estimate(arm.cell(time).events + half, total)
        return value, math.sqrt(variance * design_effect)

    def is_informative(self, rows: Sequence[Comparison]) -> bool:
        """Whether anybody had an event."""
        return any(not row.has_events or any(events for events, _ in self.counts(row)) for row in rows)

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        """Refuse a cell without its number of people, or with more events than people."""
        for (group, time), (events, n) in zip(study.traits.cells, self.counts(study), strict=True):
            if math.isnan(n):
                cause = f"The number of people is missing, and {self.phrase} needs it."
                yield Fault("missing_value", study.id, f"n_{time}_{group}", cause, "type it")
            elif events > n:
                cause = f"There are more events ({events:g}) than people ({n:g})."
                yield Fault("too_many_events", study.id, f"events_{time}_{group}", cause, "correct it")

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        yield f"Effects are {self.display.name}s, and were pooled on the log scale."
        if any(study.has_events for study in studies):
            yield (
                f"Counts of events had a {self.distribution} likelihood, which was approximated by expectation "
                "propagation (Minka, 2001), so that counts of zero needed no continuity correction."
            )
        if half_is_added(studies, settings):
            yield HALF_ADDED


class OddsRatio(EventScale):
    """Differences in log odds."""

    label, phrase = "Odds ratio", "the odds ratio"
    display = DISPLAYS["odds_ratio"]

    def estimate(self, events: float, total: float) -> tuple[float, float]:
        return math.log(events / (total - events)), 1 / events + 1 / (total - events)

    def risk(self, values: Floats) -> Floats:
        return expit(values)

    def log_likelihood(self, values: Floats, events: Floats, totals: Floats) -> Floats:
        return totals * log_expit(values) - (totals - events) * values

    def is_informative(self, rows: Sequence[Comparison]) -> bool:
        """Whether anybody had the event, and anybody did not."""
        spared = (not row.has_events or any(events != n for events, n in self.counts(row)) for row in rows)
        return super().is_informative(rows) and any(spared)


class RiskRatio(EventScale):
    """Differences in log risks."""

    label, phrase = "Risk ratio", "the risk ratio"
    display = DISPLAYS["risk_ratio"]
    largest_value = 0.0

    def estimate(self, events: float, total: float) -> tuple[float, float]:
        return math.log(events / total), 1 / events - 1 / total

    def log_likelihood(self, values: Floats, events: Floats, totals: Floats) -> Floats:
        return events * values + (totals - events) * np.log(-np.expm1(values))


class RateRatio(EventScale):
    """Differences in log rates. A person may have any number of events."""

    label, phrase = "Rate ratio", "the rate ratio"
    display = DISPLAYS["rate_ratio"]
    distribution = "Poisson"
    uses_exposure = True

    def total(self, arm: Arm, time: Time) -> float:
        return arm.at_risk(time)

    def estimate(self, events: float, total: float) -> tuple[float, float]:
        return math.log(events / total), 1 / events

    def log_likelihood(self, values: Floats, events: Floats, totals: Floats) -> Floats:
        return events * values - totals * np.exp(values)

    def needs_half(self, study: Comparison) -> bool:
        return any(events == 0 for events, _ in self.counts(study))

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        yield from ()


SCALES: dict[ScaleName, Scale] = {
    "relative": Relative(),
    "absolute": Absolute(),
    "smd": Standardised(),
    "ratio_of_means": RatioOfMeans(),
    "odds_ratio": OddsRatio(),
    "risk_ratio": RiskRatio(),
    "rate_ratio": RateRatio(),
}


def half_is_added(studies: Sequence[Comparison], settings: "Settings") -> bool:
    """Whether some study's result at face value needs 0.5 added to its counts."""
    scale = settings.analysis_scale
    return isinstance(scale, EventScale) and any(row.has_events and scale.needs_half(row) for row in studies)


def scale_problems(studies: Sequence[Comparison], settings: "Settings") -> Iterator[Problem]:
    """Studies that cannot be put on the analysis's scale, with the scales that would do instead."""
    if not (faults := list(_faults(studies, settings))):
        return
    usable = {
        name: scale.phrase
        for name, scale in SCALES.items()
        if not any(_faults(studies, settings.replace(scale=name))) and scale.suits(studies, settings)
    }
    ways = [f"use {phrase}" for phrase in usable.values()]
    fixes = [Fix(f"Use {phrase}", (("scale", name),)) for name, phrase in usable.items()]
    if not any(_faults(studies, settings.replace(match_r=False))):
        ways.insert(0, "stop reproducing R metadid")
        fixes.insert(0, Fix("Stop reproducing R metadid", (("match_r", False),)))
    if 0 < len({fault.study for fault in faults} - {None}) < len(studies):
        ways.append("leave the study out")
    for code, study, column, cause, mend in faults:
        remedy = ", or ".join(filter(None, [mend, *ways])) or "choose a scale that suits the studies"
        yield Problem(
            cause,
            f"{remedy[0].upper()}{remedy[1:]}.",
            study,
            column,
            fixes=tuple(fixes),
            code=code,
        )


def _faults(studies: Sequence[Comparison], settings: "Settings") -> Iterator[Fault]:
    """Yield every reason why a row cannot be put on the analysis's scale."""
    scale = settings.analysis_scale
    unlike = {row.id for row in studies if not row.reported and row.has_events != scale.display.of_events}
    other = f"{(Scale if scale.display.of_events else EventScale).statistics}, but the analysis uses {scale.phrase}."
    mend = f"give the study's {scale.statistics}"
    if len(unlike) == len(studies):
        yield Fault("wrong_kind_of_scale", None, None, f"The studies give {other}")
        return
    for study in studies:
        if study.id in unlike:
            yield Fault("wrong_kind_of_scale", study.id, None, f"This study gives {other}", mend)
        elif study.borrowed and not scale.display.log_axis and _has_group_of_one(study):
            cause = "A group of one can be used only in a ratio of means, with a borrowed coefficient of variation."
            yield Fault("group_of_one", study.id, None, cause)
        elif not study.reported:
            yield from scale.faults(study, settings)
        elif (given := SCALES[study.reported.scale]) is not scale:
            cause = f"The effect is given in {given.phrase}, but the analysis uses {scale.phrase}."
            yield Fault("other_scale", study.id, "effect_scale", cause, mend)
    yield from scale.table_faults(studies, settings)


def _has_group_of_one(study: Comparison) -> bool:
    """Whether some cell of the row has fewer than two people."""
    return any(study.group(group).size(time) < 2 for group, time in study.traits.cells)


def _why_no_loan(levels: Sequence[float], measure: str, named: bool) -> str | None:
    """`named` says whether any row of the table names its measure."""
    which = f" of {measure}" if measure else " without a named measure" * named
    if not levels:
        return f"there is no controlled study{which} to lend one"
    span = f"{min(levels):g} to {max(levels):g}"
    return (
        None
        if could_share_instrument(levels)
        else f"those of the other studies{which} run from {span}, too far apart to lend one"
    )


def _with_sound_baseline(studies: Sequence[Comparison]) -> list[Comparison]:
    """The rows whose baseline is clearly above zero."""
    return [study for study in studies if baseline(study) > 0 and not _baseline_fault(study)]


def _baseline_fault(study: Comparison) -> Fault | None:
    """The fault of a baseline that is not positive or is within two standard errors of zero, or None."""
    group, time = baseline_cell(study)
    arm = getattr(study, group)
    cell = getattr(arm, time)
    if not (cell.mean <= 0 or cell.mean <= 2 * cell.sd / math.sqrt(arm.size(time))):
        return None
    what = "baseline" if time == "pre" else "control mean"
    fault = "is not positive" if cell.mean <= 0 else "is within two standard errors of zero"
    cause = f"The {what} {cell.mean:g} {fault}, so a percentage of it means nothing."
    return Fault("baseline_near_zero", study.id, f"mean_{time}_{group}", cause, "correct it")
