"""The specification curve: every combination's estimate, above the choices that make it up."""

import altair as alt

from metadid_core.charts.sensitivity.marks import (
    PLACE,
    by_status,
    choosable,
    conclusion_region,
    effect_domain,
    trial_row,
    trial_tooltips,
)
from metadid_core.charts.style import GREY, INK, NAIVE_COLOUR, effect_ticks, finish, layer
from metadid_core.results.sensitivity.conclusion import Conclusion
from metadid_core.results.sensitivity.specifications import SpecificationCurve
from metadid_core.wording.trial_tables import OWN

# Pixels. Both panels are drawn in one view, so that a click anywhere in a column chooses it.
CURVE_HEIGHT, PANEL_GAP, ROW_HEIGHT, TOPIC_GAP = 260, 24, 17, 7


def specification_chart(curve: SpecificationCurve) -> alt.LayerChart:
    """Draw the estimates of all combinations in order, above a grid that marks the choices in each."""
    fit, trials, conclusion = curve.fit, curve.ranked, Conclusion.of(curve.fit)
    rows = [trial_row(fit, conclusion, trial, place) for place, trial in enumerate(trials)]
    naive = [curve.naive.effect.value] if curve.naive and curve.naive.effect else []
    domain = effect_domain(fit, rows, naive)
    topics = list(dict.fromkeys(option.topic for option in curve.options))
    heights = {
        option: CURVE_HEIGHT + PANEL_GAP + ROW_HEIGHT * i + TOPIC_GAP * topics.index(option.topic)
        for i, option in enumerate(curve.options)
    }
    ticks = layer(
        [
            {"at": heights[option], "status": row["status"], PLACE: row[PLACE]}
            for trial, row in zip(trials, rows, strict=True)
            for option in curve.combinations.get(trial, ())
        ]
    )

    x = alt.X(
        f"{PLACE}:O",
        title="Combinations, from the lowest estimate to the highest",
        scale=alt.Scale(domain=list(range(len(rows))), padding=0),
        axis=alt.Axis(labels=False, ticks=False, domain=False),
    )
    y = alt.Y(
        "lower:Q",
        title=[fit.units.axis(), f"with {fit.units.level_name}"],
        scale=alt.Scale(domain=list(domain), range=[CURVE_HEIGHT, 0], nice=False, zero=False, clamp=True),
        axis=effect_ticks(fit.units, tickCount=6, titleY=CURVE_HEIGHT / 2, titleX=-75),
    )
    at, style = alt.Y("at:Q", scale=None), by_status(legend=True)
    drawn = (PLACE, "status", "value", "lower", "upper")
    estimates = layer([{field: row[field] for field in drawn} for row in rows]).encode(
        x=x, color=style["color"]
    )
    own = layer([row for row in rows if row["label"] == OWN]).encode(x=x)
    names = layer([{"at": height, "label": option.label} for option, height in heights.items()]).encode(y=at)
    contrast = layer([{"value": fit.units.display.position(value)} for value in naive]).encode(
        y=alt.Y("value:Q")
    )
    size = 20 if len(rows) > 80 else 70
    layers = [
        *conclusion_region(fit, domain, "y"),
        estimates.mark_rule(opacity=0.45, strokeWidth=2).encode(y=y, y2=alt.Y2("upper:Q")),
        estimates.mark_point(filled=True, opacity=1, size=size).encode(
            y=alt.Y("value:Q"), shape=style["shape"]
        ),
        own.mark_rule(color=INK, strokeWidth=2).encode(y=alt.Y("lower:Q"), y2=alt.Y2("upper:Q")),
        own.mark_rule(color=INK, opacity=0.4, y=0, y2=CURVE_HEIGHT),
        own.mark_text(y=-9).encode(text=alt.Text("label:N")),
        contrast.mark_rule(color=NAIVE_COLOUR, strokeDash=[6, 4]),
        contrast.mark_text(color=NAIVE_COLOUR, text="Naive model", x="width", dx=6, align="left"),
        names.mark_rule(color=GREY, opacity=0.25),
        names.mark_text(x=-10, align="right").encode(text=alt.Text("label:N")),
        ticks.mark_point(filled=True, opacity=1, size=size).encode(x=x, y=at, **style),
        choosable(
            layer(rows).mark_rect(color=GREY, cursor="pointer").encode(x=x, tooltip=trial_tooltips(fit))
        ),
    ]
    return finish(layers, max(heights.values(), default=CURVE_HEIGHT) + ROW_HEIGHT)
