"""The charts of the sensitivity analyses: forest plots of refits, the specification curve and sweeps."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, Literal

import altair as alt
import numpy as np

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.style import (
    CHARACTER,
    DESIGN_COLOURS,
    GREY,
    INK,
    NAIVE_COLOUR,
    PHONE,
    POOLED_COLOUR,
    TEXT_GAP,
    Row,
    effect_axis,
    effect_ticks,
    finish,
    layer,
    no_effect_line,
    on_phone,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import Overview
from metadid_core.results.sensitivity.refits import FitSummary, Refit, claim, fitted
from metadid_core.results.sensitivity.scenarios import ScenarioFits
from metadid_core.results.sensitivity.specifications import SpecificationCurve
from metadid_core.results.sensitivity.sweeps import Sweep
from metadid_core.results.sensitivity.tipping import Tipping
from metadid_core.wording.claim import FAILS, HOLDS, NOT_COUNTED, OWN
from metadid_core.wording.units import Units

STATUS_COLOURS = {HOLDS: POOLED_COLOUR, FAILS: GREY, NOT_COUNTED: NAIVE_COLOUR}
STATUS_SHAPES = {
    HOLDS: "circle",
    FAILS: "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z",
    NOT_COUNTED: "diamond",
}
REGION_COLOUR = "#009E73"
# The selection that a click makes, and the field of the rows that says which trial was chosen.
CHOICE, PLACE = "choice", "place"
# An interval that only a prior bounds is cut off this many of the fit's own widths away.
REACH = 5


def refit_row(fit: Fit, refit: Refit, place: int) -> Row:
    """Return one refit as chart data: its label, status, estimate and formatted numbers."""
    row = {PLACE: place, "label": refit.label, "status": refit.status(claim(fit)), "text": "", "spread": ""}
    if isinstance(result := refit.result, FitSummary):
        row |= span(result.effect, fit.units)
        row["text"] = f"{claim(fit).number(result.effect.value)} ({claim(fit).interval(result.effect)})"
        row["spread"] = claim(fit).spread(result.spread.value)
    return row


def refit_tooltips(fit: Fit, title: str = "Analysis") -> list[alt.Tooltip]:
    """Return the tooltips for data made by `refit_row`."""
    effect = f"Effect ({fit.units.level_name})"
    return tooltips(label=title, text=effect, spread="Heterogeneity (SD)", status="Conclusion")


def effect_domain(fit: Fit, rows: Iterable[Row], include: Iterable[float] = ()) -> tuple[float, float]:
    """Return axis limits that cover every estimate and `include`, cutting off very wide intervals."""
    own, rows = span(fit.estimate(), fit.units), [row for row in rows if "value" in row]
    needed = [own["lower"], own["upper"], *(fit.units.display.position(x) for x in include)]
    needed += [row["value"] for row in rows]
    reach = REACH * (own["upper"] - own["lower"])
    low, high = min(needed) - reach, max(needed) + reach
    return padded([*needed, *(min(max(row[end], low), high) for row in rows for end in ("lower", "upper"))])


def by_status(legend: bool = False) -> dict[str, Any]:
    """Return colour and shape encodings that show whether the conclusion holds in each row."""
    key = (
        alt.Legend(title="Conclusion", titleOrient="left", offset=42, values=[HOLDS, FAILS])
        if legend
        else None
    )
    return {
        "color": alt.Color("status:N", scale=_scale(STATUS_COLOURS), legend=key),
        "shape": alt.Shape("status:N", scale=_scale(STATUS_SHAPES), legend=key),
    }


def conclusion_region(fit: Fit, domain: tuple[float, float], axis: Literal["x", "y"]) -> list[alt.Chart]:
    """Return layers that shade the effects which support the conclusion, with a line at the threshold."""
    conclusion, (low, high) = claim(fit), domain
    boundary = fit.units.display.position(conclusion.boundary)
    region = layer(
        [{"value": min(max(boundary, low), high), "end": high if conclusion.direction == "higher" else low}]
    )
    edge: Row = {"x": alt.X("value:Q")} if axis == "x" else {"y": alt.Y("value:Q")}
    area: Row = edge | ({"x2": alt.X2("end:Q")} if axis == "x" else {"y2": alt.Y2("end:Q")})
    return [
        region.mark_rect(color=REGION_COLOUR, opacity=0.1).encode(**area),
        region.mark_rule(color=INK, strokeDash=[2, 3], opacity=float(low <= boundary <= high)).encode(**edge),
    ]


def choosable(targets: alt.Chart) -> alt.Chart:
    """Make invisible marks light up under the pointer, and report a click as the selection `CHOICE`."""
    lit = alt.selection_point("lit", fields=[PLACE], on="pointerover", clear="pointerout")
    choice = alt.selection_point(CHOICE, fields=[PLACE], toggle=False)
    opacity = alt.OpacityValue(0, condition={"param": lit.name, "value": 0.15, "empty": False})
    chart: alt.Chart = targets.encode(opacity=opacity).add_params(lit, choice)
    return chart


def _scale(styles: Mapping[str, str]) -> alt.Scale:
    return alt.Scale(domain=list(styles), range=list(styles.values()))


ROW_HEIGHT, LINE_HEIGHT, NAME_WIDTH = 34, 14, 310
ONE_LINE = 44  # characters
# Pixels. Both panels are drawn in one view, so that a click anywhere in a column chooses it.
CURVE_HEIGHT, PANEL_GAP, CHOICE_HEIGHT, TOPIC_GAP = 260, 24, 17, 7


def overview_chart(fit: Fit, overview: Overview) -> alt.LayerChart:
    """Draw the sensitivity overview as a forest plot with one row for each alternative."""
    return refit_chart(fit, overview.refits, contrasts=overview.contrasts)


def refit_chart(
    fit: Fit, refits: Sequence[Refit], *, contrasts: Sequence[Refit] = (), zoom: bool = False
) -> alt.LayerChart:
    """Draw refits as a forest plot, with the first as the reference. With `zoom`, the axis need not include zero."""
    units = fit.units
    rows = [refit_row(fit, refit, place) for place, refit in enumerate(refits)]
    for contrast in fitted(contrasts):
        rows[refits.index(contrast)]["status"] = NOT_COUNTED
    domain = effect_domain(fit, rows, () if zoom else (0, fit.boundary))
    x = effect_axis("lower", f"{units.axis()}, with {units.level_name}", domain, units)
    y = alt.Y(f"{PLACE}:O", scale=alt.Scale(domain=list(range(len(rows))), padding=0), axis=None)
    marks = layer([row for row in rows if "value" in row]).encode(y=y, color=by_status()["color"])
    layers = [
        *conclusion_region(fit, domain, "x"),
        *no_effect_line(domain),
        layer(rows[:1]).mark_rule(color=POOLED_COLOUR, opacity=0.5).encode(x=alt.X("value:Q")),
        marks.mark_rule(strokeWidth=3, clip=True).encode(x=x, x2=alt.X2("upper:Q")),
        marks.mark_point(filled=True, size=130, opacity=1).encode(
            x=alt.X("value:Q"), shape=by_status()["shape"]
        ),
        *_text(rows, y),
        choosable(
            layer(rows).mark_rect(color=GREY, cursor="pointer").encode(y=y, tooltip=refit_tooltips(fit))
        ),
    ]
    return finish(layers, ROW_HEIGHT * len(rows), rows=True)


def _text(rows: Sequence[Row], y: alt.Y) -> list[alt.Chart]:
    """Return the text layers: labels at the left, and numbers and verdicts at the right.

    A phone has room only for the effect at the right, so each label is drawn above its row.
    """

    def cells(field: str, dx: float) -> list[Row]:
        return [{PLACE: row[PLACE], "cell": row[field], "dx": dx, "status": row["status"]} for row in rows]

    headings, right, dx = [], [], float(TEXT_GAP)
    for field, heading in (("text", "Effect"), ("spread", "Heterogeneity"), ("status", "Conclusion")):
        headings.append({"cell": heading, "dx": dx})
        right += cells(field, dx)
        dx += TEXT_GAP + CHARACTER * max(len(heading), *(len(row[field]) for row in rows))
    # One layer for all three columns, since each layer slows every redraw.
    beside: Row = {"x": "width", "dx": alt.ExprRef("datum.dx"), "align": "left"}
    weight = alt.ExprRef(f"datum.{PLACE} == 0 || datum.status == '{FAILS}' ? 'bold' : 'normal'")
    lines = [
        cell
        | {"cell": line, "dy": LINE_HEIGHT * (at - (len(own) - 1) / 2), "whole": "" if at else _whole(cell)}
        for cell in cells("label", 0)
        for own in [_lines(cell["cell"])]
        for at, line in enumerate(own)
    ]
    names = layer(lines).mark_text(
        text=alt.ExprRef(f"{PHONE} ? datum.whole : datum.cell"),
        x=on_phone(0, -10),
        dy=alt.ExprRef(f"{PHONE} ? -{LINE_HEIGHT} : datum.dy"),
        align=on_phone("left", "right"),
        limit=on_phone(355, NAME_WIDTH),
        fontWeight=weight,
    )
    has_room = f"!({PHONE}) || datum.dx == {TEXT_GAP}"
    return [
        names.encode(y=y),
        layer(right)
        .transform_filter(has_room)
        .mark_text(fontWeight=weight, **beside)
        .encode(y=y, text=alt.Text("cell:N")),
        layer(headings)
        .transform_filter(has_room)
        .mark_text(y=-10, opacity=0.7, **beside)
        .encode(text=alt.Text("cell:N")),
    ]


def _whole(name: Row) -> str:
    """Return a row's label for a phone, followed by its status unless the conclusion holds."""
    return str(name["cell"] if name["status"] == HOLDS else f"{name['cell']}: {name['status'].lower()}")


