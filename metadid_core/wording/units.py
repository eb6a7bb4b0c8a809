"""Numbers and parameter names in the words of the analysis: percentages, the user's unit, or SDs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple

from metadid_core.model.estimate import Estimate
from metadid_core.model.model import Base, prior_name
from metadid_core.model.priors import UNITLESS, Priors, prior_label
from metadid_core.model.settings import Settings
from metadid_core.studies.study import Scale

_OTHER_LABELS = {
    "treatment_effect_new": "Effect in a new study",
    "treatment_effect_total_sd": "Spread of effects, including that due to follow-up",
    "pp_trend_gap": "Trend of uncontrolled studies less that of the rest",
    "study_share": "Share of variance common to a study's rows",
    "pp_baseline_mean": "Baseline of uncontrolled studies",
    "pp_baseline_sd": "Spread of uncontrolled baselines",
}
_MEANS: dict[Base, str] = {
    "before": "baseline",
    "after": "the control mean",
    "either": "baseline or control mean",
}


class Tested(NamedTuple):
    """The pooled effect, and what its interval must clear for the conclusion to hold."""

    effect: Estimate
    boundary: float


@dataclass(frozen=True)
class Units:
    """How effects on one scale are shown. Charts multiply by `factor` and put `name` on the axis."""

    scale: Scale
    unit: str = ""
    level: float = 0.95
    precision: float | None = None  # rounds every estimate alike; otherwise each follows its own interval
    base: Base = "before"
    coarsest: float = math.inf  # so that a somewhat wider interval does not lose a decimal
    tested: Tested | None = None  # wherever it is printed, it can be seen which side its limits fall

    @classmethod
    def of(cls, settings: Settings, base: Base = "before", sd: float = math.inf) -> "Units":
        """`sd` is the outcome's typical SD, on the scale of the effects."""
        return cls(settings.scale, settings.unit.strip(), settings.interval, base=base, coarsest=sd / 10)

    @property
    def factor(self) -> float:
        return 100.0 if self.scale == "relative" else 1.0

    @property
    def name(self) -> str:
        if self.scale == "absolute":
            return self.unit or "outcome units"
        return f"% of {self.yardstick}" if self.scale == "relative" else f"{self.yardstick}s"

    @property
    def suffix(self) -> str:
        """The name as it follows a number, which has its own per cent sign."""
        return self.name.removeprefix("% ")

    @property
    def yardstick(self) -> str:
        """What a relative or a standardised effect is a multiple of."""
        if self.scale == "relative":
            return _MEANS[self.base]
        return "baseline SD" if self.base == "before" else "SD"

    @property
    def level_name(self) -> str:
        return f"{100 * self.level:g}% interval"

    def for_column(self, estimates: Iterable[Estimate]) -> "Units":
        """Rounding that suits a typical one of these, so that a column of them lines up."""
        return replace(self, precision=median_low(e.upper - e.lower for e in estimates))

    def axis(self, quantity: str = "Effect") -> str:
        return f"{quantity} ({self.name})"

    def number(self, value: float, precision: float | None = None) -> str:
        """Rounded to suit `precision`, the size of differences that matter (by default, its own size)."""
        text = rounded(value * self.factor, self._rounding(abs(precision or value)))
        return f"{text}%" if self.scale == "relative" else text

    def apart_from(self, value: float, boundary: float, precision: float) -> str:
        """The value, with further digits if it would otherwise seem to lie on the boundary."""
        while value != boundary and self.number(value, precision) == self.number(boundary, precision):
            precision /= 10
        return self.number(value, precision)

    def as_printed(self, value: float, precision: float) -> float:
        return round(value * self.factor, decimals(self._rounding(precision))) / self.factor

    def _rounding(self, precision: float) -> float:
        """A wider interval keeps its decimal only as long as that would hold from seed to seed."""
        return max(min(precision, self.coarsest), precision / 3) * self.factor

    def exact(self, value: float) -> str:
        """A value that someone chose, without trailing zeros: as typed, or to three figures if it runs on."""
        typed = f"{value * self.factor:.12g}" == f"{value * self.factor:.6g}"
        text = f"{float(f'{value * self.factor:.{6 if typed else 3}g}'):,.12g}".replace("-", "−")
        return f"{text}%" if self.scale == "relative" else text

    def amount(self, value: float, precision: float | None = None) -> str:
        """With its unit: "33% of baseline", "1.2 hours"."""
        return f"{self.number(value, precision)} {self.suffix}"

    def shift(self, value: float, mixed_directions: bool, *, named: bool = False) -> str:
        """A chosen amount and its way: "10% higher" or, if `named`, "10% of baseline higher"."""
        size = f"{self.exact(abs(value))} {self.suffix}" if named else self.exact(abs(value))
        return f"{size} {ways(mixed_directions)[value > 0]}" if value else size

    def center(self, estimate: Estimate) -> str:
        return self.number(estimate.value, self.precision or estimate.upper - estimate.lower)

    def range(self, estimate: Estimate) -> str:
        width = self.precision or estimate.upper - estimate.lower
        ends = (estimate.lower, estimate.upper)
        if self.tested and estimate == self.tested.effect:
            return " to ".join(self.apart_from(end, self.tested.boundary, width) for end in ends)
        return " to ".join(self.number(end, width) for end in ends)

    def brief(self, estimate: Estimate) -> str:
        """For a column whose heading states the level: "−33.0% (−35.5% to −30.4%)"."""
        return f"{self.center(estimate)} ({self.range(estimate)})"

    def full(self, estimate: Estimate) -> str:
        amount = self.amount(estimate.value, self.precision or estimate.upper - estimate.lower)
        return f"{amount} ({self.level_name} {self.range(estimate)})"

    def for_parameter(self, parameter: str) -> "Units":
        """Plain numbers for a parameter that is not on the effect's scale."""
        return self if on_effect_scale(parameter) else Units("absolute", "no unit", self.level)


