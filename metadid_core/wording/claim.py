"""The wording of the conclusion that a sensitivity analysis tests."""

from dataclasses import dataclass

from metadid_core.model.estimate import Estimate
from metadid_core.studies.study import Direction
from metadid_core.wording.printing import range_beside
from metadid_core.wording.units import Units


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
