"""Checks on a row's counts of events, and the conversion of a reported ratio to the log scale."""

import math
from collections.abc import Collection, Iterator, Mapping
from statistics import NormalDist

from metadid_core.studies import words
from metadid_core.studies.columns import EVENTS, MEANS, RATIOS, required_events
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.numbers import quote
from metadid_core.studies.percents import has_percent_sign
from metadid_core.studies.study import DESIGNS, Design, ScaleName

#: A problem's code, column, cause and remedy.
Fault = tuple[str, str, str, str]
#: The width of a 95% confidence interval, in standard errors.
_INTERVAL_WIDTH = 2 * NormalDist().inv_cdf(0.975)


def event_faults(design: Design, text: Mapping[str, str], given: Collection[str]) -> Iterator[Fault]:
    """Yield the errors of a row of events. `given` names its filled numeric columns.

    A row needs no denominator, since its exposures may be equal. But if one cell has a denominator, all need one.
    """
    needed = required_events(design)
    if means := [name for name in MEANS if name in given]:
        cause = "This row gives both means and numbers of events."
        yield "means_and_events", means[0], cause, "Clear one kind, and enter it as another outcome."
    for column in needed:
        if column not in given:
            cause = f"This is missing, and the {DESIGNS[design].label.lower()} design needs it."
            yield "missing_value", column, cause, "Type the number of events, or leave the study out."
    for column in EVENTS:
        if column in given and has_percent_sign(text[column]):
            cause = f"{quote(text[column])} is a percentage, but this must be a number of events."
            yield (
                "percent_events",
                column,
                cause,
                "Multiply it by the number of people, and round the result.",
            )

    exposures = [name.replace("events", "exposure") for name in needed]
    sizes = [name.replace("events", "n") for name in needed]
    if any(name in given for name in exposures):
        lacking = [name for name in exposures if name not in given]
    else:
        lacking = [name for name in sizes if name not in given and f"n_{name.split('_')[2]}" not in given]
    for column in lacking if len(lacking) < len(needed) else ():
        cause = "This is missing, although the row gives it for its other counts of events."
        yield "missing_value", column, cause, "Type the value, or leave the study out."


def ratio_faults(
    text: Mapping[str, str], values: Mapping[str, float], scale: ScaleName | None
) -> Iterator[Fault]:
    """Yield the errors of a reported ratio or log ratio. `values` has the row's valid numbers."""
    is_ratio = scale is not None and DISPLAYS[scale].log_axis
    if values.keys().isdisjoint(RATIOS):
        if scale and is_ratio and words.squash(text["effect_scale"]) not in words.LOG_RATIO_WORDS:
            name = DISPLAYS[scale].name
            remedy = (
                f"If it is the logarithm, type “log {name}” here. If it is the ratio, move it to the column "
                "effect_ratio, and type its 95% limits under ratio_lower and ratio_upper."
            )
            yield "ratio_or_logarithm", "effect_scale", f"Is the effect the {name} or its logarithm?", remedy
        return
    if scale and not is_ratio:
        remedy = "Type odds ratio, risk ratio, rate ratio or ratio of means."
        yield (
            "not_a_ratio_scale",
            "effect_scale",
            "The row gives a ratio, but this is not a kind of ratio.",
            remedy,
        )
    ratio, lower, upper = (values.get(name, math.nan) for name in RATIOS)
    if lower >= upper or ratio < lower or ratio > upper:
        cause = f"The ratio, {ratio:g}, must lie between its lower limit, {lower:g}, and its upper limit, {upper:g}."
        yield "ratio_outside_interval", "effect_ratio", cause, "Check all three against the paper."
    for column in ("trend", "imbalance"):
        if values.get(column, 1) <= 0:
            cause = f"Beside a reported ratio this is a ratio too, so it must be above zero, not {values[column]:g}."
            yield "out_of_range", column, cause, "Type the ratio, and the standard error of its logarithm."


def on_log_scale(values: Mapping[str, float]) -> dict[str, float]:
    """Return the logarithms of a row's reported ratios, and the standard error that its interval implies."""
    ratio, lower, upper = (math.log(values[name]) for name in RATIOS)
    biases = {name: math.log(values[name]) for name in ("trend", "imbalance") if name in values}
    se = (upper - lower) / _INTERVAL_WIDTH
    return {"effect": ratio, "effect_se": se, "off_centre": abs(ratio - (lower + upper) / 2) / se, **biases}
