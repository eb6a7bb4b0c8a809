"""Charts of the time trend, of the effect against a covariate, and of subgroups."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from metadid_core.charts.density import interval_chart
from metadid_core.charts.style import (
    DESIGN_COLOURS,
    DESIGN_SHAPES,
    GREY,
    NAIVE_COLOUR,
    POOLED_COLOUR,
    Row,
    by_design,
    effect_ticks,
    finish,
    layer,
    span,
    tooltips,
)
from metadid_core.model.extrapolation import FOLLOW_UP, column_values, extrapolated_rows, is_category
from metadid_core.model.posterior_predictive import mean_values
from metadid_core.model.random_effects import BETA
from metadid_core.model.regression import as_level, levels
from metadid_core.results.fit import Fit
from metadid_core.results.moderators import ControlChange, Covariate, regression_band, trend_at
from metadid_core.results.study_results import StudyResult, face_values_less_bias
from metadid_core.results.subgroups import Subgroups
from metadid_core.studies.problems import count_of
from metadid_core.wording.caveats import WEEKS, column_title
from metadid_core.wording.units import parameter_label

CONTROL, WITHIN, BEYOND = (
    "Control group",
    "Uncontrolled study",
    "Uncontrolled, outside the control groups' range",
)
_KINDS = {
    CONTROL: (DESIGN_COLOURS["did"], "circle"),
    WITHIN: (DESIGN_COLOURS["pp"], DESIGN_SHAPES["pp"]),
    BEYOND: (NAIVE_COLOUR, "cross"),
}
# Intervals for more control groups than this would hide the line.
MOST_INTERVALS = 40
HEIGHT = 340


def trend_caption(fit: Fit, changes: Sequence[ControlChange], column: str | None) -> str:
    """Return the caption for `trend_chart`."""
    level, studies = fit.units.level_name, len({change.study.name for change in changes})
    point = "a control group's change without treatment"
    if studies < len(changes):
        point = f"a control group's change on one measure and follow-up ({len(changes):,}, from {count_of(studies)})"
    if column is None:
        return f"Each point is {point}, and the band is the mean trend; all with {level}s."
    values = column_values(fit.model, column)
    undrawn = sum(values[change.row] is None for change in changes)
    return (
        f"Each circle is {point}, larger where it is more precise. The line is the mean trend, with its {level}."
        + " Uncontrolled studies are drawn at the time trend that is assumed for them."
        * bool(fit.model.adds_trend.any())
        + f" Not drawn, because their follow-up is missing: {undrawn:,}." * bool(undrawn)
    )


def trend_chart(fit: Fit, changes: Sequence[ControlChange], column: str | None = None) -> alt.LayerChart:
    """Plot the control groups' changes against a column or, if it is None, in order of size."""
    return _ranked(fit, changes) if column is None else _against(fit, changes, column)


def _against(fit: Fit, changes: Sequence[ControlChange], column: str) -> alt.LayerChart:
    """Plot the control groups' changes and the fitted trend against a column."""
    names, (arms, borrowers) = _categories(fit, column), _points(fit, changes, column)
    pools = dict.fromkeys(change.pool for change in changes)
    x, middle = _axis(column, names), alt.Y("value:Q")
    y = alt.Y("lower:Q", title=fit.units.axis("Change"), axis=effect_ticks(fit.units))
    band = layer([row for pool in pools for row in _band(fit, pool, column)]).encode(
        x=x, detail=alt.Detail("part:N")
    )
    kinds = [kind for kind in _KINDS if any(row["kind"] == kind for row in (*arms, *borrowers))]
    colours, shapes = (alt.Scale(domain=kinds, range=[_KINDS[kind][i] for kind in kinds]) for i in (0, 1))
    layers = [
        layer([{"value": 0}]).mark_rule(color=GREY).encode(y=middle),
        band.mark_area(color=POOLED_COLOUR, opacity=0.2).encode(y=y, y2=alt.Y2("upper:Q")),
        band.mark_line(color=POOLED_COLOUR, strokeWidth=2.5).encode(y=middle),
        layer(arms + borrowers)
        .mark_point(filled=True, opacity=0.7)
        .encode(
            x=x,
            y=middle,
            size=alt.Size("size:Q", scale=None),
            color=alt.Color("kind:N", scale=colours, title=None),
            shape=alt.Shape("kind:N", scale=shapes, title=None),
            tooltip=tooltips(name="Name", text=f"Change ({fit.units.level_name})"),
        ),
    ]
    if 0 < len(arms) <= MOST_INTERVALS:
        bars = layer(arms).mark_rule(color=_KINDS[CONTROL][0], opacity=0.35)
        layers.insert(1, bars.encode(x=x, y=y, y2=alt.Y2("upper:Q")))
    if names:
        labels = layer([{"x": place, "name": name} for place, name in enumerate(names)])
        layers.append(
            labels.mark_text(y=HEIGHT + 14, limit=600 / len(names)).encode(x=x, text=alt.Text("name:N"))
        )
    return finish(layers, HEIGHT)