def _lines(name: str) -> list[str]:
    """Split a long label into two lines at the space nearest to its middle."""
    spaces = [at for at, character in enumerate(name) if character == " "]
    if len(name) <= ONE_LINE or not spaces:
        return [name]
    at = min(spaces, key=lambda at: abs(at - len(name) / 2))
    return [name[:at], name[at + 1 :]]


def specification_chart(curve: SpecificationCurve) -> alt.LayerChart:
    """Draw the estimates of all combinations in order, above a grid that marks the choices in each."""
    fit, refits = curve.fit, curve.ranked
    rows = [refit_row(fit, refit, place) for place, refit in enumerate(refits)]
    naive = [curve.naive.effect.value] if curve.naive and curve.naive.effect else []
    domain = effect_domain(fit, rows, naive)
    topics = list(dict.fromkeys(option.topic for option in curve.options))
    heights = {
        option: CURVE_HEIGHT + PANEL_GAP + CHOICE_HEIGHT * i + TOPIC_GAP * topics.index(option.topic)
        for i, option in enumerate(curve.options)
    }
    ticks = layer(
        [
            {"at": heights[option], "status": row["status"], PLACE: row[PLACE]}
            for refit, row in zip(refits, rows, strict=True)
            for option in curve.combinations.get(refit, ())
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
            layer(rows).mark_rect(color=GREY, cursor="pointer").encode(x=x, tooltip=refit_tooltips(fit))
        ),
    ]
    return finish(layers, max(heights.values(), default=CURVE_HEIGHT) + CHOICE_HEIGHT)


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
    return [
        {**refit_row(fit, refit, place), "x": units.display.position(value)}
        for place, (refit, value) in enumerate(values.items())
        if refit.effect
    ]


def _path(fit: Fit, rows: Sequence[Row], x: alt.X) -> list[alt.Chart]:
    """Return the layers that draw the estimates as a line with a band and clickable points."""
    domain = effect_domain(fit, rows, (0, fit.boundary))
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
    markers = [("Smallest effect that matters", own.boundary)] if own.boundary else []
    return density_chart(curves, own.units, Window.around(*(c.marginal for c in curves)), markers=markers)
