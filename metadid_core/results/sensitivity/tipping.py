"""How far the uncontrolled studies' trend must differ from the controlled ones' to change the verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from metadid_core.model.arrays import Floats
from metadid_core.model.contrasts import EFFECT, TREND
from metadid_core.model.extrapolation import control_rows
from metadid_core.model.posterior_predictive import mean_values
from metadid_core.model.random_effects import BETA
from metadid_core.model.regression import GAP
from metadid_core.model.settings import disabled_reason
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refits import (
    Conclusion,
    FitSummary,
    Progress,
    Refit,
    SensitivityResult,
    claim,
    fit_with_changes,
    fitted,
    main_analysis,
    with_progress,
)
from metadid_core.wording import verdicts as words
from metadid_core.wording.verdicts import Sentences

# The shifts tried on each side, as shares of the farthest: close together near none. They do not depend on
# the conclusion, so restating it needs no new fit.
_STEPS = np.sinh(np.linspace(0, 4, 17)[1:]) / np.sinh(4)
# The largest shift, in prior units: the whole baseline on the relative scale, and otherwise four SDs.
REACH = 4
# Uncontrolled studies have lost weight if the largest shifts move the estimate by under this share of the peak.
FADED = 0.5
# The point is interpolated, so a fit may have to go these shares of the way further.
_FURTHER = (0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True, eq=False)
class Tipping(SensitivityResult):
    """The results of refitting over a range of `pp_trend_shift`, which has the pooled effect's sign convention."""

    others: dict[Refit, float]  # the shifts tried

    @cached_property
    def shifts(self) -> dict[Refit, float]:
        """The shift of each successful refit and of the main analysis, in increasing order."""
        every = {refit: self.others[refit] for refit in fitted(self.others)}
        every[main_analysis(self.fit)] = self.fit.settings.pp_trend_shift
        return dict(sorted(every.items(), key=lambda item: item[1]))

    @cached_property
    def seen(self) -> Floats:
        """The difference between each control group's change and the mean trend of similar studies."""
        model = self.fit.model
        departures = model.contrasts.values[:, TREND] - mean_values(model, self.fit.medians)[0, :, BETA]
        return np.asarray((model.signs * departures)[control_rows(model)])

    @property
    def holds(self) -> bool:
        """Whether the conclusion holds in the main analysis."""
        return Conclusion.of(self.fit).holds(self.fit.estimate())

    @cached_property
    def point(self) -> float | None:
        """The nearest shift, in either direction, at which the conclusion changes, or None if there is none."""
        if len(self.shifts) == 1:
            return None
        conclusion, start = Conclusion.of(self.fit), self.fit.settings.pp_trend_shift
        margins = [conclusion.margin(refit.effect) for refit in self.shifts if refit.effect]
        margin = PchipInterpolator(list(self.shifts.values()), margins)
        return min(margin.roots(extrapolate=False).tolist(), key=lambda root: abs(root - start), default=None)

    def first_past(self) -> float | None:
        """Return a round shift just past the tipping point at which a refit confirms the change, if there is one."""
        if self.point is None:
            return None
        conclusion, way = Conclusion.of(self.fit), self.point - self.fit.settings.pp_trend_shift
        for further in _FURTHER:
            shift = self.fit.units.as_printed(self.point + further * way, abs(way))
            found = fit_with_changes(self.fit.analysis, {"pp_trend_shift": shift})
            if isinstance(found, FitSummary) and conclusion.holds(found.effect) != self.holds:
                return shift
        return None

    def sentences(self) -> Sentences:
        claimed, shifts = claim(self.fit), list(self.shifts.values())
        untested = words.untested_shifts([refit.label for refit in self.others if not refit.effect])
        if len(shifts) == 1:
            return words.no_shift_fitted(claimed), untested
        model = self.fit.model
        doubted = words.DOUBTED * (GAP in model.coefficients)
        if self.point is None:
            why = words.ABSORBED if self.fit.settings.design_effects else words.OUTWEIGHED * self._fades()
            return (
                words.no_tipping_point(claimed, shifts),
                claimed.span(self._estimates()),
                why or doubted,
                untested,
            )
        gap = self._gap_around(self.point)
        return (
            words.tipping_point_found(claimed, self.point, bool(model.trend.coefficients.keys() - {GAP})),
            words.approximate_point(claimed, *gap) if gap else "",
            words.compared_with_controls(
                claimed, self.point, self.seen, len(set(model.grouping.block[control_rows(model)]))
            ),
            doubted,
        )

    def _estimates(self) -> list[float]:
        return [refit.effect.value for refit in self.shifts if refit.effect]

    def _fades(self) -> bool:
        """Return whether the largest shifts move the estimate much less than moderate shifts do."""
        moves = np.abs(np.subtract(self._estimates(), self.fit.estimate().value))
        return bool(max(moves[0], moves[-1]) < FADED * moves.max())

    def _gap_around(self, point: float) -> tuple[float, float] | None:
        """Return the successful shifts on either side of the point, if a refit between them failed."""
        low = max(shift for shift in self.shifts.values() if shift <= point)
        high = min(shift for shift in self.shifts.values() if shift >= point)
        return (low, high) if any(low < shift < high for shift in self.others.values()) else None


def why_no_tipping(fit: Fit) -> str | None:
    """Return the reason why this fit has no tipping point analysis, or None if it can have one."""
    if not fit.design_counts["pp"]:
        return words.NO_UNCONTROLLED
    if disabled_reason("pp_trend_shift", fit.model.studies, fit.settings):
        return words.NO_TREND
    if all(
        fit.model.borrowing.guesses_trend(study)
        for study in fit.model.studies
        if not study.traits.has_control
    ):
        return words.UNMEASURED
    return None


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
    refits = {}
    for shift in with_progress((start + reach * np.concatenate([-_STEPS, _STEPS])).tolist(), progress):
        changes = {"pp_trend_shift": shift}
        refits[Refit(fit.units.exact(shift), changes, fit_with_changes(fit.analysis, changes))] = shift
    return Tipping(fit, refits)
