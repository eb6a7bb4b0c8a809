"""How wrong an assumption about time trends must be to change the conclusion."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.interpolate import PchipInterpolator

from metadid_core.model import (
    BETA,
    EFFECT,
    GAP,
    TREND,
    AverageStudy,
    Floats,
    average_study,
    baseline_correlation,
    disabled_reason,
    expected_regression,
    extrapolation,
    posterior_predictive,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refits import Progress, Refit, SensitivityResult, Sentences, fitted
from metadid_core.wording import Units, departures, joined

# The shifts tried on each side, as shares of the farthest: close together near none. They do not depend on
# the conclusion, so restating it needs no new fit.
_STEPS = np.sinh(np.linspace(0, 4, 17)[1:]) / np.sinh(4)
# The largest shift, in prior units: the whole baseline on the relative scale, and otherwise four SDs.
REACH = 4
# Uncontrolled studies have lost weight if the largest shifts move the estimate by under this share of the peak.
FADED = 0.5
# The point is interpolated, so a fit may have to go further, by these shares of the way or of the interval's width.
_FURTHER = (0.02, 0.05, 0.1, 0.2)
NO_UNCONTROLLED = (
    "No included study is uncontrolled, so no shift in their time trend can change the conclusion."
)
NO_TREND = (
    "Your assumptions give uncontrolled studies no time trend to shift. On Assumptions, "
    "choose “Shared across designs” for the time trend."
)
UNMEASURED = (
    "No study measures a time trend for the uncontrolled studies to differ from. Under Sweeps, "
    "vary the prior for the time trend instead."
)
ABSORBED = "Uncontrolled studies are allowed their own effect, which absorbs any shift in their time trend."
DOUBTED = "Each value tried is treated as uncertain, so it moves the estimate less than a known one would."
OUTWEIGHED = "With a large shift, the uncontrolled studies contradict the others and get little weight."
RANDOMISED_DECIDE = "The randomised studies are not affected by it."
SHARE_UNITS = Units("relative", precision=0.1)  # which shows a share as a whole percentage


@dataclass(frozen=True, eq=False)
class Tipping(SensitivityResult):
    """The results of refitting over a range of `pp_trend_shift`, which has the pooled effect's sign convention."""

    others: dict[Refit, float]  # the values tried
    setting: ClassVar[str] = "pp_trend_shift"
    topic: ClassVar[str] = "the time trend of uncontrolled studies"
    any_value: ClassVar[str] = "any shift in the time trend of uncontrolled studies"

    @classmethod
    def values_to_try(cls, fit: Fit) -> Floats:
        """The values of the setting at which to refit."""
        # Reported effects can be far larger than the prior unit; the shifts must still be able to cancel them.
        typical = float(np.median(np.abs(fit.model.contrasts.values[:, EFFECT])))
        reach = max(REACH * fit.model.unit, 2 * typical)
        start = getattr(fit.settings, cls.setting)
        return np.setdiff1d([0, *(start + reach * np.concatenate([-_STEPS, _STEPS]))], start)

    @property
    def start(self) -> float:
        """The setting's value in the main analysis."""
        return float(getattr(self.fit.settings, self.setting))

    @property
    def units(self) -> Units:
        """The formatter of the setting's values."""
        return self.claim.units

    @cached_property
    def shifts(self) -> dict[Refit, float]:
        """The shift of each successful refit and of the main analysis, in increasing order."""
        every = {refit: self.others[refit] for refit in fitted(self.others)}
        every[self.main] = self.start
        return dict(sorted(every.items(), key=lambda item: item[1]))

    @cached_property
    def seen(self) -> Floats:
        """The difference between each control group's change and the mean trend of similar studies."""
        model = self.fit.model
        expected = posterior_predictive.mean_values(model, self.fit.medians)[0, :, BETA]
        differences = model.signs * (model.contrasts.values[:, TREND] - expected)
        return np.asarray(differences[extrapolation.control_rows(model)])

    @property
    def refits(self) -> list[Refit]:
        """The successful refits and the main analysis, in order of their shifts."""
        return list(self.shifts)

    @cached_property
    def point(self) -> float | None:
        """The nearest shift, in either direction, at which the conclusion changes, or None if there is none."""
        if len(self.shifts) == 1:
            return None
        margins = [self.claim.margin(refit.effect) for refit in self.shifts if refit.effect]
        roots = PchipInterpolator(list(self.shifts.values()), margins).roots(extrapolate=False).tolist()
        return min(roots, key=lambda root: abs(root - self.start), default=None)

    def first_past(self) -> float | None:
        """Return a shift just past the tipping point, rounded like it, at which a refit confirms the change, if any."""
        if self.point is None:
            return None
        way, width = self.point - self.start, self.units.precision or abs(self.point - self.start)
        for further in _FURTHER:
            shift = self.units.as_printed(self.point + further * np.sign(way) * max(abs(way), width), width)
            shift = float(np.clip(shift, min(self.shifts.values()), max(self.shifts.values())))
            if self._disagrees(Refit.of(self.fit, "", {self.setting: shift})):
                return shift
        return None

    def in_words(self, value: float) -> str:
        """Format a value of the setting, as its slider does."""
        return self.units.shift(value, self.fit.mixed_directions)

    def sentences(self) -> Sentences:
        claim, subject = self.claim, f"The conclusion that {self.claim}"
        failed = [refit.label for refit in self.others if not refit.effect]
        untested = f"No reliable result could be computed at a shift of {joined(failed)}." if failed else ""
        holds = "holds" if claim.holds else "does not hold"
        if len(self.shifts) == 1:
            return f"{subject} {holds}, but no shift can be fitted.", untested
        if self.point is None:
            low, *_, high = map(self.units.number, self.shifts.values())
            answer = f"{subject} {holds} with {self.any_value}, from {low} to {high} {self._suffix}."
            return answer, self._range(), self._why_no_point(), untested
        changes = "would be lost" if claim.holds else "does not hold, but would"
        answer = f"{subject} {changes} if{self._condition(self.point)}."
        return answer, self._approximate(self.point), *self._comparisons(self.point), self._without_any()

    def _without_any(self) -> str:
        """If the main analysis already has a value of the setting, state it and the verdict without it."""
        none = next((refit for refit, value in self.shifts.items() if not value), self.main)
        verdict = f"Without it, the conclusion {none.status(self.claim).lower()}."
        return "" if none is self.main else f"The main analysis assumes {self._assumed()}. {verdict}"

    def _assumed(self) -> str:
        """Describe the setting's value in the main analysis."""
        return f"an extra trend of {self.units.shift(self.start, self.fit.mixed_directions, named=True)}"

    def _at_most(self, point: float) -> str:
        """Return "at most " if the conclusion changes on the way from the main analysis's value to zero."""
        return "at most " * (point * (self.start - point) > 0)

    @property
    def _suffix(self) -> str:
        """The unit that follows a value of the setting."""
        return self.units.suffix

    def _condition(self, point: float) -> str:
        """Return the words after "if" that say what the tipping point assumes."""
        alike = " like them" * bool(self.fit.model.trend.coefficients.keys() - {GAP})
        return (
            ", without treatment, the outcome in uncontrolled studies would have ended "
            f"{self._at_most(point)}{self._difference(point)} than expected from the control groups{alike}"
        )

    def _comparisons(self, point: float) -> Sentences:
        """Return the sentences that help to judge whether the tipping point is plausible."""
        return self._against_controls(point), DOUBTED * (GAP in self.fit.model.coefficients)

    def _why_no_point(self) -> str:
        """Return the reason why no value changes the conclusion, if one is known."""
        why = ABSORBED if self.fit.settings.design_effects else OUTWEIGHED * self._fades()
        return why or DOUBTED * (GAP in self.fit.model.coefficients)

    def _difference(self, value: float) -> str:
        """Format a difference with its direction, such as "0.97 SDs higher"."""
        return self.claim.units.difference(value, self.fit.mixed_directions)

    def _fades(self) -> bool:
        """Return whether the largest shifts move the estimate much less than moderate shifts do."""
        moves = [abs(refit.effect.value - self.claim.own.value) for refit in self.shifts if refit.effect]
        return max(moves[0], moves[-1]) < FADED * max(moves)

    def _approximate(self, point: float) -> str:
        """Say that the point is approximate, if a refit failed between the successful ones on either side."""
        low = max(shift for shift in self.shifts.values() if shift <= point)
        high = min(shift for shift in self.shifts.values() if shift >= point)
        if not any(low < shift < high for shift in self.others.values()):
            return ""
        span = f"shifts of {self.units.number(low)} and {self.units.number(high)}"
        return f"That figure is approximate, because no reliable result could be computed between {span}."

    def _against_controls(self, point: float) -> str:
        """Compare the size of a shift with how far the control groups' changes are from their mean."""
        model, units, seen, size = self.fit.model, self.claim.units, abs(self.seen), abs(point)
        if (studies := len(set(model.grouping.block[extrapolation.control_rows(model)]))) < 2:
            return "Too few studies measure a time trend to say how unusual that would be."
        count, most = int((seen >= size).sum()), float(seen.max())
        which = "control groups" if studies == len(seen) else f"control changes, from {studies:,} studies,"
        largest = f"is {units.size(units.apart_from(most, size, most))}"
        if units.display.log_axis and not self.fit.mixed_directions:
            # A percentage can be compared with the tipping point's only if it goes the same way.
            alike = units.estimated_size(np.copysign(most, point), False, min(most, 10 * abs(most - size)))
            largest = f"is equivalent to ending {alike} {'higher' if point > 0 else 'lower'}"
        lead = "For comparison," if self._at_most(point) else "A difference this large is plausible:"
        lead = f"{lead} {count:,}" if count else "None"
        return (
            f"{lead} of the {len(seen):,} {which} {'differ' if count > 1 else 'differs'} "
            f"from the average time trend by that much or more. The largest difference {largest}."
        )


