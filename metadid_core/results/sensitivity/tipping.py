"""How far the uncontrolled studies' trend must differ from the controlled ones' to change the verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from metadid_core.model.arrays import Floats
from metadid_core.model.readings import EFFECT, TREND
from metadid_core.model.settings import why_inert
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import Conclusion, claim
from metadid_core.results.sensitivity.refit import Progress, refit, tracked
from metadid_core.results.sensitivity.trials import Finding, Trial, fitted, own_trial, range_sentence
from metadid_core.wording.printing import apart_from, listed

# The shifts tried on each side, as shares of the farthest: close together near none. They do not depend on
# the conclusion, so restating it needs no new fit.
_STEPS = np.sinh(np.linspace(0, 4, 17)[1:]) / np.sinh(4)
# The farthest, in yardsticks: the whole baseline on the relative scale, and otherwise four SDs.
REACH = 4
# Their pull has faded where the farthest shifts move the estimate by under this share of the most that any does.
FADED = 0.5


@dataclass(frozen=True, eq=False)
class Tipping(Finding):
    """Shifts are values of `pp_trend_shift`. Like effects, they are turned where directions are mixed."""

    others: dict[Trial, float]  # the shifts tried

    @cached_property
    def shifts(self) -> dict[Trial, float]:
        """Those that could be fitted, and the fit's own, from the lowest up."""
        every = {trial: self.others[trial] for trial in fitted(self.others)}
        every[own_trial(self.fit)] = self.fit.settings.pp_trend_shift
        return dict(sorted(every.items(), key=lambda item: item[1]))

    @cached_property
    def seen(self) -> Floats:
        """How far each control arm's change lies from the mean trend."""
        model, measured = self.fit.model, self.fit.model.readings.seen[:, TREND]
        means = np.array([self.fit.estimate(name).value for name in model.population.pools])
        departures = model.readings.values[:, TREND] - means[model.population.trend_pool]
        return np.asarray((model.signs * departures)[measured])

    @property
    def holds(self) -> bool:
        return Conclusion.of(self.fit).holds(self.fit.estimate())

    @cached_property
    def point(self) -> float | None:
        """The nearest shift at which the verdict changes. Either way can do it, since a shift also adds doubt."""
        if len(self.shifts) == 1:
            return None
        conclusion, start = Conclusion.of(self.fit), self.fit.settings.pp_trend_shift
        margins = [conclusion.margin(trial.effect) for trial in self.shifts if trial.effect]
        margin = PchipInterpolator(list(self.shifts.values()), margins)
        return min(margin.roots(extrapolate=False).tolist(), key=lambda root: abs(root - start), default=None)

    def sentences(self) -> tuple[str, ...]:
        subject = f"The conclusion that {claim(self.fit)}"
        if len(self.shifts) == 1:
            return (
                f"{subject} {'holds' if self.holds else 'does not hold'}, but no shift can be fitted.",
                self._untested(),
            )
        if self.point is None:
            stays = "holds, and no shift undoes" if self.holds else "does not hold, and no shift rescues"
            low, high = (self.fit.units.number(end(self.shifts.values())) for end in (min, max))
            answer = f"{subject} {stays} it, from {low} to {high} {self.fit.units.name.removeprefix('% ')}."
            return answer, range_sentence(self.fit, self.shifts), self._why_none(), self._untested()
        changes = "would be lost" if self.holds else "does not hold, but would"
        answer = f"{subject} {changes} if {self._drift(self.point)}."
        return answer, self._roughness(self.point), self._against_seen(self.point)

    def _drift(self, shift: float) -> str:
        down, up = ("worse", "better") if self.fit.mixed_directions else ("lower", "higher")
        size = f"{self.fit.units.amount(abs(shift))} {down if shift < 0 else up}"
        return f"the trend in uncontrolled studies were {size} than in controlled ones"

    def _why_none(self) -> str:
        if self.fit.settings.design_effects:
            return "Their design has an offset of its own, which absorbs any shift."
        own = self.fit.estimate().value
        moves = [abs(trial.effect.value - own) for trial in self.shifts if trial.effect]
        if max(moves[0], moves[-1]) < FADED * max(moves):
            return "Shifted far, they disagree so much with the other studies that they lose their pull."
        return ""

    def _untested(self) -> str:
        failed = [trial.label for trial in self.others if not trial.effect]
        return f"The live engine did not converge at a shift of {listed(failed)}." if failed else ""

    def _roughness(self, point: float) -> str:
        """A point among shifts that could not be fitted is known only to lie between the fitted ones."""
        low = max(shift for shift in self.shifts.values() if shift <= point)
        high = min(shift for shift in self.shifts.values() if shift >= point)
        if not any(low < shift < high for shift in self.others.values()):
            return ""
        span = f"{self.fit.units.number(low)} and {self.fit.units.number(high)}"
        return f"That is rough, since the live engine does not converge between shifts of {span}."

    def _against_seen(self, shift: float) -> str:
        departures = np.abs(self.seen)
        if len(departures) < 2:
            return "Too few studies measure a trend to say how unusual that would be."
        count, most = int((departures >= abs(shift)).sum()), float(departures.max())
        farthest = apart_from(most, abs(shift), self.fit.units, most)
        arms = f"{f'{count:,}' if count else 'None'} of the {len(departures):,} control arms"
        strays = "stray" if count > 1 else "strays"
        return f"{arms} {strays} that far from the mean trend, either way; the farthest is {farthest} away."


def why_no_tipping(fit: Fit) -> str | None:
    if not fit.design_counts["pp"]:
        return "No included study is uncontrolled, so no shift in their trend can change the conclusion."
    if why_inert("pp_trend_shift", fit.model.studies, fit.settings):
        return "Your assumptions give uncontrolled studies no trend to shift. Share it across designs first."
    if all(fit.model.borrowing.guesses_trend(study) for study in fit.model.studies if study.design == "pp"):
        return (
            "No study measures a trend for uncontrolled ones to differ from. Sweep the trend's prior instead."
        )
    return None


def tipping_point(fit: Fit, progress: Progress | None = None) -> Tipping:
    """For a fit that `why_no_tipping` passes."""
    start, model = fit.settings.pp_trend_shift, fit.model
    # Reported effects can dwarf the yardstick; the shifts must still be able to cancel them.
    reach = max(REACH * model.unit, 2 * float(np.median(np.abs(model.readings.values[:, EFFECT]))))
    trials = {}
    for shift in tracked((start + reach * np.concatenate([-_STEPS, _STEPS])).tolist(), progress):
        changes = {"pp_trend_shift": shift}
        trials[Trial(fit.units.exact(shift), changes, refit(fit.analysis, changes))] = shift
    return Tipping(fit, trials)
