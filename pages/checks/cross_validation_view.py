"""The verdict, caption and chart of the cross-validation of the borrowed time trend."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress

import altair as alt
import numpy as np
from scipy.stats import binom

from metadid_core.charts import style
from metadid_core.engines import FitError
from metadid_core.model import TREND
from metadid_core.results import (
    FEWEST_CONTROLLED,
    Fit,
    HeldOutPrediction,
    cross_validate_trend,
    model_verdict,
)
from metadid_core.studies import by_study, count_of

TITLE = "Does borrowing work here?"
CORRECTED, FACE_VALUE = "Corrected for time trend", "Uncorrected"
TOO_FEW = (
    f"This check needs at least {FEWEST_CONTROLLED} studies that measured change in a control group, so that each "
    "can be predicted from the others. They must share the direction of benefit, and any category that the time "
    "trend depends on."
)
CANNOT_SHOW = (
    "The check uses only controlled studies, so it cannot show that uncontrolled studies behave alike."
)
# Two mean absolute errors count as different when one is below this share of the other.
CLOSER = 0.9
# Below this many studies, chance decides much of the verdict.
FEW = 10
# Intervals for more rows than this would hide the points.
MOST_INTERVALS = 60


def borrowing_verdict(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> tuple[bool | None, str]:
    """Judge whether correcting for the time trend improves on not correcting, and explain why.

    The flag is None for a pass on too few studies. Each study counts once, however many rows it has.
    """
    weights, found = np.array([(row.weight, row.found) for row in hidden]).T
    errors = np.array([(row.corrected.value, row.face_value) for row in hidden]).T - found
    corrected, face = np.average(np.abs(errors), axis=1, weights=weights).tolist()
    bias = float(np.average(errors[1], weights=weights))
    count, held = round(weights.sum()), round(weights @ [row.held for row in hidden])
    covers = binom.cdf(held, count, fit.settings.interval) >= model_verdict.COVERAGE_ALPHA
    harms = face < CLOSER * corrected

    outcome = "helps" if corrected < CLOSER * face else "adds error" if harms else "makes little difference"
    answer = f"Correcting for the time trend {outcome} here"
    units, size = fit.units, min(corrected, face)
    overstated = replace(units, precision=size).difference(bias, fit.mixed_directions)
    example = " (a factor of 1.25 is 25% too high or 20% too low)" * units.display.log_axis
    sentences = [
        f"{answer}." if covers else f"{answer}, {'and' if harms else 'but'} its intervals are too narrow.",
        "With a study's control group hidden, the estimate misses the study's real result, on average, by "
        f"{units.size(units.number(corrected, size))} with the correction, and "
        f"{units.size(units.number(face, size))} without it{example}.",
        f"Without the correction, treatment seems to leave the outcome {overstated} than it really did, on average.",
        _coverage_sentence(fit, hidden),
        "With so few studies, this is weak evidence." * (count < FEW),
        _untested_sentence(fit, hidden),
    ]
    passed = False if harms or not covers else None if count < FEW else True
    return passed, " ".join(filter(None, sentences))


def with_borrowing(verdict: tuple[bool | None, str], fit: Fit) -> tuple[bool | None, str]:
    """Fail a verdict if the model corrects for the time trend, and that correction fails its check."""
    with suppress(FitError):
        hidden = cross_validate_trend(fit) if fit.model.adds_trend.any() else []
        if hidden and borrowing_verdict(fit, hidden)[0] is False:
            weak = ", on weak evidence from few studies" * (len(by_study(row.study for row in hidden)) < FEW)
            failed = f"The correction for the time trend failed its check (“{TITLE}”){weak}."
            return False, f"{failed} Other checks: {verdict[1]}"
    return verdict


def _coverage_sentence(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> str:
    """Say how many corrected intervals contain the study's real result."""
    count, held = len(by_study(row.study for row in hidden)), sum(row.held for row in hidden)
    total = count_of(count) if count == len(hidden) else f"{len(hidden):,} rows, from {count_of(count)}"
    return f"The corrected {fit.units.level_name} contains the real result in {held:,} of {total}."


def _untested_sentence(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> str:
    """Say how many controlled studies could not be predicted, or return an empty string."""
    measured = compress(fit.model.studies, fit.model.contrasts.seen[:, TREND])
    count = len(by_study(measured).keys() - {row.study.name for row in hidden})
    return f"A further {count_of(count)} could not be checked, for lack of similar studies." if count else ""


def borrowing_caption(fit: Fit) -> str:
    """Return the caption that explains the cross-validation chart."""
    return (
        "Uncontrolled studies are corrected with a time trend borrowed from other studies' control groups. To test "
        "that, each controlled study's own control group is hidden in turn, and the same correction is applied. "
        "A point on the dashed line matches the study's real result, and a circle is hollow if its "
        f"{fit.units.level_name} misses that result. {CANNOT_SHOW}"
    )


def borrowing_chart(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> alt.LayerChart:
    """Plot each study's corrected and uncorrected estimates against its result with its control group."""
    units = fit.units.for_column(row.corrected for row in hidden)
    position, number = units.display.position, partial(units.number, precision=units.precision)
    faces, corrected = [], []
    for row in hidden:
        own = {"name": row.study.id, "found": position(row.found), "truth": number(row.found)}
        face = {"value": position(row.face_value), "text": number(row.face_value)}
        faces.append(own | {"way": FACE_VALUE, **face, "fill": 0.6})
        corrected.append(own | {"way": CORRECTED, **style.span(row.corrected, units), "fill": 0.9 * row.held})

    across, few = style.padded(position(row.found) for row in hidden), len(hidden) <= MOST_INTERVALS
    x = style.effect_axis("found", units.axis("Result with the control group"), across, units)
    y = style.effect_y("value", units.axis("Estimate without it"), units, nice=False, padding=10)
    colours, legend = (
        style.lookup({CORRECTED: style.POOLED_COLOUR, FACE_VALUE: style.NAIVE_COLOUR}),
        alt.Legend(title=None),
    )
    shapes = style.lookup({CORRECTED: "circle", FACE_VALUE: "triangle-up"})
    look = {
        "fill": alt.Fill("way:N", scale=colours, legend=legend),
        "stroke": alt.Stroke("way:N", scale=colours, legend=legend),
        "shape": alt.Shape("way:N", scale=shapes, legend=legend),
        "fillOpacity": alt.FillOpacity("fill:Q", scale=None),
        "tooltip": style.tooltips(
            name="Study", way="Estimate", text="Without the control group", truth="With it"
        ),
    }
    diagonal = [{"found": end, "value": end} for end in across]
    layers = [
        style.layer(diagonal, x=x, y=y).mark_line(color=style.GREY, strokeDash=[5, 4], strokeWidth=1.5),
        *[
            style.layer(corrected, x=x, y="lower", y2="upper").mark_rule(
                color=style.POOLED_COLOUR, opacity=0.6
            )
        ]
        * few,
        style.layer(faces + corrected, x=x, y=y, **look).mark_point(
            size=70 if few else 30, opacity=1, strokeWidth=1.2
        ),
    ]
    return style.finish(layers, 380)
