"""Numbers and parameter names in the words of the analysis: percentages, the user's unit, or SDs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

from metadid_core.model import GAP, Estimate, Model, Settings, distributions, prior_label, prior_name, priors
from metadid_core.studies import DISPLAYS, Base, Display, ScaleName

# A gap between two estimates is too small to explain if it is below this share of an interval's width.
NEGLIGIBLE = 0.1
# A ratio beyond this, or beyond its reciprocal, is printed only as being so.
_LARGEST_RATIO = 1_000_000
_OTHER_LABELS = {
    "treatment_effect_new": "Effect in a new study",
    "treatment_effect_total_sd": "Heterogeneity of effects from all sources (SD)",
    "pp_trend_gap": "Difference in time trend, uncontrolled minus controlled studies",
    "study_share": "How alike a study's rows are (0 to 1)",
    "pp_baseline_mean": "Baseline of uncontrolled studies",
    "pp_baseline_sd": "Heterogeneity of uncontrolled baselines",
}


class Tested(NamedTuple):
    """The pooled effect, and what its interval must clear for the conclusion to hold."""

    effect: Estimate
    boundary: float


@dataclass(frozen=True)
class Units:
    """Formats effects for display on one scale, with their unit and suitable rounding."""

    scale: ScaleName
    unit: str = ""
    level: float = 0.95
    precision: float | None = None  # rounds every estimate alike; otherwise each follows its own interval
    base: Base = "before"
    coarsest: float = math.inf  # so that a somewhat wider interval does not lose a decimal
    tested: Tested | None = None  # wherever it is printed, it can be seen which side its limits fall
    of_spread: bool = False  # the numbers are SDs or widths, which are never shown as ratios
    log_multiple: float = 1.0  # as in `Display`

    @classmethod
    def of(cls, settings: Settings, base: Base = "before", sd: float = math.inf) -> "Units":
        """Return the formatter for these settings. `sd` is the outcome's typical SD on the effect scale."""
        return cls(settings.scale, settings.unit.strip(), settings.interval, base=base, coarsest=sd / 10)

    @cached_property
    def display(self) -> Display:
        """The transformation from stored values to displayed ones."""
        display = replace(DISPLAYS[self.scale], log_multiple=self.log_multiple)
        return display.for_spread() if self.of_spread else display

    @property
    def name(self) -> str:
        """The name of the unit, such as "% of baseline" or "hours"."""
        return self.unit if self.unit and self.display.has_unit else self.display.name.format(self.yardstick)

    @property
    def suffix(self) -> str:
        """The unit as it follows a formatted number, which already has any per cent sign."""
        if DISPLAYS[self.scale].log_axis:
            return "on the log scale" if self.of_spread else f"({self.name})"
        return self.name.removeprefix("% ")

    @property
    def stated_in(self) -> str:
        """The unit as a phrase, such as "in hours" or "as an odds ratio"."""
        return f"as {self._with_article}" if self.display.log_axis else f"in {self.name}"

    @property
    def _with_article(self) -> str:
        """Return the name preceded by "a" or "an"."""
        return f"{'an' if self.name[0] in 'aeiou' else 'a'} {self.name}"

    @property
    def heterogeneity(self) -> str:
        """The heading for the SD between studies."""
        return f"Heterogeneity (SD{', log scale' * self.display.log_axis})"

    @property
    def minus(self) -> str:
        """The words between two effects that are compared."""
        return "divided by" if self.display.log_axis else "minus"

    @property
    def contrast(self) -> str:
        """The heading of a comparison between two effects."""
        return "Ratio" if self.display.log_axis else "Difference"

    def contrast_with(self, reference: str) -> str:
        """Return the heading of a comparison with a named reference."""
        return f"{self.contrast} {'to' if self.display.log_axis else 'from'} {reference}"

    def subject(self, outcome: str, mixed_directions: bool) -> str:
        """Return what treatment changes, such as "pain" or "the odds of infection"."""
        name, frequency = outcome.strip() or "the outcome", self.display.frequency
        return f"the {frequency} of {name}" if frequency and not mixed_directions else name

    @property
    def yardstick(self) -> str:
        """What a relative or a standardised effect is a multiple of."""
        return self.display.yardsticks.get(self.base, "")

    @property
    def null_name(self) -> str:
        """The value that means no effect, as a word."""
        return "1" if self.display.null else "zero"

    @property
    def level_name(self) -> str:
        """The interval's name, such as "95% interval"."""
        return f"{100 * self.level:g}% interval"

    def for_column(self, estimates: Iterable[Estimate]) -> "Units":
        """Return a formatter that rounds all these estimates alike, so that they line up in a column."""
        return replace(self, precision=median_low(e.upper - e.lower for e in estimates))

    def axis(self, quantity: str = "Effect") -> str:
        """Return an axis title: the quantity followed by its unit."""
        return f"{quantity} ({self.name})"

    def number(self, value: float, precision: float | None = None) -> str:
        """Format a value to the second significant figure of `precision`, which defaults to the value itself."""
        if self.display.log_axis and abs(value) > math.log(_LARGEST_RATIO):
            return f"over {_LARGEST_RATIO:,}" if value > 0 else f"under {1 / _LARGEST_RATIO:f}"
        text = rounded(self.display.effect(value), self._rounding(value, abs(precision or value)))
        return text + "%" * self.display.is_percent

    def apart_from(self, value: float, boundary: float, precision: float) -> str:
        """Format a value, adding digits if it would otherwise look equal to `boundary`."""
        while (
            value != boundary
            and precision  # which runs out if both are ratios too large to print
            and self.number(value, precision) == self.number(boundary, precision)
        ):
            precision /= 10
        return self.number(value, precision)

    def as_printed(self, value: float, precision: float) -> float:
        """Return the stored value that corresponds to the rounded, displayed one."""
        places = decimals(self._rounding(value, precision))
        return self.display.inverse(round(self.display.effect(value), places))

    def _rounding(self, value: float, precision: float) -> float:
        """Return the displayed size whose second significant figure is the last digit to print."""
        if self.display.log_axis:
            # Ratios have two decimals by custom. A small one keeps two significant figures, and a large one three.
            ratio = self.display.effect(value)
            return min(precision * max(ratio, 1), ratio, max(ratio / 10, 0.1))
        return self.display.spread(max(min(precision, self.coarsest), precision / 3))

    def exact(self, value: float) -> str:
        """Format a value that the user chose: as typed, or to three significant figures if it has many digits."""
        shown = self.display.effect(value)
        figures = 6 if f"{shown:.12g}" == f"{shown:.6g}" else 3
        return f"{float(f'{shown:.{figures}g}'):,.12g}".replace("-", "−") + "%" * self.display.is_percent

    def amount(self, value: float, precision: float | None = None) -> str:
        """Format a value with its unit, such as "33% of baseline", "1.2 hours" or "a risk ratio of 0.72"."""
        return self.named(self.number(value, precision))

    def named(self, number: str) -> str:
        """Add the unit to a formatted effect."""
        return f"{self._with_article} of {number}" if self.display.log_axis else f"{number} {self.suffix}"

    def size(self, number: str, *, named: bool = True) -> str:
        """Describe a formatted number as the size of a change, such as "33% of baseline" or "a factor of 1.5"."""
        if self.display.log_axis:
            return f"a factor of {number}"
        return f"{number} {self.suffix}" if named else number

    def chosen_size(self, value: float, mixed_directions: bool, *, named: bool = True) -> str:
        """Format the size of a change that the user chose, without its direction. A ratio of 0.8 gives "20%"."""
        if self.display.log_axis and not mixed_directions:
            return f"{float(f'{abs(100 * math.expm1(value)):.3g}'):,g}%"
        return self.size(self.exact(abs(value)), named=named)

    def estimated_size(self, value: float, mixed_directions: bool, precision: float | None) -> str:
        """Format the size of an estimated change, without its direction. A ratio of 0.72 gives "28%"."""
        if self.display.log_axis and not mixed_directions and abs(value) < math.log(_LARGEST_RATIO):
            places = decimals(self._rounding(value, precision or abs(value)))
            return f"{abs(100 * round(self.display.effect(value), places) - 100):,.{max(places - 2, 0)}f}%"
        return self.size(self.number(abs(value), precision))

    def shift(self, value: float, mixed_directions: bool, *, named: bool = False) -> str:
        """Format a value with its direction: "10% higher" or, if `named`, "10% of baseline higher".

        Unless `named`, a ratio is written as it would be typed, as in "× 0.8 (lower)".
        """
        way = ways(mixed_directions)[value > 0]
        if self.display.log_axis and not (named and value):
            return f"× {self.exact(value)}" + f" ({way})" * bool(value)
        return self.chosen_size(value, mixed_directions, named=named) + f" {way}" * bool(value)

    def difference(self, value: float, mixed_directions: bool) -> str:
        """Format an estimated difference with its direction, such as "0.97 SDs higher"."""
        size = self.estimated_size(value, mixed_directions, self.precision)
        return f"{size} {ways(mixed_directions)[value >= 0]}"

    def center(self, estimate: Estimate) -> str:
        """Format an estimate's median, rounded to suit the width of its interval."""
        return self.number(estimate.value, self.precision or estimate.upper - estimate.lower)

    def range(self, estimate: Estimate) -> str:
        """Format an estimate's interval, such as "−35.5% to −30.4%"."""
        if self.tested and estimate == self.tested.effect:
            return range_beside(estimate, self.tested.boundary, self)
        width = self.precision or estimate.upper - estimate.lower
        return f"{self.number(estimate.lower, width)} to {self.number(estimate.upper, width)}"

    def brief(self, estimate: Estimate) -> str:
        """Format an estimate and its interval, such as "−33.0% (−35.5% to −30.4%)"."""
        return f"{self.center(estimate)} ({self.range(estimate)})"

    def full(self, estimate: Estimate) -> str:
        """Format an estimate with its unit, the interval's level and the interval."""
        return f"{self.named(self.center(estimate))} ({self.level_name} {self.range(estimate)})"

    def full_change(self, estimate: Estimate) -> str:
        """Format an estimate that follows "changes by" or "differs by", with its unit and interval."""
        return f"{self.size(self.center(estimate))} ({self.level_name} {self.range(estimate)})"

    def for_parameter(self, parameter: str) -> "Units":
        """Return the formatter for a parameter, which may be an effect, an SD or a number with no unit."""
        if not on_effect_scale(parameter):
            return Units("absolute", "no unit", self.level)
        return self.for_spread() if priors.is_spread(parameter) else self

    def for_prior(self, parameter: str, field: str) -> "Units":
        """Return the formatter for one field of a parameter's prior. A ratio's SD is shown as a 95% factor."""
        units = self.for_parameter(parameter)
        width = replace(units, log_multiple=distributions.Z_95, of_spread=not units.display.log_axis)
        return units if field == "mean" else width

    def for_spread(self) -> "Units":
        """Return the formatter for SDs and widths on this scale."""
        return replace(self, of_spread=True)


