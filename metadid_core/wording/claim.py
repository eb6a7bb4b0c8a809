"""The conclusion that a sensitivity analysis tests, and the numbers that are set against it, in print."""

from dataclasses import dataclass

from metadid_core.model.estimate import Estimate
from metadid_core.studies.study import Direction
from metadid_core.wording.printing import range_beside
from metadid_core.wording.units import Units


@dataclass(frozen=True)
class Claim:
    direction: Direction
    boundary: float
    holds: bool  # in the user's own analysis
    outcome: str
    mixed_directions: bool
    units: Units  # rounded as the fit's own estimate is, so that all refits can be compared digit by digit

    def __str__(self) -> str:
        """As in: treatment lowers pain by more than 5% of baseline."""
        size = f" by more than {self.units.size(self.units.exact(abs(self.boundary)))}"
        outcome = self.outcome.strip() or "the outcome"
        return f"treatment {self.verbs[self.direction]} {outcome}{size if self.boundary else ''}"

    @property
    def verbs(self) -> dict[Direction, str]:
        if self.mixed_directions:
            return {"lower": "worsens", "higher": "improves"}
        return {"lower": "lowers", "higher": "raises"}

    @property
    def criterion(self) -> str:
        side = "above" if self.direction == "higher" else "below"
        boundary = (
            f"{self.units.exact(self.boundary)} {self.units.suffix}"
            if self.boundary
            else self.units.null_name
        )
        return f"It holds when the whole {self.units.level_name} of the pooled effect lies {side} {boundary}."

    def number(self, value: float) -> str:
        return self.units.number(value, self.units.precision)

    def spread(self, value: float) -> str:
        return self.units.for_spread().number(value, self.units.precision)

    def interval(self, effect: Estimate) -> str:
        return range_beside(effect, self.boundary, self.units)

    def span(self, values: list[float]) -> str:
        """The sentence on how far these estimates range."""
        if len(values) < 2:
            return ""
        low, high = self.number(min(values)), self.number(max(values))
        span = f"stays at {low}" if low == high else f"ranges from {low} to {high}"
        return f"The estimate {span} {self.units.suffix}."
