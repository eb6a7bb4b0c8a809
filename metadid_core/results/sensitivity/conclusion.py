"""The claim that a sensitivity analysis tests."""

from dataclasses import dataclass, replace
from functools import lru_cache

from metadid_core.model.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.studies.study import Direction
from metadid_core.wording.claim import Claim


@dataclass(frozen=True)
class Conclusion:
    """The claim that the pooled effect exceeds `threshold` in the given direction."""

    direction: Direction
    threshold: float

    @classmethod
    def of(cls, fit: Fit) -> "Conclusion":
        """Return the conclusion that the fit's settings state."""
        return cls(fit.claimed_direction, fit.settings.threshold)

    @property
    def sign(self) -> float:
        """1 if the claimed effect is an increase, and -1 if it is a decrease."""
        return 1.0 if self.direction == "higher" else -1.0

    @property
    def boundary(self) -> float:
        """The threshold, signed in the direction of the conclusion."""
        return self.sign * self.threshold

    def margin(self, effect: Estimate) -> float:
        """Return the distance by which the whole interval passes the threshold; negative if it does not."""
        return min(self.sign * effect.lower, self.sign * effect.upper) - self.threshold

    def holds(self, effect: Estimate) -> bool:
        """Return whether the whole interval lies beyond the threshold."""
        return self.margin(effect) > 0


@lru_cache(maxsize=4)  # a chart asks for it in every row
def claim(fit: Fit) -> Claim:
    """Return the fit's conclusion as a `Claim`, which puts it and its numbers into words."""
    conclusion, own = Conclusion.of(fit), fit.estimate()
    return Claim(
        conclusion.direction,
        conclusion.boundary,
        conclusion.holds(own),
        fit.settings.outcome,
        fit.mixed_directions,
        replace(fit.units, precision=own.upper - own.lower),
    )
