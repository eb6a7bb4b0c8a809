"""The charts of the sensitivity analyses: refits, the specification curve, sweeps, and non-parallel trends."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import cycle
from typing import Any, Literal

import altair as alt
import numpy as np

from metadid_core.charts import style
from metadid_core.charts.density import Curve, density_chart
from metadid_core.charts.style import GREY, INK, NAIVE_COLOUR, PHONE, POOLED_COLOUR, Row, layer
from metadid_core.model import SHIFT_SETTINGS, AverageStudy, label
from metadid_core.results import Fit
from metadid_core.results.sensitivity.overview import Overview
from metadid_core.results.sensitivity.refits import FitSummary, Refit, claim, fitted
from metadid_core.results.sensitivity.scenarios import ScenarioFits
from metadid_core.results.sensitivity.specifications import SpecificationCurve
from metadid_core.results.sensitivity.sweeps import Sweep
from metadid_core.results.sensitivity.tipping import Tipping
from metadid_core.wording import FAILS, HOLDS, NOT_COUNTED, OWN, Units

STATUS_COLOURS = {HOLDS: POOLED_COLOUR, FAILS: GREY, NOT_COUNTED: NAIVE_COLOUR}
STATUS_SHAPES = {
    HOLDS: "circle",
    FAILS: "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z",
    NOT_COUNTED: "diamond",
}
REGION_COLOUR = "#009E73"
# The selection that a click makes, and the field of the rows that says which refit was chosen.
CHOICE, PLACE = "choice", "place"
# An interval that only a prior bounds is cut off this many of the fit's own widths away.
REACH = 5
ROW_HEIGHT, LINE_HEIGHT, NAME_WIDTH = 42, 14, 310
ONE_LINE = 44  # characters
# Pixels. Both panels are drawn in one view, so that a click anywhere in a column chooses it.
CURVE_HEIGHT, PANEL_GAP, CHOICE_HEIGHT, TOPIC_GAP = 260, 24, 17, 7
HEIGHT = 320
COLOURS = ("#E69F00", "#009E73", "#0B7FC2", "#CC79A7", "#D55E00", "#56B4E9", "#8A8F98", "#B5A800")
CONTROL, TREATED, UNTREATED = "Control group", "Treated group", "Treated group if untreated (assumed)"
_COLOURS = {CONTROL: "#009E73", TREATED: style.DESIGN_COLOURS["did"], UNTREATED: style.DESIGN_COLOURS["did"]}
_DASHES = {CONTROL: [1, 0], TREATED: [1, 0], UNTREATED: [5, 4]}
_TIMES = ("Before", "After")


def refit_rows(fit: Fit, refits: Iterable[Refit]) -> list[Row]:
    """Return refits as chart data: each one's place, label, status, estimate and formatted numbers."""
    claimed, rows = claim(fit), []
    for place, refit in enumerate(refits):
        row = {PLACE: place, "label": refit.label, "status": refit.status(claimed), "text": "", "spread": ""}
        if isinstance(result := refit.result, FitSummary):
            row |= style.span(result.effect, fit.units)
            row["text"] = f"{claimed.number(result.effect.value)} ({claimed.interval(result.effect)})"
            row["spread"] = claimed.spread(result.spread.value)
        rows.append(row)
    return rows


def effect_domain(fit: Fit, rows: Iterable[Row], include: Iterable[float] = ()) -> tuple[float, float]:
    """Return axis limits that cover every estimate and `include`, cutting off very wide intervals."""
    own, rows = style.span(fit.estimate(), fit.units), [row for row in rows if "value" in row]
    needed = [own["lower"], own["upper"], *(fit.units.display.position(x) for x in include)]
    needed += [row["value"] for row in rows]
    reach = REACH * (own["upper"] - own["lower"])
    low, high = min(needed) - reach, max(needed) + reach
    return style.padded(
        [*needed, *(min(max(row[end], low), high) for row in rows for end in ("lower", "upper"))]
    )


def _domain_with_threshold(fit: Fit, rows: Iterable[Row]) -> tuple[float, float]:
    """Return axis limits that also cover zero and the threshold. They grow in coarse steps as its slider moves."""
    (low, high), boundary = effect_domain(fit, rows, [0]), fit.units.display.position(fit.boundary)
    step = (high - low) / 2
    below, above = (step * max(math.ceil(beyond / step), 0) for beyond in (low - boundary, boundary - high))
    return low - below, high + above


