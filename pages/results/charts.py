"""Charts of the time trend, of the effect against a covariate, and of subgroups."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np

from metadid_core.charts import Curve, Window, density_chart, interval_chart, style
from metadid_core.model import BETA, extrapolation, posterior_predictive, regression
from metadid_core.results import Fit, Subgroups, moderators, per_study, study_results
from metadid_core.studies import count_of
from metadid_core.wording import caveats, departures, joined, parameter_label
from pages.shared.fit_sentences import probability_of_benefit

CONTROL, WITHIN = "Control group", "Uncontrolled study"
BEYOND = "Uncontrolled, outside the control groups' range"
_COLOURS = {
    CONTROL: style.DESIGN_COLOURS["did"],
    WITHIN: style.DESIGN_COLOURS["pp"],
    BEYOND: style.NAIVE_COLOUR,
}
_SHAPES = {CONTROL: "circle", WITHIN: style.DESIGN_SHAPES["pp"], BEYOND: "cross"}
_VALUE, _UPPER = alt.Y("value:Q"), alt.Y2("upper:Q")
# Intervals for more control groups than this would hide the line.
MOST_INTERVALS = 40
HEIGHT = 340


def posterior_chart(fit: Fit, threshold_label: str, **look: Any) -> alt.LayerChart:
    """Plot the posterior of the pooled effect, marking any smallest effect that matters."""
    boundary, effect = probability_of_benefit(fit).boundary, fit.marginal()
    window, markers = Window.around(effect, include=[0]), [(threshold_label, boundary)] if boundary else []
    return density_chart([Curve("Pooled effect", effect)], fit.units, window, markers=markers, **look)


def trend_caption(fit: Fit, changes: Sequence[moderators.ControlChange], column: str | None) -> str:
    """Return the caption for `trend_chart`."""
    level, studies = fit.units.level_name, len({change.study.name for change in changes})
    point = "a control group's change without treatment"
    if studies < len(changes):
        point = f"a control group's change on one measure and follow-up ({len(changes):,}, from {count_of(studies)})"
    if column is None:
        return f"Each point is {point}, and the band is the mean trend; all with {level}s."
    values = extrapolation.column_values(fit.model, column)
    undrawn = sum(values[change.row] is None for change in changes)
    return (
        f"Each circle is {point}, larger where it is more precise. The line is the mean trend by "
        f"{'length of follow-up' if column == extrapolation.FOLLOW_UP else column}, with its {level}."
        + " Uncontrolled studies are drawn at the time trend that is assumed for them."
        * bool(fit.model.adds_trend.any())
        + f" Not drawn, because their follow-up is missing: {undrawn:,}." * bool(undrawn)
    )


def trend_chart(
    fit: Fit, changes: Sequence[moderators.ControlChange], column: str | None = None
) -> alt.LayerChart:
    """Plot the control groups' changes against a column or, if it is None, in order of size."""
    return _ranked(fit, changes) if column is None else _against(fit, changes, column)


def _against(fit: Fit, changes: Sequence[moderators.ControlChange], column: str) -> alt.LayerChart:
    """Plot the control groups' changes and the fitted trend against a column.

    A column's categories, if it has any, are drawn at x = 0, 1, 2, ….
    """
    trending = list(filter(fit.model.borrowing.has_trend, fit.model.studies))
    names = regression.levels(trending, column) if extrapolation.is_category(fit.model, column) else []
    if names:
        x = _places_axis(len(names), column, titlePadding=32)
    else:
        x = _number_axis(caveats.column_title(column), log=column == extrapolation.FOLLOW_UP)
    y = alt.Y("lower:Q", title=fit.units.axis("Change"), axis=style.effect_ticks(fit.units))
    pools = dict.fromkeys(change.pool for change in changes)
    band = style.layer([row for pool in pools for row in _band(fit, pool, column, names)])
    rows = _points(fit, changes, column, names)
    kinds = [kind for kind in _COLOURS if any(row["kind"] == kind for row in rows)]
    colours, shapes = (
        alt.Scale(domain=kinds, range=[of[kind] for kind in kinds]) for of in (_COLOURS, _SHAPES)
    )
    points = style.layer(rows).encode(
        x=x,
        y=_VALUE,
        size=alt.Size("size:Q", scale=None),
        color=alt.Color("kind:N", scale=colours, title=None),
        shape=alt.Shape("kind:N", scale=shapes, title=None),
        tooltip=style.tooltips(name="Name", text=f"Change ({fit.units.level_name})"),
    )
    layers = [style.layer([{"value": 0}]).mark_rule(color=style.GREY).encode(y=_VALUE)]
    if 0 < len(arms := [row for row in rows if row["kind"] == CONTROL]) <= MOST_INTERVALS:
        layers.append(
            style.layer(arms).mark_rule(color=_COLOURS[CONTROL], opacity=0.35).encode(x=x, y=y, y2=_UPPER)
        )
    layers += _line_in_band(band.encode(x=x, detail=alt.Detail("part:N")), y)
    layers.append(points.mark_point(filled=True, opacity=0.7))
    if names:
        labels = style.layer([{"x": place, "name": name} for place, name in enumerate(names)])
        labels = labels.mark_text(y=HEIGHT + 14, limit=600 / len(names))
        layers.append(labels.encode(x=x, text=alt.Text("name:N")))
    return style.finish(layers, HEIGHT)


