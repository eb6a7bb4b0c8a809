"""The claim that a sensitivity analysis tests."""

from dataclasses import dataclass, replace
from functools import lru_cache

from metadid_core.model.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.studies.study import Direction
from metadid_core.wording.claim import Claim


@dataclass(frozen=True)
class Conclusion:
    """That the pooled effect lies beyond `threshold` in this direction."""

    direction: Direction
    threshold: float

    @classmethod
    def of(cls, fit: Fit) -> "Conclusion":
        return cls(fit.claimed_direction, fit.settings.threshold)

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "higher" else -1.0

    @property
    def boundary(self) -> float:
        """The threshold's place on the effect's axis."""
        return self.sign * self.threshold

    def margin(self, effect: Estimate) -> float:
        """How far the nearer end of the interval clears the threshold."""
        return min(self.sign * effect.lower, self.sign * effect.upper) - self.threshold

    def holds(self, effect: Estimate) -> bool:
        return self.margin(effect) > 0


@lru_cache(maxsize=4)  # a chart asks for it in every row
def claim(fit: Fit) -> Claim:
    conclusion, own = Conclusion.of(fit), fit.estimate()
    return Claim(
        conclusion.direction,
        conclusion.boundary,
        conclusion.holds(own),
        fit.settings.outcome,
        fit.mixed_directions,
        replace(fit.units, precision=own.upper - own.lower),
    )
