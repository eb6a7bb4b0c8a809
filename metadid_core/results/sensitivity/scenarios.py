"""Named settings, fitted to the present data beside the present settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.sensitivity.refit import NotFitted, Progress, Summary, tracked
from metadid_core.results.sensitivity.trials import (
    Finding,
    Trial,
    own_trial,
    tally,
    trial_table,
)
from metadid_core.studies.problems import DataError
from metadid_core.wording import remarks, verdicts
from metadid_core.wording.trial_tables import (
    OWN,
    SCENARIO,
    differences,
)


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
            Trial(scenario.name, {}, Summary.of(fit.posterior, level) if isinstance(fit, Fit) else fit)
            for scenario, fit in self.fits.items()
        ]

    def sentences(self) -> verdicts.Sentences:
        return verdicts.scenarios(tally(self.fit, self.trials))

    def table(self) -> pd.DataFrame:
        return trial_table(self.fit, [own_trial(self.fit), *self.trials], SCENARIO)

    def differences(self) -> pd.DataFrame:
        return differences([(OWN, self.fit.settings), *((each.name, each.settings) for each in self.others)])


def fit_scenarios(fit: Fit, scenarios: Sequence[Scenario], progress: Progress | None = None) -> ScenarioFits:
    return ScenarioFits(fit, {scenario: _fitted(fit, scenario) for scenario in tracked(scenarios, progress)})


def keeping(scenarios: Sequence[Scenario], new: Scenario) -> tuple[Scenario, ...]:
    """With this one last, or in the place of any that had its name."""
    return tuple(({scenario.name: scenario for scenario in scenarios} | {new.name: new}).values())


def _fitted(fit: Fit, scenario: Scenario) -> Fit | NotFitted | None:
    analysis = Analysis(fit.analysis.data, fit.settings.replace(**scenario.settings.of_model()))
    if analysis.settings.scale != fit.settings.scale:
        return NotFitted(remarks.on_another_scale(analysis.settings.scale))
    if analysis.with_data(analysis.data) != analysis:
        return NotFitted(remarks.NAMES_GONE)
    try:
        return None if analysis == fit.analysis else live_fit(analysis)
    except (DataError, FitError) as error:
        return NotFitted.of(error)