def _points(
    fit: Fit, changes: Sequence[moderators.ControlChange], column: str, names: list[str]
) -> list[style.Row]:
    """Return the chart's points for control groups, and for uncontrolled rows at their assumed trend."""
    model, units, values, points = fit.model, fit.units, extrapolation.column_values(fit.model, column), []

    def add(row: int, kind: str, size: float, change: style.Row) -> None:
        """Add a row's point at its covariate value, jittered if the covariate is categorical."""
        if (value := values[row]) is not None:
            # The golden ratio spreads a category's points evenly, and the same way every time.
            x = names.index(regression.as_level(value)) + 0.6 * (row * 0.618 % 1 - 0.5) if names else value
            points.append({"x": x, "name": model.studies[row].id, "kind": kind, "size": float(size)} | change)

    widths = np.array([change.change.upper - change.change.lower for change in changes])
    sizes = np.clip(np.median(widths) / widths, 0.6, 2) ** 2 * (70 if len(changes) < 150 else 30)
    for change, size in zip(changes, sizes, strict=True):
        add(change.row, CONTROL, size, style.span(change.change, units))
    borrowed = posterior_predictive.mean_values(model, fit.medians)[0, :, BETA].tolist()
    outside = extrapolation.extrapolated_rows(model, column)
    for i in np.flatnonzero(model.adds_trend).tolist():
        trend = {
            "value": units.display.position(borrowed[i]),
            "text": f"{units.number(borrowed[i])}, borrowed",
        }
        add(i, BEYOND if outside[i] else WITHIN, 110, trend)
    return points


def _band(fit: Fit, pool: str, column: str, names: list[str]) -> list[style.Row]:
    """Return the chart's rows for one mean trend and its interval, across a column's values."""
    population, values = fit.model.random_effects, extrapolation.column_values(fit.model, column)
    members = np.flatnonzero(population.trend_pool == list(population.pools).index(pool))
    if not (own := [value for i in members if (value := values[i]) is not None]):
        return []

    def at(x: float, value: float | str, part: str) -> style.Row:
        """Return the chart row for the mean time trend and its interval at one covariate value."""
        return {"x": x, "part": part, **style.span(moderators.trend_at(fit, pool, column, value), fit.units)}

    if names:
        seen = dict.fromkeys(map(regression.as_level, own))
        return [at(names.index(name) + side, name, f"{pool} {name}") for name in seen for side in (-0.4, 0.4)]
    spaced = np.geomspace if column == extrapolation.FOLLOW_UP else np.linspace
    return [at(x, x, pool) for x in spaced(min(map(float, own)), max(map(float, own)), 25).tolist()]


def _line_in_band(band: alt.Chart, y: alt.Y) -> list[alt.Chart]:
    """Return the layers of a fitted line and its interval."""
    area = band.mark_area(color=style.POOLED_COLOUR, opacity=0.2).encode(y=y, y2=_UPPER)
    return [area, band.mark_line(color=style.POOLED_COLOUR, strokeWidth=2.5).encode(y=_VALUE)]


def _places_axis(count: int, title: str, **options: Any) -> alt.X:
    """Return an unlabelled x axis with room for the places 0 to `count` − 1."""
    axis = alt.Axis(title=title, labels=False, ticks=False, grid=False, **options)
    return alt.X("x:Q", scale=alt.Scale(domain=[-0.5, count - 0.5], nice=False), axis=axis)


def _number_axis(title: str, *, log: bool) -> alt.X:
    """Return the x axis for a numeric column."""
    spacing: style.Row = {"type": "log", "base": 2} if log else {"zero": False}
    axis = alt.Axis(format="~g", title=title)  # no thousands separator in a year
    return alt.X("x:Q", scale=alt.Scale(nice=False, padding=20, **spacing), axis=axis)