def by_status(legend: bool = False) -> tuple[alt.Color, alt.Shape]:
    """Return colour and shape encodings that show whether the conclusion holds in each row."""
    key = alt.Legend(title="Conclusion", titleOrient="left", offset=42, values=[HOLDS, FAILS])
    colour = alt.Color("status:N", scale=style.lookup(STATUS_COLOURS), legend=key if legend else None)
    return colour, alt.Shape("status:N", scale=style.lookup(STATUS_SHAPES), legend=key if legend else None)


def _effect_y(fit: Fit, scale: alt.Scale, **axis: Any) -> alt.Y:
    """Return the y encoding of the pooled effect's interval. `axis` holds further options of its axis."""
    title = [fit.units.axis(), f"with {fit.units.level_name}"]
    return alt.Y("lower:Q", title=title, scale=scale, axis=style.effect_ticks(fit.units, tickCount=6, **axis))


def conclusion_region(fit: Fit, domain: tuple[float, float], axis: Literal["x", "y"]) -> list[alt.Chart]:
    """Return layers that shade the effects which support the conclusion, with a line at the threshold."""
    (low, high), boundary = domain, fit.units.display.position(fit.boundary)
    end = high if fit.claimed_direction == "higher" else low
    region = [{"value": min(max(boundary, low), high), "end": end}]
    line = layer(region * (low <= boundary <= high), **{axis: "value"})
    return [
        layer(region, **{axis: "value", f"{axis}2": "end"}).mark_rect(color=REGION_COLOUR, opacity=0.1),
        line.mark_rule(color=INK, strokeDash=[2, 3]),
    ]


def _targets(fit: Fit, rows: Sequence[Row], title: str = "Analysis", **channels: Any) -> alt.Chart:
    """Start a layer of invisible marks that light up under the pointer and report a click as `CHOICE`."""
    lit = alt.selection_point("lit", fields=[PLACE], on="pointerover", clear="pointerout")
    choice = alt.selection_point(CHOICE, fields=[PLACE], toggle=False)
    opacity = alt.OpacityValue(0, condition={"param": lit.name, "value": 0.15, "empty": False})
    effect = f"Effect ({fit.units.level_name})"
    about = style.tooltips(label=title, text=effect, spread="Heterogeneity (SD)", status="Conclusion")
    return layer(rows, opacity=opacity, tooltip=about, **channels).add_params(lit, choice)


def overview_chart(fit: Fit, overview: Overview) -> alt.LayerChart:
    """Draw the sensitivity overview as a forest plot with one row for each alternative."""
    return refit_chart(fit, overview.refits, contrasts=overview.contrasts)


def refit_chart(
    fit: Fit, refits: Sequence[Refit], *, contrasts: Sequence[Refit] = (), zoom: bool = False
) -> alt.LayerChart:
    """Draw refits as a forest plot, with the first as the reference. With `zoom`, the axis need not include zero."""
    units = fit.units
    rows = refit_rows(fit, refits)
    for contrast in fitted(contrasts):
        rows[refits.index(contrast)]["status"] = NOT_COUNTED
    domain = effect_domain(fit, rows) if zoom else _domain_with_threshold(fit, rows)
    x = style.effect_axis("lower", f"{units.axis()}, with {units.level_name}", None, units)
    y = alt.Y(f"{PLACE}:O", scale=alt.Scale(domain=list(range(len(rows))), padding=0), axis=None)
    colour, shape = by_status()
    marks = partial(layer, _within(domain, rows), y=y, color=colour)
    layers = [
        _limits(domain, "x"),
        *conclusion_region(fit, domain, "x"),
        *style.no_effect_line(domain),
        layer(rows[:1], x="value").mark_rule(color=POOLED_COLOUR, opacity=0.5),
        style.label_backing(len(rows), y),
        marks(x=x, x2="upper").mark_rule(strokeWidth=3),
        marks(x="value", shape=shape).mark_point(filled=True, size=130, opacity=1),
        *_text(rows, y),
        _targets(fit, rows, y=y).mark_rect(color=GREY, cursor="pointer"),
    ]
    return style.finish(layers, ROW_HEIGHT * len(rows), rows=True)


