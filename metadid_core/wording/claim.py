"""The conclusion that a sensitivity analysis tests, in words, and the tables of its results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.model.estimates import Estimate
from metadid_core.model.priors import Priors, prior_label
from metadid_core.model.settings import ASSUMPTION_CONTROLS, Settings, label, options
from metadid_core.studies.study import Direction
from metadid_core.wording.departures import prior_in_words
from metadid_core.wording.units import Units, joined, range_beside

OWN = "Main analysis"
HOLDS, FAILS, NOT_FITTED, NOT_COUNTED = "Holds", "Does not hold", "Cannot be fitted", "Not counted"
ANALYSIS, LEFT_OUT, STUDIES, SCENARIO = "Analysis", "Study left out", "Studies", "Scenario"
MOVES = ("Change in estimate", "Change in interval width", "Change in heterogeneity")


@dataclass(frozen=True)
class Claim:
    """A conclusion in words, with methods that print the estimates to be compared with it."""

    direction: Direction
    boundary: float
    holds: bool  # in the user's own analysis
    outcome: str
    mixed_directions: bool
    units: Units  # rounded as the fit's own estimate is, so that all refits can be compared digit by digit

    def __str__(self) -> str:
        """Return a clause such as "treatment lowers pain by more than 5% of baseline"."""
        size = f" by more than {self.units.size(self.units.exact(abs(self.boundary)))}"
        outcome = self.outcome.strip() or "the outcome"
        return f"treatment {self.verbs[self.direction]} {outcome}{size if self.boundary else ''}"

    @property
    def verbs(self) -> dict[Direction, str]:
        """The verb for each direction of effect."""
        if self.mixed_directions:
            return {"lower": "worsens", "higher": "improves"}
        return {"lower": "lowers", "higher": "raises"}

    @property
    def criterion(self) -> str:
        """The sentence that says when the conclusion counts as holding."""
        side = "above" if self.direction == "higher" else "below"
        boundary = (
            f"{self.units.exact(self.boundary)} {self.units.suffix}"
            if self.boundary
            else self.units.null_name
        )
        return f"It holds when the whole {self.units.level_name} of the pooled effect lies {side} {boundary}."

    def number(self, value: float) -> str:
        """Format an effect, rounded like the main estimate."""
        return self.units.number(value, self.units.precision)

    def spread(self, value: float) -> str:
        """Format a between-study SD, rounded like the main estimate."""
        return self.units.for_spread().number(value, self.units.precision)

    def interval(self, effect: Estimate) -> str:
        """Format an interval with enough digits to show which side of the threshold each limit is on."""
        return range_beside(effect, self.boundary, self.units)

    def span(self, values: list[float]) -> str:
        """Return a sentence giving the range of these estimates, or "" if there are fewer than two."""
        if len(values) < 2:
            return ""
        low, high = self.number(min(values)), self.number(max(values))
        span = f"stays at {low}" if low == high else f"ranges from {low} to {high}"
        return f"The estimate {span} {self.units.suffix}."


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
    names = ["scale", *ASSUMPTION_CONTROLS, *Priors.model_fields, "exclude"]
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