class TreatedTipping(Tipping):
    """The results of refitting over a range of `treated_trend_shift`."""

    setting, topic = "treated_trend_shift", f"the {departures.TREATED_TREND}"
    any_value = f"any {departures.TREATED_TREND}"

    @cached_property
    def average(self) -> AverageStudy:
        """The mean baseline imbalance and time trend."""
        return average_study(self.fit.model, self.fit.medians)

    def _condition(self, point: float) -> str:
        """Return the clause that states what would have to be true at the tipping point."""
        return (
            ", without treatment, the treated groups in studies that were not randomised would have ended "
            f"{self._at_most(point)}{self._difference(point)} than {departures.predicted_by(self.fit.model)}"
        )

    def _comparisons(self, point: float) -> Sentences:
        """Return the sentences that help a reader judge whether the tipping point is plausible."""
        unseen = "This comparison leaves out regression to the mean, which could still change the conclusion."
        return self._against_controls(point), self._control_trend(), unseen * bool(self.fit.second_result)

    def _control_trend(self) -> str:
        """State the control groups' average change, if any study measures it."""
        change = self._difference(self.average.trend)
        sentence = f"For comparison, the control groups ended {change} than they began, on average."
        return sentence if self.seen.size else ""

    def _why_no_point(self) -> str:
        """Return the reason why no value changes the conclusion, if one is known."""
        return RANDOMISED_DECIDE * any(study.randomised for study in self.fit.model.studies)


