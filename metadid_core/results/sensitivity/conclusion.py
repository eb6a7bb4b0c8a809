"""The claim that a sensitivity analysis tests."""

from dataclasses import dataclass

from metadid_core.model.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.studies.study import Direction


@dataclass(frozen=True)
class Conclusion:
    """That the pooled effect lies beyond `threshold` in this direction."""

    direction: Direction
    threshold: float

    @classmethod
    def of(cls, fit: Fit) -> "Conclusion":
        direction = fit.settings.conclusion or fit.benefit
        return cls(direction or ("higher" if fit.estimate().value > 0 else "lower"), fit.settings.threshold)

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


def verbs(fit: Fit) -> dict[Direction, str]:
    if fit.mixed_directions:
        return {"lower": "worsens", "higher": "improves"}
    return {"lower": "lowers", "higher": "raises"}


def claim(fit: Fit) -> str:
    """As in: treatment lowers pain by more than 5% of baseline."""
    conclusion, units = Conclusion.of(fit), fit.units
    size = f" by more than {units.exact(conclusion.threshold)} {units.name.removeprefix('% ')}"
    outcome = fit.settings.outcome.strip() or "the outcome"
    return f"treatment {verbs(fit)[conclusion.direction]} {outcome}{size if conclusion.threshold else ''}"


def criterion(fit: Fit) -> str:
    conclusion = Conclusion.of(fit)
    side = "above" if conclusion.direction == "higher" else "below"
    boundary = fit.units.exact(conclusion.boundary) if conclusion.threshold else "zero"
    return f"It holds when the whole {fit.units.level_name} of the pooled effect lies {side} {boundary}."
