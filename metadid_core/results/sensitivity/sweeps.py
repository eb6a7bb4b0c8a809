"""Sweeps, which refit the analysis over a range of values of one prior or assumption."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from metadid_core.model.parameter_ranges import linear_steps, parameter_ranges, parameters_of
from metadid_core.model.priors import prior_label
from metadid_core.model.settings import disabled_reason, label
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import with_assumed_correlations
from metadid_core.results.sensitivity.refits import (
    Changes,
    Conclusion,
    Progress,
    Refit,
    SensitivityResult,
    fit_with_changes,
    main_analysis,
    refit_table,
    tally,
    with_progress,
)
from metadid_core.wording import verdicts
from metadid_core.wording.departures import DOUBTS
from metadid_core.wording.units import Units, on_effect_scale

STOPS = 20
_PLAIN = Units("absolute")
_ASSUMPTIONS: dict[str, tuple[Sequence[float], tuple[float, ...]]] = {
    "pp_trend_discrepancy": ([*DOUBTS, 0.05, 0.15, 0.35, 0.7, 1.5, 3, 5, 10, 30], (*DOUBTS, 10)),
    "measure_correlation": (linear_steps(0, 0.95, 19), ()),
    "assumed_icc": ([*linear_steps(0, 0.1, 10), 0.125, 0.15, 0.2, 0.25, 0.3], ()),
}


@dataclass(frozen=True, eq=False)
class SweptSetting:
    """A numeric setting that can be swept, with the change of settings for each value to be tried."""

    label: str
    stops: dict[float, Changes]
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
        own = main_analysis(self.fit).result
        return {replace(t, result=own) if x == self.knob.current else t: x for t, x in self.tried.items()}

    @property
    def refits(self) -> list[Refit]:
        """The refits, in order of the setting's value."""
        return list(self.values)

    def sentences(self) -> verdicts.Sentences:
        conclusion = Conclusion.of(self.fit)
        return verdicts.sweep(
            tally(self.fit, self.refits),
            [(t.label, t.status(conclusion)) for t in self.refits],
            self.knob.label,
            self.knob.axis,
        )

    def table(self) -> pd.DataFrame:
        """Return a table with the estimate, interval, heterogeneity and conclusion at each value."""
        return refit_table(self.fit, self.refits, self.knob.label)


def knobs(fit: Fit) -> dict[str, SweptSetting]:
    """Return, by label, every setting that can be swept for this fit. Pass one of them to `sweep`."""
    found = [knob for name in fit.model.priors_in_use for knob in _prior_knobs(fit, name)]
    return {knob.label: knob for knob in (*found, *_correlation_knobs(fit), *_assumption_knobs(fit))}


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
    refits = {
        Refit(knob.units.exact(value), changes, fit_with_changes(fit.analysis, changes)): value
        for value, changes in with_progress(list(knob.stops.items()), progress)
    }
    return Sweep(fit, knob, refits)


def _prior_knobs(fit: Fit, name: str) -> list[SweptSetting]:
    """Return a sweepable setting for each number, such as centre and width, of the named prior."""
    parameter = parameters_of(fit.model, name)[0]
    prior, chosen = fit.model.priors[parameter], fit.settings.priors.chosen()
    alike = all(fit.model.priors[other] == prior for other in parameters_of(fit.model, name))
    return [
        SweptSetting(
            f"{prior_label(name)}: prior {dial.label[0].lower()}{dial.label[1:]}",
            {
                value: {"priors": chosen | {name: prior.model_copy(update={dial.field: value})}}
                for value in _thinned(dial.values, getattr(prior, dial.field))
            },
            getattr(prior, dial.field) if alike else None,
            units := fit.units.for_prior(parameter, dial.field),
            units.name if on_effect_scale(parameter) else "",
            "" if alike else verdicts.SLOPES_DIFFER,
        )
        for dial in parameter_ranges(fit.model, name)
    ]


def _correlation_knobs(fit: Fit) -> list[SweptSetting]:
    """Return the assumed pre-post correlation as a sweepable setting, if any study lacks a correlation."""
    assumed = with_assumed_correlations(fit)
    if disabled_reason("assumed_rho", fit.model.studies, fit.settings.replace(**assumed)):
        return []
    values = sorted({*linear_steps(0, 0.95, 19), fit.settings.rho_in_use})
    stops: dict[float, Changes] = {value: {"assumed_rho": value, **assumed} for value in values}
    if assumed:
        return [SweptSetting(label("assumed_rho"), stops, None, note=verdicts.RHO_IS_LEARNED)]
    return [SweptSetting(label("assumed_rho"), stops, fit.settings.rho_in_use)]


def _assumption_knobs(fit: Fit) -> list[SweptSetting]:
    """Return the other numeric assumptions that can affect this fit, as sweepable settings."""
    return [
        SweptSetting(
            label(name),
            {value: {name: value} for value in sorted({*values, getattr(fit.settings, name)})},
            getattr(fit.settings, name),
            note=verdicts.DOUBT_RANGE if ticks else "",
            ticks=ticks,
        )
        for name, (values, ticks) in _ASSUMPTIONS.items()
        if not disabled_reason(name, fit.model.studies, fit.settings)
    ]


def _thinned(values: Sequence[float], current: float) -> list[float]:
    """Return about `STOPS` of the values, always including the last and the current one."""
    return sorted({*values[:: max(round(len(values) / STOPS), 1)], values[-1], current})
