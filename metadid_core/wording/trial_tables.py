"""The tables of the sensitivity analyses."""

from collections.abc import Iterable, Sequence

import pandas as pd

from metadid_core.model.estimate import Estimate
from metadid_core.model.priors import Priors, prior_label
from metadid_core.model.settings import BELIEFS, Settings, label, options
from metadid_core.wording.claim import Claim
from metadid_core.wording.departures import prior_in_words
from metadid_core.wording.printing import joined
from metadid_core.wording.units import Units

OWN = "Main analysis"
HOLDS, FAILS, NOT_FITTED, NOT_COUNTED = "Holds", "Does not hold", "Cannot be fitted", "Not counted"
ANALYSIS, LEFT_OUT, STUDIES, SCENARIO = "Analysis", "Study left out", "Studies", "Scenario"
MOVES = ("Change in estimate", "Change in interval width", "Change in heterogeneity")


def fitted_row(claim: Claim, name: str, effect: Estimate, spread: Estimate, status: str) -> list[str]:
    """Return the table cells for a successful refit."""
    return [name, claim.number(effect.value), claim.interval(effect), claim.spread(spread.value), status]


def unfitted_row(name: str, reason: str) -> list[str]:
    """Return the table cells for a failed refit."""
    return [name, "", "", "", f"{NOT_FITTED}. {reason}"]


def table(heading: str, rows: Iterable[list[str]], units: Units) -> pd.DataFrame:
    """Assemble rows of cells into a table whose first column is called `heading`."""
    columns = [heading, units.axis(), units.level_name, "Heterogeneity (SD)", "Conclusion"]
    return pd.DataFrame(rows, columns=columns)


def differences(scenarios: Sequence[tuple[str, Settings]]) -> pd.DataFrame:
    """Return a table with a row for each scenario and a column for each setting in which they differ."""
    every = [settings for _, settings in scenarios]
    values = [{**dict(settings), **dict(settings.priors)} for settings in every]
    names = ["scale", *BELIEFS, *Priors.model_fields, "exclude"]
    differing = [name for name in names if len({_comparable(row[name]) for row in values}) > 1]
    columns = {_heading(name): [_in_words(name, settings) for settings in every] for name in differing}
    return pd.DataFrame({SCENARIO: [name for name, _ in scenarios], **columns})


def _comparable(value: object) -> object:
    return frozenset(value) if isinstance(value, tuple) else value


def _heading(name: str) -> str:
    return f"Prior: {prior_label(name)}" if name in Priors.model_fields else label(name)


def _in_words(name: str, settings: Settings) -> str:
    """Return the value of the named setting or prior as it is shown to the user."""
    units = Units.of(settings)
    if name in Priors.model_fields:
        prior = settings.priors.chosen().get(name)
        return prior_in_words(prior, name, units) if prior else "Default"
    match value := getattr(settings, name):
        case bool():
            return "Yes" if value else "No"
        case str():
            return options(name)[value]
        case tuple():
            return joined(value, len(value)) if value else "None"
    return units.exact(value) if name == "pp_trend_shift" else f"{value:g}"
