"""Named settings, fitted to the present data beside the present settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.priors import Priors, prior_label
from metadid_core.model.settings import ASSUMPTIONS, SAMPLING, WORDING, Settings, label, options
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.sensitivity.refit import NotFitted, Progress, Summary, tracked
from metadid_core.results.sensitivity.trials import (
    Finding,
    Trial,
    own_trial,
    range_sentence,
    tally,
    trial_table,
)
from metadid_core.studies.problems import DataError
from metadid_core.wording.printing import listed
from metadid_core.wording.units import Units

MOST_SCENARIOS = 8


@dataclass(frozen=True, eq=False)
class ScenarioFits(Finding):
    others: dict[Scenario, Fit | NotFitted | None]  # None for a scenario of the present settings

    @property
    def fits(self) -> dict[Scenario, Fit | NotFitted]:
        return {scenario: fit or self.fit for scenario, fit in self.others.items()}

    @property
    def trials(self) -> list[Trial]:
        level = self.fit.settings.interval
        return [
            Trial(scenario.name, {}, Summary.of(fit.posterior.draws, level) if isinstance(fit, Fit) else fit)
            for scenario, fit in self.fits.items()
        ]

    def sentences(self) -> tuple[str, ...]:
        trials = self.trials
        return tally(self.fit, trials, "scenario", "scenarios"), range_sentence(
            self.fit, [own_trial(self.fit), *trials]
        )

    def table(self) -> pd.DataFrame:
        return trial_table(self.fit, [own_trial(self.fit), *self.trials], "Scenario")

    def differences(self) -> pd.DataFrame:
        """The settings on which they disagree: a row for the present ones, then one for each scenario."""
        every = [self.fit.settings, *(scenario.settings for scenario in self.fits)]
        values = [{**dict(settings), **dict(settings.priors)} for settings in every]
        names = [*ASSUMPTIONS, *Priors.model_fields, "exclude"]
        differing = [name for name in names if len({_comparable(row[name]) for row in values}) > 1]
        return pd.DataFrame(
            {
                "Scenario": [own_trial(self.fit).label, *(scenario.name for scenario in self.fits)],
                **{_heading(name): [_in_words(name, settings) for settings in every] for name in differing},
            }
        )


def fit_scenarios(fit: Fit, scenarios: Sequence[Scenario], progress: Progress | None = None) -> ScenarioFits:
    return ScenarioFits(fit, {scenario: _fitted(fit, scenario) for scenario in tracked(scenarios, progress)})


def keeping(scenarios: Sequence[Scenario], new: Scenario) -> tuple[Scenario, ...]:
    """With this one last, or in the place of any that had its name."""
    return tuple(({scenario.name: scenario for scenario in scenarios} | {new.name: new}).values())


def _fitted(fit: Fit, scenario: Scenario) -> Fit | NotFitted | None:
    kept = {name: getattr(fit.settings, name) for name in (*WORDING, *SAMPLING)}
    analysis = Analysis(fit.analysis.data, scenario.settings.replace(**kept))
    if analysis.settings.scale != fit.settings.scale:
        return NotFitted(f"It is on another scale ({options('scale')[analysis.settings.scale]}).")
    if analysis.with_data(analysis.data) != analysis:
        return NotFitted("It names a study or a column that the data no longer have.")
    try:
        return None if analysis == fit.analysis else live_fit(analysis)
    except (DataError, FitError) as error:
        return NotFitted.of(error)


def _comparable(value: object) -> object:
    return frozenset(value) if isinstance(value, tuple) else value


def _heading(name: str) -> str:
    return f"Prior: {prior_label(name)}" if name in Priors.model_fields else label(name)


def _in_words(name: str, settings: Settings) -> str:
    units = Units.of(settings)
    if name in Priors.model_fields:
        prior = settings.priors.chosen().get(name)
        return prior.describe(units.for_parameter(name).exact) if prior else "Default"
    match value := getattr(settings, name):
        case bool():
            return "Yes" if value else "No"
        case str():
            return options(name)[value]
        case tuple():
            return listed(value) if value else "None"
    return units.exact(value) if name == "pp_trend_shift" else f"{value:g}"
