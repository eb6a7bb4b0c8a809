"""Charts that test a fit: the designs' agreement, the funnel plot and Stan's traces."""

from collections.abc import Sequence

import altair as alt
import numpy as np
from scipy.special import ndtri

from metadid_core.charts.intervals import interval_chart
from metadid_core.charts.style import (
    DESIGN_COLOURS,
    GREY,
    POOLED_COLOUR,
    by_design,
    effect_axis,
    effect_ticks,
    finish,
    layer,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, by_study
from metadid_core.wording.units import on_effect_scale, parameter_label
from pages.checks.agreement import DesignCheck
from pages.checks.verdict import design_residual_texts

TRACE_POINTS = 250
CONTOURS = (0.01, 0.05, 0.1)


def agreement_chart(fit: Fit, checks: Sequence[DesignCheck]) -> alt.LayerChart:
    """Draw each design's residual difference from the other designs, with its interval."""
    misses = {DESIGN_LABELS[check.design]: check.residual for check in checks}
    colours = {DESIGN_LABELS[design]: colour for design, colour in DESIGN_COLOURS.items()}
    ends = [
        fit.units.display.position(end) for miss in misses.values() for end in (0, miss.lower, miss.upper)
    ]
    texts = design_residual_texts(fit, checks)
    return interval_chart(misses, fit.units, colours, "Unexplained difference", padded(ends), texts)


def funnel_chart(funnel: Funnel) -> alt.LayerChart:
    """Draw a contour-enhanced funnel plot, with the region in which the model expects studies."""
    units, studies = funnel.fit.units, by_study(funnel.fit.model.studies)
    designs = [min((row.design for row in own), key=list(DESIGNS).index) for own in studies.values()]
    columns = zip(studies, designs, funnel.values.tolist(), funnel.errors.tolist(), strict=True)
    rows = [
        {
            "value": units.display.position(value),
            "error": units.display.spread(error),
            "name": name,
            "design": DESIGN_LABELS[design],
            "text": units.number(value, error),
        }
        for name, design, value, error in columns
    ]
    deepest = 1.08 * float(funnel.errors.max())
    band = [
        {"error": units.display.spread(error), **span(funnel.expected(error), units)}
        for error in np.linspace(0, deepest, 20).tolist()
    ]
    domain = padded([0, band[-1]["lower"], band[-1]["upper"], *(row["value"] for row in rows)])
    y = alt.Y(
        "error:Q",
        title=units.for_spread().axis("Standard error"),
        scale=alt.Scale(domain=[units.display.spread(deepest), 0], nice=False),
        axis=alt.Axis(grid=False, tickCount=6),
    )
    x = effect_axis("lower", units.axis("Corrected effect" if funnel.corrected else "Effect"), domain, units)
    edge = layer(band).mark_line(color=POOLED_COLOUR, strokeDash=[4, 4], strokeWidth=1.2, orient="horizontal")
    layers = [
        _contours(units.display.spread(deepest)).encode(
            x=x.axis(effect_ticks(units, "x", grid=False, tickCount=7)), y=y
        ),
        *(edge.encode(x=alt.X(f"{end}:Q"), y=y) for end in ("lower", "upper")),
        layer(band[:1]).mark_rule(color=POOLED_COLOUR).encode(x=alt.X("value:Q")),
        layer(rows)
        .mark_point(filled=True, opacity=0.85, size=70 if len(rows) < 100 else 25)
        .encode(x=alt.X("value:Q"), y=y, tooltip=tooltips(name="Study", text="Effect"), **by_design(designs)),
    ]
    return finish(layers, 340)


def _contours(deepest: float) -> alt.Chart:
    """Shade the funnel plot's regions of non-significance, down to the standard error `deepest`."""
    rows = [
        {"p": p, "error": error, "lower": ndtri(p / 2) * error, "upper": -ndtri(p / 2) * error}
        for p in CONTOURS
        for error in (0, deepest)
    ]
    shaded = layer(rows).mark_area(color=GREY, opacity=0.13, orient="horizontal", clip=True)
    chart: alt.Chart = shaded.encode(x2=alt.X2("upper:Q"), detail=alt.Detail("p:N"))
    return chart


def trace_chart(fit: Fit, parameter: str) -> alt.LayerChart:
    """Draw a trace plot of one parameter of a Stan fit, thinning the chains."""
    units, label = fit.units.for_parameter(parameter), parameter_label(parameter)
    chains = units.display.position(fit.draws(parameter)).reshape(fit.posterior.diagnostics.chains or 1, -1)
    step = max(chains.shape[1] // TRACE_POINTS, 1)
    rows = [
        {"chain": f"Chain {number}", "draw": step * i + 1, "value": value}
        for number, chain in enumerate(chains[:, ::step].tolist(), start=1)
        for i, value in enumerate(chain)
    ]
    line = (
        layer(rows)
        .mark_line(strokeWidth=1, opacity=0.7)
        .encode(
            x=alt.X("draw:Q", title="Draw"),
            y=alt.Y(
                "value:Q",
                title=units.axis(label) if on_effect_scale(parameter) else label,
                scale=alt.Scale(zero=False),
                axis=effect_ticks(units),
            ),
            color=alt.Color("chain:N", title=None, scale=alt.Scale(scheme="viridis")),
            tooltip=["chain:N", "draw:Q", alt.Tooltip("value:Q", format=".3g")],
        )
    )
    return finish([line], 260)
