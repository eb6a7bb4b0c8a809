"""Sweeps, which refit the analysis over a range of values of one prior or assumption."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import pandas as pd

from metadid_core.model import disabled_reason, label, parameter_ranges, prior_label
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import with_assumed_correlations
from metadid_core.results.sensitivity.refits import Changes, Progress, Refit, SensitivityResult, Sentences
from metadid_core.wording import HOLDS, Units, apart_from_extra_trend, departures, joined, on_effect_scale

STOPS = 20
SLOPES_DIFFER = "The main analysis gives each slope a prior of its own. The sweep gives them all the same."
RHO_IS_LEARNED = (
    "The main analysis estimates missing correlations from reported ones. "
    "The sweep sets them to each value in turn."
)
DOUBT_RANGE = (
    "At 0, uncontrolled studies have the same average time trend as control groups{}. "
    "At the far right, only the controlled studies count."
)
_PLAIN = Units("absolute")
_ASSUMPTIONS: dict[str, tuple[Sequence[float], tuple[float, ...]]] = {
    "assumed_rho": (parameter_ranges.linear_steps(0, 0.95, 19), ()),
    "pp_trend_discrepancy": (
        [*departures.DOUBTS, 0.05, 0.15, 0.35, 0.7, 1.5, 3, 5, 10, 30],
        (*departures.DOUBTS, 10),
    ),
    "measure_correlation": (parameter_ranges.linear_steps(0, 0.95, 19), ()),
    "assumed_icc": ([*parameter_ranges.linear_steps(0, 0.1, 10), 0.125, 0.15, 0.2, 0.25, 0.3], ()),
}


@dataclass(frozen=True, eq=False)
class SweptSetting:
    """A numeric setting that can be swept, with the change of settings for each value to be tried."""

    label: str
    stops: Mapping[float, Changes]
    current: float | None  # None where the analysis does not use it
    units: Units = _PLAIN
    axis: str = ""  # the unit, where it has one
    note: str = ""  # such as why `current` is None
    ticks: tuple[float, ...] = ()  # for stops that start at zero and then grow by factors

    @property
    def logarithmic(self) -> bool:
        """Whether every value is positive, so that the chart can use a logarithmic axis."""
        return min(self.stops) > 0


@dataclass(frozen=True, eq=False)
class Sweep(SensitivityResult):
    """The results of refitting at each value of one setting."""

    knob: SweptSetting
    tried: dict[Refit, float]

    @cached_property
    def values(self) -> dict[Refit, float]:
        """The setting's value for each refit. At the current value, the main fit replaces the refit."""
        own = self.main.result
        return {replace(t, result=own) if x == self.knob.current else t: x for t, x in self.tried.items()}

    @property
    def refits(self) -> list[Refit]:
        """The refits, in order of the setting's value."""
        return list(self.values)

    def sentences(self) -> Sentences:
        stretches, where = [], ""
        for status, run in groupby(self.refits, key=lambda refit: refit.status(self.claim)):
            first, *rest = (refit.label for refit in run)
            if status == HOLDS:
                stretches.append(f"from {first} to {rest[-1]}" if rest else f"at {first}")
        if stretches and self.disagreeing:
            unit = self.knob.units.suffix if self.knob.axis else ""
            values = f"{joined(stretches, most=len(stretches))} {unit}"
            where = f"The conclusion holds when the setting “{self.knob.label}” is {values.strip()}."
        answer = self._answer("value tried", "values tried")
        return answer, where, self.claim.span(self.estimates), self._unfitted()

    def table(self) -> pd.DataFrame:
        """Return a table with the estimate, interval, heterogeneity and conclusion at each value."""
        return super().table().rename(columns={self.heading: self.knob.label})


def knobs(fit: Fit) -> dict[str, SweptSetting]:
    """Find every setting that can be swept for this fit.

    Parameters
    ----------
    fit : Fit
        The main analysis.

    Returns
    -------
    dict of str to SweptSetting
        The settings by label. Pass one of them to `sweep`.
    """
    priors = (knob for name in fit.model.priors_in_use for knob in _prior_knobs(fit, name))
    return {knob.label: knob for knob in (*priors, *_assumption_knobs(fit))}


def sweep(fit: Fit, knob: SweptSetting, progress: Progress | None = None) -> Sweep:
    """Refit the analysis at each of a range of values of one setting.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    knob : SweptSetting
        One of `knobs(fit)`.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Sweep
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    steps = ((knob.units.exact(value), changes) for value, changes in knob.stops.items())
    return Sweep(fit, knob, dict(zip(Refit.each(fit, steps, progress), knob.stops, strict=True)))


def _prior_knobs(fit: Fit, name: str) -> Iterator[SweptSetting]:
    """Yield a sweepable setting for each number, such as centre and width, of the named prior."""
    parameter, *others = parameter_ranges.parameters_of(fit.model, name)
    prior, chosen = fit.model.priors[parameter], fit.settings.priors.chosen()
    alike = all(fit.model.priors[other] == prior for other in others)
    for dial in parameter_ranges.ranges_of(fit.model, name):
        current, units = getattr(prior, dial.field), fit.units.for_prior(parameter, dial.field)
        values = sorted({*dial.values[:: max(round(len(dial.values) / STOPS), 1)], dial.values[-1], current})
        stops = {x: {"priors": chosen | {name: prior.model_copy(update={dial.field: x})}} for x in values}
        title = f"{prior_label(name)}: prior {dial.label[0].lower()}{dial.label[1:]}"
        axis = units.name if on_effect_scale(parameter) and not units.display.log_axis else ""
        note = dial.note if alike else f"{SLOPES_DIFFER} {dial.note}"
        yield SweptSetting(title, stops, current if alike else None, units, axis, note)


def _assumption_knobs(fit: Fit) -> Iterator[SweptSetting]:
    """Yield the numeric assumptions that can affect this fit, as sweepable settings."""
    for name, (values, ticks) in _ASSUMPTIONS.items():
        # A correlation that the model estimates must become an assumed one before it can be swept.
        assumed = with_assumed_correlations(fit) if name == "assumed_rho" else {}
        if not disabled_reason(name, fit.model.studies, fit.settings.replace(**assumed)):
            current = fit.settings.in_use(name)
            stops = {value: {name: value, **assumed} for value in sorted({*values, current})}
            note = RHO_IS_LEARNED if assumed else ""
            if name == "pp_trend_discrepancy":
                note = DOUBT_RANGE.format(apart_from_extra_trend(fit.model))
            yield SweptSetting(label(name), stops, None if assumed else current, note=note, ticks=ticks)