class RegressionTipping(TreatedTipping):
    """The results of refitting over the range of `regression_to_mean`, from 0 to 1."""

    setting, topic = "regression_to_mean", departures.REGRESSION
    any_value = f"any {departures.REGRESSION}"
    units, _suffix = SHARE_UNITS, "of the difference between the groups at baseline"

    @classmethod
    def values_to_try(cls, fit: Fit) -> Floats:
        return np.setdiff1d(np.arange(11) / 10, fit.settings.regression_to_mean)

    def in_words(self, value: float) -> str:
        return self.units.exact(value)

    def _condition(self, point: float) -> str:
        return f" {self._at_most(point)}{departures.closing(round(point, 2))}"

    def _assumed(self) -> str:
        return f"{departures.REGRESSION} of {self.in_words(self.start)}"

    def _comparisons(self, point: float) -> Sentences:
        gap, expected = self.average.imbalance, self.in_words(expected_regression(self.fit.model))
        shift = self.fit.settings.treated_trend_shift
        counting = ", counting their extra trend" * bool(shift)
        return (
            f"Groups that are picked for their baseline values would be expected to lose about {expected}."
            * (baseline_correlation(self.fit.model) is not None),
            f"The treated groups began {self._difference(gap)} than the control groups, so at the tipping point "
            f"they would have ended {self._difference(shift - point * gap)} than parallel trends predict{counting}.",
            self._control_trend(),
        )

    def _why_no_point(self) -> str:
        gap = self._difference(self.average.imbalance)
        return f"On average, the treated groups began {gap} than the control groups."


#: The analysis for each setting that can have a tipping point.
TIPPINGS = {kind.setting: kind for kind in (Tipping, TreatedTipping, RegressionTipping)}


def why_no_tipping(fit: Fit, setting: str = Tipping.setting) -> str | None:
    """Check whether this fit can have a tipping point analysis.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    setting : {"pp_trend_shift", "treated_trend_shift", "regression_to_mean"}
        The setting to vary.

    Returns
    -------
    str or None
        The reason why it cannot, or None if it can.
    """
    idle = disabled_reason(setting, fit.model.studies, fit.settings)
    if TIPPINGS[setting] is not Tipping:
        return idle and f"This cannot change the conclusion. {idle}"
    if not fit.design_counts["pp"]:
        return NO_UNCONTROLLED
    if idle:
        return NO_TREND
    uncontrolled = (study for study in fit.model.studies if not study.traits.has_control)
    return UNMEASURED if all(map(fit.model.borrowing.guesses_trend, uncontrolled)) else None


def tipping_settings(fit: Fit) -> list[str]:
    """Return the settings whose tipping points a report gives."""
    found = [setting for setting in TIPPINGS if not why_no_tipping(fit, setting)]
    # If only uncontrolled studies lack randomisation, the two extra trends ask the same question.
    same = all(study.randomised or not study.traits.has_control for study in fit.model.studies)
    return found[:1] if same else found


def tipping_point(fit: Fit, progress: Progress | None = None, *, setting: str = Tipping.setting) -> Tipping:
    """Find how wrong an assumption about time trends must be to change the conclusion.

    Check first that `why_no_tipping(fit, setting)` returns None.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.
    setting : {"pp_trend_shift", "treated_trend_shift", "regression_to_mean"}
        The setting to vary.

    Returns
    -------
    Tipping
        Its `point` is the setting's value at which the conclusion changes, or None. Its `verdict` gives the answer
        in words.
    """
    kind = TIPPINGS[setting]
    values, units = kind.values_to_try(fit).tolist(), kind(fit, {}).units
    refits = Refit.each(fit, ((units.exact(value), {setting: value}) for value in values), progress)
    return kind(fit, dict(zip(refits, values, strict=True)))