def _text(rows: Sequence[Row], y: alt.Y) -> list[alt.Chart]:
    """Return the text layers: labels at the left, and numbers and verdicts at the right.

    A phone has room only for the effect at the right, so each label is drawn above its row.
    """
    names, headings, cells, dx = [], [], [], float(style.TEXT_GAP)
    for row in rows:
        lines, status = _lines(row["label"]), row["status"]
        whole = row["label"] if status == HOLDS else f"{row['label']}: {status.lower()}"
        for at, line in enumerate(lines):
            name = {
                "cell": line,
                "dy": LINE_HEIGHT * (at - (len(lines) - 1) / 2),
                "whole": "" if at else whole,
            }
            names.append({PLACE: row[PLACE], "status": status, **name})
    # One layer holds all three columns, since each layer slows every redraw.
    for field, heading in (("text", "Effect"), ("spread", "Heterogeneity"), ("status", "Conclusion")):
        headings.append({"cell": heading, "dx": dx})
        cells += [{PLACE: row[PLACE], "cell": row[field], "dx": dx, "status": row["status"]} for row in rows]
        dx += style.TEXT_GAP + style.CHARACTER * max(len(heading), *(len(row[field]) for row in rows))
    beside: Row = {"x": "width", "dx": alt.ExprRef("datum.dx"), "align": "left"}
    weight = alt.ExprRef(f"datum.{PLACE} == 0 || datum.status == '{FAILS}' ? 'bold' : 'normal'")
    has_room = f"!({PHONE}) || datum.dx == {style.TEXT_GAP}"
    return [
        layer(names, y=y).mark_text(
            text=alt.ExprRef(f"{PHONE} ? datum.whole : datum.cell"),
            x=style.on_phone(0, -10),
            dy=alt.ExprRef(f"{PHONE} ? -15 : datum.dy"),
            align=style.on_phone("left", "right"),
            limit=style.on_phone(355, NAME_WIDTH),
            fontWeight=weight,
        ),
        layer(cells, y=y, text="cell").transform_filter(has_room).mark_text(fontWeight=weight, **beside),
        layer(headings, text="cell").transform_filter(has_room).mark_text(y=-10, opacity=0.7, **beside),
    ]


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
    rows = refit_rows(fit, refits)
    naive = [curve.naive.effect.value] if curve.naive and curve.naive.effect else []
    domain = effect_domain(fit, rows, naive)
    topics = list(dict.fromkeys(option.topic for option in curve.options))
    heights = {
        option: CURVE_HEIGHT + PANEL_GAP + CHOICE_HEIGHT * i + TOPIC_GAP * topics.index(option.topic)
        for i, option in enumerate(curve.options)
    }
    ticks = [
        {"at": heights[option], "status": row["status"], PLACE: row[PLACE]}
        for refit, row in zip(refits, rows, strict=True)
        for option in curve.combinations.get(refit, ())
    ]
    x = alt.X(
        f"{PLACE}:O",
        title="Combinations, from the lowest estimate to the highest",
        scale=alt.Scale(domain=list(range(len(rows))), padding=0),
        axis=alt.Axis(labels=False, ticks=False, domain=False),
    )
    scale = alt.Scale(domain=list(domain), range=[CURVE_HEIGHT, 0], nice=False, zero=False, clamp=True)
    y, at = _effect_y(fit, scale, titleY=CURVE_HEIGHT / 2, titleX=-75), alt.Y("at:Q", scale=None)
    colour, shape = by_status(legend=True)
    drawn = [{field: row[field] for field in (PLACE, "status", "value", "lower", "upper")} for row in rows]
    own = partial(layer, [row for row in rows if row["label"] == OWN], x=x)
    names = [{"at": height, "label": option.label} for option, height in heights.items()]
    contrast = layer([{"value": fit.units.display.position(value)} for value in naive], y="value")
    point: Row = {"filled": True, "opacity": 1, "size": 20 if len(rows) > 80 else 70}
    layers = [
        *conclusion_region(fit, domain, "y"),
        layer(drawn, x=x, y=y, y2="upper", color=colour).mark_rule(opacity=0.45, strokeWidth=2),
        layer(drawn, x=x, y="value", color=colour, shape=shape).mark_point(**point),
        own(y="lower", y2="upper").mark_rule(color=INK, strokeWidth=2),
        own().mark_rule(color=INK, opacity=0.4, y=0, y2=CURVE_HEIGHT),
        own(text="label").mark_text(y=-9),
        contrast.mark_rule(color=NAIVE_COLOUR, strokeDash=[6, 4]),
        contrast.mark_text(color=NAIVE_COLOUR, text="Naive model", x="width", dx=6, align="left"),
        layer(names, y=at).mark_rule(color=GREY, opacity=0.25),
        layer(names, y=at, text="label").mark_text(x=-10, align="right"),
        layer(ticks, x=x, y=at, color=colour, shape=shape).mark_point(**point),
        _targets(fit, rows, x=x).mark_rect(color=GREY, cursor="pointer"),
    ]
    return style.finish(layers, max(heights.values(), default=CURVE_HEIGHT) + CHOICE_HEIGHT)


