"""How the numbers of each scale are shown: as they are, as percentages, or as ratios."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

from metadid_core.studies.study import ScaleName

#: When the mean or SD that divides the effects was measured.
Base = Literal["before", "after", "either"]
Number = TypeVar("Number", float, NDArray[Any])

#: The ticks of a log axis, under the least width of axis (in natural logarithms) for which they are used.
#: Each width is enough for three of its ticks.
RATIO_TICKS = {
    least: [step / 100 * 10.0**power for power in range(-decades, decades) for step in percents]
    for least, decades, percents in (
        (6.95, 9, (100,)),
        (2.31, 5, (100, 200, 500)),
        (1.26, 3, (100, 150, 200, 300, 500, 700)),
        (0.56, 2, (100, 120, 140, 170, 200, 250, 300, 350, *range(400, 1000, 100))),
        (0.29, 2, (*range(100, 200, 10), *range(200, 400, 20), *range(400, 1000, 50))),
        (0.0, 1, (*range(100, 200, 2), *range(200, 1000, 20))),
    )
}


@dataclass(frozen=True)
class Display:
    """Turns a parameter into the number that a reader sees, and back.

    A chart places every value at `position`, which is linear in the parameter. On a log axis only the ticks
    differ, so zero is always the place of no effect, and densities and margins need no special care.
    """

    name: str  # of the unit; "{}" stands for the yardstick
    yardsticks: Mapping[Base, str] = field(default_factory=dict)  # what an effect is a multiple of
    has_unit: bool = False  # effects are in the outcome's own unit, so all studies must share it
    is_percent: bool = False
    is_standardised: bool = False
    log_axis: bool = False  # parameters are logarithms, and are shown as ratios
    log_multiple: float = 1.0  # the logarithm of the shown ratio is this multiple of the parameter
    frequency: str = ""  # "risk", "odds" or "rate", if the studies count events rather than measure means

    @property
    def of_events(self) -> bool:
        """Whether the studies count events."""
        return bool(self.frequency)

    @property
    def null(self) -> float:
        """The shown value that means no effect."""
        return self.effect(0.0)

    def effect(self, value: float) -> float:
        """x, 100x or exp(x)."""
        return math.exp(min(self.log_multiple * value, 700)) if self.log_axis else self.spread(value)

    def inverse(self, shown: float) -> float:
        """The parameter for a shown effect. NaN for a ratio that is not positive."""
        if self.log_axis:
            return math.log(shown) / self.log_multiple if shown > 0 else math.nan
        return shown / self.spread(1.0)

    def spread(self, value: Number) -> Number:
        """An SD, a standard error or an interval's width, which is never exponentiated."""
        return value * (100.0 if self.is_percent else 1.0)

    position = spread

    def round_stops(self, values: Sequence[float]) -> list[float]:
        """A slider's evenly spaced values. On a log axis, each moves to the nearest ratio with two decimals."""
        ratios = {round(self.effect(x), 2) for x in values} - {0}
        return sorted(map(self.inverse, ratios)) if self.log_axis else list(values)

    def for_spread(self) -> "Display":
        """Return the display for measures of spread, which stay on the log scale when effects are ratios."""
        return replace(self, name=f"log {self.name}", log_axis=False) if self.log_axis else self


DISPLAYS: dict[ScaleName, Display] = {
    "relative": Display(
        "% of {}",
        {"before": "baseline", "after": "the control mean", "either": "baseline or control mean"},
        is_percent=True,
    ),
    "absolute": Display("outcome units", has_unit=True),
    "smd": Display("{}s", {"before": "baseline SD", "after": "SD"}, is_standardised=True),
    "ratio_of_means": Display("ratio of means", log_axis=True),
    "odds_ratio": Display("odds ratio", log_axis=True, frequency="odds"),
    "risk_ratio": Display("risk ratio", log_axis=True, frequency="risk"),
    "rate_ratio": Display("rate ratio", log_axis=True, frequency="rate"),
}
