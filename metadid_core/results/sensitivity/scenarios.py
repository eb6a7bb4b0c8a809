"""Named settings, fitted to the present data beside the present settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.engines import FitError
from metadid_core.model import Analysis, Scenario, scale_conversion
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.sensitivity.refits import (
    FitSummary,
    NotFitted,
    Progress,
    Refit,
    SensitivityResult,
    Sentences,
    refit_table,
    with_progress,
)
from metadid_core.studies import DataError
from metadid_core.wording import OWN, departures, differences, joined


@dataclass(frozen=True, eq=False)
class ScenarioFits(SensitivityResult):
    """The fits of the saved scenarios, for comparison with the main analysis."""

    others: dict[Scenario, Fit | NotFitted | None]  # None for a scenario of the present settings

    @property
    def fits(self) -> dict[Scenario, Fit | NotFitted]:
        """Each scenario's fit, or the reason why it has none."""
        return {scenario: fit or self.fit for scenario, fit in self.others.items()}

    @property
    def refits(self) -> list[Refit]:
        """Each scenario's result as a labelled refit."""
        level = self.fit.settings.interval
        return [
            Refit(scenario.name, {}, FitSummary.of(fit.posterior, level) if isinstance(fit, Fit) else fit)
            for scenario, fit in self.fits.items()
        ]

    def sentences(self) -> Sentences:
        fitted = (scenario for scenario, fit in self.fits.items() if isinstance(fit, Fit))
        moved = [f"“{each.name}”" for each in fitted if each.settings.scale != self.fit.settings.scale]
        were = "were" if len(moved) > 1 else "was"
        converted = f"{were} kept on another scale, and {were} converted to this one for the comparison."
        note = f"{joined(moved)} {converted}" if moved else ""
        return self._answer("scenario", "scenarios"), self._range(), note

    def table(self) -> pd.DataFrame:
        """Return a table of the results of the main analysis and each scenario."""
        return refit_table(self.fit, [self.main, *self.refits], "Scenario")

    def differences(self) -> pd.DataFrame:
        """Return a table of the settings in which the scenarios and the main analysis differ."""
        rows = [(OWN, self.fit.settings)]
        for scenario, fit in self.fits.items():
            rows.append((scenario.name, fit.settings if isinstance(fit, Fit) else scenario.settings))
        return differences(rows)


def fit_scenarios(fit: Fit, scenarios: Sequence[Scenario], progress: Progress | None = None) -> ScenarioFits:
    """Fit saved scenarios to the present data, on the present scale.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    scenarios : sequence of Scenario
        The named settings.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    ScenarioFits
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    return ScenarioFits(fit, {each: _fitted(fit, each) for each in with_progress(scenarios, progress)})


def with_scenario(scenarios: Sequence[Scenario], new: Scenario) -> tuple[Scenario, ...]:
    """Return the scenarios with `new` appended, or replacing the one that has its name."""
    return tuple(({scenario.name: scenario for scenario in scenarios} | {new.name: new}).values())


def _fitted(fit: Fit, scenario: Scenario) -> Fit | NotFitted | None:
    """Fit one scenario, or return None if its settings are those of the main analysis."""
    analysis = Analysis(fit.analysis.data, fit.settings.replace(**scenario.settings.of_model()))
    if analysis.settings.scale != fit.settings.scale:
        moved, stated = scale_conversion.on_scale(analysis.with_settings(threshold=0), fit.settings.scale)
        if any(each.converted is None for each in stated):
            return NotFitted(departures.unconverted_sentence(stated))
        analysis = moved.with_settings(threshold=fit.settings.threshold)
    if analysis.with_data(analysis.data) != analysis:
        return NotFitted("It names a study or a column that the data no longer have.")
    try:
        return None if analysis == fit.analysis else live_fit(analysis)
    except (DataError, FitError) as error:
        return NotFitted.of(error)