def _categories(fit: Fit, column: str) -> list[str]:
    """Return a column's categories, which are drawn at x = 0, 1, 2, …. A numeric column has none."""
    trending = list(filter(fit.model.borrowing.has_trend, fit.model.studies))
    return levels(trending, column) if is_category(fit.model, column) else []


def _points(fit: Fit, changes: Sequence[ControlChange], column: str) -> tuple[list[Row], list[Row]]:
    """Return the chart's points for control groups, and for uncontrolled rows at their assumed trend."""
    model, units, values, names = (
        fit.model,
        fit.units,
        column_values(fit.model, column),
        _categories(fit, column),
    )

    def point(row: int, kind: str, size: float) -> Row:
        # The golden ratio spreads a category's points evenly, and the same way every time.
        x = names.index(as_level(values[row])) + 0.6 * (row * 0.618 % 1 - 0.5) if names else values[row]
        return {"x": x, "name": model.studies[row].id, "kind": kind, "size": float(size)}

    widths = np.array([change.change.upper - change.change.lower for change in changes])
    sizes = np.clip(np.median(widths) / widths, 0.6, 2) ** 2 * (70 if len(changes) < 150 else 30)
    borrowed, outside = mean_values(model, fit.medians)[0, :, BETA].tolist(), extrapolated_rows(model, column)
    return [
        point(change.row, CONTROL, size) | span(change.change, units)
        for change, size in zip(changes, sizes, strict=True)
        if values[change.row] is not None
    ], [
        point(i, BEYOND if outside[i] else WITHIN, 110)
        | {"value": units.display.position(borrowed[i]), "text": f"{units.number(borrowed[i])}, borrowed"}
        for i in np.flatnonzero(model.adds_trend).tolist()
        if values[i] is not None
    ]


def _band(fit: Fit, pool: str, column: str) -> list[Row]:
    """Return the chart's rows for one mean trend and its interval, across a column's values."""
    population, values = fit.model.random_effects, column_values(fit.model, column)
    members = np.flatnonzero(population.trend_pool == list(population.pools).index(pool))
    if not (own := [value for i in members if (value := values[i]) is not None]):
        return []
    if names := _categories(fit, column):
        return [
            {
                "x": names.index(name) + side,
                "part": f"{pool} {name}",
                **span(trend_at(fit, pool, column, name), fit.units),
            }
            for name in dict.fromkeys(map(as_level, own))
            for side in (-0.4, 0.4)
        ]
    spaced = np.geomspace if column == FOLLOW_UP else np.linspace
    return [
        {"x": x, "part": pool, **span(trend_at(fit, pool, column, x), fit.units)}
        for x in spaced(min(map(float, own)), max(map(float, own)), 25).tolist()
    ]


def _axis(column: str, categories: Sequence[str]) -> alt.X:
    if categories:
        axis = alt.Axis(title=column, labels=False, ticks=False, grid=False, titlePadding=32)
        return alt.X("x:Q", scale=alt.Scale(domain=[-0.5, len(categories) - 0.5], nice=False), axis=axis)
    spacing: Row = {"type": "log", "base": 2} if column == FOLLOW_UP else {"zero": False}
    axis = alt.Axis(format="~g", title=column_title(column))  # no thousands separator in a year
    return alt.X("x:Q", scale=alt.Scale(nice=False, padding=20, **spacing), axis=axis)