def ways(mixed_directions: bool) -> tuple[str, str]:
    """Return the words for a negative and a positive effect."""
    return ("worse", "better") if mixed_directions else ("lower", "higher")


def decimals(precision: float) -> int:
    """Return the number of decimal places needed to reach the second significant figure of `precision`."""
    return max(1 - math.floor(math.log10(precision)), 0) if 0 < precision < math.inf else 0


def rounded(value: float, precision: float) -> str:
    """Format a value to the second significant figure of `precision`, with a true minus sign and never "−0"."""
    places = decimals(precision)
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


def chance(probability: float) -> str:
    """Format a probability as a percentage. Extremes are "over 99%" or "under 1%", since draws are limited."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def on_effect_scale(parameter: str) -> bool:
    """Return whether a parameter has the same unit as the treatment effect."""
    return prior_name(parameter) not in (*priors.UNITLESS, "study_share")


def parameter_label(parameter: str) -> str:
    """Return the plain name of a model parameter."""
    name, detail = prior_name(parameter), parameter.partition("[")[2][:-1]
    label = prior_label(name) if name in priors.Priors.model_fields else _OTHER_LABELS[name]
    if detail and name in ("time_trend_mean", "baseline_difference_mean"):
        return f"{label}, where {detail} is better"
    return f"{label}: {detail}" if detail else label


def effect_sentence(effect: Estimate, settings: Settings, mixed_directions: bool, units: Units) -> str:
    """Return the headline, such as "Treatment lowered pain by 33.0% of baseline; 95% interval 30.4% to 35.5%"."""
    width, falls = effect.upper - effect.lower, effect.value < 0
    boundary = units.tested.boundary if units.tested else 0.0
    up, down = ("improved", "worsened") if mixed_directions else ("raised", "lowered")
    outcome = units.subject(settings.outcome, mixed_directions)
    unclear = effect.lower < 0 < effect.upper
    opening = "The result is unclear. The best estimate is that treatment" if unclear else "Treatment"
    subject = f"{opening} {down if falls else up} {outcome}"
    lower, upper = (units.apart_from(x, boundary, width).lstrip("−") for x in (effect.lower, effect.upper))
    if units.display.log_axis:
        ratio = f"{units.name} {units.center(effect)}" + ", where above 1 is better" * mixed_directions
        if unclear and not units.as_printed(effect.value, width):
            subject = f"Treatment made no clear difference to {outcome}"
        elif not mixed_directions:
            subject += f" by {units.estimated_size(effect.value, mixed_directions, width)}"
        return f"{subject} ({ratio}; {units.level_name} {lower} to {upper})."
    if unclear:
        less, more = ways(mixed_directions)
        span = f"{lower} {less} to {upper} {more}"
        if units.number(abs(effect.value), width) == units.number(0, width):
            span = f"{lower} {units.suffix} {less} to {upper} {more}"
            return f"Treatment made no clear difference to {outcome}; {units.level_name} {span}."
    else:
        span = f"{upper} to {lower}" if effect.lower < 0 else f"{lower} to {upper}"
    return f"{subject} by {units.amount(abs(effect.value), width)}; {units.level_name} {span}."


def range_beside(estimate: Estimate, boundary: float, units: Units) -> str:
    """Format an interval with enough digits to show which side of `boundary` each limit is on."""
    precision = units.precision or estimate.upper - estimate.lower
    return " to ".join(units.apart_from(end, boundary, precision) for end in (estimate.lower, estimate.upper))


def brief_beside(estimate: Estimate, boundary: float, units: Units) -> str:
    """Format an estimate followed by its interval, which is rounded as in `range_beside`."""
    return f"{units.center(estimate)} ({range_beside(estimate, boundary, units)})"


def share(weight: float) -> str:
    """Format a proportion as a whole percentage."""
    return f"{rounded(100 * weight, 10)}%"


def joined(names: Sequence[str], most: int = 4) -> str:
    """Join names into a phrase such as "a, b and c" or "a, b, c, d and 7 more"."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names
    return f"{', '.join(first)} and {last}" if first else last


def apart_from_extra_trend(model: Model) -> str:
    """Return the words that qualify a comparison of uncontrolled studies' time trend with the control groups'."""
    return ", apart from the assumed extra trend" if model.trend_shifts.any() else ""


def quantity_label(model: Model, parameter: str) -> str:
    """Return a parameter's label, such as "Covariate slope: setting is home, against clinic"."""
    term = (model.regression.slopes | model.regression.multipliers | model.trend.slopes).get(parameter)
    if term is None or term.level is None:
        is_scale = parameter == "treatment_effect_sd" and "nu" in model.hyperparameters
        qualifier = (
            apart_from_extra_trend(model) * (parameter == GAP) + ", as the Student-t's scale" * is_scale
        )
        return parameter_label(parameter) + qualifier
    kind = parameter_label(parameter.partition("[")[0])
    return f"{kind}: {term.column} is {term.level}, against {term.against}"
