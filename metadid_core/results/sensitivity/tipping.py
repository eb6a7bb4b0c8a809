"""How far the uncontrolled studies' trend must differ from the controlled ones' to change the verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from metadid_core.model import (
    BETA,
    EFFECT,
    GAP,
    TREND,
    Floats,
    disabled_reason,
    extrapolation,
    posterior_predictive,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refits import Progress, Refit, SensitivityResult, Sentences, fitted
from metadid_core.wording import joined, ways

# The shifts tried on each side, as shares of the farthest: close together near none. They do not depend on
# the conclusion, so restating it needs no new fit.
_STEPS = np.sinh(np.linspace(0, 4, 17)[1:]) / np.sinh(4)
# The largest shift, in prior units: the whole baseline on the relative scale, and otherwise four SDs.
REACH = 4
# Uncontrolled studies have lost weight if the largest shifts move the estimate by under this share of the peak.
FADED = 0.5
# The point is interpolated, so a fit may have to go these shares of the way further.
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
DOUBTED = "Each value that was tried is only a starting assumption, which the studies' results can move."
OUTWEIGHED = (
    "With a large shift, "
    "the uncontrolled studies disagree so much with the others that they get little weight."
)


@dataclass(frozen=True, eq=False)
class Tipping(SensitivityResult):
    """The results of refitting over a range of `pp_trend_shift`, which has the pooled effect's sign convention."""

    others: dict[Refit, float]  # the shifts tried

    @cached_property
    def shifts(self) -> dict[Refit, float]:
        """The shift of each successful refit and of the main analysis, in increasing order."""
        every = {refit: self.others[refit] for refit in fitted(self.others)}
        every[self.main] = self.fit.settings.pp_trend_shift
        return dict(sorted(every.items(), key=lambda item: item[1]))

    @cached_property
    def seen(self) -> Floats:
        """The difference between each control group's change and the mean trend of similar studies."""
        model = self.fit.model
        departures = (
            model.contrasts.values[:, TREND]
            - posterior_predictive.mean_values(model, self.fit.medians)[0, :, BETA]
        )
        return np.asarray((model.signs * departures)[extrapolation.control_rows(model)])

    @property
    def refits(self) -> list[Refit]:
        """The successful refits and the main analysis, in order of their shifts."""
        return list(self.shifts)

    @cached_property
    def point(self) -> float | None:
        """The nearest shift, in either direction, at which the conclusion changes, or None if there is none."""
        if len(self.shifts) == 1:
            return None
        start = self.fit.settings.pp_trend_shift
        margins = [self.claim.margin(refit.effect) for refit in self.shifts if refit.effect]
        margin = PchipInterpolator(list(self.shifts.values()), margins)
        return min(margin.roots(extrapolate=False).tolist(), key=lambda root: abs(root - start), default=None)

    def first_past(self) -> float | None:
        """Return a round shift just past the tipping point at which a refit confirms the change, if there is one."""
        if self.point is None:
            return None
        way = self.point - self.fit.settings.pp_trend_shift
        for further in _FURTHER:
            shift = self.fit.units.as_printed(self.point + further * way, abs(way))
            if self._disagrees(Refit.of(self.fit, "", {"pp_trend_shift": shift})):
                return shift
        return None

    def sentences(self) -> Sentences:
        claim, model, subject = self.claim, self.fit.model, f"The conclusion that {self.claim}"
        failed = [refit.label for refit in self.others if not refit.effect]
        untested = f"No reliable result could be computed at a shift of {joined(failed)}." if failed else ""
        holds, doubted = "holds" if claim.holds else "does not hold", DOUBTED * (GAP in model.coefficients)
        if len(self.shifts) == 1:
            return f"{subject} {holds}, but no shift can be fitted.", untested
        if self.point is None:
            low, *_, high = map(claim.units.number, self.shifts.values())
            span = f"from {low} to {high} {claim.units.suffix}"
            answer = f"{subject} {holds} with any shift in the time trend of uncontrolled studies, {span}."
            why = ABSORBED if self.fit.settings.design_effects else OUTWEIGHED * self._fades()
            return answer, self._range(), why or doubted, untested
        changes = "would be lost" if claim.holds else "does not hold, but would"
        size, way = claim.units.number(abs(self.point)), ways(claim.mixed_directions)[self.point >= 0]
        alike = " like them" * bool(model.trend.coefficients.keys() - {GAP})
        answer = (
            f"{subject} {changes} if, without treatment, people in uncontrolled studies would have ended "
            f"{claim.units.size(size)} {way} than expected from the control groups{alike}."
        )
        return answer, self._approximate(self.point), self._against_controls(abs(self.point)), doubted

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
        span = f"shifts of {self.claim.units.number(low)} and {self.claim.units.number(high)}"
        return f"That figure is approximate, because no reliable result could be computed between {span}."

    def _against_controls(self, size: float) -> str:
        """Compare the size of a shift with how far the control groups' changes are from their mean."""
        model, units, seen = self.fit.model, self.claim.units, abs(self.seen)
        if (studies := len(set(model.grouping.block[extrapolation.control_rows(model)]))) < 2:
            return "Too few studies measure a time trend to say how unusual that would be."
        count, most = int((seen >= size).sum()), float(seen.max())
        which = "control groups" if studies == len(seen) else f"control changes, from {studies:,} studies,"
        lead = f"A difference this large is plausible: {count:,}" if count else "None"
        return (
            f"{lead} of the {len(seen):,} {which} {'differ' if count > 1 else 'differs'} "
            "from the average time trend by that much or more. "
            f"The largest difference is {units.size(units.apart_from(most, size, most))}."
        )


def why_no_tipping(fit: Fit) -> str | None:
    """Check whether this fit can have a tipping point analysis.

    Parameters
    ----------
    fit : Fit
        The main analysis.

    Returns
    -------
    str or None
        The reason why it cannot, or None if it can.
    """
    if not fit.design_counts["pp"]:
        return NO_UNCONTROLLED
    if disabled_reason("pp_trend_shift", fit.model.studies, fit.settings):
        return NO_TREND
    uncontrolled = (study for study in fit.model.studies if not study.traits.has_control)
    return UNMEASURED if all(map(fit.model.borrowing.guesses_trend, uncontrolled)) else None


def tipping_point(fit: Fit, progress: Progress | None = None) -> Tipping:
    """Find how different the time trend of uncontrolled studies must be to change the conclusion.

    Check first that `why_no_tipping(fit)` returns None.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Tipping
        Its `point` is the shift, or None, and its `verdict` gives the answer in words.
    """
    start, model = fit.settings.pp_trend_shift, fit.model
    # Reported effects can be far larger than the prior unit; the shifts must still be able to cancel them.
    reach = max(REACH * model.unit, 2 * float(np.median(np.abs(model.contrasts.values[:, EFFECT]))))
    shifts = (start + reach * np.concatenate([-_STEPS, _STEPS])).tolist()
    refits = Refit.each(fit, ((fit.units.exact(x), {"pp_trend_shift": x}) for x in shifts), progress)
    return Tipping(fit, dict(zip(refits, shifts, strict=True)))
