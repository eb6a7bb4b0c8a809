"""Charts that test a fit: the designs' agreement, the funnel plot and Stan's traces."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from metadid_core.charts.style import (
    DESIGN_COLOURS,
    GREY,
    POOLED_COLOUR,
    by_design,
    effect_axis,
    finish,
    layer,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.units import on_effect_scale, parameter_label
from pages.checks.agreement import DesignCheck
from pages.checks.funnel import Funnel
from pages.checks.verdict import design_misses
from pages.shared.intervals import interval_chart

TRACE_POINTS = 250


def agreement_chart(fit: Fit, checks: Sequence[DesignCheck]) -> alt.LayerChart:
    """How far each design's studies lie from the rest."""
    misses = {DESIGN_LABELS[check.design]: check.miss for check in checks}
    colours = {DESIGN_LABELS[design]: colour for design, colour in DESIGN_COLOURS.items()}
    ends = [end * fit.units.factor for miss in misses.values() for end in (0, miss.lower, miss.upper)]
    texts = design_misses(fit, checks)
    return interval_chart(misses, fit.units, colours, "Unexplained difference", padded(ends), texts)


def funnel_chart(funnel: Funnel) -> alt.LayerChart:
    fit, units = funnel.fit, funnel.fit.units
    rows = [
        {
            "value": value * units.factor,
            "error": error * units.factor,
            "name": study.id,
            "design": DESIGN_LABELS[study.design],
            "text": units.number(value, error),
        }
        for study, value, error in zip(
            fit.model.studies, funnel.values.tolist(), funnel.errors.tolist(), strict=True
        )
    ]
    deepest = 1.08 * float(funnel.errors.max())
    band = [
        {"error": error * units.factor, **span(funnel.expected(error), units)}
        for error in np.linspace(0, deepest, 20).tolist()
    ]
    domain = padded([*(row["value"] for row in rows), band[-1]["lower"], band[-1]["upper"]])
    y = alt.Y(
        "error:Q",
        title=units.axis("Standard error"),
        scale=alt.Scale(domain=[deepest * units.factor, 0], nice=False),
    )
    x = effect_axis("lower", units.axis("Corrected effect" if funnel.corrected else "Effect"), domain)
    layers = [
        layer(band)
        .mark_area(color=GREY, opacity=0.18, orient="horizontal")
        .encode(x=x, x2=alt.X2("upper:Q"), y=y),
        layer(band[:1]).mark_rule(color=POOLED_COLOUR, strokeDash=[4, 4]).encode(x=alt.X("value:Q")),
        layer(rows)
        .mark_point(filled=True, opacity=0.85, size=70 if len(rows) < 100 else 25)
        .encode(
            x=alt.X("value:Q"),
            y=y,
            tooltip=tooltips(name="Study", text="Effect"),
            **by_design(s.design for s in fit.model.studies),
        ),
    ]
    return finish(layers, 340)


def trace_chart(fit: Fit, parameter: str) -> alt.LayerChart:
    """The chains of a Stan fit, thinned for drawing."""
    units, label = fit.units.for_parameter(parameter), parameter_label(parameter)
    chains = fit.draws(parameter).reshape(fit.posterior.diagnostics.chains or 1, -1) * units.factor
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
            ),
            color=alt.Color("chain:N", title=None, scale=alt.Scale(scheme="viridis")),
            tooltip=["chain:N", "draw:Q", alt.Tooltip("value:Q", format=".3g")],
        )
    )
    return finish([line], 260)