def sweep_chart(sweep: Sweep) -> alt.LayerChart:
    """Draw the pooled effect and its interval against the swept setting."""
    knob, position = sweep.knob, sweep.knob.units.display.position
    rows = _path_rows(sweep.fit, sweep.values, knob.units)
    ends = [position(min(knob.stops)), position(max(knob.stops))]
    decades = [10.0**power for power in range(-12, 13) if ends[0] <= 10.0**power <= ends[1]]
    scale = alt.Scale(type="log" if knob.logarithmic else "linear", domain=ends, nice=False, padding=12)
    axis = style.effect_ticks(knob.units, "x", tickCount=8)
    if knob.ticks:
        scale = alt.Scale(type="symlog", constant=knob.ticks[1], domain=ends, nice=False, padding=12)
        axis = alt.Axis(format="~r", values=sorted(knob.ticks))
    elif knob.logarithmic and (display := knob.units.display).log_axis:
        labels = f"format(exp({display.log_multiple} * datum.value), ',.3~r')"
        axis = alt.Axis(values=list(map(display.inverse, (1.02, 1.1, 1.5, 3, 10, 1000))), labelExpr=labels)
    elif knob.logarithmic and len(decades) > 2:
        axis = alt.Axis(format=",~r", values=decades)
    title = f"{knob.label}, in {knob.axis}" if knob.axis else knob.label
    x = alt.X("x:Q", title=title, scale=scale, axis=axis)
    current = [] if knob.current is None else _marker(OWN, [position(knob.current)])
    return style.finish([*_path(sweep.fit, rows, x), *current], HEIGHT)


