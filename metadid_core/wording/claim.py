"""The conclusion that a sensitivity analysis tests, in words, and the table of how scenarios differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.model import (
    ASSUMPTION_CONTROLS,
    SHIFT_SETTINGS,
    Estimate,
    Priors,
    Settings,
    label,
    prior_label,
)
from metadid_core.studies import Direction
from metadid_core.wording.departures import prior_in_words, setting_in_words
from metadid_core.wording.units import Units, joined, range_beside

OWN = "Main analysis"
HOLDS, FAILS, NOT_FITTED, NOT_COUNTED = "Holds", "Does not hold", "Cannot be fitted", "Not counted"


@dataclass(frozen=True)
class Claim:
    """The conclusion that the pooled effect lies beyond `boundary` in `direction`, with methods that word it."""

    direction: Direction
    boundary: float
    own: Estimate  # the pooled effect in the main analysis
    outcome: str
    mixed_directions: bool
    units: Units  # rounded as the fit's own estimate is, so that all refits can be compared digit by digit

    def __str__(self) -> str:
        """Return a clause such as "treatment lowers pain by more than 5% of baseline"."""
        size = f" by more than {self.units.chosen_size(self.boundary, self.mixed_directions)}"
        outcome = self.units.subject(self.outcome, self.mixed_directions)
        return f"treatment {self.verbs[self.direction]} {outcome}{size if self.boundary else ''}"

    def margin(self, effect: Estimate) -> float:
        """Return the distance by which the whole interval passes the boundary; negative if it does not."""
        return effect.lower - self.boundary if self.direction == "higher" else self.boundary - effect.upper

    def holds_for(self, effect: Estimate) -> bool:
        """Return whether the whole interval lies beyond the boundary."""
        return self.margin(effect) > 0

    @property
    def holds(self) -> bool:
        """Whether the conclusion holds in the main analysis."""
        return self.holds_for(self.own)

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
        amount = self.units.named(self.units.exact(self.boundary))
        boundary = amount if self.boundary else self.units.null_name
        return f"The conclusion holds if the whole {self.units.level_name} lies {side} {boundary}."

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


def differences(scenarios: Sequence[tuple[str, Settings]]) -> pd.DataFrame:
    """Return a table with a row for each scenario and a column for each setting in which they differ."""
    every = [settings for _, settings in scenarios]
    columns = {}
    for name in ("scale", *ASSUMPTION_CONTROLS, *Priors.model_fields, "exclude"):
        is_prior = name in Priors.model_fields
        values = (getattr(settings.priors if is_prior else settings, name) for settings in every)
        if len({frozenset(value) if isinstance(value, tuple) else value for value in values}) > 1:
            heading = f"Prior: {prior_label(name)}" if is_prior else label(name)
            columns[heading] = [_in_words(name, settings) for settings in every]
    return pd.DataFrame({"Scenario": [name for name, _ in scenarios], **columns})


def _in_words(name: str, settings: Settings) -> str:
    """Return the value of the named setting or prior as it is shown to the user."""
    units = Units.of(settings)
    if name in Priors.model_fields:
        prior = settings.priors.chosen().get(name)
        return prior_in_words(prior, name, units) if prior else "Default"
    value = getattr(settings, name)
    if isinstance(value, tuple) and value:
        return joined(value, len(value))
    return units.exact(value) if name in SHIFT_SETTINGS else setting_in_words(name, value)