def _ranked(fit: Fit, changes: Sequence[moderators.ControlChange]) -> alt.LayerChart:
    """Plot the control groups' changes in order of size, over a band for each mean trend."""
    units, ordered = fit.units, sorted(changes, key=lambda change: change.pool)
    rows = [
        {"x": x, "name": row.study.id, "design": row.study.traits.label, **style.span(row.change, units)}
        for x, row in enumerate(ordered)
    ]
    pools, bands = [change.pool for change in ordered], []
    for pool in dict.fromkeys(pools):
        start, trend = pools.index(pool) - 0.5, style.span(fit.estimate(pool), units)
        bands.append({"x": start, "end": start + pools.count(pool), "name": parameter_label(pool), **trend})
    x = _places_axis(len(rows), "Control groups, from the lowest change to the highest")
    y = alt.Y("lower:Q", title=units.axis("Change"), axis=style.effect_ticks(units))
    about = style.tooltips(name="Name", text=f"Change ({units.level_name})")
    designs = style.by_design(change.study.design for change in changes)
    band = style.layer(bands).encode(x=x, x2=alt.X2("end:Q"), tooltip=about)
    arms, size = style.layer(rows).encode(x=x, tooltip=about), 70 if len(rows) < 80 else 20
    layers = [
        band.mark_rect(color=style.POOLED_COLOUR, opacity=0.2).encode(y=y, y2=_UPPER),
        band.mark_rule(color=style.POOLED_COLOUR, strokeWidth=2).encode(y=_VALUE),
        style.layer([{"value": 0}]).mark_rule(color=style.GREY).encode(y=_VALUE),
        arms.mark_rule(opacity=0.6).encode(y=y, y2=_UPPER, color=designs["color"]),
        arms.mark_point(filled=True, opacity=1, size=size).encode(y=_VALUE, **designs),
    ]
    return style.finish(layers, 320)


def bubble_caption(fit: Fit) -> str:
    """Return the caption for `bubble_chart`, naming the corrections applied to its points."""
    removed = [name for name in departures.corrections(fit.model) if name != departures.OFFSETS]
    corrected = f", corrected for {joined(removed)} if it needs that" if removed else ""
    return (
        f"Each point is a result at face value{corrected}. Those with more weight are drawn larger. The line is "
        f"the mean effect, with its {fit.units.level_name}, and any other covariate at its average."
    )


def bubble_chart(fit: Fit, covariate: moderators.Covariate) -> alt.LayerChart:
    """Plot each study's bias-corrected, unshrunk effect against a covariate, with the fitted line."""
    units, effects, rows = fit.common_units, per_study.face_values_less_bias(fit).tolist(), []
    for result, at, effect in zip(study_results(fit), covariate.values, effects, strict=True):
        words = {"name": result.study.id, "at": f"{at:g}", "text": units.number(effect, units.precision)}
        marks = {"x": at, "value": units.display.position(effect), "size": max(result.weight, 0)}
        rows.append({**marks, **words, "design": result.study.traits.label})
    band = style.layer(
        [{"x": x, **style.span(effect, units)} for x, effect in moderators.regression_band(fit, covariate)]
    )
    x = _number_axis(covariate.column, log=covariate.column == caveats.WEEKS)
    y = alt.Y("lower:Q", title=units.axis(), scale=alt.Scale(zero=False), axis=style.effect_ticks(units))
    size = alt.Size("size:Q", scale=alt.Scale(range=[15, 450 if len(rows) < 100 else 100]), legend=None)
    about = style.tooltips(name="Study", at="Covariate", text="Effect")
    designs = style.by_design(study.design for study in fit.model.studies)
    bubbles = style.layer(rows).mark_point(filled=True, opacity=0.75)
    bubbles = bubbles.encode(x=x, y=_VALUE, size=size, tooltip=about, **designs)
    return style.finish([*_line_in_band(band.encode(x=x), y), bubbles], HEIGHT)


def subgroup_chart(found: Subgroups) -> alt.LayerChart:
    """Plot each subgroup's effect with its interval."""
    first = found.groups[0]
    effects = {f"{g.name} ({'reference; ' * (g is first)}{g.count})": g.effect for g in found.groups}
    return interval_chart(effects, found.units, dict.fromkeys(effects, style.POOLED_COLOUR))


def difference_chart(found: Subgroups) -> alt.LayerChart:
    """Plot each difference between subgroups with its interval."""
    quantity = f"{found.units.contrast} between subgroups" if found.units.display.log_axis else "Difference"
    return interval_chart({d.name: d.effect for d in found.differences}, found.units, quantity=quantity)