def tipping_chart(tipping: Tipping) -> alt.LayerChart:
    """Draw the pooled effect against a setting, marking the tipping point and, for a trend, the control groups."""
    fit, units, position = tipping.fit, tipping.units, tipping.units.display.position
    rows, start = _path_rows(fit, tipping.shifts, units), position(tipping.start)
    if tipping.setting in SHIFT_SETTINGS:
        reach = position(_reach(tipping))
        rows = [row for row in rows if abs(row["x"] - start) <= 1.001 * reach]
        low, high = style.padded([start - reach, start + reach], 0.02)
        unit = units.name + f"; above {units.null_name} is better" * fit.mixed_directions
        # Enough quantiles of a long list look the same as all of it.
        seen = np.sort(position(tipping.seen))[:: len(tipping.seen) // 300 + 1].tolist()
    else:
        (low, high), unit, seen = style.padded([0, position(1.0)], 0.02), "% of the baseline difference", []
    scale, axis = alt.Scale(nice=False, zero=False), style.effect_ticks(units, "x", tickCount=8)
    rug = layer([{"x": value} for value in seen if low <= value <= high], x="x")
    layers = _path(
        fit, rows, alt.X("x:Q", title=f"{label(tipping.setting)} ({unit})", scale=scale, axis=axis)
    )
    layers.append(rug.mark_rule(color=style.DESIGN_COLOURS["did"], strokeWidth=2, y=HEIGHT - 14, y2=HEIGHT))
    points = [] if tipping.point is None else [position(tipping.point)]
    # The names face away from each other, however close their lines are.
    side = int(np.sign(points[0] - start)) if points else 0
    layers += [*_marker(OWN, [start], -side), *_marker("Tipping point", points, side, "bold")]
    layers.append(_limits((low, high), "x"))
    return style.finish(layers, HEIGHT)


def _reach(tipping: Tipping) -> float:
    """Return half the width of the x axis, in coarse steps so that the axis seldom changes as a slider moves."""
    start = tipping.start
    distances = sorted({round(abs(shift - start), 12) for shift in tipping.shifts.values()}, reverse=True)
    if tipping.point is None:
        return distances[0]
    needed = max(1.2 * abs(tipping.point - start), np.abs(tipping.seen - start).max(initial=0))
    return min((distance for distance in distances[::3] if distance >= needed), default=distances[0])


def _path_rows(fit: Fit, values: dict[Refit, float], units: Units) -> list[Row]:
    """Return chart data for the successful refits, with the setting's value as `x`."""
    rows = zip(refit_rows(fit, values), values.values(), strict=True)
    return [{**row, "x": units.display.position(x)} for row, x in rows if "value" in row]


def _path(fit: Fit, rows: Sequence[Row], x: alt.X) -> list[alt.Chart]:
    """Return the layers that draw the estimates as a line with a band and clickable points."""
    domain, (colour, shape) = _domain_with_threshold(fit, rows), by_status(legend=True)
    y, rows = _effect_y(fit, alt.Scale(nice=False, zero=False)), _within(domain, rows)
    targets = _targets(fit, rows, "Value", x=x, y="value")
    return [
        _limits(domain, "y"),
        *conclusion_region(fit, domain, "y"),
        layer(rows, x=x, y=y, y2="upper").mark_area(color=POOLED_COLOUR, opacity=0.25),
        layer(rows, x=x, y="value").mark_line(color=POOLED_COLOUR),
        layer(rows, x=x, y="value", color=colour, shape=shape).mark_point(filled=True, opacity=1, size=70),
        targets.mark_point(filled=True, color=GREY, size=500, cursor="pointer"),
    ]


def _limits(domain: tuple[float, float], axis: Literal["x", "y"]) -> alt.Chart:
    """Return invisible lines that set an axis's limits, so that a frame of a drag can change them."""
    return layer([{"end": end} for end in domain], **{axis: "end"}).mark_rule(opacity=0, aria=False)


def _within(domain: tuple[float, float], rows: Iterable[Row]) -> list[Row]:
    """Return the rows that have an estimate, with their intervals cut off at the axis's limits."""
    (low, high), found = domain, (row for row in rows if "value" in row)
    return [row | {"lower": max(row["lower"], low), "upper": min(row["upper"], high)} for row in found]


def _marker(label: str, places: Sequence[float], side: int = 0, weight: Any = "normal") -> list[alt.Chart]:
    """Return the layers for a vertical line at each place, labelled on its left (`side` −1), above or on its right."""
    marker = layer(
        [{"x": x, "dx": 3 * side, "align": ("right", "center", "left")[side + 1]} for x in places], x="x"
    )
    beside: Row = {"dx": alt.ExprRef("datum.dx"), "align": alt.ExprRef("datum.align")}
    return [
        marker.mark_rule(color=INK, y=0, y2=HEIGHT, strokeWidth=2 if weight == "bold" else 1),
        marker.mark_text(text=label, y=-9, fontWeight=weight, **beside),
    ]


def scenario_chart(scenarios: ScenarioFits) -> alt.LayerChart:
    """Overlay the posteriors of the scenarios. One that equals the main analysis is dashed, so both can be seen."""
    own = scenarios.fit
    curves = [Curve(OWN, own.marginal())]
    for (scenario, fit), colour in zip(scenarios.fits.items(), cycle(COLOURS)):
        if isinstance(fit, Fit):
            curves.append(Curve(f"“{scenario.name}”", fit.marginal(), colour, ghost=fit is own))
    markers = [("Smallest effect that matters", own.boundary)] if own.boundary else []
    return density_chart(curves, own.units, markers=markers)


def paths_chart(study: AverageStudy, units: Units, height: float = 150) -> alt.LayerChart:
    """Draw the three paths, and mark the effect as the distance between the ends of the treated group's two."""
    position = units.display.position
    paths = {
        CONTROL: (0.0, study.trend),
        TREATED: (study.imbalance, study.treated),
        UNTREATED: (study.imbalance, study.untreated),
    }
    rows = [
        {"path": path, "time": time, "mean": position(mean)}
        for path, means in paths.items()
        for time, mean in zip(_TIMES, means, strict=True)
    ]
    ends = position(study.untreated), position(study.treated)
    effect = [{"time": _TIMES[1], "mean": ends[0], "end": ends[1], "middle": sum(ends) / 2}]
    times = alt.Scale(type="point", domain=_TIMES, padding=0.25)
    x = alt.X("time:N", title=None, scale=times, axis=alt.Axis(labelAngle=0))
    y = style.effect_y("mean", units.name, units, padding=8)
    legend = alt.Legend(title=None, columns=1, symbolType="stroke", symbolSize=500, symbolStrokeWidth=3)
    colour = alt.Color("path:N", scale=style.lookup(_COLOURS), legend=legend)
    dash = alt.StrokeDash("path:N", scale=style.lookup(_DASHES), legend=legend)
    layers = [
        style.layer(rows, x=x, y=y, color=colour, strokeDash=dash).mark_line(strokeWidth=3),
        style.layer(effect, x=x, y="mean", y2="end").mark_rule(color=style.POOLED_COLOUR, strokeWidth=4),
        style.layer(effect, x=x, y="middle").mark_text(text="Effect", align="left", dx=8, fontWeight="bold"),
    ]
    return style.finish(layers, height)
