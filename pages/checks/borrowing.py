"""What hiding the control arms shows, in words and as a chart that suit a screen and a paper alike."""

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
from metadid_core.model.readings import TREND
from metadid_core.results.fit import Fit
from metadid_core.studies.lists import count_of
from metadid_core.studies.study import by_study
from metadid_core.wording.units import ways
from pages.checks.hidden_controls import FEWEST_CONTROLLED, Hidden
from pages.checks.verdict import SURPRISING

TITLE = "Does borrowing work here?"
CORRECTED, FACE_VALUE = "Corrected by the borrowed trend", "At face value"
TOO_FEW = (
    f"This needs at least {FEWEST_CONTROLLED} studies that measured change in a control arm: one to hide, and two to "
    "predict it from. They must agree on which way is better, and in any category that the trend depends on."
)
CANNOT_SHOW = "This cannot show that uncontrolled studies are like controlled ones: it tests only the latter."
# Two typical misses are told apart when one is below this share of the other.
CLOSER = 0.9
# Below this many studies, chance decides much of the verdict.
FEW = 10
# Intervals for more rows than this would hide the points.
MOST_INTERVALS = 60


def borrowing_verdict(fit: Fit, hidden: Sequence[Hidden]) -> tuple[bool | None, str]:
    """Whether borrowing passes, and why. Each study counts once, however many rows it has."""
    weights, found = np.array([(row.weight, row.found) for row in hidden]).T
    errors = np.array([(row.corrected.value, row.face_value) for row in hidden]).T - found
    corrected, face = np.average(np.abs(errors), axis=1, weights=weights).tolist()
    lean = float(np.average(errors[1], weights=weights))
    count, held = round(weights.sum()), round(weights @ [row.held for row in hidden])
    covers, harms = binom.cdf(held, count, fit.settings.interval) >= SURPRISING, face < CLOSER * corrected

    if corrected < CLOSER * face:
        answer = "Borrowing helps here"
    else:
        answer = f"Borrowing {'does worse than' if harms else 'does about as well as'} face value here"
    units, size = fit.units, min(corrected, face)
    sentences = [
        f"{answer}." if covers else f"{answer}, {'and' if harms else 'but'} its intervals are too narrow.",
        f"With its control arm hidden, a study's corrected estimate misses what it really found by "
        f"{units.amount(corrected, size)} on average, and its face value by {units.number(face, size)}.",
        f"Face values come out {units.number(abs(lean), size)} {ways(fit.mixed_directions)[lean > 0]} on balance, "
        "which pooling does not average away.",
        _held(fit, hidden),
        "So few studies are a weak test." * (count < FEW),
        _untested(fit, hidden),
    ]
    passed = False if harms or not covers else None if count < FEW else True
    return passed, " ".join(filter(None, sentences))


def _held(fit: Fit, hidden: Sequence[Hidden]) -> str:
    count, held = len(by_study(row.study for row in hidden)), sum(row.held for row in hidden)
    total = count_of(count) if count == len(hidden) else f"{len(hidden):,} rows, from {count_of(count)}"
    return f"The corrected {fit.units.level_name} holds the finding in {held:,} of {total}."


def _untested(fit: Fit, hidden: Sequence[Hidden]) -> str:
    measured = (
        row for row, seen in zip(fit.model.studies, fit.model.readings.seen[:, TREND], strict=True) if seen
    )
    count = len(by_study(measured).keys() - {row.study.name for row in hidden})
    return f"Too few others are like a further {count_of(count)} for a prediction." if count else ""


def borrowing_caption(fit: Fit) -> str:
    return (
        "Each controlled study in turn loses its control arm, whose change is predicted from the other studies "
        "and taken from the treated arm's. A point on the diagonal recovers what the study really found. Hollow "
        f"points are those whose {fit.units.level_name} misses it. {CANNOT_SHOW}"
    )


def borrowing_chart(fit: Fit, hidden: Sequence[Hidden]) -> alt.LayerChart:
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
    x = effect_axis("found", units.axis("What the study found with its control"), across, units)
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
            tooltip=tooltips(name="Study", way="Estimate", text="Without its control", truth="With it"),
        ),
    ]
    return finish(layers, 380)