def ways(mixed_directions: bool) -> tuple[str, str]:
    return ("worse", "better") if mixed_directions else ("lower", "higher")


def count_of(studies: int) -> str:
    return "1 study" if studies == 1 else f"{studies:,} studies"


def decimals(precision: float) -> int:
    """How many reach the second significant figure of `precision`."""
    return max(1 - math.floor(math.log10(precision)), 0) if 0 < precision < math.inf else 0


def rounded(value: float, precision: float) -> str:
    """To the second significant figure of `precision`, with a true minus sign and never "−0"."""
    places = decimals(precision)
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


def chance(probability: float) -> str:
    """A few thousand draws cannot tell 99.9% from certainty."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def on_effect_scale(parameter: str) -> bool:
    return prior_name(parameter) not in (*UNITLESS, "study_share")


def parameter_label(parameter: str) -> str:
    name, detail = prior_name(parameter), parameter.partition("[")[2][:-1]
    label = prior_label(name) if name in Priors.model_fields else _OTHER_LABELS[name]
    if detail and name in ("time_trend_mean", "baseline_difference_mean"):
        return f"{label}, where {detail} is better"
    return f"{label}: {detail}" if detail else label


def effect_sentence(
    effect: Estimate,
    settings: Settings,
    mixed_directions: bool,
    base: Base = "before",
    sd: float = math.inf,
    boundary: float = 0.0,
) -> str:
    """As in: Treatment lowered pain by 33.0% of baseline; 95% interval 30.4% to 35.5%."""
    units, width, falls = Units.of(settings, base, sd), effect.upper - effect.lower, effect.value < 0
    up, down = ("improved", "worsened") if mixed_directions else ("raised", "lowered")
    outcome = settings.outcome.strip() or "the outcome"
    subject = f"Treatment {down if falls else up} {outcome}"
    lower, upper = (
        units.apart_from(end, boundary, width).removeprefix("−") for end in (effect.lower, effect.upper)
    )
    if effect.lower < 0 < effect.upper:
        less, more = ways(mixed_directions)
        span = f"{lower} {less} to {upper} {more}"
        if units.number(abs(effect.value), width) == units.number(0, width):
            span = f"{lower} {units.suffix} {less} to {upper} {more}"
            return f"Treatment made no clear difference to {outcome}; {units.level_name} {span}."
        span += ", so it may do nothing"
    else:
        span = f"{upper} to {lower}" if effect.lower < 0 else f"{lower} to {upper}"
    return f"{subject} by {units.amount(abs(effect.value), width)}; {units.level_name} {span}."