def _ranked(fit: Fit, changes: Sequence[ControlChange]) -> alt.LayerChart:
    """Plot the control groups' changes in order of size, over a band for each mean trend."""
    units, ordered = fit.units, sorted(changes, key=lambda change: change.pool)
    rows = [
        {"x": x, "name": row.study.id, "design": row.study.traits.label, **span(row.change, units)}
        for x, row in enumerate(ordered)
    ]
    pools = [change.pool for change in ordered]
    bands = [
        {
            "x": pools.index(pool) - 0.5,
            "end": pools.index(pool) + pools.count(pool) - 0.5,
            "name": parameter_label(pool),
            **span(fit.estimate(pool), units),
        }
        for pool in dict.fromkeys(pools)
    ]
    x = alt.X(
        "x:Q",
        title="Control groups, from the lowest change to the highest",
        scale=alt.Scale(domain=[-0.5, len(rows) - 0.5], nice=False),
        axis=alt.Axis(labels=False, ticks=False, grid=False),
    )
    y = alt.Y("lower:Q", title=units.axis("Change"), axis=effect_ticks(units))
    about = tooltips(name="Name", text=f"Change ({units.level_name})")
    style = by_design(change.study.design for change in changes)
    band, arms = (
        layer(bands).encode(x=x, x2=alt.X2("end:Q"), tooltip=about),
        layer(rows).encode(x=x, tooltip=about),
    )
    layers = [
        band.mark_rect(color=POOLED_COLOUR, opacity=0.2).encode(y=y, y2=alt.Y2("upper:Q")),
        band.mark_rule(color=POOLED_COLOUR, strokeWidth=2).encode(y=alt.Y("value:Q")),
        layer([{"value": 0}]).mark_rule(color=GREY).encode(y=alt.Y("value:Q")),
        arms.mark_rule(opacity=0.6).encode(y=y, y2=alt.Y2("upper:Q"), color=style["color"]),
        arms.mark_point(filled=True, opacity=1, size=70 if len(rows) < 80 else 20).encode(
            y=alt.Y("value:Q"), **style
        ),
    ]
    return finish(layers, 320)


def bubble_chart(fit: Fit, covariate: Covariate, results: Sequence[StudyResult]) -> alt.LayerChart:
    """Plot each study's bias-corrected, unshrunk effect against a covariate, with the fitted line."""
    units, weights = fit.units, {result.study.id: result.weight for result in results}
    rows = [
        {
            "x": x,
            "value": units.display.position(value),
            "size": max(weights[study.id], 0),
            "name": study.id,
            "at": f"{x:g}",
            "text": units.number(value),
            "design": study.traits.label,
        }
        for study, x, value in zip(
            fit.model.studies, covariate.values, face_values_less_bias(fit).tolist(), strict=True
        )
    ]
    band = layer([{"x": x, **span(effect, units)} for x, effect in regression_band(fit, covariate)])
    axis = alt.Axis(format="~g", title=covariate.column)  # no thousands separator in a year
    spacing: Row = {"type": "log", "base": 2} if covariate.column == WEEKS else {"zero": False}
    x = alt.X("x:Q", scale=alt.Scale(nice=False, padding=20, **spacing), axis=axis)
    y = alt.Y("lower:Q", title=units.axis(), scale=alt.Scale(zero=False), axis=effect_ticks(units))
    layers = [
        band.mark_area(color=POOLED_COLOUR, opacity=0.2).encode(x=x, y=y, y2=alt.Y2("upper:Q")),
        band.mark_line(color=POOLED_COLOUR, strokeWidth=2.5).encode(x=x, y=alt.Y("value:Q")),
        layer(rows)
        .mark_point(filled=True, opacity=0.75)
        .encode(
            x=x,
            y=alt.Y("value:Q"),
            size=alt.Size(
                "size:Q", scale=alt.Scale(range=[15, 450 if len(rows) < 100 else 100]), legend=None
            ),
            tooltip=tooltips(name="Study", at="Covariate", text="Effect"),
            **by_design(study.design for study in fit.model.studies),
        ),
    ]
    return finish(layers, 340)


def subgroup_chart(found: Subgroups) -> alt.LayerChart:
    """Plot each subgroup's effect with its interval."""
    first = found.groups[0]
    effects = {f"{g.name} ({'reference; ' * (g is first)}{g.count})": g.effect for g in found.groups}
    return interval_chart(effects, found.units, dict.fromkeys(effects, POOLED_COLOUR))


def difference_chart(found: Subgroups) -> alt.LayerChart:
    """Plot each difference between subgroups with its interval."""
    return interval_chart({d.name: d.effect for d in found.differences}, found.units, quantity="Difference")
