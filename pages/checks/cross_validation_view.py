"""The verdict, caption and chart of the cross-validation of the borrowed time trend."""

from collections.abc import Sequence

import altair as alt
import numpy as np
from scipy.stats import binom

from metadid_core.charts.style import (
    GREY,
    NAIVE_COLOUR,
    POOLED_COLOUR,
    effect_axis,
    effect_ticks,
    finish,
    layer,
    padded,
    span,
    tooltips,
)
from metadid_core.model.contrasts import TREND
from metadid_core.results.cross_validation import FEWEST_CONTROLLED, HeldOutPrediction
from metadid_core.results.fit import Fit
from metadid_core.results.model_verdict import COVERAGE_ALPHA
from metadid_core.studies.problems import count_of
from metadid_core.studies.study import by_study
from metadid_core.wording.units import ways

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
    covers, harms = binom.cdf(held, count, fit.settings.interval) >= COVERAGE_ALPHA, face < CLOSER * corrected

    if corrected < CLOSER * face:
        answer = "Correcting for the time trend helps here"
    else:
        answer = f"Correcting for the time trend {'does harm' if harms else 'makes little difference'} here"
    units, size = fit.units, min(corrected, face)
    sentences = [
        f"{answer}." if covers else f"{answer}, {'and' if harms else 'but'} its intervals are too narrow.",
        "With a study's control group hidden, the estimate misses the study's real result by an average of "
        f"{units.amount(corrected, size)} with the correction, and {units.amount(face, size)} without it.",
        f"Uncorrected estimates are {units.amount(abs(bias), size)} {ways(fit.mixed_directions)[bias > 0]} than the "
        "real results on average.",
        _coverage_sentence(fit, hidden),
        "With so few studies, this is weak evidence." * (count < FEW),
        _untested_sentence(fit, hidden),
    ]
    passed = False if harms or not covers else None if count < FEW else True
    return passed, " ".join(filter(None, sentences))


def _coverage_sentence(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> str:
    """Say how many corrected intervals contain the study's real result."""
    count, held = len(by_study(row.study for row in hidden)), sum(row.held for row in hidden)
    total = count_of(count) if count == len(hidden) else f"{len(hidden):,} rows, from {count_of(count)}"
    return f"The corrected {fit.units.level_name} contains the real result in {held:,} of {total}."


def _untested_sentence(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> str:
    """Say how many controlled studies could not be predicted, or return an empty string."""
    measured = (
        row for row, seen in zip(fit.model.studies, fit.model.contrasts.seen[:, TREND], strict=True) if seen
    )
    count = len(by_study(measured).keys() - {row.study.name for row in hidden})
    return f"A further {count_of(count)} could not be checked, for lack of similar studies." if count else ""


def borrowing_caption(fit: Fit) -> str:
    """Return the caption that explains the cross-validation chart."""
    return (
        "Uncontrolled studies are corrected with a time trend borrowed from other studies' control groups. To test "
        "that, each controlled study's own control group is hidden in turn, and the same correction is applied. "
        "A point on the diagonal matches the study's real result, and a circle is hollow if its "
        f"{fit.units.level_name} misses that result. {CANNOT_SHOW}"
    )


def borrowing_chart(fit: Fit, hidden: Sequence[HeldOutPrediction]) -> alt.LayerChart:
    """Plot each study's corrected and uncorrected estimates against its result with its control group."""
    units = fit.units.for_column(row.corrected for row in hidden)
    faces, corrected = [], []
    for row in hidden:
        own = {
            "name": row.study.id,
            "found": units.display.position(row.found),
            "truth": units.number(row.found, units.precision),
        }
        text = units.number(row.face_value, units.precision)
        faces.append(
            own
            | {"way": FACE_VALUE, "value": units.display.position(row.face_value), "text": text, "fill": 0.6}
        )
        corrected.append(own | {"way": CORRECTED, **span(row.corrected, units), "fill": 0.9 * row.held})

    rows = faces + corrected
    across = padded(units.display.position(row.found) for row in hidden)
    x = effect_axis("found", units.axis("Result with the control group"), across, units)
    y = alt.Y(
        "value:Q",
        title=units.axis("Estimate without it"),
        scale=alt.Scale(zero=False, nice=False, padding=10),
        axis=effect_ticks(units),
    )
    ways_shown, legend = [CORRECTED, FACE_VALUE], alt.Legend(title=None)
    colours = alt.Scale(domain=ways_shown, range=[POOLED_COLOUR, NAIVE_COLOUR])
    diagonal = layer([{"found": end, "value": end} for end in across])
    bars = layer(corrected).mark_rule(color=POOLED_COLOUR, opacity=0.35)
    layers = [
        diagonal.mark_line(color=GREY, strokeDash=[5, 4], strokeWidth=1.5).encode(x=x, y=y),
        *[bars.encode(x=x, y=alt.Y("lower:Q"), y2=alt.Y2("upper:Q"))] * (len(hidden) <= MOST_INTERVALS),
        layer(rows)
        .mark_point(size=70 if len(hidden) <= MOST_INTERVALS else 30, opacity=1, strokeWidth=1.2)
        .encode(
            x=x,
            y=y,
            fill=alt.Fill("way:N", scale=colours, legend=legend),
            stroke=alt.Stroke("way:N", scale=colours, legend=legend),
            shape=alt.Shape(
                "way:N", scale=alt.Scale(domain=ways_shown, range=["circle", "triangle-up"]), legend=legend
            ),
            fillOpacity=alt.FillOpacity("fill:Q", scale=None),
            tooltip=tooltips(name="Study", way="Estimate", text="Without the control group", truth="With it"),
        ),
    ]
    return finish(layers, 380)
