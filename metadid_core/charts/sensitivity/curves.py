"""Curves of the pooled effect, for sweeps, the tipping point and scenarios."""

from collections.abc import Sequence
from itertools import cycle
from typing import Literal

import altair as alt
import numpy as np

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.sensitivity.marks import (
    by_status,
    choosable,
    conclusion_region,
    effect_domain,
    refit_row,
    refit_tooltips,
)
from metadid_core.charts.style import (
    DESIGN_COLOURS,
    GREY,
    INK,
    POOLED_COLOUR,
    Row,
    effect_ticks,
    finish,
    layer,
    padded,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refits import Conclusion, Refit
from metadid_core.results.sensitivity.scenarios import ScenarioFits
from metadid_core.results.sensitivity.sweeps import Sweep
from metadid_core.results.sensitivity.tipping import Tipping
from metadid_core.wording.claim import OWN
from metadid_core.wording.units import Units

HEIGHT = 320
COLOURS = ("#E69F00", "#009E73", "#0B7FC2", "#CC79A7", "#D55E00", "#56B4E9", "#8A8F98", "#B5A800")


def sweep_chart(sweep: Sweep) -> alt.LayerChart:
    """Draw the pooled effect and its interval against the swept setting."""
    knob, position = sweep.knob, sweep.knob.units.display.position
    rows = _rows(sweep.fit, sweep.values, knob.units)
    ends = [position(min(knob.stops)), position(max(knob.stops))]
    decades = [
        10.0**power for power in range(-12, 13) if knob.logarithmic and ends[0] <= 10.0**power <= ends[1]
    ]
    x = alt.X(
        "x:Q",
        title=f"{knob.label}, in {knob.axis}" if knob.axis else knob.label,
        scale=alt.Scale(type="log" if knob.logarithmic else "linear", domain=ends, nice=False, padding=12),
        axis=alt.Axis(format=",~r", values=decades)
        if len(decades) > 2
        else effect_ticks(knob.units, "x", tickCount=8),
    )
    if knob.ticks:
        scale = alt.Scale(type="symlog", constant=knob.ticks[1], domain=ends, nice=False, padding=12)
        x = alt.X("x:Q", title=knob.label, scale=scale, axis=alt.Axis(format="~r", values=sorted(knob.ticks)))
    current = [] if knob.current is None else _marker(OWN, position(knob.current))
    return finish([*_path(sweep.fit, rows, x), *current], HEIGHT)


def tipping_chart(tipping: Tipping) -> alt.LayerChart:
    """Draw the pooled effect against the extra time trend, marking the tipping point and the control groups."""
    fit, position = tipping.fit, tipping.fit.units.display.position
    start, reach = position(fit.settings.pp_trend_shift), position(_reach(tipping))
    near = [row for row in _rows(fit, tipping.shifts, fit.units) if abs(row["x"] - start) <= 1.001 * reach]
    low, high = padded([start - reach, start + reach], 0.02)
    turned = f"; above {fit.units.null_name} is better" if fit.mixed_directions else ""
    x = alt.X(
        "x:Q",
        title=f"Extra trend in uncontrolled studies ({fit.units.name}{turned})",
        scale=alt.Scale(domain=[low, high], nice=False),
        axis=effect_ticks(fit.units, "x", tickCount=8),
    )
    # Enough quantiles of a long list look the same as all of it.
    seen = np.sort(position(tipping.seen))[:: len(tipping.seen) // 300 + 1].tolist()
    rug = layer([{"x": value} for value in seen if low <= value <= high])
    layers = [
        *_path(fit, near, x),
        rug.mark_rule(color=DESIGN_COLOURS["did"], strokeWidth=2, y=HEIGHT - 14, y2=HEIGHT).encode(
            x=alt.X("x:Q")
        ),
    ]
    if tipping.point is None:
        layers += _marker(OWN, start)
    else:  # the names face away from each other, however close their lines are
        above = position(tipping.point) > start
        layers += _marker(OWN, start, "right" if above else "left")
        layers += _marker("Tipping point", position(tipping.point), "left" if above else "right", "bold")
    return finish(layers, HEIGHT)


def _reach(tipping: Tipping) -> float:
    """Return half the width of the x axis, in coarse steps so that the axis seldom changes as a slider moves."""
    start = tipping.fit.settings.pp_trend_shift
    distances = sorted({round(abs(shift - start), 12) for shift in tipping.shifts.values()}, reverse=True)
    if tipping.point is None:
        return distances[0]
    needed = max(1.2 * abs(tipping.point - start), np.abs(tipping.seen - start).max(initial=0))
    return min((distance for distance in distances[::3] if distance >= needed), default=distances[0])


def _rows(fit: Fit, values: dict[Refit, float], units: Units) -> list[Row]:
    """Return chart data for the successful refits, with the setting's value as `x`."""
    conclusion = Conclusion.of(fit)
    return [
        {**refit_row(fit, conclusion, refit, place), "x": units.display.position(value)}
        for place, (refit, value) in enumerate(values.items())
        if refit.effect
    ]


def _path(fit: Fit, rows: Sequence[Row], x: alt.X) -> list[alt.Chart]:
    """Return the layers that draw the estimates as a line with a band and clickable points."""
    domain = effect_domain(fit, rows, (0, Conclusion.of(fit).boundary))
    y = alt.Y(
        "lower:Q",
        title=[fit.units.axis(), f"with {fit.units.level_name}"],
        scale=alt.Scale(domain=list(domain), nice=False, zero=False),
        axis=effect_ticks(fit.units, tickCount=6),
    )
    path = layer(rows).encode(x=x)
    return [
        *conclusion_region(fit, domain, "y"),
        path.mark_area(color=POOLED_COLOUR, opacity=0.25, clip=True).encode(y=y, y2=alt.Y2("upper:Q")),
        path.mark_line(color=POOLED_COLOUR).encode(y=alt.Y("value:Q")),
        path.mark_point(filled=True, opacity=1, size=70).encode(y=alt.Y("value:Q"), **by_status(legend=True)),
        choosable(
            path.mark_point(filled=True, color=GREY, size=500, cursor="pointer").encode(
                y=alt.Y("value:Q"), tooltip=refit_tooltips(fit, "Value")
            )
        ),
    ]


def _marker(
    label: str,
    x: float,
    align: Literal["left", "center", "right"] = "center",
    weight: Literal["normal", "bold"] = "normal",
) -> list[alt.Chart]:
    """Return the layers for a vertical line with its label above the plot."""
    marker, dx = layer([{"x": x}]).encode(x=alt.X("x:Q")), {"left": 3, "center": 0, "right": -3}[align]
    return [
        marker.mark_rule(color=INK, y=0, y2=HEIGHT, strokeWidth=2 if weight == "bold" else 1),
        marker.mark_text(text=label, y=-9, dx=dx, align=align, fontWeight=weight),
    ]


def scenario_chart(scenarios: ScenarioFits) -> alt.LayerChart:
    """Overlay the posteriors of the scenarios. One that equals the main analysis is dashed, so both can be seen."""
    own = scenarios.fit
    curves = [Curve(OWN, own.marginal())]
    for (scenario, fit), colour in zip(scenarios.fits.items(), cycle(COLOURS)):
        if isinstance(fit, Fit):
            curves.append(Curve(f"“{scenario.name}”", fit.marginal(), colour, ghost=fit is own))
    boundary = Conclusion.of(own).boundary
    markers = [("Smallest effect that matters", boundary)] if boundary else []
    return density_chart(curves, own.units, Window.around(*(c.marginal for c in curves)), markers=markers)
